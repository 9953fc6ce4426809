//! A system as files: `system.toml`, and all that it names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use similar::TextDiff;

use super::declaration::{Contents, Declaration};
use super::definition::System;
use super::validate::refuse_tools_without_source;
use crate::agent::skills::Skill;
use crate::config::read_toml;
use crate::files;
use crate::words::slug;

pub const SYSTEM_FILE: &str = "system.toml";

/// Where an agent's prompt is saved.
pub fn prompt_path(agent: &str) -> String {
    format!("prompts/{agent}.md")
}

fn read_contents(declaration: &Declaration, folder: &Path) -> Result<Contents> {
    let read =
        |file: &Path| anyhow::Ok(files::read_text(&folder.join(file))?.replace("\r\n", "\n"));
    let mut contents = Contents {
        data: declaration.data.as_deref().map(read).transpose()?,
        recorded: declaration.recorded.as_deref().map(read).transpose()?,
        script: declaration.model.script.as_deref().map(read).transpose()?,
        ..Contents::default()
    };
    for (name, agent) in &declaration.agents {
        let prompt = read(&agent.prompt)
            .with_context(|| format!("`prompt` under [agents.{name}] must name a file"))?;
        contents.prompts.insert(name.clone(), prompt.trim().into());
        let skills = contents.skills.entry(name.clone()).or_default();
        for path in &agent.skills {
            skills.extend(Skill::read_all(&folder.join(path))?);
        }
    }
    Ok(contents)
}

fn read_system(declaration: Declaration, folder: &Path) -> Result<System> {
    let contents = read_contents(&declaration, folder)?;
    let data_file = declaration.data.as_ref().map(|file| folder.join(file));
    let system = System::new(declaration, contents)?;
    refuse_tools_without_source(&system.declaration)?;
    Ok(System {
        data_file,
        ..system
    })
}

impl System {
    /// Reads a `system.toml`, and every file that it names.
    pub fn load(path: &Path) -> Result<Self> {
        let declaration = read_toml(path, "systems.md")?;
        let folder = path.parent().unwrap_or(Path::new(""));
        read_system(declaration, folder).with_context(|| path.display().to_string())
    }

    /// The whole system in one fixed layout, by relative path. Equal systems give equal files.
    pub fn files(&self) -> Result<BTreeMap<String, String>> {
        self.files_with(None)
    }

    fn files_with(&self, data_file: Option<PathBuf>) -> Result<BTreeMap<String, String>> {
        let contents = &self.contents;
        let mut files = BTreeMap::new();
        let mut add = |path: &str, text: &str| {
            files.insert(path.to_owned(), format!("{}\n", text.trim_end()));
            PathBuf::from(path)
        };
        let mut declaration = self.declaration.clone();
        declaration.data = match data_file {
            Some(file) => Some(file),
            None => contents.data.as_ref().map(|data| add("data.json", data)),
        };
        let recorded = contents.recorded.as_ref();
        declaration.recorded = recorded.map(|calls| add("recorded.jsonl", calls));
        let script = contents.script.as_ref();
        declaration.model.script = script.map(|script| add("stand-in.toml", script));
        for (name, agent) in &mut declaration.agents {
            agent.prompt = add(&prompt_path(name), &contents.prompts[name]);
            agent.skills.clear();
            for skill in &contents.skills[name] {
                let folder = format!("skills/{}", slug(&skill.name));
                for (file, text) in &skill.files {
                    add(&format!("{folder}/{file}"), text);
                }
                agent.skills.push(folder.into());
            }
        }
        files.insert(SYSTEM_FILE.into(), toml::to_string(&declaration)?);
        Ok(files)
    }

    /// Writes the system to a folder. With a `data_file`, the data is named and not copied.
    pub fn save(&self, folder: &Path, data_file: Option<PathBuf>) -> Result<()> {
        for (path, text) in &self.files_with(data_file)? {
            files::write(&folder.join(path), text)?;
        }
        Ok(())
    }

    /// The unified diff from this system's files to those of `new`.
    pub fn diff(&self, new: &System) -> Result<String> {
        let old = self.files()?;
        let new = new.files()?;
        let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let mut text = String::new();
        for path in paths {
            let before = old.get(path).map_or("", String::as_str);
            let after = new.get(path).map_or("", String::as_str);
            let diff = TextDiff::from_lines(before, after);
            text += &diff
                .unified_diff()
                .context_radius(1)
                .header(path, path)
                .to_string();
        }
        Ok(text)
    }
}
