//! Reads a list of prices in the format of LiteLLM's `model_prices_and_context_window.json`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::config::Price;
use crate::files;

const TOKENS_IN_A_PRICE: f64 = 1e6;
/// The entry that documents the format, with zero for every price.
const EXAMPLE: &str = "sample_spec";
const WAY_OUT: &str = "Give a JSON object in LiteLLM's format, such as \
    {\"my-model\": {\"input_cost_per_token\": 3e-06, \"output_cost_per_token\": 1.5e-05}}";

/// The price of each model that is billed by the token, under its name with and without its provider.
pub fn read(path: &Path) -> Result<BTreeMap<String, Price>> {
    let file = path.display();
    let entries: BTreeMap<String, Value> = match serde_json::from_str(&files::read_text(path)?) {
        Ok(entries) => entries,
        Err(error) => bail!("{file}: {error}. {WAY_OUT}"),
    };
    let mut prices = BTreeMap::new();
    for (model, entry) in entries.iter().filter(|(model, _)| *model != EXAMPLE) {
        let price = price_in(entry).with_context(|| format!("{file}, model {model}"))?;
        let Some(price) = price else {
            continue;
        };
        prices.insert(model.clone(), price);
        if let Some(provider) = entry["litellm_provider"].as_str() {
            prices.entry(format!("{provider}/{model}")).or_insert(price);
        }
    }
    if prices.is_empty() {
        bail!("{file}: no model has a price for both input and output tokens. {WAY_OUT}");
    }
    Ok(prices)
}

/// `None` for what is not billed by the token, such as images.
fn price_in(entry: &Value) -> Result<Option<Price>> {
    let input = rate(entry, "input_cost_per_token")?;
    let output = rate(entry, "output_cost_per_token")?;
    let (Some(input), Some(output)) = (input, output) else {
        return Ok(None);
    };
    Ok(Some(Price {
        input,
        output,
        cached: rate(entry, "cache_read_input_token_cost")?,
        cache_write: rate(entry, "cache_creation_input_token_cost")?,
    }))
}

fn rate(entry: &Value, key: &str) -> Result<Option<f64>> {
    let value = &entry[key];
    match value.as_f64() {
        Some(dollars) if dollars >= 0.0 => Ok(Some(dollars * TOKENS_IN_A_PRICE)),
        None if value.is_null() => Ok(None),
        _ => bail!("{key} is {value}. Write the dollars for one token as a number, such as 3e-06"),
    }
}
