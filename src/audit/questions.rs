//! What traces cannot show, asked only where the answer could change a verdict.

use super::report::{AgentReport, Question};
use crate::change::{Confidence, Verdict};
use crate::config::{AgentConfig, Config, Thresholds};
use crate::escape::toml_key;
use crate::trace::Traffic;

struct Ask<'a> {
    question: &'a str,
    doubt: &'a str,
    if_yes: &'a str,
    becomes: Verdict,
    if_no: &'a str,
    applies: &'a dyn Fn(&AgentReport, &AgentConfig) -> bool,
}

/// Also lowers the confidence of each agent that a question names.
pub fn raise(
    agents: &mut [AgentReport],
    traffic: &Traffic,
    config: &Config,
    thresholds: &Thresholds,
) -> Vec<Question> {
    let main_models: Vec<_> = agents
        .iter()
        .filter(|agent| agent.is_entry)
        .filter_map(|agent| agent.model.clone())
        .collect();
    let gaps = traffic.intake.gaps;
    let turns_are_hidden =
        !traffic.intake.has_spans() || gaps.traces_without_conversation * 2 > gaps.traces;
    let heavy = f64::from(thresholds.heavy_tokens);
    let asks = [
        Ask {
            question: "Is it run by someone else, such as a vendor or a partner? The traces show none of its model calls.",
            doubt: "someone else may run it",
            if_yes: "external = true",
            becomes: Verdict::Keep,
            if_no: "external = false",
            applies: &|agent, declared| declared.external.is_none() && agent.model_calls.is_none(),
        },
        Ask {
            question: "Does its job take several turns with the user? The traces cannot settle that.",
            doubt: "it may hold the user for several turns",
            if_yes: "talks_to_user = true",
            becomes: Verdict::Keep,
            if_no: "talks_to_user = false",
            applies: &|agent, declared| {
                let may_face_user = agent.tool_runs < agent.invocations && !traffic.is_pipeline;
                declared.talks_to_user.is_none()
                    && ((turns_are_hidden && may_face_user)
                        || (agent.several_turns + agent.follow_ups) * 2 > agent.conversations)
            },
        },
        Ask {
            question: "Could its tools return less, so that it need not read so much?",
            doubt: "its tools may be able to return less",
            if_yes: "verdict = \"fold\"\nreason = \"its tools will return less\"",
            becomes: Verdict::Fold,
            if_no: "isolated = true",
            applies: &|agent, declared| {
                declared.isolated.is_none()
                    && agent.verdict == Verdict::AsTool
                    && agent.reads.is_some_and(|reads| reads.added >= heavy)
            },
        },
        Ask {
            question: "Its first call is already large. Is that material fetched for each request, rather than a long prompt?",
            doubt: "its large first call may be fetched material",
            if_yes: "isolated = true",
            becomes: Verdict::AsTool,
            if_no: "isolated = false",
            applies: &|agent, declared| {
                declared.isolated.is_none()
                    && agent.verdict != Verdict::AsTool
                    && agent
                        .reads
                        .and_then(|reads| reads.own_start)
                        .is_some_and(|start| start >= heavy)
            },
        },
        Ask {
            question: "It runs on another model than the main agent. Is that model the point of having it?",
            doubt: "its own model may be the point",
            if_yes: "isolated = true",
            becomes: Verdict::AsTool,
            if_no: "isolated = false",
            applies: &|agent, declared| {
                declared.isolated.is_none()
                    && agent.verdict == Verdict::Fold
                    && !main_models.is_empty()
                    && agent
                        .model
                        .as_ref()
                        .is_some_and(|model| !main_models.contains(model))
            },
        },
    ];
    asks.iter()
        .filter_map(|ask| put(ask, agents, config))
        .collect()
}

fn put(ask: &Ask, agents: &mut [AgentReport], config: &Config) -> Option<Question> {
    let mut names = Vec::new();
    for agent in agents.iter_mut().filter(|agent| {
        !matches!(agent.verdict, Verdict::Main | Verdict::Keep)
            && !agent.built_in
            && agent.conversations > 0
    }) {
        let declared = config.agent(&agent.name);
        if declared.verdict.is_none() && (ask.applies)(agent, &declared) {
            agent.doubt(Confidence::Medium, ask.doubt);
            names.push(agent.name.clone());
        }
    }
    let config = format!("[agents.{}]\n{}", toml_key(names.first()?), ask.if_yes);
    Some(Question {
        question: ask.question.into(),
        agents: names,
        if_yes: ask.if_yes.into(),
        becomes: ask.becomes,
        if_no: ask.if_no.into(),
        config,
    })
}
