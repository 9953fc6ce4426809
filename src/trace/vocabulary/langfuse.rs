//! The attributes that Langfuse's SDKs put on OpenTelemetry spans.

use super::slot::{Slot::*, Table};

pub const KEYS: Table = &[
    (OtherKind, &["langfuse.observation.type"]),
    (Model, &["langfuse.observation.model.name"]),
    (Usage, &["langfuse.observation.usage_details"]),
    (Arguments, &["langfuse.observation.input"]),
    (Result, &["langfuse.observation.output"]),
];
