//! Catches a check that names a tool which the app may not have. Such a ban could never fail.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::side::Side;
use super::suite::Suite;
use crate::eval::{Results, Task, Transcript};

/// A tool that a check names, and that is neither listed nor declared, and was never called.
struct UnknownTool<'a> {
    name: &'a str,
    /// The first task that names it.
    task: &'a Task,
    /// A known tool with a similar name.
    similar: Option<String>,
}

impl UnknownTool<'_> {
    fn sentence(&self) -> String {
        let advice = match &self.similar {
            Some(similar) => format!("Did you mean `{similar}`?"),
            None => "Check its spelling.".into(),
        };
        format!(
            "Task {} names the tool `{}`, which is not in `writes` and has never been called. \
             {advice} If the name is right, add it to `writes` in onefold.toml.",
            self.task.id, self.name
        )
    }
}

impl Suite<'_> {
    /// Where onefold.toml lists the writes, refuses a ban on an unknown tool. A misspelt expected tool fails by itself.
    pub(super) fn refuse_unknown_bans(&self, sides: &[Side]) -> Result<()> {
        if self.config.writes.is_none() {
            return Ok(());
        }
        let bans = self
            .tasks
            .iter()
            .flat_map(|task| &task.checks.forbidden_actions);
        let banned: BTreeSet<_> = bans.map(|action| action.name.as_str()).collect();
        let mut unknown = self.unknown_tools(sides);
        unknown.retain(|tool| banned.contains(tool.name));
        if !unknown.is_empty() {
            bail!(Vec::from_iter(unknown.iter().map(UnknownTool::sentence)).join("\n"));
        }
        Ok(())
    }

    /// A sentence for each tool that a check names, and that may be misspelt.
    pub fn doubts_about_tools(&self, sides: &[Side]) -> Vec<String> {
        let unknown = self.unknown_tools(sides);
        unknown.iter().map(UnknownTool::sentence).collect()
    }

    fn unknown_tools(&self, sides: &[Side]) -> Vec<UnknownTool<'_>> {
        let mut known = self.writes();
        for system in sides.iter().filter_map(Side::system) {
            known.extend(system.tool_names().map(String::from));
        }
        let mut named = BTreeMap::new();
        for task in &self.tasks {
            for tool in task.checks.tools().filter(|tool| !known.contains(*tool)) {
                named.entry(tool).or_insert(task);
            }
        }
        for path in self.transcripts() {
            if named.is_empty() {
                break;
            }
            if let Ok(transcript) = Transcript::read(&path) {
                known.extend(transcript.tools().map(String::from));
                named.retain(|tool, _| !known.contains(*tool));
            }
        }

        let known: Vec<_> = known.iter().map(String::as_str).collect();
        let unknown = named.into_iter().map(|(name, task)| UnknownTool {
            name,
            task,
            similar: similar::get_close_matches(name, &known, 1, 0.6)
                .pop()
                .map(String::from),
        });
        unknown.collect()
    }

    /// The transcripts of every variant's results.
    fn transcripts(&self) -> impl Iterator<Item = std::path::PathBuf> {
        let runs = &self.config.runs;
        let names = Results::names_in(runs).into_iter();
        let folders = names.filter_map(|name| runs.join(name).join("traces").read_dir().ok());
        folders.flatten().flatten().map(|file| file.path())
    }
}
