//! Claude Code's subagent definitions, which hold what its transcripts do not: prompts, tools and models.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::frontmatter::Frontmatter;
use crate::trace::assembly::traffic::Traffic;
use crate::trace::container::Format;

pub struct Definition {
    pub path: PathBuf,
    pub tools: Vec<String>,
    pub model: Option<String>,
}

/// Claude Code ships these, so the user cannot edit them.
pub fn is_built_in(name: &str) -> bool {
    [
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
    ]
    .contains(&name)
}

/// In the folders that the sessions worked in, above the transcripts, and in `project`. An earlier one outranks a later.
pub fn definition_folders(traffic: &Traffic, project: &Path) -> Vec<PathBuf> {
    if !traffic.intake.formats.contains_key(&Format::ClaudeCode) {
        return Vec::new();
    }
    let folders: BTreeSet<PathBuf> = traffic
        .store
        .sources
        .iter()
        .filter_map(|source| {
            std::path::absolute(&source.path)
                .ok()?
                .parent()
                .map(Path::to_owned)
        })
        .collect();
    let above: BTreeSet<&Path> = folders
        .iter()
        .flat_map(|folder| folder.ancestors())
        .collect();
    let projects = traffic
        .intake
        .projects
        .iter()
        .map(Path::new)
        .chain([project])
        .chain(above.iter().rev().copied());
    // The user's own definitions lie beside `projects`, and a project's outrank them.
    let personal = above
        .iter()
        .filter(|folder| folder.ends_with("projects"))
        .map(|folder| folder.with_file_name("agents"));
    projects
        .map(|project| project.join(".claude/agents"))
        .chain(personal)
        .collect()
}

/// By name.
pub fn definitions(traffic: &Traffic, project: &Path) -> BTreeMap<String, Definition> {
    let mut found = BTreeMap::new();
    for folder in definition_folders(traffic, project) {
        let files = walkdir::WalkDir::new(folder)
            .max_depth(4)
            .into_iter()
            .flatten()
            .map(|entry| entry.path().to_owned());
        for path in files
            .filter(|path| {
                path.extension().is_some_and(|extension| extension == "md") && path.is_file()
            })
            .collect::<BTreeSet<_>>()
        {
            if let Some((name, definition)) = read(path) {
                found
                    .entry(traffic.store.shared.options.alias(&name).to_owned())
                    .or_insert(definition);
            }
        }
    }
    found
}

fn read(path: PathBuf) -> Option<(String, Definition)> {
    let file = Frontmatter::parse(&crate::files::read_text(&path).ok()?)?;
    let model = file.text("model").filter(|model| model != "inherit");
    Some((
        file.text("name")?,
        Definition {
            tools: file.list("tools"),
            model,
            path,
        },
    ))
}
