//! The files that Claude Code keeps about subagents: their transcripts, sidecars and definitions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::WalkDir;

use crate::frontmatter::Frontmatter;
use crate::trace::container::descriptor::{Definition, KnownFolders, Sidecar};

/// The subagents that Claude Code ships.
pub const BUILT_IN: [&str; 10] = [
    "general-purpose",
    "Explore",
    "Plan",
    "Bash",
    "claude",
    "fork",
    "subagent",
    "statusline-setup",
    "output-style-setup",
    "claude-code-guide",
];
const SIDECAR_EXTENSION: &str = "meta.json";

/// The folder with the transcripts of a session's subagents, which is named after its file.
pub fn transcript_folder(session: &Path) -> PathBuf {
    session.with_extension("").join("subagents")
}

pub fn is_sidecar(file: &Path) -> bool {
    file.to_string_lossy()
        .ends_with(&format!(".{SIDECAR_EXTENSION}"))
}

/// What `agent-<id>.meta.json` says of the transcript beside it. What it does not say is empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spawned<'a> {
    pub agent_type: &'a str,
    /// The call that started the subagent.
    pub tool_use_id: &'a str,
}

impl<'a> Spawned<'a> {
    pub fn of(sidecar: &'a Sidecar) -> Self {
        let json = sidecar.json(SIDECAR_EXTENSION);
        json.and_then(|json| Spawned::deserialize(json).ok())
            .unwrap_or_default()
    }
}

/// The folders that may hold definitions: those of projects, and then the user's own.
pub fn definition_folders(known: &KnownFolders) -> Vec<PathBuf> {
    let above_traces: BTreeSet<&Path> = known
        .of_traces
        .iter()
        .flat_map(|folder| folder.ancestors())
        .collect();
    let mut projects: Vec<&Path> = known.worked_in.iter().map(Path::new).collect();
    projects.push(known.project);
    projects.extend(above_traces.iter().rev());

    let mut folders = Vec::new();
    for project in projects {
        folders.push(project.join(".claude/agents"));
    }
    for folder in above_traces {
        // The user's own definitions lie beside `projects`.
        if folder.ends_with("projects") {
            folders.push(folder.with_file_name("agents"));
        }
    }
    folders
}

/// The definitions in the Markdown files at or below a folder, in the order of their paths.
pub fn definitions_in(folder: &Path) -> Vec<Definition> {
    let mut files = BTreeSet::new();
    for entry in WalkDir::new(folder).max_depth(4).into_iter().flatten() {
        let path = entry.into_path();
        if path.extension().is_some_and(|extension| extension == "md") && path.is_file() {
            files.insert(path);
        }
    }
    files.into_iter().filter_map(read_definition).collect()
}

fn read_definition(path: PathBuf) -> Option<Definition> {
    let file = Frontmatter::parse(&crate::files::read_text(&path).ok()?)?;
    Some(Definition {
        name: file.text("name")?,
        tools: file.list("tools"),
        model: file.text("model").filter(|model| model != "inherit"),
        path,
    })
}
