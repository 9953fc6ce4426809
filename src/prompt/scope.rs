//! Whether what stands before a sentence may narrow it, as "For medical questions:" does.

use crate::pattern::pattern;

/// What the paragraphs so far mean for the next one.
#[derive(Default)]
pub struct Scope {
    has_begun: bool,
    /// The level of the outermost heading that may name a case or a topic.
    narrowing_heading: Option<usize>,
    lead_in: LeadIn,
}

/// Text that what follows may depend on: a condition, or a line that is left open.
#[derive(Default, PartialEq)]
enum LeadIn {
    #[default]
    None,
    /// Nothing has followed it yet, so it reaches across a blank line.
    Waiting,
    Followed,
}

impl Scope {
    pub fn is_narrowed(&self) -> bool {
        self.narrowing_heading.is_some() || self.lead_in != LeadIn::None
    }

    /// Whether `paragraph`, if it came next, may depend on what stands before it.
    pub fn narrows(&self, paragraph: &str) -> bool {
        match heading_level(paragraph.trim()) {
            0 => self.is_narrowed(),
            level => self.narrowing_heading.is_some_and(|outer| outer < level),
        }
    }

    pub fn pass(&mut self, paragraph: &str) {
        let text = paragraph.trim();
        if text.is_empty() {
            if self.lead_in == LeadIn::Followed {
                self.lead_in = LeadIn::None;
            }
            return;
        }
        let level = heading_level(text);
        let is_title = level == 1 && !self.has_begun;
        self.has_begun = true;
        if level > 0 {
            self.lead_in = LeadIn::None;
            self.narrowing_heading.take_if(|outer| *outer >= level);
            if !is_title && !is_general_label(text) {
                self.narrowing_heading.get_or_insert(level);
            }
        } else if is_left_open(text) && !is_general_label(text) {
            self.lead_in = LeadIn::Waiting;
        } else if self.lead_in == LeadIn::Waiting || sets_a_case(text) {
            self.lead_in = LeadIn::Followed;
        }
    }
}

/// Whether the next sentence may be meant only for a case that this text brings up.
pub fn sets_a_case(text: &str) -> bool {
    pattern!(r"(?i)\b(?:if|when|whenever|unless|in case)\b|^\W*for\b|\?").is_match(text)
}

fn heading_level(text: &str) -> usize {
    text.len() - text.trim_start_matches('#').len()
}

fn is_left_open(text: &str) -> bool {
    let is_item = pattern!(r"^(?:[-*]|\d+[.)])\s").is_match(text);
    text.ends_with([':', '：', ',']) || !(is_item || text.ends_with(['.', '!', '。']))
}

fn is_general_label(text: &str) -> bool {
    pattern!(
        r"(?ix) ^\W*(?:your\ |general\ )?
          (?:rules|instructions|guidelines|routing|role|persona|identity|specialists|agents|steps)\W*$"
    )
    .is_match(text)
}
