//! Builds the fixtures, runs one in a folder of its own, and asks what came of it.

mod built;
mod run;
mod sandbox;

pub use built::{WORKSPACE, built};
pub use gputest_runner::model::{Kind, Status};
pub use run::{Run, wait_until};
pub use sandbox::{HAZARDS, Sandbox, among_bystanders, scenes};
