use super::{JobSettings, Planner, Skip};
use crate::config::Config;
use crate::model::{
    Capability, Expect, Heavy, Kind, OuterSanitizer, Pass, Probe, Role, SkipUnder, TestSpec, Tool,
    Version, VersionRange,
};
use crate::options::Options;
use crate::testing::{named, test};
use std::time::Duration;

const NATIVE: Pass = Pass::Native;
const RACECHECK: Pass = Pass::Under(Tool::Racecheck);
const INITCHECK: Pass = Pass::Under(Tool::Initcheck);

/// The machine and the config of one row.
#[derive(Clone, Copy)]
enum Given {
    Nothing,
    NoGpu,
    Config(&'static str),
    Outer(&'static str),
}

type Change = fn(&mut TestSpec);

fn plan(change: Change, given: Given, pass: Pass) -> Result<JobSettings, Skip> {
    let (mut spec, options) = (named("a::b"), Options::default());
    change(&mut spec);
    let text = if let Given::Config(text) = given {
        text
    } else {
        ""
    };
    let config = Config::parse("gputest.toml".as_ref(), text.into()).unwrap();
    let mut planner = Planner::with_configs(&options, vec![config]);
    planner.version = Some(Version(2025, 3, 0));
    match given {
        Given::NoGpu => planner.probe = Some(Probe::Absent("no driver".into())),
        Given::Outer(flags) => {
            let words: Vec<_> = ["compute-sanitizer"]
                .into_iter()
                .chain(flags.split(' '))
                .collect();
            planner.outer = OuterSanitizer::from_command_line(&words);
        }
        Given::Nothing | Given::Config(_) => {}
    }
    planner.plan(test(spec), pass)
}

const PLAIN: Change = |_| {};
const HOST: Change = |spec| spec.role = Role::Host;
const ADOPTED: Change = |spec| spec.role = Role::Adopted;
const HEAVY: Change = |spec| spec.options.heavy = Some(Heavy::Work);
const EXPECTS_LEAK: Change = |spec| {
    spec.options.expect = Some(Expect {
        tool: Tool::Memcheck,
        kind: Kind::Leak,
        kernel: None,
    })
};

#[test]
fn what_is_skipped_and_why() {
    let heavy_host: Change =
        |spec| (spec.role, spec.options.heavy) = (Role::Host, Some(Heavy::ManagedMemory));
    let ipc: Change = |spec| spec.options.requires.capabilities = vec![Capability::Ipc];
    let until_fixed: Change = |spec| {
        let versions = VersionRange {
            since: None,
            before: Some(Version(2025, 4, 0)),
        };
        spec.options.skip_under = vec![SkipUnder {
            tools: vec![Tool::Racecheck],
            versions,
            reason: "slow".into(),
        }];
    };
    let outer = Given::Outer("--tool racecheck --error-exitcode 1");
    let slow = || Some(Skip::Declared("slow".into()));
    let rows: [(Change, Given, Pass, Option<Skip>); 19] = [
        (PLAIN, Given::Nothing, RACECHECK, None),
        (
            |spec| spec.ignored = Some(String::new()),
            Given::Nothing,
            NATIVE,
            Some(Skip::Ignored),
        ),
        (
            PLAIN,
            Given::NoGpu,
            NATIVE,
            Some(Skip::Machine("no driver".into())),
        ),
        (ADOPTED, Given::NoGpu, NATIVE, None),
        (HOST, Given::NoGpu, NATIVE, None),
        (HOST, Given::Nothing, RACECHECK, Some(Skip::Host)),
        (
            HOST,
            Given::Config("[[override]]\nhost = false"),
            RACECHECK,
            None,
        ),
        (HEAVY, Given::Nothing, NATIVE, None),
        (
            HEAVY,
            Given::Nothing,
            RACECHECK,
            Some(Skip::Heavy(Heavy::Work)),
        ),
        (
            HEAVY,
            Given::Config("[racecheck]\nheavy = false"),
            RACECHECK,
            None,
        ),
        (
            heavy_host,
            outer,
            NATIVE,
            Some(Skip::Heavy(Heavy::ManagedMemory)),
        ),
        (ipc, Given::Nothing, RACECHECK, None),
        (
            ipc,
            Given::Nothing,
            INITCHECK,
            Some(Skip::Unsupported(Tool::Initcheck, Capability::Ipc)),
        ),
        (until_fixed, Given::Nothing, RACECHECK, slow()),
        (until_fixed, outer, NATIVE, slow()),
        (until_fixed, Given::Nothing, INITCHECK, None),
        (
            EXPECTS_LEAK,
            Given::Nothing,
            NATIVE,
            Some(Skip::Expects(Tool::Memcheck)),
        ),
        (EXPECTS_LEAK, Given::Nothing, Pass::MEMCHECK, None),
        (
            PLAIN,
            Given::Config("[initcheck]\nskip = ['a::*']"),
            RACECHECK,
            None,
        ),
    ];
    for (row, (change, given, pass, skip)) in rows.into_iter().enumerate() {
        assert_eq!(plan(change, given, pass).err(), skip, "row {row}");
    }
}

#[test]
fn time_limits_in_seconds() {
    let own: Change = |spec| spec.options.timeout = Some(Duration::from_secs(2));
    let rows = [
        (PLAIN, Given::Nothing, NATIVE, Some(300)),
        (ADOPTED, Given::Nothing, NATIVE, None),
        (own, Given::Nothing, INITCHECK, Some(20)),
        (own, Given::Nothing, RACECHECK, Some(60)),
        (own, Given::Outer("--tool initcheck"), NATIVE, Some(20)),
        (own, Given::Config("timeout = '9s'"), NATIVE, Some(2)),
        (
            own,
            Given::Config("[[override]]\ntimeout = '9s'\ntimeout-factor = 2"),
            RACECHECK,
            Some(18),
        ),
    ];
    for (row, (change, given, pass, seconds)) in rows.into_iter().enumerate() {
        assert_eq!(
            plan(change, given, pass).unwrap().limit,
            seconds.map(Duration::from_secs),
            "row {row}"
        );
    }
}

#[test]
fn an_outer_sanitizer_is_taken_over_only_where_its_findings_would_fail_nothing() {
    let checker = |change, flags| {
        plan(change, Given::Outer(flags), NATIVE)
            .unwrap()
            .setup
            .checker
    };
    assert_eq!(checker(PLAIN, "--tool racecheck"), RACECHECK);
    assert_eq!(checker(PLAIN, "--error-exitcode 256"), Pass::MEMCHECK);
    assert_eq!(
        checker(PLAIN, "--tool racecheck --error-exitcode 1"),
        NATIVE
    );
    assert_eq!(checker(HOST, "--tool racecheck"), NATIVE);
}

#[test]
fn tests_that_may_or_must_leak_share_no_worker_with_others() {
    let setup = |change| plan(change, Given::Nothing, Pass::MEMCHECK).unwrap().setup;
    assert_ne!(setup(|spec| spec.options.allow.leaks = true), setup(PLAIN));
    assert!(setup(EXPECTS_LEAK).isolated);
}
