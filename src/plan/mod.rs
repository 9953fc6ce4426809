//! One migration: its checkpoints, its decisions, and PLAN.md.

mod attempt;
mod blocks;
pub mod demo;
mod evals;
mod inventory;
mod latest;
mod page;
mod pictures;
mod project;
mod record;
mod state;
mod trial;
mod variants;
mod worklist;

use anyhow::{Context, Result, bail};
pub use attempt::{Attempt, Ending, attempt};
use minijinja::context;
use minijinja::value::Serde;
pub use page::{audit_page, plan_page};
pub use project::Project;
use record::{Act, Record};
pub use record::{Decision, Signature};
pub use state::{Plan, Step};
pub use trial::Trial;

use crate::change::{Change, Verdict};
use crate::config::{BASELINE, Config};
use crate::escape::shell;
use crate::eval::compare::Outcome;
use crate::files;
use crate::render::Templates;
use crate::words::{did_you_mean, list};

pub const PLAN_FILE: &str = "PLAN.md";

/// Whether this project keeps a plan.
pub fn is_started(config: &Config) -> bool {
    Record::path(config).exists() || config.own("inventory.tsv").exists()
}

/// Renders PLAN.md and the inventory, and returns warnings. `force` replaces edited blocks, and keeps a copy.
pub fn write(plan: &Plan, config: &Config, force: bool) -> Result<Vec<String>> {
    latest::ignore_own_files(config)?;
    let (path, mut warnings) = (config.own(PLAN_FILE), Vec::new());
    let old = if path.exists() { files::read_text(&path)? } else { String::new() };
    let inventory = plan.audit.as_ref().map(|audit| inventory::inventory(audit, plan.coverage.as_ref(), config));
    let seal = |inventory: &str| files::fingerprint(inventory.replace('\r', ""));
    let data = context! { inventory_seal => inventory.as_deref().map(seal), ..minijinja::Value::from(Serde(plan)) };
    let rendered = Templates::new(&config.templates)?.render("plan.md", &data)?;
    let merged = blocks::merge(&old, &blocks::split(&rendered), force);
    let keep_copy = |name: &str, text: &[u8]| {
        let copy = config.own(name.replace('.', &format!(".edited-{}.", &files::fingerprint(text)[..8])));
        files::write(&copy, text)
            .map(|()| format!("{name} was edited by hand. Your version is now {}.", copy.display()))
    };
    match &merged.edited[..] {
        [] => {}
        _ if force => warnings.push(keep_copy(PLAN_FILE, old.as_bytes())?),
        edited => warnings.push(format!(
            "{} has edits inside the generated {}, so that part is not updated. Move your text below its `onefold:end` line and run `onefold plan --force`, which keeps a copy.",
            path.display(),
            list(&edited.iter().map(|name| format!("`{name}` block")).collect::<Vec<_>>(), 8)
        )),
    }
    if let Some(inventory) = inventory {
        let path = config.own("inventory.tsv");
        let existing = std::fs::read(&path).ok();
        // PLAN.md holds the seal of the inventory that was written with it.
        if let Some(theirs) = existing
            .as_ref()
            .filter(|bytes| **bytes != inventory.as_bytes() && !old.contains(&seal(&String::from_utf8_lossy(bytes))))
        {
            warnings.push(keep_copy("inventory.tsv", theirs)?);
        }
        if existing.as_deref() != Some(inventory.as_bytes()) {
            files::write(&path, inventory)?;
        }
    }
    if merged.text != old {
        files::write(&path, merged.text)?;
    }
    Ok(warnings)
}

impl Project<'_> {
    fn record(&mut self, signature: Signature, act: Act) -> Result<()> {
        Record::append(self.config, signature, act)?;
        self.record = Record::read(self.config)?;
        Ok(())
    }

    pub fn agree_verdicts(&mut self, signature: Signature) -> Result<()> {
        let audit = Box::new(self.require_audit()?.clone());
        self.record(signature, Act::AgreeVerdicts { audit })
    }

    pub fn agree_baseline(&mut self, signature: Signature) -> Result<()> {
        let evals = self
            .evals(&self.results(BASELINE)?)?
            .context("the baseline has no results yet. Run `onefold run baseline --reps 2`")?;
        self.record(signature, Act::AgreeBaseline { evals: Box::new(evals) })
    }

    pub fn decide(&mut self, variant: &str, decision: Decision, signature: Signature) -> Result<()> {
        if variant == BASELINE {
            bail!("the baseline is no change to decide on. `onefold agree baseline` accepts it");
        }
        let Some(trial) = self.trial(variant)? else {
            let (known, current) = (self.variants(), self.record.current());
            let hint = match known.iter().any(|name| name == variant) || known.is_empty() {
                true => format!("Run `onefold try {}`", shell(variant)),
                false => did_you_mean(variant, &known.iter().map(String::as_str).collect::<Vec<_>>()),
            };
            bail!("a decision needs results of both {current} and {variant} in {}. {hint}", self.config.runs.display());
        };
        let kept = self.record.kept();
        let (was_kept, against) = (kept.iter().position(|kept| kept.variant == variant), &trial.comparison.before.name);
        if let Some(later) = was_kept.and_then(|index| kept.get(index + 1)) {
            bail!("{} was kept on top of {variant}. Revert that first", later.variant);
        } else if decision == Decision::Keep && was_kept.is_none() && against != self.record.current() {
            bail!(
                "{variant} was compared with {against}, but {} is the baseline now. Try the change on top of that",
                self.record.current()
            );
        } else if decision == Decision::Keep
            && signature.why.is_none()
            && matches!(trial.comparison.verdict, Outcome::Worse | Outcome::Incomplete)
        {
            bail!(
                "{variant} is {}: {} To keep it all the same, give a reason with --why",
                trial.comparison.verdict,
                trial.comparison.reasons.join(" ")
            );
        }
        if decision == Decision::Keep {
            self.require_made_from(variant, against)?;
        }
        self.record(signature, Act::Decide { decision, trial: Box::new(trial) })
    }

    /// A change as it is written, or the one that is next for an agent.
    pub fn change_for(&self, agent_or_change: &str) -> Result<Change> {
        let name = match agent_or_change.parse().map_err(anyhow::Error::msg)? {
            Change::Other(name) => name,
            change => return Ok(change),
        };
        let audit = self.require_audit()?;
        let (renaming, items) =
            (self.renaming(), worklist::worklist(self.audit().unwrap_or(audit), &self.record, self.config));
        let mut own = items.into_iter().filter(|item| {
            renaming.members(&item.change, Some(audit)).iter().any(|member| Some(&**member) == renaming.of(&name))
        });
        match (own.find(|item| item.settled.is_none()), audit.agent(&name)) {
            (Some(item), _) => Ok(item.change),
            (None, Some(agent)) if matches!(agent.verdict, Verdict::Main | Verdict::Keep) || agent.built_in => {
                bail!(
                    "{name} stays as it is ({}), so there is nothing to draft. To overrule that, name a change, such as {}",
                    agent.evidence[0],
                    shell(&format!("fold:{name}"))
                )
            }
            (None, Some(agent)) => Ok(match agent.verdict {
                Verdict::AsTool => Change::AsTool(name),
                Verdict::Merge if !agent.merge_with.is_empty() => {
                    Change::Merge([&[name], &agent.merge_with[..]].concat())
                }
                _ => Change::Fold(vec![name]),
            }),
            (None, None) => bail!(
                "the audit has no agent `{name}`. {}",
                did_you_mean(&name, &audit.agents.iter().map(|agent| &*agent.name).collect::<Vec<_>>())
            ),
        }
    }
}
