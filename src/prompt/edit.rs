//! Edits a prompt sentence by sentence, as one line often holds several rules.

use serde::Serialize;

use super::hand_back::Reworded;
use super::numbers::Numbering;
use super::scope::{Scope, sets_a_case};
use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Name, sentences};
use crate::pattern::pattern;
use crate::words::one_line;

/// A sentence that an edit removed, or that a person should look at.
#[derive(Clone, Serialize)]
pub struct Note {
    /// A file or a trace, and the line.
    pub place: String,
    pub text: String,
    /// Whether it is gone. Otherwise it stays, and is in doubt.
    pub is_removed: bool,
    pub why: &'static str,
}

/// A prompt after an edit.
#[derive(Default)]
pub struct Edited {
    pub text: String,
    pub notes: Vec<Note>,
}

/// What becomes of a sentence, and why.
pub enum Fate {
    Stays,
    Goes(&'static str),
    InDoubt(&'static str),
    /// It returns the conversation to the agent that takes over.
    HandsBack(Reworded),
}

/// A paragraph or an item of a list.
struct Paragraph<'a> {
    line_number: usize,
    /// Its indent, with its bullet or number.
    marker: &'a str,
    body: &'a str,
    /// Whether the next paragraph is indented under it, or may finish its last sentence.
    has_items: bool,
}

/// An edit under way.
struct Editor<'a> {
    prompt: &'a Prompt,
    fate_of: &'a dyn Fn(&Line) -> Fate,
    edited: Edited,
    scope: Scope,
    /// A numbered item has gone, so the numbers after it may now mean something else.
    lost_a_number: bool,
    /// `None` where the prompt cites an item by its number, which must then stay.
    numbering: Option<Numbering>,
}

pub fn names<'a>(agents: &[&'a str]) -> Vec<Name<'a>> {
    agents.iter().map(|agent| Name::new(agent)).collect()
}

/// Gives each sentence its fate, and keeps the layout of what stays.
pub fn edit(prompt: &Prompt, fate_of: impl Fn(&Line) -> Fate) -> Edited {
    let mut editor = Editor {
        prompt,
        fate_of: &fate_of,
        edited: Edited::default(),
        scope: Scope::default(),
        lost_a_number: false,
        numbering: (!cites_a_number(&prompt.text())).then(Numbering::default),
    };
    let paragraphs = prompt.paragraphs();
    for (index, (line_number, text)) in paragraphs.iter().enumerate() {
        let next = paragraphs.get(index + 1).map_or("", |(_, next)| next);
        let marker = pattern!(r"^\s*(?:(?:[-*]|\d+[.)])\s+)?").find(text);
        let (marker, body) = text.split_at(marker.map_or(0, |marker| marker.end()));
        let is_unfinished = !text.trim_end().ends_with(['.', '!']);
        editor.add(&Paragraph {
            line_number: *line_number,
            marker,
            body,
            has_items: !next.trim().is_empty() && (indent(next) > indent(text) || is_unfinished),
        });
        editor.scope.pass(text);
    }
    Edited {
        text: editor.edited.text.trim().into(),
        notes: editor.edited.notes,
    }
}

/// A note on each sentence that `is_in_doubt`.
pub fn doubts(
    prompt: &Prompt,
    why: &'static str,
    is_in_doubt: impl Fn(&Line) -> bool,
) -> Vec<Note> {
    let fate_of = |line: &Line| {
        if is_in_doubt(line) {
            Fate::InDoubt(why)
        } else {
            Fate::Stays
        }
    };
    edit(prompt, fate_of).notes
}

/// Adds a note to the edit of a prompt that is not in English, whose routes and names cannot be told from its rules.
pub fn note_other_language(prompt: &Prompt, edited: &mut Edited) {
    const FEWEST_LETTERS: usize = 40;
    let letters = edited.text.chars().filter(|c| c.is_alphabetic()).count();
    let is_english = Line::new(&edited.text).has("the you your and with it that never ask then");
    let first = prompt
        .paragraphs()
        .into_iter()
        .find(|(_, text)| !text.trim().is_empty());
    if let Some((line_number, text)) = first
        && letters >= FEWEST_LETTERS
        && !is_english
    {
        edited.notes.push(Note {
            place: prompt.place(line_number),
            text: one_line(&text),
            is_removed: false,
            why: "this prompt seems not to be in English, so read all of it for routes and names",
        });
    }
}

fn indent(text: &str) -> usize {
    text.len() - text.trim_start().len()
}

fn cites_a_number(sentence: &str) -> bool {
    pattern!(r"(?i)\b(?:rule|step|item|point)s? \d|\(\d\)|#\d").is_match(sentence)
}

impl Editor<'_> {
    fn add(&mut self, paragraph: &Paragraph) {
        let Paragraph { marker, body, .. } = *paragraph;
        let kept = self.kept_sentences(paragraph);
        let is_gone = kept.is_empty() && !body.is_empty();
        let marker = match &mut self.numbering {
            Some(numbering) => numbering.pass(marker, is_gone),
            None => marker.into(),
        };
        if is_gone {
            self.lost_a_number |= marker.contains(|c: char| c.is_ascii_digit());
            return;
        }
        let text = format!("{marker}{kept}");
        let is_second_blank = text.trim().is_empty() && self.edited.text.ends_with("\n\n");
        if !is_second_blank {
            self.edited.text += text.trim_end();
            self.edited.text.push('\n');
        }
    }

    /// Returns the sentences that stay, and notes those that go or are in doubt.
    fn kept_sentences(&mut self, paragraph: &Paragraph) -> String {
        let mut kept = String::new();
        let mut is_narrowed = self.scope.is_narrowed();
        let mut line_number = paragraph.line_number;
        let all = sentences(paragraph.body);
        for (position, sentence) in all.iter().enumerate() {
            let line = Line::new(sentence);
            let is_last = position + 1 == all.len();
            let may_depend_on_others = is_narrowed || paragraph.has_items && is_last;
            let fate = match (self.fate_of)(&line) {
                Fate::HandsBack(reworded) if reworded.is_bare && !may_depend_on_others => {
                    Fate::Goes("it only returns to the agent that now does this work")
                }
                Fate::Goes(_) if is_narrowed => {
                    Fate::InDoubt("it may be meant only for the case that stands before it")
                }
                Fate::Stays if self.lost_a_number && cites_a_number(sentence) => {
                    Fate::InDoubt("a numbered item before it goes")
                }
                Fate::Goes(_) if paragraph.has_items && is_last => {
                    Fate::InDoubt("the lines below may belong to it")
                }
                fate => fate,
            };
            let mut note = |is_removed, why| {
                self.edited.notes.push(Note {
                    place: self.prompt.place(line_number),
                    text: one_line(sentence),
                    is_removed,
                    why,
                })
            };
            match fate {
                Fate::Stays => kept.push_str(sentence),
                Fate::Goes(why) => note(true, why),
                Fate::InDoubt(why) => {
                    note(false, why);
                    kept.push_str(sentence);
                }
                Fate::HandsBack(reworded) => {
                    note(
                        true,
                        "only its return to the main agent goes, and the rest stays",
                    );
                    kept.push_str(&reworded.text);
                }
            }
            is_narrowed |= sets_a_case(sentence);
            line_number += sentence.matches('\n').count();
        }
        kept
    }
}
