//! What traces show of an app, as far as its set-up needs it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::audit::Study;
use crate::config::Config;
use crate::observed::catalogue::Catalogue;
use crate::prices::UNNAMED_MODEL;
use crate::scaffold::contract::tool_name;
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
        let sample = study.recordings_with_every_tool();
        let recordings = Vec::from_iter(sample.iter().map(|own| own.recording));
        let catalogue = Catalogue::of(&recordings);

        // A model may make up a tool's name, and put anything in it.
        let exists = |tool: &String| {
            let mut lists = catalogue.by_agent.values();
            lists.any(|known| known.contains(&tool_name(tool)))
        };
        let offered = audit.profiles.into_values().flat_map(|own| own.tools);
        let used = audit.used_tools.into_iter().map(|tool| tool.name);
        let tools = offered.filter(exists).chain(used);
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
