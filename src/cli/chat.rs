use std::sync::Mutex;

use anyhow::Result;
use clap::Args;
use serde_json::{Map, Value};

use super::{Status, console};
use crate::config::Config;
use crate::escape;
use crate::eval::{Event, Transcript};
use crate::runner::{self, Person};

/// Talk to a variant
#[derive(Args)]
#[command(after_help = "Example:\n  onefold chat baseline --context rider=U-1")]
pub struct Arguments {
    /// A variant in onefold.toml
    variant: String,
    /// What a task's extra keys would say, such as who is signed in; a value that is JSON is read as such
    #[arg(long, value_name = "KEY=VALUE", value_parser = super::assignment)]
    context: Vec<(String, String)>,
}

#[derive(Default)]
struct Terminal {
    /// The events that have been shown.
    shown: Mutex<usize>,
}

impl Person for Terminal {
    fn says(&self, so_far: &Transcript) -> Option<String> {
        let from = std::mem::replace(&mut *self.shown.lock().ok()?, so_far.0.len());
        for event in &so_far.0[from..] {
            match event {
                Event::ToolCall(call) => {
                    let line = format!(
                        "  {}: {} {}{}",
                        call.agent.as_deref().unwrap_or("app"),
                        call.name,
                        call.args,
                        if call.failed { " failed" } else { "" }
                    );
                    console::note(&crate::words::shortened(&escape::terminal(&line), 160));
                }
                Event::Reply { text } => {
                    console::print(&format!("{}\n", escape::terminal_lines(text))).ok()?
                }
                _ => {}
            }
        }
        std::iter::from_fn(|| console::ask(">").ok()?).find(|line| !line.is_empty())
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
    runner::chat(config, &arguments.variant, context, &Terminal::default())?;
    Ok(Status::Done)
}
