use super::TestRef;
use crate::model::{Allow, Expect, Finding, Kind, Pass, Status, TestResult};
use crate::sanitizer::ToolSetup;
use crate::{Binary, Harness};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What a worker is started with. Tests share a worker only if they share this.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Setup {
    /// For the sanitizer.
    pub tool: ToolSetup,
    /// Variables from the config.
    pub env: BTreeMap<String, String>,
    /// Leaks are allowed whose backtrace mentions one of these.
    pub allow_leaks_from: Vec<String>,
    /// One test to a process.
    pub isolated: bool,
    /// It sees every GPU, even where others get one each.
    pub all_devices: bool,
    /// See [`WorkerRole::excluded`](crate::protocol::WorkerRole::excluded).
    pub unshared_kernels: Vec<String>,
    /// See [`WorkerRole::order_streams`](crate::protocol::WorkerRole::order_streams).
    pub order_streams: bool,
    /// Its native pass goes without the tracer.
    pub untraced: bool,
}

/// The terms that one test runs on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Terms {
    /// Its worker.
    pub setup: Setup,
    /// Its time limit, with the tool's factor.
    pub limit: Option<Duration>,
    /// What is not held against it.
    pub allow: Allow,
    /// Whether its worker opens the GPU for it.
    pub uses_gpu: bool,
    /// With no other test running.
    pub exclusive: bool,
    /// When it stops waiting for that, and settles for company.
    pub deadline: Option<Instant>,
}

/// One test under one pass.
#[derive(Debug, Clone)]
pub struct Check<'a> {
    /// The test.
    pub test: TestRef<'a>,
    /// The pass.
    pub pass: Pass,
    /// The terms, which most tests share.
    pub terms: Arc<Terms>,
}

impl<'a> Check<'a> {
    /// The test's name.
    pub fn name(&self) -> &'a str {
        &self.test.spec.name
    }

    /// The build that this pass runs.
    pub fn binary(&self) -> &'a Binary {
        let suite = self.test.suite;
        suite
            .sanitized
            .as_ref()
            .filter(|_| self.pass != Pass::Native)
            .unwrap_or(&suite.binary)
    }

    /// Whether its binary has libtest's harness.
    pub fn is_libtest(&self) -> bool {
        self.binary().harness == Harness::Libtest
    }

    /// Whether our library is preloaded into its libtest binary. No tool's pass is believed without.
    pub fn is_preloaded(&self) -> bool {
        self.is_libtest()
            && (self.pass != Pass::Native || !self.test.suite.description.is_unwatched)
    }

    /// The same check on changed terms.
    pub fn with(&self, change: impl FnOnce(&mut Terms)) -> Self {
        let mut terms = Terms::clone(&self.terms);
        change(&mut terms);
        Self {
            terms: Arc::new(terms),
            ..self.clone()
        }
    }

    /// A result for it with nothing but a status.
    pub fn result(&self, status: Status) -> TestResult {
        TestResult::new(self.test.key(), self.pass, status)
    }

    /// The finding that it must have.
    pub fn expects(&self) -> Option<&'a Expect> {
        self.test
            .spec
            .options
            .expect
            .as_ref()
            .filter(|expect| self.pass == Pass::Under(expect.tool))
    }

    /// Whether findings of `kind` are not held against it.
    pub fn allows(&self, kind: Kind) -> bool {
        let allowed = match kind {
            Kind::ApiError => self.terms.allow.api_errors,
            Kind::Leak => self.terms.allow.leaks,
            _ => false,
        };
        allowed && self.expects().is_none_or(|expect| expect.kind != kind)
    }

    /// Whether it can have `finding` and still pass.
    pub fn tolerates(&self, finding: &Finding) -> bool {
        self.allows(finding.kind)
            || self
                .expects()
                .is_some_and(|expect| expect.kind == finding.kind)
    }
}
