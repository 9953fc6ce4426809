//! Chooses the conversations that become tasks.

use std::collections::{BTreeMap, BTreeSet};

use super::candidate::Candidate;

/// Takes at most `most`. First come the busiest chain, every writing tool, a refusal and several turns, then the other
/// chains from the busiest down, and then more of each chain by its share of the traffic.
pub fn choose(candidates: &[Candidate], most: usize) -> Vec<&Candidate> {
    let mut traffic = BTreeMap::<&[String], f64>::new();
    for candidate in candidates {
        *traffic.entry(&candidate.chain).or_default() += candidate.weight;
    }
    let mut choice = Choice {
        left: candidates.iter().collect(),
        chosen: Vec::new(),
        traffic,
        most,
    };
    choice.take_best(|_| true);
    for tool in BTreeSet::from_iter(candidates.iter().flat_map(Candidate::writes)) {
        choice.have_one(|own| own.writes().contains(tool));
    }
    choice.have_one(|own| own.expectation.is_refusal);
    choice.have_one(|own| own.turns.len() > 1);
    while choice.take_best(|_| true) {}
    choice.chosen
}

struct Choice<'a> {
    left: Vec<&'a Candidate>,
    chosen: Vec<&'a Candidate>,
    /// The conversations of each chain.
    traffic: BTreeMap<&'a [String], f64>,
    most: usize,
}

/// What speaks for a candidate. Each field outweighs those after it.
#[derive(PartialEq, PartialOrd)]
struct Merit {
    is_on_a_new_chain: bool,
    /// Its chain's traffic for each of that chain's tasks, were it chosen.
    traffic_per_task: f64,
    ends_in_a_new_way: bool,
    expects_something: bool,
    /// A later turn answers a reply that another run may not give, so fewer turns are safer.
    brevity: std::cmp::Reverse<usize>,
}

impl Choice<'_> {
    fn have_one(&mut self, is_wanted: impl Fn(&Candidate) -> bool) {
        if !self.chosen.iter().any(|own| is_wanted(own)) {
            self.take_best(is_wanted);
        }
    }

    /// Says whether there was one to take, and room for it.
    fn take_best(&mut self, is_wanted: impl Fn(&Candidate) -> bool) -> bool {
        if self.chosen.len() >= self.most {
            return false;
        }
        let wanted = self.left.iter().copied().filter(|own| is_wanted(own));
        let best = wanted
            .map(|own| (self.merit(own), own))
            .reduce(|best, next| if next.0 > best.0 { next } else { best });
        let Some((_, best)) = best else {
            return false;
        };
        // The same words twice would be one task, or two that contradict each other.
        self.left.retain(|own| own.turns != best.turns);
        self.chosen.push(best);
        true
    }

    fn merit(&self, candidate: &Candidate) -> Merit {
        let on_its_chain = Vec::from_iter(
            self.chosen
                .iter()
                .filter(|own| own.chain == candidate.chain),
        );
        let ends_alike = |own: &&&Candidate| {
            own.writes() == candidate.writes()
                && own.expectation.is_refusal == candidate.expectation.is_refusal
        };
        Merit {
            is_on_a_new_chain: on_its_chain.is_empty(),
            traffic_per_task: self.traffic[&candidate.chain[..]] / (on_its_chain.len() + 1) as f64,
            ends_in_a_new_way: !on_its_chain.iter().any(ends_alike),
            expects_something: candidate.expects_something(),
            brevity: std::cmp::Reverse(candidate.turns.len()),
        }
    }
}
