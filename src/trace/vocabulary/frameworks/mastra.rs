//! Mastra's own shapes for a reply and for a subagent's result, in its storage and in OTLP alike.

use crate::trace::container::fields::message;
use crate::trace::source::value::node::Node;

/// The output of a step as a message. `None` for any other value.
pub fn reply(output: Node) -> Option<Node> {
    let output = output.open();
    let is_step = output.has_any(&["text", "toolCalls"]) && !output.has("role");
    is_step.then(|| message("assistant", output.get("text"), output.get("toolCalls")))
}

/// A subagent's result lists all that its tools returned, but its caller's model reads only the text.
pub fn tool_result(output: Node) -> Node {
    let opened = output.open();
    if opened.has_any(&["subAgentThreadId", "subAgentToolResults"]) {
        opened.get("text")
    } else {
        output
    }
}
