//! Tells a model's answer from the thinking that some servers leave in its text.

use crate::pattern::pattern;

/// A reply's text without its `<think>` blocks, or Gemini's `<thought>` blocks.
pub fn without_thinking(text: &str) -> String {
    let block = pattern!(r"(?s)<think>.*?</think>\s*|<thought>.*?</thought>\s*");
    // Some chat templates open the block in the prompt, so the reply only closes it. A tag in backticks is quoted.
    let unopened = pattern!(r"(?smR)\A.*?(?:(?:\A|[^`])</think>|</think>$)\s*");
    let unclosed = pattern!(r"(?s)\A\s*<(?:think|thought)>.*");
    let text = block.replace_all(text, "");
    let text = unopened.replace(&text, "");
    unclosed.replace(&text, "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::without_thinking;

    #[test]
    fn only_the_answer_is_left() {
        for (text, answer) in [
            ("<think>\nRefund? No.\n</think>\n\nSorry.", "Sorry."),
            ("<think>a</think>One. <think>b</think>Two.", "One. Two."),
            ("<thought>Refund?</thought>Sorry.", "Sorry."),
            ("Refund? No.\n</think>Sorry.", "Sorry."),
            ("Refund? No.</think>\nSorry.", "Sorry."),
            ("Refund? No.</think>Sorry.", "Sorry."),
            ("Refund? No. </think> Sorry.", "Sorry."),
            ("Call `refund`</think>\r\nSorry.", "Sorry."),
            ("</think>Sorry.", "Sorry."),
            ("\n<think>Refund? Let me", ""),
        ] {
            assert_eq!(without_thinking(text), answer);
        }
    }

    #[test]
    fn an_answer_that_names_a_tag_stays_whole() {
        for text in [
            " I think so. ",
            "Open with <think>.",
            "Use `</think>` here.",
        ] {
            assert_eq!(without_thinking(text), text);
        }
    }
}
