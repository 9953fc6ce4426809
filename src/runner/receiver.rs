//! An OTLP/HTTP endpoint on loopback, for the spans of a running app.

use std::io::Read;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use super::app::random_id;
use super::inbox::{Inbox, SERVICE};
use super::protocol::Sent;
use super::reports::Spans;

const MOST_REQUEST_BYTES: usize = 64 << 20;
const TOO_LARGE: &str = "a request is over 64 MB. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE";
const NO_LANGFUSE: &str = "the app reads from Langfuse, as for a prompt, but onefold took over that address \
    to keep the eval's traces out of it. Set LANGFUSE_BASE_URL in the variant's `env`";
/// How many requests are unpacked and parsed at once, which bounds the memory that they take.
const PARSING_THREADS: usize = 4;

pub struct Receiver {
    inbox: Arc<Inbox>,
    address: String,
    /// The server stops when this is dropped.
    _runtime: Runtime,
}

impl Receiver {
    pub fn start(inbox: Inbox) -> Result<Self> {
        Self::listen(inbox).context("cannot listen for spans on loopback")
    }

    fn listen(inbox: Inbox) -> std::io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .max_blocking_threads(PARSING_THREADS)
            .enable_all()
            .build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        // Other programs on this machine cannot guess the path.
        let secret = random_id(32);
        let address = format!("http://{}/{secret}", listener.local_addr()?);
        let inbox = Arc::new(inbox);
        let router = Router::new()
            .route(&format!("/{secret}/{{*path}}"), axum::routing::any(receive))
            .layer(DefaultBodyLimit::max(MOST_REQUEST_BYTES))
            .with_state(Arc::clone(&inbox));
        runtime.spawn(axum::serve(listener, router).into_future());
        Ok(Receiver {
            inbox,
            address,
            _runtime: runtime,
        })
    }

    /// The address for the spans of a conversation's process, or with `None` of a service.
    pub fn endpoint(&self, conversation: Option<&str>) -> String {
        format!("{}/{}", self.address, conversation.unwrap_or(SERVICE))
    }

    /// The spans of a conversation, for which it waits up to `patience`.
    pub fn collect(&self, conversation: &str, sent: &Sent, patience: Duration) -> Option<Spans> {
        self.inbox.collect(conversation, sent, patience)
    }
}

/// Answers only once the spans are in the inbox, so an app that has flushed and exited has none on the way.
async fn receive(
    State(inbox): State<Arc<Inbox>>,
    Path(path): Path<String>,
    method: Method,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> (StatusCode, &'static str) {
    let is_json = header(&headers, CONTENT_TYPE).contains("json");
    let encoding = header(&headers, CONTENT_ENCODING);
    let answer = if is_json { "{}" } else { "" };
    let sender = path.split('/').next().unwrap_or_default().to_owned();
    let is_for_langfuse = path.contains("/api/public/") && !path.ends_with("/v1/traces");
    if is_for_langfuse && method == Method::GET {
        // The app may go on with a fallback prompt, and that must not be scored.
        inbox.note_fault(&sender, NO_LANGFUSE.into());
        return (StatusCode::BAD_REQUEST, NO_LANGFUSE);
    }
    if is_for_langfuse || path.ends_with("metrics") || path.ends_with("logs") {
        return (StatusCode::OK, answer);
    }
    let was_read = tokio::task::spawn_blocking(move || {
        inbox.deliver(&sender, unpacked(body, &encoding), is_json)
    });
    match was_read.await {
        Ok(true) => (StatusCode::OK, answer),
        _ => (StatusCode::BAD_REQUEST, answer),
    }
}

/// A header's value in lower case. It is empty if there is none.
fn header(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default().to_ascii_lowercase()
}

fn unpacked(body: Result<Bytes, BytesRejection>, encoding: &str) -> Result<Vec<u8>> {
    let body = match body {
        Ok(body) => body,
        Err(refusal) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => bail!(TOO_LARGE),
        Err(refusal) => bail!(refusal.body_text()),
    };
    let decoder: Box<dyn Read> = match encoding {
        "" | "identity" | "none" => return Ok(body.into()),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
        // HTTP's deflate is the zlib format.
        "deflate" => Box::new(ZlibDecoder::new(&body[..])),
        "zstd" => Box::new(zstd::Decoder::new(&body[..])?),
        _ => {
            bail!("they are compressed with {encoding}. Set OTEL_EXPORTER_OTLP_COMPRESSION to gzip")
        }
    };
    let mut bytes = Vec::new();
    decoder
        .take(MOST_REQUEST_BYTES as u64)
        .read_to_end(&mut bytes)?;
    if bytes.len() == MOST_REQUEST_BYTES {
        bail!(TOO_LARGE);
    }
    Ok(bytes)
}
