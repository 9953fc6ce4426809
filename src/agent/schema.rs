//! Puts a tool's schema in a form that model APIs accept, since one that they refuse fails every request.
//!
//! Only the model sees this form. Its arguments are checked against the original.

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

const ALTERNATIVES: [&str; 2] = ["anyOf", "oneOf"];
const REFUSED_AT_THE_TOP: [&str; 7] = ["anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const"];
/// The keywords that hold a schema, or a list of them.
const HOLD_SCHEMAS: [&str; 11] = [
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];
const HOLD_NAMED_SCHEMAS: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];

/// The schema to offer for a tool. One that the APIs accept comes back as it is.
pub fn acceptable(original: &Value) -> Value {
    let mut top = original.as_object().cloned().unwrap_or_default();
    top.retain(|keyword, _| !REFUSED_AT_THE_TOP.contains(&keyword.as_str()));
    let arguments = Arguments::of(original, original, &mut Vec::new());
    top.insert("type".into(), "object".into());
    arguments.write_into(&mut top);

    let mut schema = Value::Object(top);
    visit(&mut schema, &mut complete);
    restore_lost_targets(&mut schema, original);
    schema
}

/// The arguments that a schema takes, through all its references and combinations.
#[derive(Default)]
struct Arguments {
    properties: Schema,
    required: Vec<Value>,
    /// What one object cannot say, in sentences for the model.
    rules: Vec<String>,
}

impl Arguments {
    /// `followed` holds the references that led here, as they may go in a circle.
    fn of<'a>(schema: &'a Value, root: &'a Value, followed: &mut Vec<&'a str>) -> Self {
        let mut all = Arguments {
            properties: schema["properties"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
            required: items(&schema["required"]).to_vec(),
            rules: Vec::new(),
        };
        if let Some(reference) = schema["$ref"].as_str()
            && !followed.contains(&reference)
            && let Some(target) = target_of(reference, root)
        {
            followed.push(reference);
            all.add(Arguments::of(target, root, followed));
            followed.pop();
        }
        for part in items(&schema["allOf"]) {
            all.add(Arguments::of(part, root, followed));
        }
        for keyword in ALTERNATIVES {
            let forms = items(&schema[keyword]).iter();
            let objects =
                forms.filter(|form| form["type"].is_null() || has_type(&form["type"], "object"));
            let forms = objects.map(|form| Arguments::of(form, root, followed));
            all.add(Arguments::of_any(forms.collect()));
        }
        all
    }

    /// Takes the arguments of every form, and requires those that all of them require.
    fn of_any(forms: Vec<Arguments>) -> Self {
        let mut any = Arguments::default();
        let mut choices = indexmap::IndexMap::<&String, Vec<Value>>::new();
        for form in &forms {
            for (name, property) in &form.properties {
                add_new(choices.entry(name).or_default(), property.clone());
            }
            for name in &form.required {
                if forms.iter().all(|other| other.required.contains(name)) {
                    add_new(&mut any.required, name.clone());
                }
            }
        }
        for (name, schemas) in choices {
            any.properties.insert(name.clone(), any_of(schemas));
        }
        if forms
            .iter()
            .all(|form| form.required.len() > any.required.len())
            && !forms.is_empty()
        {
            let sets = Vec::from_iter(forms.iter().map(|form| json!(form.required).to_string()));
            any.rules.push(format!(
                "Give one of these sets of arguments: {}.",
                sets.join(" or ")
            ));
        }
        any
    }

    /// Adds what must hold as well.
    fn add(&mut self, more: Arguments) {
        for (name, property) in more.properties {
            match (self.properties.get_mut(&name), property) {
                (Some(Value::Object(known)), Value::Object(keywords)) => {
                    for (keyword, value) in keywords {
                        known.entry(keyword).or_insert(value);
                    }
                }
                (_, property) => _ = self.properties.insert(name, property),
            }
        }
        for name in more.required {
            add_new(&mut self.required, name);
        }
        self.rules.extend(more.rules);
    }

    fn write_into(mut self, top: &mut Schema) {
        top.insert("properties".into(), self.properties.into());
        if !self.required.is_empty() {
            top.insert("required".into(), self.required.into());
        }
        if !self.rules.is_empty() {
            if let Some(Value::String(description)) = top.get("description") {
                self.rules.insert(0, description.clone());
            }
            top.insert("description".into(), self.rules.join(" ").into());
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn add_new(list: &mut Vec<Value>, value: Value) {
    if !list.contains(&value) {
        list.push(value);
    }
}

fn any_of(schemas: Vec<Value>) -> Value {
    match &schemas[..] {
        [only] => only.clone(),
        _ => json!({"anyOf": schemas}),
    }
}

fn has_type(types: &Value, wanted: &str) -> bool {
    types == wanted || items(types).iter().any(|own| own == wanted)
}

fn target_of<'a>(reference: &str, root: &'a Value) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#')?)
}

/// Calls `work` on a schema, and then on each one inside it. Examples and defaults are no schemas.
fn visit(schema: &mut Value, work: &mut impl FnMut(&mut Schema)) {
    let schema = match schema {
        Value::Array(list) => return list.iter_mut().for_each(|inner| visit(inner, work)),
        Value::Object(schema) => schema,
        _ => return,
    };
    work(schema);
    for (keyword, value) in schema {
        if HOLD_SCHEMAS.contains(&keyword.as_str()) {
            visit(value, work);
        } else if HOLD_NAMED_SCHEMAS.contains(&keyword.as_str())
            && let Value::Object(named) = value
        {
            named.values_mut().for_each(|inner| visit(inner, work));
        }
    }
}

/// Gives an object its `properties`, and an array one schema for its `items`.
fn complete(schema: &mut Schema) {
    let types = schema.get("type").cloned().unwrap_or_default();
    if has_type(&types, "object") && !schema.contains_key("properties") {
        schema.insert("properties".into(), json!({}));
        // Without this, some servers let the model write only an empty object.
        schema.entry("additionalProperties").or_insert(true.into());
    }
    let stated = schema.get("items").unwrap_or(&Value::Null);
    let is_described = stated.as_object().is_some_and(|own| !own.is_empty());
    if !has_type(&types, "array") || is_described {
        return;
    }
    let mut kinds = Vec::new();
    for position in items(schema.get("prefixItems").unwrap_or(stated)) {
        add_new(&mut kinds, position.clone());
    }
    if kinds.is_empty() {
        // Gemini takes an empty schema for a missing one.
        let types = ["string", "number", "boolean", "object"];
        kinds.extend(types.map(|name| json!({"type": name})));
    }
    schema.insert("items".into(), any_of(kinds));
}

/// Copies into `$defs` each part of the original that is gone, and that a reference still needs.
fn restore_lost_targets(schema: &mut Value, original: &Value) {
    let mut restored = indexmap::IndexSet::new();
    loop {
        let known = restored.len();
        let before = schema.clone();
        visit(schema, &mut |inner| {
            if let Some(Value::String(reference)) = inner.get_mut("$ref")
                && target_of(reference, &before).is_none()
                && target_of(reference, original).is_some()
            {
                let (number, _) = restored.insert_full(reference.clone());
                *reference = format!("#/$defs/restored{number}");
            }
        });
        if restored.len() == known {
            return;
        }
        if !schema["$defs"].is_object() {
            schema["$defs"] = json!({});
        }
        for (number, reference) in restored.iter().enumerate().skip(known) {
            let mut target = target_of(reference, original).cloned().unwrap_or_default();
            visit(&mut target, &mut complete);
            schema["$defs"][format!("restored{number}")] = target;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_that_is_accepted_stays_as_it_is() {
        let schema = json!({
            "properties": {
                "type": {"anyOf": [{"$ref": "#/$defs/Kind"}, {"type": "null"}]},
                "tags": {"type": "array", "items": {"type": "string"}, "default": {"type": "array"}},
            },
            "required": ["tags"],
            "type": "object",
            "$defs": {"Kind": {"enum": ["a", "b"]}},
        });
        assert_eq!(acceptable(&schema).to_string(), schema.to_string());
    }

    #[test]
    fn alternatives_become_one_object_that_says_what_goes_together() {
        let form = |kind: &str, key: &str| {
            let properties = json!({"by": {"const": kind}, key: {"type": "string"}});
            json!({"type": "object", "properties": properties, "required": ["by", key]})
        };
        let schema = json!({
            "oneOf": [{"$ref": "#/$defs/Id"}, form("mail", "address"), {"type": "null"}],
            "$defs": {"Id": form("id", "number")},
        });
        let offered = acceptable(&schema);
        assert_eq!(
            offered["properties"],
            json!({
                "by": {"anyOf": [{"const": "id"}, {"const": "mail"}]},
                "number": {"type": "string"},
                "address": {"type": "string"},
            })
        );
        assert_eq!(offered["required"], json!(["by"]));
        assert_eq!(
            offered["description"],
            r#"Give one of these sets of arguments: ["by","number"] or ["by","address"]."#
        );
    }

    #[test]
    fn a_reference_into_a_part_that_is_gone_still_leads_there() {
        let node = json!({"type": "object", "properties": {"next": {"$ref": "#/allOf/0/properties/head"}}});
        let offered =
            acceptable(&json!({"allOf": [{"properties": {"head": node}}, {"$ref": "#"}]}));
        let validator = jsonschema::validator_for(&offered).unwrap();
        assert!(validator.is_valid(&json!({"head": {"next": {"next": {}}}})));
        assert!(!validator.is_valid(&json!({"head": {"next": {"next": 1}}})));
    }

    fn random_schema(random: &mut fastrand::Rng, depth: u8) -> Value {
        let kind = random.u8(..if depth == 0 { 4 } else { 10 });
        let name = ["a", "b", "items"][random.usize(..3)];
        let mut inner = || random_schema(random, depth - 1);
        match kind {
            0 => json!({"type": "string"}),
            1 => json!({"type": "object"}),
            2 => json!({"type": ["array", "null"]}),
            3 => json!({"$ref": "#/$defs/Shared"}),
            4 => json!({"type": "array", "prefixItems": [inner(), inner()]}),
            5 => json!({"type": "array", "items": inner()}),
            6 => json!({"type": "object", "properties": {name: inner()}, "required": [name]}),
            7 => json!({"anyOf": [inner(), inner()]}),
            8 => json!({"oneOf": [inner(), inner()]}),
            _ => json!({"allOf": [inner(), inner()]}),
        }
    }

    #[test]
    fn any_schema_becomes_a_valid_one_that_needs_no_more_change() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut schema = random_schema(&mut random, 3);
            schema["$defs"] =
                json!({"Shared": {"type": "object", "properties": {"a": {"type": "array"}}}});
            let mut offered = acceptable(&schema);
            assert_eq!(offered["type"], "object");
            assert!(REFUSED_AT_THE_TOP.iter().all(|key| offered[key].is_null()));
            assert!(jsonschema::validator_for(&offered).is_ok(), "{schema}");
            assert_eq!(acceptable(&offered), offered);
            visit(&mut offered, &mut |inner| {
                let types = inner.get("type").unwrap_or(&Value::Null);
                assert!(!has_type(types, "object") || inner["properties"].is_object());
                assert!(!has_type(types, "array") || inner["items"].is_object());
            });
        }
    }
}
