//! Tells the variants in one results file apart.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::config::BASELINE;
use crate::words::{list, one_line, shortened};

/// One prompt on one provider.
#[derive(Clone)]
pub struct Column {
    /// Its provider or its prompt, if that tells it from the others, and else its number.
    pub name: String,
    place: Place,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    index: u64,
    /// Old files number the prompts alone.
    provider: String,
}

impl Place {
    fn of(entry: &Value) -> Self {
        let provider = &entry["provider"];
        let label = provider["label"].as_str().filter(|label| !label.is_empty());
        Place {
            index: entry["promptIdx"].as_u64().unwrap_or_default(),
            provider: label.or(provider["id"].as_str()).unwrap_or_default().into(),
        }
    }
}

impl Column {
    pub fn holds(&self, entry: &Value) -> bool {
        Place::of(entry) == self.place
    }
}

/// The column with this name or number. Without one, it is the only column, or the one called `baseline`.
pub fn choose(entries: &[&Value], wanted: Option<&str>) -> Result<Column> {
    let mut prompts = BTreeMap::new();
    for entry in entries {
        let prompt = entry["prompt"]["label"].as_str().unwrap_or_default();
        prompts.insert(Place::of(entry), prompt);
    }
    let mut choices = Vec::new();
    for (number, (place, prompt)) in (1..).zip(&prompts) {
        let on_provider = prompts
            .keys()
            .filter(|other| other.provider == place.provider);
        let with_prompt = prompts.values().filter(|other| *other == prompt);
        let number = format!("{number}");
        let name = if on_provider.count() == 1 {
            &place.provider
        } else if with_prompt.count() == 1 {
            *prompt
        } else {
            &number
        };
        let is_wanted = match wanted {
            Some(wanted) => wanted == name || wanted == number,
            None => prompts.len() == 1 || name == BASELINE,
        };
        if is_wanted {
            return Ok(Column {
                name: shortened(&one_line(name), 40),
                place: place.clone(),
            });
        }
        let prompt = shortened(&one_line(prompt), 40);
        choices.push(format!(
            "{number} is {} with the prompt \"{prompt}\"",
            place.provider
        ));
    }
    let fault = match wanted {
        Some(wanted) => format!("no one provider or prompt is called {wanted}"),
        None => "it holds several providers or prompts".into(),
    };
    bail!(
        "{fault}. Name one by its label or number after the file, as in `onefold compare FILE 1 2`, \
         `onefold compare OLD#1 NEW#1` or `onefold coverage TRACES FILE 1`: {}",
        list(&choices, 12)
    )
}
