//! From `[model]` to a model that can be called. Keys come from the environment alone.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::declaration::{Api, ModelDeclaration};
use crate::agent::model::{Anthropic, Endpoint, Model, OpenAi, OpenAiResponses, StandIn};

/// How a vendor's own API is reached.
struct Vendor {
    url: &'static str,
    key_variable: &'static str,
    key_header: &'static str,
    key_prefix: &'static str,
}

const ANTHROPIC: Vendor = Vendor {
    url: "https://api.anthropic.com",
    key_variable: "ANTHROPIC_API_KEY",
    key_header: "x-api-key",
    key_prefix: "",
};

const OPENAI: Vendor = Vendor {
    url: "https://api.openai.com/v1",
    key_variable: "OPENAI_API_KEY",
    key_header: "authorization",
    key_prefix: "Bearer ",
};

fn secret(variable: &str) -> Result<String> {
    let value = std::env::var(variable).unwrap_or_default();
    if !value.trim().is_empty() {
        return Ok(value.trim().into());
    }
    // A key that was pasted in place of its variable's name must not be repeated.
    let fits_a_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    let shown = if variable.chars().all(fits_a_name) {
        variable
    } else {
        "that [model] names"
    };
    bail!("the environment variable {shown} is not set. Set it to the key")
}

impl ModelDeclaration {
    /// The environment variables that may hold a key.
    pub fn secret_variables(&self) -> Vec<String> {
        let mut variables = vec![ANTHROPIC.key_variable.into(), OPENAI.key_variable.into()];
        variables.extend(self.key_env.clone());
        variables.extend(self.headers_env.values().cloned());
        variables
    }

    /// The model that this declares. `script` is the text of the stand-in's script.
    pub fn connect(&self, script: Option<&str>) -> Result<Arc<dyn Model>> {
        if self.cache.is_some() && self.api != Api::Anthropic {
            bail!("`cache` works only with the API `anthropic`. Use that, or leave `cache` out");
        }
        Ok(match self.api {
            Api::StandIn => {
                let stand_in = StandIn::new(script.unwrap_or_default());
                Arc::new(stand_in.context("the stand-in's script")?)
            }
            Api::Anthropic => Arc::new(Anthropic(self.endpoint(&ANTHROPIC)?)),
            Api::OpenaiResponses => Arc::new(OpenAiResponses(self.endpoint(&OPENAI)?)),
            Api::Openai => {
                let max_tokens_field = match &self.max_tokens_field {
                    Some(field) => field,
                    None if self.is_at(&OPENAI) => "max_completion_tokens",
                    None => "max_tokens",
                };
                Arc::new(OpenAi {
                    endpoint: self.endpoint(&OPENAI)?,
                    max_tokens_field: max_tokens_field.into(),
                })
            }
        })
    }

    /// The host and port that requests go to.
    pub fn host(&self) -> String {
        let vendor = if self.api == Api::Anthropic {
            &ANTHROPIC
        } else {
            &OPENAI
        };
        let url = self.base_url.as_deref().unwrap_or(vendor.url);
        let parsed = url.parse::<ureq::http::Uri>().ok();
        let authority = parsed.as_ref().and_then(|uri| uri.authority());
        // What stands before an @ is a password, or made to look like the host.
        let host = authority.and_then(|own| own.as_str().rsplit('@').next());
        host.unwrap_or(url).into()
    }

    fn is_at(&self, vendor: &Vendor) -> bool {
        let url = self.base_url.as_deref();
        url.is_none_or(|url| url.trim_end_matches('/') == vendor.url)
    }

    fn endpoint(&self, vendor: &Vendor) -> Result<Endpoint> {
        let url = self.base_url.as_deref().unwrap_or(vendor.url);
        if !url.starts_with("http://") && !url.starts_with("https://") {
            bail!("`base_url` must start with http:// or https://");
        }
        let mut endpoint = Endpoint::new(url, self.headers(vendor)?, self.extra.clone());
        endpoint.cache = self.cache.unwrap_or_default();
        Ok(endpoint)
    }

    fn headers(&self, vendor: &Vendor) -> Result<Vec<(String, String)>> {
        let mut headers = Vec::new();
        for (header, variable) in &self.headers_env {
            headers.push((header.to_lowercase(), secret(variable)?));
        }
        if headers.iter().any(|(name, _)| name == vendor.key_header) {
            return Ok(headers);
        }
        // A vendor's key goes to that vendor alone, unless `key_env` sends it elsewhere.
        let key = match &self.key_env {
            Some(variable) => secret(variable)?,
            None if self.is_at(vendor) => secret(vendor.key_variable)?,
            None => return Ok(headers),
        };
        let value = format!("{}{key}", vendor.key_prefix);
        headers.push((vendor.key_header.into(), value));
        Ok(headers)
    }
}
