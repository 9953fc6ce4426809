//! Token counts under one rule: input includes cached input, and output includes reasoning.

use super::slots::{Slot, Slots};
use crate::trace::source::value::node::Node;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub input: Option<u32>,
    pub output: Option<u32>,
    /// The part of the input that was read from a cache.
    pub cached: Option<u32>,
}

#[derive(Default)]
struct Reported {
    input: Option<u32>,
    output: Option<u32>,
    total: Option<u32>,
    cache_read: Option<u32>,
    /// Counts of input and output that are reported under other keys, and may or may not overlap the main ones.
    other_input: u32,
    other_output: u32,
    /// The source's own convention, for when no total decides.
    counted_apart: bool,
}

impl Usage {
    pub fn of(slots: &Slots) -> Self {
        let cache_read = slots.count(Slot::CacheRead);
        let from_attributes = || Reported {
            input: slots.count(Slot::InputTokens),
            output: slots.count(Slot::OutputTokens),
            total: slots.count(Slot::TotalTokens),
            cache_read,
            other_input: cache_read
                .unwrap_or(0)
                .saturating_add(slots.count(Slot::CacheWrite).unwrap_or(0)),
            ..Reported::default()
        };
        let from_object = slots
            .get(Slot::Usage)
            .map(Reported::in_object)
            .filter(|usage| usage.input.or(usage.output).is_some());
        from_object.unwrap_or_else(from_attributes).settle()
    }
}

impl Reported {
    fn in_object(usage: Node) -> Self {
        let mut found = Reported::default();
        for (key, value) in usage.fields() {
            let count = value.count();
            match *key {
                "input" | "input_tokens" | "prompt_tokens" | "promptTokens" | "inputTokens" => {
                    found.input = count.or(found.input)
                }
                "output" | "output_tokens" | "completion_tokens" | "completionTokens"
                | "outputTokens" => found.output = count.or(found.output),
                "total" | "total_tokens" | "totalTokens" => found.total = count,
                "input_token_details"
                | "input_tokens_details"
                | "prompt_tokens_details"
                | "prompt_token_details" => {
                    found.cache_read = value.any(&["cache_read", "cached_tokens"]).count();
                }
                _ if count.is_none() || key.contains("cost") => {}
                _ if key.starts_with("input_") || key.starts_with("cache") => {
                    found.other_input = found.other_input.saturating_add(count.unwrap_or(0));
                    // The OpenAI Agents SDK's roll-ups are the one source whose flat counts overlap.
                    found.counted_apart |=
                        !matches!(*key, "cached_input_tokens" | "cache_write_input_tokens");
                    if key.contains("cache_read") || key.contains("cached") {
                        found.cache_read = count;
                    }
                }
                _ if key.starts_with("output_") => {
                    found.other_output = found.other_output.saturating_add(count.unwrap_or(0))
                }
                _ => {}
            }
        }
        found
    }

    fn settle(self) -> Usage {
        let [input, output, other_input, other_output] = [
            self.input.unwrap_or(0),
            self.output.unwrap_or(0),
            self.other_input,
            self.other_output,
        ]
        .map(u64::from);
        let adds_up = |(more_input, more_output): &(u64, u64)| {
            self.total.map(u64::from) == Some(input + more_input + output + more_output)
        };
        let readings = [
            (0, 0),
            (other_input, other_output),
            (other_input, 0),
            (0, other_output),
        ];
        let by_convention = if self.counted_apart {
            (other_input, other_output)
        } else {
            (0, 0)
        };
        let (more_input, more_output) = readings.into_iter().find(adds_up).unwrap_or(by_convention);
        // A part cannot be larger than its whole, whatever the total says.
        let more_input = if other_input > input {
            other_input
        } else {
            more_input
        };
        let fit = |count: u64| count.min(u64::from(u32::MAX - 1)) as u32;
        Usage {
            input: self.input.map(|_| fit(input + more_input)),
            output: self.output.map(|_| fit(output + more_output)),
            cached: self.cache_read,
        }
    }
}
