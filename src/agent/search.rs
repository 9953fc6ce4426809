//! Tool search. A found tool is called through a second fixed tool, since a conversation's tool
//! list must not change.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::model::Call;
use super::tool::{Tool, text_input};
use crate::audit::wording::words;
use crate::recording::ToolDefinition;

const SEARCH_TOOLS: &str = "search_tools";
const USE_TOOL: &str = "use_tool";
const MOST_FOUND: usize = 5;

/// The tool that searches among the `deferred` ones.
pub fn search_tool<'a>(deferred: Vec<ToolDefinition>) -> Tool<'a> {
    let description =
        format!("Finds further tools, which are rarely needed. Call one through {USE_TOOL}.");
    let parameters = text_input("query", "Words for what the tool should do.");
    Tool::reading(SEARCH_TOOLS, &description, parameters, move |arguments| {
        Ok(search(
            &deferred,
            arguments["query"].as_str().unwrap_or_default(),
        ))
    })
}

fn search(tools: &[ToolDefinition], query: &str) -> String {
    let mut query = words(query);
    query.retain(|word| word.len() > 2);
    let hits = |tool: &ToolDefinition| {
        let own = words(&format!("{} {}", tool.name, tool.description));
        let is_hit = |word: &&String| own.iter().any(|own| own.starts_with(*word));
        query.iter().filter(is_hit).count()
    };
    let mut found: Vec<_> = tools.iter().filter(|tool| hits(tool) > 0).collect();
    if found.is_empty() {
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        return format!("Nothing matches. The tools are: {}.", names.join(", "));
    }
    found.sort_by_cached_key(|tool| Reverse(hits(tool)));
    found.truncate(MOST_FOUND);
    json!(found).to_string()
}

/// The tool through which a found one is called.
pub fn use_tool() -> ToolDefinition {
    ToolDefinition {
        name: USE_TOOL.into(),
        description: format!("Calls a tool that {SEARCH_TOOLS} found."),
        parameters: json!({
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
            "required": ["name", "arguments"],
        }),
    }
}

/// The call inside a call of `use_tool`, so that it meets the same checks and gate as any other.
pub fn unwrapped(call: &Call) -> Call {
    if call.name != USE_TOOL {
        return call.clone();
    }
    let id = call.id.clone();
    let outer = call.readable_arguments();
    let Some(name) = outer.get("name").and_then(Value::as_str) else {
        return Call {
            id,
            name: SEARCH_TOOLS.into(),
            arguments: Err(format!("`{USE_TOOL}` needs a `name` and `arguments`")),
        };
    };
    Call {
        id,
        name: name.into(),
        arguments: Ok(outer.get("arguments").cloned().unwrap_or(json!({}))),
    }
}
