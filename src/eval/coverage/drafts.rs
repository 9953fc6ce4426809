//! Skeletons of the tasks that would close the gaps. They hold names and cite a trace, never a customer's text.

use serde_json::{Value, json};

use super::report::{ChainCoverage, Coverage, WriteCoverage};
use crate::change::MergedAgent;
use crate::words::{chain, slug};

pub fn drafts(coverage: &Coverage) -> Vec<Value> {
    let gaps = coverage
        .chains
        .iter()
        .filter(|chain| chain.is_gap() && chain.unrun.is_empty());
    let skeleton = |(number, gap): (usize, &ChainCoverage)| {
        let actions: Vec<_> = gap
            .writes
            .iter()
            .map(|name| json!({"name": name, "args": {}}))
            .collect();
        let look_at = gap
            .example_traces
            .first()
            .map(|id| format!(", like trace {id}"))
            .unwrap_or_default();
        let route = chain(&gap.stages);
        let request = format!("TODO: a request of your own that needs {route}{look_at}");
        json!({
            "id": format!("gap-{number}-{}", slug(&gap.agents.join(" "))),
            "draft": true,
            "tags": [MergedAgent::of(&gap.agents).to_string()],
            "agents": gap.agents,
            "turns": [request],
            "checks": {"answer_includes": [], "actions": actions, "only_expected_writes": true},
        })
    };
    let mut drafts: Vec<_> = (1..).zip(gaps.clone()).map(skeleton).collect();
    for write in &coverage.writes {
        let is_drafted = gaps.clone().any(|gap| gap.writes.contains(&write.tool));
        if write.is_gap() && write.unrun.is_empty() && !is_drafted {
            drafts.push(draft_for(write, drafts.len() + 1));
        }
    }
    drafts
}

fn draft_for(write: &WriteCoverage, number: usize) -> Value {
    let WriteCoverage {
        tool,
        example_trace,
        ..
    } = write;
    let actions = [json!({"name": tool, "args": {}})];
    json!({
        "id": format!("gap-{number}-{}", slug(tool)),
        "draft": true,
        "turns": [format!("TODO: a request of your own that needs {tool}, like trace {example_trace}")],
        "checks": {"answer_includes": [], "actions": actions, "only_expected_writes": true},
    })
}
