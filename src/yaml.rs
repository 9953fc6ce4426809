//! YAML as JSON values. The library's budgets refuse a file whose aliases or depth would exhaust the memory.

use serde_json::Value;

pub fn parse(text: &str) -> Result<Value, serde_saphyr::Error> {
    // A snippet would quote the file, and `no` is a word in YAML 1.2.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
}
