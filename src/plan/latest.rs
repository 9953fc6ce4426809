//! The audit of the configured traces. It is kept on disk, and made again only when an input has changed.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::audit::profile::Profiles;
use crate::audit::{self, Audit};
use crate::config::Config;
use crate::files;
use crate::trace::{self, Progress, ReadOptions};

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

pub fn latest(config: &Config, progress: Progress) -> Result<Latest> {
    let path = config.own("cache/audit.json");
    let cached = std::fs::read(&path)
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Cache>(&bytes).ok());
    let opened = |cache: Cache| Audit {
        profiles: cache.profiles,
        ..cache.audit
    };
    let missing = match config.traces.iter().find(|path| !path.exists()) {
        _ if config.traces.is_empty() => {
            "No traces are set. Add traces = [\"...\"] to onefold.toml.".into()
        }
        Some(gone) => format!(
            "The traces at {} are gone.",
            config.relative(gone).display()
        ),
        None => {
            let options = ReadOptions::of(config)?;
            let stamp = stamp(config, &options);
            let is_current = |cache: &Cache| {
                cache.stamp == stamp
                    && cache.definition_files == listing(&cache.definition_folders, config)
            };
            if cached.as_ref().is_some_and(is_current) {
                return Ok(Latest {
                    audit: cached.map(opened),
                    missing: None,
                });
            }
            let traffic = trace::read(&config.traces, &options, progress)?;
            let mut definition_folders = trace::definition_folders(&traffic, &config.root);
            // JSON cannot hold any other path.
            definition_folders.retain(|folder| folder.to_str().is_some());
            let definition_files = listing(&definition_folders, config);
            let mut audit = audit::audit(&traffic, config, &config.thresholds)?;
            if let Some(nothing) = audit.nothing_to_judge {
                return Ok(Latest {
                    audit: cached.map(opened),
                    missing: Some(nothing),
                });
            }
            audit.chains.sort_by_key(|chain| !chain.stages.is_empty());
            audit.chains.truncate(MOST_CHAINS);
            audit.pairs.sort_by_key(|pair| !pair.merges);
            audit.pairs.truncate(MOST_PAIRS);
            audit.together.clear();
            let cache = Cache {
                stamp,
                definition_folders,
                definition_files,
                profiles: std::mem::take(&mut audit.profiles),
                audit,
            };
            ignore_own_files(config)?;
            files::write(&path, serde_json::to_vec(&cache)?)?;
            return Ok(Latest {
                audit: Some(opened(cache)),
                missing: None,
            });
        }
    };
    Ok(Latest {
        audit: cached.map(opened),
        missing: Some(missing),
    })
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
        &config.thresholds,
        &config.writes,
        declared,
    );
    let (prompts, definitions) = (
        config
            .agents
            .values()
            .filter_map(|agent| agent.prompt.as_ref()),
        config.root.join(".claude/agents"),
    );
    files::fingerprint(format!(
        "{settings:?}{}",
        listing(
            config.traces.iter().chain(prompts).chain([&definitions]),
            config
        )
    ))
}

/// The name, size and time of every file at or below `paths`.
fn listing<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, config: &Config) -> String {
    let entries = paths.into_iter().flat_map(|path| {
        walkdir::WalkDir::new(path)
            .sort_by_file_name()
            .into_iter()
            .flatten()
    });
    let line = |entry: walkdir::DirEntry| {
        let metadata = entry
            .path()
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file())?;
        Some(format!(
            "{:?}",
            (
                config.relative(entry.path()),
                metadata.len(),
                metadata.modified().ok()
            )
        ))
    };
    entries.filter_map(line).collect()
}
