//! Edits to the prompt and the description of a specialist that a change moves or reshapes.

use super::bare;
use super::edit::{Edited, Fate, Note, doubts, edit, names, note_other_language};
use super::hand_back;
use crate::audit::profile::Prompt;
use crate::audit::wording::{Line, Name, sentences};
use crate::pattern::pattern;
use crate::words::list;

const MORE_THAN_A_NAME: &str = "it gives the agent a role or a voice, but says more than a name";

/// A specialist's prompt without its bare name, and without its bare routes to the agents that it `joins`.
/// In a fold, `heirs` are those of them that take over its work.
pub fn procedure(
    prompt: &Prompt,
    own: &str,
    joins: &[&str],
    heirs: &[&str],
    all: &[&str],
) -> Edited {
    let names = names(all);
    let mut edited = edit(prompt, |line| {
        if let Some(reworded) = hand_back::reworded(line.text(), heirs, &names) {
            Fate::HandsBack(reworded)
        } else if hand_back::tells_of_arrival(line.text(), heirs, &names) {
            Fate::Goes("it says only who handed the conversation over")
        } else {
            fate_in_procedure(line, own, joins, &names)
        }
    });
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
    // What the OpenAI Agents SDK and LangGraph's supervisor and swarm say of every route.
    let boilerplate = pattern!(
        r"^(?:Handoff to the .*? agent to handle the request\.|Ask agent '.*' for help$|Transfer to agent '.*'$)"
    );
    let descriptions = Vec::from_iter(
        descriptions
            .iter()
            .map(|text| boilerplate.replace(text, "")),
    );
    for sentence in descriptions.iter().flat_map(|text| sentences(text.trim())) {
        let sentence = sentence.trim();
        if !sentence.is_empty() && !bare::is_route(sentence, agents, &names) {
            let is_open = sentence.ends_with(|c: char| c.is_ascii_alphanumeric());
            kept.push(format!("{sentence}{}", if is_open { "." } else { "" }));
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

/// The sentences of a traced prompt that hold something like an id, which every sampled conversation happened to share.
pub fn lines_with_ids(prompt: &Prompt) -> Vec<Note> {
    let why = "it holds what looks like an id, so check whether your code fills that in";
    doubts(prompt, why, |line| {
        pattern!(r"\b[A-Z]{1,5}-?[A-Z]?\d{3,}\b").is_match(line.text())
    })
}
