//! One variant's folder of results.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::identity;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use serde::de::DeserializeOwned;

use super::lenient;
use super::row::{ErrorRow, PassMark, Row};
use crate::jsonl;
use crate::words::list;

pub const RESULTS_FILE: &str = "results.jsonl";
pub const ERRORS_FILE: &str = "errors.jsonl";

#[derive(Clone, Default)]
pub struct Results {
    pub name: String,
    /// For promptfoo's results, this is their file.
    pub folder: PathBuf,
    /// The scored runs, by task and repeat.
    pub rows: Vec<Row>,
    /// Every attempt that ended without a grade, also those that were run again.
    pub errors: Vec<ErrorRow>,
    pub warnings: Vec<String>,
}

impl Results {
    /// The names of the folders in `runs` that hold results.
    pub fn names_in(runs: &Path) -> Vec<String> {
        let folders = std::fs::read_dir(runs.join("."))
            .into_iter()
            .flatten()
            .flatten();
        let holding = folders.filter(|folder| folder.path().join(RESULTS_FILE).is_file());
        let mut names: Vec<_> = holding
            .map(|folder| folder.file_name().to_string_lossy().into_owned())
            .collect();
        names.sort_by_key(|name| (name.len(), name.clone()));
        names
    }

    pub fn read(runs: &Path, name: &str) -> Result<Self> {
        if ![RESULTS_FILE, ERRORS_FILE]
            .iter()
            .any(|file| runs.join(name).join(file).is_file())
        {
            let others = Self::names_in(runs);
            let choice = if others.is_empty() {
                String::new()
            } else {
                format!(", or name {}", list(&others, 10))
            };
            bail!(
                "{} does not exist. Run `onefold run {name}`{choice}",
                runs.join(name).join(RESULTS_FILE).display()
            );
        }
        Self::read_or_empty(runs, name)
    }

    pub fn read_or_empty(runs: &Path, name: &str) -> Result<Self> {
        Self::read_rows(runs, name, identity)
    }

    /// As `read_or_empty`, with a fingerprint in place of each prompt and answer. Such rows must not be written back.
    pub(crate) fn read_slim(runs: &Path, name: &str) -> Result<Self> {
        Self::read_rows(runs, name, Row::slim)
    }

    fn read_rows(runs: &Path, name: &str, keep: fn(Row) -> Row) -> Result<Self> {
        let mut results = Results {
            name: name.into(),
            folder: runs.join(name),
            ..Results::default()
        };
        results.errors = results
            .read_file(ERRORS_FILE, identity)?
            .into_iter()
            .map(|(_, error)| error)
            .collect();
        let mut rows: Vec<(usize, Row)> = results.read_file(RESULTS_FILE, keep)?;
        let path = results.folder.join(RESULTS_FILE);
        let mut unnumbered = HashMap::<String, u64>::default();
        for (line, row) in &mut rows {
            row.prompt_id = row
                .prompt_id
                .take()
                .or(row.id.take())
                .or(row.case_id.take());
            if let Some(fault) = fault_in(row) {
                bail!("{}, line {line}: {fault}", path.display());
            }
            if row.rep.is_none() {
                let seen = unnumbered.entry(row.task().into()).or_default();
                row.rep = Some(*seen);
                *seen += 1;
            }
        }
        results.errors.extend(
            rows.extract_if(.., |(_, row)| !row.is_scored())
                .map(|(_, row)| ErrorRow {
                    class: row.status.unwrap_or_default(),
                    actions: row.actions.unwrap_or_default(),
                    prompt_id: row.prompt_id,
                    rep: row.rep,
                    ..ErrorRow::default()
                }),
        );
        rows.sort_by_cached_key(|(_, row)| (row.task().to_owned(), row.rep));
        rows.dedup_by(|a, b| a.1 == b.1);
        let same_run = |two: &&[(usize, Row)]| {
            (two[0].1.task(), two[0].1.rep) == (two[1].1.task(), two[1].1.rep)
        };
        if let Some([(first, _), (second, row)]) = rows.windows(2).find(same_run) {
            bail!(
                "{}, line {second}: repeat {} of {} already has another result, on line {first}. \
                 Give one of them another `rep`, or delete it",
                path.display(),
                row.repeat(),
                row.task()
            );
        }
        results.add(rows.into_iter().map(|(_, row)| row).collect(), Vec::new());
        Ok(results)
    }

    pub fn are_promptfoos(&self) -> bool {
        self.folder.is_file()
    }

    /// The file that holds the rows.
    pub fn file(&self) -> PathBuf {
        if self.are_promptfoos() {
            return self.folder.clone();
        }
        self.folder.join(RESULTS_FILE)
    }

    pub fn add(&mut self, mut rows: Vec<Row>, errors: Vec<ErrorRow>) {
        rows.append(&mut self.rows);
        rows.sort_by(|a, b| (a.task(), a.rep).cmp(&(b.task(), b.rep)));
        self.rows = rows;
        self.errors.extend(errors);
        // An app that was mended before it scored anything is not to blame for the errors before that.
        if let Some(scored_on) = self
            .rows
            .first()
            .and_then(|row| row.variant_fingerprint.as_ref())
        {
            self.errors.retain(|error| {
                error
                    .variant_fingerprint
                    .as_ref()
                    .is_none_or(|own| own == scored_on)
            });
        }
    }

    fn read_file<T: DeserializeOwned + Send>(
        &mut self,
        file: &str,
        keep: fn(T) -> T,
    ) -> Result<Vec<(usize, T)>> {
        let path = self.folder.join(file);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let lines = jsonl::read_keeping(
            &path,
            "Correct or delete that row; docs/results.md gives the layout",
            keep,
        )?;
        self.warnings.extend(
            lines
                .torn
                .map(|line| format!("Skipped a torn last row: {}, line {line}.", path.display())),
        );
        Ok(lines.rows)
    }

    /// These results with only the wanted rows. They are copied only where that leaves some out.
    pub(crate) fn only(&self, is_wanted: impl Fn(&Row) -> bool) -> Cow<'_, Self> {
        if self.rows.iter().all(&is_wanted) {
            return Cow::Borrowed(self);
        }
        let wanted = self.rows.iter().filter(|row| is_wanted(row));
        Cow::Owned(Results {
            name: self.name.clone(),
            folder: self.folder.clone(),
            rows: wanted.cloned().collect(),
            errors: self.errors.clone(),
            warnings: self.warnings.clone(),
        })
    }

    pub fn by_task(&self) -> BTreeMap<&str, &[Row]> {
        self.rows
            .chunk_by(|a, b| a.task() == b.task())
            .map(|rows| (rows[0].task(), rows))
            .collect()
    }

    /// The grade from which these runs have passed.
    pub fn pass_mark(&self, pass_at: Option<f64>) -> PassMark {
        PassMark::new(pass_at, self.rows.iter().filter_map(|row| row.score(None)))
    }

    /// The last error of each run that still has no result.
    pub fn open_errors(&self) -> Vec<&ErrorRow> {
        let mut settled: HashSet<_> = self
            .rows
            .iter()
            .map(|row| (row.task(), row.repeat()))
            .collect();
        let mut open: Vec<_> = self
            .errors
            .iter()
            .rev()
            .filter(|error| settled.insert((error.task(), error.rep.unwrap_or(0))))
            .collect();
        open.reverse();
        open
    }

    /// Takes in reruns that were kept under another name.
    pub fn pool(&mut self, other: Results) {
        let last = self
            .rows
            .iter()
            .map(Row::repeat)
            .chain(self.errors.iter().filter_map(|error| error.rep))
            .max();
        let after_own = |rep: Option<u64>| Some(rep.unwrap_or(0) + last.map_or(0, |last| last + 1));
        self.rows.extend(other.rows.into_iter().map(|row| Row {
            rep: after_own(row.rep),
            rerun: true,
            ..row
        }));
        self.errors
            .extend(other.errors.into_iter().map(|error| ErrorRow {
                rep: after_own(error.rep),
                ..error
            }));
        self.rows.sort_by(|a, b| a.task().cmp(b.task()));
        self.warnings.extend(other.warnings);
    }

    /// Whether a scripted model produced these.
    pub fn is_stand_in(&self) -> bool {
        self.rows
            .iter()
            .any(|row| row.model.as_deref().is_some_and(crate::words::is_stand_in))
    }
}

fn fault_in(row: &Row) -> Option<String> {
    if row.task().is_empty() {
        return Some("it names no task. Add `prompt_id`".into());
    }
    if !row.is_scored() {
        return None;
    }
    if row.grade.is_empty() {
        let fault = r#"it has no grade. Add "grade": {"task_complete": 1}, or a `status`"#;
        return Some(fault.into());
    }
    let is_no_number = |(_, grade): &(_, &_)| lenient::finite(grade).is_none();
    let (metric, grade) = row.grade.iter().find(is_no_number)?;
    Some(format!(
        "the grade `{metric}` is {grade}, which is not a finite number. \
         Grade it again, or set its `status` to \"error\""
    ))
}
