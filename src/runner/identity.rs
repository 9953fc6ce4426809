//! Everything about a variant that can change its answers, as fingerprints.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::code::Code;
use crate::change::How;
use crate::config::Variant;
use crate::files;

/// The setting that says how a fold was made. It labels results, and changes nothing that runs.
const HOW: &str = "how";

/// What a variant was when it was scored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// A fingerprint of each setting that can change an answer.
    pub settings: BTreeMap<String, String>,
    /// The app's code. A declared system that runs no program has none.
    pub code: Option<Code>,
    /// A fingerprint of each file of a declared system.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub system: BTreeMap<String, String>,
}

impl Identity {
    /// The settings that reach the app.
    pub fn settings_in_effect(&self) -> impl Iterator<Item = (&String, &String)> {
        self.settings.iter().filter(|(name, _)| *name != HOW)
    }

    pub fn fingerprint(&self) -> String {
        let code = match self.code.as_ref().and_then(Code::git_id) {
            Some(id) => json!(id),
            None => json!(self.code),
        };
        files::fingerprint(json!([self.settings, code, self.system]).to_string())
    }
}

/// A fingerprint of each setting that can change an answer, by its name.
pub fn settings_of(variant: &Variant) -> BTreeMap<String, String> {
    let lists = [
        ("command", &variant.command),
        ("serve", &variant.serve),
        ("setup", &variant.setup),
        ("teardown", &variant.teardown),
        ("hide_skills", &variant.hide_skills),
    ];
    let mut settings = BTreeMap::new();
    for (name, words) in lists {
        if !words.is_empty() {
            settings.insert(name.into(), files::fingerprint(json!(words).to_string()));
        }
    }
    // A skill has no entry, as a fold that does not say how is one too.
    if variant.how == Some(How::Inline) {
        settings.insert(HOW.into(), How::Inline.to_string());
    }
    for (name, value) in &variant.env {
        let fingerprint = files::fingerprint(json!(value).to_string());
        settings.insert(format!("env.{name}"), fingerprint);
    }
    settings
}
