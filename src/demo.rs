//! A whole migration of the example desk, with each decision taken by the plan's own recommendation.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::change::Change;
use crate::config::{BASELINE, Config};
use crate::eval::compare::Outcome;
use crate::files;
use crate::plan::{self, Decision, Plan, Project, Signature, Step};
use crate::runner::{Observer, Options, Side, Stop, Suite};
use crate::trial::{Attempt, Ending, attempt, make_variant};
use crate::words::{count, list, percent};

macro_rules! example {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../fixtures/bike-desk/", $name)))),*]
    };
}

const FILES: &[(&str, &[u8])] = example![
    "onefold.toml",
    "system.toml",
    "data.json",
    "stand-in.toml",
    "tasks.jsonl",
    "traces.jsonl.zst",
    "prompts/desk.md",
    "prompts/rides.md",
    "prompts/docks.md",
    "prompts/refunds.md",
    "prompts/membership.md",
    "prompts/telemetry.md",
    "prompts/incidents.md",
];
const STAND_IN_KEYS: &str = "api = \"stand-in\"\nscript = \"stand-in.toml\"\n";
/// The faulty change: the first fold of this agent drops this rule from its skill.
const SLIP: (&str, &str) = (
    "membership",
    "Never cancel a plan that has an unpaid balance.\n",
);
const SLIP_FOUND: &str = "the skill lacks the rule on unpaid balances";

pub struct Demo<'a> {
    pub folder: &'a Path,
    /// The keys of `[model]`, in place of the stand-in's.
    pub model: Option<toml::Table>,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

impl Demo<'_> {
    /// Returns the finished plan, or why it stopped. The folder is then an ordinary project.
    pub fn run(&self) -> Result<Result<Plan, Stop>> {
        self.unpack()?;
        let (mut config, mut has_slipped) = (Config::load(self.folder)?, false);
        let sign = |why: &str| Signature {
            who: "onefold demo".into(),
            when: crate::time::now(),
            why: Some(why.into()).filter(|why: &String| !why.is_empty()),
        };
        loop {
            let mut project = Project::open(&config, &|_, _| {})?;
            let plan = Plan::of(&project)?;
            plan::write(&plan, &config, false)?;
            match &plan.step {
                Step::AgreeVerdicts => {
                    let audit = project.require_audit()?;
                    let verdicts: Vec<_> = audit
                        .agents
                        .iter()
                        .filter(|agent| !agent.is_entry)
                        .map(|agent| format!("{} {}", agent.name, agent.verdict))
                        .collect();
                    self.observer.note(&format!(
                        "Audit of {}: {}.",
                        count(audit.conversations, "conversation"),
                        list(&verdicts, 10)
                    ));
                    project.agree_verdicts(sign(""))?;
                }
                Step::RunBaseline => {
                    let suite = Suite::load(&config, self.options.timeout)?;
                    let (mut sides, wanted) = (
                        [Side::open(&suite, BASELINE, false)?],
                        suite.wanted(&[], 2)?,
                    );
                    self.observer.confirm(&suite.quote(&sides, &wanted))?;
                    if let Some(stop) = suite
                        .run(&mut sides, &wanted, self.options, self.observer)?
                        .stop
                    {
                        return Ok(Err(stop));
                    }
                }
                Step::AgreeBaseline => {
                    let baseline = &plan
                        .evals
                        .as_ref()
                        .context("the baseline has no results")?
                        .baseline;
                    let covered = percent(
                        plan.coverage
                            .as_ref()
                            .map_or(0.0, |coverage| coverage.traffic_covered),
                    );
                    self.observer.note(&format!(
                        "Baseline: {} of {} runs pass, and cover {covered} of traffic.",
                        baseline.passed, baseline.runs
                    ));
                    project.agree_baseline(sign(""))?;
                }
                Step::Make(change) => {
                    let fold = Change::Fold(vec![SLIP.0.into()]);
                    // A fold that failed through a slip deserves a second try before as-tool.
                    let is_second_try = plan.changes.last().is_some_and(|last| {
                        last.change == fold
                            && last
                                .history
                                .iter()
                                .any(|(_, signed)| signed.why.as_deref() == Some(SLIP_FOUND))
                    });
                    let made = make_variant(
                        &project,
                        if is_second_try { &fold } else { change },
                        &plan.current,
                    )?;
                    if made.change == fold && !std::mem::replace(&mut has_slipped, true) {
                        let skill = made
                            .folder
                            .unwrap_or_default()
                            .join(format!("skills/{}/SKILL.md", SLIP.0));
                        files::write(&skill, files::read_text(&skill)?.replace(SLIP.1, ""))?;
                        self.observer.note(&format!(
                            "{} has a planted fault: its skill lacks \"{}\"",
                            made.variant,
                            SLIP.1.trim()
                        ));
                    }
                    config = Config::load(self.folder)?;
                }
                Step::Try(index) => {
                    let request = Attempt {
                        accepts_gap: true,
                        ..Attempt::new(
                            &plan.changes[*index].variant,
                            sign("the demo goes on"),
                            self.options.clone(),
                        )
                    };
                    if let Ending::Stopped(stop) = attempt(&mut project, &request, self.observer)? {
                        return Ok(Err(stop));
                    }
                }
                Step::Decide(index) => {
                    let state = &plan.changes[*index];
                    let comparison = &state
                        .trial
                        .as_ref()
                        .context("the variant has no results")?
                        .comparison;
                    let is_slip = state.change.agents() == [SLIP.0]
                        && plan
                            .changes
                            .iter()
                            .filter(|other| other.change.agents() == [SLIP.0])
                            .count()
                            == 1;
                    let (decision, word, why) = match comparison.verdict {
                        _ if is_slip => (Decision::Revert, "reverted", SLIP_FOUND),
                        Outcome::Holds => (Decision::Keep, "kept", ""),
                        _ => (Decision::Revert, "reverted", ""),
                    };
                    self.observer.note(&format!(
                        "{} {}: {}, {word}. {}",
                        state.variant, state.change, comparison.verdict, comparison.reasons[0]
                    ));
                    project.decide(&state.variant, decision, sign(why))?;
                }
                Step::WriteTasks | Step::AddTraces | Step::Done => return Ok(Ok(plan)),
            }
        }
    }

    pub fn unpack(&self) -> Result<()> {
        if self
            .folder
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
        {
            bail!(
                "{} is not empty, and the demo overwrites nothing. Name a new folder",
                self.folder.display()
            );
        }
        for (name, bytes) in FILES {
            match self.model.as_ref().filter(|_| *name == "system.toml") {
                Some(model) => files::write(
                    &self.folder.join(name),
                    String::from_utf8_lossy(bytes).replace(STAND_IN_KEYS, &model.to_string()),
                )?,
                None => files::write(&self.folder.join(name), bytes)?,
            }
        }
        Ok(())
    }
}
