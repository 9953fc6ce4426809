//! Stub tools and preconditions: templates over a JSON file, so that nothing touches production.

use anyhow::{Context, Result, anyhow};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde_json::{Map, Value};

use super::System;

pub struct Stubs {
    templates: Environment<'static>,
    data: minijinja::Value,
}

/// What a template sees beside the data.
pub struct Scope<'a> {
    pub arguments: &'a Value,
    pub context: &'a Map<String, Value>,
    /// Those of this conversation so far, each as `{name, args}`.
    pub writes: &'a [Value],
}

impl Stubs {
    pub fn new(system: &System) -> Result<Self> {
        let data: Value = serde_json::from_str(system.data.as_deref().unwrap_or("{}"))
            .context("the `data` file is not JSON")?;
        let mut templates = Environment::new();
        // Printing a value that is not there is a fault in the stub, not an empty answer.
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
        for (name, tool) in &system.declaration.tools {
            let checks: String = tool
                .requires
                .iter()
                .map(|rule| format!("{{% elif not ({}) %}}refused: {}", rule.check, rule.refuse))
                .collect();
            let sources = [
                ("result", tool.result.clone().unwrap_or_default()),
                ("requires", format!("{{% if false %}}{checks}{{% endif %}}")),
            ];
            for (key, source) in sources {
                templates
                    .add_template_owned(format!("{name} {key}"), source)
                    .map_err(|error| anyhow!("`{key}` under [tools.{name}]: {error}"))?;
            }
        }
        Ok(Stubs {
            templates,
            data: Serde(&data).into(),
        })
    }

    fn render(&self, tool: &str, key: &str, scope: &Scope) -> Result<String, String> {
        let Ok(template) = self.templates.get_template(&format!("{tool} {key}")) else {
            return Ok(String::new());
        };
        let seen = context! { data => self.data.clone(), args => Serde(scope.arguments), context => Serde(scope.context), writes => Serde(scope.writes) };
        template
            .render(seen)
            .map(|text| text.trim().into())
            .map_err(|error| format!("the tool failed: {error}"))
    }

    pub fn result(&self, tool: &str, scope: &Scope) -> Result<String, String> {
        self.render(tool, "result", scope)
    }

    /// A check that cannot be evaluated refuses too.
    pub fn check(&self, tool: &str, scope: &Scope) -> Result<(), String> {
        self.render(tool, "requires", scope)?
            .strip_prefix("refused:")
            .map_or(Ok(()), |reason| Err(reason.trim().into()))
    }
}
