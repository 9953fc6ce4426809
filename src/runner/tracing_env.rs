//! The variables that bring an app's spans to the receiver, and keep them out of the user's own tracing tools, where
//! they would pass for production traffic in the next audit.

use std::collections::BTreeMap;

/// The same for every process.
const SETTINGS: [(&str, &str); 6] = [
    ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
    ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"),
    ("OTEL_TRACES_EXPORTER", "otlp"),
    ("OTEL_TRACES_SAMPLER", "always_on"),
    ("OTEL_BSP_SCHEDULE_DELAY", "50"),
    ("OTEL_BSP_MAX_QUEUE_SIZE", "65536"),
];

/// Uploads that are switched off. LangSmith reads each of its names.
const SWITCHES: [&str; 8] = [
    "LANGSMITH_TRACING",
    "LANGSMITH_TRACING_V2",
    "LANGCHAIN_TRACING",
    "LANGCHAIN_TRACING_V2",
    "LANGFUSE_MEDIA_UPLOAD_ENABLED",
    "LOGFIRE_SEND_TO_LOGFIRE",
    "TRACELOOP_LOGGING_ENABLED",
    "TRACELOOP_METRICS_ENABLED",
];

const LANGFUSE_ADDRESS: &str = "LANGFUSE_BASE_URL";
const LANGFUSE_SWITCH: &str = "LANGFUSE_TRACING_ENABLED";

/// The variables for a process whose spans go to `endpoint`. `configured` is the variant's own `env`.
pub fn pointing_at(endpoint: &str, configured: &BTreeMap<String, String>) -> Vec<(String, String)> {
    let mut env = Vec::new();
    let mut set = |name: &str, value: &str| env.push((name.to_owned(), value.to_owned()));

    let traces_endpoint = format!("{endpoint}/v1/traces");
    set("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &traces_endpoint);
    set("PHOENIX_COLLECTOR_ENDPOINT", &traces_endpoint);
    set("TRACELOOP_BASE_URL", endpoint);
    for (name, value) in SETTINGS {
        set(name, value);
    }
    // OpenInference spends several attributes on each message, and the usual limit is 128.
    set("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "65536");
    for name in ["NO_PROXY", "no_proxy"] {
        set(name, &hosts_with_loopback(name));
    }

    for name in SWITCHES {
        set(name, "false");
    }
    // A LangSmith tracer that the app makes itself ignores the switches.
    set("LANGSMITH_TRACING_SAMPLING_RATE", "0");

    // Langfuse needs both: its SDK for JavaScript has no switch, and an address in the code outranks ours.
    let keeps_langfuse_address = configured.contains_key(LANGFUSE_ADDRESS);
    if !keeps_langfuse_address {
        set(LANGFUSE_ADDRESS, endpoint);
        set("LANGFUSE_HOST", endpoint);
    }
    if keeps_langfuse_address || !configured.contains_key(LANGFUSE_SWITCH) {
        set(LANGFUSE_SWITCH, "false");
    }
    env
}

fn hosts_with_loopback(variable: &str) -> String {
    match std::env::var(variable) {
        Ok(hosts) => format!("{hosts},127.0.0.1"),
        Err(_) => "127.0.0.1".into(),
    }
}
