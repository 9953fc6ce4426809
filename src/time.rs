//! The time, as our own files give it.

/// UTC, to the second.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// Since 1970.
pub fn nanoseconds() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
