//! The audit of the configured traces. It is kept on disk, and made again only when an input has changed.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::audit::profile::Profiles;
use crate::audit::{Audit, Study};
use crate::config::Config;
use crate::files;
use crate::trace::{self, Progress, ReadOptions, Stack, Traffic};

const CACHE_FILE: &str = "cache/audit.json";
/// Rarer chains count as not covered.
const MOST_CHAINS: usize = 1_000;
const MOST_PAIRS: usize = 300;

#[derive(Serialize, Deserialize)]
struct Cache {
    stamp: String,
    /// Only the traces say where Claude Code's definitions may lie, so these cannot be part of the stamp.
    definition_folders: Vec<PathBuf>,
    definition_files: String,
    audit: Audit,
    profiles: Profiles,
    stack: Stack,
}

pub struct Latest {
    pub audit: Option<Audit>,
    /// Why the traces could not be audited just now.
    pub missing: Option<String>,
}

pub fn ignore_own_files(config: &Config) -> Result<bool> {
    files::create(
        &config.own(".gitignore"),
        "# These hold what users and tools said.\n/runs/\n/cache/\n",
    )
}

impl Cache {
    fn into_audit(self) -> Audit {
        Audit {
            profiles: self.profiles,
            stack: self.stack,
            ..self.audit
        }
    }
}

impl Latest {
    fn current(cache: Cache) -> Self {
        Latest {
            audit: Some(cache.into_audit()),
            missing: None,
        }
    }

    fn outdated(cache: Option<Cache>, why: String) -> Self {
        Latest {
            audit: cache.map(Cache::into_audit),
            missing: Some(why),
        }
    }
}

pub fn latest(config: &Config, progress: Progress) -> Result<Latest> {
    let bytes = std::fs::read(config.own(CACHE_FILE)).unwrap_or_default();
    let mut cached = serde_json::from_slice::<Cache>(&bytes).ok();
    if let Some(why) = why_no_traces(config) {
        return Ok(Latest::outdated(cached, why));
    }
    let options = ReadOptions::of(config)?;
    let stamp = stamp(config, &options);
    let is_current = |cache: &mut Cache| {
        cache.stamp == stamp && cache.definition_files == listing(&cache.definition_folders, config)
    };
    if let Some(cache) = cached.take_if(is_current) {
        return Ok(Latest::current(cache));
    }
    let traffic = trace::read(&config.traces, &options, progress)?;
    Ok(
        match cache_audit(config, stamp, &traffic, &Study::of(&traffic)?)? {
            Ok(cache) => Latest::current(cache),
            Err(why) => Latest::outdated(cached, why),
        },
    )
}

/// Audits the configured traces, which the caller has just read, so that the plan need not read them again.
pub fn keep_audit(config: &Config, traffic: &Traffic, study: &Study) -> Result<()> {
    let stamp = stamp(config, &ReadOptions::of(config)?);
    cache_audit(config, stamp, traffic, study).map(drop)
}

/// Returns the cache that it wrote, or why there is nothing to judge.
fn cache_audit(
    config: &Config,
    stamp: String,
    traffic: &Traffic,
    study: &Study,
) -> Result<Result<Cache, String>> {
    let mut definition_folders = trace::definition_folders(traffic, &config.root);
    // JSON cannot hold any other path.
    definition_folders.retain(|folder| folder.to_str().is_some());
    let definition_files = listing(&definition_folders, config);
    let mut audit = study.shareable(config, &config.thresholds)?;
    if let Some(why) = audit.nothing_to_judge {
        return Ok(Err(why));
    }
    cut_down(&mut audit);
    let cache = Cache {
        stamp,
        definition_folders,
        definition_files,
        profiles: std::mem::take(&mut audit.profiles),
        stack: audit.stack,
        audit,
    };
    ignore_own_files(config)?;
    files::ensure_private_folder(&config.own("cache"))?;
    files::write(&config.own(CACHE_FILE), serde_json::to_vec(&cache)?)?;
    Ok(Ok(cache))
}

fn why_no_traces(config: &Config) -> Option<String> {
    if config.traces.is_empty() {
        return Some("No traces are set. Add traces = [\"...\"] to onefold.toml.".into());
    }
    let gone = config.traces.iter().find(|path| !path.exists())?;
    let gone = config.relative(gone).display();
    Some(format!("The traces at {gone} are gone."))
}

/// Bounds an audit's size, as it goes on record once it is agreed.
fn cut_down(audit: &mut Audit) {
    audit.chains.sort_by_key(|chain| !chain.stages.is_empty());
    audit.chains.truncate(MOST_CHAINS);
    audit.pairs.sort_by_key(|pair| !pair.merges);
    audit.pairs.truncate(MOST_PAIRS);
    audit.together.clear();
}

fn stamp(config: &Config, options: &ReadOptions) -> String {
    let declared: Vec<_> = config
        .agents
        .iter()
        .map(|(name, agent)| {
            (
                name,
                crate::config::AgentConfig {
                    prompt: None,
                    ..agent.clone()
                },
            )
        })
        .collect();
    let settings = (
        env!("CARGO_PKG_VERSION"),
        options,
        &config.vocabularies,
        config.monthly_conversations,
        &config.thresholds,
        &config.writes,
        &config.prices,
        declared,
    );
    let prompts = config
        .agents
        .values()
        .filter_map(|agent| agent.prompt.as_ref());
    let definitions = config.root.join(".claude/agents");
    let inputs = config.traces.iter().chain(prompts).chain([&definitions]);
    files::fingerprint(format!("{settings:?}{}", listing(inputs, config)))
}

/// The name, size and time of every file at or below `paths`.
fn listing<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, config: &Config) -> String {
    let mut listing = String::new();
    for path in paths {
        let entries = walkdir::WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name();
        for entry in entries.into_iter().flatten() {
            if let Ok(metadata) = entry.path().metadata()
                && metadata.is_file()
            {
                let name = config.relative(entry.path());
                listing += &format!("{:?}", (name, metadata.len(), metadata.modified().ok()));
            }
        }
    }
    listing
}
