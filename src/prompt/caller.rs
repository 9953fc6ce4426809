//! Edits to the prompt of an agent whose specialists change.

use super::bare;
use super::edit::{Edited, Fate, Note, doubts, edit, names, note_other_language};
use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Mention, Name, sentences};
use crate::pattern::pattern;
use crate::words::list;

const MAY_ANSWER: &str =
    "Where your own tools and skills cover a request, do the work and answer it yourself.";
const NOBODY_IS_LEFT: &str = "No other AI agent is left. Where these instructions send work to one, carry on with it yourself.";

/// A caller's prompt once it does the work of `folded` itself.
pub fn after_fold(prompt: &Prompt, folded: &[&str], all: &[&str]) -> Edited {
    let mut edited = without_agents(prompt, folded, all);
    let left = Line::new(&edited.text);
    let is_still_named = folded.iter().any(|agent| left.may_name(agent));
    if !edited.text.contains(MAY_ANSWER) {
        edited.text += &format!("\n\n{MAY_ANSWER}");
    }
    // A route that stays for the sake of its rule must not send the model looking for the agent.
    if is_still_named {
        edited.text = saying_who_works(&edited.text, folded);
    }
    edited
}

/// The text that `after_fold` gave, with a line that says whose work the caller now does.
pub fn saying_who_works(text: &str, folded: &[&str]) -> String {
    let line = format!(
        "You now do the work of {} yourself.",
        list(folded, folded.len())
    );
    if text.contains(&line) {
        return text.into();
    }
    // At the end, it would stand under the heading of an earlier fold.
    text.replacen(MAY_ANSWER, &format!("{MAY_ANSWER}\n{line}"), 1)
}

/// The prompt of an agent that has no route left, with a line that says so if it still speaks of handing work over.
pub fn saying_nobody_is_left(text: &str) -> String {
    let hands_over = pattern!(
        r"(?i)\bhand\s?offs?\b|\b(?:delegate|route|transfer)\b.{0,30}\b(?:agents?|specialists?)\b"
    );
    if !hands_over.is_match(text) || text.contains(NOBODY_IS_LEFT) {
        return text.into();
    }
    text.replacen(MAY_ANSWER, &format!("{MAY_ANSWER}\n{NOBODY_IS_LEFT}"), 1)
}

/// A caller's prompt without its bare routes to `folded`, and without a bare ban on answering.
pub fn without_agents(prompt: &Prompt, folded: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    let mut edited = edit(prompt, |line| fate_in_fold(line, folded, &names));
    note_other_language(prompt, &mut edited);
    edited
}

fn fate_in_fold(line: &Line, folded: &[&str], names: &[Name]) -> Fate {
    let is_nobody_left = names.iter().all(|name| folded.contains(&name.text));
    if bare::is_ban_on_answering(line.text()) {
        Fate::Goes("the main agent now answers by itself")
    } else if bare::is_route(line.text(), folded, names) {
        Fate::Goes("it only routes to an agent that goes")
    } else if is_nobody_left && bare::is_route_to_anyone(line.text()) {
        Fate::Goes("no specialist is left")
    } else if line.only_routes() {
        Fate::InDoubt("it limits what the main agent may answer, which may still be wanted")
    } else if folded.iter().any(|agent| line.may_name(agent)) {
        Fate::InDoubt("it has the name of an agent that goes, but says more than a route")
    } else {
        Fate::Stays
    }
}

/// A caller's prompt once `merged` are one agent, which is called `new_name`.
pub fn after_merge(prompt: &Prompt, merged: &[&str], new_name: &str, all: &[&str]) -> Edited {
    let mut edited = without_orders(prompt, merged, all);
    edited.text = renamed(&edited.text, merged, new_name, all);
    edited
}

/// What a person has to change in a caller's prompt to make `merged` one agent.
pub fn notes_on_merge(prompt: &Prompt, merged: &[&str], all: &[&str]) -> Vec<Note> {
    let mut notes = without_orders(prompt, merged, all).notes;
    let mut renames = lines_about(prompt, merged, all, "it needs the merged agent's name");
    renames.retain(|rename| notes.iter().all(|note| note.text != rename.text));
    notes.extend(renames);
    notes
}

/// A prompt without the sentences that say only which of `merged` comes first.
fn without_orders(prompt: &Prompt, merged: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| {
        if !orders_two_of(line, merged, &names) {
            let mentions = line.mentions(&names);
            let gets_new_name = |agent: &str| {
                let mut own = mentions.iter().filter(|mention| mention.agent == agent);
                own.any(|mention| is_renamed(mention, line.text()))
            };
            if merged
                .iter()
                .any(|agent| line.may_name(agent) && !gets_new_name(agent))
            {
                Fate::InDoubt("it may need the merged agent's name")
            } else {
                Fate::Stays
            }
        } else if bare::is_route(line.text(), merged, &names) {
            Fate::Goes("it only orders agents that become one")
        } else {
            Fate::InDoubt("it orders agents that become one, but says more than that")
        }
    })
}

fn orders_two_of(line: &Line, agents: &[&str], names: &[Name]) -> bool {
    let are_both_among = |pair: &[&str; 2]| pair.iter().all(|agent| agents.contains(agent));
    line.orders(names).iter().any(are_both_among)
}

/// The sentences that name `agents`, which a person has to reword.
pub fn lines_about(prompt: &Prompt, agents: &[&str], all: &[&str], why: &'static str) -> Vec<Note> {
    let names = names(all);
    doubts(prompt, why, |line| {
        line.mentions(&names)
            .iter()
            .any(|mention| mention.is_sure && agents.contains(&mention.agent))
    })
}

/// Puts `new` wherever one of `old` is surely the agent, and not the plain word.
fn renamed(text: &str, old: &[&str], new: &str, all: &[&str]) -> String {
    let names = names(all);
    let mut renamed = String::new();
    for sentence in text.split_inclusive('\n').flat_map(sentences) {
        let line = Line::new(sentence);
        // Under one name, an order between two of them would say nothing.
        if orders_two_of(&line, old, &names) {
            renamed += sentence;
            continue;
        }
        let mentions = line.mentions(&names);
        let mut sentence = sentence.to_owned();
        // From the end, so that the places of earlier mentions stay right.
        for mention in mentions.iter().rev() {
            if is_renamed(mention, line.text()) && old.contains(&mention.agent) {
                sentence.replace_range(mention.bytes.0..mention.bytes.1, new);
            }
        }
        renamed += &sentence;
    }
    renamed
}

/// Whether a mention can take another name. In "never use refunds older than a year" that would change the rule.
fn is_renamed(mention: &Mention, sentence: &str) -> bool {
    let ends_the_name = pattern!(
        r"(?ix) ^(?: \s*$ | \S | \s+[^\w\s]
          | \s+(?:agent|specialist|subagent|team|expert|assistant|desk|bot
                |about|for|to|if|when|first|before|after|and|or|at|only)\b )"
    );
    mention.is_sure && ends_the_name.is_match(&sentence[mention.bytes.1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fold_takes_the_bare_route_and_lists_the_rest() {
        let text = "You run a desk. Never answer a question yourself.\n\n\
            - returns: refunds. It needs an id.\n- orders: status.\n\n\
            Be brief. Hand off\nto the returns team.\nFree returns last 30 days.\n";
        let edited = without_agents(
            &Prompt::of("router.md".into(), text),
            &["returns"],
            &["returns", "orders"],
        );
        assert_eq!(
            edited.text,
            "You run a desk.\n\n- returns: refunds. It needs an id.\n- orders: status.\n\n\
             Be brief.\nFree returns last 30 days."
        );
        let notes: Vec<_> = edited
            .notes
            .iter()
            .map(|note| (&note.place[11..], note.is_removed))
            .collect();
        assert_eq!(
            notes,
            [
                ("line 1", true),
                ("line 3", false),
                ("line 6", true),
                ("line 8", false)
            ]
        );
    }

    #[test]
    fn a_route_that_also_holds_a_rule_stays_and_lists_keep_their_shape() {
        let rules = [
            "Do not call billing for controlled drugs unless a vet has approved.",
            "Send refunds over 500 euros to billing only after the owner shows ID.",
            "Transfer to billing when a card is stolen, and tell the owner to block it.",
            "3. Ask billing about invoices.\n   - Always give the invoice's number.",
            "See rule 2 for the rest.",
        ];
        let text = format!(
            "You never answer\nquestions yourself.\n\
             1. Transfer to `billing`. Never refund\n   cash.\n2. Ask billing.\n{}",
            rules.join("\n")
        );
        let edited = without_agents(
            &Prompt::of(String::new(), &text),
            &["billing"],
            &["billing"],
        );
        assert_eq!(
            edited.text,
            format!("1. Never refund\n   cash.\n{}", rules.join("\n"))
        );
        assert_eq!(
            edited.notes.iter().filter(|note| !note.is_removed).count(),
            rules.len()
        );
    }

    #[test]
    fn a_prompt_that_names_nobody_comes_back_whole() {
        let mut random = fastrand::Rng::with_seed(5);
        let parts = [
            "Look it up.",
            "Then say so",
            "- ",
            "**Bold**",
            "1. ",
            "\n",
            "\n  ",
            " ",
            "é",
            "e.g. This",
            "# ",
            "and",
            "---",
        ];
        for _ in 0..2_000 {
            let text: String = (0..random.usize(..12))
                .map(|_| parts[random.usize(..parts.len())])
                .collect();
            let prompt = Prompt {
                lines: (1..).zip(text.lines().map(String::from)).collect(),
                ..Prompt::default()
            };
            let edited = without_agents(&prompt, &["returns"], &["returns"]);
            assert!(
                edited.text.split_whitespace().eq(text.split_whitespace())
                    && edited.notes.is_empty(),
                "{text:?}"
            );
        }
    }
}
