//! What traces show of an app, as far as its set-up needs it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::audit::Study;
use crate::config::Config;
use crate::observed::catalogue::Catalogue;
use crate::prices::UNNAMED_MODEL;
use crate::trace::{Stack, Traffic};

/// It holds no text of a customer's, so all of it may go into onefold.toml.
#[derive(Default, Serialize)]
pub struct TracedApp {
    pub stack: Stack,
    /// The tools that may change something. In doubt a tool is here, since a write that is missed lets a task pass.
    pub writes: BTreeSet<String>,
    /// The other tools, without those that reach an agent.
    pub reads: BTreeSet<String>,
    pub models: BTreeSet<String>,
}

impl TracedApp {
    pub fn of(traffic: &Traffic, config: &Config) -> Result<Self> {
        let study = Study::of(traffic)?;
        let audit = study.shareable(config, &config.thresholds)?;
        let recordings = Vec::from_iter(study.recordings().iter().map(|own| own.recording));
        let catalogue = Catalogue::of(&recordings);

        let tools = audit.profiles.into_values().flat_map(|own| own.tools);
        let (writes, reads) = tools.partition(|tool| catalogue.writes(tool, config));
        let models = traffic.spending.iter().map(|own| own.model.clone());
        Ok(TracedApp {
            stack: study.stack(),
            writes,
            reads,
            models: models.filter(|model| model != UNNAMED_MODEL).collect(),
        })
    }
}
