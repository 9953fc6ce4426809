//! Appends a folded agent's procedure to its caller's prompt, with the lines that vary at the end.
//!
//! A provider caches a prompt up to the first byte that differs, so one early date costs all that follows it.

use super::numbers::item_number;
use super::scope::Scope;
use super::specialist::joined;
use crate::audit::profile::Prompt;
use crate::pattern::pattern;

const VARYING_HEADING: &str = "## In this conversation";

/// A prompt in two parts, each with its lines in their old order.
#[derive(Default)]
struct Split {
    steady: String,
    varying: String,
}

/// A caller's prompt with the `procedure` for `topic` in it. The heading keeps its rules to that topic.
pub fn inlined(caller: &str, topic: &str, procedure: &str) -> String {
    let caller = Split::of(caller);
    let procedure = Split::of_procedure(&with_lower_headings(procedure));
    let callers_varying = if caller.varying.starts_with('#') {
        caller.varying
    } else {
        section(VARYING_HEADING, &caller.varying)
    };
    joined(&[
        caller.steady,
        section(&format!("## For {topic}"), &procedure.steady),
        callers_varying,
        section(
            &format!("## For {topic}, in this conversation"),
            &procedure.varying,
        ),
    ])
}

/// Whether `inlined` has put a procedure for `topic` into this prompt.
pub fn has_part_for(prompt: &str, topic: &str) -> bool {
    let mut topics = prompt
        .lines()
        .filter_map(|line| line.strip_prefix("## For "));
    topics.any(|own| own.trim_end_matches(", in this conversation") == topic)
}

/// Puts a procedure's headings below that of its topic, which they would otherwise end.
fn with_lower_headings(procedure: &str) -> String {
    let mut text = String::new();
    let mut is_in_code = false;
    for line in procedure.split_inclusive('\n') {
        is_in_code ^= line.starts_with("```");
        if !is_in_code && pattern!(r"^#{1,4} ").is_match(line) {
            text += "##";
        }
        text += line;
    }
    text
}

fn section(heading: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("{heading}\n\n{text}")
}

/// Whether it has a place for a value: `{{varies}}`, `{{ name }}`, `{name}` or `${name}`.
pub fn has_slot(text: &str) -> bool {
    pattern!(r"\{\{[^{}]+\}\}|\{[A-Za-z_][\w.]*\}").is_match(text)
}

impl Split {
    /// Where a numbered step varies, the whole procedure counts as varying, so that it reads in its old order.
    fn of_procedure(text: &str) -> Self {
        let split = Split::of(text);
        if split
            .varying
            .lines()
            .all(|line| item_number(line).is_none())
        {
            return split;
        }
        Split {
            steady: String::new(),
            varying: text.trim().into(),
        }
    }

    fn of(text: &str) -> Self {
        let mut split = Split::default();
        for passage in passages(text) {
            if has_slot(&passage) {
                split.varying += &passage;
            } else {
                split.steady += &passage;
            }
        }
        Split {
            steady: split.steady.trim().into(),
            varying: split.varying.trim().into(),
        }
    }
}

/// Cuts a text where what follows does not depend on what stands before, so that a line moves with its heading,
/// its condition and its items.
pub fn passages(text: &str) -> Vec<String> {
    let prompt = Prompt {
        lines: (1..).zip(text.lines().map(String::from)).collect(),
        ..Prompt::default()
    };
    let mut passages: Vec<String> = Vec::new();
    let mut scope = Scope::default();
    let mut last_list = None;
    for (_, paragraph) in prompt.paragraphs() {
        let number = item_number(&paragraph);
        // What stands between two steps belongs to their list.
        if number > Some(1)
            && let Some(start) = last_list
        {
            let list = passages.split_off(start).concat();
            passages.push(list);
        }
        let continues = pattern!(r"^(?:\s|$|\d+[.)]\s)").is_match(&paragraph);
        let line = format!("{paragraph}\n");
        match passages.last_mut() {
            Some(last) if continues || scope.narrows(&paragraph) => *last += &line,
            _ => passages.push(line),
        }
        if number.is_some() {
            last_list = Some(passages.len() - 1);
        }
        // "Today: {{varies}}" lacks a full stop, and yet leads into nothing.
        let closed = if paragraph.ends_with('}') { "." } else { "" };
        scope.pass(&format!("{paragraph}{closed}"));
    }
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_vary_go_last_with_what_they_depend_on() {
        let caller = "You run a desk.\nToday: {{varies}}\nBe brief.\n\n\
            For gold members:\n- Greet {name}.\n- Waive the fee.\n\nNever swear.";
        let first = inlined(caller, "refunds", "The limit is ${limit}.\nAsk for an id.");
        let steady =
            "You run a desk.\nBe brief.\n\nNever swear.\n\n## For refunds\n\nAsk for an id.";
        let varying = "## In this conversation\n\nToday: {{varies}}\n\
            For gold members:\n- Greet {name}.\n- Waive the fee.\n\n\
            ## For refunds, in this conversation\n\nThe limit is ${limit}.";
        assert_eq!(first, format!("{steady}\n\n{varying}"));
        assert_eq!(
            inlined(&first, "rides", "Look it up."),
            format!("{steady}\n\n## For rides\n\nLook it up.\n\n{varying}")
        );
    }

    #[test]
    fn no_line_is_lost() {
        let lines = [
            "Be brief.",
            "",
            "## Fees",
            "# Desk",
            "If late:",
            "- {{varies}}",
            "  more",
            "1. {a}",
            "Now {b}",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let [caller, procedure] = [(); 2].map(|_| {
                let own = (0..random.usize(..8)).map(|_| lines[random.usize(..lines.len())]);
                Vec::from_iter(own).join("\n")
            });
            let text = inlined(&caller, "x", &procedure);
            for line in lines.map(str::trim).iter().filter(|line| !line.is_empty()) {
                let before = caller.matches(line).count() + procedure.matches(line).count();
                assert_eq!(text.matches(line).count(), before, "{text:?}");
            }
        }
    }
}
