//! What an agent can call: a function, or another agent.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::Agent;
use crate::recording::ToolDefinition;
use crate::scaffold::contract::{response_schema, tool_name};

/// An error goes back to the model as that call's error.
pub type Function<'a, T> = Box<dyn Fn(&Value) -> Result<T, String> + Send + Sync + 'a>;
/// Says whether a write may be made, given the tool's name and its arguments.
pub type Gate<'a> = Arc<dyn Fn(&str, &Value) -> bool + Send + Sync + 'a>;

pub struct Tool<'a> {
    /// As it was given. The definition has it in a form that models accept.
    pub name: String,
    pub definition: ToolDefinition,
    pub writes: bool,
    /// The model finds it by search, so it takes no room until it is needed.
    pub is_deferred: bool,
    /// Adds the arguments that the model may not choose, or refuses. It runs before anyone is asked to approve.
    pub prepare: Option<Function<'a, Value>>,
    pub(super) action: Action<'a>,
    validator: OnceLock<Result<jsonschema::Validator, String>>,
}

pub(super) enum Action<'a> {
    Function(Function<'a, String>),
    Delegate(Arc<Agent<'a>>),
    Typed(Arc<Agent<'a>>),
    /// To a specialist, or with `None` back to the main agent.
    Handoff(Option<Arc<Agent<'a>>>),
}

pub fn text_input(name: &str, description: &str) -> Value {
    json!({"type": "object", "properties": {name: {"type": "string", "minLength": 1, "description": description}}, "required": [name]})
}

const BRIEF: &str = "The request, with every fact that it needs. It cannot see the conversation.";

impl<'a> Tool<'a> {
    fn new(name: &str, description: &str, parameters: Value, action: Action<'a>) -> Self {
        let definition = ToolDefinition {
            name: tool_name(name),
            description: description.into(),
            parameters,
        };
        Tool {
            name: name.into(),
            definition,
            writes: false,
            is_deferred: false,
            prepare: None,
            action,
            validator: OnceLock::new(),
        }
    }

    /// `parameters` is a JSON Schema.
    pub fn reading(
        name: &str,
        description: &str,
        parameters: Value,
        run: impl Fn(&Value) -> Result<String, String> + Send + Sync + 'a,
    ) -> Self {
        Tool::new(
            name,
            description,
            parameters,
            Action::Function(Box::new(run)),
        )
    }

    pub fn writing(
        name: &str,
        description: &str,
        parameters: Value,
        run: impl Fn(&Value) -> Result<String, String> + Send + Sync + 'a,
    ) -> Self {
        Tool {
            writes: true,
            ..Tool::reading(name, description, parameters, run)
        }
    }

    /// A brief goes in, and text comes out.
    pub fn delegation(agent: Arc<Agent<'a>>, description: &str) -> Self {
        Tool::new(
            &format!("ask_{}", agent.name),
            description,
            text_input("request", BRIEF),
            Action::Delegate(agent),
        )
    }

    /// The agent's prompt must end with `typed_instructions`.
    pub fn typed(agent: Arc<Agent<'a>>, description: &str, inputs: Value) -> Self {
        Tool::new(
            &format!("ask_{}", agent.name),
            description,
            inputs,
            Action::Typed(agent),
        )
    }

    /// The agent holds the conversation until it calls its `hand_back` tool.
    pub fn handoff(agent: Arc<Agent<'a>>, description: &str) -> Self {
        Tool::new(
            &format!("transfer_to_{}", agent.name),
            description,
            text_input("request", BRIEF),
            Action::Handoff(Some(agent)),
        )
    }

    pub fn hand_back(main: &str) -> Self {
        let description = "Gives the conversation back, once your job is done or the user asks for something else.";
        Tool::new(
            &format!("transfer_back_to_{main}"),
            description,
            text_input("summary", "What happened."),
            Action::Handoff(None),
        )
    }

    /// Whether it must wait for the reads, and run alone.
    pub(super) fn may_write(&self) -> bool {
        match &self.action {
            Action::Function(_) => self.writes,
            Action::Delegate(agent) | Action::Typed(agent) => {
                agent.tools.iter().any(Tool::may_write)
            }
            Action::Handoff(_) => true,
        }
    }

    pub(super) fn check(&self, arguments: &Value) -> Result<(), String> {
        let compile = || {
            jsonschema::validator_for(&self.definition.parameters)
                .map_err(|error| format!("the tool's schema is broken: {error}"))
        };
        let faults = self
            .validator
            .get_or_init(compile)
            .as_ref()
            .map_err(String::clone)?
            .iter_errors(arguments)
            .take(5);
        let faults: Vec<_> = faults
            .map(|fault| {
                format!("{} {fault}", fault.instance_path())
                    .trim()
                    .to_owned()
            })
            .collect();
        match () {
            _ if !arguments.is_object() => Err("they must be a JSON object".into()),
            _ if faults.is_empty() => Ok(()),
            _ => Err(faults.join("; ")),
        }
    }
}

pub fn typed_instructions() -> String {
    format!(
        "Your inputs come as JSON. Nobody can answer questions. Reply with one JSON object alone, valid under this schema:\n{}",
        response_schema()
    )
}

/// A result that breaks the schema is passed on at low confidence, as it may still be right.
pub(super) fn typed_result(reply: &str) -> Result<String, String> {
    static SCHEMA: OnceLock<Option<jsonschema::Validator>> = OnceLock::new();
    let unfenced = reply.trim().trim_start_matches("```json").trim_matches('`');
    let mut result: Value = serde_json::from_str(unfenced).unwrap_or_else(|_| json!(reply));
    if let Some(Value::String(confidence)) = result.get_mut("confidence") {
        confidence.make_ascii_lowercase();
    }
    let is_blank = |value: &Value| {
        value.is_null()
            || *value == json!({})
            || value.as_str().is_some_and(|text| text.trim().is_empty())
    };
    if is_blank(result.get("conclusion").unwrap_or(&result)) {
        return Err("the specialist returned no conclusion.".into());
    } else if !SCHEMA
        .get_or_init(|| jsonschema::validator_for(&response_schema()).ok())
        .as_ref()
        .is_some_and(|schema| schema.is_valid(&result))
    {
        let caveat = "This did not follow the response schema, so what it did and what it checked are unknown.";
        result = json!({"conclusion": reply, "evidence": [], "actions_taken": [], "confidence": "low", "caveats": [caveat]});
    }
    Ok(result.to_string())
}
