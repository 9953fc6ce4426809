//! Edits to the prompt and the description of a specialist that a change moves or reshapes.

use super::bare;
use super::edit::{Edited, Fate, Note, doubts, edit, names, note_other_language};
use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Name, sentences};
use crate::words::list;

const MORE_THAN_A_NAME: &str = "it gives the agent a role or a voice, but says more than a name";

/// A specialist's prompt without its bare name, and without its bare routes to the agents that it `joins`.
pub fn procedure(prompt: &Prompt, own: &str, joins: &[&str], all: &[&str]) -> Edited {
    let names = names(all);
    let mut edited = edit(prompt, |line| fate_in_procedure(line, own, joins, &names));
    note_other_language(prompt, &mut edited);
    edited
}

fn fate_in_procedure(line: &Line, own: &str, joins: &[&str], names: &[Name]) -> Fate {
    let mentions = line.mentions(names);
    let names_another = mentions
        .iter()
        .any(|mention| mention.is_sure && mention.agent != own);
    if bare::is_name(line.text(), own) {
        Fate::Goes("it says only who the agent is")
    } else if bare::is_route(line.text(), joins, names) {
        Fate::Goes("it only hands work to an agent that it now shares a loop with")
    } else if line.is_persona() || line.is_identity() {
        Fate::InDoubt(MORE_THAN_A_NAME)
    } else if names_another {
        Fate::InDoubt("it names another agent")
    } else if line.stands_alone() {
        Fate::InDoubt("it was written for an agent that works alone")
    } else if joins
        .iter()
        .any(|agent| *agent != own && line.may_name(agent))
    {
        Fate::InDoubt("it has the name of an agent that it joins")
    } else {
        Fate::Stays
    }
}

/// The prompt of the specialist `own`, once it no longer speaks to the user.
pub fn without_persona(prompt: &Prompt, own: &str) -> Edited {
    let mut edited = edit(prompt, |line| {
        if !line.is_persona() {
            Fate::Stays
        } else if bare::is_name(line.text(), own) {
            Fate::Goes("one loop has one voice")
        } else {
            Fate::InDoubt(MORE_THAN_A_NAME)
        }
    });
    note_other_language(prompt, &mut edited);
    edited
}

/// Whether anything but headings is left of a prompt. However short, it may be a rule.
pub fn is_procedure(text: &str) -> bool {
    let mut prose = text.lines().filter(|line| !line.starts_with('#'));
    prose.any(|line| !line.trim().is_empty())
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

/// Several prompts as one. A line that two of them have is said twice, as it may be about something else in each.
pub fn joined(texts: &[String]) -> String {
    let mut parts = Vec::new();
    for text in texts {
        if !text.trim().is_empty() && !parts.contains(&text.as_str()) {
            parts.push(text.as_str());
        }
    }
    parts.join("\n\n")
}

/// What the descriptions of `agents` say that they do, less "ask this agent".
pub fn purpose(descriptions: &[&str], agents: &[&str]) -> String {
    let names = names(agents);
    let mut kept = Vec::new();
    for sentence in descriptions.iter().flat_map(|text| sentences(text.trim())) {
        let sentence = sentence.trim();
        if !sentence.is_empty() && !bare::is_route(sentence, agents, &names) {
            kept.push(sentence);
        }
    }
    kept.join(" ")
}

/// The bans in a prompt that a tool should enforce.
pub fn bans_on(tool: &str, prompt: &Prompt) -> Vec<Note> {
    doubts(prompt, "the tool should enforce it", |line| {
        line.forbids(tool)
    })
}
