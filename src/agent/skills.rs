//! Agent Skills: a name and a description in the prompt, and a body that is loaded on demand.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::tool::Tool;
use crate::files;
use crate::frontmatter::Frontmatter;
use crate::words::{list, one_line, slug};

pub const SKILL_FILE: &str = "SKILL.md";

#[derive(Clone, PartialEq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub body: String,
    /// Every text file of its folder, by relative path.
    pub files: BTreeMap<String, String>,
}

impl Skill {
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

    /// `folder` is one skill, or holds a folder for each.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let inside = folder
            .canonicalize()
            .with_context(|| format!("cannot read the skills in {}", folder.display()))?;
        let mut texts = BTreeMap::new();
        for entry in walkdir::WalkDir::new(folder).follow_links(true) {
            let path = entry
                .with_context(|| format!("cannot read the skills in {}", folder.display()))?
                .path()
                .to_owned();
            // Whatever a skill holds can be sent to the model.
            if !path.canonicalize()?.starts_with(&inside) {
                bail!(
                    "{} is a link out of {}. Copy what it points to into the folder",
                    path.display(),
                    folder.display()
                );
            } else if path.is_file() && path.ends_with(SKILL_FILE) {
                texts.insert(path.clone(), files::read_text(&path)?);
            } else if path.is_file()
                && !path
                    .strip_prefix(folder)?
                    .iter()
                    .any(|part| part.to_string_lossy().starts_with('.'))
            {
                texts.extend(files::read_text(&path).ok().map(|text| (path, text)));
            }
        }
        let read = |own: &Path| {
            let files = texts.iter().filter_map(|(path, text)| {
                Some((
                    path.strip_prefix(own).ok()?.display().to_string(),
                    text.clone(),
                ))
            });
            Skill::parse(files.collect())
                .with_context(|| own.join(SKILL_FILE).display().to_string())
        };
        let skills: Vec<_> = texts
            .keys()
            .filter(|path| path.ends_with(SKILL_FILE))
            .filter_map(|path| path.parent())
            .filter(|own| {
                !own.ancestors()
                    .skip(1)
                    .any(|outer| texts.contains_key(&outer.join(SKILL_FILE)))
            })
            .map(read)
            .collect::<Result<_>>()?;
        if skills.is_empty() {
            bail!(
                "{} holds no {SKILL_FILE}. Name a skill's folder, or a folder of them",
                folder.display()
            );
        }
        Ok(skills)
    }
}

pub fn refuse_duplicates<'a>(skills: impl IntoIterator<Item = &'a Skill>) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    match skills
        .into_iter()
        .find(|skill| !seen.insert(slug(&skill.name)))
    {
        Some(skill) => bail!(
            "two skills are called {}, if case is ignored. Rename one",
            skill.name
        ),
        None => Ok(()),
    }
}

pub fn index(skills: &[Skill]) -> String {
    let lines: String = skills
        .iter()
        .map(|skill| format!("\n- {}: {}", skill.name, skill.description))
        .collect();
    format!("Before you act on one of these topics, call load_skill and follow it:{lines}")
}

pub fn load_skill<'a>(skills: Vec<Skill>) -> Tool<'a> {
    let mut parameters = json!({"type": "object", "required": ["name"]});
    parameters["properties"] = json!({"name": {"type": "string", "enum": skills.iter().map(|skill| &skill.name).collect::<Vec<_>>()}});
    if skills.iter().any(|skill| skill.files.len() > 1) {
        parameters["properties"]["file"] =
            json!({"type": "string", "description": "A file that the skill refers to."});
    }
    Tool::reading(
        "load_skill",
        "Returns a skill's procedure.",
        parameters,
        move |arguments| {
            let skill = skills
                .iter()
                .find(|skill| arguments["name"] == *skill.name)
                .ok_or("there is no such skill")?;
            match arguments["file"].as_str().filter(|file| !file.is_empty()) {
                None => Ok(skill.body.clone()),
                Some(file) => skill
                    .files
                    .get(file.trim_start_matches("./"))
                    .cloned()
                    .ok_or_else(|| {
                        format!(
                            "it has only {}",
                            list(&Vec::from_iter(skill.files.keys()), 20)
                        )
                    }),
            }
        },
    )
}
