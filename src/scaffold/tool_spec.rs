//! The tools that a change adds, and any tool in the shape that a vendor's API takes.

use serde_json::{Value, json};

use super::contract;
use super::work::{Step, Work};
use crate::audit::profile::Input;
use crate::change::MergedAgent;
use crate::recording::ToolDefinition;
use crate::trace::ModelApi;

/// A tool as `api` takes it. For an unknown one, it is a name, a description and parameters.
pub fn spec(tool: &ToolDefinition, api: Option<ModelApi>) -> Value {
    let ToolDefinition {
        name, description, ..
    } = tool;
    let schema = match &tool.parameters {
        Value::Null => &json!({"type": "object", "properties": {}}),
        known => known,
    };
    let with =
        |key: &str, schema: &Value| json!({"name": name, "description": description, key: schema});
    match api {
        None => with("parameters", schema),
        Some(ModelApi::OpenaiChat) => {
            json!({"type": "function", "function": with("parameters", schema)})
        }
        Some(ModelApi::OpenaiResponses) => {
            json!({"type": "function", "name": name, "description": description, "parameters": schema})
        }
        Some(ModelApi::Anthropic) => with("input_schema", schema),
        Some(ModelApi::Gemini) => with("parametersJsonSchema", schema),
        Some(ModelApi::Bedrock) => {
            json!({"toolSpec": with("inputSchema", &json!({"json": schema}))})
        }
    }
}

/// As `spec`, for a schema that strict modes accept.
pub fn strict_spec(tool: &ToolDefinition, api: ModelApi) -> Value {
    let mut spec = spec(tool, Some(api));
    match api {
        ModelApi::OpenaiChat => spec["function"]["strict"] = true.into(),
        ModelApi::OpenaiResponses | ModelApi::Anthropic => spec["strict"] = true.into(),
        ModelApi::Gemini | ModelApi::Bedrock => {}
    }
    spec
}

/// The inputs that the tools of a step's agents took from their briefs, each once.
pub fn inputs_of(step: &Step, work: &Work) -> Vec<Input> {
    let members = step.members.iter();
    let mut inputs = Vec::from_iter(members.flat_map(|agent| work.material(agent).inputs.clone()));
    inputs.sort_by(|a, b| a.name.cmp(&b.name));
    inputs.dedup_by(|a, b| a.name == b.name);
    inputs
}

/// The tool that an as-tool change makes of its agent.
pub fn typed_tool(step: &Step, work: &Work) -> ToolDefinition {
    let agent = MergedAgent::of(step.members.iter().copied());
    let mut description = work.purpose(&step.members);
    if description.is_empty() {
        description = format!("Asks {agent}, and returns one structured result.");
    }
    ToolDefinition {
        name: contract::tool_name(&agent.to_string()),
        description,
        parameters: contract::input_schema(&inputs_of(step, work)),
    }
}

/// What the agent that a merge makes is called.
pub fn merged_name(step: &Step) -> String {
    contract::tool_name(&step.members.join("_"))
}

/// The tool that `load_skill.py` and `load_skill.ts` implement.
pub fn load_skill() -> ToolDefinition {
    ToolDefinition {
        name: "load_skill".into(),
        description: "Returns the steps and rules of a skill.".into(),
        parameters: json!({
            "type": "object",
            "properties": {"name": {"type": "string", "description": "The skill's name."}},
            "required": ["name"],
            "additionalProperties": false,
        }),
    }
}
