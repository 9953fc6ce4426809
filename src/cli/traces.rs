//! The flags of every command that reads traces.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use super::assignment;
use crate::config::Config;
use crate::trace::{self, ReadOptions, Traffic};

/// A read that is over sooner shows no progress.
const QUIET: Duration = Duration::from_millis(300);

#[derive(Args, Default)]
#[command(next_help_heading = "Reading traces")]
pub struct TraceFlags {
    /// Keep traces that start at or after this time (2026-09-01, ISO 8601 or Unix time; UTC unless it says)
    #[arg(long, value_name = "TIME", value_parser = trace::parse_moment)]
    since: Option<i64>,
    /// Keep traces that start before this time
    #[arg(long, value_name = "TIME", value_parser = trace::parse_moment)]
    until: Option<i64>,
    /// Keep traces in which a span has this attribute; repeat a key to allow several values
    #[arg(long = "where", value_name = "KEY=VALUE", value_parser = assignment)]
    filters: Vec<(String, String)>,
    /// The router, where it cannot be told from the traces
    #[arg(long, value_name = "AGENT")]
    entry: Vec<String>,
    /// Count NAME as AGENT; NAME may end in * to match several
    #[arg(long, value_name = "NAME=AGENT", value_parser = assignment)]
    alias: Vec<(String, String)>,
    /// Leave an agent out
    #[arg(long, value_name = "AGENT")]
    pub exclude: Vec<String>,
    /// The attribute or column that joins traces into conversations
    #[arg(long, value_name = "KEY")]
    conversation_key: Option<String>,
    /// In a calls file, the key of the trace id [default: trace_id]
    #[arg(long, value_name = "KEY")]
    trace_key: Option<String>,
    /// The attribute or column that names the agent [default in a calls file: agent]
    #[arg(long, value_name = "KEY")]
    agent_key: Option<String>,
    /// In a calls file, the key of the start time [default: ts]
    #[arg(long, value_name = "KEY")]
    ts_key: Option<String>,
    /// Skip the lines that cannot be read, and say how many there were
    #[arg(long)]
    skip_bad_lines: bool,
}

impl TraceFlags {
    pub fn aliases(&self, config: &Config) -> Vec<(String, String)> {
        self.alias.iter().cloned().chain(config.aliases()).collect()
    }

    /// Reads the traces at `paths`, or else those of the config, or else standard input.
    pub fn read(&self, paths: &[PathBuf], config: &Config) -> Result<Traffic> {
        let piped = [PathBuf::from("-")];
        let paths = match (paths, &config.traces[..]) {
            ([], []) if std::io::stdin().is_terminal() => {
                bail!(
                    "no traces given. Name a file or folder, pipe one in, or set `traces` in onefold.toml"
                )
            }
            ([], []) => &piped,
            ([], configured) => configured,
            (given, _) => given,
        };
        let options = self.over(config)?;
        with_progress(|progress| trace::read(paths, &options, progress))
    }

    /// The configured options, with those that a flag gives replaced.
    fn over(&self, config: &Config) -> Result<ReadOptions> {
        let configured = ReadOptions::of(config)?;
        let mut filters = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (key, value) in &self.filters {
            filters.entry(key.clone()).or_default().push(value.clone());
        }
        Ok(ReadOptions {
            trace_key: self.trace_key.clone().or(configured.trace_key),
            agent_key: self.agent_key.clone().or(configured.agent_key),
            ts_key: self.ts_key.clone().or(configured.ts_key),
            conversation_key: self
                .conversation_key
                .clone()
                .or(configured.conversation_key),
            entry: if self.entry.is_empty() {
                configured.entry
            } else {
                self.entry.clone()
            },
            aliases: self.aliases(config),
            exclude: [&self.exclude[..], &configured.exclude].concat(),
            since: self.since.or(configured.since),
            until: self.until.or(configured.until),
            filters: configured.filters.into_iter().chain(filters).collect(),
            skip_bad_lines: self.skip_bad_lines || configured.skip_bad_lines,
            vocabularies: configured.vocabularies,
        })
    }
}

/// Shows a progress bar while `read` runs, if it takes long.
pub fn with_progress<T>(read: impl FnOnce(trace::Progress) -> Result<T>) -> Result<T> {
    let style =
        ProgressStyle::with_template("{spinner} Reading traces {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::no_length().with_style(style);
    let started = Instant::now();
    let result = read(&|done, total| {
        if started.elapsed() > QUIET {
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
    });
    bar.finish_and_clear();
    result
}
