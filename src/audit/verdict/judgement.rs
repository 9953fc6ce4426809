//! A verdict, with what it rests on and what speaks against it. `explanation.rs` puts these into words.

use crate::audit::measures::Measures;
use crate::audit::report::{Flow, Pair, Reads};
use crate::audit::run_sizes::Spread;
use crate::change::{Confidence, Verdict};
use crate::forecast::Shift;

/// With fewer conversations than this, an agent's verdict has low confidence; with twice as many, high.
pub const FEW: u64 = 5;

/// What the rules made of one agent.
pub struct Judgement<'a> {
    pub agent: &'a Measures<'a>,
    pub basis: Basis,
    /// The other agents of its merge group, by name.
    pub merge_with: Vec<String>,
    /// What else is known, the strongest first.
    pub evidence: Vec<Evidence<'a>>,
    pub doubts: Vec<Doubt<'a>>,
}

/// The rule that gave an agent its verdict.
#[derive(Clone)]
pub enum Basis {
    /// Conversations begin with it.
    Entry,
    /// onefold.toml gives the verdict.
    Overruled {
        verdict: Verdict,
        reason: String,
    },
    DeclaredExternal {
        owner: Option<String>,
    },
    DeclaredToTalkToUser,
    DeclaredIsolated,
    /// It holds the user in most of its conversations.
    HoldsUser,
    ReadsMuch {
        medians: Reads,
        spread: Spread,
    },
    /// Copies of it often run at once.
    RunsInParallel,
    /// It is bound to another specialist. The evidence has the pairs.
    Coupled,
    /// An agent that onefold.toml tells to merge has no closer partner.
    ClosestPartner,
    /// Its fold would cost more than it saves.
    FoldLoses(Shift),
    /// Its fold would do so on top of the worklist's other changes.
    FoldLosesAfterOthers(Shift),
    /// No other rule applies.
    Light,
}

/// Something that the traces show about an agent, beside the basis of its verdict.
pub enum Evidence<'a> {
    /// The second agent of a pair uses a value that the first looks up.
    ValueTravels(&'a Pair, &'a Flow),
    /// The tools between which that value passes.
    ValueRoute(&'a Flow),
    /// How often one of a merging pair follows the other.
    Follows(&'a Pair),
    Coupling(&'a Pair),
    /// A frequent pair that chance explains.
    PairByChance(&'a Pair),
    /// A frequent pair with too few conversations to rule chance out.
    PairUnproven(&'a Pair),
    /// A bound pair whose other agent has a verdict of its own.
    PartnerStaysApart {
        pair: &'a Pair,
        partner: &'a str,
    },
    /// A bound pair whose merge would take in agents that seldom run together.
    GroupTooScattered(&'a Pair),
    /// What folding a kept agent would do.
    FoldWould(Shift),
    Reads(Reads),
    HeavyRuns(Spread),
    CalledAsTool,
    ReachedByHandoff,
    /// Its callers are known, but not how they reach it.
    Called,
    SeveralTurns,
    AsksOnce,
    FollowUps,
    Copies,
    FailedRuns,
    FailedToolCalls,
    Model(&'a str),
    BuiltIn,
}

/// A reason why the confidence is not higher.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt<'a> {
    /// The agent was seen in only this many conversations.
    SeldomSeen(u64),
    /// The traffic has only this many conversations.
    SmallSample(u64),
    TurnsNearThreshold,
    /// It is declared to talk to the user, and mostly just asks once before it acts.
    OnlyAsksOnce,
    CopiesNearThreshold,
    /// It is not heavy, but some of its runs are.
    HeavyTail,
    /// The sample does not settle whether a value travels often enough to bind a pair.
    ValueNearThreshold,
    ReadsNearThreshold,
    CouplingNearThreshold,
    OnlyInputTotals,
    ReadsUnknown,
    OnlyOrderBinds,
    LossWithinError,
    /// Many of the tokens belong to no agent, and some may be its own.
    MuchIsUnowned,
    /// It is told to merge, and has nobody to merge with.
    NoPartner,
    MayMergeWith(&'a str),
    Open(Unknown),
}

/// Something that traces cannot show, and that the user is asked.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    IsExternal,
    TalksToUser,
    ToolsCouldReturnLess,
    StartIsFetched,
    ModelIsThePoint,
}

impl Unknown {
    /// Every unknown, in the order in which they are asked.
    pub const ALL: [Unknown; 5] = [
        Unknown::IsExternal,
        Unknown::TalksToUser,
        Unknown::ToolsCouldReturnLess,
        Unknown::StartIsFetched,
        Unknown::ModelIsThePoint,
    ];
}

impl Judgement<'_> {
    pub fn verdict(&self) -> Verdict {
        self.basis.verdict()
    }

    /// The confidence that its gravest doubt allows.
    pub fn confidence(&self) -> Confidence {
        let allowed = self.doubts.iter().map(|doubt| doubt.allows());
        allowed.min().unwrap_or(Confidence::High)
    }
}

impl Basis {
    pub fn verdict(&self) -> Verdict {
        match self {
            Basis::Entry => Verdict::Main,
            Basis::Overruled { verdict, .. } => *verdict,
            Basis::DeclaredExternal { .. } | Basis::DeclaredToTalkToUser | Basis::HoldsUser => {
                Verdict::Keep
            }
            Basis::DeclaredIsolated | Basis::ReadsMuch { .. } | Basis::RunsInParallel => {
                Verdict::AsTool
            }
            Basis::Coupled | Basis::ClosestPartner => Verdict::Merge,
            Basis::FoldLoses(_) | Basis::FoldLosesAfterOthers(_) => Verdict::Keep,
            Basis::Light => Verdict::Fold,
        }
    }
}

impl Doubt<'_> {
    /// The highest confidence that a verdict with this doubt can have.
    fn allows(self) -> Confidence {
        match self {
            Doubt::SeldomSeen(..FEW)
            | Doubt::ReadsUnknown
            | Doubt::NoPartner
            | Doubt::MayMergeWith(_) => Confidence::Low,
            _ => Confidence::Medium,
        }
    }
}
