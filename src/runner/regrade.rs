//! Applies today's checks to saved transcripts. The app is not run.

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Suite;
use super::record::Record;
use super::side::lock;
use crate::eval::{RESULTS_FILE, Results, Row, Transcript};
use crate::{files, jsonl};

/// Returns the results, and how many grades changed. Either every row is graded again, or none.
pub fn regrade(suite: &Suite, name: &str) -> Result<(Results, usize)> {
    let config = suite.config;
    if suite.has_graders() {
        config.require_sandbox()?;
    }
    let folder = Results::read(&config.runs, name)?.folder;
    let _lock = lock(&config.runs, name)?;
    let (path, by_id) = (
        folder.join(RESULTS_FILE),
        suite
            .tasks
            .iter()
            .enumerate()
            .map(|(index, task)| (&*task.id, index))
            .collect::<HashMap<_, _>>(),
    );
    // As JSON, so that keys which other tools added stay.
    let mut rows: Vec<Value> = jsonl::read(&path, "Correct or delete that row")?
        .rows
        .into_iter()
        .map(|(_, row)| row)
        .collect();
    let regrade_row = |saved: &mut Value| {
        let row = Row::deserialize(&*saved)?;
        let id = row
            .prompt_id
            .as_ref()
            .or(row.id.as_ref())
            .or(row.case_id.as_ref());
        let Some(&index) = id
            .and_then(|id| by_id.get(&**id))
            .filter(|_| row.is_scored())
        else {
            return Ok(0);
        };
        let (task, print) = (&suite.tasks[index], &suite.fingerprints[index]);
        let transcript = Transcript::read(&Transcript::path(&folder, &task.id, row.repeat()))?;
        let is_own = row.variant_fingerprint.is_some();
        let was_edited = row.task_fingerprint.as_ref().map_or(
            row.prompt
                .as_str()
                .is_some_and(|prompt| prompt != task.turns.join("\n")),
            |old| old.input != print.input,
        );
        if was_edited {
            bail!(
                "the turns or the context of {} changed, so its transcripts answer another task. Give it a new id",
                task.id
            );
        } else if !is_own && row.actions.is_none() && task.checks.judges_writes() {
            bail!(
                "the rows of {} do not record `actions`, so its writes are unknown. Run it again",
                task.id
            );
        }
        let writes = if is_own {
            suite.grader.writes(&transcript)
        } else {
            row.writes().to_vec()
        };
        let grade = suite
            .grader
            .grade(task, &transcript, &writes)
            .with_context(|| format!("repeat {} of {}", row.repeat(), task.id))?;
        let has_changed = grade
            .grade
            .iter()
            .any(|(metric, score)| row.score(Some(metric)) != score.as_f64());
        grade
            .grade
            .into_iter()
            .for_each(|(metric, score)| saved["grade"][metric] = score);
        (saved["checks"], saved["task_fingerprint"], saved["tags"]) =
            (json!(grade.checks), json!(print), json!(task.tags));
        if is_own {
            saved["actions"] = json!(writes);
        }
        anyhow::Ok(usize::from(has_changed))
    };
    let changed = rows
        .par_iter_mut()
        .map(regrade_row)
        .sum::<Result<usize>>()
        .context("nothing was graded again")?;
    let (old, new) = (std::fs::read(&path)?, jsonl::to_text(&rows)?);
    if old != new.as_bytes() {
        files::write(
            &folder.join(format!("old-grades/{}.jsonl", files::fingerprint(&old))),
            old,
        )?;
        files::write(&path, new)?;
    }
    let mut record = Record::read(&folder)?;
    if record.scored_on.is_some() {
        record.writes = suite.writes();
        record.write(&folder)?;
    }
    Ok((Results::read(&config.runs, name)?, changed))
}
