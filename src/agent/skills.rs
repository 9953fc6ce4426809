//! Agent Skills: a name and a description in the prompt, and a body that is loaded on demand.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::tool::Tool;
use crate::files;
use crate::frontmatter::Frontmatter;
use crate::words::{list, one_line, slug};

pub const SKILL_FILE: &str = "SKILL.md";

/// A procedure that an agent loads when it needs it.
#[derive(Clone, PartialEq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub body: String,
    /// Every text file of its folder, by relative path.
    pub files: BTreeMap<String, String>,
}

impl Skill {
    /// Reads a skill from the files of its folder.
    pub fn parse(files: BTreeMap<String, String>) -> Result<Self> {
        let file = files
            .get(SKILL_FILE)
            .and_then(|text| Frontmatter::parse(text))
            .context("it does not open with front matter between two lines of ---")?;
        let name = file
            .text("name")
            .filter(|name| files::is_safe_name(name))
            .context("it needs a `name` of letters, digits and hyphens")?;
        let description = file
            .text("description")
            .context("it needs a `description` that says when to use it")?;
        Ok(Skill {
            name,
            description: one_line(&description),
            body: file.body,
            files,
        })
    }

    /// Reads the skill that `folder` is, or those that it holds.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let texts = read_texts(folder)?;
        let is_skill = |folder: &Path| texts.contains_key(&folder.join(SKILL_FILE));
        let mut skills = Vec::new();
        for path in texts.keys().filter(|path| path.ends_with(SKILL_FILE)) {
            let own = path.parent().unwrap_or(folder);
            if own.ancestors().skip(1).any(is_skill) {
                continue;
            }
            let mut files = BTreeMap::new();
            for (file, text) in &texts {
                if let Ok(relative) = file.strip_prefix(own) {
                    files.insert(relative.display().to_string(), text.clone());
                }
            }
            skills.push(Skill::parse(files).with_context(|| path.display().to_string())?);
        }
        if skills.is_empty() {
            let folder = folder.display();
            bail!("{folder} holds no {SKILL_FILE}. Name a skill's folder, or a folder of them");
        }
        Ok(skills)
    }
}

/// Every `SKILL.md` under a folder, and every other text file that is not hidden.
fn read_texts(folder: &Path) -> Result<BTreeMap<PathBuf, String>> {
    let unreadable = || format!("cannot read the skills in {}", folder.display());
    let inside = folder.canonicalize().with_context(unreadable)?;
    let mut texts = BTreeMap::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true) {
        let path = entry.with_context(unreadable)?.into_path();
        // Whatever a skill holds can be sent to the model.
        if !path.canonicalize()?.starts_with(&inside) {
            bail!(
                "{} is a link out of {}. Copy what it points to into the folder",
                path.display(),
                folder.display()
            );
        }
        if !path.is_file() {
            continue;
        }
        let mut parts = path.strip_prefix(folder)?.iter();
        let is_hidden = parts.any(|part| part.to_string_lossy().starts_with('.'));
        if path.ends_with(SKILL_FILE) {
            texts.insert(path.clone(), files::read_text(&path)?);
        } else if !is_hidden && let Ok(text) = files::read_text(&path) {
            texts.insert(path, text);
        }
    }
    Ok(texts)
}

pub fn refuse_duplicates<'a>(skills: impl IntoIterator<Item = &'a Skill>) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    for Skill { name, .. } in skills {
        if !seen.insert(slug(name)) {
            bail!("two skills are called {name}, if case is ignored. Rename one");
        }
    }
    Ok(())
}

/// The list of skills that ends an agent's prompt.
pub fn index(skills: &[Skill]) -> String {
    let mut index =
        String::from("Before you act on one of these topics, call load_skill and follow it:");
    for skill in skills {
        index += &format!("\n- {}: {}", skill.name, skill.description);
    }
    index
}

/// The tool that returns a skill's body, or one of its files.
pub fn load_skill<'a>(skills: Vec<Skill>) -> Tool<'a> {
    let names: Vec<_> = skills.iter().map(|skill| &skill.name).collect();
    let mut parameters = json!({
        "type": "object",
        "required": ["name"],
        "properties": {"name": {"type": "string", "enum": names}},
    });
    if skills.iter().any(|skill| skill.files.len() > 1) {
        parameters["properties"]["file"] =
            json!({"type": "string", "description": "A file that the skill refers to."});
    }
    let run = move |arguments: &Value| load(&skills, arguments);
    Tool::reading(
        "load_skill",
        "Returns a skill's procedure.",
        parameters,
        run,
    )
}

fn load(skills: &[Skill], arguments: &Value) -> Result<String, String> {
    let Some(skill) = skills.iter().find(|skill| arguments["name"] == *skill.name) else {
        return Err("there is no such skill".into());
    };
    let file = arguments["file"].as_str().unwrap_or_default();
    if file.is_empty() {
        return Ok(skill.body.clone());
    }
    match skill.files.get(file.trim_start_matches("./")) {
        Some(text) => Ok(text.clone()),
        None => {
            let files: Vec<_> = skill.files.keys().collect();
            Err(format!("it has only {}", list(&files, 20)))
        }
    }
}
