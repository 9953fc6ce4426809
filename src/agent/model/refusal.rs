//! Why a request failed, whether to send it again, and what the user can do about it.

use std::time::Duration;

use serde_json::Value;
use ureq::http::HeaderMap;

/// The statuses and words of limits that waiting does not lift.
const SPEND_LIMITS: [(u16, &str); 4] = [
    (429, "enforced_spend_limit_reached"),
    (429, "insufficient_quota"),
    (400, "credit balance"),
    (400, "usage limits"),
];

/// An attempt that failed.
#[derive(Default)]
pub struct Refusal {
    /// What happened. It may quote a key.
    pub cause: String,
    pub advice: &'static str,
    pub outlook: Outlook,
    pub retry_after: Option<Duration>,
}

/// What would come of another attempt.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Outlook {
    MayPass,
    /// It may pass, once fewer requests are sent.
    RateLimited,
    /// This request would fail again.
    #[default]
    Fails,
    /// Every request would fail.
    AllFail,
}

impl Refusal {
    pub fn unreached(error: ureq::Error) -> Self {
        use ureq::Error::{
            ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Protocol, Timeout,
        };
        let (outlook, advice) = match &error {
            _ if is_untrusted(&error) => (
                Outlook::AllFail,
                "Check `base_url`. If your company has its own certificate authority, \
                 add it to the system's store, or set SSL_CERT_FILE to its PEM file.",
            ),
            ConnectProxyFailed(_) => (Outlook::MayPass, "Check the proxy's variable."),
            Io(_) | Timeout(_) | ConnectionFailed | HostNotFound | Protocol(_) => {
                (Outlook::MayPass, "Check `base_url`, and any proxy.")
            }
            _ => (Outlook::Fails, "Check `base_url`."),
        };
        Refusal {
            cause: format!("cannot reach the model server: {error}"),
            advice,
            outlook,
            retry_after: None,
        }
    }
}

fn is_untrusted(error: &ureq::Error) -> bool {
    let of_tls = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    matches!(of_tls, Some(rustls::Error::InvalidCertificate(_)))
}

/// The JSON of a response, unless its status or its body says that the request failed.
pub fn accepted(status: u16, headers: &HeaderMap, text: &str) -> Result<Value, Refusal> {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    let error = error_in(&json);
    if status == 200 && json.is_object() && error.is_null() {
        return Ok(json);
    }
    // A gateway that has already sent its 200 can only put the true status in the body.
    let status = match status {
        200 => status_in(error).unwrap_or(status),
        _ => status,
    };
    let said = match error["message"].as_str().or(error.as_str()) {
        Some(message) => message.into(),
        None if json.is_null() => text.into(),
        None => json.to_string(),
    };
    let wrong_setting = advice_on_settings(&said).filter(|_| matches!(status, 400 | 404 | 422));
    let is_spend_limit = |(own, words): &(u16, &str)| status == *own && text.contains(words);
    let is_final = matches!(status, 401..=404)
        || wrong_setting.is_some()
        || SPEND_LIMITS.iter().any(is_spend_limit);
    let may_pass = match headers.get("x-should-retry") {
        Some(told) => told == "true",
        None => matches!(status, 408 | 409 | 429 | 500..),
    };
    let outlook = if is_final {
        Outlook::AllFail
    } else if !may_pass {
        Outlook::Fails
    } else if status == 429 {
        Outlook::RateLimited
    } else {
        Outlook::MayPass
    };
    Err(Refusal {
        cause: format!("the model server answered {status}: {}", said.trim()),
        advice: wrong_setting.unwrap_or_else(|| advice(status, &said)),
        outlook,
        retry_after: retry_after(headers),
    })
}

/// The error that a body reports, or null. Google wraps it in a list, and OpenRouter may put it on a choice.
fn error_in(json: &Value) -> &Value {
    let choice = &json["choices"][0];
    let native_reason = choice["native_finish_reason"].as_str().unwrap_or_default();
    let is_the_models_own = native_reason.starts_with("MALFORMED");
    if json.is_array() {
        &json[0]["error"]
    } else if choice["error"].is_object() && !is_the_models_own {
        &choice["error"]
    } else {
        &json["error"]
    }
}

/// The status that an error gives as a number or by name.
fn status_in(error: &Value) -> Option<u16> {
    let read = |field: &Value| match field.as_str() {
        Some("rate_limit_exceeded" | "rate_limit_error" | "insufficient_quota") => Some(429),
        Some("server_error" | "api_error") => Some(500),
        Some("overloaded_error") => Some(529),
        Some(digits) => digits.parse().ok(),
        None => u16::try_from(field.as_u64()?).ok(),
    };
    let statuses = ["code", "status", "type"].map(|key| read(&error[key]));
    let mut known = statuses.into_iter().flatten();
    known.find(|status| (400..600).contains(status))
}

/// The way out of a setting that the server refuses, whatever the conversation.
fn advice_on_settings(said: &str) -> Option<&'static str> {
    let has = |words| said.contains(words);
    if has("reasoning.effort") && has("reasoning_effort") {
        Some("In `extra`, write it as reasoning = { effort = \"…\" }.")
    } else if has("v1/responses") && has("chat/completions")
        || has("reasoning_effort") && has("'none' with")
    {
        Some(
            "Set api = \"openai-responses\" under [model], or rehearse with --api openai-responses, \
             and leave `reasoning_effort` out of `extra`.",
        )
    } else if has("'max_tokens' is not supported") {
        Some(
            "Set max_tokens_field = \"max_completion_tokens\" under [model], \
             or rehearse with --max-tokens-field max_completion_tokens.",
        )
    } else if has("cache_control") {
        Some("Set cache = \"off\" under [model], or rehearse with --cache off.")
    } else {
        None
    }
}

fn advice(status: u16, said: &str) -> &'static str {
    let caps = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
    match status {
        401 | 403 => "Check the key, and that `key_env` names its variable.",
        300..=399 | 404 => "Check `base_url` and the model's name; redirects are not followed.",
        400 | 422
            if caps.iter().any(|cap| said.contains(cap)) || said.contains("context length") =>
        {
            "If the number is too large, lower `reply_tokens` under [limits] in system.toml. \
             If the server knows the field by another name, set `max_tokens_field` under [model]."
        }
        _ => "",
    }
}

/// The pause that a server asks for, in milliseconds, in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.trim().parse::<f64>().ok();
    let seconds = if let Some(milliseconds) = number("retry-after-ms") {
        milliseconds / 1e3
    } else if let Some(seconds) = number("retry-after") {
        seconds
    } else {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let date = parser.parse_timestamp(header("retry-after")?).ok()?;
        date.duration_since(jiff::Timestamp::now()).as_secs_f64()
    };
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}
