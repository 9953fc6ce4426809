use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use clap::Args;
use serde_json::{Map, Value};

use super::{Status, console};
use crate::agent::system::SYSTEM_FILE;
use crate::config::{Config, Variant};
use crate::escape;
use crate::eval::timeline;
use crate::recording::{Recording, Step, Turn};
use crate::runner::{self, Person};
use crate::words::shortened;

/// Talk to a variant
#[derive(Args)]
#[command(after_help = "Example:\n  onefold chat baseline --context rider=U-1")]
pub struct Arguments {
    /// A variant in onefold.toml, or the folder of a declared system, such as one that `rehearse` rebuilt
    variant: String,
    /// What a task's extra keys would say, such as who is signed in; a value that is JSON is read as such
    #[arg(long, value_name = "KEY=VALUE", value_parser = super::assignment)]
    context: Vec<(String, String)>,
}

/// The person at the terminal.
#[derive(Default)]
struct Terminal {
    turns_shown: AtomicUsize,
}

fn show(turn: &Turn) -> Result<()> {
    for (run, step) in timeline::steps(turn) {
        let Step::Tool(tool) = step else { continue };
        let agent = run.agent.as_deref().unwrap_or("app");
        let mut line = format!("  {agent}: {} {}", tool.name, tool.arguments.reveal());
        if tool.failed {
            line += " failed";
        }
        console::note(&shortened(&escape::terminal(&line), 160));
    }
    if let Some(reply) = &turn.reply {
        console::print(&format!("{}\n", escape::terminal_lines(reply.reveal())))?;
    }
    Ok(())
}

impl Person for Terminal {
    fn says(&self, so_far: &Recording) -> Option<String> {
        let shown = self.turns_shown.swap(so_far.turns.len(), Relaxed);
        for turn in so_far.turns.iter().skip(shown) {
            show(turn).ok()?;
        }
        loop {
            let line = console::ask(">").ok()??;
            if !line.is_empty() {
                return Some(line);
            }
        }
    }

    fn approves(&self, tool: &str, arguments: &Value) -> bool {
        console::agrees(&format!("Allow {tool} {arguments}?")).unwrap_or(false)
    }

    fn note(&self, note: &str) {
        console::note(note);
    }
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let context: Map<_, _> = arguments
        .context
        .into_iter()
        .map(|(key, value)| (key, value.parse().unwrap_or(Value::String(value))))
        .collect();
    let mut config = config.clone();
    let file = Path::new(&arguments.variant).join(SYSTEM_FILE);
    if file.is_file() {
        let variant = Variant {
            system: Some(std::path::absolute(file)?),
            ..Variant::default()
        };
        config
            .variants
            .entry(arguments.variant.clone())
            .or_insert(variant);
    }
    runner::chat(&config, &arguments.variant, context, &Terminal::default())?;
    Ok(Status::Done)
}
