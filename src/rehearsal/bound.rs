//! The arguments that an app adds to a model's calls, such as who is signed in.

use super::cases::Case;
use crate::agent::system::Declaration;
use crate::scaffold::contract::tool_name;

/// `declaration` with those arguments among each tool's `free_text`, as no played call has them.
///
/// One shows in a recorded call that succeeded although the schema forbids it. This is only for matching calls within
/// one conversation: between conversations, such an argument is what tells customers apart.
pub fn ignoring_bound_arguments(declaration: &Declaration, cases: &[Case]) -> Declaration {
    let mut declaration = declaration.clone();
    let conversations = cases.chunk_by(|a, b| a.conversation == b.conversation);
    let runs = conversations.flat_map(|cases| cases[0].recording.runs());
    for step in runs.flat_map(|run| run.own_tool_steps()) {
        let Some(tool) = declaration.tools.get_mut(&tool_name(&step.name)) else {
            continue;
        };
        let schema = tool.parameters();
        if step.failed || schema["additionalProperties"] != false {
            continue;
        }
        for (name, _) in step.arguments.reveal().as_object().into_iter().flatten() {
            if schema["properties"].get(name).is_none() && !tool.free_text.contains(name) {
                tool.free_text.push(name.clone());
            }
        }
    }
    declaration
}
