//! Edits to the prompt of an agent whose specialists change.

use super::edit::{Edited, Fate, Note, doubts, edit, names};
use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Name, sentences};

const MAY_ANSWER: &str =
    "Where your own tools and skills cover a request, do the work and answer it yourself.";

/// A caller's prompt once it does the work of `folded` itself.
pub fn after_fold(prompt: &Prompt, folded: &[&str], all: &[&str]) -> Edited {
    let mut edited = without_agents(prompt, folded, all);
    if !edited.text.contains(MAY_ANSWER) {
        edited.text += &format!("\n\n{MAY_ANSWER}");
    }
    edited
}

/// A caller's prompt without its routes to `folded`, and without what forbids it to answer.
pub fn without_agents(prompt: &Prompt, folded: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| fate_in_fold(line, folded, &names))
}

fn fate_in_fold(line: &Line, folded: &[&str], names: &[Name]) -> Fate {
    if line.only_routes() {
        return Fate::Goes("the main agent now answers by itself");
    }
    let (going, staying): (Vec<_>, Vec<_>) = line
        .mentions(names)
        .into_iter()
        .partition(|mention| folded.contains(&mention.agent));
    if going.is_empty() {
        return Fate::Stays;
    }
    let names_one_that_goes = going.iter().any(|mention| mention.is_sure);
    let names_one_that_stays = staying.iter().any(|mention| mention.is_sure);
    let orders = line.orders(names);
    let orders_one_that_goes = orders.iter().flatten().any(|agent| folded.contains(agent));
    if names_one_that_goes && line.says_more() {
        Fate::InDoubt("it names an agent that goes, and holds a rule")
    } else if orders_one_that_goes {
        Fate::Goes("it orders an agent that goes")
    } else if !names_one_that_goes {
        Fate::InDoubt("the word may mean the agent")
    } else if names_one_that_stays {
        Fate::InDoubt("it also names an agent that stays")
    } else {
        Fate::Goes("it routes to an agent that goes")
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

/// A prompt without the rules on which of `merged` comes first.
fn without_orders(prompt: &Prompt, merged: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    let are_both_merged = |pair: &[&str; 2]| pair.iter().all(|agent| merged.contains(agent));
    edit(prompt, |line| {
        if !line.orders(&names).iter().any(are_both_merged) {
            Fate::Stays
        } else if line.says_more() {
            Fate::InDoubt("it orders agents that become one, and holds a rule")
        } else {
            Fate::Goes("it orders agents that become one")
        }
    })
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
        let mentions = Line::new(sentence).mentions(&names);
        let mut sentence = sentence.to_owned();
        // From the end, so that the places of earlier mentions stay right.
        for mention in mentions.iter().rev() {
            if mention.is_sure && old.contains(&mention.agent) {
                sentence.replace_range(mention.bytes.0..mention.bytes.1, new);
            }
        }
        renamed += &sentence;
    }
    renamed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fold_takes_the_route_and_the_rules_about_it_and_nothing_else() {
        let text = "You run a desk. Never answer a question yourself.\n\n\
            - returns: refunds. It needs an id.\n- orders: status.\n\n\
            Be brief. Always ask orders\nbefore the returns team.\nFree returns last 30 days.\n";
        let edited = without_agents(
            &Prompt::of("router.md".into(), text),
            &["returns"],
            &["returns", "orders"],
        );
        assert_eq!(
            edited.text,
            "You run a desk.\n\n- orders: status.\n\nBe brief.\nFree returns last 30 days."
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
                ("line 3", true),
                ("line 3", true),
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
             1. Invoices go to `billing`. Never refund\n   cash.\n2. Ask billing.\n{}",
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
