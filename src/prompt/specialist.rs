//! Edits to the prompt and the description of a specialist that a change moves or reshapes.

use super::edit::{Edited, Fate, Note, doubts, edit, names};
use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Name, sentences};
use crate::words::list;

const FEWEST_WORDS_IN_A_PROCEDURE: usize = 12;
/// A shorter line is layout, such as a heading, and may be repeated.
const FEWEST_WORDS_IN_A_RULE: usize = 3;
/// A longer sentence says more than "ask this agent".
const MOST_WORDS_IN_A_ROUTE: usize = 5;

/// A specialist's prompt without who it is, and without its rules about the agents that it `joins`.
pub fn procedure(prompt: &Prompt, own: &str, joins: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    edit(prompt, |line| fate_in_procedure(line, own, joins, &names))
}

fn fate_in_procedure(line: &Line, own: &str, joins: &[&str], names: &[Name]) -> Fate {
    if line.is_persona() {
        return fate_of_persona(line);
    }
    if line.is_identity() && !line.is_rule() {
        return Fate::Goes("it says only who the agent is");
    }
    let (sure, unsure): (Vec<_>, Vec<_>) = line
        .mentions(names)
        .into_iter()
        .filter(|mention| mention.agent != own)
        .partition(|mention| mention.is_sure);
    if sure.is_empty() {
        let may_name_joined = unsure.iter().any(|mention| joins.contains(&mention.agent));
        if line.stands_alone() {
            Fate::InDoubt("it was written for an agent that works alone")
        } else if may_name_joined && line.has("from") {
            Fate::InDoubt("the word may mean an agent that it joins")
        } else {
            Fate::Stays
        }
    } else if line.says_more() {
        Fate::InDoubt("it names another agent, and holds a rule")
    } else if sure.iter().all(|mention| joins.contains(&mention.agent)) {
        Fate::Goes("it hands work to an agent that it now shares a loop with")
    } else {
        Fate::InDoubt("it names another agent")
    }
}

fn fate_of_persona(line: &Line) -> Fate {
    if line.has("never must only") {
        Fate::InDoubt("it holds a persona and a rule")
    } else {
        Fate::Goes("one loop has one voice")
    }
}

/// The prompt of a specialist that no longer speaks to the user.
pub fn without_persona(prompt: &Prompt) -> Edited {
    edit(prompt, |line| {
        if line.is_persona() {
            fate_of_persona(line)
        } else {
            Fate::Stays
        }
    })
}

/// Whether what is left of a prompt tells how to do anything.
pub fn is_procedure(text: &str) -> bool {
    let prose = text.lines().filter(|line| !line.starts_with('#'));
    prose.flat_map(str::split_whitespace).count() >= FEWEST_WORDS_IN_A_PROCEDURE
}

/// The prompt of the one agent that `agents` become.
pub fn merged(agents: &[&str], procedures: &[String]) -> String {
    format!(
        "You handle {} together. Finish the whole request before you answer, \
         and use what one tool found as the input of the next.\n\n{}",
        list(agents, 8),
        joined(procedures)
    )
}

/// Several prompts as one. A line that an earlier one has is not said again.
pub fn joined(texts: &[String]) -> String {
    let mut said = foldhash::HashSet::default();
    let mut parts = Vec::new();
    for text in texts {
        let is_new =
            |line: &&str| line.split(' ').count() < FEWEST_WORDS_IN_A_RULE || !said.contains(line);
        let part = text.lines().filter(is_new).collect::<Vec<_>>().join("\n");
        if !part.trim().is_empty() {
            parts.push(part);
        }
        said.extend(text.lines());
    }
    parts.join("\n\n")
}

/// What the descriptions of `agents` say that they do, less "ask this agent".
pub fn purpose(descriptions: &[&str], agents: &[&str]) -> String {
    let names = names(agents);
    let mut kept = Vec::new();
    for sentence in descriptions.iter().flat_map(|text| sentences(text.trim())) {
        let sentence = sentence.trim();
        let mentions = Line::new(sentence).mentions(&names);
        let is_route = sentence.split(' ').count() <= MOST_WORDS_IN_A_ROUTE
            && mentions.iter().any(|mention| mention.is_sure);
        if !sentence.is_empty() && !is_route {
            kept.push(sentence);
        }
    }
    kept.join(" ")
}

/// A folded agent's description, with the cases in which its callers were told to send for it.
/// Those are the cases in which its skill must be loaded.
pub fn with_cases(description: &str, notes_on_callers: &[Note]) -> String {
    let mut description = description.to_owned();
    for note in notes_on_callers {
        if note.is_removed && Line::new(&note.text).has("if when whenever") {
            description += &format!(" {}", note.text);
        }
    }
    description
}

/// The bans in a prompt that a tool should enforce.
pub fn bans_on(tool: &str, prompt: &Prompt) -> Vec<Note> {
    doubts(prompt, "the tool should enforce it", |line| {
        line.forbids(tool)
    })
}
