//! Turns the spans and calls of one piece into fixed-size records.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use super::guardrail;
use super::inference::{Printed, Printer};
use super::message_log::DEFAULT_NAMES;
use super::record::{
    CallName, CallRecord, Count, Interner, Link, LinkKind, NO_NAME, Name, SpanRecord, hash, hash_id,
};
use crate::trace::ReadOptions;
use crate::trace::container::span::{Span, flag};
use crate::trace::container::{CallRow, ReadResult, Sink};
use crate::trace::source::time::UNKNOWN;
use crate::trace::source::value::node::Value;
use crate::trace::source::{Unpacked, limits};
use crate::trace::vocabulary::{ContentReader, Meaning, Role, Slots};

/// Reports cite the conversations with the lowest hashes. Keeping the ids below this one spares a large calls file its
/// second reading.
const LOW_HASH: u64 = u64::MAX / 64;

/// What the threads that read share.
pub struct Shared {
    pub options: ReadOptions,
    pub span_names: Interner,
    pub call_names: Interner,
    pub printer: Printer,
    pub unpacked: Unpacked,
    /// Some span has been seen to name an agent.
    has_named_agent: AtomicBool,
}

impl Shared {
    pub fn new(options: &ReadOptions) -> Self {
        let shared = Shared {
            options: options.clone(),
            span_names: Interner::default(),
            call_names: Interner::default(),
            printer: Printer::default(),
            unpacked: Unpacked::default(),
            has_named_agent: AtomicBool::new(false),
        };
        for name in DEFAULT_NAMES {
            shared.span_names.number(name);
        }
        shared
    }

    /// The number of a name as it was written. Inference works from these, so that an alias renames what it finds.
    pub fn number_as_written(&self, name: &str) -> Name {
        self.span_names.number(shortened(name))
    }

    /// The number of a name, or of the name that the user has it counted under.
    pub fn number(&self, name: &str) -> Name {
        self.span_names.number(self.options.alias(shortened(name)))
    }
}

/// A time as the file wrote it, which `coupling` repeats.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WrittenTime {
    pub time: i64,
    /// A whole number is kept as one, since nearly every row of a log is the latest so far.
    pub integer: Option<i64>,
    pub text: String,
    pub is_number: bool,
}

/// When to keep the prints of model calls, from which agents can be inferred. They cost reading every message.
#[derive(Clone, Copy, PartialEq)]
pub enum Printing {
    Never,
    /// Until a span names an agent, after which they will probably not be needed.
    WhileNoAgentIsNamed,
    Always,
}

/// The prints of one piece's model calls.
#[derive(Default)]
pub struct Prints {
    pub list: Vec<Printed>,
    /// Some calls were passed over.
    pub is_partial: bool,
}

/// What one piece of a file held.
#[derive(Default)]
pub struct Records {
    pub calls: Vec<CallRecord>,
    pub spans: Vec<SpanRecord>,
    pub prints: Prints,
    /// The ids of the calls' traces and conversations that are likely to be cited.
    pub low_ids: Vec<Box<str>>,
    pub earliest: Option<WrittenTime>,
    pub latest: Option<WrittenTime>,
    pub projects: BTreeSet<String>,
    /// Whether the last of its API pages says that another follows. `None` if it has no pages.
    pub has_next_page: Option<bool>,
    /// The `--exclude` names that a call had.
    pub excluded: BTreeSet<String>,
}

/// The sink of the first pass, which keeps a record of each span and call.
pub struct Collector<'a> {
    shared: &'a Shared,
    pub records: Records,
    printing: Printing,
    contents: ContentReader,
    /// Saves taking the shared lock for each record.
    span_names: HashMap<Box<str>, Name>,
    call_names: HashMap<Box<str>, Option<CallName>>,
    pub past_limit: Option<String>,
}

impl<'a> Collector<'a> {
    pub fn new(shared: &'a Shared, printing: Printing) -> Self {
        Collector {
            shared,
            printing,
            contents: ContentReader::new(&shared.options.vocabularies),
            records: Records::default(),
            span_names: HashMap::default(),
            call_names: HashMap::default(),
            past_limit: None,
        }
    }

    #[inline]
    fn span_name(&mut self, name: &str) -> Name {
        if name.is_empty() {
            return NO_NAME;
        }
        if let Some(known) = self.span_names.get(name) {
            return *known;
        }
        let number = self.shared.number(name);
        self.span_names.insert(name.into(), number);
        number
    }

    /// `None` for an agent that is excluded.
    #[inline]
    fn call_name(&mut self, name: &str) -> Option<CallName> {
        self.call_names
            .get(name)
            .copied()
            .unwrap_or_else(|| self.new_call_name(name))
    }

    #[cold]
    fn new_call_name(&mut self, name: &str) -> Option<CallName> {
        let Shared {
            options,
            call_names,
            ..
        } = self.shared;
        let alias = options.alias(shortened(name));
        let excluded = options.exclude.iter().find(|excluded| {
            excluded.eq_ignore_ascii_case(name) || excluded.eq_ignore_ascii_case(alias)
        });
        self.records.excluded.extend(excluded.cloned());
        let number = excluded.is_none().then(|| call_names.number(alias));
        if number.is_some_and(|number| number as usize > limits::AGENTS) {
            self.past_limit = Some(limits::too_many_agents());
        }
        *self
            .call_names
            .entry(name.into())
            .or_insert(number.map(|number| number as CallName))
    }

    /// The record of a span, and the text of its conversation id.
    pub fn record_of<'s>(&mut self, span: &Span<'s>) -> Result<(SpanRecord, &'s str), String> {
        if span.trace.is_empty() {
            return Err("a span has no trace id. Export it again with ids".into());
        }
        let options = &self.shared.options;
        let slots = Slots::of(span, span.attributes, &options.vocabularies);
        let mut meaning = Meaning::of(span, &slots);
        let places = [span.attributes, span.surroundings[0], span.surroundings[1]];
        let conversation = match options.conversation_key {
            Some(_) => options.conversation_in(&places).unwrap_or(""),
            None => meaning.conversation,
        };
        let mut flags = span.log.flags;
        if let Some(agent) = options.agent_in(&places) {
            meaning.name_agent(agent);
        }
        flags |= meaning.flags;
        if meaning.failed && !guardrail::stopped_run(span, meaning.role) {
            flags |= flag::FAILED;
        }
        if span.lost_attributes {
            flags |= flag::LOST_ATTRIBUTES;
        }
        let record = SpanRecord {
            trace: hash_id(span.trace),
            id: hash_id(span.id),
            parent: hash_id(span.parent),
            start: span.start.unwrap_or(UNKNOWN),
            end: span.end.unwrap_or(UNKNOWN),
            link: link_of(span, conversation),
            input: Count::of(meaning.usage.input),
            output: Count::of(meaning.usage.output),
            cache_read: Count::of(meaning.usage.cache_read),
            cache_write: Count::of(meaning.usage.cache_write),
            filters_met: options.filters_met(&places),
            name: self.span_name(meaning.name),
            model: self.span_name(meaning.model),
            flags,
            role: meaning.role,
            label: match meaning.role {
                Role::Model => hash(span.name) as u16,
                _ => 0,
            },
        };
        Ok((record, conversation))
    }

    fn add_print(&mut self, span: &Span, record: &SpanRecord) {
        let shared = self.shared;
        let is_wanted = match self.printing {
            Printing::Never => false,
            Printing::WhileNoAgentIsNamed => !shared.has_named_agent.load(Relaxed),
            Printing::Always => true,
        };
        if !is_wanted {
            self.records.prints.is_partial = true;
            return;
        }
        let content = self.contents.read(span, Role::Model);
        let print = shared
            .printer
            .print(record, &content, |name| shared.number_as_written(name));
        self.records.prints.list.extend(print);
    }

    pub fn conversation_of<'s>(&self, call: &CallRow<'s>) -> &'s str {
        match self.shared.options.conversation_key {
            Some(_) => self
                .shared
                .options
                .conversation_in(&[call.row])
                .unwrap_or(""),
            None => call.conversation,
        }
    }
}

fn link_of(span: &Span, conversation: &str) -> Link {
    let is_inside_log_turn = span.log.flags & (flag::FROM_LOG | flag::OPENS_TURN) == flag::FROM_LOG;
    if is_inside_log_turn {
        Link::new(LinkKind::Brief, hash(span.log.brief))
    } else if conversation.is_empty() && span.parent.is_empty() {
        Link::new(LinkKind::Trace, hash_id(span.linked_trace))
    } else {
        Link::new(LinkKind::Conversation, hash(conversation))
    }
}

fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(limits::NAME_BYTES)]
}

#[inline]
fn write_time(kept: &mut Option<WrittenTime>, call: &CallRow) {
    let kept = kept.get_or_insert_default();
    kept.time = call.start;
    if let Value::Int(integer) = call.ts.value {
        kept.integer = Some(integer);
        return;
    }
    kept.integer = None;
    kept.is_number = !matches!(call.ts.value, Value::Text(_))
        && !call.ts.undecoded().is_some_and(|raw| raw.starts_with('"'));
    call.ts.text().trim_ascii().clone_into(&mut kept.text);
}

impl Sink for Collector<'_> {
    fn span(&mut self, span: &Span) -> ReadResult {
        let (record, _) = self.record_of(span)?;
        let has_named_agent = &self.shared.has_named_agent;
        match record.role {
            Role::Model => self.add_print(span, &record),
            // Reading first keeps the cores from fighting over the flag's cache line.
            Role::Agent | Role::Unnamed | Role::Node
                if record.name != NO_NAME && !has_named_agent.load(Relaxed) =>
            {
                has_named_agent.store(true, Relaxed);
            }
            _ => {}
        }
        self.records.spans.push(record);
        Ok(())
    }

    #[inline]
    fn call(&mut self, call: &CallRow) -> ReadResult {
        let Some(agent) = self.call_name(call.agent) else {
            return Ok(());
        };
        let caller = if call.caller.is_empty() {
            None
        } else {
            self.call_name(call.caller)
        };
        let trace = hash(call.trace);
        self.records.calls.push(CallRecord {
            trace,
            start: call.start,
            end: call.end.unwrap_or(UNKNOWN),
            input: Count::of(call.input),
            output: Count::of(call.output),
            agent,
            caller: caller.unwrap_or_default(),
        });
        let conversation_id = self.conversation_of(call);
        let conversation = hash(conversation_id);
        if conversation == 0 && trace < LOW_HASH {
            self.records.low_ids.push(call.trace.into());
        } else if (1..LOW_HASH).contains(&conversation) {
            self.records
                .low_ids
                .extend([call.trace.into(), conversation_id.into()]);
        }
        let filters_met = self.shared.options.filters_met(&[call.row]);
        if conversation != 0 || filters_met != 0 {
            self.records.spans.push(SpanRecord {
                link: Link::new(LinkKind::Conversation, conversation),
                filters_met,
                ..SpanRecord::about_trace(trace)
            });
        }
        if self
            .records
            .earliest
            .as_ref()
            .is_none_or(|earliest| call.start < earliest.time)
        {
            write_time(&mut self.records.earliest, call);
        }
        if self
            .records
            .latest
            .as_ref()
            .is_none_or(|latest| call.start > latest.time)
        {
            write_time(&mut self.records.latest, call);
        }
        Ok(())
    }

    fn page(&mut self, has_next: bool) {
        self.records.has_next_page = Some(has_next);
    }

    fn project(&mut self, folder: &str) {
        if !folder.is_empty() && !self.records.projects.contains(folder) {
            self.records.projects.insert(folder.into());
        }
    }
}
