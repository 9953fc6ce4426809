//! The flags, the question and the progress display of every command that runs tasks.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use minijinja::context;
use minijinja::value::Serde;

use super::{Status, console};
use crate::config::Config;
use crate::escape;
use crate::eval::{ErrorRow, Row};
use crate::runner::{Observer, Options, Progress, Quote, Stop};
use crate::words::{shortened, thousands};

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct RunFlags {
    /// Conversations at once [default: 4, or 1 with setup or teardown]
    #[arg(long, short, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// The time that one conversation may take
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    timeout: Duration,
    /// Start no conversation once this many tokens are used; the same command resumes
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Do not ask before a paid run
    #[arg(long, short)]
    pub yes: bool,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.001..=1e6).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "it must be a number of seconds above 0".into())
}

pub fn repeats() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(1..=100_000)
}

impl RunFlags {
    pub fn options(&self) -> Options {
        let arguments = std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        Options {
            jobs: self.jobs.map(usize::from),
            timeout: self.timeout,
            max_tokens: self.max_tokens,
            arguments,
        }
    }
}

/// Shows a run on standard error: its quote, a bar, and a line for each conversation worth a look.
pub struct Display<'a> {
    config: &'a Config,
    yes: bool,
    bar: ProgressBar,
}

impl<'a> Display<'a> {
    pub fn new(config: &'a Config, yes: bool) -> Result<Self> {
        let style = ProgressStyle::with_template("{pos}/{len} {msg}, {eta} left {wide_bar}")?;
        Ok(Display {
            config,
            yes,
            bar: ProgressBar::no_length().with_style(style),
        })
    }

    /// The line for a graded conversation. Where the bar shows, a pass needs none.
    fn row_line(&self, row: &Row) -> Option<String> {
        let passes = row.passes(self.config.pass_at);
        if passes && !self.bar.is_hidden() {
            return None;
        }
        let grade = if passes { "pass" } else { "FAIL" };
        let seconds = row.latency_s.unwrap_or_default();
        Some(format!(
            "{} rep {}: {grade}, {seconds:.1} s",
            row.task(),
            row.repeat()
        ))
    }
}

fn error_line(error: &ErrorRow) -> String {
    let message = error.error.as_str().unwrap_or_default();
    let cause = shortened(message.lines().next().unwrap_or_default(), 100);
    let rep = error.rep.unwrap_or(0);
    format!("{} rep {rep}: ERROR, {cause}", error.task())
}

impl Observer for Display<'_> {
    fn note(&self, note: &str) {
        console::note(note);
    }

    fn confirm(&self, quote: &Quote) -> Result<()> {
        console::aside(
            self.config,
            "quote.md",
            &context! { quote => Serde(quote), asks => quote.is_paid && !self.yes },
        )?;
        if self.yes || !quote.is_paid {
            return Ok(());
        }
        if !std::io::stdin().is_terminal() {
            bail!(
                "this run may cost money, and there is no terminal to ask on. Pass --yes to run it"
            );
        }
        if !console::agrees("Run it?")? {
            bail!("nothing was run. `--only ID,ID` runs a small probe first");
        }
        Ok(())
    }

    fn began(&self, conversations: usize) {
        self.bar.reset();
        self.bar.set_length(conversations as u64);
        self.bar.set_message("started");
    }

    fn ended(&self, variant: &str, end: Result<&Row, &ErrorRow>, progress: &Progress) {
        let line = match end {
            Ok(row) => self.row_line(row),
            Err(error) => Some(error_line(error)),
        };
        if let Some(line) = line {
            let line = escape::terminal(&format!("{variant} {line}")).to_string();
            self.bar.suspend(|| console::note(&line));
        }
        self.bar.set_message(format!(
            "{} passed, {} failed, {} errored, {} tokens",
            progress.passed,
            progress.failed,
            progress.errors,
            thousands(progress.tokens)
        ));
        self.bar.inc(1);
    }

    fn over(&self) {
        self.bar.finish_and_clear();
    }
}

/// Says why a run stopped early.
pub fn stopped(stop: &Stop) -> Status {
    let (status, why) = match stop {
        Stop::Interrupted => (Status::Interrupted, "interrupted"),
        Stop::Halted(why) | Stop::Broken(why) => (Status::Stopped, why.as_str()),
    };
    console::note(&format!(
        "stopped: {why}\nEvery finished conversation is saved. \
         The same command resumes, without --fresh."
    ));
    status
}
