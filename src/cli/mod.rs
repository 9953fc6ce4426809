//! The command line: arguments in, one library call, a report out. Nothing else prints or exits.

mod audit;
mod chat;
mod compare;
mod console;
mod coupling;
mod coverage;
mod decide;
mod demo;
mod estimate;
mod forecast;
mod init;
mod mix;
mod model_flags;
mod plan;
mod prices;
mod rehearse;
mod run;
mod running;
mod scaffold;
mod show;
mod tasks;
mod traces;
mod try_change;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::Config;
use crate::process::{self, watchdog};
use crate::runner;

#[derive(Parser)]
#[command(
    version,
    about,
    max_term_width = 100,
    after_help = "Example:\n  onefold audit exports/"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Audit(audit::Arguments),
    Forecast(forecast::Arguments),
    Rehearse(rehearse::Arguments),
    Coupling(coupling::Arguments),
    Show(show::Arguments),
    Tasks(tasks::Arguments),
    Coverage(coverage::Arguments),
    Compare(compare::Arguments),
    Estimate(estimate::Arguments),
    Init(init::Arguments),
    Run(run::Arguments),
    Try(try_change::Arguments),
    Plan(plan::Arguments),
    Agree(decide::Agree),
    Decide(decide::Decide),
    Scaffold(scaffold::Arguments),
    Chat(chat::Arguments),
    Demo(demo::Arguments),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  onefold completions bash > ~/.local/share/bash-completion/completions/onefold"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// The exit status.
#[derive(Clone, Copy, PartialEq)]
enum Status {
    Done = 0,
    GateFailed = 1,
    BadInput = 2,
    /// A run ended early, and can resume.
    Stopped = 3,
    Interrupted = 130,
}

impl Status {
    fn gate(passes: bool) -> Self {
        if passes {
            Status::Done
        } else {
            Status::GateFailed
        }
    }
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    // The parser does not know this subcommand, or completions and suggestions would offer it.
    let first = std::env::args_os().nth(1);
    if first.is_some_and(|word| word == watchdog::SUBCOMMAND) {
        watchdog::serve();
        return ExitCode::SUCCESS;
    }
    watchdog::enable();
    silence_polars_panics();
    let command = Arguments::parse().command;
    let writes_the_app = matches!(
        command,
        Command::Init(_) | Command::Scaffold(_) | Command::Demo(_)
    );
    let status = run(command).unwrap_or_else(|error| {
        // Ctrl-C also ends the programs that we wait for, such as git.
        if process::is_interrupted() {
            return running::stopped(&runner::Stop::Interrupted);
        }
        console::note(&format!("error: {error:#}"));
        Status::BadInput
    });
    if !writes_the_app && let Ok(config) = Config::find(Path::new("")) {
        // A report that is not remembered only counts as an edit.
        _ = runner::remember_outputs(&config);
    }
    ExitCode::from(status as u8)
}

/// Readers of damaged Parquet turn polars' panics into errors, so those need no backtrace.
fn silence_polars_panics() {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !file.contains("polars") {
            report_panic(panic);
        }
    }));
}

fn run(command: Command) -> Result<Status> {
    let config = || Config::find(Path::new(""));
    let works_on_results = matches!(
        command,
        Command::Run(_)
            | Command::Try(_)
            | Command::Plan(_)
            | Command::Agree(_)
            | Command::Decide(_)
    );
    if works_on_results && let Some(note) = runner::adopt_snapshots(&config()?)? {
        console::note(&note);
    }
    match command {
        Command::Audit(arguments) => audit::run(arguments, &config()?),
        Command::Forecast(arguments) => forecast::run(arguments, &config()?),
        Command::Rehearse(arguments) => rehearse::run(arguments, &config()?),
        Command::Coupling(arguments) => coupling::run(arguments, &config()?),
        Command::Show(arguments) => show::run(arguments, &config()?),
        Command::Tasks(arguments) => tasks::run(arguments, &config()?),
        Command::Coverage(arguments) => coverage::run(arguments, &config()?),
        Command::Compare(arguments) => compare::run(arguments, &config()?),
        Command::Estimate(arguments) => estimate::run(arguments, &config()?),
        Command::Init(arguments) => init::run(arguments, &config()?),
        Command::Run(arguments) => run::run(arguments, &config()?),
        Command::Try(arguments) => try_change::run(arguments, &config()?),
        Command::Plan(arguments) => plan::run(arguments, &config()?),
        Command::Agree(arguments) => decide::agree(arguments, &config()?),
        Command::Decide(arguments) => decide::decide(arguments, &config()?),
        Command::Scaffold(arguments) => scaffold::run(arguments, &config()?),
        Command::Chat(arguments) => chat::run(arguments, &config()?),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "onefold", &mut script);
            console::print(&String::from_utf8_lossy(&script)).map(|()| Status::Done)
        }
    }
}

fn share(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "it must be a number from 0 to 1".into())
}

fn non_negative(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or_else(|| "it must be a number from 0 up".into())
}

fn assignment(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => {
            Ok((key.into(), value.into()))
        }
        _ => Err("write it with an = between two names".into()),
    }
}
