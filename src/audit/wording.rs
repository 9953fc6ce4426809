//! What a line of a prompt says, as far as English keywords can tell.

use crate::pattern::pattern;

const ROLES: &str = "agent agents specialist subagent team expert assistant desk bot";
const CALLS: &str = "ask asks asking call calls calling consult consulting use using involve try";
const SENDS: &str = "send sends route routes delegate transfer hand handoff go goes pass forward escalate refer belong belongs leave";
const WRITING_VERBS: &str = "create issue refund cancel delete remove update change set send book open close submit add pay charge transfer reset grant";

pub fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// In lower case. `ask_orders` and `OrdersAgent` are two words each.
pub fn words(text: &str) -> Vec<String> {
    places(text)
        .into_iter()
        .map(|(start, end)| text[start..end].to_lowercase())
        .collect()
}

/// Where each word starts and ends.
fn places(text: &str) -> Vec<(usize, usize)> {
    let (mut places, mut before) = (Vec::<(usize, usize)>::new(), ' ');
    for (at, c) in text.char_indices() {
        let continues = before.is_alphanumeric() && !(before.is_lowercase() && c.is_uppercase());
        match places.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some((_, end)) if continues => *end = at + c.len_utf8(),
            _ => places.push((at, at + c.len_utf8())),
        }
        before = c;
    }
    places
}

/// An agent's name as words, without a last one such as "agent".
pub struct Name<'a> {
    pub text: &'a str,
    words: Vec<String>,
}

impl<'a> Name<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut words = words(text);
        if words.len() > 1 && words.last().is_some_and(|last| is_among(last, ROLES)) {
            words.pop();
        }
        Name { text, words }
    }
}

#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub agent: &'a str,
    /// The word cannot be meant as a plain noun, as "orders" can.
    pub is_sure: bool,
    pub bytes: (usize, usize),
    /// In words.
    start: usize,
    end: usize,
}

pub struct Line<'a> {
    text: &'a str,
    words: Vec<String>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        Line {
            text,
            words: words(text),
        }
    }

    pub fn has(&self, words: &str) -> bool {
        self.words.iter().any(|word| is_among(word, words))
    }

    /// In the order in which they stand.
    pub fn mentions<'n>(&self, names: &[Name<'n>]) -> Vec<Mention<'n>> {
        let mut found = Vec::new();
        for name in names.iter().filter(|name| !name.words.is_empty()) {
            for (start, _) in self
                .words
                .windows(name.words.len())
                .enumerate()
                .filter(|(_, window)| *window == name.words)
            {
                let end = start + name.words.len();
                let places = places(self.text);
                found.push(Mention {
                    bytes: (places[start].0, places[end - 1].1),
                    agent: name.text,
                    is_sure: self.means_agent(name, start, end),
                    start,
                    end,
                });
            }
        }
        // The longer of two names that overlap is the one that is meant.
        found.sort_by_key(|mention| (mention.start, std::cmp::Reverse(mention.end)));
        found.dedup_by(|later, earlier| later.start < earlier.end);
        found
    }

    fn means_agent(&self, name: &Name, start: usize, end: usize) -> bool {
        let before = self.words[..start]
            .iter()
            .rev()
            .find(|word| *word != "the")
            .map_or("", String::as_str);
        let heads_entry = || {
            self.text
                .split_once([':', '—'])
                .is_some_and(|(head, _)| words(head) == words(name.text))
        };
        self.words
            .get(end)
            .is_some_and(|after| is_among(after, ROLES))
            || is_among(before, CALLS)
            || (before == "to" && self.has(SENDS))
            || self.text.contains(&format!("`{}`", name.text))
            || (name.words.len() > 1 && !name.text.contains(' ') && self.text.contains(name.text))
            || heads_entry()
    }

    /// Each pair of agents that it puts in an order, the earlier first.
    pub fn orders<'n>(&self, names: &[Name<'n>]) -> Vec<[&'n str; 2]> {
        let ordered = |sentence: Line| {
            let has = |range: std::ops::Range<usize>, words| {
                sentence.words[range]
                    .iter()
                    .any(|word| is_among(word, words))
            };
            let mentions = sentence.mentions(names);
            let pairs = mentions
                .windows(2)
                .filter(|two| two[0].agent != two[1].agent && (two[0].is_sure || two[1].is_sure));
            let order = |two: &[Mention<'n>]| {
                let (lead, between, rest) = (
                    0..two[0].start,
                    two[0].end..two[1].start,
                    two[1].end..sentence.words.len(),
                );
                let as_written = match () {
                    _ if has(between.clone(), "before then first followed prior") => true,
                    _ if has(between, "after once") => false,
                    _ if has(lead.clone(), "before prior") || has(rest, "first") => false,
                    _ if has(lead, "after once") => true,
                    _ => return None,
                };
                let clause = sentence.text[..two[0].bytes.0]
                    .rsplit([',', ';', ':'])
                    .next()
                    .unwrap_or_default();
                let is_denied = Line::new(clause).has("never not don");
                Some(if as_written != is_denied {
                    [two[0].agent, two[1].agent]
                } else {
                    [two[1].agent, two[0].agent]
                })
            };
            pairs.filter_map(order).collect::<Vec<_>>()
        };
        sentences(self.text)
            .into_iter()
            .map(Line::new)
            .flat_map(ordered)
            .collect()
    }

    pub fn is_rule(&self) -> bool {
        self.has("always never must only before after first then unless not don")
    }

    /// Whether a sentence about a route also sets a limit or gives another instruction, which must not go with the route.
    pub fn says_more(&self) -> bool {
        pattern!(r"(?ix) \b\d | \b(?:unless|except|without|within|approv\w+|tell|warn|confirm|verify|inform|remind)\b | ,\s+(?:and|but)\b
   | \bonly\s+(?:if|when|after\s+the|once\s+the|for|with)\b | (?:^|[,;]\s+)(?:never|do\s+not|don't)\b.*\b(?:for|if|when|that|over|more)\b").is_match(self.text)
    }

    /// Whether it makes sense only for an agent that works alone.
    pub fn stands_alone(&self) -> bool {
        pattern!(r"(?i)\byourself\b|\b(?:return|reply\s+with|output)\s+only\b|,\s+stop\b")
            .is_match(self.text)
    }

    /// Whether it forbids some use of a tool: "never refund more than", "do not call issue_refund".
    pub fn forbids(&self, tool: &str) -> bool {
        let own = words(tool);
        let names_it = |word: &String| {
            own.iter().any(|own| {
                word.strip_suffix('s').unwrap_or(word) == own.strip_suffix('s').unwrap_or(own)
            })
        };
        let denials = self.words.iter().enumerate().filter(|(index, word)| {
            *word == "never"
                || (is_among(word, "not t")
                    && *index > 0
                    && is_among(&self.words[index - 1], "do don must may"))
        });
        denials.into_iter().any(|(index, _)| {
            let mut rest = self.words[index + 1..]
                .iter()
                .filter(|word| !is_among(word, "a an the any ever more than one two second"));
            let (verb, object) = (rest.next(), rest.next().is_some_and(names_it));
            // These verbs are everyday words in prompts, so they need their object.
            verb.is_some_and(|verb| match names_it(verb) {
                true => {
                    object
                        || !is_among(verb, "return create make send set add use change update open close order issue")
                }
                false => object && is_among(verb, "call use make give approve process start grant issue create open"),
            })
        })
    }

    pub fn is_persona(&self) -> bool {
        pattern!(
            r"(?x) \b(?:You\ are|You're)\ [A-Z][a-z]+(?:,|\ from\ ) | (?i: \byour\ name\ is\b | \bintroduce\ yourself\b | \bsign\ off\b
            | (?:^\W*|[.!]\ |always\ |and\ )greet\b | \b(?:start|begin|open)\ (?:\w+\ ){0,3}with\ a\ (?:\w+\ )?greeting )"
        )
        .is_match(self.text)
    }

    /// Whether it says only who the agent is.
    pub fn is_identity(&self) -> bool {
        pattern!(r"(?i)^\W*you(?: are|'re) (?:an?|the|our) ").is_match(self.text)
    }

    /// Whether it forbids a router to answer by itself.
    pub fn only_routes(&self) -> bool {
        pattern!(
            r"(?ix) \b(?:never|not|don't|cannot)\ (?:\w+\ ){0,2}(?:answer|handle|solve|resolve|respond|reply|help)\b.{0,40}\b(?:yourself|directly|on\ your\ own)
            | \bonly\ (?:route|delegate)\b | \bonly\ job\ is\ to\ (?:route|delegate)\b | \balways\ (?:route|delegate)\ (?:every|all)\b"
        )
        .is_match(&crate::words::one_line(self.text))
    }
}

/// Each with the space that follows it, so that they join up to the text again.
pub fn sentences(text: &str) -> Vec<&str> {
    let mut start = 0;
    let ends = pattern!(r"[\p{L})`]{2}[.!?]\s+\p{Lu}")
        .find_iter(text)
        .map(|end| text.floor_char_boundary(end.end() - 1));
    ends.chain([text.len()])
        .map(|end| &text[std::mem::replace(&mut start, end)..end])
        .collect()
}

/// A guess from its name, for where nobody has listed the writes.
pub fn sounds_like_a_write(tool: &str) -> bool {
    words(tool)
        .first()
        .is_some_and(|verb| is_among(verb, WRITING_VERBS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_are_read_whichever_way_they_are_put() {
        let names = ["orders", "shipping_agent"].map(Name::new);
        for text in [
            "Always ask orders before shipping.",
            "Call the shipping agent only after orders has answered.",
            "Before calling ShippingAgent, consult orders.",
            "If it has not come, ask orders first, then shipping.",
            "Use ask_orders first, then ask_shipping.",
            "Never ask shipping before the orders team.",
        ] {
            assert_eq!(
                Line::new(text).orders(&names),
                [["orders", "shipping_agent"]],
                "{text}"
            );
        }
        for text in [
            "We pack orders before shipping.",
            "Ask orders. Then again, shipping is free.",
            "Ask orders or shipping.",
        ] {
            assert!(Line::new(text).orders(&names).is_empty(), "{text}");
        }
    }

    #[test]
    fn a_ban_on_a_write_is_told_from_other_bans() {
        let forbids = |text, tool| Line::new(text).forbids(tool);
        assert!(
            forbids("Never refund more than 50.", "issue_refund")
                && forbids("Don't create a return late", "create_return")
        );
        assert!(forbids(
            "You must not call cancel_order twice",
            "cancel_order"
        ));
        assert!(
            !forbids("Never promise a refund date.", "issue_refund")
                && !forbids("Never return raw JSON.", "create_return")
        );
    }
}
