//! A whole migration of the example desk, with each decision taken by the plan's own recommendation.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::change::{Change, How};
use crate::config::{BASELINE, Config};
use crate::eval::compare::Outcome;
use crate::files;
use crate::plan::{self, ChangeState, Decision, Plan, Project, Signature, Step};
use crate::runner::{Observer, Options, Side, Stop, Suite};
use crate::trial::{Attempt, Ending, NewVariant, attempt};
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
const MAIN_PROMPT: &str = "prompts/desk.md";
/// The agent whose first fold is faulty, and the rule that it drops.
const SLIP_AGENT: &str = "membership";
const SLIP_RULE: &str = "Never cancel a plan that has an unpaid balance.\n";
const SLIP_FOUND: &str = "the fold lost the rule on unpaid balances";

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
        loop {
            let config = Config::load(self.folder)?;
            let mut project = Project::open(&config, &|_, _| {})?;
            let plan = Plan::of(&project)?;
            plan::write(&plan, &config, false)?;
            let mut stop = None;
            match &plan.step {
                Step::AgreeVerdicts => self.agree_verdicts(&mut project)?,
                Step::RunBaseline => stop = self.run_baseline(&config)?,
                Step::AgreeBaseline => self.agree_baseline(&mut project, &plan)?,
                Step::Make(change) => self.make(&project, &plan, change)?,
                Step::Try(index) => stop = self.try_change(&mut project, &plan.changes[*index])?,
                Step::Decide(index) => self.decide(&mut project, &plan, &plan.changes[*index])?,
                Step::WriteTasks | Step::AddTraces | Step::Done => return Ok(Ok(plan)),
            }
            if let Some(stop) = stop {
                return Ok(Err(stop));
            }
        }
    }

    fn agree_verdicts(&self, project: &mut Project) -> Result<()> {
        let audit = project.require_audit()?;
        let specialists = audit.agents.iter().filter(|agent| !agent.is_entry);
        let verdicts: Vec<_> = specialists
            .map(|agent| format!("{} {}", agent.name, agent.verdict))
            .collect();
        self.observer.note(&format!(
            "Audit of {}: {}.",
            count(audit.conversations, "conversation"),
            list(&verdicts, 10)
        ));
        project.agree_verdicts(sign(None))
    }

    fn run_baseline(&self, config: &Config) -> Result<Option<Stop>> {
        let suite = Suite::load(config, self.options.timeout)?;
        let mut sides = [Side::open(&suite, BASELINE, false)?];
        let wanted = suite.wanted(&[], 2)?;
        self.observer.confirm(&suite.quote(&sides, &wanted))?;
        let outcome = suite.run(&mut sides, &wanted, self.options, self.observer)?;
        Ok(outcome.stop)
    }

    fn agree_baseline(&self, project: &mut Project, plan: &Plan) -> Result<()> {
        let evals = plan.evals.as_ref().context("the baseline has no results")?;
        let covered = plan
            .coverage
            .as_ref()
            .map_or(0.0, |coverage| coverage.traffic_covered);
        self.observer.note(&format!(
            "Baseline: {} of {} runs pass, and cover {} of traffic.",
            evals.baseline.passed,
            evals.baseline.runs,
            percent(covered)
        ));
        project.agree_baseline(sign(None))
    }

    fn make(&self, project: &Project, plan: &Plan, recommended: &Change) -> Result<()> {
        let fold = Change::Fold(vec![SLIP_AGENT.into()]);
        // A fold that failed through a slip deserves a second try before as-tool.
        let change = if plan.changes.last().is_some_and(was_reverted_for_slip) {
            &fold
        } else {
            recommended
        };
        let made = NewVariant::of(project, change, None, &plan.current)?;
        made.save(project.config)?;
        let is_first_try = plan.changes.iter().all(|state| state.change != fold);
        if *change == fold && is_first_try {
            let folder = made.folder.unwrap_or_default();
            let file = folder.join(match made.how {
                Some(How::Inline) => MAIN_PROMPT.into(),
                _ => format!("skills/{SLIP_AGENT}/SKILL.md"),
            });
            files::write(&file, files::read_text(&file)?.replace(SLIP_RULE, ""))?;
            self.observer.note(&format!(
                "{} has a planted fault: its fold lost \"{}\"",
                made.variant,
                SLIP_RULE.trim()
            ));
        }
        Ok(())
    }

    fn try_change(&self, project: &mut Project, state: &ChangeState) -> Result<Option<Stop>> {
        let signature = sign(Some("the demo goes on"));
        let mut request = Attempt::new(&state.variant, signature, self.options.clone());
        request.accepts_gap = true;
        match attempt(project, &request, self.observer)? {
            Ending::Stopped(stop) => Ok(Some(stop)),
            Ending::NotMade(reason) => bail!(reason),
            Ending::Gap(_) | Ending::Compared(_) => Ok(None),
        }
    }

    fn decide(&self, project: &mut Project, plan: &Plan, state: &ChangeState) -> Result<()> {
        let trial = state.trial.as_ref().context("the variant has no results")?;
        let verdict = trial.comparison.verdict;
        let is_of_slip_agent = |state: &&ChangeState| state.change.agents() == [SLIP_AGENT];
        let tries = plan.changes.iter().filter(is_of_slip_agent).count();
        let is_slip = is_of_slip_agent(&state) && tries == 1;
        let (decision, word) = if verdict == Outcome::Holds && !is_slip {
            (Decision::Keep, "kept")
        } else {
            (Decision::Revert, "reverted")
        };
        self.observer.note(&format!(
            "{} {}: {verdict}, {word}. {}",
            state.variant, state.change, trial.comparison.reasons[0]
        ));
        let why = is_slip.then_some(SLIP_FOUND);
        project.decide(&state.variant, decision, sign(why))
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

fn sign(why: Option<&str>) -> Signature {
    Signature {
        who: "onefold demo".into(),
        when: crate::time::now(),
        why: why.map(String::from),
    }
}

fn was_reverted_for_slip(state: &ChangeState) -> bool {
    let mut signatures = state.history.iter().map(|(_, signature)| signature);
    signatures.any(|signature| signature.why.as_deref() == Some(SLIP_FOUND))
}
