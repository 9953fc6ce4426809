//! Everything on disk that the plan is made from.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::entry::Decision;
use super::evals::Evals;
use super::latest::latest;
use super::made::{Made, Removal};
use super::record::Record;
use super::renaming::Renaming;
use super::trial::{Sides, Trial, stamp};
use super::vocabulary::Vocabulary;
use crate::audit::Audit;
use crate::change::Change;
use crate::config::{BASELINE, Config};
use crate::escape::shell;
use crate::eval::compare::spending::Mix;
use crate::eval::coverage::Coverage;
use crate::eval::{Results, Task, read_tasks};
use crate::prices::Prices;
use crate::runner;
use crate::trace::Progress;

pub struct Project<'a> {
    pub config: &'a Config,
    pub record: Record,
    /// The audit of the traces as they are, or as they last were.
    pub latest: Option<Audit>,
    /// Why the traces cannot be audited now.
    pub traces_missing: Option<String>,
    pub tasks: Vec<Task>,
}

fn number_of(variant: &str) -> Option<u64> {
    variant.strip_prefix('v')?.parse().ok()
}

/// The configured tasks, or none: a plan may be made before they are written.
pub fn tasks_if_any(config: &Config) -> Result<Vec<Task>> {
    match &config.tasks {
        Some(path) if path.exists() => read_tasks(path),
        _ => Ok(Vec::new()),
    }
}

impl<'a> Project<'a> {
    pub fn open(config: &'a Config, progress: Progress) -> Result<Self> {
        let record = Record::read(config)?;
        let mut latest = latest(config, progress)?;
        // Without the traces, an audit that nobody agreed to may be older than the one on record.
        if latest.missing.is_some()
            && let Some((agreed, _)) = record.verdicts()
            && let Some(cached) = latest.audit.take()
        {
            latest.audit = Some(Audit {
                profiles: cached.profiles,
                stack: cached.stack,
                ..agreed.clone()
            });
        }
        Ok(Project {
            config,
            record,
            latest: latest.audit,
            traces_missing: latest.missing,
            tasks: tasks_if_any(config)?,
        })
    }

    /// The agreed audit, or else the latest.
    pub fn audit(&self) -> Option<&Audit> {
        self.record
            .verdicts()
            .map(|(audit, _)| audit)
            .or(self.latest.as_ref())
    }

    /// The audit that the plan shows, with its business case at today's prices and volume where that can be had.
    pub fn priced_audit(&self) -> Option<Audit> {
        let mut audit = self.audit()?.clone();
        let mut volume = audit.volume(self.config);
        if let Some(latest) = self.latest.as_ref().filter(|own| own.advises_as(&audit)) {
            audit.take_figures_of(latest);
            volume = latest.volume(self.config);
        }
        if let Some(business) = &mut audit.business {
            business.set_volume(volume);
        }
        Some(audit)
    }

    /// The latest audit, or else the agreed.
    pub fn newest_audit(&self) -> Option<&Audit> {
        self.latest.as_ref().or(self.audit())
    }

    pub fn require_audit(&self) -> Result<&Audit> {
        let Some(audit) = self.newest_audit() else {
            bail!(
                "there is no audit to work from. {}",
                self.traces_missing
                    .as_deref()
                    .unwrap_or_default()
                    .trim_end_matches('.')
            );
        };
        Ok(audit)
    }

    /// What all kept changes have made of the agents.
    pub fn renaming(&self) -> Renaming {
        self.renaming_through(&self.record.kept())
    }

    /// What the kept merges alone have made of the agents. A folded agent keeps its name here.
    pub fn renaming_by_merges(&self) -> Renaming {
        self.renaming_through(&self.record.kept_merges())
    }

    fn renaming_through(&self, kept: &[&Trial]) -> Renaming {
        let mut renaming = Renaming::default();
        for trial in kept {
            renaming.apply(&trial.change, trial.merged_as.as_deref(), self.audit());
        }
        renaming
    }

    /// A variant's results, without their text. onefold's own runs of deleted tasks are left out, as no later variant has them.
    pub fn results(&self, variant: &str) -> Result<Results> {
        let mut results = Results::read_slim(&self.config.runs, variant)?;
        if !results.warnings.is_empty() {
            // They name paths, which may lie outside the project.
            results.warnings = vec![format!(
                "A row of {variant} could not be read. `onefold compare` says which."
            )];
        }
        let ids: foldhash::HashSet<_> = self.tasks.iter().map(|task| &*task.id).collect();
        if !ids.is_empty() {
            let Results { rows, errors, .. } = &mut results;
            rows.retain(|row| row.variant_fingerprint.is_none() || ids.contains(row.task()));
            errors.retain(|row| row.variant_fingerprint.is_none() || ids.contains(row.task()));
        }
        Ok(results)
    }

    /// The coverage of today's traces, in which a folded agent's traffic still counts.
    pub fn coverage(&self, baseline: &Results) -> Option<Coverage> {
        self.coverage_through(&self.renaming_by_merges(), baseline)
    }

    pub fn coverage_through(&self, renaming: &Renaming, baseline: &Results) -> Option<Coverage> {
        renaming.coverage(self.newest_audit()?, baseline, &self.tasks, self.config)
    }

    /// The baseline's numbers from its results, or else from the record.
    pub fn evals(&self, baseline: &Results) -> Result<Option<Evals>> {
        if baseline.rows.is_empty() {
            let mut recorded = self.record.baseline().map(|(evals, _)| evals.clone());
            if let Some(evals) = &mut recorded {
                evals.baseline.price(&Prices::of(self.config));
            }
            return Ok(recorded);
        }
        Ok(Some(Evals {
            coverage: self.coverage(baseline),
            ..Evals::of(baseline, self.config)?
        }))
    }

    /// The variants that declare a change, are on record, or are called v1, v2 and so on.
    pub fn variants(&self) -> Vec<String> {
        let folders = Results::names_in(&self.config.runs)
            .into_iter()
            .filter(|name| number_of(name).is_some());
        let recorded = self.record.trials().map(|trial| trial.variant.clone());
        let declared = self
            .config
            .variants
            .iter()
            .filter(|(name, variant)| variant.change.is_some() || number_of(name).is_some());
        let names = declared
            .map(|(name, _)| name.clone())
            .chain(folders)
            .chain(recorded)
            .filter(|name| name != BASELINE);
        let numbered: BTreeSet<_> = names
            .map(|name| (number_of(&name).unwrap_or(u64::MAX), name))
            .collect();
        numbered.into_iter().map(|(_, name)| name).collect()
    }

    pub fn next_variant(&self) -> String {
        let variants = self.variants();
        let last = variants.iter().filter_map(|name| number_of(name)).max();
        format!("v{}", last.unwrap_or(0).saturating_add(1))
    }

    /// The change that a variant declares, or else the one on record.
    pub fn change_of(&self, variant: &str) -> Change {
        let declared = self.config.variants.get(variant);
        if let Some(change) = declared.and_then(|declared| declared.change.clone()) {
            return change;
        }
        match self.record.last_trial(variant) {
            Some(trial) => trial.change.clone(),
            None => Change::Other(variant.into()),
        }
    }

    /// Refuses a variant that was made before another change was kept, as it would undo that change.
    pub fn require_made_from(&self, variant: &str, against: &str) -> Result<()> {
        if let Some(declared) = self.config.variants.get(variant)
            && let Some(from) = &declared.from
            && from != against
        {
            bail!(
                "{variant} was made from {from}, so it lacks what {against} has. \
                 `onefold try {}` makes the change again",
                shell(&self.change_of(variant).to_string())
            );
        }
        Ok(())
    }

    /// Whether its results are the very ones that were sent back to be fixed.
    pub fn awaits_fix(&self, results: &Results) -> bool {
        let is_same = |trial: &Trial| results.rows.is_empty() || trial.stamp == stamp(results);
        self.record
            .decision_on(&results.name)
            .is_some_and(|(decision, trial)| decision == Decision::Fix && is_same(trial))
    }

    /// The agents that a variant must no longer run, when it is compared with `against`.
    pub fn removal(&self, variant: &str, against: &str) -> Removal {
        let mut kept = self.record.kept();
        let last = kept.iter().position(|trial| trial.variant == against);
        kept.truncate(last.map_or(0, |last| last + 1));
        let changes: Vec<_> = kept.iter().map(|trial| &trial.change).collect();
        kept.retain(|trial| matches!(trial.change, Change::Merge(_)));
        Removal::of(
            self.change_of(variant),
            &changes,
            self.renaming_through(&kept),
            self.config.aliases().collect(),
        )
    }

    /// The traffic that the tasks stand for. Only the original baseline's routes still name folded agents.
    fn mix(&self, original: &Results, against: &Results) -> Option<Mix> {
        let audit = self.newest_audit()?;
        let (renaming, routed) = if against.name == BASELINE {
            (self.renaming_by_merges(), against)
        } else if original.rows.is_empty() {
            (self.renaming(), against)
        } else {
            (self.renaming_by_merges(), original)
        };
        Some(renaming.mix(audit, routed, self.config))
    }

    /// A trial at today's prices and monthly volume.
    fn priced(&self, mut trial: Trial) -> Trial {
        let volume = self.newest_audit().map(|audit| audit.volume(self.config));
        trial.price(&Prices::of(self.config), volume);
        trial
    }

    pub fn compare(
        &self,
        against: &Results,
        variant: &Results,
        asked_margin: Option<f64>,
    ) -> Result<Trial> {
        let original = if against.name == BASELINE {
            Results::default()
        } else {
            self.results(BASELINE)?
        };
        let sides = Sides {
            original: &original,
            before: against,
            after: variant,
            asked_margin,
            mix: self.mix(&original, against),
        };
        let change = self.change_of(&variant.name);
        let renaming = self.renaming();
        let touched = renaming.members(&change, self.audit());
        let vocabulary = Vocabulary::of(&self.tasks, [&against.name, &variant.name], self.config);
        let mut trial = Trial::of(
            &sides,
            change,
            &touched,
            &renaming,
            &vocabulary,
            self.config,
        )?;
        let removal = self.removal(&variant.name, &against.name);
        trial.take_in(removal.judge(against, variant));
        let mut kept = self.record.kept().into_iter();
        let beneath = kept.find(|kept| kept.variant == against.name);
        trial.on_top_of = beneath.map(|kept| kept.stamp.clone());
        Ok(trial)
    }

    /// Whether a variant that claims a change was scored on anything but the app before it.
    fn made_in_code(&self, before: &str, variant: &str) -> Made {
        let declared = self.config.variants.get(variant);
        let Some(change) = declared.and_then(|declared| declared.change.as_ref()) else {
            return Made::Yes;
        };
        match runner::were_scored_alike(self.config, before, variant) {
            Ok(false) => Made::Yes,
            Ok(true) => Made::No(format!(
                "{change} was not made: {before} and {variant} have the same code and settings."
            )),
            Err(_) => Made::Unknown(format!(
                "Whether {change} was made is unknown, as the code of {variant} could not be compared."
            )),
        }
    }

    /// A decided variant as it was decided on. Any other as its results are now, or else as it was last tried.
    pub fn trial(&self, variant: &str) -> Result<Option<Trial>> {
        if let Some(trial) = self.record.settled(variant) {
            return Ok(Some(self.priced(trial.clone())));
        }
        let results = self.results(variant)?;
        let recorded = self.record.last_trial(variant);
        let recorded =
            recorded.filter(|trial| results.rows.is_empty() || trial.stamp == stamp(&results));
        let against = match recorded {
            Some(trial) => self.results(&trial.comparison.before.name)?,
            None => self.results(self.record.current())?,
        };
        let has_new_errors = recorded.is_none() && !results.errors.is_empty();
        if against.rows.is_empty() || (results.rows.is_empty() && !has_new_errors) {
            return Ok(recorded.map(|trial| self.priced(trial.clone())));
        }
        let asked_margin = recorded.and_then(|trial| trial.asked_margin);
        let mut trial = self.compare(&against, &results, asked_margin)?;
        if let Some(recorded) = recorded {
            trial.on_top_of.clone_from(&recorded.on_top_of);
            if recorded.comparison.verdict == trial.comparison.verdict {
                trial.estimate.clone_from(&recorded.estimate);
                trial.alerts.clone_from(&recorded.alerts);
                trial = self.priced(trial);
            }
        } else {
            // `try` records no trial of an unedited app, but its rows may be there.
            trial.take_in(self.made_in_code(&against.name, variant));
        }
        // A variant or a task that does not load must not block the plan. `decide keep` reports it.
        trial.note_edits(runner::edits_since_scored(self.config, variant).unwrap_or_default());
        Ok(Some(trial))
    }
}
