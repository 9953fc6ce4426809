//! Token counts under one rule: input includes cached input, and output includes reasoning.

use super::slots::Slots;
use crate::config::Slot;
use crate::trace::source::value::node::Node;

/// The token counts of one span. `None` is unknown.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub input: Option<u32>,
    pub output: Option<u32>,
    /// The part of the input that was read from a cache.
    pub cache_read: Option<u32>,
    /// The part of the input that was written to a cache.
    pub cache_write: Option<u32>,
}

/// The counts as a source gives them.
#[derive(Default)]
struct Reported {
    usage: Usage,
    total: Option<u32>,
    /// Counts under other keys, which may or may not be inside the main ones.
    others: Extra,
    /// Reasoning is inside the output, unless the counts show that it is not.
    reasoning: u64,
    /// The source's own convention is that they are not, for when no total decides.
    counts_others_apart: bool,
}

/// Tokens to add to the reported input and output.
#[derive(Clone, Copy, Default)]
struct Extra {
    input: u64,
    output: u64,
}

impl Usage {
    pub fn of(slots: &Slots) -> Self {
        let in_object = slots
            .get(Slot::Usage)
            .map(Reported::in_object)
            .filter(|found| found.usage.input.or(found.usage.output).is_some());
        in_object
            .unwrap_or_else(|| Reported::in_attributes(slots))
            .settle()
    }
}

impl Reported {
    fn in_attributes(slots: &Slots) -> Self {
        let usage = Usage {
            input: slots.count(Slot::InputTokens),
            output: slots.count(Slot::OutputTokens),
            cache_read: slots.count(Slot::CacheRead),
            cache_write: slots.count(Slot::CacheWrite),
        };
        Reported {
            usage,
            total: slots.count(Slot::TotalTokens),
            others: Extra {
                input: or_zero(usage.cache_read) + or_zero(usage.cache_write),
                output: 0,
            },
            reasoning: or_zero(slots.count(Slot::ReasoningTokens)),
            counts_others_apart: false,
        }
    }

    fn in_object(object: Node) -> Self {
        let mut found = Reported::default();
        for (key, value) in object.fields() {
            let count = value.count();
            match *key {
                "input" | "input_tokens" | "prompt_tokens" | "promptTokens" | "inputTokens" => {
                    found.usage.input = count.or(found.usage.input);
                }
                "output" | "output_tokens" | "completion_tokens" | "completionTokens"
                | "outputTokens" => found.usage.output = count.or(found.usage.output),
                "total" | "total_tokens" | "totalTokens" => found.total = count,
                "input_token_details"
                | "input_tokens_details"
                | "prompt_tokens_details"
                | "prompt_token_details" => {
                    found.usage.cache_read = value.any(&["cache_read", "cached_tokens"]).count();
                    found.usage.cache_write =
                        value.any(&["cache_creation", "cache_write_tokens"]).count();
                }
                "reasoning_tokens" | "reasoningTokens" | "thoughts_token_count" => {
                    found.reasoning = or_zero(count)
                }
                "output_token_details" | "output_tokens_details" | "completion_tokens_details" => {
                    found.reasoning =
                        or_zero(value.any(&["reasoning", "reasoning_tokens"]).count());
                }
                _ if count.is_none() || key.contains("cost") => {}
                _ if key.starts_with("input_") || key.starts_with("cache") => {
                    found.add_other_input(key, count);
                }
                _ if key.starts_with("output_") => found.others.output += or_zero(count),
                _ => {}
            }
        }
        found
    }

    fn add_other_input(&mut self, key: &str, count: Option<u32>) {
        self.others.input += or_zero(count);
        // The OpenAI Agents SDK's roll-ups are the one source whose flat counts overlap.
        self.counts_others_apart |=
            !matches!(key, "cached_input_tokens" | "cache_write_input_tokens");
        if key.contains("cache_read") || key.contains("cached") {
            self.usage.cache_read = count;
        } else if key.contains("cache_creation") || key.contains("cache_write") {
            self.usage.cache_write = count;
        }
    }

    /// Decides whether the other counts are inside the main ones.
    fn settle(self) -> Usage {
        let input = or_zero(self.usage.input);
        let output = or_zero(self.usage.output);
        let others = self.others;
        let readings = [
            Extra::default(),
            others,
            Extra {
                output: 0,
                ..others
            },
            Extra { input: 0, ..others },
            Extra {
                input: 0,
                output: self.reasoning,
            },
            Extra {
                output: self.reasoning,
                ..others
            },
        ];
        let adds_up = |extra: &Extra| {
            self.total.map(u64::from) == Some(input + extra.input + output + extra.output)
        };
        let mut extra = match readings.into_iter().find(adds_up) {
            Some(extra) => extra,
            None if self.counts_others_apart => others,
            None => Extra::default(),
        };
        // A part cannot be larger than its whole, whatever the total says.
        if others.input > input {
            extra.input = others.input;
        }
        if self.reasoning > output + extra.output {
            extra.output += self.reasoning;
        }
        let fit = |count: u64| count.min(u64::from(u32::MAX - 1)) as u32;
        Usage {
            input: self.usage.input.map(|_| fit(input + extra.input)),
            output: self.usage.output.map(|_| fit(output + extra.output)),
            ..self.usage
        }
    }
}

fn or_zero(count: Option<u32>) -> u64 {
    count.map_or(0, u64::from)
}
