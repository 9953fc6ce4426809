//! The time, as our own files give it.

/// UTC, to the second.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
