//! Everything on disk that the plan is made from.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::evals::{Evals, Renaming};
use super::latest::latest;
use super::record::{Decision, Record};
use super::trial::{Trial, stamp};
use crate::audit::Audit;
use crate::change::Change;
use crate::config::{BASELINE, Config};
use crate::eval::coverage::Coverage;
use crate::eval::{Results, Task, read_tasks};
use crate::trace::Progress;

pub struct Project<'a> {
    pub config: &'a Config,
    pub record: Record,
    /// Of the traces as they are, or as they last were.
    pub latest: Option<Audit>,
    /// Why the traces cannot be audited now.
    pub traces_missing: Option<String>,
    pub tasks: Vec<Task>,
}

fn number_of(variant: &str) -> Option<u64> {
    variant.strip_prefix('v')?.parse().ok()
}

/// A plan may be made before the tasks are written.
pub fn tasks_if_any(config: &Config) -> Result<Vec<Task>> {
    Ok(config
        .tasks
        .as_deref()
        .filter(|path| path.exists())
        .map(read_tasks)
        .transpose()?
        .unwrap_or_default())
}

impl<'a> Project<'a> {
    pub fn open(config: &'a Config, progress: Progress) -> Result<Self> {
        let (record, latest) = (Record::read(config)?, latest(config, progress)?);
        let tasks = tasks_if_any(config)?;
        // Without the traces, an audit that nobody agreed to may be older than the one on record.
        let is_outranked = latest.missing.is_some() && record.verdicts().is_some();
        let audit = match (latest.audit, record.verdicts()) {
            (Some(cached), Some((agreed, _))) if is_outranked => Some(Audit {
                profiles: cached.profiles,
                ..agreed.clone()
            }),
            (audit, _) => audit,
        };
        Ok(Project {
            config,
            record,
            latest: audit,
            traces_missing: latest.missing,
            tasks,
        })
    }

    /// The agreed one, or else the latest.
    pub fn audit(&self) -> Option<&Audit> {
        self.record
            .verdicts()
            .map(|(audit, _)| audit)
            .or(self.latest.as_ref())
    }

    /// The latest one, or else the agreed.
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

    pub fn renaming(&self) -> Renaming {
        Renaming::through(&self.record.kept(), self.audit())
    }

    /// Without the rows of tasks that onefold ran and that have since been deleted, as no later variant has them.
    pub fn results(&self, variant: &str) -> Result<Results> {
        let mut results = Results::read_or_empty(&self.config.runs, variant)?;
        let ids: foldhash::HashSet<_> = self.tasks.iter().map(|task| &*task.id).collect();
        results.rows.retain(|row| {
            row.variant_fingerprint.is_none() || ids.is_empty() || ids.contains(row.task())
        });
        results.errors.retain(|error| {
            error.variant_fingerprint.is_none() || ids.is_empty() || ids.contains(error.task())
        });
        Ok(results)
    }

    /// On today's traces, so that a chain which is new since the verdicts were agreed counts too.
    pub fn coverage(&self, baseline: &Results) -> Option<Coverage> {
        // Through the kept merges alone. A folded agent's traffic is still traffic, and its name still names it.
        self.coverage_through(
            &Renaming::through(&self.record.kept_merges(), self.audit()),
            baseline,
        )
    }

    pub fn coverage_through(&self, renaming: &Renaming, baseline: &Results) -> Option<Coverage> {
        renaming.coverage(self.newest_audit()?, baseline, &self.tasks, self.config)
    }

    pub fn evals(&self, baseline: &Results) -> Result<Option<Evals>> {
        match baseline.rows.is_empty() {
            true => Ok(self.record.baseline().map(|(evals, _)| evals.clone())),
            false => Ok(Some(Evals {
                coverage: self.coverage(baseline),
                ..Evals::of(baseline, self.config)?
            })),
        }
    }

    /// Those that declare a change, are on record, or are called v1, v2 and so on.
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
        format!(
            "v{}",
            self.variants()
                .iter()
                .filter_map(|name| number_of(name))
                .max()
                .unwrap_or(0)
                .saturating_add(1)
        )
    }

    pub fn change_of(&self, variant: &str) -> Change {
        let declared = self
            .config
            .variants
            .get(variant)
            .and_then(|variant| variant.change.clone());
        let recorded = || {
            self.record
                .last_trial(variant)
                .map(|trial| trial.change.clone())
        };
        declared
            .or_else(recorded)
            .unwrap_or(Change::Other(variant.into()))
    }

    /// Whether its results are the very ones that were sent back to be fixed.
    pub fn awaits_fix(&self, results: &Results) -> bool {
        let is_same = |trial: &Trial| results.rows.is_empty() || trial.stamp == stamp(results);
        self.record
            .decision_on(&results.name)
            .is_some_and(|(decision, trial)| decision == Decision::Fix && is_same(trial))
    }

    pub fn compare(&self, against: &Results, variant: &Results) -> Result<Trial> {
        let original = if against.name == BASELINE {
            Results::default()
        } else {
            self.results(BASELINE)?
        };
        let (change, renaming) = (self.change_of(&variant.name), self.renaming());
        let touched = renaming.members(&change, self.audit());
        Trial::of(
            [&original, against, variant],
            change,
            &touched,
            &renaming,
            self.config,
        )
    }

    /// A decided variant as it was decided on. Any other as its results are now, or else as it was last tried.
    pub fn trial(&self, variant: &str) -> Result<Option<Trial>> {
        if let Some(trial) = self.record.settled(variant) {
            return Ok(Some(trial.clone()));
        }
        let (recorded, results) = (self.record.last_trial(variant), self.results(variant)?);
        let recorded =
            recorded.filter(|trial| results.rows.is_empty() || trial.stamp == stamp(&results));
        let against = self.results(
            recorded.map_or(self.record.current(), |trial| &trial.comparison.before.name),
        )?;
        if against.rows.is_empty()
            || (results.rows.is_empty() && (results.errors.is_empty() || recorded.is_some()))
        {
            return Ok(recorded.cloned());
        }
        let mut trial = self.compare(&against, &results)?;
        if let Some(recorded) =
            recorded.filter(|recorded| recorded.comparison.verdict == trial.comparison.verdict)
        {
            (trial.estimate, trial.alerts) = (recorded.estimate.clone(), recorded.alerts.clone());
        }
        Ok(Some(trial))
    }
}
