//! Applies today's checks to saved transcripts. The app is not run.

use std::path::Path;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lock::Lock;
use super::run_file::RunFile;
use super::suite::Suite;
use crate::eval::{Graded, RESULTS_FILE, Results, Row, Task, TaskPrint, Transcript, Write};
use crate::{files, jsonl};

/// Returns the results, and how many grades changed. Either every row is graded again, or none.
pub fn regrade(suite: &Suite, name: &str) -> Result<(Results, usize)> {
    let config = suite.config;
    if suite.has_graders() {
        config.require_sandbox()?;
    }
    let folder = Results::read(&config.runs, name)?.folder;
    let _lock = Lock::take(&config.runs, name)?;
    let path = folder.join(RESULTS_FILE);
    // Rows are read as JSON, so that keys which other tools added stay.
    let lines = jsonl::read::<Value>(&path, "Correct or delete that row")?;
    let mut rows: Vec<_> = lines.rows.into_iter().map(|(_, row)| row).collect();

    let indices = suite.indices();
    let changed = rows
        .par_iter_mut()
        .map(|row| regrade_row(suite, &indices, &folder, row).map(usize::from))
        .sum::<Result<usize>>()
        .context("nothing was graded again")?;

    let old = std::fs::read(&path)?;
    let new = jsonl::to_text(&rows)?;
    if old != new.as_bytes() {
        let backup = format!("old-grades/{}.jsonl", files::fingerprint(&old));
        files::write(&folder.join(backup), old)?;
        files::write(&path, new)?;
    }
    let mut run_file = RunFile::read(&folder)?;
    if run_file.scored_on.is_some() {
        run_file.writes = suite.writes();
        run_file.write(&folder)?;
    }
    Ok((Results::read(&config.runs, name)?, changed))
}

/// Grades one stored row again, and says whether its grade changed.
fn regrade_row(
    suite: &Suite,
    indices: &HashMap<&str, usize>,
    folder: &Path,
    stored: &mut Value,
) -> Result<bool> {
    let row = Row::deserialize(&*stored)?;
    let id = row.prompt_id.as_ref().or(row.id.as_ref());
    let id = id.or(row.case_id.as_ref());
    let Some(&index) = id.and_then(|id| indices.get(id.as_str())) else {
        return Ok(false);
    };
    if !row.is_scored() {
        return Ok(false);
    }
    let task = &suite.tasks[index];
    let print = &suite.fingerprints[index];
    let transcript = Transcript::read(&Transcript::path(folder, &task.id, row.repeat()))?;

    let id = &task.id;
    if answers_another_task(&row, task, print) {
        bail!(
            "the turns or the context of {id} changed, so its transcripts answer another task. \
             Give it a new id"
        );
    }
    let is_foreign = row.variant_fingerprint.is_none();
    if is_foreign && row.actions.is_none() && task.checks.judges_writes() {
        bail!("the rows of {id} do not record `actions`, so its writes are unknown. Run it again");
    }
    let writes = if is_foreign {
        row.writes().iter().cloned().map(Write::from).collect()
    } else {
        suite.grader.writes(&transcript)
    };
    let graded = suite
        .grader
        .grade(task, &transcript, &writes)
        .with_context(|| format!("repeat {} of {id}", row.repeat()))?;
    let grade = match graded {
        Graded::Grade(grade) => grade,
        Graded::Undecided(reason) => bail!(
            "repeat {} of {id} cannot be graded. {reason} Then run the variant with --fresh",
            row.repeat()
        ),
    };

    let mut has_changed = false;
    for (metric, score) in grade.grade {
        has_changed |= row.score(Some(&metric)) != score.as_f64();
        stored["grade"][metric] = score;
    }
    stored["checks"] = json!(grade.checks);
    stored["task_fingerprint"] = json!(print);
    stored["tags"] = json!(task.tags);
    if !is_foreign {
        stored["actions"] = json!(Vec::from_iter(writes.iter().map(|write| &write.action)));
    }
    Ok(has_changed)
}

/// Whether the task's turns or context were edited since the row was made.
fn answers_another_task(row: &Row, task: &Task, print: &TaskPrint) -> bool {
    if let Some(old) = &row.task_fingerprint {
        return old.input != print.input;
    }
    let prompt = row.prompt.as_str();
    prompt.is_some_and(|prompt| prompt != task.turns.join("\n"))
}
