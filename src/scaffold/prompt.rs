//! What becomes of a prompt's lines when agents go. Every cut and every doubt is listed.

use serde::Serialize;

use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Name, sentences};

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
    let mut edited = Edited::default();
    let paragraphs = prompt.lines.chunk_by(|(_, line), (_, next)| runs_on(line, next));
    for lines in paragraphs {
        let text = lines.iter().map(|(_, line)| &**line).collect::<Vec<_>>().join("\n");
        let marker = &text[..text.len() - text.trim_start_matches([' ', '\t', '-', '*']).len()];
        let marker = if marker.contains("**") { "" } else { marker };
        let (mut kept, mut is_entry_cut) = (String::new(), false);
        for (index, sentence) in sentences(&text[marker.len()..]).into_iter().enumerate() {
            let line = Line::new(sentence);
            let fate = if is_entry_cut && !line.is_rule() {
                Fate::Goes("it belongs to the route before it")
            } else {
                fate_of(&line)
            };
            is_entry_cut |=
                index == 0 && matches!(fate, Fate::Goes(_)) && !marker.trim().is_empty() && sentence.contains(':');
            if let Fate::Goes(why) | Fate::InDoubt(why) = fate {
                let (place, is_removed) = (prompt.place(lines[0].0), matches!(fate, Fate::Goes(_)));
                edited.notes.push(Note {
                    place,
                    text: sentence.split_whitespace().collect::<Vec<_>>().join(" "),
                    is_removed,
                    why,
                });
            }
            kept.push_str(if matches!(fate, Fate::Goes(_)) { "" } else { sentence });
        }
        let is_second_blank = text.trim().is_empty() && edited.text.ends_with("\n\n");
        if (!kept.is_empty() || text.len() == marker.len()) && !is_second_blank {
            edited.text += format!("{marker}{kept}").trim_end();
            edited.text.push('\n');
        }
    }
    Edited { text: edited.text.trim().into(), ..edited }
}

/// Whether a sentence was wrapped from one line to the next.
fn runs_on(line: &str, next: &str) -> bool {
    let is_open = line.trim_end().ends_with(|c: char| c.is_alphanumeric() || c == ',') && !line.starts_with('#');
    is_open
        && next.trim_start().starts_with(char::is_lowercase)
        && !next.split(' ').next().is_some_and(|word| word.ends_with(':'))
}

/// For each of `names`, whether the line surely means that agent.
fn named<'a>(line: &Line, names: &[Name<'a>]) -> Vec<(&'a str, bool)> {
    line.mentions(names).into_iter().map(|mention| (mention.agent, mention.is_sure)).collect()
}

fn names<'a>(agents: &[&'a str]) -> Vec<Name<'a>> {
    agents.iter().map(|agent| Name::new(agent)).collect()
}

/// A caller's prompt once `folded` are gone. With `may_answer`, what forbids it to answer by itself goes too.
pub fn without_agents(prompt: &Prompt, folded: &[&str], all: &[&str], may_answer: bool) -> Edited {
    let names = names(all);
    edit(prompt, |line| {
        let (going, staying): (Vec<_>, Vec<_>) =
            named(line, &names).into_iter().partition(|(agent, _)| folded.contains(agent));
        let is_sure = |named: &[(&str, bool)]| named.iter().any(|(_, is_sure)| *is_sure);
        match () {
            _ if may_answer && line.only_routes() => Fate::Goes("the main agent now answers by itself"),
            _ if going.is_empty() => Fate::Stays,
            _ if line.orders(&names).iter().flatten().any(|agent| folded.contains(agent)) => {
                Fate::Goes("it orders an agent that goes")
            }
            _ if is_sure(&going) && is_sure(&staying) => Fate::InDoubt("it also names an agent that stays"),
            _ if is_sure(&going) => Fate::Goes("it routes to an agent that goes"),
            _ => Fate::InDoubt("the word may mean the agent"),
        }
    })
}

/// A caller's prompt once `merged` are one agent. It is for the caller to put the new name in.
pub fn without_orders(prompt: &Prompt, merged: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| match line.orders(&names).iter().any(|pair| pair.iter().all(|agent| merged.contains(agent))) {
        true => Fate::Goes("it orders agents that become one"),
        false => Fate::Stays,
    })
}

/// The lines that name `agents`, which a person has to reword.
pub fn lines_about(prompt: &Prompt, agents: &[&str], all: &[&str], why: &'static str) -> Vec<Note> {
    let names = names(all);
    let is_about = |line: &Line| named(line, &names).iter().any(|(agent, is_sure)| *is_sure && agents.contains(agent));
    edit(prompt, |line| if is_about(line) { Fate::InDoubt(why) } else { Fate::Stays }).notes
}

/// A specialist's prompt without who it is, and without its rules about the agents that it `joins`.
pub fn procedure(prompt: &Prompt, own: &str, joins: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| {
        let others: Vec<_> =
            named(line, &names).into_iter().filter(|(agent, is_sure)| *is_sure && *agent != own).collect();
        match () {
            _ if line.is_persona() => fate_of_persona(line),
            _ if line.is_identity() && !line.is_rule() => Fate::Goes("it says only who the agent is"),
            _ if others.is_empty() => Fate::Stays,
            _ if line.has("never must unless") && line.orders(&names).is_empty() => {
                Fate::InDoubt("it names another agent, and holds a rule")
            }
            _ if others.iter().all(|(agent, _)| joins.contains(agent)) => {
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
    edit(prompt, |line| if line.is_persona() { fate_of_persona(line) } else { Fate::Stays })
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
            format!("{}{new}{}", &text[..mention.bytes.0], &text[mention.bytes.1..])
        })
    };
    text.split_inclusive('\n').flat_map(sentences).map(rename).collect()
}

pub fn merged(agents: &[&str], procedures: &[String]) -> String {
    let opening = "Finish the whole request before you answer, and use what one tool found as the input of the next.";
    format!("You handle {} together. {opening}\n\n{}", crate::words::list(agents, 8), joined(procedures))
}

/// Several prompts as one. A line that an earlier one has is not said again.
pub fn joined(texts: &[String]) -> String {
    let is_new = |index: usize, line: &str| {
        line.split(' ').count() < 3 || texts[..index].iter().flat_map(|text| text.lines()).all(|said| said != line)
    };
    let own = texts
        .iter()
        .enumerate()
        .map(|(index, text)| text.lines().filter(|line| is_new(index, line)).collect::<Vec<_>>().join("\n"));
    own.filter(|text| !text.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The bans in a prompt that a tool should enforce.
pub fn bans_on(tool: &str, prompt: &Prompt) -> Vec<Note> {
    edit(prompt, |line| if line.forbids(tool) { Fate::InDoubt("the tool should enforce it") } else { Fate::Stays })
        .notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fold_takes_the_route_and_the_rules_about_it_and_nothing_else() {
        let text = "You run a desk. Never answer a question yourself.\n\n- returns: refunds. It needs an id.\n- orders: status.\n\nBe brief. Always ask orders\nbefore the returns team.\nFree returns last 30 days.\n";
        let edited = without_agents(&Prompt::of("router.md".into(), text), &["returns"], &["returns", "orders"], true);
        assert_eq!(edited.text, "You run a desk.\n\n- orders: status.\n\nBe brief.\nFree returns last 30 days.");
        let notes: Vec<_> = edited.notes.iter().map(|note| (&note.place[11..], note.is_removed)).collect();
        assert_eq!(notes, [("line 1", true), ("line 3", true), ("line 3", true), ("line 6", true), ("line 8", false)]);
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
            let text: String = (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect();
            let prompt = Prompt { lines: (1..).zip(text.lines().map(String::from)).collect(), ..Prompt::default() };
            let edited = without_agents(&prompt, &["returns"], &["returns"], true);
            assert!(edited.text.split_whitespace().eq(text.split_whitespace()) && edited.notes.is_empty(), "{text:?}");
        }
    }
}
