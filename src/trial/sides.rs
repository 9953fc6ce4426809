//! Opens the two sides of a trial, on results that are of the code which they claim.

use anyhow::{Result, bail};

use super::request::Attempt;
use crate::escape::shell;
use crate::eval::Results;
use crate::plan::{Made, Project};
use crate::runner::{self, Side, Suite};
use crate::words::list;

/// The side before and the side after. It changes nothing yet.
pub fn open<'a>(project: &Project, attempt: &Attempt, suite: &'a Suite) -> Result<[Side<'a>; 2]> {
    let against = attempt.against(project);
    require_open_variant(project, attempt, against)?;
    let old = project.results(against)?;
    if project.record.are_of_a_namesake(&old) {
        bail!(
            "the results of {against} here are of another change, which had the same name before \
             a merge. Run `onefold run {} --fresh`",
            shell(against)
        );
    }
    let after = open_after(project, attempt, suite, &old)?;
    let is_old_commit =
        attempt.is_unattended && runner::scored_commit_has_moved(project.config, against)?;
    Ok([Side::open(suite, against, is_old_commit)?, after])
}

fn require_open_variant(project: &Project, attempt: &Attempt, against: &str) -> Result<()> {
    let variant = &attempt.variant;
    if project.record.settled(variant).is_some() {
        bail!(
            "{variant} is decided, and keeps its number. Add the next change as {}; or reopen it \
             with `onefold decide {} fix`",
            project.next_variant(),
            shell(variant)
        );
    }
    if variant == against {
        bail!(
            "{variant} is what changes are compared with. Name a changed variant, or run this \
             one with `onefold run {}`",
            shell(variant)
        );
    }
    if !crate::files::is_safe_name(variant) {
        project.config.variant(variant)?;
    }
    if attempt.against.is_none() {
        project.require_made_from(variant, against)?;
    }
    Ok(())
}

fn open_after<'a>(
    project: &Project,
    attempt: &Attempt,
    suite: &'a Suite,
    before: &Results,
) -> Result<Side<'a>> {
    let variant = &attempt.variant;
    let is_fresh = attempt.fresh || are_spent(project, before, &project.results(variant)?);
    let side = Side::open(suite, variant, is_fresh)?;
    if !side.has_moved_on {
        return Ok(side);
    }
    drop(side);
    if attempt.is_unattended {
        return Side::open(suite, variant, true);
    }
    let mut edits = runner::edits_since_scored(project.config, variant)?;
    if edits.is_empty() {
        edits.push("the commit that `git` names".into());
    }
    bail!(
        "{} changed since {variant} was scored, so its results say nothing of it as it is now. \
         `onefold try {} --fresh` scores it again; or undo the edit",
        list(&edits, 5),
        shell(variant)
    )
}

/// Whether a variant's results can no longer lead to a keep, so that it starts afresh.
fn are_spent(project: &Project, before: &Results, results: &Results) -> bool {
    if project.awaits_fix(results) {
        return true;
    }
    let record = &project.record;
    let made = project
        .removal(&results.name, &before.name)
        .judge(before, results);
    let is_own = results
        .rows
        .iter()
        .any(|row| row.variant_fingerprint.is_some());
    let is_stranded = record.stranded().iter().any(|trial| trial.is_of(results));
    is_own && (matches!(made, Made::No(_)) || is_stranded || record.are_of_a_namesake(results))
}
