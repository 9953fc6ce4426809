//! Stub tools and preconditions: templates over a JSON file, so that nothing touches production.

use anyhow::{Context, Result, anyhow};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, context};
use serde_json::Value;

use super::declaration::{Contents, Declaration, Precondition};
use super::toolbox::{Offer, Scope, ToolError, Toolbox};
use crate::recording::ToolDefinition;

/// What a template of preconditions prints before its reason.
const REFUSED: &str = "refused:";

/// A system's stubs, and the preconditions of all its tools.
pub struct Stubs {
    offers: Vec<Offer>,
    templates: Environment<'static>,
    data: minijinja::Value,
}

/// A template that prints the reason of the first precondition that fails.
fn refusal_template(preconditions: &[Precondition]) -> String {
    let mut template = String::from("{% if false %}");
    for Precondition { check, refuse } in preconditions {
        template += &format!("{{% elif not ({check}) %}}{REFUSED} {refuse}");
    }
    template + "{% endif %}"
}

impl Stubs {
    pub fn new(declaration: &Declaration, contents: &Contents) -> Result<Self> {
        let data: Value = serde_json::from_str(contents.data.as_deref().unwrap_or("{}"))
            .context("the `data` file is not JSON")?;
        let mut stubs = Stubs {
            offers: Vec::new(),
            templates: Environment::new(),
            data: Serde(&data).into(),
        };
        // Printing a value that is not there is a fault in the stub, not an empty answer.
        stubs
            .templates
            .set_undefined_behavior(UndefinedBehavior::SemiStrict);
        stubs
            .templates
            .set_auto_escape_callback(|_| AutoEscape::None);
        for (name, tool) in &declaration.tools {
            if let Some(result) = &tool.result {
                stubs.add_template(name, "result", result.clone())?;
                stubs.offers.push(Offer {
                    definition: ToolDefinition {
                        name: name.clone(),
                        description: String::new(),
                        parameters: tool.parameters(),
                    },
                    may_write: false,
                });
            }
            stubs.add_template(name, "requires", refusal_template(&tool.requires))?;
        }
        Ok(stubs)
    }

    fn add_template(&mut self, tool: &str, key: &str, source: String) -> Result<()> {
        self.templates
            .add_template_owned(format!("{tool} {key}"), source)
            .map_err(|error| anyhow!("`{key}` under [tools.{tool}]: {error}"))
    }

    fn render(&self, tool: &str, key: &str, scope: &Scope) -> Result<String, String> {
        let Ok(template) = self.templates.get_template(&format!("{tool} {key}")) else {
            return Ok(String::new());
        };
        let seen = context! {
            data => self.data.clone(),
            args => Serde(scope.arguments),
            context => Serde(scope.context),
            writes => Serde(scope.writes),
        };
        match template.render(seen) {
            Ok(text) => Ok(text.trim().into()),
            Err(error) => Err(format!("the tool failed: {error}")),
        }
    }

    /// Checks a tool's preconditions. One that cannot be evaluated refuses too.
    pub fn check(&self, tool: &str, scope: &Scope) -> Result<(), String> {
        match self.render(tool, "requires", scope)?.strip_prefix(REFUSED) {
            Some(reason) => Err(reason.trim().into()),
            None => Ok(()),
        }
    }
}

impl Toolbox for Stubs {
    fn offers(&self) -> &[Offer] {
        &self.offers
    }

    fn call(&self, tool: &str, scope: &Scope) -> Result<String, ToolError> {
        self.render(tool, "result", scope)
            .map_err(ToolError::Failed)
    }
}
