//! What was read, what it could not show, and how to export again to get it.

use std::collections::{BTreeMap, BTreeSet};

use crate::trace::assembly::collect::{Records, WrittenTime};
use crate::trace::container::Format;
use crate::words::{count, list};

/// How much was read in one format.
#[derive(Default)]
pub struct Read {
    pub files: u64,
    pub records: u64,
    /// Whether all its files of API pages end with the token for another page. `None` if it has no such files.
    lacks_last_page: Option<bool>,
}

/// What the spans lacked.
#[derive(Clone, Copy, Default)]
pub struct Gaps {
    pub traces: u64,
    pub filtered_out: u64,
    pub traces_without_conversation: u64,
    pub traces_with_children: u64,
    pub orphans: u64,
    pub lost_attributes: u64,
    pub calls_without_usage: u64,
    pub unfinished_usage: u64,
    /// Model calls of guardrails, and those with no agent above them.
    pub unowned_calls: u64,
    pub unowned_input: u64,
    pub unowned_output: u64,
}

impl std::ops::AddAssign for Gaps {
    fn add_assign(&mut self, other: Gaps) {
        self.traces += other.traces;
        self.filtered_out += other.filtered_out;
        self.traces_without_conversation += other.traces_without_conversation;
        self.traces_with_children += other.traces_with_children;
        self.orphans += other.orphans;
        self.lost_attributes += other.lost_attributes;
        self.calls_without_usage += other.calls_without_usage;
        self.unfinished_usage += other.unfinished_usage;
        self.unowned_calls += other.unowned_calls;
        self.unowned_input += other.unowned_input;
        self.unowned_output += other.unowned_output;
    }
}

/// A file in a folder of traces that holds none.
pub struct OtherFile {
    pub name: String,
    /// The place and the reason, worded to follow the name.
    pub reason: String,
}

/// What was read, and what was left out.
#[derive(Default)]
pub struct Intake {
    pub formats: BTreeMap<Format, Read>,
    pub empty_files: Vec<String>,
    pub other_files: Vec<OtherFile>,
    pub torn_lines: Vec<String>,
    pub bad_lines: u64,
    pub first_bad_line: Option<String>,
    pub unmatched_excludes: Vec<String>,
    /// The traces that were left out because others record the same work.
    pub copied_traces: u64,
    pub gaps: Gaps,
    /// The `--exclude` names that a call had.
    pub(super) excluded: BTreeSet<String>,
    /// The folders that the traced program worked in.
    pub(super) projects: BTreeSet<String>,
    written_times: Vec<WrittenTime>,
}

impl Intake {
    /// Counts a file. `has_next_page` is what its last API page says, if it has any.
    pub(super) fn add_file(&mut self, format: Format, has_next_page: Option<bool>) {
        let read = self.formats.entry(format).or_default();
        read.files += 1;
        if let Some(has_next) = has_next_page {
            *read.lacks_last_page.get_or_insert(true) &= has_next;
        }
    }

    pub(super) fn add(&mut self, format: Format, count: u64, records: &Records) {
        self.formats.entry(format).or_default().records += count;
        self.projects.extend(records.projects.iter().cloned());
        self.excluded.extend(records.excluded.iter().cloned());
        self.written_times
            .extend(records.earliest.iter().chain(&records.latest).cloned());
    }

    /// A first or last time as the calls file wrote it, or else in RFC 3339.
    pub fn written(&self, time: i64) -> serde_json::Value {
        let spellings = self
            .written_times
            .iter()
            .filter(|written| written.time == time);
        match spellings.min() {
            Some(WrittenTime {
                integer: Some(integer),
                ..
            }) => (*integer).into(),
            Some(written) if written.is_number => {
                serde_json::from_str(&written.text).unwrap_or_default()
            }
            Some(written) => written.text.clone().into(),
            None => crate::trace::source::time::format(time).into(),
        }
    }

    /// Whether any file holds spans, and not only calls.
    pub fn has_spans(&self) -> bool {
        self.formats.keys().any(|format| *format != Format::Calls)
    }

    /// Whether the traced program gives the same tools to all its agents, so that sharing them is
    /// no fault.
    pub fn agents_share_built_in_tools(&self) -> bool {
        self.formats
            .keys()
            .any(|format| format.built_in_agents().is_some())
    }

    /// Whether the traced program ships an agent of this name. The user's own definition may
    /// replace it.
    pub fn is_built_in_agent(&self, name: &str) -> bool {
        self.formats
            .keys()
            .filter_map(|format| format.built_in_agents())
            .any(|agents| agents.contains(&name))
    }

    /// A phrase for each format, such as "OTLP (2 files)".
    pub fn summary(&self) -> Vec<String> {
        self.formats
            .iter()
            .map(|(format, read)| format!("{} ({})", format.title(), count(read.files, "file")))
            .collect()
    }

    /// A sentence for each thing that was left out of every count. It names files and causes, so it is for the
    /// terminal only.
    pub fn omissions(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.empty_files.is_empty() {
            notes.push(format!("Empty: {}.", list(&self.empty_files, 5)));
        }
        if let Some(OtherFile {
            name: first,
            reason,
        }) = self.other_files.first()
        {
            let names: Vec<_> = self.other_files.iter().map(|file| &file.name).collect();
            let cause = reason.split(". ").next().unwrap_or_default();
            notes.push(format!(
                "Skipped {} with no traces: {}. The first is {first}{cause}.",
                count(names.len() as u64, "file"),
                list(&names, 10)
            ));
        }
        if !self.torn_lines.is_empty() {
            notes.push(format!(
                "Skipped a torn last line, as a log that is still being written has: {}.",
                list(&self.torn_lines, 5)
            ));
        }
        if let Some(first) = &self.first_bad_line {
            notes.push(format!(
                "Skipped {}. The first is {first}.",
                count(self.bad_lines, "bad line")
            ));
        }
        if !self.unmatched_excludes.is_empty() {
            notes.push(format!(
                "--exclude matched no agent: {}. Check the spelling.",
                list(&self.unmatched_excludes, 10)
            ));
        }
        notes.extend(self.missing_traces());
        notes
    }

    /// The omissions as counts alone, since a file's name, a bad line or a filter may hold a customer's details.
    pub fn counted_omissions(&self) -> Vec<String> {
        let skipped = [
            (self.empty_files.len() as u64, "empty file", ""),
            (self.other_files.len() as u64, "file", " with no traces"),
            (self.torn_lines.len() as u64, "torn last line", ""),
            (self.bad_lines, "bad line", ""),
        ];
        let mut notes = Vec::new();
        for (number, thing, detail) in skipped {
            if number > 0 {
                let things = count(number, thing);
                notes.push(format!(
                    "Skipped {things}{detail}. `onefold audit` says which."
                ));
            }
        }
        if !self.unmatched_excludes.is_empty() {
            notes.push(format!(
                "No agent matched {} to exclude. `onefold audit` says which.",
                count(self.unmatched_excludes.len() as u64, "name")
            ));
        }
        notes.extend(self.missing_traces());
        notes
    }

    /// The sentences on traces that were left out as copies, by a filter or by the export's limit.
    fn missing_traces(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.copied_traces > 0 {
            notes.push(format!(
                "The same traffic was recorded twice, so onefold left out {} whose work is also in others, \
                 at the same times and under other ids. It is counted once.",
                count(self.copied_traces, "trace")
            ));
        }
        if self.gaps.filtered_out > 0 {
            notes.push(format!(
                "The filters left out {}.",
                count(self.gaps.filtered_out, "trace")
            ));
        }
        for (format, read) in &self.formats {
            if read.lacks_last_page == Some(true) {
                notes.push(format!(
                    "The {} export ends with the token for another page, so it was cut. {}",
                    format.title(),
                    format.to_get_everything()
                ));
            } else if format.stops_at(read.records) {
                notes.push(format!(
                    "The {} export has exactly {} rows, \
                     so it probably stopped at a limit and cut some traces. {}",
                    format.title(),
                    read.records,
                    format.to_get_everything()
                ));
            }
        }
        notes
    }

    /// A sentence for each thing that the spans could not show.
    pub fn blind_spots(&self) -> Vec<String> {
        let gaps = &self.gaps;
        let mut notes = Vec::new();
        if gaps.traces_without_conversation > 0 {
            notes.push(format!(
                "No conversation id on {} of {}. Each counts as a conversation of its own, \
                 so chains across turns or traces are undercounted, \
                 and an agent that holds the user cannot be seen. {}",
                gaps.traces_without_conversation,
                count(gaps.traces, "trace"),
                self.advice(Format::to_get_conversations)
            ));
        }
        if gaps.orphans > 0 {
            notes.push(format!(
                "The parent is missing for {}. They are counted in their traces, \
                 but may be given to the wrong agent. {}",
                count(gaps.orphans, "span"),
                self.advice(Format::to_get_everything)
            ));
        }
        if gaps.lost_attributes > 0 {
            notes.push(format!(
                "Attributes were dropped from {}; what they held is unknown. \
                 Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and trace again.",
                count(gaps.lost_attributes, "span")
            ));
        }
        if gaps.calls_without_usage > 0 {
            notes.push(format!(
                "Token counts are missing on {}, so token totals are lower bounds.",
                count(gaps.calls_without_usage, "model call")
            ));
        }
        if gaps.unfinished_usage > 0 {
            notes.push(format!(
                "No stop reason was logged for {}, so output tokens are a lower bound.",
                count(gaps.unfinished_usage, "model call")
            ));
        }
        notes
    }

    /// One kind of advice for all the formats that were read, with each sentence once.
    pub fn advice(&self, of: fn(Format) -> &'static str) -> String {
        let sentences: BTreeSet<_> = self.formats.keys().copied().map(of).collect();
        Vec::from_iter(sentences).join(" ")
    }
}
