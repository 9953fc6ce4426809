//! Tool search. A found tool is called through a second fixed tool, since a conversation's tool list must not change.

use serde_json::{Value, json};

use super::model::Call;
use super::tool::{Tool, text_input};
use crate::audit::wording::words;
use crate::recording::ToolDefinition;

const USE_TOOL: &str = "use_tool";
const MOST_FOUND: usize = 5;

pub fn search_tool<'a>(deferred: Vec<ToolDefinition>) -> Tool<'a> {
    let description =
        format!("Finds further tools, which are rarely needed. Call one through {USE_TOOL}.");
    Tool::reading(
        "search_tools",
        &description,
        text_input("query", "Words for what the tool should do."),
        move |arguments| {
            let query = words(arguments["query"].as_str().unwrap_or_default());
            let hits = |tool: &ToolDefinition| {
                let own = words(&format!("{} {}", tool.name, tool.description));
                query
                    .iter()
                    .filter(|word| word.len() > 2 && own.iter().any(|own| own.starts_with(&**word)))
                    .count()
            };
            let mut found: Vec<_> = deferred.iter().filter(|tool| hits(tool) > 0).collect();
            found.sort_by_cached_key(|tool| std::cmp::Reverse(hits(tool)));
            let names = || {
                deferred
                    .iter()
                    .map(|tool| &*tool.name)
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            Ok(if found.is_empty() {
                format!("Nothing matches. The tools are: {}.", names())
            } else {
                json!(found[..found.len().min(MOST_FOUND)]).to_string()
            })
        },
    )
}

pub fn use_tool() -> ToolDefinition {
    let parameters = json!({"type": "object", "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}}, "required": ["name", "arguments"]});
    ToolDefinition {
        name: USE_TOOL.into(),
        description: "Calls a tool that search_tools found.".into(),
        parameters,
    }
}

/// The call inside a call of `use_tool`, so that it meets the same checks and the same gate as any other.
pub fn unwrapped(call: &Call) -> Call {
    match call
        .arguments
        .as_ref()
        .ok()
        .and_then(|outer| Some((outer["name"].as_str()?, outer.get("arguments"))))
    {
        Some((name, arguments)) if call.name == USE_TOOL => Call {
            id: call.id.clone(),
            name: name.into(),
            arguments: Ok(arguments
                .cloned()
                .unwrap_or(Value::Object(Default::default()))),
        },
        None if call.name == USE_TOOL => Call {
            name: "search_tools".into(),
            arguments: Err("`use_tool` needs a `name` and `arguments`".into()),
            ..call.clone()
        },
        _ => call.clone(),
    }
}
