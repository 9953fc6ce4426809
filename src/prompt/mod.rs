//! What becomes of a prompt's lines when agents go. Every cut and every doubt is listed.

use serde::Serialize;

use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Name, sentences};
use crate::pattern::pattern;
use crate::words::one_line;

#[derive(Clone, Serialize)]
pub struct Note {
    /// A file or a trace, and the line.
    pub place: String,
    pub text: String,
    /// Otherwise it stays, and a person should look at it.
    pub is_removed: bool,
    pub why: &'static str,
}

#[derive(Default)]
pub struct Edited {
    pub text: String,
    pub notes: Vec<Note>,
}

enum Fate {
    Stays,
    Goes(&'static str),
    InDoubt(&'static str),
}

/// Judges each sentence, as one line often holds several rules.
fn edit(prompt: &Prompt, fate_of: impl Fn(&Line) -> Fate) -> Edited {
    let (mut edited, paragraphs, mut lost_a_number) =
        (Edited::default(), prompt.paragraphs(), false);
    for (index, (number, text)) in paragraphs.iter().enumerate() {
        let marker = pattern!(r"^\s*(?:(?:[-*]|\d+[.)])\s+)?")
            .find(text)
            .map_or("", |marker| marker.as_str());
        let depth = |text: &str| text.len() - text.trim_start().len();
        let has_items = paragraphs
            .get(index + 1)
            .is_some_and(|(_, next)| !next.trim().is_empty() && depth(next) > depth(text));
        let (mut kept, mut is_entry_cut, mut line_number) = (String::new(), false, *number);
        let all = sentences(&text[marker.len()..]);
        for (position, sentence) in all.iter().enumerate() {
            let line = Line::new(sentence);
            let fate = match fate_of(&line) {
                Fate::Stays if is_entry_cut && !line.is_rule() && !line.says_more() => {
                    Fate::Goes("it belongs to the route before it")
                }
                Fate::Stays
                    if lost_a_number
                        && pattern!(r"(?i)\b(?:rule|step|item|point) \d").is_match(sentence) =>
                {
                    Fate::InDoubt("a numbered item before it goes")
                }
                Fate::Goes(_) if has_items && kept.is_empty() && position + 1 == all.len() => {
                    Fate::InDoubt("the items below belong to it")
                }
                fate => fate,
            };
            let is_removed = matches!(fate, Fate::Goes(_));
            is_entry_cut |=
                position == 0 && is_removed && !marker.trim().is_empty() && sentence.contains(':');
            if let Fate::Goes(why) | Fate::InDoubt(why) = fate {
                edited.notes.push(Note {
                    place: prompt.place(line_number),
                    text: one_line(sentence),
                    is_removed,
                    why,
                });
            }
            kept.push_str(if is_removed { "" } else { sentence });
            line_number += sentence.matches('\n').count();
        }
        let is_second_blank = text.trim().is_empty() && edited.text.ends_with("\n\n");
        if kept.is_empty() && text.len() > marker.len() {
            lost_a_number |= marker.contains(|c: char| c.is_ascii_digit());
        } else if !is_second_blank {
            edited.text += format!("{marker}{kept}").trim_end();
            edited.text.push('\n');
        }
    }
    Edited {
        text: edited.text.trim().into(),
        ..edited
    }
}

/// For each of `names`, whether the line surely means that agent.
fn named<'a>(line: &Line, names: &[Name<'a>]) -> Vec<(&'a str, bool)> {
    line.mentions(names)
        .into_iter()
        .map(|mention| (mention.agent, mention.is_sure))
        .collect()
}

fn names<'a>(agents: &[&'a str]) -> Vec<Name<'a>> {
    agents.iter().map(|agent| Name::new(agent)).collect()
}

/// A caller's prompt once `folded` are gone. What forbids it to answer by itself goes too.
pub fn without_agents(prompt: &Prompt, folded: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| {
        let (going, staying): (Vec<_>, Vec<_>) = named(line, &names)
            .into_iter()
            .partition(|(agent, _)| folded.contains(agent));
        let is_sure = |named: &[(&str, bool)]| named.iter().any(|(_, is_sure)| *is_sure);
        match () {
            _ if line.only_routes() => Fate::Goes("the main agent now answers by itself"),
            _ if going.is_empty() => Fate::Stays,
            _ if is_sure(&going) && line.says_more() => {
                Fate::InDoubt("it names an agent that goes, and holds a rule")
            }
            _ if line
                .orders(&names)
                .iter()
                .flatten()
                .any(|agent| folded.contains(agent)) =>
            {
                Fate::Goes("it orders an agent that goes")
            }
            _ if is_sure(&going) && is_sure(&staying) => {
                Fate::InDoubt("it also names an agent that stays")
            }
            _ if is_sure(&going) => Fate::Goes("it routes to an agent that goes"),
            _ => Fate::InDoubt("the word may mean the agent"),
        }
    })
}

/// A caller's prompt once `merged` are one agent. It is for the caller to put the new name in.
pub fn without_orders(prompt: &Prompt, merged: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| {
        match line
            .orders(&names)
            .iter()
            .any(|pair| pair.iter().all(|agent| merged.contains(agent)))
        {
            true if line.says_more() => {
                Fate::InDoubt("it orders agents that become one, and holds a rule")
            }
            true => Fate::Goes("it orders agents that become one"),
            false => Fate::Stays,
        }
    })
}

/// The lines that name `agents`, which a person has to reword.
pub fn lines_about(prompt: &Prompt, agents: &[&str], all: &[&str], why: &'static str) -> Vec<Note> {
    let names = names(all);
    let is_about = |line: &Line| {
        named(line, &names)
            .iter()
            .any(|(agent, is_sure)| *is_sure && agents.contains(agent))
    };
    edit(prompt, |line| {
        if is_about(line) {
            Fate::InDoubt(why)
        } else {
            Fate::Stays
        }
    })
    .notes
}

/// A specialist's prompt without who it is, and without its rules about the agents that it `joins`.
pub fn procedure(prompt: &Prompt, own: &str, joins: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| {
        let (others, maybe): (Vec<_>, Vec<_>) = named(line, &names)
            .into_iter()
            .filter(|(agent, _)| *agent != own)
            .partition(|(_, is_sure)| *is_sure);
        let is_joined = |(agent, _): &(&str, bool)| joins.contains(agent);
        match () {
            _ if line.is_persona() => fate_of_persona(line),
            _ if line.is_identity() && !line.is_rule() => {
                Fate::Goes("it says only who the agent is")
            }
            _ if others.is_empty() && line.stands_alone() => {
                Fate::InDoubt("it was written for an agent that works alone")
            }
            _ if others.is_empty() && line.has("from") && maybe.iter().any(is_joined) => {
                Fate::InDoubt("the word may mean an agent that it joins")
            }
            _ if others.is_empty() => Fate::Stays,
            _ if line.says_more() => Fate::InDoubt("it names another agent, and holds a rule"),
            _ if others.iter().all(is_joined) => {
                Fate::Goes("it hands work to an agent that it now shares a loop with")
            }
            _ => Fate::InDoubt("it names another agent"),
        }
    })
}

fn fate_of_persona(line: &Line) -> Fate {
    if line.has("never must only") {
        Fate::InDoubt("it holds a persona and a rule")
    } else {
        Fate::Goes("one loop has one voice")
    }
}

pub fn without_persona(prompt: &Prompt) -> Edited {
    edit(prompt, |line| {
        if line.is_persona() {
            fate_of_persona(line)
        } else {
            Fate::Stays
        }
    })
}

/// Puts `new` wherever one of `old` is surely the agent, and not the plain word.
pub fn renamed(text: &str, old: &[&str], new: &str, all: &[&str]) -> String {
    let names = names(all);
    let rename = |sentence: &str| {
        let meant = Line::new(sentence)
            .mentions(&names)
            .into_iter()
            .filter(|mention| mention.is_sure && old.contains(&mention.agent));
        meant.rev().fold(sentence.to_owned(), |text, mention| {
            format!(
                "{}{new}{}",
                &text[..mention.bytes.0],
                &text[mention.bytes.1..]
            )
        })
    };
    text.split_inclusive('\n')
        .flat_map(sentences)
        .map(rename)
        .collect()
}

pub fn merged(agents: &[&str], procedures: &[String]) -> String {
    let opening = "Finish the whole request before you answer, and use what one tool found as the input of the next.";
    format!(
        "You handle {} together. {opening}\n\n{}",
        crate::words::list(agents, 8),
        joined(procedures)
    )
}

/// Several prompts as one. A line that an earlier one has is not said again.
pub fn joined(texts: &[String]) -> String {
    let is_new = |index: usize, line: &str| {
        line.split(' ').count() < 3
            || texts[..index]
                .iter()
                .flat_map(|text| text.lines())
                .all(|said| said != line)
    };
    let own = texts.iter().enumerate().map(|(index, text)| {
        text.lines()
            .filter(|line| is_new(index, line))
            .collect::<Vec<_>>()
            .join("\n")
    });
    own.filter(|text| !text.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// The bans in a prompt that a tool should enforce.
pub fn bans_on(tool: &str, prompt: &Prompt) -> Vec<Note> {
    edit(prompt, |line| {
        if line.forbids(tool) {
            Fate::InDoubt("the tool should enforce it")
        } else {
            Fate::Stays
        }
    })
    .notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fold_takes_the_route_and_the_rules_about_it_and_nothing_else() {
        let text = "You run a desk. Never answer a question yourself.\n\n- returns: refunds. It needs an id.\n- orders: status.\n\nBe brief. Always ask orders\nbefore the returns team.\nFree returns last 30 days.\n";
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
            "You never answer\nquestions yourself.\n1. Invoices go to `billing`. Never refund\n   cash.\n2. Ask billing.\n{}",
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
