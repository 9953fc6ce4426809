//! Changes that are made one on top of another, each with what it adds to those before it.

use anyhow::Result;

use super::extrapolation::Difference;
use super::forecaster::Forecaster;
use super::meter::Reading;
use super::report::{Hazards, Shift};
use super::script::{Agent, Script};
use super::system::{Planned, System};
use crate::change::{Change, How};

/// The agents share this many replays of each kind of script, so that many agents do not make an audit slow.
const REPLAYS: usize = 4_096;
const LEAST_REPLAYS: usize = 24;

/// What one change does on top of the changes before it.
#[derive(Clone)]
pub struct Effect {
    pub planned: Planned,
    pub shift: Shift,
    /// The same for a mean conversation of those in which its agents run.
    pub where_used: Shift,
    pub hazards: Hazards,
    /// The main agent's largest input without it.
    pub largest_context_before: Option<f64>,
}

pub struct Stack<'a> {
    forecaster: &'a Forecaster,
    /// For each agent, the scripts in which it runs.
    scripts_of: Vec<Vec<usize>>,
    made: Vec<Planned>,
    system: System,
}

/// A script that stands for others of its kind too, with its replay before the change.
struct Chosen<'a> {
    script: &'a Script,
    weight: f64,
    before: Reading,
}

impl Forecaster {
    /// The way to make `change`, on top of `earlier`, that gains most in bill and time together. `how` overrules it.
    pub fn plan(&self, earlier: &[Planned], change: &Change, how: Option<How>) -> Result<Planned> {
        let mut stack = Stack::new(self);
        stack.extend(earlier)?;
        Ok(stack.effect_of(change, how)?.planned)
    }
}

impl<'a> Stack<'a> {
    pub fn new(forecaster: &'a Forecaster) -> Self {
        let mut scripts_of = vec![Vec::new(); forecaster.traced.names.len()];
        for (index, script) in forecaster.scripts.iter().enumerate() {
            for (run, _) in script.runs() {
                if scripts_of[run.agent].last() != Some(&index) {
                    scripts_of[run.agent].push(index);
                }
            }
        }
        Stack {
            forecaster,
            scripts_of,
            made: Vec::new(),
            system: forecaster.traced.unchanged(),
        }
    }

    pub fn forecaster(&self) -> &Forecaster {
        self.forecaster
    }

    pub fn made(&self) -> &[Planned] {
        &self.made
    }

    pub fn extend(&mut self, changes: &[Planned]) -> Result<()> {
        self.made.extend_from_slice(changes);
        self.system = self.forecaster.traced.after(&self.made)?;
        Ok(())
    }

    /// What `change` would do if it came next. A fold is made the way that gains most, unless `how` says which.
    pub fn effect_of(&self, change: &Change, how: Option<How>) -> Result<Effect> {
        let agents = self.forecaster.traced.agents_in(change)?;
        let (with_agents, without) = self.scripts_by_use(&agents);
        let with_agents = self.choose(&with_agents);
        let without = self.choose(&without);
        let effect = |how| {
            let change = change.clone();
            self.effect(Planned { change, how }, &with_agents, &without)
        };
        if !matches!(change, Change::Fold(_)) {
            return effect(None);
        }
        if how.is_some() {
            return effect(how);
        }
        let inline = effect(Some(How::Inline))?;
        let skill = effect(Some(How::Skill))?;
        if skill.shift.gain() > inline.shift.gain() {
            Ok(skill)
        } else {
            Ok(inline)
        }
    }

    /// The scripts in which one of the agents runs, and the others.
    fn scripts_by_use(&self, agents: &[Agent]) -> (Vec<usize>, Vec<usize>) {
        let mut is_used = vec![false; self.forecaster.scripts.len()];
        for index in agents.iter().flat_map(|agent| &self.scripts_of[*agent]) {
            is_used[*index] = true;
        }
        (0..is_used.len()).partition(|index| is_used[*index])
    }

    /// As many of the scripts as one agent's part of the replays allows, weighted to stand for them all.
    fn choose(&self, indexes: &[usize]) -> Vec<Chosen<'a>> {
        let scripts = &self.forecaster.scripts;
        let most = (REPLAYS / self.scripts_of.len()).max(LEAST_REPLAYS);
        let all = indexes.iter().map(|index| &scripts[*index]);
        let mut chosen = Vec::new();
        let mut take = |script, weight| {
            let before = self.forecaster.replay(script, &self.system);
            chosen.push(Chosen {
                script,
                weight,
                before,
            });
        };
        if indexes.len() <= most {
            all.for_each(|script| take(script, script.weight));
            return chosen;
        }
        // Marks at even steps along the summed weights fall on each script in proportion to its weight.
        let step = all.clone().map(|script| script.weight).sum::<f64>() / most as f64;
        let mut passed = step / 2.0;
        for script in all {
            passed += script.weight;
            let marks = (passed / step).floor();
            if marks > 0.0 {
                passed -= marks * step;
                take(script, marks * step);
            }
        }
        chosen
    }

    fn effect(
        &self,
        planned: Planned,
        with_agents: &[Chosen],
        without: &[Chosen],
    ) -> Result<Effect> {
        let forecaster = self.forecaster;
        let changes = [&self.made[..], std::slice::from_ref(&planned)].concat();
        let system = forecaster.traced.after(&changes)?;
        let difference = |chosen: &Chosen| Difference {
            weight: chosen.weight,
            before: chosen.before,
            after: forecaster.replay(chosen.script, &system),
        };
        let differences = Vec::from_iter(with_agents.iter().chain(without).map(difference));

        let extrapolation = forecaster.extrapolation();
        let own_weight: f64 = with_agents.iter().map(|chosen| chosen.weight).sum();
        let mut where_used = differences[..with_agents.len()].to_vec();
        for difference in &mut where_used {
            difference.weight *= extrapolation.total_weight / own_weight;
        }
        let contexts_before = differences.iter().map(|own| own.before.main_context);
        Ok(Effect {
            planned,
            shift: extrapolation.shift(&differences),
            where_used: extrapolation.shift(&where_used),
            hazards: forecaster.hazards(&system, &differences),
            largest_context_before: contexts_before.reduce(f64::max),
        })
    }
}
