//! One model server's URL, with the retry policy that all APIs share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use super::client::client_for;
use super::interface::ModelError;
use super::refusal::{Outlook, Refusal, accepted};
use super::throttle::Throttle;
use crate::process::{self, GLANCE};
use crate::words::shortened;

const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

/// A model server.
pub struct Endpoint {
    /// The way to the server, or why there is none.
    connection: Result<Connection>,
    base_url: String,
    /// The configured headers, whose values are secrets.
    headers: Vec<(String, String)>,
    /// Fields that are added to every request, over our own.
    pub(super) extra: Map<String, Value>,
    pub cache: Cache,
}

/// How much of each request a server is asked to cache, where its API caches only when asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// The tools, the system prompt and the history.
    #[default]
    All,
    /// The tools and the system prompt.
    Prompt,
    /// Nothing.
    Off,
}

struct Connection {
    client: ureq::Agent,
    headers: HeaderMap,
    throttle: Arc<Throttle>,
}

/// A server's successful response.
pub struct Response {
    pub body: Value,
    /// The time that went on failed attempts, pauses and waiting for a turn.
    pub waited: Duration,
}

impl Endpoint {
    pub fn new(base_url: &str, headers: Vec<(String, String)>, extra: Map<String, Value>) -> Self {
        Endpoint {
            connection: Connection::to(base_url, &headers),
            base_url: base_url.into(),
            headers,
            extra,
            cache: Cache::default(),
        }
    }

    /// Posts a request, and tries again after a failure that may pass.
    pub fn post(
        &self,
        path: &str,
        fixed_headers: &[(&str, &str)],
        mut body: Value,
        mut deadline: Instant,
    ) -> Result<Response, ModelError> {
        let connection = self.connection.as_ref().map_err(|error| ModelError {
            message: format!("{error:#}"),
            is_final: true,
        })?;
        for (key, value) in &self.extra {
            body[key] = value.clone();
        }
        let body = body.to_string();
        let url = joined(&self.base_url, path);
        let started = Instant::now();
        let mut retries = 0;
        loop {
            let queued = Instant::now();
            let Some(permit) = connection.throttle.wait() else {
                return Err(ModelError::new("it was interrupted"));
            };
            // Other conversations used that time, so it must not make this one time out.
            deadline += queued.elapsed();
            let waited = started.elapsed();
            let refusal = match connection.send(&url, fixed_headers, &body, deadline) {
                Ok(body) => {
                    permit.was_answered();
                    return Ok(Response { body, waited });
                }
                Err(refusal) => refusal,
            };
            match refusal.outlook {
                Outlook::RateLimited => permit.was_rate_limited(),
                Outlook::MayPass => drop(permit),
                Outlook::Fails | Outlook::AllFail => return Err(self.error_of(refusal)),
            }
            let pause = refusal.retry_after.unwrap_or_else(|| backoff(retries));
            let has_time = pause <= LONGEST_RETRY_AFTER && Instant::now() + pause <= deadline;
            if retries == RETRIES || !has_time {
                return Err(self.error_of(refusal));
            }
            sleep_unless_interrupted(pause);
            if process::is_interrupted() {
                return Err(self.error_of(refusal));
            }
            retries += 1;
        }
    }

    fn error_of(&self, refusal: Refusal) -> ModelError {
        let cause = self.without_secrets(refusal.cause);
        let cause = shortened(cause.trim_end_matches('.'), 430);
        ModelError {
            message: format!("{cause}. {}", refusal.advice).trim_end().into(),
            is_final: refusal.outlook == Outlook::AllFail,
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

impl Connection {
    fn to(base_url: &str, configured: &[(String, String)]) -> Result<Self> {
        let server: Uri = base_url.parse().context("`base_url` is not a URL")?;
        let mut headers = HeaderMap::new();
        for (name, value) in configured {
            let name = HeaderName::try_from(name)
                .context("a key of `headers_env` is not a header's name")?;
            let value = HeaderValue::try_from(value)
                .with_context(|| format!("the variable for the header {name} is not one line"))?;
            headers.insert(name, value);
        }
        let authority = server.authority().context("`base_url` has no host")?;
        Ok(Connection {
            client: client_for(&server)?,
            throttle: Throttle::of(authority.as_str()),
            headers,
        })
    }

    fn send(
        &self,
        url: &str,
        fixed_headers: &[(&str, &str)],
        body: &str,
        deadline: Instant,
    ) -> Result<Value, Refusal> {
        let mut request = self.client.post(url).content_type("application/json");
        for (name, value) in fixed_headers {
            request = request.header(*name, *value);
        }
        // A configured header takes the place of ours.
        if let Some(headers) = request.headers_mut() {
            headers.extend(self.headers.clone());
        }
        let time_left = deadline.saturating_duration_since(Instant::now());
        let request = request.config().timeout_global(Some(time_left)).build();
        let mut response = request.send(body).map_err(Refusal::unreached)?;
        let text = response.body_mut().read_to_string();
        let text = text.map_err(Refusal::unreached)?;
        accepted(response.status().as_u16(), response.headers(), &text)
    }
}

/// Puts an API's path between a base URL and its query. What the base already has of it is not repeated.
fn joined(base_url: &str, path: &str) -> String {
    let (address, query) = base_url.split_at(base_url.find('?').unwrap_or(base_url.len()));
    let mut address = address.trim_end_matches('/').trim_end_matches(path);
    if path.starts_with("/v1/") {
        address = address.trim_end_matches("/v1");
    }
    format!("{address}{path}{query}")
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

#[cfg(test)]
mod tests {
    use super::joined;

    #[test]
    fn the_path_goes_once_before_the_query() {
        for base in ["http://h", "http://h/v1/", "http://h/v1/messages"] {
            assert_eq!(joined(base, "/v1/messages"), "http://h/v1/messages");
            assert_eq!(
                joined(&format!("{base}?v=1/"), "/v1/messages"),
                "http://h/v1/messages?v=1/"
            );
        }
        assert_eq!(joined("http://h/v1", "/responses"), "http://h/v1/responses");
    }
}
