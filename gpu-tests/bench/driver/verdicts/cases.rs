//! The runs that `bench verdicts` makes.

/// Where a racecheck that gputest did not start is put. It gets no `--error-exitcode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outer {
    None,
    /// `compute-sanitizer --tool racecheck BINARY`.
    AroundTheBinary,
    /// The same command, as the Cargo runner of `cargo gputest`.
    CargoRunner,
}

/// What a run must show beside the verdicts that its tests' names call for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    Nothing,
    /// The leak comes with its backtrace, and with no rule that would cover other callers.
    NarrowLeakAdvice,
    /// A test did kill the sanitizer, without which the case proves nothing.
    ToolWasKilled,
    /// The run exits 2 and names memcheck. It gives no verdicts.
    MemcheckRefused,
}

pub struct Case {
    pub name: &'static str,
    /// The starts of its tests' names, after `suites::`.
    pub filters: &'static [&'static str],
    pub flags: &'static [&'static str],
    pub outer: Outer,
    /// The passes that each test must have a result for. Under an outer sanitizer, it is that tool.
    pub passes: &'static [&'static str],
    pub tests: usize,
    pub demand: Demand,
}

/// One worker runs the tests in the order of their names, which these cases depend on.
const IN_ORDER: Case = Case {
    name: "",
    filters: &[],
    flags: &["--sanitize=memcheck", "--no-native", "--test-threads=1"],
    outer: Outer::None,
    passes: &["memcheck"],
    tests: 0,
    demand: Demand::Nothing,
};

const MANY_UNDER_MEMCHECK: Case = Case {
    flags: &["--sanitize=memcheck", "--no-native"],
    tests: 300,
    ..IN_ORDER
};

const MANY_UNDER_RACECHECK: Case = Case {
    flags: &["--sanitize=racecheck", "--no-native"],
    passes: &["racecheck"],
    ..MANY_UNDER_MEMCHECK
};

const OUTER_REFUSES_MEMCHECK: Case = Case {
    filters: &["freed::a_", "freed::c_"],
    flags: &["--sanitize=memcheck"],
    demand: Demand::MemcheckRefused,
    ..IN_ORDER
};

const OUTER_FINDS_A_RACE: Case = Case {
    filters: &["freed::"],
    flags: &[],
    passes: &["racecheck"],
    tests: 3,
    ..IN_ORDER
};

/// Each timed case, with the clean case that it is compared with.
pub const TIMED: [(&str, &str); 2] = [
    ("many_racing", "many_clean_racecheck"),
    ("many_leaking", "many_clean_memcheck"),
];

pub const CASES: &[Case] = &[
    // This shows that the bugs of the outer cases are real. It also reads both tools from disk before
    // anything is timed.
    Case {
        name: "freed",
        filters: &["freed::"],
        flags: &["--sanitize=memcheck,racecheck"],
        passes: &["native", "memcheck", "racecheck"],
        tests: 3,
        ..IN_ORDER
    },
    // The plain memcheck and initcheck can both hang after the child's `exit`.
    Case {
        name: "forking",
        filters: &["forking::"],
        flags: &["--sanitize=memcheck,initcheck", "--test-threads=1"],
        passes: &["native", "memcheck", "initcheck"],
        tests: 3,
        ..IN_ORDER
    },
    Case {
        name: "queued",
        filters: &["queued::"],
        tests: 5,
        ..IN_ORDER
    },
    Case {
        name: "wrapped",
        filters: &["wrapped::"],
        tests: 2,
        demand: Demand::NarrowLeakAdvice,
        ..IN_ORDER
    },
    Case {
        name: "outer_refuses_memcheck",
        outer: Outer::AroundTheBinary,
        ..OUTER_REFUSES_MEMCHECK
    },
    Case {
        name: "runner_refuses_memcheck",
        outer: Outer::CargoRunner,
        ..OUTER_REFUSES_MEMCHECK
    },
    Case {
        name: "outer_finds_a_race",
        outer: Outer::AroundTheBinary,
        ..OUTER_FINDS_A_RACE
    },
    Case {
        name: "runner_finds_a_race",
        outer: Outer::CargoRunner,
        ..OUTER_FINDS_A_RACE
    },
    Case {
        name: "outer_passes_clean",
        outer: Outer::AroundTheBinary,
        filters: &["freed::c_"],
        tests: 1,
        ..OUTER_FINDS_A_RACE
    },
    Case {
        name: "exit_handler",
        filters: &["exit_handler::"],
        flags: &["--sanitize=memcheck", "--test-threads=1"],
        passes: &["native", "memcheck"],
        tests: 21,
        ..IN_ORDER
    },
    Case {
        name: "tool_killed",
        filters: &["tool_killed::"],
        tests: 20,
        demand: Demand::ToolWasKilled,
        ..IN_ORDER
    },
    Case {
        name: "many_clean_racecheck",
        filters: &["many_clean::"],
        ..MANY_UNDER_RACECHECK
    },
    Case {
        name: "many_racing",
        filters: &["many_racing::"],
        ..MANY_UNDER_RACECHECK
    },
    Case {
        name: "many_clean_memcheck",
        filters: &["many_clean::"],
        ..MANY_UNDER_MEMCHECK
    },
    Case {
        name: "many_leaking",
        filters: &["many_leaking::"],
        ..MANY_UNDER_MEMCHECK
    },
];
