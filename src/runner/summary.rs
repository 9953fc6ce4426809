//! Where a variant stands after a run.

use serde::Serialize;

use crate::eval::{CheckResult, ErrorRow, Results, Row, Transcript};

#[derive(Serialize)]
pub struct Summary {
    pub variant: String,
    pub folder: String,
    pub passed: usize,
    pub runs: usize,
    pub stand_in: bool,
    pub failures: Vec<Failed>,
    /// The errors of the repeats that have no result since.
    pub errors: Vec<ErrorRow>,
}

/// A repeat that did not pass.
#[derive(Serialize)]
pub struct Failed {
    pub task: String,
    pub rep: u64,
    pub checks: Vec<CheckResult>,
    pub transcript: String,
}

impl Summary {
    pub fn of(results: &Results, pass_at: Option<f64>, is_shown: impl Fn(&str) -> bool) -> Self {
        let rows = || results.rows.iter().filter(|row| is_shown(row.task()));
        let mark = results.pass_mark(pass_at);
        let failed = |row: &Row| Failed {
            task: row.task().into(),
            rep: row.repeat(),
            checks: row.failed_checks().cloned().collect(),
            transcript: Transcript::path(&results.folder, row.task(), row.repeat())
                .display()
                .to_string(),
        };
        Summary {
            variant: results.name.clone(),
            folder: results.folder.display().to_string(),
            passed: rows().filter(|row| row.meets(mark)).count(),
            runs: rows().count(),
            stand_in: results.is_stand_in(),
            failures: rows().filter(|row| !row.meets(mark)).map(failed).collect(),
            errors: results
                .open_errors()
                .into_iter()
                .filter(|error| is_shown(error.task()))
                .cloned()
                .collect(),
        }
    }
}
