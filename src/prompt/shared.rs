//! Leaves out of a folded agent's prompt what every agent inherits, and the main prompt has already.

use super::edit::Note;
use super::inline::{has_slot, passages};
use crate::audit::profile::Prompt;
use crate::words::{one_line, shortened};

/// A specialist's prompt without the passages at its start and its end that `heir` has word for word, and a note on
/// each. One in the middle stays, as it may be about what stands around it.
pub fn without_shared(prompt: &Prompt, heir: &Prompt) -> (Prompt, Vec<Note>) {
    let of_heir = passages(&heir.text());
    // Two lines that read alike may be filled in differently, as with each agent's own limit.
    let has_own_value = |passage: &str| {
        let mut lines = prompt.lines.iter();
        lines.any(|(number, line)| {
            has_slot(line) && passage.contains(line) && !prompt.lines_of_caller.contains(number)
        })
    };
    let is_shared = |passage: &&String| {
        !has_own_value(passage) && of_heir.iter().any(|other| other.trim() == passage.trim())
    };
    let own = passages(&prompt.text());
    let is_blank = |passage: &&String| passage.trim().is_empty();
    let goes = |passage: &&String| is_blank(passage) || is_shared(passage);
    let start = own.iter().take_while(goes).count();
    let end = own.len() - own[start..].iter().rev().take_while(goes).count();

    let mut lines = prompt.lines.iter().cloned();
    let mut kept = Vec::new();
    let mut notes = Vec::new();
    for (index, passage) in own.iter().enumerate() {
        let own_lines = Vec::from_iter(lines.by_ref().take(passage.lines().count()));
        if (start..end).contains(&index) {
            kept.extend(own_lines);
        } else if let Some((number, _)) = own_lines.first()
            && !is_blank(&passage)
        {
            notes.push(Note {
                place: prompt.place(*number),
                text: shortened(&one_line(passage), 100),
                is_removed: true,
                why: "the main prompt says the same",
            });
        }
    }
    let rest = Prompt {
        lines: kept,
        ..prompt.clone()
    };
    (rest, notes)
}
