//! Which boxes and arrows are marked as not covered, and why.

use std::fmt;

use serde::Serialize;

use crate::change::MergedAgent;
use crate::eval::coverage::{ChainCoverage, Coverage, Status};

/// More marked chains than these would hide the merges.
const MOST_CHAINS: usize = 6;

/// Why no passing task covers a chain. Where several share a mark, it shows the last of these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Gap {
    #[serde(rename = "no task")]
    NoTask,
    #[serde(rename = "not run")]
    NotRun,
    #[serde(rename = "task fails")]
    TaskFails,
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl Gap {
    pub fn of(chain: &ChainCoverage) -> Option<Self> {
        match chain.status {
            Status::Covered | Status::Declared => None,
            Status::Failing => Some(Gap::TaskFails),
            Status::Missing if chain.unrun.is_empty() => Some(Gap::NoTask),
            Status::Missing => Some(Gap::NotRun),
        }
    }
}

#[derive(Default)]
pub struct Gaps<'a> {
    lone_agents: Vec<(&'a str, Gap)>,
    chains: Vec<(&'a [String], Gap)>,
    covered: Vec<&'a [String]>,
}

impl<'a> Gaps<'a> {
    pub fn of(coverage: Option<&'a Coverage>) -> Self {
        let mut gaps = Gaps::default();
        for chain in coverage.iter().flat_map(|coverage| &coverage.chains) {
            match (Gap::of(chain), &chain.agents[..]) {
                (None, agents) => gaps.covered.push(agents),
                (Some(_), _) if chain.rare => {}
                (Some(gap), [agent]) => gaps.lone_agents.push((agent, gap)),
                (Some(gap), agents) => gaps.chains.push((agents, gap)),
            }
        }
        gaps.chains.truncate(MOST_CHAINS);
        gaps
    }

    pub fn has_step(&self, from: &str, to: &str) -> bool {
        let mut steps = self.chains.iter().flat_map(|(chain, _)| chain.windows(2));
        steps.any(|two| two == [from, to])
    }

    pub fn on_agent(&self, agent: &str) -> Option<Gap> {
        let lone = self.lone_agents.iter();
        let own = lone.filter(|(name, _)| MergedAgent::name_includes(name, agent));
        own.map(|(_, gap)| *gap).max()
    }

    pub fn on_step(&self, from: &str, to: &str) -> Option<Gap> {
        let is_step = |two: &[String]| {
            MergedAgent::name_includes(&two[0], from) && MergedAgent::name_includes(&two[1], to)
        };
        let mut covered = self.covered.iter().flat_map(|chain| chain.windows(2));
        let is_covered = covered.any(is_step);
        let marks = |chain: &[String]| {
            if is_covered {
                // A covered step is marked only where it ends a gap, so that every gap has a mark.
                chain.windows(2).last().is_some_and(is_step)
            } else {
                chain.windows(2).any(is_step)
            }
        };
        let marking = self.chains.iter().filter(|(chain, _)| marks(chain));
        marking.map(|(_, gap)| *gap).max()
    }
}
