//! What a line of a prompt says, as far as English keywords can tell.

use std::cmp::Reverse;
use std::ops::Range;

use crate::config::Config;
use crate::pattern::pattern;

const ROLES: &str = "agent agents specialist subagent team expert assistant desk bot";
const CALLS: &str = "ask asks asking call calls calling consult consulting use using involve try";
const SENDS: &str = "send sends route routes delegate transfer hand handoff go goes pass forward \
                     escalate refer belong belongs leave";
const WRITING_VERBS: &str = "create issue refund cancel delete remove update change set send book \
                             open close submit add pay charge transfer reset grant";
const READING_WORDS: &str = "get list find search lookup look check status read fetch query show view \
                             display describe count retrieve download browse info details history \
                             calculate compute estimate compare think";
/// With one of these, a reading word that comes later names what is changed, as in `mark_as_read`.
const OTHER_WRITING_VERBS: &str = "mark report save log record edit modify clear write put post \
                                   join leave subscribe unsubscribe append insert start stop";
/// These verbs are everyday words in prompts, so they name a tool only with their object.
const EVERYDAY_VERBS: &str =
    "return create make send set add use change update open close order issue";
/// A ban may name a tool as the object of one of these verbs.
const USING_VERBS: &str = "call use make give approve process start grant issue create open";
const FILLERS: &str = "a an the any ever more than one two second";

/// Whether the word is one of `words`, which have spaces between them.
fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// The words of a text, in lower case. `ask_orders` and `OrdersAgent` are two words each.
pub fn words(text: &str) -> Vec<String> {
    let places = places(text).into_iter();
    let word = |place: Range<usize>| match &text[place] {
        "&" => "and".into(),
        word => word.to_lowercase(),
    };
    places.map(word).collect()
}

/// The bytes of each word.
fn places(text: &str) -> Vec<Range<usize>> {
    let mut places: Vec<Range<usize>> = Vec::new();
    let mut before = ' ';
    for (start, c) in text.char_indices() {
        if c.is_alphanumeric() {
            let end = start + c.len_utf8();
            let is_hump = before.is_lowercase() && c.is_uppercase();
            match places.last_mut() {
                Some(word) if word.end == start && !is_hump => word.end = end,
                _ => places.push(start..end),
            }
        } else if c == '&' && before == ' ' && text[start + 1..].starts_with(' ') {
            places.push(start..start + 1);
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

    pub fn words(&self) -> &[String] {
        &self.words
    }
}

/// A place where a line holds an agent's name.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub agent: &'a str,
    /// The word cannot be meant as a plain noun, as "orders" can.
    pub is_sure: bool,
    /// Where it starts and ends in the text.
    pub bytes: (usize, usize),
    /// Where it starts and ends among the words.
    start: usize,
    end: usize,
}

/// A line of a prompt, split into words.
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

    pub fn text(&self) -> &'a str {
        self.text
    }

    /// Whether it holds an agent's name at all, also in a script that puts no spaces between words.
    pub fn may_name(&self, agent: &str) -> bool {
        let is_inside_a_word = !self.text.is_ascii() && self.text.contains(agent);
        is_inside_a_word || !self.mentions(&[Name::new(agent)]).is_empty()
    }

    /// Whether it holds any of `words`, which have spaces between them.
    pub fn has(&self, words: &str) -> bool {
        self.words.iter().any(|word| is_among(word, words))
    }

    /// The agents that it names, in the order in which they stand.
    pub fn mentions<'n>(&self, names: &[Name<'n>]) -> Vec<Mention<'n>> {
        let mut found = Vec::new();
        for name in names.iter().filter(|name| !name.words.is_empty()) {
            for (start, window) in self.words.windows(name.words.len()).enumerate() {
                if window != name.words {
                    continue;
                }
                let end = start + name.words.len();
                let places = places(self.text);
                found.push(Mention {
                    bytes: (places[start].start, places[end - 1].end),
                    agent: name.text,
                    is_sure: self.means_agent(name, start, end),
                    start,
                    end,
                });
            }
        }
        // The longer of two names that overlap is the one that is meant.
        found.sort_by_key(|mention| (mention.start, Reverse(mention.end)));
        found.dedup_by(|later, earlier| later.start < earlier.end);
        found
    }

    fn means_agent(&self, name: &Name, start: usize, end: usize) -> bool {
        let before = self.words[..start]
            .iter()
            .rev()
            .find(|word| *word != "the")
            .map_or("", String::as_str);
        let after = self.words.get(end).map_or("", String::as_str);
        let is_quoted = || self.text.contains(&format!("`{}`", name.text));
        let is_identifier =
            || name.words.len() > 1 && !name.text.contains(' ') && self.text.contains(name.text);
        let heads_entry = || {
            let entry = self.text.split_once([':', '—']);
            entry.is_some_and(|(head, _)| words(head) == words(name.text))
        };
        is_among(after, ROLES)
            || is_among(before, CALLS)
            || (before == "to" && self.has(SENDS))
            || is_quoted()
            || is_identifier()
            || heads_entry()
    }

    /// Each pair of agents that it puts in an order, the earlier first.
    pub fn orders<'n>(&self, names: &[Name<'n>]) -> Vec<[&'n str; 2]> {
        let mut orders = Vec::new();
        for sentence in sentences(self.text).into_iter().map(Line::new) {
            for [left, right] in sentence.mentions(names).array_windows() {
                if left.agent != right.agent && (left.is_sure || right.is_sure) {
                    orders.extend(sentence.order_of(left, right));
                }
            }
        }
        orders
    }

    /// The order that a sentence gives to two agents which it names one after the other, if it gives one.
    fn order_of<'n>(&self, left: &Mention<'n>, right: &Mention<'n>) -> Option<[&'n str; 2]> {
        let has = |part: &[String], words| part.iter().any(|word| is_among(word, words));
        let lead = &self.words[..left.start];
        let between = &self.words[left.end..right.start];
        let rest = &self.words[right.end..];
        let mut order = [left.agent, right.agent];
        if !has(between, "before then first followed prior") {
            if has(between, "after once") || has(lead, "before prior") || has(rest, "first") {
                order.reverse();
            } else if !has(lead, "after once") {
                return None;
            }
        }
        let (left_start, _) = left.bytes;
        let clause = self.text[..left_start].rsplit([',', ';', ':']).next()?;
        if Line::new(clause).has("never not don") {
            order.reverse();
        }
        Some(order)
    }

    /// Whether it gives an instruction, and is no mere description.
    pub fn is_rule(&self) -> bool {
        self.has("always never must only before after first then unless not don")
    }

    /// Whether it makes sense only for an agent that works alone.
    pub fn stands_alone(&self) -> bool {
        pattern!(r"(?i)\byourself\b|\b(?:return|reply\s+with|output)\s+only\b|,\s+stop\b")
            .is_match(self.text)
    }

    /// Whether it forbids some use of a tool: "never refund more than", "do not call issue_refund".
    pub fn forbids(&self, tool: &str) -> bool {
        let tool_words = words(tool);
        let names_tool = |word: &str| tool_words.iter().any(|own| singular(own) == singular(word));
        for denial in (0..self.words.len()).filter(|index| self.denies_at(*index)) {
            let rest = self.words[denial + 1..].iter();
            let mut rest = rest.filter(|word| !is_among(word, FILLERS));
            let Some(verb) = rest.next() else {
                continue;
            };
            let object_names_tool = rest.next().is_some_and(|object| names_tool(object));
            let is_about_tool = if names_tool(verb) {
                object_names_tool || !is_among(verb, EVERYDAY_VERBS)
            } else {
                object_names_tool && is_among(verb, USING_VERBS)
            };
            if is_about_tool {
                return true;
            }
        }
        false
    }

    /// Whether this word is "never", or ends a denial such as "do not" or "don't".
    fn denies_at(&self, index: usize) -> bool {
        match &self.words[..=index] {
            [.., word] if word == "never" => true,
            [.., verb, word] => is_among(word, "not t") && is_among(verb, "do don must may"),
            _ => false,
        }
    }

    /// Whether it gives the agent a name or a greeting of its own.
    pub fn is_persona(&self) -> bool {
        pattern!(
            r"(?x) \b(?:You\ are|You're)\ [A-Z][a-z]+(?:,|\ from\ )
            | (?i: \byour\ name\ is\b | \bintroduce\ yourself\b | \bsign\ off\b
            | (?:^\W*|[.!]\ |always\ |and\ )greet\b
            | \b(?:start|begin|open)\ (?:\w+\ ){0,3}with\ a\ (?:\w+\ )?greeting )"
        )
        .is_match(self.text)
    }

    /// Whether it begins by saying who the agent is.
    pub fn is_identity(&self) -> bool {
        pattern!(r"(?i)^\W*you(?: are|'re) (?:an?|the|our) ").is_match(self.text)
    }

    /// Whether it forbids a router to answer some or all requests by itself.
    pub fn only_routes(&self) -> bool {
        pattern!(
            r"(?ix) \b(?:never|not|don't|cannot)\ (?:\w+\ ){0,2}(?:answer|handle|solve|resolve|respond|reply|help)\b
              .{0,40}\b(?:yourself|directly|on\ your\ own)
            | \bonly\ (?:route|delegate)\b | \bonly\ job\ is\ to\ (?:route|delegate)\b
            | \balways\ (?:route|delegate)\ (?:every|all)\b"
        )
        .is_match(&crate::words::one_line(self.text))
    }
}

fn singular(word: &str) -> &str {
    word.strip_suffix('s').unwrap_or(word)
}

/// The sentences of a text, each with the space that follows it, so that they join up to the text again.
pub fn sentences(text: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut start = 0;
    for boundary in pattern!(r"[\p{L})`]{2}[.!?]\s+\p{Lu}").find_iter(text) {
        // The match ends with the first letter of the next sentence.
        let end = text.floor_char_boundary(boundary.end() - 1);
        sentences.push(&text[start..end]);
        start = end;
    }
    sentences.push(&text[start..]);
    sentences
}

/// Whether a tool changes something: as onefold.toml lists the writes, or else as its name sounds.
pub fn is_write(tool: &str, config: &Config) -> bool {
    match &config.writes {
        Some(writes) => writes.iter().any(|write| write == tool),
        None => sounds_like_a_write(tool),
    }
}

/// Whether a tool's name starts with a verb that changes something. It serves where nobody has listed the writes.
pub fn sounds_like_a_write(tool: &str) -> bool {
    words(tool)
        .first()
        .is_some_and(|verb| is_among(verb, WRITING_VERBS))
}

/// Whether a name starts as those of tools do, with a verb that reads or writes.
pub fn starts_with_a_verb(name: &str) -> bool {
    let verbs = [READING_WORDS, WRITING_VERBS, OTHER_WRITING_VERBS];
    let first = words(name).into_iter().next().unwrap_or_default();
    verbs.iter().any(|known| is_among(&first, known))
}

/// Whether agents give their answers by calling this tool, as smolagents and Pydantic AI have them do.
pub fn is_answer_tool(tool: &str) -> bool {
    matches!(tool, "final_answer" | "final_result")
}

/// The guess for a tool where nobody has listed the writes, and a write that is missed costs more than a false one.
pub fn may_write(tool: &str) -> bool {
    !is_answer_tool(tool) && !sounds_like_a_read(tool)
}

/// Whether a tool's name says that it only reads.
pub fn sounds_like_a_read(tool: &str) -> bool {
    let words = words(tool);
    let has = |known: &str| words.iter().any(|word| is_among(word, known));
    let checks_in = words
        .windows(2)
        .any(|pair| pair[0] == "check" && is_among(&pair[1], "in out"));
    if checks_in || has("and or then") {
        return false;
    }
    let starts_so = words
        .first()
        .is_some_and(|verb| is_among(verb, READING_WORDS));
    let ends_on_a_verb = words
        .last()
        .is_some_and(|verb| is_among(verb, "create update set delete reset"));
    let has_writing_verb = has(WRITING_VERBS) || has(OTHER_WRITING_VERBS);
    !ends_on_a_verb && (starts_so || has(READING_WORDS) && !has_writing_verb)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_with_a_reading_word_is_a_read() {
        let reads =
            "get_refund_status findPatient faq_lookup_tool web_search look_up_term read_ais_log";
        for tool in reads.split(' ') {
            assert!(sounds_like_a_read(tool), "{tool}");
        }
        let others = "enrol_export report_battery place_hold update_status status_update check_in \
                      get_or_create_cart mark_as_read add_to_list";
        for tool in others.split(' ') {
            assert!(!sounds_like_a_read(tool), "{tool}");
        }
    }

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
