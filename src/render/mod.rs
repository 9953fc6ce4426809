//! Fills the templates. Reports are written once, as Markdown; a terminal gets that Markdown laid out.

pub mod diagram;
mod filters;
mod terminal;

use std::path::Path;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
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
    "forecast.md",
    "init.md",
    "init/SKILL.md",
    "init/adapter.mjs",
    "init/adapter.py",
    "init/onefold.toml",
    "init/recipes/base.mjs",
    "init/recipes/base.py",
    "init/recipes/langgraph.mjs",
    "init/recipes/langgraph.py",
    "init/recipes/mastra.mjs",
    "init/recipes/openai-agents.mjs",
    "init/recipes/openai-agents.py",
    "init/recipes/pydantic-ai.py",
    "init/recipes/vercel-ai.mjs",
    "init/tasks.jsonl",
    "check-in.md",
    "gap.md",
    "new-variant.md",
    "not-made.md",
    "page/drawing.html",
    "page/opening.html",
    "page/page.html",
    "page/parts.html",
    "page/style.css",
    "page/trial.html",
    "page/worklist.html",
    "plan.md",
    "quote.md",
    "summary.md",
    "tasks.md",
    "tasks-converted.md",
    "parts/rehearsed.md",
    "parts/spending.md",
    "parts/step.md",
    "parts/tasks.md",
    "parts/trial.md",
    "scaffold/CHECKLIST.md",
    "scaffold/OWNERSHIP.md",
    "scaffold/SKILL.md",
    "scaffold/attached.md",
    "scaffold/load_skill.py",
    "scaffold/load_skill.ts",
    "scaffold/prompt.md",
    "scaffold/response.schema.json",
    "scaffold/tool.json",
    "scaffold/tool.md",
    "rehearsal.md",
    "rehearsal-quote.md",
    "run.md",
    "parts/business.md",
    "parts/subagents.md",
    "parts/comparison.md",
    "parts/coverage.md",
    "parts/estimate.md",
    "parts/verdicts.md",
];

/// The built-in templates, and the user's own copies of them.
pub struct Templates(Environment<'static>);

impl Templates {
    /// A file in `overrides` replaces the template of the same name.
    pub fn new(overrides: &Path) -> Result<Self> {
        let mut environment = environment()?;
        let users = minijinja::path_loader(overrides);
        let built_in = |name: &str| {
            TEMPLATES
                .iter()
                .find(|(own, _)| *own == name)
                .map(|(_, source)| (*source).into())
        };
        environment.set_loader(move |name| Ok(users(name)?.or_else(|| built_in(name))));
        Ok(Templates(environment))
    }

    /// Fills a template. Every value that a `.md` or `.html` template prints is escaped, unless a filter has made markup of it.
    pub fn render(&self, template: &str, data: &impl Serialize) -> Result<String> {
        let text = self
            .0
            .get_template(template)
            .and_then(|template| template.render(Serde(data)));
        let text = text.with_context(|| {
            format!("cannot fill the template {template}; correct or delete your copy of it")
        })?;
        Ok(if template.ends_with(".md") {
            tidy(&text)
        } else {
            text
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
            // Escaping drops leading spaces, and a value may start with one to stand apart.
            let space = if text.starts_with(' ') { " " } else { "" };
            Ok(write!(out, "{space}{}", escape::markdown(&text))?)
        }
        AutoEscape::Html if !value.is_safe() => {
            minijinja::escape_formatter(out, state, &escape::terminal(&value.to_string()).into())
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    environment.add_global("stand_in_warning", words::STAND_IN);
    filters::add_to(&mut environment);
    Ok(environment)
}

/// The text without the runs of blank lines that a template leaves where a section is skipped.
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
