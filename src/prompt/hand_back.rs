//! Rewords a folded agent's "return to Triage", which would send the main agent looking for itself.
//!
//! Only the route is replaced. In "over 500 euros, return to Triage", the condition is a limit and has to stay.

use crate::audit::wording::{Line, Name};
use crate::pattern::pattern;
use crate::words::one_line;

const REPLACEMENT: &str = "go back to your general instructions";

/// A sentence without its returns to the agents that take over.
pub struct Reworded {
    pub text: String,
    /// Whether it said nothing else.
    pub is_bare: bool,
}

/// `None` if the sentence does not surely return the conversation to one of `heirs`.
pub fn reworded(sentence: &str, heirs: &[&str], names: &[Name]) -> Option<Reworded> {
    let mut text = sentence.to_owned();
    // From the end, so that the places of earlier mentions stay right.
    for mention in Line::new(sentence).mentions(names).iter().rev() {
        let (name_start, name_end) = mention.bytes;
        if heirs.contains(&mention.agent)
            && let Some(start) = text.get(..name_start).and_then(start_of_route)
            && let Some(length) = text.get(name_end..).and_then(rest_of_name)
        {
            let starts_sentence = !text[..start].contains(char::is_alphanumeric);
            let replacement = if starts_sentence {
                REPLACEMENT.replacen('g', "G", 1)
            } else {
                REPLACEMENT.into()
            };
            text.replace_range(start..name_end + length, &replacement);
        }
    }
    if text == sentence {
        return None;
    }
    Some(Reworded {
        is_bare: is_bare(&text),
        text,
    })
}

/// Where the words begin that lead up to an agent's name, if they are an order to return to it.
fn start_of_route(before: &str) -> Option<usize> {
    let is_for_the_customer =
        pattern!(r"(?i)\b(?:tell|ask|advise|remind)\s+(?:them|the\s+\w+)\s+to\b");
    if is_for_the_customer.is_match(before) {
        return None;
    }
    if pattern!(r"(?i)[,;]\s+(?:else|otherwise)\s+$").is_match(before) {
        return Some(before.len());
    }
    let found = pattern!(
        r"(?ix) (?: ^\W* | [,;:(]\s* | \b(?:then|and|always|should|must|please|otherwise|else)\s+ )
          (?<route>
              (?: return | (?:go\s+)?back | (?:transfer|hand|route|send|pass)
                  (?:\s+(?:it|them|control|the\s+(?:user|customer|request|conversation)))? \s+back
                | return\s+control | transfer | hand\s*off )
              \s+to\s+(?:the\s+)?`?
            | (?:call|use)\s+`?transfer_(?:back_)?to_
          )$"
    )
    .captures(before)?;
    Some(found.name("route")?.start())
}

/// How many more bytes belong to an agent's name, if the order ends with them.
fn rest_of_name(after: &str) -> Option<usize> {
    let found = pattern!(
        r"(?ix) ^(?<name> (?:[\s_]?(?:agent|assistant|bot|desk|team))? `? )
          (?: \s*$ | \s*[.,;:!)] | \s+(?:when|if|once|after|for|so|and|immediately)\b )"
    )
    .captures(after)?;
    Some(found.name("name")?.end())
}

fn is_bare(reworded: &str) -> bool {
    let rest = one_line(reworded)
        .to_lowercase()
        .replacen(REPLACEMENT, "@", 1);
    let when_done = pattern!(r"(?:when|once) (?:you are |you're )?(?:done|finished)");
    pattern!(r"^(?:then|finally|always)?[ ,]*@[ .!]*$").is_match(&when_done.replace(&rest, ""))
}

/// Whether a sentence says only that one of `heirs` handed the conversation over.
pub fn tells_of_arrival(sentence: &str, heirs: &[&str], names: &[Name]) -> bool {
    pattern!(
        r"(?ix) ^(?:if\ you\ are\ speaking\ to\ a\ customer,\ )?
          you\ (?:probably\ )?were\ (?:probably\ )?transferred\ (?:to\ )?from\ @$"
    )
    .is_match(&super::bare::shape(sentence, heirs, names))
}
