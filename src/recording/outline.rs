//! A recording as a tree for a terminal. It shows what customers said, so it is never written to a file.

use serde_json::Value;

use super::conversation::{Recording, Turn};
use super::private::Private;
use super::run::{Run, Via};
use super::step::{ModelStep, Step, ToolKind, ToolStep};
use super::times::Times;
use crate::escape;
use crate::words::{count, one_line, shortened, thousands};

/// The characters of a text or value that a brief outline shows.
const BRIEF_LENGTH: usize = 160;
/// Deeper levels are drawn at this depth, so that the output grows no faster than the recording.
const MOST_INDENTS: usize = 30;

/// How much of each text an outline shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The start of each, on one line.
    Brief,
    /// All of each, and every agent's prompt.
    Full,
}

/// One entry of the tree. Its children are the entries after it that are one level deeper.
struct Entry {
    depth: usize,
    text: String,
}

/// What is left to draw of a turn.
enum Pending<'a> {
    Run(usize),
    Step(&'a Step),
    Result(&'a ToolStep),
}

struct Outliner<'a> {
    recording: &'a Recording,
    detail: Detail,
}

pub fn outline(recording: &Recording, detail: Detail) -> String {
    let outliner = Outliner { recording, detail };
    let mut text = outliner.heading();
    for (number, turn) in (1..).zip(&recording.turns) {
        text += &format!("\nTurn {number}");
        if let Some(trace) = turn.runs.first().map(|run| &run.trace)
            && *trace != recording.id
            && !trace.reveal().is_empty()
        {
            text += &format!(", trace {}", escape::terminal(trace.reveal()));
        }
        text += "\n";
        text += &drawn(&outliner.entries(turn));
    }
    text
}

impl Outliner<'_> {
    fn heading(&self) -> String {
        let recording = self.recording;
        let model_calls = recording.model_steps().map(|(_, step)| step.calls).sum();
        let tool_calls = recording.tool_steps().count() as u64;
        let mut counts = vec![
            count(recording.turns.len() as u64, "turn"),
            count(recording.runs().count() as u64, "agent run"),
        ];
        // A calls file records neither, which does not mean that there were none.
        if model_calls + tool_calls > 0 {
            counts.push(count(model_calls, "recorded model call"));
            counts.push(count(tool_calls, "recorded tool call"));
        }
        let id = escape::terminal(recording.id.reveal());
        format!("Conversation {id}: {}.\n", counts.join(", "))
    }

    fn entries(&self, turn: &Turn) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut add = |depth: usize, text: String| entries.push(Entry { depth, text });
        if let Some(user) = &turn.user {
            add(0, format!("The user says: {}", self.text(user)));
        }
        let mut is_drawn = vec![false; turn.runs.len()];
        let top_level = (0..turn.runs.len()).rev();
        let mut pending: Vec<_> = top_level.map(|run| (0, Pending::Run(run))).collect();
        while let Some((depth, next)) = pending.pop() {
            match next {
                Pending::Run(index) if is_drawn[index] => {}
                Pending::Run(index) => {
                    is_drawn[index] = true;
                    let run = &turn.runs[index];
                    add(depth, run_line(run, turn));
                    if let Some(prompt) = self.prompt_of(run) {
                        add(depth + 1, format!("prompt: {prompt}"));
                    }
                    let steps = run.steps.iter().rev();
                    pending.extend(steps.map(|step| (depth + 1, Pending::Step(step))));
                }
                Pending::Step(Step::Model(step)) => {
                    add(depth, model_line(step));
                    if let Some(said) = self.said_in(step) {
                        add(depth + 1, format!("says: {said}"));
                    }
                }
                Pending::Step(whole @ Step::Tool(step)) => {
                    add(depth, self.tool_line(step));
                    pending.push((depth + 1, Pending::Result(step)));
                    let awaited = whole.awaited_runs().iter().rev();
                    pending.extend(awaited.map(|run| (depth + 1, Pending::Run(*run))));
                }
                Pending::Result(step) => {
                    if let Some(result) = self.value(&step.result) {
                        add(depth, format!("returns: {result}"));
                    }
                }
            }
        }
        if let Some(reply) = &turn.reply {
            add(0, format!("The user is told: {}", self.text(reply)));
        }
        entries
    }

    fn prompt_of(&self, run: &Run) -> Option<String> {
        let prompt = run.model_steps().find_map(|step| step.content.system)?;
        (self.detail == Detail::Full).then(|| self.text(&self.recording.messages[prompt].text))
    }

    fn said_in(&self, step: &ModelStep) -> Option<String> {
        let said = &self.recording.messages[step.content.reply?].text;
        (!said.reveal().trim().is_empty()).then(|| self.text(said))
    }

    fn tool_line(&self, step: &ToolStep) -> String {
        let kind = match step.kind {
            ToolKind::Own => "tool",
            ToolKind::Delegation => "delegation",
            ToolKind::Handoff => "handoff",
        };
        let mut line = format!("{kind} {}", escape::terminal(&step.name));
        if let Some(arguments) = self.value(&step.arguments) {
            line += &format!(" {arguments}");
        }
        line.trim_end().to_owned() + &ending(step.times, step.failed)
    }

    fn text(&self, text: &Private<String>) -> String {
        self.shown(text.reveal(), text.is_cut())
    }

    fn value(&self, value: &Private<Value>) -> Option<String> {
        match value.reveal() {
            Value::Null => None,
            Value::String(text) => Some(self.shown(text, value.is_cut())),
            other => Some(self.shown(&other.to_string(), value.is_cut())),
        }
    }

    fn shown(&self, text: &str, is_cut: bool) -> String {
        let shown = match self.detail {
            Detail::Brief => escape::terminal(&shortened(&one_line(text), BRIEF_LENGTH)),
            Detail::Full => escape::terminal_lines(text.trim()),
        };
        if is_cut {
            shown + " [cut short]"
        } else {
            shown
        }
    }
}

fn name_of(run: &Run) -> String {
    escape::terminal(run.agent.as_deref().unwrap_or("outside any agent"))
}

fn run_line(run: &Run, turn: &Turn) -> String {
    let origin = match (
        run.via,
        run.caller.map(|caller| name_of(&turn.runs[caller])),
    ) {
        (Via::Handoff, Some(caller)) => format!(", handed over by {caller}"),
        (_, Some(caller)) => format!(", called by {caller}"),
        (_, None) => String::new(),
    };
    format!("{}{origin}{}", name_of(run), ending(run.times, run.failed))
}

fn model_line(step: &ModelStep) -> String {
    let mut line = match (step.calls, &step.model) {
        (0, _) => "in all".to_owned(),
        (_, Some(model)) => format!("model {}", escape::terminal(model)),
        (_, None) => "model".to_owned(),
    };
    let known = |tokens: Option<u64>| tokens.map_or("unknown".to_owned(), thousands);
    line += &format!(": {} tokens in", known(step.tokens.input()));
    let cached = [
        (step.tokens.cache_read, "read from"),
        (step.tokens.cache_write, "written to"),
    ];
    for (tokens, how) in cached {
        if let Some(tokens @ 1..) = tokens {
            line += &format!(", {} {how} the cache", thousands(tokens));
        }
    }
    line += &format!(", {} out", known(step.tokens.output));
    if step.content.hit_token_limit {
        line += ", stopped at the token limit";
    }
    if step.content.is_cut {
        line += ", content cut short";
    }
    line + &ending(step.times, step.failed)
}

fn ending(times: Option<Times>, failed: bool) -> String {
    let seconds = times.map(|times| format!("{:.2} s", times.seconds()));
    match (seconds, failed) {
        (Some(seconds), true) => format!(" (failed after {seconds})"),
        (Some(seconds), false) => format!(" ({seconds})"),
        (None, true) => " (failed)".to_owned(),
        (None, false) => String::new(),
    }
}

/// Joins the entries with branches. It goes from the last to the first, as a branch shows whether a sibling follows.
fn drawn(entries: &[Entry]) -> String {
    let rail = |goes_on: bool| if goes_on { "│  " } else { "   " };
    let mut sibling_follows = Vec::new();
    let mut lines = Vec::new();
    for entry in entries.iter().rev() {
        let depth = entry.depth.min(MOST_INDENTS);
        sibling_follows.resize(depth + 1, false);
        let indent: String = sibling_follows[..depth].iter().copied().map(rail).collect();
        let goes_on = sibling_follows[depth];
        let branch = if goes_on { "├─ " } else { "└─ " };
        let new_line = format!("\n{indent}{}", rail(goes_on));
        lines.push(format!(
            "{indent}{branch}{}\n",
            entry.text.replace('\n', &new_line)
        ));
        sibling_follows[depth] = true;
    }
    lines.into_iter().rev().collect()
}
