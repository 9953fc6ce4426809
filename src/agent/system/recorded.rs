//! Tools that answer from recorded calls, and so never run.

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::declaration::{Contents, Declaration};
use super::toolbox::{Offer, Scope, ToolError, Toolbox};
use crate::recording::ToolDefinition;

/// The name of their toolbox.
pub const RECORDING: &str = "the recording";
/// What a model is told of a call that was not recorded.
pub const UNAVAILABLE: &str = "this tool is unavailable for these arguments";

/// One line of a system's `recorded` file.
#[derive(Serialize, Deserialize)]
pub struct RecordedCall {
    pub tool: String,
    pub arguments: Value,
    pub result: String,
}

pub struct RecordedTools {
    offers: Vec<Offer>,
    /// By [`call_key`].
    results: HashMap<String, String>,
}

/// A text that is equal for calls which differ only in form: the order of keys, how a number is written, outer
/// spaces, and arguments that are null, `ignored` or at the default of `schema`.
pub fn call_key(tool: &str, arguments: &Value, schema: &Value, ignored: &[String]) -> String {
    let mut given = arguments.clone();
    if let Value::Object(given) = &mut given {
        given.retain(|name, value| {
            !ignored.contains(name)
                && canonical(value) != canonical(&schema["properties"][name]["default"])
        });
    }
    format!("{tool} {}", canonical(&given))
}

fn canonical(value: &Value) -> Value {
    match value {
        // A float cannot tell long ids apart.
        Value::Number(number) if !number.is_f64() => json!(number.to_string()),
        Value::Number(number) => json!(number.as_f64().unwrap_or_default().to_string()),
        Value::String(text) => json!(text.trim()),
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let filled = fields.iter().filter(|(_, value)| !value.is_null());
            let mut fields: Map<_, _> = filled
                .map(|(name, value)| (name.clone(), canonical(value)))
                .collect();
            fields.sort_keys();
            fields.into()
        }
        other => other.clone(),
    }
}

impl RecordedTools {
    pub(super) fn new(declaration: &Declaration, contents: &Contents) -> Result<Self> {
        let mut tools = RecordedTools {
            offers: Vec::new(),
            results: HashMap::default(),
        };
        let Some(lines) = &contents.recorded else {
            return Ok(tools);
        };
        for (name, tool) in declaration
            .tools
            .iter()
            .filter(|(_, tool)| tool.is_recorded())
        {
            let definition = ToolDefinition {
                name: name.clone(),
                description: String::new(),
                parameters: tool.parameters(),
            };
            tools.offers.push(Offer {
                definition,
                may_write: false,
            });
        }
        for (number, line) in (1..)
            .zip(lines.lines())
            .filter(|(_, line)| !line.trim().is_empty())
        {
            let call: RecordedCall = serde_json::from_str(line).with_context(|| {
                format!(
                    "line {number} of the `recorded` file needs `tool`, `arguments` and `result`"
                )
            })?;
            let key = tools.key(&call.tool, &call.arguments);
            tools.results.insert(key, call.result);
        }
        Ok(tools)
    }

    pub fn all_offers(&self) -> &[Offer] {
        &self.offers
    }

    fn key(&self, tool: &str, arguments: &Value) -> String {
        let offer = self
            .offers
            .iter()
            .find(|offer| offer.definition.name == tool);
        let schema = offer.map_or(&Value::Null, |offer| &offer.definition.parameters);
        call_key(tool, arguments, schema, &[])
    }
}

impl Toolbox for &RecordedTools {
    fn offers(&self) -> &[Offer] {
        &self.offers
    }

    fn call(&self, tool: &str, scope: &Scope) -> Result<String, ToolError> {
        let result = self.results.get(&self.key(tool, scope.arguments));
        result
            .cloned()
            .ok_or_else(|| ToolError::Failed(UNAVAILABLE.into()))
    }
}
