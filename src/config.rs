//! `onefold.toml`. Paths in it are relative to its folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::change::Verdict;
use crate::escape::toml_key;
use crate::files;

pub const FILE_NAME: &str = "onefold.toml";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The folder of the file, or the current one when there is none.
    #[serde(skip)]
    pub root: PathBuf,
    pub traces: Vec<PathBuf>,
    pub entry: Option<String>,
    pub conversation_key: Option<String>,
    pub agents: BTreeMap<String, AgentConfig>,
}

/// What traces cannot show. `None` is an open question; `false` answers it too.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    pub external: Option<bool>,
    pub talks_to_user: Option<bool>,
    pub isolated: Option<bool>,
    pub owner: Option<String>,
    pub prompt: Option<PathBuf>,
    pub aliases: Vec<String>,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
}

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = files::read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        // The library's own message quotes the line, which may hold a secret.
        let line =
            error.span().map_or(1, |span| text[..text.floor_char_boundary(span.start)].matches('\n').count() + 1);
        anyhow!("{}, line {line}: {}. docs/configuration.md lists the keys", path.display(), error.message().trim())
    })
}

impl Config {
    /// The config in `folder` or the nearest one above it.
    pub fn find(folder: &Path) -> Result<Self> {
        let absolute = std::path::absolute(folder.join("."))
            .context("cannot tell the current folder; change to one that exists")?;
        let levels = absolute.ancestors().position(|above| above.join(FILE_NAME).is_file());
        match levels {
            Some(levels) => Self::load(&(0..levels).fold(folder.to_owned(), |path, _| path.join(".."))),
            None => Ok(Config { root: folder.into(), ..Config::default() }),
        }
    }

    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        let mut config = Config { root: root.into(), ..read_toml(&path)? };
        for (name, agent) in &config.agents {
            match (agent.verdict, &agent.reason) {
                (Some(Verdict::Main), _) => bail!(
                    "{}: [agents.{}] cannot have the verdict main. Set `entry` at the top instead",
                    path.display(),
                    toml_key(name)
                ),
                (Some(_), None) => bail!(
                    "{}: [agents.{}] overrules the verdict without a reason. Add reason = \"...\"",
                    path.display(),
                    toml_key(name)
                ),
                _ => {}
            }
        }
        let prompts = config.agents.values_mut().filter_map(|agent| agent.prompt.as_mut());
        config.traces.iter_mut().chain(prompts).for_each(|path| *path = root.join(&*path));
        Ok(config)
    }

    pub fn agent(&self, name: &str) -> AgentConfig {
        self.agents.get(name).cloned().unwrap_or_default()
    }

    /// `(alias, name)` for every agent.
    pub fn aliases(&self) -> impl Iterator<Item = (String, String)> {
        self.agents
            .iter()
            .flat_map(|(name, agent)| agent.aliases.iter().map(move |alias| (alias.clone(), name.clone())))
    }
}
