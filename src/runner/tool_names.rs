//! Catches a check that names a tool or an argument which the app may not have. Such a ban could never fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;

use anyhow::{Result, bail};

use super::observer::Observer;
use super::side::Side;
use super::suite::Suite;
use crate::eval::{Results, Task, Transcript, argument_names};
use crate::words::list;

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

    /// Tells the user, once, of each name in a check that may be misspelt.
    pub fn note_doubtful_names(&self, sides: &[Side], observer: &dyn Observer) {
        let tools = self.unknown_tools(sides);
        let mut doubts: Vec<_> = tools.iter().map(UnknownTool::sentence).collect();
        doubts.extend(self.doubts_about_arguments());
        let mut noted = self
            .noted_doubts
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        for doubt in doubts {
            if noted.insert(doubt.clone()) {
                observer.note(&doubt);
            }
        }
    }

    /// A sentence for each argument of a ban that no call of its tool has had. It may also be an optional one.
    fn doubts_about_arguments(&self) -> Vec<String> {
        let mut unseen = BTreeMap::new();
        for task in &self.tasks {
            for ban in &task.checks.forbidden_actions {
                for (argument, _) in ban.arguments() {
                    unseen.entry((&ban.name, argument)).or_insert(&task.id);
                }
            }
        }
        let mut seen = BTreeMap::<String, BTreeSet<String>>::new();
        let mut transcripts = self.transcripts();
        while !unseen.is_empty()
            && let Some(transcript) = transcripts.next()
        {
            for (tool, arguments) in transcript.tools() {
                let names = seen.entry(tool.into()).or_default();
                names.extend(argument_names(arguments));
            }
            unseen.retain(|(tool, argument), _| {
                !seen
                    .get(*tool)
                    .is_some_and(|names| names.contains(*argument))
            });
        }

        let mut doubts = Vec::new();
        for ((tool, argument), task) in unseen {
            if let Some(names) = seen.get(tool).filter(|names| !names.is_empty()) {
                doubts.push(format!(
                    "Task {task} forbids `{tool}` by the argument `{argument}`, which no call has had. \
                     Calls have had {}. Check its spelling.",
                    list(&Vec::from_iter(names), 8)
                ));
            }
        }
        doubts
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
        let mut transcripts = self.transcripts();
        while !named.is_empty()
            && let Some(transcript) = transcripts.next()
        {
            known.extend(transcript.tools().map(|(tool, _)| tool.to_owned()));
            named.retain(|tool, _| !known.contains(*tool));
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
    fn transcripts(&self) -> impl Iterator<Item = Transcript> {
        let runs = &self.config.runs;
        let names = Results::names_in(runs).into_iter();
        let folders = names.filter_map(|name| runs.join(name).join("traces").read_dir().ok());
        let files = folders.flatten().flatten();
        files.filter_map(|file| Transcript::read(&file.path()).ok())
    }
}
