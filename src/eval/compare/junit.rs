//! A comparison as JUnit XML, which CI systems show.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::report::Comparison;

/// One case for the verdict and one for each task. A lower task fails only when the gate does.
pub fn junit<'a>(comparison: &Comparison, tasks: impl Iterator<Item = &'a str>) -> Result<String> {
    let case = |name: &str, message: Option<String>| {
        let mut status = TestCaseStatus::success();
        if let Some(message) = message.as_ref().filter(|_| comparison.fails_the_gate()) {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(message.as_str());
        }
        let mut case = TestCase::new(name, status);
        case.set_classname(comparison.after.name.as_str());
        if let Some(message) = message {
            case.set_system_out(message);
        }
        case
    };
    let mut suite = TestSuite::new(format!(
        "{} against {}",
        comparison.after.name, comparison.before.name
    ));
    suite.add_test_case(case("verdict", Some(comparison.reasons.join(" "))));
    for task in tasks {
        let fell = comparison
            .changed
            .iter()
            .take(comparison.worse_tasks.len())
            .find(|change| change.task == task);
        let message = fell.map(|fell| {
            let scores = format!("{} before, {} after.", fell.before, fell.after);
            if fell.failed_checks.is_empty() {
                return scores;
            }
            let checks = fell.failed_checks.join("; ");
            format!("{scores} These checks failed: {checks}")
        });
        suite.add_test_case(case(task, message));
    }
    let mut report = Report::new("onefold");
    report.add_test_suite(suite);
    Ok(report.to_string()?)
}
