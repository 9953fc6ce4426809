//! One line of a transcript, and the parts of spans that can be made from it.

use crate::trace::container::descriptor::{Origin, Sidecar};
use crate::trace::container::fields::span_time;
use crate::trace::container::span::{Attributes, LogHints, Span, flag};
use crate::trace::source::value::node::Node;

/// The keys of the session's id, in a transcript and in a stream.
pub const SESSION: [&str; 2] = ["sessionId", "session_id"];

/// A line, with what all its spans share.
pub struct Line<'a> {
    pub row: Node<'a>,
    pub sidecar: &'a Sidecar<'a>,
    /// The span that this line's calls hang under, which is empty in the main thread.
    pub thread: &'a str,
    session: &'a str,
    time: Option<i64>,
    flags: u16,
}

impl<'a> Line<'a> {
    pub fn of(row: Node<'a>, origin: Origin<'a>) -> Result<Self, String> {
        let mut flags = flag::FROM_LOG;
        let time = if row.has("sessionId") {
            span_time(row, &["timestamp"])?
        } else {
            // Most lines of a stream have no time, so their place in the file orders them all.
            flags |= flag::NO_CLOCK;
            Some(origin.position as i64 + 1)
        };
        let mut thread = row.any(&["parent_tool_use_id", "agentId"]);
        // In the oldest layout a subagent has no id, and each of its lines is a link in a chain.
        if row.get("isSidechain").is_true() {
            thread = thread.or(row.get("uuid"));
        }
        Ok(Line {
            row,
            sidecar: origin.sidecar,
            thread: thread.text(),
            session: row.any(&SESSION).text(),
            time,
            flags,
        })
    }

    /// A part of the span `id`, which starts and ends at this line's time.
    pub fn span(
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

    /// An empty set of attributes.
    pub fn attributes(&self) -> Attributes<'a> {
        Attributes::of(self.row)
    }

    /// The attributes of a run of this agent.
    pub fn agent(&self, name: &'a str) -> Attributes<'a> {
        self.attributes()
            .text("span_kind", "agent")
            .text("agent.name", name)
    }

    /// The main agent's run that this prompt starts.
    pub fn turn(&self, prompt: Node<'a>) -> Span<'a> {
        let id = self.row.any(&["uuid", "session_id"]).text();
        let attributes = self.agent("main").set("input.value", prompt);
        self.span(id, "", flag::OPENS_TURN, attributes)
    }

    /// A mark that the background run `id` has ended. The run ends at its first notification, so
    /// the time is kept as a start, where the least wins.
    pub fn end_of(&self, id: &'a str) -> Span<'a> {
        let own = self.row.arena.alloc_str(&format!("end of {id}"));
        Span {
            end: None,
            ..self.span(own, id, flag::WEAK_PARENT, self.attributes())
        }
    }
}
