//! Finds the files that define the traced agents. They hold what traces do not: prompts, tools and
//! models.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::assembly::traffic::Traffic;
use super::container::{Definition, Harness, KnownFolders};

/// Every folder in which `definitions` looks.
pub fn definition_folders(traffic: &Traffic, project: &Path) -> Vec<PathBuf> {
    harnesses(traffic)
        .flat_map(|harness| folders_of(harness, traffic, project))
        .collect()
}

/// The definition of each agent, by the name that it is counted under.
pub fn definitions(traffic: &Traffic, project: &Path) -> BTreeMap<String, Definition> {
    let mut found = BTreeMap::new();
    for harness in harnesses(traffic) {
        for folder in folders_of(harness, traffic, project) {
            for definition in (harness.definitions_in)(&folder) {
                let name = traffic.store.shared.options.alias(&definition.name);
                found.entry(name.to_owned()).or_insert(definition);
            }
        }
    }
    found
}

/// Whether a harness such as Claude Code ran the agents, in which case files define them.
pub fn is_from_harness(traffic: &Traffic) -> bool {
    harnesses(traffic).next().is_some()
}

fn harnesses(traffic: &Traffic) -> impl Iterator<Item = &'static Harness> {
    let formats = traffic.intake.formats.keys();
    formats.filter_map(|format| format.harness())
}

fn folders_of(harness: &Harness, traffic: &Traffic, project: &Path) -> Vec<PathBuf> {
    let mut of_traces = BTreeSet::new();
    for source in &traffic.store.sources {
        if let Ok(path) = std::path::absolute(&source.path)
            && let Some(folder) = path.parent()
        {
            of_traces.insert(folder.to_owned());
        }
    }
    (harness.definition_folders)(&KnownFolders {
        worked_in: &traffic.intake.projects,
        project,
        of_traces,
    })
}
