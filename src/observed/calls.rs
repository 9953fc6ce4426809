//! What a recorded tool call came to.

use serde_json::Value;

use crate::pattern::pattern;
use crate::recording::{Run, ToolKind, ToolStep, Turn};

/// The calls that a turn's agents made, without those that reach another agent.
pub fn own_calls(turn: &Turn) -> impl Iterator<Item = (&Run, &ToolStep)> {
    let steps = turn
        .steps()
        .into_iter()
        .filter_map(|(run, step)| Some((run, step.as_tool()?)));
    steps.filter(|(run, step)| run.agent.is_some() && step.kind == ToolKind::Own)
}

/// The result as a model was told it, if it was recorded.
pub fn result_text(step: &ToolStep) -> Option<String> {
    match step.result.reveal() {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        value => Some(value.to_string()),
    }
}

/// Many tools report a refusal in their result, and no span says that they failed. In doubt a call has succeeded, as
/// a write that is taken to have failed is asked of nobody.
pub fn has_failed(step: &ToolStep) -> bool {
    let says_so = pattern!(
        r#"(?ix) ^error(?: \s*[:!] | \ (?:executing|calling|running|while)\b )
           | ^an\ error\ occurred\b
           | ^\{\s*["']error["']\s*:\s*(?: ["']\w | \{\s*["'] | true )
           | ^\{\s*["'](?:ok|success)["']\s*:\s*false"#
    );
    step.failed || result_text(step).is_some_and(|text| says_so.is_match(text.trim_start()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::observed::samples::call;

    #[test]
    fn only_a_clear_refusal_is_a_failure() {
        let failed = |result| has_failed(&call("refund", json!({}), result));
        for result in [
            "Error: no seats",
            r#"{"error": "no seats"}"#,
            "{'ok': False}",
        ] {
            assert!(failed(result), "{result}");
        }
        for result in [
            "Error report filed",
            r#"{"error": "", "id": 7}"#,
            r#"{"error": null}"#,
        ] {
            assert!(!failed(result), "{result}");
        }
    }
}
