//! promptfoo's text and regex assertions as checks.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::spreadsheet::comma_separated;
use super::suite::Suite;
use super::variables::{Vars, fill};
use crate::eval::Checks;
use crate::eval::promptfoo::Test;
use crate::words::{one_line, shortened};

/// Checks ignore case unless they start with this.
const EXACT_CASE: &str = "(?-i)";

#[derive(Default)]
pub struct Conversion {
    pub checks: Checks,
    pub lost: Vec<Lost>,
}

/// An assertion that no check stands for.
pub struct Lost {
    pub assertion: String,
    pub reason: String,
}

pub fn convert(test: &Test, vars: &Vars, suite: &Suite) -> Conversion {
    let mut conversion = Conversion::default();
    let mut pending = Vec::from_iter(test.assert.iter().rev());
    while let Some(assertion) = pending.pop() {
        let is_plain_set = assertion["type"] == "assert-set" && assertion["threshold"].is_null();
        if is_plain_set && let Some(inner) = assertion["assert"].as_array() {
            pending.extend(inner.iter().rev());
            continue;
        }
        let assertion = suite.referred_to(assertion);
        if let Err(error) = add(assertion, test, vars, &mut conversion.checks) {
            conversion.lost.push(Lost {
                assertion: label(assertion),
                reason: format!("{error:#}"),
            });
        }
    }
    conversion
}

fn label(assertion: &Value) -> String {
    let label = match (assertion["type"].as_str(), &assertion["value"]) {
        (None, _) => assertion.to_string(),
        (Some(kind), Value::Null) => kind.into(),
        (Some(kind), Value::String(text)) => format!("{kind}: {text}"),
        (Some(kind), value) => format!("{kind}: {value}"),
    };
    shortened(&one_line(&label), 80)
}

fn add(assertion: &Value, test: &Test, vars: &Vars, checks: &mut Checks) -> Result<()> {
    let kind = assertion["type"].as_str().unwrap_or_default();
    let negated = kind.strip_prefix("not-");
    let pattern = pattern_of(negated.unwrap_or(kind), &assertion["value"], vars)?;
    let transforms = [
        &assertion["transform"],
        &test.options["transform"],
        &test.options["postprocess"],
    ];
    if transforms.iter().any(|transform| !transform.is_null()) {
        bail!("it looks at the output after a transform");
    }
    if assertion["weight"].as_f64() == Some(0.0) {
        bail!("its weight is 0, so it never fails");
    }
    if !test.threshold.is_null() {
        bail!("its test has a threshold, and so may pass without it");
    }
    if Checks::pattern(&pattern).is_err() {
        bail!("its regex is not one that checks can use");
    }
    match negated {
        Some(_) => checks.answer_excludes.push(pattern),
        None => checks.answer_includes.push(pattern),
    }
    Ok(())
}

/// The regex that matches where an assertion of this kind passes.
fn pattern_of(kind: &str, value: &Value, vars: &Vars) -> Result<String> {
    let literal = || Ok::<_, anyhow::Error>(escaped(&text_of(value, vars)?));
    let body = match kind {
        "regex" => text_of(value, vars)?,
        "contains" | "icontains" => literal()?,
        "starts-with" => format!(r"\A{}", literal()?),
        "equals" => format!(r"\A{}\Z", literal()?),
        "contains-any" | "icontains-any" => literals(value, vars)?.join("|"),
        "contains-all" | "icontains-all" => {
            let each = literals(value, vars)?.into_iter();
            let each = each.map(|literal| format!("(?=.*{literal})"));
            format!(r"(?s)\A{}", String::from_iter(each))
        }
        _ => bail!("it is no text or regex assertion"),
    };
    if kind.starts_with("icontains") {
        Ok(body)
    } else {
        Ok(format!("{EXACT_CASE}{body}"))
    }
}

fn escaped(text: &str) -> String {
    fancy_regex::escape(text).into_owned()
}

fn text_of(value: &Value, vars: &Vars) -> Result<String> {
    let text = match value {
        Value::Number(number) => number.to_string(),
        Value::String(text) if text.starts_with("file://") || text.starts_with("package:") => {
            bail!("its value comes from a file")
        }
        Value::String(text) => fill(text, vars)?,
        _ => bail!("its value is no text"),
    };
    if text.is_empty() {
        bail!("its value is empty");
    }
    Ok(text)
}

fn literals(value: &Value, vars: &Vars) -> Result<Vec<String>> {
    let items = match value.as_array() {
        Some(items) => items
            .iter()
            .map(|item| text_of(item, vars))
            .collect::<Result<_>>()?,
        None => comma_separated(&text_of(value, vars)?).context("its list cannot be read")?,
    };
    if items.is_empty() {
        bail!("its list is empty");
    }
    Ok(items.iter().map(|item| escaped(item)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_matches_exactly_where_its_assertion_passes() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut text = |longest: usize| {
            let length = random.usize(1..=longest);
            String::from_iter(
                (0..length).map(|_| random.choice(b"aAZ.\\(|").map(|own| *own as char).unwrap()),
            )
        };
        for _ in 0..40 {
            let [one, other] = [text(2), text(2)];
            let output = format!("{}\n{}", text(4), text(4));
            let both = json!([one, other]);
            for (kind, value, passes) in [
                ("contains", json!(one), output.contains(&one)),
                (
                    "icontains",
                    json!(one),
                    output.to_lowercase().contains(&one.to_lowercase()),
                ),
                ("starts-with", json!(one), output.starts_with(&one)),
                ("equals", json!(one), false),
                ("equals", json!(output), true),
                (
                    "contains-any",
                    both.clone(),
                    output.contains(&one) || output.contains(&other),
                ),
                (
                    "contains-all",
                    both,
                    output.contains(&one) && output.contains(&other),
                ),
            ] {
                let pattern = pattern_of(kind, &value, &Vars::new()).unwrap();
                assert_eq!(
                    Checks::finds(&pattern, &output),
                    passes,
                    "/{pattern}/ in {output}"
                );
            }
        }
    }
}
