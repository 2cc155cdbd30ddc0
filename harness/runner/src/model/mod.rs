//! The data that every stage shares: tests as declared, the machine as probed, and results as
//! stored. `Results` is a file format: fields may be added with a default, never changed.

mod finding;
mod machine;
mod result;
mod results;
mod spec;
mod tool;
mod version;
mod words;

pub use finding::{Excerpt, Finding, Kind, Location};
pub use gputest_watch::{KernelUse, Profile, Trace};
pub use machine::{Capability, Cuda, Device, Machine, Probe};
pub use result::{Status, TestKey, TestResult, Waived};
pub use results::{Results, RunInfo, Shard, plan_hash};
pub use spec::{
    Allow, Description, Expect, Heavy, Requirements, Role, SkipUnder, TestOptions, TestSpec,
};
pub use tool::{Outer, Pass, Scale, Tool};
pub use version::{Version, VersionRange};
pub use words::{counted, unknown_word};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
