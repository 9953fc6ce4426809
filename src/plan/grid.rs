//! Each task's runs on both sides, as marks.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::eval::{PassMark, Results, Row};

/// Whether a run passed, in the direction that onefold.toml gives its grade.
pub fn passes(row: &Row, mark: PassMark, config: &Config) -> bool {
    if !config.lower_is_better {
        return row.meets(mark);
    }
    let most = config.pass_at.unwrap_or(0.0);
    row.score(None).is_some_and(|grade| grade <= most)
}

pub fn grid(before: &Results, after: &Results, config: &Config) -> Vec<(String, [String; 2])> {
    let pass_mark = before
        .pass_mark(config.pass_at)
        .shared_with(after.pass_mark(config.pass_at));
    let [old, new] = [before, after].map(|side| marks_by_task(side, pass_mark, config));
    let line = |task: &str| {
        let marks = [&old, &new].map(|side| side.get(task).cloned().unwrap_or_default());
        (task.to_owned(), marks)
    };
    before.by_task().into_keys().map(line).collect()
}

fn marks_by_task<'a>(
    results: &'a Results,
    pass_mark: PassMark,
    config: &Config,
) -> BTreeMap<&'a str, String> {
    let has_partial_marks = config.pass_at.is_none() && !config.lower_is_better;
    let mut marks = BTreeMap::<&str, String>::new();
    for row in &results.rows {
        let mark = if passes(row, pass_mark, config) {
            '+'
        } else if has_partial_marks && row.score(None) > Some(0.0) {
            '~'
        } else {
            '-'
        };
        marks.entry(row.task()).or_default().push(mark);
    }
    for error in results.open_errors() {
        marks.entry(error.task()).or_default().push('!');
    }
    marks
}
