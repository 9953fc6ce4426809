//! The earlier views of a run's content, made from its recording for the readers that have not moved to it.
#![allow(missing_docs)]

use serde_json::Value;

use super::{LiveReader, LiveSpan, RunRecord, Sample, Traffic};
use crate::recording::{ModelStep, Recording, Speaker, ToolDefinition, ToolKind, ToolStep};

#[derive(Clone, Default)]
pub struct Content {
    pub system: String,
    pub prompts: Vec<String>,
    pub offered: Vec<ToolDefinition>,
    pub reply: Option<String>,
    pub calls_tools: bool,
    pub cut_off: bool,
    pub tool: String,
    pub arguments: Value,
    pub result: Value,
    pub partial: bool,
}
#[derive(Clone)]
pub struct ToolUse {
    pub start: i64,
    pub failed: bool,
    pub reaches_agent: bool,
    pub content: Content,
}
#[derive(Default)]
pub struct RunContent {
    pub brief: Value,
    pub offered: Vec<ToolDefinition>,
    pub model_calls: Vec<Content>,
    pub tools: Vec<ToolUse>,
}
impl RunContent {
    pub fn definitions(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.offered.iter()
    }
}
#[derive(Default)]
pub struct Replay {
    pub runs: Vec<LiveRun>,
    pub tools: Vec<(Option<String>, ToolUse)>,
}
pub struct LiveRun {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub counts: RunRecord,
}

fn tool(step: &ToolStep) -> ToolUse {
    let content = Content {
        tool: step.name.clone(),
        arguments: step.arguments.reveal().clone(),
        result: step.result.reveal().clone(),
        partial: step.arguments.is_cut() || step.result.is_cut(),
        ..Content::default()
    };
    ToolUse {
        start: step.times.map_or(0, |times| times.start),
        failed: step.failed,
        reaches_agent: step.kind != ToolKind::Own,
        content,
    }
}
fn call(step: &ModelStep, recording: &Recording) -> Content {
    let text = |id| recording.messages[id].text.reveal().clone();
    let mut users = step
        .content
        .history
        .iter()
        .copied()
        .filter(|id| recording.messages[*id].speaker == Speaker::User)
        .map(text)
        .filter(|text| !text.is_empty());
    Content {
        system: step.content.system.map(text).unwrap_or_default(),
        prompts: users.next().into_iter().chain(users.next_back()).collect(),
        offered: step
            .content
            .tools
            .iter()
            .map(|id| recording.tools[*id].clone())
            .collect(),
        reply: step.content.reply.map(text),
        calls_tools: step
            .content
            .reply
            .is_some_and(|id| !recording.messages[id].calls.is_empty()),
        cut_off: step.content.hit_token_limit,
        partial: step.content.is_cut,
        ..Content::default()
    }
}
pub fn fill(sample: &mut Sample, traffic: &Traffic) {
    let mut old = foldhash::HashMap::default();
    for (hash, recording) in &sample.recordings {
        for (record, run) in sample.runs(traffic, *hash) {
            old.insert(
                (record.trace, record.span),
                RunContent {
                    brief: run.brief.reveal().clone(),
                    offered: run
                        .offered
                        .iter()
                        .map(|id| recording.tools[*id].clone())
                        .collect(),
                    model_calls: run
                        .model_steps()
                        .filter(|step| step.calls > 0)
                        .map(|step| call(step, recording))
                        .collect(),
                    tools: run.tool_steps().map(tool).collect(),
                },
            );
        }
    }
    sample.old = old;
}
impl Sample {
    pub fn content(&self, run: &RunRecord) -> Option<&RunContent> {
        self.old.get(&(run.trace, run.span))
    }
}
impl LiveReader {
    pub fn replay(&self, spans: Vec<LiveSpan>) -> Replay {
        let recording = self.recording(spans, &[0]);
        let mut replay = Replay::default();
        for run in recording.runs() {
            let mut counts = RunRecord::default();
            counts.start = run.times.map_or(0, |times| times.start);
            counts.model_calls = run.model_steps().map(|step| step.calls as u32).sum();
            counts.input_tokens = run
                .model_steps()
                .filter_map(|step| step.tokens.input())
                .reduce(|a, b| a + b);
            counts.output_tokens = run
                .model_steps()
                .filter_map(|step| step.tokens.output)
                .reduce(|a, b| a + b);
            counts.cached_tokens = run
                .model_steps()
                .filter_map(|step| step.tokens.cache_read)
                .sum();
            replay.runs.push(LiveRun {
                agent: run.agent.clone(),
                model: run.model_steps().find_map(|step| step.model.clone()),
                counts,
            });
            replay.tools.extend(
                run.tool_steps()
                    .filter(|step| step.kind != ToolKind::Handoff)
                    .map(|step| (run.agent.clone(), tool(step))),
            );
        }
        replay.tools.sort_by_key(|(_, tool)| tool.start);
        replay
    }
}
