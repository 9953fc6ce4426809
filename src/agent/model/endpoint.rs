//! One model server's URL, with the retry policy that both APIs share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use ureq::http::{HeaderMap, Uri};
use ureq::tls::TlsConfig;

use super::ModelError;
use crate::process::{self, GLANCE};
use crate::words::shortened;

const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);
/// Waiting does not lift these.
const SPEND_LIMITS: [(u16, &str); 4] = [
    (429, "enforced_spend_limit_reached"),
    (429, "insufficient_quota"),
    (400, "credit balance"),
    (400, "usage limits"),
];

pub struct Endpoint {
    client: ureq::Agent,
    base_url: String,
    /// Their values are secrets.
    headers: Vec<(String, String)>,
    /// Added to every request, over our own fields.
    extra: Map<String, Value>,
}

struct Refusal {
    error: ModelError,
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

    /// Returns the answer, and the time that went on failed attempts and pauses.
    pub fn post(
        &self,
        path: &str,
        fixed: &[(&str, &str)],
        mut body: Value,
        deadline: Instant,
    ) -> Result<(Value, Duration), ModelError> {
        self.extra
            .iter()
            .for_each(|(key, value)| body[key] = value.clone());
        let (body, started, mut retries) = (body.to_string(), Instant::now(), 0);
        loop {
            let waited = if retries == 0 {
                Duration::ZERO
            } else {
                started.elapsed()
            };
            let refusal = match self.attempt(path, fixed, &body, deadline) {
                Ok(answer) => return Ok((answer, waited)),
                Err(refusal) => refusal,
            };
            let backoff = (FIRST_PAUSE * 2u32.pow(retries))
                .min(LONGEST_PAUSE)
                .mul_f64(1.0 - fastrand::f64() / 4.0);
            let pause = refusal.retry_after.unwrap_or(backoff);
            if !refusal.may_pass
                || retries == RETRIES
                || pause > LONGEST_RETRY_AFTER
                || Instant::now() + pause > deadline
            {
                return Err(refusal.error);
            }
            let until = Instant::now() + pause;
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                if process::is_interrupted() {
                    return Err(refusal.error);
                }
                std::thread::sleep(left.min(GLANCE));
            }
            retries += 1;
        }
    }

    fn attempt(
        &self,
        path: &str,
        fixed: &[(&str, &str)],
        body: &str,
        deadline: Instant,
    ) -> Result<Value, Refusal> {
        let request = self
            .client
            .post(format!("{}{path}", self.base_url))
            .content_type("application/json");
        let headers = fixed
            .iter()
            .copied()
            .chain(self.headers.iter().map(|(name, value)| (&**name, &**value)));
        let request = headers.fold(request, |request, (name, value)| {
            request.header(name, value)
        });
        let request = request
            .config()
            .timeout_global(Some(deadline.saturating_duration_since(Instant::now())))
            .build();
        let unreached = |error: ureq::Error| Refusal {
            may_pass: matches!(
                error,
                ureq::Error::Io(_)
                    | ureq::Error::Timeout(_)
                    | ureq::Error::ConnectionFailed
                    | ureq::Error::HostNotFound
                    | ureq::Error::Protocol(_)
            ),
            error: ModelError::new(self.without_secrets(format!(
                "cannot reach the model server: {error}. Check `base_url`"
            ))),
            retry_after: None,
        };
        let mut response = request.send(body).map_err(unreached)?;
        let text = response.body_mut().read_to_string().map_err(unreached)?;
        let (status, answer) = (
            response.status().as_u16(),
            serde_json::from_str::<Value>(&text).unwrap_or_default(),
        );
        if status == 200 && answer.is_object() && answer["error"].is_null() {
            return Ok(answer);
        }
        let decoded = if answer.is_null() {
            text.clone()
        } else {
            answer.to_string()
        };
        let said = self.without_secrets(
            answer["error"]["message"]
                .as_str()
                .or(answer["error"].as_str())
                .map_or(decoded, String::from),
        );
        let is_final = matches!(status, 401..=404)
            || SPEND_LIMITS
                .iter()
                .any(|(own, words)| status == *own && text.contains(words));
        let advice = match status {
            401 | 403 => " Check the key, and that `key_env` names its variable.",
            300..=399 | 404 => {
                " Check `base_url` and the model's name; redirects are not followed."
            }
            400 if said.contains("reasoning_effort") => {
                " To use tools without reasoning, set extra = { reasoning_effort = \"none\" } under [model]."
            }
            _ => "",
        };
        let told = response
            .headers()
            .get("x-should-retry")
            .map(|value| value == "true");
        Err(Refusal {
            error: ModelError {
                message: format!(
                    "the model server answered {status}: {}.{advice}",
                    shortened(said.trim().trim_end_matches('.'), 400)
                ),
                is_final,
            },
            may_pass: !is_final && told.unwrap_or(matches!(status, 408 | 409 | 429 | 500..)),
            retry_after: retry_after(response.headers()),
        })
    }

    /// Some servers repeat a key that they refuse.
    fn without_secrets(&self, text: String) -> String {
        let secrets = self
            .headers
            .iter()
            .filter_map(|(_, value)| value.rsplit(' ').next())
            .filter(|secret| secret.len() >= 8);
        secrets.fold(text, |text, secret| {
            if text.contains(secret) {
                text.replace(secret, "[key]")
            } else {
                text
            }
        })
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.trim().parse::<f64>().ok();
    let date = || {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(header("retry-after")?)
            .ok()
    };
    let seconds = number("retry-after-ms")
        .map(|milliseconds| milliseconds / 1e3)
        .or(number("retry-after"));
    let seconds =
        seconds.or_else(|| Some(date()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))?;
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}
