//! A system of agents that is declared in files.

mod assemble;
mod change;
mod connect;
mod declaration;
mod mcp;
mod stubs;
mod validate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use assemble::{Approver, Prepared};
pub use declaration::Api;
use declaration::Declaration;

use super::Skill;
use crate::config::read_toml;
use crate::files;
use crate::words::slug;

pub const SYSTEM_FILE: &str = "system.toml";

/// With every file that it names read in.
#[derive(Clone)]
pub struct System {
    declaration: Declaration,
    /// By agent.
    prompts: BTreeMap<String, String>,
    skills: BTreeMap<String, Vec<Skill>>,
    data: Option<String>,
    /// Where the data was read from.
    pub data_file: Option<PathBuf>,
    script: Option<String>,
}

impl System {
    pub fn load(path: &Path) -> Result<Self> {
        let declaration: Declaration = read_toml(path, "systems.md")?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let read = |file: &PathBuf| {
            files::read_text(&folder.join(file)).map(|text| text.replace("\r\n", "\n"))
        };
        let load = || {
            let (data, script) = (
                declaration.data.as_ref().map(read).transpose()?,
                declaration.model.script.as_ref().map(read).transpose()?,
            );
            let mut system = System {
                declaration: declaration.clone(),
                prompts: BTreeMap::new(),
                skills: BTreeMap::new(),
                data_file: declaration.data.as_ref().map(|file| folder.join(file)),
                data,
                script,
            };
            for (name, agent) in &declaration.agents {
                let prompt = read(&agent.prompt)
                    .with_context(|| format!("`prompt` under [agents.{name}] must name a file"))?;
                let skills = agent
                    .skills
                    .iter()
                    .map(|skills| Skill::read_all(&folder.join(skills)))
                    .collect::<Result<Vec<_>>>()?;
                system.prompts.insert(name.clone(), prompt.trim().into());
                system.skills.insert(name.clone(), skills.concat());
            }
            system.validate().map(|()| system)
        };
        load().with_context(|| path.display().to_string())
    }

    pub fn api(&self) -> Api {
        self.declaration.model.api
    }

    pub fn has_servers(&self) -> bool {
        !self.declaration.servers.is_empty()
    }

    fn prompt_path(agent: &str) -> String {
        format!("prompts/{agent}.md")
    }

    /// The whole system in one fixed layout, by relative path. Equal systems give equal files.
    pub fn files(&self) -> Result<BTreeMap<String, String>> {
        self.files_with(None)
    }

    fn files_with(&self, data_file: Option<PathBuf>) -> Result<BTreeMap<String, String>> {
        let (mut declaration, mut files) = (self.declaration.clone(), BTreeMap::new());
        let mut place = |path: String, text: &String| {
            files.insert(path.clone(), format!("{}\n", text.trim_end()));
            PathBuf::from(path)
        };
        declaration.data = data_file.or_else(|| {
            self.data
                .as_ref()
                .map(|data| place("data.json".into(), data))
        });
        declaration.model.script = self
            .script
            .as_ref()
            .map(|script| place("stand-in.toml".into(), script));
        for (name, agent) in &mut declaration.agents {
            agent.prompt = place(Self::prompt_path(name), &self.prompts[name]);
            agent.skills.clear();
            for skill in &self.skills[name] {
                let folder = format!("skills/{}", slug(&skill.name));
                skill
                    .files
                    .iter()
                    .for_each(|(file, text)| _ = place(format!("{folder}/{file}"), text));
                agent.skills.push(folder.into());
            }
        }
        files.insert(SYSTEM_FILE.into(), toml::to_string(&declaration)?);
        Ok(files)
    }

    /// With a `data_file`, the data is named and not copied.
    pub fn save(&self, folder: &Path, data_file: Option<PathBuf>) -> Result<()> {
        self.files_with(data_file)?
            .iter()
            .try_for_each(|(path, text)| files::write(&folder.join(path), text))
    }

    pub fn diff(&self, new: &System) -> Result<String> {
        let (old, new, none) = (self.files()?, new.files()?, String::new());
        let paths: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let of_file = |path: &String| {
            let diff = similar::TextDiff::from_lines(
                old.get(path).unwrap_or(&none),
                new.get(path).unwrap_or(&none),
            );
            diff.unified_diff()
                .context_radius(1)
                .header(path, path)
                .to_string()
        };
        Ok(paths.into_iter().map(of_file).collect())
    }
}
