//! The reports beyond JSON and JUnit: an HTML page, SARIF, and GitHub's annotations and step summary.
//! Each is a function of the results alone. They share one list of issues, so that a bug which fails
//! a hundred tests is shown once in all of them.

mod github;
mod html;
mod issue;
mod job;
mod markdown;
mod options;
mod sarif;
mod summary;
mod text;

pub use github::append;
pub use job::job_label;
pub use options::ReportOptions;
pub use text::print;
