//! Finds the events on one line of an app's output.

use serde_json::{Deserializer, Value};

use crate::pattern::pattern;
use crate::process::LINE_BYTES;

const EVENTS: [&str; 4] = ["ready", "reply", "model_call", "tool_call"];

/// A line of output, taken apart.
#[derive(Default)]
pub struct Line {
    pub events: Vec<Value>,
    /// All else, which is for the log.
    pub rest: String,
    /// Why something that looks like an event is none. In the log, it could be a write that no check sees.
    pub fault: Option<String>,
}

fn mentions_an_event(text: &str) -> bool {
    pattern!(r#""type"\s*:\s*"(ready|reply|model_call|tool_call)""#).is_match(text)
}

impl Line {
    pub fn read(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut line = Line::default();
        if !mentions_an_event(&text) {
            line.rest = text.into_owned();
            return line;
        }
        let mut first_error = None;
        let mut unread = text.trim_start_matches('\u{feff}');
        while let Some(start) = unread.find('{') {
            line.rest += &unread[..start];
            unread = &unread[start..];
            let mut values = Deserializer::from_str(unread).into_iter::<Value>();
            let mut length = 1;
            match values.next() {
                Some(Ok(value)) if EVENTS.iter().any(|kind| value["type"] == *kind) => {
                    line.events.push(value);
                    unread = &unread[values.byte_offset()..];
                    continue;
                }
                Some(Ok(_)) => length = values.byte_offset(),
                Some(Err(error)) => _ = first_error.get_or_insert(error),
                None => {}
            }
            line.rest += &unread[..length];
            unread = &unread[length..];
        }
        line.rest += unread;

        if mentions_an_event(&line.rest) {
            line.fault = Some(match first_error {
                _ if bytes.len() == LINE_BYTES => "an event is over 16 MB".into(),
                Some(error) => format!("an event is not valid JSON ({error})"),
                None => "an event is inside other JSON, or spread over several lines. \
                         If that is a log, print it to standard error"
                    .into(),
            });
        } else if line.rest.trim().is_empty() {
            line.rest.clear();
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_anywhere_on_a_line_is_taken_or_is_a_fault() {
        let event = r#"{"type":"tool_call","name":"refund","args":{"type":"reply"}}"#;
        for (text, events, is_fault) in [
            (format!("working {{1/2}}... {event} done\n"), 1, false),
            (format!("{event}{event}\r{{\"level\":1}}{event}"), 3, false),
            (format!("{{\"logged\":{event}}}"), 0, true),
            (format!("{event}{}", &event[..30]), 1, true),
            ("  \"type\": \"tool_call\",\n".into(), 0, true),
            ("{\"type\":\"progress\"}".into(), 0, false),
        ] {
            let line = Line::read(text.as_bytes());
            assert_eq!(line.events.len(), events, "{text}");
            assert_eq!(line.fault.is_some(), is_fault, "{text}");
        }
    }
}
