//! The checks on what the user was told.

use anyhow::{Context, Result};

use super::finding::Finding::{Failed, Passed};
use crate::eval::row::CheckResult;
use crate::eval::task::Checks;
use crate::eval::transcript::ReplyEntry;
use crate::eval::typography::plain;
use crate::words::shortened;

pub fn check(checks: &Checks, replies: &[&ReplyEntry]) -> Result<Vec<CheckResult>> {
    let texts = Vec::from_iter(replies.iter().map(|reply| reply.text.as_str()));
    let answer = plain(&texts.join("\n"));
    let mut results = Vec::new();
    if let Some(index) = texts.iter().position(|text| text.trim().is_empty()) {
        let turn = index + 1;
        let reason = if replies[index].hit_token_limit {
            format!(
                "Its reply to turn {turn} was cut off at the limit on output tokens, which thinking counts against. \
                 In a declared system, raise `reply_tokens` under [limits]."
            )
        } else {
            format!("Its reply to turn {turn} is empty.")
        };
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
