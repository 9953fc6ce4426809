//! The text that a model reads for the result of an MCP tool.

use serde_json::{Value, json};

/// All that a result says. Images, audio and other bytes are only named.
pub fn text_of(result: &Value) -> String {
    let parts = result["content"].as_array().into_iter().flatten();
    let mut texts = Vec::from_iter(parts.map(text_of_part));
    texts.retain(|text| !text.is_empty());
    let structured = &result["structuredContent"];
    if !structured.is_null() && !is_said_in(structured, &texts) {
        texts.push(structured.to_string());
    }
    texts.join("\n")
}

fn text_of_part(part: &Value) -> String {
    match part["type"].as_str().unwrap_or_default() {
        "text" => part["text"].as_str().unwrap_or_default().into(),
        "resource_link" => format!("[link: {}]", label(part)),
        "resource" => {
            let resource = &part["resource"];
            match resource["text"].as_str() {
                Some(text) => format!("[resource: {}]\n{text}", label(resource)),
                None => format!("[resource, not shown: {}]", label(resource)),
            }
        }
        kind => format!("[{kind}, not shown: {}]", label(part)),
    }
}

fn label(part: &Value) -> String {
    let facts = ["uri", "name", "description", "mimeType"];
    Vec::from_iter(facts.iter().filter_map(|fact| part[fact].as_str())).join(", ")
}

/// Servers are told to repeat structured content as text, and a second copy would be paid for on every later call.
fn is_said_in(structured: &Value, texts: &[String]) -> bool {
    let says = |text: &String, value: &Value| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|said| said == *value)
    };
    let is_said = |value: &Value| texts.iter().any(|text| says(text, value));
    if is_said(structured) {
        return true;
    }
    // The Python SDK wraps what is no object, and writes a list as a text for each item.
    let wrapped = &structured["result"];
    let is_listed = |items: &Vec<Value>| !items.is_empty() && items.iter().all(is_said);
    *structured == json!({"result": wrapped})
        && (is_said(wrapped) || wrapped.as_array().is_some_and(is_listed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structured_content_is_added_unless_the_text_repeats_it() {
        for (texts, structured, expected) in [
            (vec!["Found 1."], json!({"id": 7}), "Found 1.\n{\"id\":7}"),
            (vec!["{ \"id\": 7 }"], json!({"id": 7}), "{ \"id\": 7 }"),
            (vec!["7"], json!({"result": "7"}), "7"),
            (vec!["a", "2"], json!({"result": ["a", 2]}), "a\n2"),
            (
                vec!["a"],
                json!({"result": "a", "id": 7}),
                "a\n{\"result\":\"a\",\"id\":7}",
            ),
            (vec![], json!({"result": []}), "{\"result\":[]}"),
        ] {
            let content = Vec::from_iter(
                texts
                    .iter()
                    .map(|text| json!({"type": "text", "text": text})),
            );
            let result = json!({"content": content, "structuredContent": structured});
            assert_eq!(text_of(&result), expected);
        }
    }
}
