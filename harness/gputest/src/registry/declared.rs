//! The record that a test attribute submits to `inventory`, and how it becomes `Test`s.

use super::body::Body;
use super::test::{Call, Test};
use gputest_runner::model::{Capability, Kind, Location, Role, Tool, Version, VersionRange};
use std::time::Duration;

/// One test function.
pub struct Declared {
    /// `module_path!()`, which starts with the crate.
    pub module: &'static str,
    /// The function's name.
    pub name: &'static str,
    /// Its file.
    pub file: &'static str,
    /// Its line.
    pub line: u32,
    /// Its options.
    pub settings: &'static [Setting],
    /// For each list of `cases(…)`, the names of its values.
    pub cases: &'static [&'static [&'static str]],
    /// How to call it.
    pub body: &'static dyn Body,
}

inventory::collect!(Declared);

/// One option. Each stands for the method of [`Test`] with its name.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Setting {
    Adopted,
    Host,
    Ignore(&'static str),
    ShouldPanic(Option<&'static str>),
    Requires(Capability),
    Cc(Version),
    Driver(Version),
    Devices(usize),
    Memory(u64),
    Heavy,
    UvmHeavy,
    SkipUnder(&'static [Tool], VersionRange, &'static str),
    Expect(Tool, Kind, Option<&'static str>),
    AllowApiErrors,
    AllowLeaks,
    AllowFaults,
    Timeout(Duration),
    Exclusive,
    Isolated,
    BlockingLaunches,
}

impl Setting {
    fn apply(self, mut test: Test) -> Test {
        match self {
            Self::Adopted => {
                test.spec.role = Role::Adopted;
                test
            }
            Self::Host => test.host(),
            Self::Ignore(reason) => test.ignore(reason),
            Self::ShouldPanic(expected) => test.should_panic(expected),
            Self::Requires(capability) => test.requires(capability),
            Self::Cc(version) => test.requires_cc(version),
            Self::Driver(version) => test.requires_driver(version),
            Self::Devices(count) => test.requires_devices(count),
            Self::Memory(bytes) => test.requires_memory(bytes),
            Self::Heavy => test.heavy(),
            Self::UvmHeavy => test.uvm_heavy(),
            Self::SkipUnder(tools, versions, reason) => {
                test.skip_under_versions(tools, versions, reason)
            }
            Self::Expect(tool, kind, kernel) => test.expect(tool, kind, kernel),
            Self::AllowApiErrors => test.allow_api_errors(),
            Self::AllowFaults => test.allow_faults(),
            Self::AllowLeaks => test.allow_leaks(),
            Self::Timeout(limit) => test.timeout(limit),
            Self::Exclusive => test.exclusive(),
            Self::Isolated => test.isolated(),
            Self::BlockingLaunches => test.blocking_launches(),
        }
    }
}

impl Declared {
    /// Adds one test for each combination of cases.
    pub(super) fn expand(&self, tests: &mut Vec<Test>) {
        let name = match self.module.split_once("::") {
            Some((_crate, module)) => [module, "::", self.name].concat(),
            None => self.name.to_owned(),
        };
        self.expand_from(name, Vec::new(), tests);
    }

    fn expand_from(&self, name: String, case: Vec<usize>, tests: &mut Vec<Test>) {
        if let Some(labels) = self.cases.get(case.len()) {
            for (index, label) in labels.iter().enumerate() {
                self.expand_from(
                    [&name, "::", label].concat(),
                    [&case[..], &[index]].concat(),
                    tests,
                );
            }
            return;
        }
        let test = Test::at(
            name,
            Location::new(self.file, self.line),
            Call::Declared(self.body, case),
        );
        tests.push(
            self.settings
                .iter()
                .fold(test, |test, setting| setting.apply(test)),
        );
    }
}

/// The body of a libtest test that fails when a target with our tests lacks `harness = false`.
#[track_caller]
pub fn under_libtest() {
    panic!(
        "libtest cannot run gputest's tests; set `harness = false` for this target in Cargo.toml, \
         and put `gputest::main!();` at its root"
    );
}
