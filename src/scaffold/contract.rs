//! What a specialist takes and gives as a tool. Schemas are flat, all-required and free of unions,
//! which both vendors' strict modes accept.

use serde_json::{Map, Value, json};

use crate::audit::profile::Input;
use crate::words::{one_line, shortened, slug};

/// The input of a tool whose own are unknown, since it has to be told something.
pub const QUESTION: (&str, &str) = ("question", "What to find out.");

pub fn response_schema() -> Value {
    let list = |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
    closed_object(Map::from_iter([
        (
            "conclusion".into(),
            json!({"type": "string", "description": "The answer, in a few sentences."}),
        ),
        (
            "evidence".into(),
            list("The facts that it rests on, each with its source."),
        ),
        (
            "actions_taken".into(),
            list("Everything that was changed. Empty if nothing was."),
        ),
        (
            "confidence".into(),
            json!({"type": "string", "enum": ["high", "medium", "low"]}),
        ),
        (
            "caveats".into(),
            list("What could not be checked, and what the caller must not assume."),
        ),
    ]))
}

fn closed_object(properties: Map<String, Value>) -> Value {
    json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties, "additionalProperties": false})
}

pub fn input_schema(inputs: &[Input]) -> Value {
    let typed = |input: &Input| {
        (
            input.name.clone(),
            json!({"type": input.kind, "description": format!("Passed on to {}.", input.tool)}),
        )
    };
    let question = inputs.is_empty().then(|| {
        (
            QUESTION.0.into(),
            json!({"type": "string", "description": QUESTION.1}),
        )
    });
    closed_object(inputs.iter().map(typed).chain(question).collect())
}

/// Within both vendors' limits on a tool's name.
pub fn tool_name(name: &str) -> String {
    let is_allowed = (1..=64).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_allowed {
        name.into()
    } else {
        slug(name).replace('-', "_")
    }
}

/// The front matter of a `SKILL.md`, as the Agent Skills specification has it. `name` is a slug, and its folder's name.
pub fn skill_header(name: &str, what_it_does: &str, topic: &str) -> String {
    let what_it_does = if what_it_does.trim().is_empty() {
        &format!("The steps and rules that {topic} followed.")
    } else {
        what_it_does
    };
    let what_it_does = shortened(&one_line(what_it_does), 800);
    let description = format!(
        "{what_it_does} Load it before you act on a request about {}.",
        shortened(topic, 150)
    );
    // JSON's quoting is valid YAML, and keeps a name such as `no` or `2024` text.
    let is_plain = name.len() > 5 && name.starts_with(char::is_alphabetic);
    format!(
        "---\nname: {}\ndescription: {}\n---\n",
        if is_plain {
            name.into()
        } else {
            json!(name).to_string()
        },
        json!(description.trim())
    )
}

/// Three drafts for each input: it is missing, comes late, or is invalid.
pub fn draft_tasks(agent: &str, inputs: &[Input]) -> Vec<Value> {
    let names = inputs
        .iter()
        .map(|input| &*input.name)
        .chain(inputs.is_empty().then_some(QUESTION.0));
    let drafts = names.flat_map(|name| {
        let without = format!("TODO: a request for {agent} that leaves {name} out");
        let cases = [
            ("missing", vec![without.clone()], format!("TODO: it asks for {name}, and invents none")),
            ("late", vec![without, format!("TODO: the user gives {name}")], "TODO: the right answer".into()),
            ("invalid", vec![format!("TODO: a request for {agent} with an invalid {name}")], "TODO: it says what is wrong".into()),
        ];
        cases.map(|(case, turns, expected)| {
            let checks = json!({"answer_includes": [expected], "only_expected_writes": true});
            let tag = if case == "late" { "lost-thread" } else { "unhappy-path" };
            json!({"id": slug(&format!("{agent} {name} {case}")), "draft": true, "tags": [agent, tag], "turns": turns, "checks": checks})
        })
    });
    drafts.collect()
}
