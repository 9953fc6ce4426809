use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::running::{Display, RunFlags, stopped};
use super::{Status, console};
use crate::config::Config;
use crate::demo::{self, Demo};
use crate::eval::{ErrorRow, Row};
use crate::runner::{Observer, Progress, Quote};

/// Take an example desk through a whole migration, offline
#[derive(Args)]
#[command(
    after_help = "Examples:\n  onefold demo\n  onefold demo real --model openai:qwen3 --base-url http://localhost:11434/v1"
)]
pub struct Arguments {
    /// A new folder, which keeps the project and its PLAN.md [default: onefold-demo, numbered if that exists]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Use a real model in place of the stand-in: anthropic:NAME, openai:NAME or openai-responses:NAME
    #[arg(long, value_name = "API:NAME", value_parser = model)]
    model: Option<(String, String)>,
    /// Where that model is served [default: its vendor, with the key in ANTHROPIC_API_KEY or OPENAI_API_KEY]
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// Only write the example project, to take it through the guide yourself
    #[arg(long)]
    unpack: bool,
    #[command(flatten)]
    running: RunFlags,
}

fn model(text: &str) -> Result<(String, String), String> {
    match text.split_once(':') {
        Some((api @ ("anthropic" | "openai" | "openai-responses"), name)) if !name.is_empty() => {
            Ok((api.into(), name.into()))
        }
        _ => Err("write it as anthropic:NAME, openai:NAME or openai-responses:NAME".into()),
    }
}

/// Shows the runs only where they are paid for, and asks once.
struct Narrator<'a> {
    paid: Option<Display<'a>>,
    has_asked: AtomicBool,
}

impl Observer for Narrator<'_> {
    fn note(&self, note: &str) {
        console::note(note);
    }

    fn confirm(&self, quote: &Quote) -> Result<()> {
        let Some(display) = self
            .paid
            .as_ref()
            .filter(|_| !self.has_asked.swap(true, Relaxed))
        else {
            return Ok(());
        };
        console::note(
            "This is the baseline. Seven rehearsed systems and four changes are each run at about \
             its size, with reruns. --max-tokens caps each step.",
        );
        display.confirm(quote)
    }

    fn began(&self, conversations: usize) {
        if let Some(display) = &self.paid {
            display.began(conversations);
        }
    }

    fn ended(&self, variant: &str, end: Result<&Row, &ErrorRow>, progress: &Progress) {
        if let Some(display) = &self.paid {
            display.ended(variant, end, progress);
        }
    }

    fn over(&self) {
        if let Some(display) = &self.paid {
            display.over();
        }
    }
}

fn unused_folder() -> PathBuf {
    let mut folder = PathBuf::from("onefold-demo");
    let mut number = 1;
    while folder.exists() {
        number += 1;
        folder = format!("onefold-demo-{number}").into();
    }
    folder
}

pub fn run(arguments: Arguments) -> Result<Status> {
    let folder = arguments.folder.unwrap_or_else(unused_folder);
    let config = Config::default().placed_in(&folder);
    let model: Option<toml::Table> = arguments.model.map(|(api, name)| {
        let keys = [("api", api), ("name", name)]
            .into_iter()
            .chain(arguments.base_url.map(|url| ("base_url", url)));
        keys.map(|(key, value)| (key.to_owned(), value.into()))
            .collect()
    });
    let narrator = Narrator {
        paid: model
            .is_some()
            .then(|| Display::new(&config, arguments.running.yes))
            .transpose()?,
        has_asked: false.into(),
    };
    demo::unpack(&folder, model.as_ref())?;
    if arguments.unpack {
        console::print(&format!(
            "Wrote the example to {}. Next: run `onefold plan` there.\n",
            crate::escape::terminal(&folder.display().to_string())
        ))?;
        return Ok(Status::Done);
    }
    let demo = Demo {
        folder: &folder,
        options: &arguments.running.options(),
        observer: &narrator,
    };
    match demo.run()? {
        Ok(story) => {
            console::note("");
            let folder = folder.display().to_string();
            let data = context! { folder, ..minijinja::Value::from(Serde(&story)) };
            console::report(&config, "demo.md", &data)?;
            Ok(Status::Done)
        }
        Err(stop) => {
            console::note(&format!(
                "To go on, run `onefold plan` in {}.",
                folder.display()
            ));
            Ok(stopped(&stop))
        }
    }
}
