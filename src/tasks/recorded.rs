//! Tasks from recorded conversations, and the report on them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;

use super::candidate::{Candidate, Flaw};
use super::choice::choose;
use super::survey::Survey;
use crate::config::Config;
use crate::eval::Task;
use crate::forecast::Weighted;
use crate::words::slug;

/// The tasks, and what to tell the user of them. It holds customers' ids.
#[derive(Serialize)]
pub struct FromTraces {
    #[serde(skip)]
    pub tasks: Vec<Task>,
    #[serde(rename = "tasks")]
    pub summaries: Vec<TaskSummary>,
    /// The conversations whose content was read.
    pub sampled: usize,
    pub left_out: Vec<LeftOut>,
    /// The keys under which tasks carry what the app knew from its session.
    pub session_keys: BTreeSet<String>,
    /// The tools that are taken to write, where onefold.toml does not say.
    pub guessed_writes: Option<Vec<String>>,
    /// The writing tools that no task expects.
    pub unchecked_writes: Vec<String>,
}

#[derive(Serialize)]
pub struct TaskSummary {
    pub id: String,
    pub agents: Vec<String>,
    pub turns: usize,
    pub writes: Vec<String>,
    pub facts: usize,
    pub is_refusal: bool,
    /// The ids that the test data must hold.
    pub test_data: Vec<String>,
    pub trace: String,
}

/// The sampled conversations that have one flaw.
#[derive(Serialize)]
pub struct LeftOut {
    pub reason: Flaw,
    pub conversations: usize,
}

/// Makes at most `most` tasks.
pub fn from_traces(
    sample: &[Weighted],
    entry_agents: Vec<String>,
    config: &Config,
    most: usize,
) -> Result<FromTraces> {
    let recordings = Vec::from_iter(sample.iter().map(|own| own.recording));
    let survey = Survey::of(&recordings, entry_agents, config);
    let mut candidates = Vec::new();
    let mut flaws = BTreeMap::<Flaw, usize>::new();
    for weighted in sample {
        match Candidate::of(weighted, &survey) {
            Ok(candidate) => candidates.push(candidate),
            Err(flaw) => *flaws.entry(flaw).or_default() += 1,
        }
    }
    if candidates.is_empty() {
        let commonest = flaws.iter().max_by_key(|(_, count)| **count);
        let flaw = commonest.map_or(Flaw::LacksContent, |(flaw, _)| *flaw);
        bail!(
            "no conversation can become a task, as {}",
            explanation(flaw)
        );
    }

    let chosen = choose(&candidates, most);
    let mut tasks = Vec::new();
    let mut summaries = Vec::new();
    for (number, candidate) in (1..).zip(&chosen) {
        let id = format!("{number:02}-{}", subject_of(candidate));
        summaries.push(summary_of(candidate, &id));
        tasks.push(task_of(candidate, id));
    }
    let writing = match &config.writes {
        Some(writes) => writes.clone(),
        None => Vec::from_iter(survey.writing_tools.keys().map(|tool| tool.to_string())),
    };
    let checked = BTreeSet::from_iter(chosen.iter().flat_map(|own| own.writes()));
    let unchecked = writing
        .iter()
        .filter(|tool| !checked.contains(tool.as_str()));
    let left_out = flaws.into_iter().map(|(reason, conversations)| LeftOut {
        reason,
        conversations,
    });
    Ok(FromTraces {
        tasks,
        summaries,
        sampled: sample.len(),
        session_keys: chosen
            .iter()
            .flat_map(|own| own.expectation.session.keys())
            .cloned()
            .collect(),
        left_out: left_out.collect(),
        unchecked_writes: unchecked.cloned().collect(),
        guessed_writes: config.writes.is_none().then_some(writing),
    })
}

fn explanation(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::LacksContent => {
            "the traces lack the user's words, the replies, or the arguments and results of tools. \
             Export them again with content, as docs/traces.md shows"
        }
        Flaw::StartsMidway => {
            "they start after the user's first message. Export whole conversations, and name the \
             attribute that joins their traces with --conversation-key"
        }
        Flaw::UnseenWrite => {
            "models ask for writes, and no span tells what came of them. Trace the app's tools, \
             or list the tools that really write as `writes` in onefold.toml"
        }
    }
}

/// An id reaches the plan, so it is made of the app's own names.
fn subject_of(candidate: &Candidate) -> String {
    let expectation = &candidate.expectation;
    let write = expectation.checks.actions.last().map(|own| &own.name);
    let subject = write
        .or(candidate.chain.last())
        .map_or("direct".into(), |name| slug(name));
    if expectation.is_refusal {
        format!("{subject}-refusal")
    } else {
        subject
    }
}

fn task_of(candidate: &Candidate, id: String) -> Task {
    let expectation = &candidate.expectation;
    let mut tags = vec!["recorded".to_owned()];
    if expectation.is_refusal {
        tags.push("refusal".into());
    }
    let mut context = expectation.session.clone();
    context.insert("test_data".into(), json!(expectation.test_data));
    context.insert("recorded_in".into(), json!(candidate.trace));
    Task {
        id,
        tags,
        agents: candidate.chain.clone(),
        turns: candidate.turns.clone(),
        checks: expectation.checks.clone(),
        context,
        ..Task::default()
    }
}

fn summary_of(candidate: &Candidate, id: &str) -> TaskSummary {
    let expectation = &candidate.expectation;
    TaskSummary {
        id: id.into(),
        agents: candidate.chain.clone(),
        turns: candidate.turns.len(),
        writes: candidate.writes().into_iter().map(String::from).collect(),
        facts: expectation.checks.answer_includes.len(),
        is_refusal: expectation.is_refusal,
        test_data: expectation.test_data.clone(),
        trace: candidate.trace.clone(),
    }
}
