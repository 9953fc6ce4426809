//! Makes the changes in a rebuilt system.

use std::collections::BTreeMap;

use anyhow::Result;

use super::rebuild::declared_name;
use crate::agent::system::System;
use crate::audit::profile::Profiles;
use crate::change::{Change, How, MergedAgent};
use crate::forecast::Planned;
use crate::words::slug;

/// A rebuilt system after some changes.
pub struct Changed {
    /// The name of its folder.
    pub name: String,
    pub system: System,
    /// The agent that each folded one's work went to.
    pub hosts: BTreeMap<String, String>,
}

impl Changed {
    pub fn of(baseline: &System, changes: &[Planned], profiles: &Profiles) -> Result<Self> {
        let mut system = baseline.clone();
        let mut hosts = BTreeMap::new();
        let mut words = Vec::new();
        for Planned { change, how } in changes {
            let change = with_declared_names(change);
            if let Change::Fold(agents) = &change {
                hosts.extend(
                    agents
                        .iter()
                        .filter_map(|agent| Some((agent.clone(), host_of(agent, &system)?))),
                );
            }
            (system, _) = system.changed(&change, how.unwrap_or(How::Inline), profiles)?;
            words.push(change.to_string());
            words.extend(how.map(|how| how.to_string()));
        }
        Ok(Changed {
            name: folder_name(&words.join(" ")),
            system,
            hosts,
        })
    }
}

fn with_declared_names(change: &Change) -> Change {
    let names = Vec::from_iter(change.agents().iter().map(|agent| declared_name(agent)));
    match change {
        Change::Fold(_) => Change::Fold(names),
        Change::Merge(_) => Change::Merge(names),
        Change::AsTool(_) => Change::AsTool(MergedAgent::of(names)),
        Change::Other(_) => change.clone(),
    }
}

/// The agent that takes over in a fold: the main one if it is a caller, or else the first that is.
fn host_of(agent: &str, system: &System) -> Option<String> {
    let declaration = system.declaration();
    let folded = system.successor_of(agent)?;
    let callers = declaration
        .agents
        .iter()
        .filter(|(_, own)| own.agents.iter().any(|callee| callee == folded));
    callers
        .map(|(name, _)| name)
        .min_by_key(|name| **name != declaration.main)
        .cloned()
}

/// A slug is cut at a length, so a long one ends in a hash that keeps it apart.
fn folder_name(words: &str) -> String {
    const LONGEST: usize = 48;
    let name = slug(words);
    if words.len() <= LONGEST {
        return name;
    }
    format!(
        "{}-{}",
        &name[..name.floor_char_boundary(LONGEST)],
        &crate::files::fingerprint(words)[..6]
    )
}
