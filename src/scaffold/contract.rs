//! What a specialist takes and gives as a tool. Schemas are flat, all-required and free of unions,
//! which both vendors' strict modes accept.

use serde_json::{Map, Value, json};

use crate::audit::profile::Input;
use crate::change::MergedAgent;
use crate::words::{one_line, shortened, slug};

/// The input of a tool whose own inputs are unknown, since it has to be told something.
pub const QUESTION: &str = "question";
pub const QUESTION_DESCRIPTION: &str = "What to find out.";

/// The schema of the result that every such tool gives.
pub fn response_schema() -> Value {
    let mut fields = Map::new();
    let mut add = |name: &str, schema: Value| fields.insert(name.into(), schema);
    add("conclusion", text("The answer, in a few sentences."));
    add(
        "evidence",
        texts("The facts that it rests on, each with its source."),
    );
    add(
        "actions_taken",
        texts("Everything that was changed. Empty if nothing was."),
    );
    add(
        "confidence",
        json!({"type": "string", "enum": ["high", "medium", "low"]}),
    );
    add(
        "caveats",
        texts("What could not be checked, and what the caller must not assume."),
    );
    closed_object(fields)
}

/// The schema of a tool that takes these inputs, or a question if there are none.
pub fn input_schema(inputs: &[Input]) -> Value {
    let mut fields = Map::new();
    for input in inputs {
        let description = format!("Passed on to {}.", input.tool);
        let schema = json!({"type": input.kind, "description": description});
        fields.insert(input.name.clone(), schema);
    }
    if inputs.is_empty() {
        fields.insert(QUESTION.into(), text(QUESTION_DESCRIPTION));
    }
    closed_object(fields)
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn texts(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}

fn closed_object(properties: Map<String, Value>) -> Value {
    json!({
        "type": "object",
        "required": properties.keys().collect::<Vec<_>>(),
        "properties": properties,
        "additionalProperties": false,
    })
}

/// A name within both vendors' limits on a tool's name.
pub fn tool_name(name: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if (1..=64).contains(&name.len()) && name.chars().all(is_allowed) {
        name.into()
    } else {
        slug(name).replace('-', "_")
    }
}

/// The front matter of a `SKILL.md`, as the Agent Skills specification has it. `name` is a slug,
/// and its folder's name.
pub fn skill_header(name: &str, purpose: &str, topic: &str) -> String {
    let purpose = if purpose.trim().is_empty() {
        &format!("The steps and rules that {topic} followed.")
    } else {
        purpose
    };
    let purpose = shortened(&one_line(purpose), 800);
    let topic = shortened(topic, 150);
    let description = format!("{purpose} Load it before you act on a request about {topic}.");
    // JSON's quoting is valid YAML, and keeps a name such as `no` or `2024` text.
    let description = json!(description.trim());
    let is_plain = name.len() > 5 && name.starts_with(char::is_alphabetic);
    let name = if is_plain {
        name.into()
    } else {
        json!(name).to_string()
    };
    format!("---\nname: {name}\ndescription: {description}\n---\n")
}

/// One way in which an input can go wrong.
struct Case {
    name: &'static str,
    tag: &'static str,
    turns: Vec<String>,
    expected: String,
}

fn cases(agent: &MergedAgent, input: &str) -> [Case; 3] {
    let without = format!("TODO: a request for {agent} that leaves {input} out");
    let invalid = format!("TODO: a request for {agent} with an invalid {input}");
    [
        Case {
            name: "missing",
            tag: "unhappy-path",
            turns: vec![without.clone()],
            expected: format!("TODO: it asks for {input}, and invents none"),
        },
        Case {
            name: "late",
            tag: "lost-thread",
            turns: vec![without, format!("TODO: the user gives {input}")],
            expected: "TODO: the right answer".into(),
        },
        Case {
            name: "invalid",
            tag: "unhappy-path",
            turns: vec![invalid],
            expected: "TODO: it says what is wrong".into(),
        },
    ]
}

/// Three drafts of tasks for each input: it is missing, comes late, or is invalid.
pub fn draft_tasks(agent: &MergedAgent, inputs: &[Input]) -> Vec<Value> {
    let mut names: Vec<_> = inputs.iter().map(|input| input.name.as_str()).collect();
    if names.is_empty() {
        names.push(QUESTION);
    }
    let mut tasks = Vec::new();
    for input in names {
        for case in cases(agent, input) {
            tasks.push(json!({
                "id": slug(&format!("{agent} {input} {}", case.name)),
                "draft": true,
                "tags": [agent.to_string(), case.tag],
                "turns": case.turns,
                "checks": {"answer_includes": [case.expected], "only_expected_writes": true},
            }));
        }
    }
    tasks
}
