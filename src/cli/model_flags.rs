//! The flags that stand for `[model]` where a system is rebuilt and not declared.

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use serde_json::{Map, Value};

use crate::agent::model::Cache;
use crate::agent::system::{Api, ModelDeclaration};

#[derive(Args)]
pub struct ModelFlags {
    /// The API that the model is behind
    #[arg(long)]
    api: ServedApi,
    /// The server [default: the vendor's own]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds the key [default: the vendor's, which goes to the vendor alone]
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
    /// One model for every agent [default: the traced ones]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A header, and the variable that holds its value; repeat it for several
    #[arg(long, value_name = "HEADER=NAME")]
    header_env: Vec<String>,
    /// More fields for each request, such as '{"reasoning": {"effort": "low"}}'
    #[arg(long, value_name = "JSON", value_parser = fields)]
    extra: Option<Map<String, Value>>,
    /// What Chat Completions calls the cap on a reply [default: max_completion_tokens at OpenAI, else max_tokens]
    #[arg(long, value_name = "FIELD")]
    max_tokens_field: Option<String>,
    /// What Anthropic is asked to cache [default: what the traces show]
    #[arg(long)]
    cache: Option<Cache>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ServedApi {
    Anthropic,
    Openai,
    OpenaiResponses,
}

fn fields(text: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(text)
}

impl ModelFlags {
    pub fn declaration(&self) -> Result<ModelDeclaration> {
        if let Some(base_url) = &self.base_url {
            require_no_secret(base_url)?;
        }
        let api = match self.api {
            ServedApi::Anthropic => Api::Anthropic,
            ServedApi::Openai => Api::Openai,
            ServedApi::OpenaiResponses => Api::OpenaiResponses,
        };
        let mut model = ModelDeclaration {
            name: self.model.clone(),
            base_url: self.base_url.clone(),
            key_env: self.key_env.clone(),
            extra: self.extra.clone().unwrap_or_default(),
            max_tokens_field: self.max_tokens_field.clone(),
            cache: self.cache,
            ..ModelDeclaration::new(api)
        };
        for pair in &self.header_env {
            // clap would repeat a wrong value, which may be a key.
            let Some((header, variable)) = pair.split_once('=') else {
                bail!("--header-env takes a header and a variable's name, as in api-key=AZURE_KEY");
            };
            model.headers_env.insert(header.into(), variable.into());
        }
        Ok(model)
    }
}

/// The URL is written into the rebuilt system's files. It is not repeated here, for the same reason.
fn require_no_secret(base_url: &str) -> Result<()> {
    let address = base_url.split_once("//").map_or(base_url, |(_, rest)| rest);
    let authority = address.split('/').next().unwrap_or(address);
    let is_version = |parameter: &str| parameter.starts_with("api-version=");
    let query = address.split_once('?').map(|(_, query)| query);
    if authority.contains('@') || query.is_some_and(|query| !query.split('&').all(is_version)) {
        bail!(
            "--base-url is written to a file, so it may hold no user, password or query but api-version. \
             Put the key in an environment variable, and name that with --key-env or --header-env"
        );
    }
    Ok(())
}
