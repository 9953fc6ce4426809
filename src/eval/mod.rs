//! Tasks, their grading and their results, and what the results say: coverage, comparison and estimates.

pub mod compare;
mod cost;
pub mod coverage;
pub mod estimate;
mod grade;
pub(crate) mod lenient;
pub(crate) mod logged;
mod measures;
pub mod promptfoo;
mod results;
mod row;
mod source;
mod task;
pub mod timeline;
mod transcript;
mod typography;
mod unseen;

pub(crate) use grade::is_obscured;
pub use grade::{Grade, Graded, Grader, Write, argument_names, doubt_about_bans};
pub use measures::{ReportedTokens, measures};
pub use results::{ERRORS_FILE, RESULTS_FILE, Results};
pub(crate) use row::is_prose;
pub use row::{
    Action, CheckResult, Demand, ErrorRow, PassMark, Row, TaskPrint, Usage, UsageByName,
};
pub use source::read_results;
pub use task::{Checks, Task, read_tasks};
pub use transcript::Transcript;
pub use unseen::{UnreportedCall, Unseen};
