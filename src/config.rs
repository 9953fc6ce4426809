//! `onefold.toml`. Paths in it are relative to its folder.

mod vocabulary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::vocabulary::{Slot, SlotKeys, SpanKind, SpanRule, Vocabulary};
use crate::change::{Change, How, Verdict};
use crate::escape::toml_key;
use crate::{files, words};

pub const FILE_NAME: &str = "onefold.toml";
/// The folder of the plan, and by default of the runs.
pub const OWN_FOLDER: &str = "single-loop";
pub const BASELINE: &str = "baseline";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The folder of the file, or the current one when there is none.
    #[serde(skip)]
    pub root: PathBuf,
    pub traces: Vec<PathBuf>,
    pub entry: Option<String>,
    pub conversation_key: Option<String>,
    pub trace_key: Option<String>,
    pub agent_key: Option<String>,
    pub ts_key: Option<String>,
    /// Text, a TOML date or a Unix time.
    pub since: Option<toml::Value>,
    pub until: Option<toml::Value>,
    #[serde(rename = "where")]
    pub filters: BTreeMap<String, String>,
    pub exclude: Vec<String>,
    pub skip_bad_lines: bool,
    #[serde(rename = "vocabulary")]
    pub vocabularies: Vec<Vocabulary>,
    pub thresholds: Thresholds,
    pub tasks: Option<PathBuf>,
    pub runs: PathBuf,
    /// Templates that replace the built-in ones.
    pub templates: PathBuf,
    /// The tools that change something.
    pub writes: Option<Vec<String>>,
    /// The person's word that no variant reaches production.
    pub sandboxed: bool,
    pub pass_at: Option<f64>,
    /// The first grade counts something bad, such as violations.
    pub lower_is_better: bool,
    /// The drop in the score that matters, as a share from 0 to 1.
    pub margin: Option<f64>,
    /// The conversations of a month, where the traces are only a sample of them.
    pub monthly_conversations: Option<u64>,
    pub prices: BTreeMap<String, Price>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub variants: BTreeMap<String, Variant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    pub min_coupling: f64,
    pub min_share: f64,
    pub min_lift: f64,
    pub heavy_tokens: u32,
    pub min_parallel: f64,
    pub min_conversations: u64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Thresholds {
            min_coupling: 0.5,
            min_share: 0.05,
            min_lift: 1.5,
            heavy_tokens: 10_000,
            min_parallel: 0.3,
            min_conversations: 50,
        }
    }
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
}

/// One version of the system. A command is a program and its arguments; an empty one is not run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variant {
    pub command: Vec<String>,
    pub system: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub change: Option<Change>,
    /// For a fold: where the folded agent's prompt went.
    pub how: Option<How>,
    /// The variant that `try CHANGE` made it from.
    pub from: Option<String>,
    pub git: Option<String>,
    pub copy: Vec<PathBuf>,
    pub prepare: Vec<String>,
    pub serve: Vec<String>,
    pub port: Option<u16>,
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    /// For a declared system: the real writing tools that an eval may call.
    pub approve: Vec<String>,
    /// For a declared system: skills that the model does not get, or `*` for all.
    pub hide_skills: Vec<String>,
}

impl Variant {
    /// How its fold was made. One that does not say is a skill.
    pub fn how_made(&self) -> Option<How> {
        matches!(self.change, Some(Change::Fold(_))).then(|| self.how.unwrap_or(How::Skill))
    }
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

/// Reads a TOML file. `manual` is the page that lists its keys.
pub fn read_toml<T: DeserializeOwned>(path: &Path, manual: &str) -> Result<T> {
    let text = files::read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        // The library's own message quotes the line, which may hold a secret.
        let line = error.span().map_or(1, |span| {
            text[..text.floor_char_boundary(span.start)]
                .matches('\n')
                .count()
                + 1
        });
        anyhow!(
            "{}, line {line}: {}. docs/{manual} lists the keys",
            path.display(),
            error.message().trim()
        )
    })
}

impl Config {
    /// The config in `folder` or the nearest one above it.
    pub fn find(folder: &Path) -> Result<Self> {
        let absolute = std::path::absolute(folder.join("."))
            .context("cannot tell the current folder; change to one that exists")?;
        let levels = absolute
            .ancestors()
            .position(|above| above.join(FILE_NAME).is_file());
        match levels {
            Some(levels) => {
                Self::load(&(0..levels).fold(folder.to_owned(), |path, _| path.join("..")))
            }
            None => Ok(Config::default().placed_in(folder)),
        }
    }

    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        let config: Config = read_toml(&path, "configuration.md")?;
        if let Some(fault) = config.fault() {
            bail!("{}: {fault}", path.display());
        }
        Ok(config.placed_in(root))
    }

    /// The first setting that is well-formed and yet cannot be used, with the way out.
    fn fault(&self) -> Option<String> {
        let is_amount = |number: f64| number.is_finite() && number >= 0.0;
        for (model, price) in &self.prices {
            let amounts = [
                Some(price.input),
                Some(price.output),
                price.cached,
                price.cache_write,
            ];
            if !amounts.into_iter().flatten().all(is_amount) {
                return Some(format!(
                    "a price of {model} is not a number from 0 up. Give dollars per million tokens"
                ));
            }
        }
        if self
            .margin
            .is_some_and(|margin| !(margin > 0.0 && margin < 1.0))
        {
            return Some("`margin` is a share between 0 and 1. For 5 points, write 0.05".into());
        }
        if self.monthly_conversations == Some(0) {
            return Some("`monthly_conversations` is 0. Give a count, or take it out".into());
        }
        if let Some(fault) = self.vocabularies.iter().find_map(Vocabulary::fault) {
            return Some(fault);
        }
        let limits = &self.thresholds;
        let shares = [limits.min_coupling, limits.min_share, limits.min_parallel];
        let are_shares = shares.iter().all(|share| (0.0..=1.0).contains(share));
        if !are_shares || !is_amount(limits.min_lift) {
            return Some(
                "under [thresholds], a share is a number from 0 to 1, and min_lift one from 0 up"
                    .into(),
            );
        }
        if let Some(name) = self.variants.keys().find(|name| !files::is_safe_name(name)) {
            let name = toml_key(name);
            return Some(format!(
                "the variant {name} cannot name a folder. Use letters, digits, _ and -"
            ));
        }
        for (name, variant) in &self.variants {
            if variant.how.is_some() && variant.how_made().is_none() {
                return Some(format!(
                    "[variants.{name}] has `how`, and its `change` is no fold. Take `how` out"
                ));
            }
        }
        for (name, agent) in &self.agents {
            let table = format!("[agents.{}]", toml_key(name));
            let reason = agent.reason.as_deref().unwrap_or_default();
            if agent.verdict == Some(Verdict::Main) {
                return Some(format!(
                    "{table} cannot have the verdict main. Set `entry` at the top instead"
                ));
            }
            if agent.verdict.is_some() && reason.trim().is_empty() {
                return Some(format!(
                    "{table} overrules the verdict without a reason. Add reason = \"...\""
                ));
            }
        }
        None
    }

    /// The config with its paths made relative to `root`.
    pub fn placed_in(mut self, root: &Path) -> Self {
        for (path, default) in [(&mut self.runs, "runs"), (&mut self.templates, "templates")] {
            if path.as_os_str().is_empty() {
                *path = Path::new(OWN_FOLDER).join(default);
            }
            *path = root.join(&*path);
        }
        let prompts = self
            .agents
            .values_mut()
            .filter_map(|agent| agent.prompt.as_mut());
        for path in self.traces.iter_mut().chain(&mut self.tasks).chain(prompts) {
            *path = root.join(&*path);
        }
        Config {
            root: root.into(),
            ..self
        }
    }

    /// A path from the project's folder, if it lies there.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    /// A path in the folder of the plan.
    pub fn own(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(OWN_FOLDER).join(path)
    }

    pub fn variant(&self, name: &str) -> Result<&Variant> {
        let table = format!("[variants.{}]", toml_key(name));
        if self.variants.is_empty() {
            bail!("no variant is declared. Add {table} to {FILE_NAME}; `onefold init` writes one");
        }
        let Some(variant) = self.variants.get(name) else {
            let known: Vec<_> = self.variants.keys().map(String::as_str).collect();
            bail!(
                "{FILE_NAME} has no {table}. {}",
                words::did_you_mean(name, &known)
            );
        };
        if variant.command.is_empty() == variant.system.is_none() {
            bail!("{table} in {FILE_NAME} needs `command` or `system`, and not both");
        }
        let kind = if variant.system.is_some() {
            "system"
        } else {
            "command"
        };
        let keys_of_one_kind = [
            ("serve", "command", &variant.serve),
            ("setup", "command", &variant.setup),
            ("teardown", "command", &variant.teardown),
            ("approve", "system", &variant.approve),
            ("hide_skills", "system", &variant.hide_skills),
        ];
        for (key, meant_for, value) in keys_of_one_kind {
            if meant_for != kind && !value.is_empty() {
                bail!("`{key}` does nothing for {table}, which is a {kind}. Take it out");
            }
        }
        Ok(variant)
    }

    pub fn require_sandbox(&self) -> Result<()> {
        if !self.sandboxed {
            bail!(
                "no command runs until {FILE_NAME} says `sandboxed = true`, and --yes does not \
                 answer that. \
                 Tasks make real writes: check that no variant can reach production, then set it"
            );
        }
        Ok(())
    }

    pub fn agent(&self, name: &str) -> AgentConfig {
        self.agents.get(name).cloned().unwrap_or_default()
    }

    /// `(alias, name)` for every agent.
    pub fn aliases(&self) -> impl Iterator<Item = (String, String)> {
        self.agents.iter().flat_map(|(name, agent)| {
            agent
                .aliases
                .iter()
                .map(move |alias| (alias.clone(), name.clone()))
        })
    }
}
