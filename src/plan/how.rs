//! Whether a fold is made inline or as a skill.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::project::Project;
use crate::audit::Study;
use crate::change::{Change, How};
use crate::forecast::Planned;
use crate::prices::Prices;
use crate::trace::{self, ReadOptions};

impl Project<'_> {
    /// How to make `change`, if it is a fold: as `asked`, or else as the worklist or the forecast favours.
    /// With neither to ask, it is a skill.
    pub fn how_for(&self, change: &Change, asked: Option<How>) -> Result<Option<How>> {
        if !matches!(change, Change::Fold(_)) {
            if asked.is_some() {
                bail!("--how is for a fold, and {change} is none. Leave it out");
            }
            return Ok(None);
        }
        if let Some(how) = asked.or_else(|| self.listed_how(change)) {
            return Ok(Some(how));
        }
        Ok(Some(self.forecast_how(change)?.unwrap_or(How::Skill)))
    }

    /// The changes that were kept, in order, each with the way that its variant declares.
    pub fn kept_changes(&self) -> Vec<Planned> {
        let mut changes = Vec::new();
        for kept in self.record.kept() {
            let declared = self.config.variants.get(&kept.variant);
            changes.push(Planned {
                change: kept.change.clone(),
                how: declared.and_then(|variant| variant.how_made()),
            });
        }
        changes
    }

    /// The worklist's changes that nothing has settled. Folds are made as `asked`, or else as it favours.
    pub fn changes_left(&self, asked: Option<How>) -> Result<Vec<Planned>> {
        let mut changes = Vec::new();
        for item in self.worklist() {
            if item.settled.is_none() {
                let asked = asked.filter(|_| matches!(item.change, Change::Fold(_)));
                changes.push(Planned {
                    how: self.how_for(&item.change, asked)?,
                    change: item.change,
                });
            }
        }
        Ok(changes)
    }

    /// The way that the worklist names for a fold of these agents, in whatever order.
    fn listed_how(&self, fold: &Change) -> Option<How> {
        let agents = BTreeSet::from_iter(fold.agents());
        let audits = self.audit().into_iter().chain(&self.latest);
        audits
            .flat_map(|audit| &audit.worklist)
            .filter(|item| BTreeSet::from_iter(item.change.agents()) == agents)
            .find_map(|item| item.how)
    }

    /// The way that gains more on top of the kept changes, where there are traces that name the agents.
    fn forecast_how(&self, fold: &Change) -> Result<Option<How>> {
        if self.traces_missing.is_some() {
            return Ok(None);
        }
        let config = self.config;
        let traffic = trace::read(&config.traces, &ReadOptions::of(config)?, &|_, _| {})?;
        let forecaster = Study::of(&traffic)?.forecaster(Prices::of(config));
        let mut earlier = Vec::new();
        for Planned { change, how } in self.kept_changes() {
            // Newer traces no longer name an agent that was folded.
            earlier.extend(forecaster.plan(&earlier, &change, how).ok());
        }
        let planned = forecaster.plan(&earlier, fold, None).ok();
        Ok(planned.and_then(|planned| planned.how))
    }
}
