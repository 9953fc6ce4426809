//! How often an agent holds the user: in a dialogue, or with a job that it has begun to carry out.
//!
//! To ask once before acting, for a confirmation or a missing value, is not to hold the user: the main agent can do
//! that as well. Only the sample shows whether a write came before the question.

use super::repeats::{self, Stay};
use super::sampled::{Sampled, SampledConversation};
use super::tally::{AgentTally, Tally};
use super::wording::is_write;
use crate::config::Config;
use crate::stats::sampled_share_interval;
use crate::trace::RunRecord;

/// An agent's conversations of more than one turn.
#[derive(Clone, Copy)]
pub struct Turns {
    /// Those in which it held the user.
    pub held: u64,
    /// What `held` could have been with another sample.
    pub held_interval: [f64; 2],
    /// Those in which it only asked once before it acted.
    pub asked_once: u64,
}

/// The sampled conversations in which an agent went on after one answer.
#[derive(Clone, Copy, Default)]
struct OneAnswers {
    sampled: u64,
    after_a_write: u64,
}

/// The turns of every agent, in the order of `Traffic::agents`.
pub fn of_agents(tally: &Tally, sampled: &Sampled, config: &Config) -> Vec<Turns> {
    let mut answers = vec![OneAnswers::default(); tally.agents.len()];
    for conversation in &sampled.conversations {
        let mut by_agent = Vec::from_iter(conversation.records);
        by_agent.sort_by_key(|run| run.agent);
        for own in by_agent.chunk_by(|a, b| a.agent == b.agent) {
            if repeats::longest_stay(own) == Stay::OneAnswer {
                let answers = &mut answers[own[0].agent as usize];
                answers.sampled += 1;
                answers.after_a_write += u64::from(writes_and_goes_on(own, conversation, config));
            }
        }
    }
    tally.agents.iter().zip(answers).map(estimate).collect()
}

/// Whether the agent made a write, and then went on with the user's answer.
fn writes_and_goes_on(
    own: &[&RunRecord],
    conversation: &SampledConversation,
    config: &Config,
) -> bool {
    repeats::stretches(own)
        .filter(|stretch| Stay::of(stretch) == Stay::OneAnswer)
        .flat_map(|stretch| stretch.iter().filter(|run| run.turn == stretch[0].turn))
        .filter_map(|record| conversation.run_of(record))
        .flat_map(|sampled| sampled.run.own_tool_steps())
        .any(|step| is_write(&step.name, config))
}

fn estimate((tally, answers): (&AgentTally, OneAnswers)) -> Turns {
    let after_a_write = answers.after_a_write as f64;
    let share = after_a_write / answers.sampled.max(1) as f64;
    let shares = if answers.sampled >= tally.one_answer {
        [share, share]
    } else {
        sampled_share_interval(after_a_write, answers.sampled as f64)
    };
    let one_answer = tally.one_answer as f64;
    let begun = (share * one_answer).round() as u64;
    Turns {
        held: tally.dialogues + begun,
        held_interval: shares.map(|share| tally.dialogues as f64 + share * one_answer),
        asked_once: tally.one_answer - begun,
    }
}
