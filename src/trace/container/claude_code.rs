//! Claude Code transcripts and stream-json. These are message logs: each line yields parts of spans,
//! which are merged by id, so no line depends on another.

use serde::Deserialize;

use super::{File, Outcome, Sink, span_time};
use crate::trace::container::span::{Attributes, LogHints, Span, flag};
use crate::trace::source::value::node::Node;

const SESSION: [&str; 2] = ["sessionId", "session_id"];

/// `agent-<id>.meta.json`, beside a subagent's transcript.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    #[serde(default)]
    agent_type: String,
    #[serde(default)]
    tool_use_id: String,
}

pub fn recognises(row: Node) -> bool {
    let is_bookkeeping = || {
        matches!(row.get("type").text(), "summary" | "file-history-snapshot")
            && (row.has("leafUuid") || row.has("snapshot"))
    };
    let has_log_keys = || {
        row.has("sessionId")
            || row.has("uuid")
            || row.has("subtype")
            || row.has("parent_tool_use_id")
    };
    row.has("type")
        && !row.has("trace_id")
        && !row.has("traceId")
        && ((SESSION.iter().any(|key| row.has(key)) && has_log_keys()) || is_bookkeeping())
}

struct Line<'a> {
    row: Node<'a>,
    session: &'a str,
    time: Option<i64>,
    flags: u16,
    /// The span that this line's calls hang under. Empty in the main thread.
    thread: &'a str,
}

pub fn read<'a>(row: Node<'a>, position: u64, file: &'a File, sink: &mut impl Sink) -> Outcome {
    let kind = row.get("type").text();
    let line = Line::of(row, position)?;
    let message = row.get("message").open();
    let content = message.get("content").open();
    match (kind, row.get("subtype").text()) {
        ("system", "init") => {
            sink.project(row.get("cwd").text());
            sink.span(&line.turn(content))
        }
        ("system", "task_notification") => sink.span(&line.finished(row.get("tool_use_id").text())),
        ("queue-operation" | "attachment", _) => {
            line.read_notifications(row.any(&["content", "attachment"]), sink)
        }
        ("assistant", _) => {
            line.read_thread("", file, sink)?;
            line.read_reply(message, content, sink)
        }
        ("user", _) => {
            let results = content
                .items()
                .iter()
                .filter(|block| block.get("type").text() == "tool_result");
            if results.clone().next().is_none() {
                return line.read_prompt(content, file, sink);
            }
            line.read_thread("", file, sink)?;
            results
                .into_iter()
                .try_for_each(|result| line.read_result(*result, sink))
        }
        // In the oldest layout every kind of line is a link in a subagent's chain.
        _ if row.has("uuid") && !row.has("agentId") => line.read_thread("", file, sink),
        _ => Ok(()),
    }
}

fn text_of(content: Node<'_>) -> &str {
    content
        .items()
        .iter()
        .map(|block| block.get("text"))
        .fold(
            content.with(crate::trace::source::value::node::Value::Null),
            Node::or,
        )
        .or(content)
        .text()
}

fn tagged<'a>(text: &'a str, open: &str) -> Option<&'a str> {
    text.split_once(open)?.1.split(['<', '\n', ' ']).next()
}

impl<'a> Line<'a> {
    fn of(row: Node<'a>, position: u64) -> Result<Self, String> {
        // Most lines of a stream have no time, so their place in the file orders them all.
        let (time, flags) = match row.has("sessionId") {
            true => (span_time(row, &["timestamp"])?, flag::FROM_LOG),
            false => (Some(position as i64 + 1), flag::FROM_LOG | flag::NO_CLOCK),
        };
        let in_old_chain = row.get("isSidechain").is_true().then(|| row.get("uuid"));
        let thread = row.any(&["parent_tool_use_id", "agentId"]);
        Ok(Line {
            row,
            session: row.any(&SESSION).text(),
            time,
            flags,
            thread: in_old_chain.map_or(thread, |own| thread.or(own)).text(),
        })
    }

    fn span(
        &self,
        id: &'a str,
        parent: &'a str,
        flags: u16,
        attributes: Attributes<'a>,
    ) -> Span<'a> {
        Span {
            trace: self.session,
            id,
            parent,
            start: self.time,
            end: self.time,
            attributes: attributes.set("session.id", self.row.any(&SESSION)).done(),
            surroundings: [self.row.fields(), &[]],
            log: LogHints {
                flags: self.flags | flags,
                brief: "",
            },
            ..Span::default()
        }
    }

    fn bare(&self) -> Attributes<'a> {
        Attributes::of(self.row)
    }

    fn agent(&self, name: &'a str) -> Attributes<'a> {
        self.bare()
            .text("span_kind", "agent")
            .text("agent.name", name)
    }

    fn turn(&self, prompt: Node<'a>) -> Span<'a> {
        let id = self.row.any(&["uuid", "session_id"]).text();
        self.span(
            id,
            "",
            flag::OPENS_TURN,
            self.agent("main").set("input.value", prompt),
        )
    }

    /// A background run ends at its first notification, so the time is kept as a start, where the least wins.
    fn finished(&self, id: &'a str) -> Span<'a> {
        let own = self.row.arena.alloc_str(&format!("end of {id}"));
        Span {
            end: None,
            ..self.span(own, id, flag::WEAK_PARENT, self.bare())
        }
    }

    fn read_notifications(&self, content: Node<'a>, sink: &mut impl Sink) -> Outcome {
        if !content
            .undecoded()
            .is_none_or(|text| text.contains("task-notification"))
        {
            return Ok(());
        }
        let text = Some(text_of(content))
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| text_of(content.any(&["prompt", "content"])));
        let ids = text
            .split("<task-notification>")
            .skip(1)
            .filter_map(|note| tagged(note, "<tool-use-id>").or(tagged(note, "<task-id>")));
        ids.into_iter()
            .try_for_each(|id| sink.span(&self.finished(id)))
    }

    fn read_prompt(&self, content: Node<'a>, file: &'a File, sink: &mut impl Sink) -> Outcome {
        let text = text_of(content);
        self.read_thread(text, file, sink)?;
        if text.contains("<task-notification>") {
            return self.read_notifications(content, sink);
        }
        let is_typed = !["isMeta", "isCompactSummary", "isSynthetic"]
            .iter()
            .any(|key| self.row.get(key).is_true());
        if self.thread.is_empty() && is_typed {
            sink.project(self.row.get("cwd").text());
            sink.span(&self.turn(content))?;
        }
        Ok(())
    }

    /// The part of a subagent's thread that this line shows.
    fn read_thread(&self, prompt: &'a str, file: &'a File, sink: &mut impl Sink) -> Outcome {
        if self.thread.is_empty() || self.row.has("parent_tool_use_id") {
            return Ok(());
        }
        let earlier = self.row.get("parentUuid").text();
        if !self.row.has("agentId") && !earlier.is_empty() {
            return sink.span(&self.span(self.thread, earlier, 0, self.bare()));
        }
        let sidecar = file.sidecar.get_or_init(|| {
            serde_json::from_slice(&std::fs::read(file.path.with_extension("meta.json")).ok()?).ok()
        });
        let (kind, call) = sidecar.as_ref().map_or(("", ""), |sidecar| {
            (&*sidecar.agent_type, &*sidecar.tool_use_id)
        });
        if !kind.is_empty() && !prompt.is_empty() {
            let named = if call.is_empty() { self.thread } else { call };
            sink.span(&self.span(named, "", flag::TRUE_NAME, self.agent(kind)))?;
        }
        let mut thread = self.span(self.thread, call, flag::OPENS_THREAD, self.bare());
        thread.log.brief = if earlier.is_empty() { prompt } else { "" };
        sink.span(&thread)
    }

    fn read_reply(&self, message: Node<'a>, content: Node<'a>, sink: &mut impl Sink) -> Outcome {
        let model = message.get("model");
        if model.text() != "<synthetic>" {
            let stop = message.get("stop_reason");
            let attributes = self
                .bare()
                .text("span_kind", "llm")
                .set("llm.model_name", model)
                .set("usage", message.get("usage"));
            let attributes = attributes
                .set("output.value", message)
                .set("llm.finish_reason", stop);
            let id = message.get("id").or(self.row.get("uuid")).text();
            sink.span(&self.span(
                id,
                self.thread,
                if stop.is_null() { 0 } else { flag::FINAL_USAGE },
                attributes,
            ))?;
        }
        for call in content
            .items()
            .iter()
            .filter(|block| block.get("type").text() == "tool_use")
        {
            let (name, input) = (call.get("name").text(), call.get("input"));
            let spawns = matches!(name, "Task" | "Agent");
            let attributes = match spawns {
                true => self.agent(
                    Some(input.get("subagent_type").text())
                        .filter(|kind| !kind.is_empty())
                        .unwrap_or("general-purpose"),
                ),
                false => self.bare().text("span_kind", "tool"),
            };
            let mut span = Span {
                name,
                end: None,
                ..self.span(
                    call.get("id").text(),
                    self.thread,
                    0,
                    attributes.set("input.value", input),
                )
            };
            span.log.brief = if spawns {
                input.get("prompt").text()
            } else {
                ""
            };
            sink.span(&span)?;
        }
        Ok(())
    }

    fn read_result(&self, result: Node<'a>, sink: &mut impl Sink) -> Outcome {
        let (call, output) = (result.get("tool_use_id").text(), result.get("content"));
        let mentions = |words: &str| {
            output.undecoded().is_some_and(|raw| {
                raw.get(..raw.floor_char_boundary(200))
                    .is_some_and(|start| start.contains(words))
            })
        };
        let summary = self.row.any(&["toolUseResult", "tool_use_result"]);
        let names_agent = summary
            .undecoded()
            .is_some_and(|raw| raw.contains("\"agentId\""));
        let summary = if names_agent {
            summary.open()
        } else {
            summary.with(crate::trace::source::value::node::Value::Null)
        };
        let in_background =
            summary.get("status").text() == "async_launched" || mentions("Async agent launched");
        let failed = result.get("is_error").is_true();
        let refusals = [
            "InputValidationError",
            "Agent type '",
            "doesn't want to proceed",
            "Permission to use",
        ];
        let flags = if failed && refusals.into_iter().any(mentions) {
            flag::REFUSED
        } else {
            0
        };
        let span = self.span(
            call,
            self.thread,
            flags,
            self.bare().set("output.value", output),
        );
        sink.span(&Span {
            start: None,
            end: span.end.filter(|_| !in_background),
            error: failed.then_some(""),
            ..span
        })?;
        let announced = in_background
            .then(|| tagged(text_of(output), "agentId: "))
            .flatten();
        match Some(summary.get("agentId").text())
            .filter(|id| !id.is_empty())
            .or(announced)
        {
            Some(agent) => sink.span(&Span {
                start: None,
                end: None,
                ..self.span(agent, call, flag::OPENS_THREAD, self.bare())
            }),
            None => Ok(()),
        }
    }
}
