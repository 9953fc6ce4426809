//! One model server's URL, with the retry policy that both APIs share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use ureq::http::{HeaderMap, Uri};
use ureq::tls::TlsConfig;

use super::interface::ModelError;
use crate::process::{self, GLANCE};
use crate::words::shortened;

const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);
/// The statuses and words of limits that waiting does not lift.
const SPEND_LIMITS: [(u16, &str); 4] = [
    (429, "enforced_spend_limit_reached"),
    (429, "insufficient_quota"),
    (400, "credit balance"),
    (400, "usage limits"),
];

/// A model server.
pub struct Endpoint {
    client: ureq::Agent,
    base_url: String,
    /// The configured headers, whose values are secrets.
    headers: Vec<(String, String)>,
    /// Fields that are added to every request, over our own.
    extra: Map<String, Value>,
}

/// A server's successful response.
pub struct Response {
    pub body: Value,
    /// The time that went on failed attempts and pauses.
    pub waited: Duration,
}

/// An attempt that failed.
struct Refusal {
    error: ModelError,
    /// Whether another attempt could succeed.
    may_pass: bool,
    retry_after: Option<Duration>,
}

impl Endpoint {
    pub fn new(base_url: &str, headers: Vec<(String, String)>, extra: Map<String, Value>) -> Self {
        let is_local = base_url
            .parse::<Uri>()
            .is_ok_and(|uri| matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")));
        #[expect(
            deprecated,
            reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        // A redirect would take the key and the prompt to a host that nobody configured.
        let config = ureq::Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .tls_config(tls.build());
        let config = config
            .timeout_connect(Some(TIME_TO_CONNECT))
            .max_idle_connections(64)
            .max_idle_connections_per_host(64);
        let client = if is_local { config.proxy(None) } else { config }
            .build()
            .into();
        Endpoint {
            client,
            base_url: base_url.trim_end_matches('/').into(),
            headers,
            extra,
        }
    }

    /// Posts a request, and tries again after a failure that may pass.
    pub fn post(
        &self,
        path: &str,
        fixed_headers: &[(&str, &str)],
        mut body: Value,
        deadline: Instant,
    ) -> Result<Response, ModelError> {
        for (key, value) in &self.extra {
            body[key] = value.clone();
        }
        let body = body.to_string();
        let started = Instant::now();
        let mut waited = Duration::ZERO;
        let mut retries = 0;
        loop {
            let refusal = match self.attempt(path, fixed_headers, &body, deadline) {
                Ok(body) => return Ok(Response { body, waited }),
                Err(refusal) => refusal,
            };
            let pause = refusal.retry_after.unwrap_or_else(|| backoff(retries));
            let has_time = pause <= LONGEST_RETRY_AFTER && Instant::now() + pause <= deadline;
            if !refusal.may_pass || retries == RETRIES || !has_time {
                return Err(refusal.error);
            }
            sleep_unless_interrupted(pause);
            if process::is_interrupted() {
                return Err(refusal.error);
            }
            retries += 1;
            waited = started.elapsed();
        }
    }

    fn attempt(
        &self,
        path: &str,
        fixed_headers: &[(&str, &str)],
        body: &str,
        deadline: Instant,
    ) -> Result<Value, Refusal> {
        let url = format!("{}{path}", self.base_url);
        let mut request = self.client.post(url).content_type("application/json");
        for (name, value) in fixed_headers {
            request = request.header(*name, *value);
        }
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let time_left = deadline.saturating_duration_since(Instant::now());
        let request = request.config().timeout_global(Some(time_left)).build();
        let unreached = |error| self.unreached(error);
        let mut response = request.send(body).map_err(unreached)?;
        let text = response.body_mut().read_to_string().map_err(unreached)?;
        let status = response.status().as_u16();
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        if status == 200 && json.is_object() && json["error"].is_null() {
            return Ok(json);
        }

        let said = self.without_secrets(error_message(&json, &text));
        let advice = advice(status, &said);
        let said = shortened(said.trim().trim_end_matches('.'), 400);
        let is_spend_limit = |(own, words): &(u16, &str)| status == *own && text.contains(words);
        let is_final = matches!(status, 401..=404) || SPEND_LIMITS.iter().any(is_spend_limit);
        let is_passing = match response.headers().get("x-should-retry") {
            Some(told) => told == "true",
            None => matches!(status, 408 | 409 | 429 | 500..),
        };
        Err(Refusal {
            error: ModelError {
                message: format!("the model server answered {status}: {said}.{advice}"),
                is_final,
            },
            may_pass: is_passing && !is_final,
            retry_after: retry_after(response.headers()),
        })
    }

    fn unreached(&self, error: ureq::Error) -> Refusal {
        use ureq::Error::{ConnectionFailed, HostNotFound, Io, Protocol, Timeout};
        let message = format!("cannot reach the model server: {error}. Check `base_url`");
        Refusal {
            error: ModelError::new(self.without_secrets(message)),
            may_pass: matches!(
                error,
                Io(_) | Timeout(_) | ConnectionFailed | HostNotFound | Protocol(_)
            ),
            retry_after: None,
        }
    }

    /// Hides the keys in a text, as some servers repeat a key that they refuse.
    fn without_secrets(&self, mut text: String) -> String {
        for (_, value) in &self.headers {
            let secret = value.rsplit(' ').next().unwrap_or(value);
            if secret.len() >= 8 {
                text = text.replace(secret, "[key]");
            }
        }
        text
    }
}

/// A pause that grows with each retry. It varies, so that conversations do not retry together.
fn backoff(retries: u32) -> Duration {
    let longest = (FIRST_PAUSE * 2u32.pow(retries)).min(LONGEST_PAUSE);
    longest.mul_f64(1.0 - fastrand::f64() / 4.0)
}

fn sleep_unless_interrupted(pause: Duration) {
    let until = Instant::now() + pause;
    while let Some(left) = until.checked_duration_since(Instant::now())
        && !process::is_interrupted()
    {
        std::thread::sleep(left.min(GLANCE));
    }
}

/// What a server said of a failure, given its response as JSON, or null, and as text.
fn error_message(json: &Value, text: &str) -> String {
    let error = &json["error"];
    match error["message"].as_str().or(error.as_str()) {
        Some(message) => message.into(),
        None if json.is_null() => text.into(),
        None => json.to_string(),
    }
}

fn advice(status: u16, said: &str) -> &'static str {
    match status {
        401 | 403 => " Check the key, and that `key_env` names its variable.",
        300..=399 | 404 => " Check `base_url` and the model's name; redirects are not followed.",
        400 if said.contains("reasoning_effort") => {
            " To use tools without reasoning, \
             set extra = { reasoning_effort = \"none\" } under [model]."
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
