//! A test's variables: their files, the templates that they fill, and which of them the user said.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Map, Value};

use crate::eval::Task;
use crate::files;
use crate::words::list;

pub type Vars = Map<String, Value>;

/// The usual names of the variable that holds the user's message, the likeliest first.
const MESSAGE_NAMES: &str = "user_message userMessage user_input userInput user_query message question query \
                             input prompt inquiry request text";

/// The variables, with the text of each file that one names.
pub fn loaded(vars: &Vars, folder: &Path) -> Result<Vars> {
    let mut loaded = vars.clone();
    for (name, value) in &mut loaded {
        let Some(file) = value.as_str().and_then(|text| text.strip_prefix("file://")) else {
            continue;
        };
        if !file.ends_with(".txt") && !file.ends_with(".md") {
            bail!("its variable `{name}` comes from {file}, and only .txt and .md files are read");
        }
        *value = files::read_text(&folder.join(file))?.trim().into();
    }
    Ok(loaded)
}

/// Fills a template. promptfoo's are Nunjucks, whose usual forms are Jinja's too.
pub fn fill(template: &str, vars: &Vars) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let filled = environment.render_str(template, Serde(vars));
    filled.map_err(|error| anyhow!("its template cannot be filled ({})", error.kind()))
}

/// What the user says: the variable that was named, or else the one prompt, or else the variable that it must be.
pub fn message(vars: &Vars, prompt: Option<&str>, named: Option<&str>) -> Result<String> {
    let text_of = |name: &str| vars.get(name).and_then(Value::as_str);
    let message = match (named, prompt) {
        (Some(name), _) => text_of(name).with_context(|| format!("it has no text in `{name}`"))?,
        (None, Some(prompt)) => prompt,
        (None, None) => {
            let only = vars.keys().next().filter(|_| vars.len() == 1);
            let mut names = MESSAGE_NAMES.split(' ').chain(only.map(String::as_str));
            names.find_map(text_of).with_context(|| {
                let names = list(&Vec::from_iter(vars.keys()), 8);
                format!("nothing tells which of its variables ({names}) the user says. Name it with --user-var")
            })?
        }
    };
    // A variable may hold a template too.
    let mut message = fill(message, vars)?;
    if named.is_none() && prompt.is_some() && message.contains("{{") {
        message = fill(&message, vars)?;
    }
    if message.trim().is_empty() {
        bail!("its message is empty");
    }
    Ok(message)
}

/// The variables as the app gets them. One whose name a task uses itself gets `var_` before it.
pub fn context(vars: Vars) -> Vars {
    let renamed = |(name, value): (String, Value)| {
        if Task::is_own_key(&name) {
            (format!("var_{name}"), value)
        } else {
            (name, value)
        }
    };
    vars.into_iter().map(renamed).collect()
}
