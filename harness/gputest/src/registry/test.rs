//! One test, and the builder for tests that are made at run time.

use super::body::Body;
use super::returned::{Finished, TestReturn};
use gputest_runner::model::{
    Capability, Expect, Heavy, Kind, Location, Role, SkipUnder, TestSpec, Tool, Version,
    VersionRange,
};
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

/// A test made at run time, for `main!(tests = …)`. Its methods are the options of `#[gpu_test]`.
///
/// Every worker calls the generating function again, so it must return the same tests each time,
/// and should leave the GPU to the tests.
///
/// ```
/// use gputest::Test;
///
/// fn generate() -> Vec<Test> {
///     let test = |len: usize| Test::new(format!("pads::len_{len}"), move || assert!(len % 8 == 0));
///     vec![test(8).host(), test(1 << 30).heavy()]
/// }
/// ```
#[must_use]
pub struct Test {
    pub(crate) spec: TestSpec,
    /// For `should_panic`, the text that the message must hold. It is not in `spec`, because `main`
    /// may move that out.
    pub(super) must_panic: Option<String>,
    pub(super) call: Call,
}

pub(super) enum Call {
    Declared(&'static dyn Body, Vec<usize>),
    Generated(Box<dyn Fn() -> Finished + Send + Sync>),
    /// It is taken out when it runs.
    Trial(Mutex<Option<libtest_mimic::Trial>>),
}

/// What `main!(tests = …)` does with its function's tests or trials.
pub fn into_tests(generated: impl IntoIterator<Item = impl Into<Test>>) -> Vec<Test> {
    generated.into_iter().map(Into::into).collect()
}

impl fmt::Debug for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}

impl Test {
    /// A test that needs a GPU, which `body` can get from `Gpu::shared()`.
    #[track_caller]
    pub fn new<R: TestReturn>(
        name: impl Into<String>,
        body: impl Fn() -> R + Send + Sync + 'static,
    ) -> Self {
        let caller = std::panic::Location::caller();
        let call = Call::Generated(Box::new(move || body().into_result()));
        Self::at(
            name.into(),
            Location::new(caller.file(), caller.line()),
            call,
        )
    }

    pub(super) fn at(name: String, location: Location, call: Call) -> Self {
        Self {
            spec: TestSpec {
                name,
                location: Some(location),
                ..TestSpec::default()
            },
            must_panic: None,
            call,
        }
    }

    /// It needs no GPU, and runs natively only.
    pub fn host(mut self) -> Self {
        self.spec.role = Role::Host;
        self
    }

    /// It runs only with `--ignored` or `--include-ignored`. The reason may be empty.
    pub fn ignore(mut self, reason: impl Into<String>) -> Self {
        self.spec.ignored = Some(reason.into());
        self
    }

    /// It must panic, with `expected` in the message if that is given.
    pub fn should_panic(mut self, expected: Option<&str>) -> Self {
        self.spec.should_panic = true;
        self.must_panic = Some(expected.unwrap_or_default().to_owned());
        self
    }

    /// It is skipped where the device lacks `capability`, and under a tool that cannot check it.
    pub fn requires(mut self, capability: Capability) -> Self {
        self.spec.options.requires.capabilities.push(capability);
        self
    }

    /// It is skipped below this compute capability.
    pub fn requires_cc(mut self, least: Version) -> Self {
        self.spec.options.requires.cc = Some(least);
        self
    }

    /// It is skipped where the driver is for an older CUDA version.
    pub fn requires_driver(mut self, least: Version) -> Self {
        self.spec.options.requires.driver = Some(least);
        self
    }

    /// It is skipped where fewer devices are visible.
    pub fn requires_devices(mut self, count: usize) -> Self {
        self.spec.options.requires.devices = count;
        self
    }

    /// It is skipped on a smaller device, and this much is set aside while it runs.
    pub fn requires_memory(mut self, bytes: u64) -> Self {
        self.spec.options.requires.memory = bytes;
        self
    }

    /// It does too much work for a sanitizer, and is skipped under one unless `--include-heavy`.
    pub fn heavy(mut self) -> Self {
        self.spec.options.heavy = Some(Heavy::Work);
        self
    }

    /// As [`heavy`](Self::heavy), because of its use of managed memory.
    pub fn uvm_heavy(mut self) -> Self {
        self.spec.options.heavy = Some(Heavy::ManagedMemory);
        self
    }

    /// It is skipped under these tools.
    pub fn skip_under(self, tools: &[Tool], reason: impl Into<String>) -> Self {
        self.skip_under_versions(tools, VersionRange::default(), reason)
    }

    /// It is skipped under these tools, in these versions of the sanitizer.
    pub fn skip_under_versions(
        mut self,
        tools: &[Tool],
        versions: VersionRange,
        reason: impl Into<String>,
    ) -> Self {
        self.spec.options.skip_under.push(SkipUnder {
            tools: tools.to_vec(),
            versions,
            reason: reason.into(),
        });
        self
    }

    /// It runs under `tool` only, which must report that kind of finding and no other.
    pub fn expect(mut self, tool: Tool, kind: Kind, kernel: Option<&str>) -> Self {
        self.spec.options.expect = Some(Expect {
            tool,
            kind,
            kernel: kernel.map(str::to_owned),
        });
        self
    }

    /// Its CUDA calls may return errors.
    pub fn allow_api_errors(mut self) -> Self {
        self.spec.options.allow.api_errors = true;
        self
    }

    /// It may leave device memory allocated.
    pub fn allow_leaks(mut self) -> Self {
        self.spec.options.allow.leaks = true;
        self
    }

    /// It may fault the device. What a tool reports of that still fails it.
    pub fn allow_faults(mut self) -> Self {
        self.spec.options.allow.faults = true;
        self
    }

    /// Its native time limit, which each tool multiplies.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.spec.options.timeout = Some(limit);
        self
    }

    /// No other test runs beside it.
    pub fn exclusive(mut self) -> Self {
        self.spec.options.exclusive = true;
        self
    }

    /// It runs alone in a new process.
    pub fn isolated(mut self) -> Self {
        self.spec.options.isolated = true;
        self
    }

    /// Under a tool, each launch waits for its kernel.
    pub fn blocking_launches(mut self) -> Self {
        self.spec.options.blocking_launches = true;
        self
    }
}
