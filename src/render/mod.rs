//! Fills the templates. Reports are written once, as Markdown; a terminal gets that Markdown laid out.

pub mod diagram;
mod terminal;

use std::path::Path;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value};
use serde::Serialize;
pub use terminal::{Screen, for_terminal};

use crate::{escape, words};

macro_rules! templates {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../templates/", $name)))),*]
    };
}

const TEMPLATES: &[(&str, &str)] = templates![
    "audit.md",
    "compare.md",
    "coupling.md",
    "coverage.md",
    "demo.md",
    "estimate.md",
    "init/SKILL.md",
    "init/adapter.mjs",
    "init/adapter.py",
    "init/onefold.toml",
    "init/tasks.jsonl",
    "check-in.md",
    "gap.md",
    "new-variant.md",
    "page/page.html",
    "page/parts.html",
    "page/style.css",
    "plan.md",
    "quote.md",
    "summary.md",
    "parts/step.md",
    "parts/trial.md",
    "scaffold/CHECKLIST.md",
    "scaffold/OWNERSHIP.md",
    "scaffold/SKILL.md",
    "scaffold/load_skill.py",
    "scaffold/prompt.md",
    "scaffold/response.schema.json",
    "scaffold/tool.json",
    "scaffold/tool.md",
    "run.md",
    "parts/comparison.md",
    "parts/coverage.md",
    "parts/estimate.md",
    "parts/verdicts.md",
];

pub struct Templates(Environment<'static>);

impl Templates {
    /// A file in `overrides` replaces the template of the same name.
    pub fn new(overrides: &Path) -> Result<Self> {
        let (mut environment, users) = (environment()?, minijinja::path_loader(overrides));
        let built_in = |name: &str| {
            TEMPLATES
                .iter()
                .find(|(own, _)| *own == name)
                .map(|(_, source)| (*source).into())
        };
        environment.set_loader(move |name| Ok(users(name)?.or_else(|| built_in(name))));
        Ok(Templates(environment))
    }

    /// Every value that a `.md` or `.html` template prints is escaped, unless a filter has made markup of it.
    pub fn render(&self, template: &str, data: &impl Serialize) -> Result<String> {
        let text = self
            .0
            .get_template(template)
            .and_then(|template| template.render(Serde(data)));
        text.map(|text| {
            if template.ends_with(".md") {
                tidy(&text)
            } else {
                text
            }
        })
        .with_context(|| {
            format!("cannot fill the template {template}; correct or delete your copy of it")
        })
    }
}

fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_auto_escape_callback(|name| match name.rsplit('.').next() {
        Some("md") => AutoEscape::Custom("markdown".into()),
        Some("html") => AutoEscape::Html,
        _ => AutoEscape::None,
    });
    environment.set_formatter(|out, state, value| match state.auto_escape() {
        AutoEscape::Custom(_) if value.is_safe() => Ok(write!(out, "{value}")?),
        AutoEscape::Custom(_) => {
            let text = value.to_string();
            Ok(write!(
                out,
                "{}{}",
                if text.starts_with(' ') { " " } else { "" },
                escape::markdown(&text)
            )?)
        }
        AutoEscape::Html if !value.is_safe() => {
            minijinja::escape_formatter(out, state, &escape::terminal(&value.to_string()).into())
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    let or_unknown =
        |show: fn(f64) -> String| move |number: Option<f64>| number.map_or("unknown".into(), show);
    environment.add_filter("percent", or_unknown(words::percent));
    environment.add_filter("about", or_unknown(words::about));
    environment.add_filter(
        "thousands",
        or_unknown(|number| words::thousands(number.round() as u64)),
    );
    environment.add_filter("fixed", |number: Option<f64>, digits: usize| {
        number.map_or("unknown".into(), |number| format!("{number:.digits$}"))
    });
    environment.add_filter(
        "amount",
        or_unknown(|number| {
            if number < 100.0 {
                words::about(number)
            } else {
                words::thousands(number.round() as u64)
            }
        }),
    );
    environment.add_filter(
        "change",
        |before: Option<f64>, after: Option<f64>| match before.zip(after) {
            Some((before, after)) if before > 0.0 => {
                format!("{:+.0}%", ((after / before - 1.0) * 100.0).round() + 0.0)
            }
            _ => String::new(),
        },
    );
    environment.add_filter("shortened", |text: &str, most: usize| {
        words::shortened(text, most.max(4))
    });
    environment.add_global("stand_in_warning", words::STAND_IN);
    environment.add_filter("counted", |number: u64, noun: &str| {
        words::count(number, noun)
    });
    environment.add_filter("listed", |items: Vec<String>, most: Option<usize>| {
        words::list(&items, most.unwrap_or(8))
    });
    environment.add_filter("chain", |stages: Vec<Vec<String>>| words::chain(&stages));
    environment.add_filter("shell", |word: &str| escape::shell(word));
    environment.add_filter("toml", |value: Value| {
        toml::Value::try_from(value)
            .map(|value| value.to_string())
            .unwrap_or_default()
    });
    environment.add_filter("code", |text: &str| {
        let (text, fence) = (escape::terminal(text), escape::fence(text, 1));
        let space = if fence.len() > 1 { " " } else { "" };
        Value::from_safe_string(format!("{fence}{space}{text}{space}{fence}"))
    });
    environment.add_filter("block", |text: &str, language: Option<&str>| {
        let fence = escape::fence(text, 3);
        Value::from_safe_string(format!(
            "{fence}{}\n{}\n{fence}",
            language.unwrap_or_default(),
            escape::terminal_lines(text)
        ))
    });
    Ok(environment)
}

/// Templates leave runs of blank lines where a section is skipped.
fn tidy(text: &str) -> String {
    let mut tidied = String::with_capacity(text.len());
    for line in text.trim().lines() {
        if !(line.trim().is_empty() && tidied.ends_with("\n\n")) {
            tidied.push_str(line.trim_end());
            tidied.push('\n');
        }
    }
    tidied
}
