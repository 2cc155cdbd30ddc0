//! The rules for a verdict, on random attempts with crashes and interrupts.

use super::play;
use crate::checkers::SecondLook;
use crate::decide::{Decision, Earlier, Facts, FaultLocator, Outcome, decide};
use crate::execute::{Attempt, Death, End, LeakCheck, Unchecked};
use crate::model::{Expect, Kind, Pass, Status, Tool, Waiver};
use crate::plan::{Job, Purpose};
use crate::testing::{clean, done, job, named, parsed, record};
use fastrand::Rng;
use gputest_monitor::protocol::{BodyResult, Health};
use std::time::Duration;

fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

fn random_job(rng: &mut Rng) -> Job<'static> {
    let pass = rng
        .choice([
            Pass::Native,
            Pass::MEMCHECK,
            Pass::MEMCHECK,
            Pass::Under(Tool::Racecheck),
        ])
        .unwrap();
    let (mut spec, kind) = (named("a"), *rng.choice(Kind::ALL).unwrap());
    spec.options.expect = pass.tool().filter(|_| one_in(rng, 6)).map(|tool| Expect {
        tool,
        kind,
        kernel: None,
    });
    job(spec, pass).with(|settings| {
        let allow = &mut settings.allow;
        [allow.api_errors, allow.leaks, allow.faults] = [(); 3].map(|()| one_in(rng, 5));
    })
}

fn random_end(rng: &mut Rng) -> End {
    let mut done = done();
    let failures = ["wrong sum", "out of memory"].map(|message| BodyResult::Failed(message.into()));
    if one_in(rng, 3) {
        done.body = rng
            .choice([&failures[..], &[BodyResult::Skipped("no".into())]].concat())
            .unwrap();
    }
    if one_in(rng, 6) {
        done.health = rng
            .choice([
                Health::Faulted("700".into()),
                Health::Reset,
                Health::Capturing,
            ])
            .unwrap();
    }
    let activity = done.activity.as_mut().unwrap();
    (activity.was_refused_memory, activity.uses_captured_memory) = (rng.bool(), one_in(rng, 4));
    let bad_ends = [
        End::Died(Death::Signal(11)),
        End::TimedOut(Duration::ZERO),
        End::Flooded,
        End::NotRun(Unchecked::NotMonitored),
        End::Unfinished,
    ];
    if one_in(rng, 4) {
        rng.choice(bad_ends).unwrap()
    } else {
        End::Finished(Box::new(done))
    }
}

/// Gives an attempt, and the number of records in it.
fn random_attempt<'a>(rng: &mut Rng, job: &Job<'a>) -> (Attempt<'a>, u64) {
    let mut attempt = Attempt {
        end: random_end(rng),
        ..clean(job)
    };
    (attempt.company.shared_gpu, attempt.company.had_other_tests) = (rng.bool(), rng.bool());
    if !job.has_log() {
        return (attempt, 0);
    }
    let checked = &mut attempt.checked;
    checked.tests_in_worker = rng.usize(1..4);
    checked.is_suspect = checked.tests_in_worker > 1 && one_in(rng, 6);
    if one_in(rng, 3) {
        checked.leak_check = LeakCheck::Missing;
    }
    if one_in(rng, 6) {
        checked.unchecked = rng.choice([Unchecked::ToolKilled(9), Unchecked::ErrorsNotInLog]);
    }
    let count = if rng.bool() { 0 } else { rng.u64(1..4) };
    for _ in 0..count {
        let hit = |error: &str, call: &str| {
            parsed(&format!("Program hit {error} on CUDA API call to {call}."))
        };
        checked.findings.add(match rng.u32(..6) {
            0 => hit("CUDA_ERROR_OUT_OF_MEMORY (error 2)", "cuMemAlloc"),
            1 => hit(
                "CUDA_ERROR_INVALID_VALUE (error 1)",
                "cuStreamAttachMemAsync",
            ),
            2 => hit("CUDA_ERROR_ILLEGAL_ADDRESS (error 700)", "cuMemFree"),
            3 => parsed("Leaked 8 bytes at 0x10"),
            _ => record(*rng.choice(Kind::ALL).unwrap(), rng.u32(1..3)),
        });
    }
    (attempt, count)
}

fn check_pass(outcome: &Outcome<'_, '_>, attempts: &[Attempt<'_>]) {
    let job = &attempts[0].job;
    assert!(
        outcome
            .records
            .iter()
            .all(|record| job.tolerates(&record.finding)),
        "it passes with a finding"
    );
    let is_whole = |it: &&Attempt<'_>| it.done().is_some() && it.checked.unchecked.is_none();
    let has_leak_check =
        |it: &Attempt<'_>| it.checked.leak_check == LeakCheck::Done || it.faulted();
    let mut whole = attempts.iter().filter(is_whole);
    assert!(
        whole.any(|it| !job.needs_leak_check() || has_leak_check(it)),
        "no attempt was checked in full"
    );

    // A failure turns into a pass only where we caused it.
    let has_failed = attempts[0].own_failure().is_some()
        || matches!(attempts[0].end, End::Died(_) | End::TimedOut(_));
    let is_ours = match attempts.get(1).map(|rerun| rerun.job.purpose) {
        Some(Purpose::GpuToItself | Purpose::SecondLook(SecondLook::PaddingRefusedCall)) => true,
        Some(Purpose::LostCheck) => {
            attempts[0].own_failure().is_none() && attempts[0].checked.unchecked.is_some()
        }
        _ => false,
    };
    assert!(
        !has_failed || is_ours || job.expects().is_some(),
        "a failure was turned into a pass"
    );
}

#[test]
fn every_record_is_reported_or_waived_by_a_named_rule() {
    let earlier = ["x", "y", "z"].map(|name| Earlier {
        job: job(named(name), Pass::Native),
        seconds: 0.0,
    });
    let (mut statuses, mut rules) = (
        std::collections::BTreeSet::new(),
        std::collections::BTreeSet::new(),
    );
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let (planned, locator) = (random_job(rng), job(named("a"), Pass::MEMCHECK));
        let facts = Facts {
            earlier: &earlier[..rng.usize(..=3)],
            fault_locator: if rng.bool() {
                FaultLocator::Job(locator)
            } else {
                FaultLocator::InRun
            },
            can_show_outer: false,
            is_interrupted: one_in(rng, 4),
        };
        let (first, mut written) = random_attempt(rng, &planned);
        let attempts = play(first, &facts, |rerun| {
            let (attempt, count) = random_attempt(rng, &rerun.job);
            written += count;
            attempt
        });
        let Decision::Outcome(outcome) = decide(&attempts, &facts) else {
            // The test has no result, and the interruption fails the run.
            assert!(
                attempts[0].end == End::Unfinished
                    && crate::decide::reportable(&attempts[0]).is_empty(),
                "seed {seed}"
            );
            continue;
        };
        let allowed_fault =
            outcome.shown.faulted() && planned.settings.allow.faults && outcome.records.is_empty();
        let reported: u64 = outcome
            .records
            .iter()
            .map(|record| record.finding.count)
            .sum();
        let accounted = reported + outcome.waived.rules.values().sum::<u64>();
        assert!(
            accounted == written || (allowed_fault && accounted == written + 1),
            "seed {seed}: {outcome:#?}"
        );
        if outcome.reason.status() == Status::Passed {
            let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                check_pass(&outcome, &attempts)
            }));
            assert!(checked.is_ok(), "seed {seed}: {attempts:#?}");
        }
        statuses.insert(outcome.reason.status());
        rules.extend(outcome.waived.rules.into_keys());
    }
    assert_eq!(statuses.len(), Status::ALL.len(), "the cases lack variety");
    // The others apply while the log is read.
    assert_eq!(rules.len(), Waiver::ALL.len() - 4, "the cases lack variety");
}
