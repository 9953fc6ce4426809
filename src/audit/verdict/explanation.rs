//! The words for every basis, piece of evidence, doubt and open question.

use super::judgement::{Basis, Doubt, Evidence, Judgement, Unknown};
use super::weight::HEAVY_SHARE;
use crate::audit::measures::Measures;
use crate::audit::report::{Flow, Pair, Question, Reads};
use crate::audit::run_sizes::Spread;
use crate::change::Verdict;
use crate::config::Thresholds;
use crate::escape::toml_key;
use crate::forecast::Shift;
use crate::words::{about, count, list, percent};

/// A judgement in words.
pub struct Explanation {
    pub evidence: Vec<String>,
    pub doubts: Vec<String>,
    pub would_change: String,
}

impl Explanation {
    pub fn of(judgement: &Judgement, thresholds: &Thresholds) -> Self {
        let mut evidence = Vec::from_iter(basis_text(judgement));
        for piece in &judgement.evidence {
            evidence.push(evidence_text(piece, judgement.agent));
        }
        Explanation {
            evidence,
            doubts: judgement.doubts.iter().map(doubt_text).collect(),
            would_change: would_change(judgement, thresholds),
        }
    }
}

/// The first line of evidence. A coupled agent has none but its pairs.
fn basis_text(judgement: &Judgement) -> Option<String> {
    let agent = judgement.agent;
    let tally = agent.tally;
    let text = match &judgement.basis {
        Basis::Entry => "conversations begin here".into(),
        Basis::Overruled { reason, .. } => format!("onefold.toml sets this verdict: {reason}"),
        Basis::DeclaredExternal { owner: None } => {
            "onefold.toml says that someone else runs it".into()
        }
        Basis::DeclaredExternal { owner: Some(owner) } => {
            format!("onefold.toml says that it is external, and run by {owner}")
        }
        Basis::DeclaredToTalkToUser => "onefold.toml says that it talks to the user".into(),
        Basis::DeclaredIsolated => "onefold.toml says that it needs a context of its own".into(),
        Basis::HoldsUser => format!(
            "its job takes several user turns in {}",
            of_its_conversations(agent.turns.held, agent)
        ),
        Basis::ReadsMuch { medians, spread } if spread.heavy_share() > 0.5 => reads_text(medians),
        Basis::ReadsMuch { spread, .. } => heavy_runs_text(spread),
        Basis::RunsInParallel => format!(
            "up to {} copies of it run at once, in {}",
            tally.most_copies,
            of_its_conversations(tally.parallel, agent)
        ),
        Basis::Coupled => return None,
        Basis::ClosestPartner => format!(
            "it is the closest partner of {}, which onefold.toml says to merge",
            list(&judgement.merge_with, 4)
        ),
        Basis::FoldLoses(shift) => fold_text(shift),
        Basis::FoldLosesAfterOthers(shift) => {
            format!("after the other changes, {}", fold_text(shift))
        }
        Basis::Light => match &tally.reads {
            Some(reads) => format!("it is light: {}", reads_text(reads)),
            None => "nothing shows that it needs a context of its own".into(),
        },
    };
    Some(text)
}

fn would_change(judgement: &Judgement, thresholds: &Thresholds) -> String {
    let taking_out = |key: &str| format!("Taking `{key}` out of onefold.toml.");
    let heavy = about(thresholds.heavy_tokens.into());
    let coupling = thresholds.min_coupling;
    match judgement.basis {
        Basis::Entry => "Naming another agent with --entry.".into(),
        Basis::Overruled { .. } => taking_out("verdict"),
        Basis::DeclaredExternal { .. } => taking_out("external"),
        Basis::DeclaredToTalkToUser => taking_out("talks_to_user"),
        Basis::DeclaredIsolated => taking_out("isolated"),
        Basis::HoldsUser => {
            "Asking the user at most once, before it acts, in half of its conversations.".into()
        }
        Basis::ReadsMuch { .. } => format!(
            "Reading under {heavy} tokens on average, and in over {} of its runs.",
            percent(1.0 - HEAVY_SHARE)
        ),
        Basis::RunsInParallel => format!(
            "Copies running at once in under {} of its conversations.",
            percent(thresholds.min_parallel)
        ),
        Basis::Coupled | Basis::ClosestPartner => format!(
            "A coupling with {} under {coupling}.",
            list(&judgement.merge_with, 4)
        ),
        Basis::FoldLoses(_) | Basis::FoldLosesAfterOthers(_) => {
            "A shorter prompt, fewer tools, more traffic, or a cheaper main agent.".into()
        }
        Basis::Light => format!(
            "Reading {heavy} tokens a run, leading a dialogue with the user, \
             or a coupling of {coupling} or more with another specialist."
        ),
    }
}

fn evidence_text(evidence: &Evidence, agent: &Measures) -> String {
    let tally = agent.tally;
    let runs = || count(tally.invocations(), "run");
    let callers = || list(&agent.callers, 3);
    match evidence {
        Evidence::ValueTravels(pair, flow) => need_text(pair, flow),
        Evidence::ValueRoute(flow) => format!(
            "the tool {} returns that value{}, and {} takes it{}",
            flow.from_tool,
            as_named(&flow.field),
            flow.to_tool,
            as_named(&flow.argument)
        ),
        Evidence::Follows(pair) => pair_text(pair),
        Evidence::Coupling(pair) => {
            let [low, high] = pair.coupling_interval;
            format!(
                "their coupling is {:.2} ({low:.2} to {high:.2}), \
                 and they meet {:.1} times as often as chance would have it",
                pair.coupling, pair.lift
            )
        }
        Evidence::PairByChance(pair) => format!(
            "{}, but chance explains it (the lift is {:.1})",
            pair_text(pair),
            pair.lift
        ),
        Evidence::PairUnproven(pair) => {
            format!(
                "{}, but that is too few to rule out chance",
                pair_text(pair)
            )
        }
        Evidence::PartnerStaysApart { pair, partner } => format!(
            "{}, but {partner} stays apart for a reason of its own",
            pair_text(pair)
        ),
        Evidence::GroupTooScattered(pair) => format!(
            "{}, but a merge would take in agents that seldom run together",
            pair_text(pair)
        ),
        Evidence::FoldWould(shift) => fold_text(shift),
        Evidence::Reads(reads) => reads_text(reads),
        Evidence::HeavyRuns(spread) => heavy_runs_text(spread),
        Evidence::CalledAsTool => format!(
            "it is called as a tool by {}, in {} of {}",
            callers(),
            tally.tool_runs,
            runs()
        ),
        Evidence::ReachedByHandoff => format!(
            "it is reached by handoff from {}, in {} of {}",
            callers(),
            tally.handoff_runs,
            runs()
        ),
        Evidence::Called => format!("it is called by {}", callers()),
        Evidence::SeveralTurns => format!(
            "it takes several user turns in {}",
            of_its_conversations(agent.turns.held, agent)
        ),
        Evidence::AsksOnce => format!(
            "it asks the user once before it acts, as the main agent can, in {}",
            of_its_conversations(agent.turns.asked_once, agent)
        ),
        Evidence::FollowUps => format!(
            "it answers one more message without a tool in {}",
            of_its_conversations(tally.follow_ups, agent)
        ),
        Evidence::Copies => format!(
            "copies of it run at once in {}",
            of_its_conversations(tally.parallel, agent)
        ),
        Evidence::FailedRuns => format!("{} of {} failed", tally.failed_runs, runs()),
        Evidence::FailedToolCalls => format!(
            "{} of {} failed",
            tally.tool_errors,
            count(tally.tool_calls, "tool call")
        ),
        Evidence::Model(model) => format!("it runs on {model}"),
        Evidence::BuiltIn => "it is built in, so it cannot be edited".into(),
    }
}

fn doubt_text(doubt: &Doubt) -> String {
    match *doubt {
        Doubt::SeldomSeen(own) => format!("it was seen in only {}", count(own, "conversation")),
        Doubt::SmallSample(all) => format!("the traces hold only {}", count(all, "conversation")),
        Doubt::TurnsNearThreshold => {
            "the true share of long conversations may be either side of half".into()
        }
        Doubt::OnlyAsksOnce => {
            "it mostly asks just once before it acts, which is no reason for `talks_to_user`".into()
        }
        Doubt::HeavyTail => {
            "some of its runs read much, which would stay in the main context".into()
        }
        Doubt::ValueNearThreshold => {
            "too few conversations were sampled to tell whether one needs a value from the other in half of them"
                .into()
        }
        Doubt::CopiesNearThreshold => {
            "the true share of conversations with copies may be under the threshold".into()
        }
        Doubt::ReadsNearThreshold => "what it reads is close to the threshold".into(),
        Doubt::CouplingNearThreshold => "the true coupling may be under the threshold".into(),
        Doubt::OnlyInputTotals => {
            "only input totals are known, and they include what it inherited".into()
        }
        Doubt::LossWithinError => "the rise in the bill is within the forecast's error".into(),
        Doubt::ReadsUnknown => "what it reads is unknown".into(),
        Doubt::OnlyOrderBinds => {
            "both run in nearly every conversation, so only their order binds them".into()
        }
        Doubt::MuchIsUnowned => "some of the model calls that no agent owns may be its own".into(),
        Doubt::NoPartner => {
            "it follows no specialist that it could merge with, so the worklist has no change for it".into()
        }
        Doubt::MayMergeWith(partner) => format!("more traces may show a merge with {partner}"),
        Doubt::Open(unknown) => QuestionText::of(unknown).doubt.into(),
    }
}

/// How an unknown is put to the user, and the config lines that answer it.
struct QuestionText {
    question: &'static str,
    doubt: &'static str,
    if_yes: &'static str,
    becomes: Verdict,
    if_no: &'static str,
}

impl QuestionText {
    fn of(unknown: Unknown) -> Self {
        match unknown {
            Unknown::IsExternal => QuestionText {
                question: "Is it run by someone else, such as a vendor or a partner? \
                           The traces show none of its model calls.",
                doubt: "someone else may run it",
                if_yes: "external = true",
                becomes: Verdict::Keep,
                if_no: "external = false",
            },
            Unknown::TalksToUser => QuestionText {
                question: "Does it lead a dialogue of its own with the user, such as an interview? \
                           Asking to confirm a write, or for one missing value, does not count.",
                doubt: "it may lead a dialogue with the user",
                if_yes: "talks_to_user = true",
                becomes: Verdict::Keep,
                if_no: "talks_to_user = false",
            },
            Unknown::ToolsCouldReturnLess => QuestionText {
                question: "Could its tools return less, so that it need not read so much?",
                doubt: "its tools may be able to return less",
                if_yes: "verdict = \"fold\"\nreason = \"its tools will return less\"",
                becomes: Verdict::Fold,
                if_no: "isolated = true",
            },
            Unknown::StartIsFetched => QuestionText {
                question: "Its first call is already large. \
                           Is that material fetched for each request, rather than a long prompt?",
                doubt: "its large first call may be fetched material",
                if_yes: "isolated = true",
                becomes: Verdict::AsTool,
                if_no: "isolated = false",
            },
            Unknown::ModelIsThePoint => QuestionText {
                question: "It runs on another model than the main agent. \
                           Is that model the point of having it?",
                doubt: "its own model may be the point",
                if_yes: "isolated = true",
                becomes: Verdict::AsTool,
                if_no: "isolated = false",
            },
        }
    }
}

/// The question that asks an unknown about these agents, if there are any.
pub fn question(unknown: Unknown, agents: Vec<String>) -> Option<Question> {
    let text = QuestionText::of(unknown);
    let config = format!("[agents.{}]\n{}", toml_key(agents.first()?), text.if_yes);
    Some(Question {
        question: text.question.into(),
        agents,
        if_yes: text.if_yes.into(),
        becomes: text.becomes,
        if_no: text.if_no.into(),
        config,
    })
}

fn of_its_conversations(part: u64, agent: &Measures) -> String {
    let all = count(agent.tally.conversations, "conversation");
    format!("{part} of its {all}")
}

fn reads_text(reads: &Reads) -> String {
    let added = about(reads.added);
    match reads.returns {
        Some(returns) => format!(
            "it reads {added} tokens a run and returns {}",
            about(returns)
        ),
        None => format!("it takes {added} input tokens a run"),
    }
}

fn heavy_runs_text(spread: &Spread) -> String {
    format!(
        "it reads {} tokens in {} of its runs",
        about(spread.heavy_mean),
        percent(spread.heavy_share())
    )
}

fn fold_text(shift: &Shift) -> String {
    let moves = |share: f64, what: &str| {
        let verb = if share > 0.0 { "raise" } else { "cut" };
        format!("{verb} {what} by {}", percent(share.abs()))
    };
    let mut effects = Vec::new();
    effects.extend(shift.bill_share.map(|share| moves(share, "the bill")));
    effects.extend(shift.time_share.map(|share| moves(share, "the time")));
    if effects.is_empty() {
        let calls = about(shift.model_calls.abs());
        effects.push(format!("save {calls} model calls a conversation"));
    }
    format!("folding it would {}", list(&effects, 2))
}

fn pair_text(pair: &Pair) -> String {
    format!(
        "{} runs after {} in {} of the {} with {}",
        pair.then,
        pair.first,
        pair.conversations,
        count(pair.rarer_conversations, "conversation"),
        pair.rarer
    )
}

fn need_text(pair: &Pair, flow: &Flow) -> String {
    let mut names = [&flow.argument, &flow.field].into_iter();
    let value = match names.find(|name| !name.is_empty()) {
        Some(name) => format!("the {name}"),
        None => "a value".into(),
    };
    format!(
        "{} needs {value} that {} looks up, in {} of {}",
        pair.then,
        pair.first,
        flow.conversations,
        count(pair.sampled, "sampled conversation")
    )
}

/// A field's name is empty where it is unknown, or may be a customer's text.
fn as_named(field: &str) -> String {
    if field.is_empty() {
        String::new()
    } else {
        format!(" as {field}")
    }
}
