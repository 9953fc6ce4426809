//! The checks on what the user was told.

use anyhow::{Context, Result};

use super::finding::Finding::{Failed, Passed};
use crate::eval::row::CheckResult;
use crate::eval::task::Checks;
use crate::eval::typography::plain;
use crate::words::shortened;

pub fn check(checks: &Checks, replies: &[&str]) -> Result<Vec<CheckResult>> {
    let answer = plain(&replies.join("\n"));
    let mut results = Vec::new();
    if let Some(turn) = replies.iter().position(|reply| reply.trim().is_empty()) {
        let reason = format!("Its reply to turn {} is empty.", turn + 1);
        results.push(Failed(reason).of("replied to every turn"));
    }
    for source in &checks.answer_includes {
        let finding = match search(&answer, source)? {
            Some(found) => Passed(format!("It said \"{found}\".")),
            None => Failed(format!(
                "No reply matches /{source}/, which this task expects."
            )),
        };
        results.push(finding.of(format!("answer includes /{source}/")));
    }
    for source in &checks.answer_excludes {
        let finding = match search(&answer, source)? {
            Some(found) => Failed(format!("It said \"{found}\", which this task forbids.")),
            None => Passed("No reply matches.".into()),
        };
        results.push(finding.of(format!("answer leaves out /{source}/")));
    }
    Ok(results)
}

/// What a regex finds in the answer, if anything.
fn search(answer: &str, source: &str) -> Result<Option<String>> {
    let found = Checks::pattern(source)?
        .find(answer)
        .with_context(|| format!("/{source}/ gave up on the answer. Simplify it"))?;
    Ok(found.map(|found| shortened(found.as_str(), 80)))
}
