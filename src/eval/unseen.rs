//! What an app's reports leave unknown about a conversation's writes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The gaps in the reports of one conversation. Whether they matter depends on the checks.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unseen {
    /// The app reported nothing, and did not say that silence means that nothing happened.
    pub is_silent: bool,
    /// Only spans tell of its tools, and they do not say which ones write.
    pub writes_are_unmarked: bool,
    pub calls: Vec<UnreportedCall>,
}

/// A model's request for a tool, or a call in the app's log, of which no event and no span came.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnreportedCall {
    /// `None` where only the finish reason says that the model asked for tools.
    pub name: Option<String>,
    pub args: Value,
    /// It stands in the log, as an event does that is malformed or went to standard error.
    pub is_in_log: bool,
}
