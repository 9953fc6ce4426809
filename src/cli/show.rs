use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::traces::TraceFlags;
use super::{Status, console};
use crate::config::Config;
use crate::recording::{Detail, Recording, outline};
use crate::rehearsal::{self, CaseRuns};
use crate::{escape, trace};

/// Print one conversation or rehearsed case as a tree, from an id that a report cites
#[derive(Args)]
#[command(after_help = "Example:\n  onefold show 4bf92f35 exports/")]
pub struct Arguments {
    /// The id of a trace or a conversation, the start of one, a `ref-` from the plan, or a case of the latest rehearsal
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// Trace files or folders, or - for standard input [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// Show every text whole, and each agent's prompt
    #[arg(long)]
    full: bool,
    /// Print the whole recording as JSON
    #[arg(long, conflicts_with = "full")]
    json: bool,
    #[command(flatten)]
    reading: TraceFlags,
}

/// The tree of one turn, without the headings of its conversation.
fn tree_of(recording: &Recording, turn: usize, detail: Detail) -> String {
    let alone = Recording {
        turns: Vec::from_iter(recording.turns.get(turn).cloned()),
        ..recording.clone()
    };
    let text = outline(&alone, detail);
    let lines = text.split_inclusive('\n');
    lines
        .skip_while(|line| !line.starts_with(['├', '└']))
        .collect()
}

fn case_outline(case: &CaseRuns, detail: Detail) -> String {
    let mut text = format!(
        "Case {}: turn {} of conversation {}.\n\nAs recorded\n{}",
        escape::terminal(&case.case),
        case.turn + 1,
        escape::terminal(case.recording.id.reveal()),
        tree_of(&case.recording, case.turn, detail)
    );
    for (index, side) in case.sides.iter().enumerate() {
        let kind = if index == 0 { "Unchanged" } else { "Changed" };
        let title = format!("{kind} ({})", escape::terminal(&side.name));
        if side.runs.is_empty() {
            text += &format!("\n{title} has no finished run of it.\n");
        }
        for (number, run) in (1..).zip(&side.runs) {
            text += &format!("\n{title}, run {number}\n{}", tree_of(run, 0, detail));
        }
    }
    text
}

fn conversation(arguments: &Arguments, config: &Config) -> Result<Recording> {
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    console::warn(&traffic.intake.omissions());
    trace::conversation_called(&traffic, &arguments.id)
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let detail = if arguments.full {
        Detail::Full
    } else {
        Detail::Brief
    };
    if let Some(case) = rehearsal::case_called(&arguments.id, config)? {
        if arguments.json {
            console::json(&case)?;
        } else {
            console::print(&case_outline(&case, detail))?;
        }
        return Ok(Status::Done);
    }
    let mut found = conversation(&arguments, config);
    if rehearsal::looks_like_a_case(&arguments.id) {
        found =
            found.context("the latest rehearsal here has no such case. Copy an id from its report");
    }
    let recording = found?;
    if arguments.json {
        console::json(&recording)?;
    } else {
        console::print(&outline(&recording, detail))?;
    }
    Ok(Status::Done)
}
