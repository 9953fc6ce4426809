//! The events that Bedrock's `InvokeAgent` streams. They are a message log: each yields parts of spans, which are
//! merged by id.
//!
//! No id covers a request. Each run of an agent is read as a trace, and its caller's record of the answer holds the
//! same span, which makes the two traces one.

use super::call_keys::Keys;
use super::descriptor::{Advice, Descriptor, Origin};
use super::fields::{map_of, message, required_id, span_time};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, LogHints, Span, flag};
use crate::trace::source::value::node::{Field, Node};

pub static FORMAT: Descriptor = Descriptor {
    advice: Advice {
        content: "Save each event of InvokeAgent whole, with enableTrace on.",
        conversations: "Keep one sessionId for all the turns of a conversation.",
        everything: "Save every event of each InvokeAgent response, with enableTrace on.",
    },
    row_limits: &[],
    is_message_log: true,
    ignores: |event| event.has_any(&["chunk", "returnControl", "files"]),
    ..Descriptor::new("Bedrock Agents", recognises, read)
};

const OPERATION: &str = "gen_ai.operation.name";
const PHASES: [&str; 4] = [
    "orchestrationTrace",
    "routingClassifierTrace",
    "preProcessingTrace",
    "postProcessingTrace",
];
/// The length of the run's id at the start of each step's.
const UUID: usize = 36;
/// The parent of a collaborator's run until its caller's event gives the real one. Without that it is an orphan.
const UNKNOWN_CALLER: &str = "caller";

/// The part of a row that names the agent. The stream wraps it in one more `trace`.
fn unwrapped(row: Node<'_>) -> Node<'_> {
    if row.has("agentId") {
        row
    } else {
        row.get("trace").open()
    }
}

fn recognises(row: Node, _: &Keys) -> bool {
    let event = unwrapped(row);
    event.has("agentId") && event.has("sessionId") && event.has("trace")
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    let row = unwrapped(row);
    let trace = row.get("trace").open();
    if let Some(failure) = trace.find("failureTrace") {
        return sink.span(&Span {
            error: Some(failure.get("failureReason").text()),
            ..Event::of(row, failure)?.run()
        });
    }
    for (kind, body) in trace.any(&PHASES).fields() {
        let body = body.open();
        if !body.has("traceId") {
            continue;
        }
        let event = Event::of(row, body)?;
        sink.span(&event.run())?;
        let part = match *kind {
            "modelInvocationInput" => Some(event.model_request()),
            "modelInvocationOutput" => Some(event.model_reply()),
            "invocationInput" => event.tool_call(),
            "observation" => event.collaborator()?.or_else(|| event.tool_result()),
            _ => None,
        };
        if let Some(part) = part {
            sink.span(&part)?;
        }
    }
    Ok(())
}

/// One event in one step of an agent's run.
struct Event<'a> {
    row: Node<'a>,
    body: Node<'a>,
    run_id: &'a str,
    step_id: &'a str,
    time: Option<i64>,
    /// How many agents wait above this one.
    depth: usize,
}

impl<'a> Event<'a> {
    fn of(row: Node<'a>, body: Node<'a>) -> Result<Self, String> {
        let step_id = required_id(body.get("traceId"))?;
        Ok(Event {
            row,
            body,
            run_id: step_id.get(..UUID).unwrap_or(step_id),
            step_id,
            time: span_time(row, &["eventTime"])?,
            depth: row.get("callerChain").items().len().saturating_sub(1),
        })
    }

    /// A part of a span inside this run.
    fn part(&self, id: &'a str, flags: u16, attributes: Attributes<'a>) -> Span<'a> {
        Span {
            trace: self.run_id,
            id,
            // In a message log, what has no parent belongs to the turn.
            parent: if self.depth == 0 { "" } else { self.run_id },
            start: self.time,
            end: self.time,
            attributes: attributes.done(),
            surroundings: [self.row.fields(), &[]],
            log: LogHints {
                flags: flag::FROM_LOG | flags,
                brief: "",
            },
            ..Span::default()
        }
    }

    fn attributes(&self, operation: &'a str) -> Attributes<'a> {
        Attributes::of(self.row).text(OPERATION, operation)
    }

    /// A part of the run itself.
    fn run(&self) -> Span<'a> {
        let mut name = self.row.get("agentId");
        // Further down, `collaboratorName` still names the first collaborator.
        if self.depth == 1 {
            name = self.row.get("collaboratorName").or(name);
        }
        let attributes = self
            .attributes("invoke_agent")
            .set("gen_ai.agent.name", name)
            .set("output.value", self.body.get("finalResponse").get("text"));
        if self.depth == 0 {
            let attributes = attributes.set("session.id", self.row.get("sessionId"));
            return self.part(self.run_id, flag::OPENS_TURN, attributes);
        }
        Span {
            parent: UNKNOWN_CALLER,
            end: None,
            ..self.part(self.run_id, 0, attributes)
        }
    }

    fn model_request(&self) -> Span<'a> {
        let attributes = self
            .attributes("chat")
            .set("gen_ai.request.model", self.body.get("foundationModel"))
            .set("input.value", self.body.get("text"));
        self.part(self.step_id, 0, attributes)
    }

    fn model_reply(&self) -> Span<'a> {
        let mut reply = self.body.get("rawResponse").get("content");
        if !reply.has_any(&["role", "output"]) {
            reply = message("assistant", reply, reply.null());
        }
        let attributes = self
            .attributes("chat")
            .set("usage", self.body.get("metadata").get("usage"))
            .set("output.value", reply);
        self.part(self.step_id, flag::FINAL_USAGE, attributes)
    }

    fn tool_call(&self) -> Option<Span<'a>> {
        let (name, arguments) = match self.body.get("invocationType").text() {
            "ACTION_GROUP" => {
                let call = self.body.get("actionGroupInvocationInput").open();
                let name = call.any(&["function", "apiPath", "actionGroupName"]);
                (name.text(), action_arguments(call))
            }
            "KNOWLEDGE_BASE" => ("knowledge_base", self.body.get("knowledgeBaseLookupInput")),
            "ACTION_GROUP_CODE_INTERPRETER" => (
                "code_interpreter",
                self.body.get("codeInterpreterInvocationInput"),
            ),
            _ => return None,
        };
        let id = format!("{} {name} {}", self.step_id, arguments.to_json());
        let attributes = self
            .attributes("execute_tool")
            .text("gen_ai.tool.name", name)
            .text("gen_ai.tool.call.id", self.step_id)
            .set("gen_ai.tool.call.arguments", arguments);
        Some(Span {
            end: None,
            ..self.part(self.row.arena.alloc_str(&id), 0, attributes)
        })
    }

    /// A result names its step, and not its call. The assembly pairs the two by their times.
    fn tool_result(&self) -> Option<Span<'a>> {
        let action = self.body.get("actionGroupInvocationOutput").get("text");
        let passages = self
            .body
            .get("knowledgeBaseLookupOutput")
            .get("retrievedReferences");
        let code = self.body.get("codeInterpreterInvocationOutput");
        let result = action
            .or(passages)
            .or(code.any(&["executionOutput", "executionError"]));
        if result.is_null() {
            return None;
        }
        let id = format!(
            "{} {:?} {}",
            self.step_id,
            self.time,
            result.undecoded().unwrap_or_default()
        );
        let attributes = self
            .attributes("tool_result")
            .text("gen_ai.tool.call.id", self.step_id)
            .set("gen_ai.tool.call.result", result);
        Some(self.part(self.row.arena.alloc_str(&id), 0, attributes))
    }

    /// The run of the collaborator whose answer this is.
    fn collaborator(&self) -> Result<Option<Span<'a>>, String> {
        let answer = self.body.get("agentCollaboratorInvocationOutput").open();
        if answer.is_null() {
            return Ok(None);
        }
        let metadata = answer.get("metadata").open();
        let run_id = metadata.get("clientRequestId").text();
        if run_id.is_empty() {
            return Err(
                "a collaborator's answer has no `metadata.clientRequestId`, \
                        which ties it to its run. Save the events with a current AWS SDK"
                    .into(),
            );
        }
        let attributes = self
            .attributes("invoke_agent")
            .set("gen_ai.agent.name", answer.get("agentCollaboratorName"))
            .set("output.value", answer.get("output").get("text"));
        Ok(Some(Span {
            parent: self.run_id,
            start: span_time(metadata, &["startTime"])?,
            ..self.part(run_id, flag::TRUE_NAME, attributes)
        }))
    }
}

/// An action's parameters and the properties of its request body, as one map.
fn action_arguments(call: Node<'_>) -> Node<'_> {
    let mut parameters = call.get("parameters").items().to_vec();
    for (_, properties) in call.get("requestBody").get("content").fields() {
        parameters.extend(properties.items());
    }
    let fields: Vec<Field> = parameters
        .iter()
        .map(|parameter| (parameter.get("name").text(), parameter.get("value")))
        .collect();
    map_of(call, &fields)
}
