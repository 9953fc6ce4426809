//! A specialist that takes typed inputs and returns one structured result.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::scaffold::contract::response_schema;

const CAVEAT: &str =
    "This did not follow the response schema, so what it did and what it checked are unknown.";

/// What the prompt of such a specialist ends with.
pub fn typed_instructions() -> String {
    format!(
        "Your inputs come as JSON. Nobody can answer questions. \
         Reply with one JSON object alone, valid under this schema:\n{}",
        response_schema()
    )
}

/// The result that its caller gets. An answer that breaks the schema is passed on at low
/// confidence, as it may still be right.
pub fn typed_result(answer: &str) -> Result<String, String> {
    let unfenced = answer
        .trim()
        .trim_start_matches("```json")
        .trim_matches('`');
    let mut result: Value = serde_json::from_str(unfenced).unwrap_or_else(|_| json!(answer));
    if let Some(Value::String(confidence)) = result.get_mut("confidence") {
        confidence.make_ascii_lowercase();
    }
    if is_blank(result.get("conclusion").unwrap_or(&result)) {
        return Err("the specialist returned no conclusion.".into());
    }
    if !follows_schema(&result) {
        result = json!({
            "conclusion": answer,
            "evidence": [],
            "actions_taken": [],
            "confidence": "low",
            "caveats": [CAVEAT],
        });
    }
    Ok(result.to_string())
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(fields) => fields.is_empty(),
        Value::String(text) => text.trim().is_empty(),
        _ => false,
    }
}

fn follows_schema(result: &Value) -> bool {
    static SCHEMA: LazyLock<Option<Validator>> =
        LazyLock::new(|| jsonschema::validator_for(&response_schema()).ok());
    SCHEMA
        .as_ref()
        .is_some_and(|schema| schema.is_valid(result))
}
