//! From `[model]` to a model that can be called. Keys come from the environment alone.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::declaration::{Api, ModelDeclaration};
use crate::agent::model::{Anthropic, Endpoint, Model, OpenAi, StandIn};

const ANTHROPIC: (&str, &str) = ("https://api.anthropic.com", "ANTHROPIC_API_KEY");
const OPENAI: (&str, &str) = ("https://api.openai.com/v1", "OPENAI_API_KEY");

impl ModelDeclaration {
    pub fn secret_variables(&self) -> Vec<String> {
        self.key_env
            .iter()
            .chain(self.headers_env.values())
            .cloned()
            .chain([ANTHROPIC.1, OPENAI.1].map(String::from))
            .collect()
    }

    pub fn connect(&self, script: Option<&str>) -> Result<Arc<dyn Model>> {
        let (own_url, own_variable) = match self.api {
            Api::StandIn => {
                return Ok(Arc::new(
                    StandIn::new(script.unwrap_or_default()).context("the stand-in's script")?,
                ));
            }
            Api::Anthropic => ANTHROPIC,
            Api::Openai => OPENAI,
        };
        let url = self
            .base_url
            .as_deref()
            .unwrap_or(own_url)
            .trim_end_matches('/');
        if !url.starts_with("http://") && !url.starts_with("https://") {
            bail!("`base_url` must start with http:// or https://");
        }
        let secret = |variable: &str| {
            // A key that was pasted in place of its variable's name must not be repeated.
            let shown = if variable
                .chars()
                .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
            {
                variable
            } else {
                "that [model] names"
            };
            let value = std::env::var(variable)
                .ok()
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty());
            value.with_context(|| {
                format!("the environment variable {shown} is not set. Set it to the key")
            })
        };
        // A vendor's key goes to that vendor alone, unless `key_env` sends it elsewhere.
        let key = self
            .key_env
            .as_deref()
            .or((url == own_url).then_some(own_variable))
            .map(secret)
            .transpose()?;
        let key = key.map(|key| {
            if self.api == Api::Anthropic {
                ("x-api-key".into(), key)
            } else {
                ("authorization".into(), format!("Bearer {key}"))
            }
        });
        let headers = self
            .headers_env
            .iter()
            .map(|(header, variable)| Ok((header.clone(), secret(variable)?)))
            .chain(key.map(Ok));
        let url = if self.api == Api::Anthropic {
            url.trim_end_matches("/v1")
        } else {
            url
        };
        let endpoint = Endpoint::new(url, headers.collect::<Result<_>>()?, self.extra.clone());
        let usual_field = if url == own_url {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        Ok(match self.api {
            Api::Anthropic => Arc::new(Anthropic(endpoint)),
            _ => Arc::new(OpenAi {
                endpoint,
                max_tokens_field: self.max_tokens_field.clone().unwrap_or(usual_field.into()),
            }),
        })
    }
}
