//! What traces cannot show, asked only where the answer could change a verdict.

use super::judgement::Unknown;
use super::weight;
use crate::audit::measures::Measures;
use crate::change::Verdict;
use crate::config::{AgentConfig, Thresholds};
use crate::trace::Traffic;

/// The facts about the whole system that decide which questions are worth asking.
pub struct Questions<'a> {
    main_models: Vec<&'a String>,
    /// Most traces cannot be joined into conversations.
    turns_are_hidden: bool,
    is_pipeline: bool,
    thresholds: &'a Thresholds,
}

impl<'a> Questions<'a> {
    pub fn new(agents: &'a [Measures], traffic: &Traffic, thresholds: &'a Thresholds) -> Self {
        let entries = agents.iter().filter(|agent| agent.is_entry);
        let gaps = &traffic.intake.gaps;
        Questions {
            main_models: entries.filter_map(|agent| agent.model.as_ref()).collect(),
            turns_are_hidden: !traffic.intake.has_spans()
                || gaps.traces_without_conversation * 2 > gaps.traces,
            is_pipeline: traffic.is_pipeline,
            thresholds,
        }
    }

    /// The unknowns that could change this verdict, and that onefold.toml does not answer.
    pub fn about(
        &self,
        agent: &Measures,
        verdict: Verdict,
        declared: &AgentConfig,
    ) -> Vec<Unknown> {
        let stays = matches!(verdict, Verdict::Main | Verdict::Keep) || agent.is_built_in;
        if stays || agent.tally.conversations == 0 || declared.verdict.is_some() {
            return Vec::new();
        }
        Unknown::ALL
            .into_iter()
            .filter(|unknown| !is_answered(*unknown, declared))
            .filter(|unknown| self.could_change(*unknown, agent, verdict))
            .collect()
    }

    fn could_change(&self, unknown: Unknown, agent: &Measures, verdict: Verdict) -> bool {
        let tally = agent.tally;
        let heavy_tokens = self.thresholds.heavy_tokens;
        match unknown {
            Unknown::IsExternal => tally.model_calls == 0,
            Unknown::TalksToUser => {
                let may_face_user = tally.tool_runs < tally.invocations() && !self.is_pipeline;
                let often_stays = (agent.turns.held + tally.follow_ups) * 2 > tally.conversations;
                (self.turns_are_hidden && may_face_user) || often_stays
            }
            Unknown::ToolsCouldReturnLess => {
                let reads = tally.sizes.spread_of_reads(heavy_tokens);
                verdict == Verdict::AsTool && weight::is_heavy(reads, self.thresholds)
            }
            Unknown::StartIsFetched => {
                let own_starts = tally.sizes.spread_of_own_starts(heavy_tokens);
                verdict != Verdict::AsTool && weight::is_heavy(own_starts, self.thresholds)
            }
            Unknown::ModelIsThePoint => verdict == Verdict::Fold && self.has_own_model(agent),
        }
    }

    fn has_own_model(&self, agent: &Measures) -> bool {
        let Some(model) = &agent.model else {
            return false;
        };
        !self.main_models.is_empty() && !self.main_models.contains(&model)
    }
}

fn is_answered(unknown: Unknown, declared: &AgentConfig) -> bool {
    match unknown {
        Unknown::IsExternal => declared.external.is_some(),
        Unknown::TalksToUser => declared.talks_to_user.is_some(),
        Unknown::ToolsCouldReturnLess | Unknown::StartIsFetched | Unknown::ModelIsThePoint => {
            declared.isolated.is_some()
        }
    }
}
