//! Each agent's place in the traced system: its model, and who would take over its work.

use foldhash::HashMap;

use super::equipment;
use super::script::{ActionKind, Agent, Script};
use super::system::Traced;
use crate::recording::Recording;
use crate::trace::Traffic;

/// The entry agent with the most runs.
pub fn main_agent(traffic: &Traffic, scripts: &[Script]) -> Option<Agent> {
    let mut runs = vec![0; traffic.agents.len()];
    for run in scripts
        .iter()
        .flat_map(|script| script.turns.iter().flatten())
    {
        runs[run.agent] += 1;
    }
    (0..runs.len())
        .filter(|agent| traffic.is_entry[*agent])
        .max_by_key(|agent| runs[*agent])
}

/// The key that was counted most. Of equals it is the highest, so that no order of reading decides.
fn commonest(counts: &HashMap<usize, usize>) -> Option<usize> {
    let (_, key) = counts.iter().map(|(key, count)| (*count, *key)).max()?;
    Some(key)
}

pub fn traced(
    traffic: &Traffic,
    recordings: &[&Recording],
    scripts: &[Script],
    main: Option<Agent>,
) -> Traced {
    let mut equipment = equipment::of_agents(&traffic.agents, recordings);
    let mut models = vec![HashMap::default(); equipment.len()];
    let mut callers = vec![HashMap::default(); equipment.len()];
    let mut followed = vec![HashMap::default(); equipment.len()];
    for script in scripts {
        for pair in script.turns.iter().flat_map(|runs| runs.windows(2)) {
            *followed[pair[1].agent].entry(pair[0].agent).or_default() += 1;
        }
        for (run, _) in script.runs() {
            for call in &run.calls {
                *models[run.agent].entry(call.model).or_default() += 1;
                for action in &call.actions {
                    if let ActionKind::Delegation(called) = &action.kind
                        && let Some(called) = called.first().filter(|own| own.agent != run.agent)
                    {
                        *callers[called.agent].entry(run.agent).or_default() += 1;
                    }
                }
            }
        }
    }
    for (own, models) in equipment.iter_mut().zip(&models) {
        own.model = commonest(models);
    }
    // A pipeline has no main agent, so a stage folds into the one before it.
    let host = |agent: Agent| {
        let host = commonest(&callers[agent])
            .or(main)
            .or(commonest(&followed[agent]));
        host.filter(|_| !traffic.is_entry[agent])
    };
    Traced {
        names: traffic.agents.clone(),
        host: (0..equipment.len()).map(host).collect(),
        equipment,
        is_entry: traffic.is_entry.clone(),
    }
}
