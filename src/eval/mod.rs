//! Tasks, their grading and their results, and what the results say: coverage, comparison and estimates.

pub mod compare;
mod cost;
pub mod coverage;
pub mod estimate;
mod grade;
mod lenient;
mod results;
mod row;
mod task;
mod transcript;

pub use cost::Prices;
pub use grade::Grader;
pub use results::{ERRORS_FILE, RESULTS_FILE, Results};
pub use row::{Action, CheckResult, ErrorRow, Row, TaskPrint, Usage};
pub use task::{Checks, Task, read_tasks};
pub use transcript::{Event, ModelCall, ToolCall, Transcript};
