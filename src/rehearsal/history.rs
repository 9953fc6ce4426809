//! The earlier turns of a case, as a system would have held them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::cases::Case;
use super::rebuild::declared_name;
use crate::agent::HANDED_OVER;
use crate::agent::model::{Call, Message, Reply, ToolResult};
use crate::agent::system::{Returns, System, fill_slots};
use crate::observed::calls::result_text;
use crate::observed::turns::{holders, opening, reply_in};
use crate::recording::{Run, Speaker, Step, ToolKind, ToolStep, Turn, Via};
use crate::scaffold::contract::tool_name;
use crate::words::slug;

/// Where a case starts.
pub struct Start {
    pub earlier: Vec<Message>,
    /// The agent that takes the user's message.
    pub holder: String,
}

/// A tool call with its result.
struct Exchanged {
    tool: String,
    arguments: Value,
    result: String,
    is_error: bool,
}

struct Writer<'a> {
    system: &'a System,
    /// The agent that each folded one's work went to.
    hosts: &'a BTreeMap<String, String>,
    context: &'a Map<String, Value>,
    messages: Vec<Message>,
    loaded_skills: BTreeSet<String>,
    calls: usize,
}

/// Whether the last turn began with more input than the one before ended with. Some apps record only the new message
/// of a call, and then its tokens show that it had a history.
fn input_has_grown(turns: &[Turn]) -> bool {
    let [.., before, last] = turns else {
        return false;
    };
    let inputs = |turn: &Turn| {
        let facing = turn
            .runs
            .iter()
            .filter(|run| run.agent.is_some() && run.via != Via::Tool);
        Vec::from_iter(
            facing
                .flat_map(Run::model_steps)
                .filter_map(|step| step.tokens.input()),
        )
    };
    let (earlier, now) = (inputs(before), inputs(last));
    earlier
        .last()
        .zip(now.first())
        .is_some_and(|(earlier, now)| now > earlier)
}

pub fn start_of(
    case: &Case,
    system: &System,
    hosts: &BTreeMap<String, String>,
    context: &Map<String, Value>,
) -> Start {
    let turns = &case.recording.turns;
    let mut writer = Writer {
        system,
        hosts,
        context,
        messages: Vec::new(),
        loaded_skills: BTreeSet::new(),
        calls: 0,
    };
    // Apps differ in what they keep between turns, and the recording shows it.
    let sent = opening(&turns[case.turn], case.recording);
    let keeps_turns = sent.len() != 1 || input_has_grown(&turns[..=case.turn]);
    let had_calls = turns[..case.turn]
        .iter()
        .flat_map(|turn| &turn.runs)
        .any(|run| run.tool_steps().next().is_some());
    let keeps_calls = sent.len() <= 1
        || !had_calls
        || sent.iter().any(|message| message.speaker == Speaker::Tool);
    if keeps_turns {
        writer.add_what_came_before(&opening(&turns[0], case.recording));
        for (index, turn) in turns[..case.turn].iter().enumerate() {
            writer.add_turn(turn, keeps_calls);
            writer.say(&reply_in(case.recording, index).unwrap_or_default());
        }
    }
    let first = turns[case.turn].runs.iter().find(|run| run.agent.is_some());
    let holder = first.map(|run| writer.agent_for(run)).unwrap_or_default();
    Start {
        earlier: writer.messages,
        holder,
    }
}

impl Writer<'_> {
    /// The agent that does a recorded run's work in this system.
    fn agent_for(&self, run: &Run) -> String {
        let mut name = declared_name(run.agent.as_deref().unwrap_or_default());
        for _ in 0..self.hosts.len() {
            match self.hosts.get(&name) {
                Some(host) => name = host.clone(),
                None => break,
            }
        }
        self.system
            .successor_of(&name)
            .unwrap_or(&self.system.declaration().main)
            .into()
    }

    fn say(&mut self, text: &str) {
        self.messages.push(Message::Assistant(Reply {
            text: text.into(),
            ..Reply::default()
        }));
    }

    /// The words that a conversation had before its first traced turn.
    fn add_what_came_before(&mut self, sent: &[&crate::recording::Message]) {
        let latest = sent
            .iter()
            .rposition(|message| message.speaker == Speaker::User);
        for message in &sent[..latest.unwrap_or(0)] {
            match (message.speaker, message.text.reveal()) {
                (_, text) if text.is_empty() => {}
                (Speaker::User, text) => self.messages.push(Message::User(text.clone())),
                (Speaker::Assistant, text) => self.say(text),
                _ => {}
            }
        }
    }

    /// A turn, up to its reply.
    fn add_turn(&mut self, turn: &Turn, keeps_calls: bool) {
        self.messages.extend(
            turn.user
                .iter()
                .map(|user| Message::User(user.reveal().clone())),
        );
        for run in holders(turn).filter(|_| keeps_calls) {
            if !self.hides_calls(run) {
                self.add_run(run, turn);
            }
        }
    }

    /// An agent keeps its calls to itself once it is a tool, or where only its answer goes back to the main agent.
    fn hides_calls(&self, run: &Run) -> bool {
        let declaration = self.system.declaration();
        let agent = self.agent_for(run);
        let only_answers =
            declaration.returns == Some(Returns::Answer) && agent != declaration.main;
        only_answers || declaration.shared_history && !declaration.is_peer(&agent)
    }

    /// A run's tool calls, reply by reply. Those of a run that it now does itself are among them.
    fn add_run(&mut self, run: &Run, turn: &Turn) {
        let own = self.agent_for(run);
        self.load_skill_of(run, &own);
        for steps in run.steps.split(|step| matches!(step, Step::Model(_))) {
            let mut kept = Vec::new();
            let mut taken_in = Vec::new();
            for step in steps.iter().filter_map(Step::as_tool) {
                match step
                    .started
                    .first()
                    .map(|index| &turn.runs[*index])
                    .filter(|called| called.agent.is_some())
                {
                    Some(called) if self.agent_for(called) != own => {
                        kept.push(self.routed(step, called))
                    }
                    Some(called) if step.kind == ToolKind::Delegation => taken_in.push(called),
                    Some(_) => {}
                    None => kept.push(as_recorded(step)),
                }
            }
            self.add_calls(kept);
            for called in taken_in {
                self.add_run(called, turn);
            }
        }
    }

    fn load_skill_of(&mut self, run: &Run, own: &str) {
        let name = slug(run.agent.as_deref().unwrap_or_default());
        let skill = self
            .system
            .skills_of(own)
            .iter()
            .find(|skill| skill.name == name);
        if let Some(skill) = skill
            && self.loaded_skills.insert(name)
        {
            self.add_calls(vec![Exchanged {
                tool: "load_skill".into(),
                arguments: json!({"name": skill.name}),
                result: fill_slots(&skill.body, self.system.declaration(), self.context),
                is_error: false,
            }]);
        }
    }

    /// A recorded route, as the one that now reaches whoever does `called`'s work.
    fn routed(&self, step: &ToolStep, called: &Run) -> Exchanged {
        let declaration = self.system.declaration();
        let agent = self.agent_for(called);
        let mut call = as_recorded(step);
        if step.kind == ToolKind::Handoff {
            call.result = HANDED_OVER.into();
        }
        match &declaration.agents[&agent].route {
            Some(route) => {
                call.tool = route.tool.clone();
                if let Some(pick) = &route.pick {
                    call.arguments[&pick.argument] = json!(pick.value);
                }
            }
            None if declaration.is_peer(&agent) => call.tool = format!("transfer_to_{agent}"),
            None => call.tool = format!("ask_{agent}"),
        }
        call
    }

    fn add_calls(&mut self, made: Vec<Exchanged>) {
        let mut calls = Vec::new();
        let mut results = Vec::new();
        for Exchanged {
            tool,
            arguments,
            result,
            is_error,
        } in made
        {
            self.calls += 1;
            let id = format!("call_{}", self.calls);
            calls.push(Call {
                id: id.clone(),
                name: tool,
                arguments: Ok(arguments),
            });
            results.push(ToolResult {
                id,
                text: result,
                is_error,
            });
        }
        if !calls.is_empty() {
            self.messages.push(Message::Assistant(Reply {
                calls,
                ..Reply::default()
            }));
            self.messages.push(Message::Results(results));
        }
    }
}

fn as_recorded(step: &ToolStep) -> Exchanged {
    let arguments = step.arguments.reveal().as_object().cloned();
    Exchanged {
        tool: tool_name(&step.name),
        arguments: arguments.unwrap_or_default().into(),
        result: result_text(step).unwrap_or_default(),
        is_error: step.failed,
    }
}
