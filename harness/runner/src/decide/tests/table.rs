use super::{done_of, play};
use crate::checkers::SecondLook;
use crate::decide::{Decision, Earlier, Facts, Note, Order, decide};
use crate::execute::{Attempt, Death, End, LeakCheck, Unchecked};
use crate::model::{Expect, Kind, Pass, Status, TestSpec, Tool};
use crate::plan::{Job, Purpose};
use crate::testing::{clean, job, named, parsed, record};
use gputest_monitor::protocol::{BodyResult, Health};

const RACECHECK: Pass = Pass::Under(Tool::Racecheck);

/// What happens in one attempt.
type Event = fn(&mut Attempt<'_>);

const NOTHING: Event = |_| {};
const PANICS: Event = |it| done_of(it).body = BodyResult::Failed("wrong sum".into());
const RACES: Event = |it| it.checked.findings.add(record(Kind::Race, 1));
const OVERFLOWS: Event = |it| it.checked.findings.add(record(Kind::OutOfBounds, 1));
const LEAKS: Event = |it| it.checked.findings.add(parsed("Leaked 8 bytes at 0x10"));
const FAULTS: Event = |it| done_of(it).health = Health::Faulted("700".into());
const SEGFAULTS: Event = |it| it.end = End::Died(Death::Signal(11));
const CUT_OFF: Event = |it| it.end = End::Unfinished;
const LOSES_LEAK_CHECK: Event = |it| it.checked.leak_check = LeakCheck::Missing;
const LOSES_IT_ALONE: Event =
    |it| (it.checked.leak_check, it.checked.tests_in_worker) = (LeakCheck::Missing, 1);
const TOOL_KILLED: Event = |it| it.checked.unchecked = Some(Unchecked::ToolKilled(9));
const TOOL_BLIND: Event = |it| it.checked.unchecked = Some(Unchecked::ToolSaid("disabled".into()));
const CAPTURES: Event = |it| done_of(it).activity.as_mut().unwrap().uses_captured_memory = true;
const SUSPECTED: Event = |it| it.checked.is_suspect = true;
const SAYS_NO_MEMORY: Event = |it| {
    it.company.shared_gpu = true;
    done_of(it).body = BodyResult::Failed("CUDA_ERROR_OUT_OF_MEMORY".into());
};
const REFUSED_MEMORY: Event = |it| {
    SAYS_NO_MEMORY(it);
    done_of(it).activity.as_mut().unwrap().was_refused_memory = true;
};
const REFUSED_ATTACH: Event = |it| {
    PANICS(it);
    it.checked.findings.add(parsed("Program hit CUDA_ERROR_INVALID_VALUE (error 1) on CUDA API call to cuStreamAttachMemAsync."));
};

fn after<'a>(event: Event, job: &Job<'a>) -> Attempt<'a> {
    let mut attempt = clean(job);
    event(&mut attempt);
    attempt
}

/// Plays `events`, one for each attempt. Gives the purposes of the reruns, the status and the number of findings.
fn verdict(job: &Job<'_>, events: &[Event]) -> (Vec<Purpose>, Status, usize) {
    let (facts, mut later) = (Facts::default(), events[1..].iter());
    let attempts = play(after(events[0], job), &facts, |rerun| {
        after(*later.next().expect("no more reruns"), &rerun.job)
    });
    let Decision::Outcome(outcome) = decide(&attempts, &facts) else {
        panic!("no outcome")
    };
    (
        attempts[1..]
            .iter()
            .map(|attempt| attempt.job.purpose)
            .collect(),
        outcome.reason.status(),
        outcome.records.len(),
    )
}

#[test]
fn verdicts_and_the_reruns_that_they_take() {
    use Purpose::{FindOwner, GpuToItself, LostCheck};
    use Status::{Crashed, Error, Failed, Passed};
    const UNPADDED: Purpose = Purpose::SecondLook(SecondLook::PaddingMayHide);
    const ATTACHED: Purpose = Purpose::SecondLook(SecondLook::PaddingRefusedCall);
    const BLOCKING: Purpose = Purpose::SecondLook(SecondLook::ToolCrashed);
    const LEAKS_AND_IS_REFUSED: Event =
        |it| [LEAKS, REFUSED_MEMORY].iter().for_each(|event| event(it));
    const LEAKS_AND_PANICS: Event = |it| [LEAKS, PANICS].iter().for_each(|event| event(it));
    const RACES_AND_IS_CUT_OFF: Event = |it| [RACES, CUT_OFF].iter().for_each(|event| event(it));

    type Row = (Pass, &'static [Event], &'static [Purpose], Status, usize);
    let rows: &[Row] = &[
        (Pass::Native, &[NOTHING], &[], Passed, 0),
        (Pass::Native, &[PANICS], &[], Failed, 0),
        (Pass::Native, &[FAULTS], &[], Failed, 0),
        // A finding needs no rerun.
        (RACECHECK, &[RACES], &[], Failed, 1),
        (RACECHECK, &[RACES_AND_IS_CUT_OFF], &[], Failed, 1),
        (Pass::MEMCHECK, &[LEAKS], &[], Failed, 1),
        (Pass::MEMCHECK, &[LEAKS_AND_PANICS], &[], Failed, 0),
        // A check that was lost is repeated, and one that the tool refuses is not.
        (RACECHECK, &[TOOL_BLIND], &[], Error, 0),
        (RACECHECK, &[TOOL_KILLED, NOTHING], &[LostCheck], Passed, 0),
        (RACECHECK, &[TOOL_KILLED, CUT_OFF], &[LostCheck], Error, 0),
        (RACECHECK, &[LOSES_LEAK_CHECK], &[], Passed, 0),
        (
            Pass::MEMCHECK,
            &[LOSES_LEAK_CHECK, LEAKS],
            &[LostCheck],
            Failed,
            1,
        ),
        (
            Pass::MEMCHECK,
            &[LOSES_LEAK_CHECK, LOSES_LEAK_CHECK, NOTHING],
            &[LostCheck; 2],
            Passed,
            0,
        ),
        (
            Pass::MEMCHECK,
            &[LOSES_LEAK_CHECK, LOSES_IT_ALONE],
            &[LostCheck],
            Error,
            0,
        ),
        // Our own flags neither hide a bug nor fail correct code.
        (
            Pass::MEMCHECK,
            &[CAPTURES, CAPTURES],
            &[UNPADDED],
            Passed,
            0,
        ),
        (
            Pass::MEMCHECK,
            &[CAPTURES, OVERFLOWS],
            &[UNPADDED],
            Failed,
            1,
        ),
        (Pass::MEMCHECK, &[CAPTURES, CUT_OFF], &[UNPADDED], Error, 0),
        (
            Pass::MEMCHECK,
            &[REFUSED_ATTACH, NOTHING],
            &[ATTACHED],
            Passed,
            0,
        ),
        (
            Pass::MEMCHECK,
            &[REFUSED_ATTACH, PANICS],
            &[ATTACHED],
            Failed,
            0,
        ),
        (RACECHECK, &[SEGFAULTS, RACES], &[BLOCKING], Failed, 1),
        (RACECHECK, &[SEGFAULTS, NOTHING], &[BLOCKING], Crashed, 0),
        // Only a refusal that the monitor saw is excused, and it excuses nothing else.
        (Pass::Native, &[SAYS_NO_MEMORY], &[], Failed, 0),
        (
            Pass::Native,
            &[REFUSED_MEMORY, NOTHING],
            &[GpuToItself],
            Passed,
            0,
        ),
        (
            Pass::Native,
            &[REFUSED_MEMORY, REFUSED_MEMORY],
            &[GpuToItself],
            Failed,
            0,
        ),
        (
            Pass::MEMCHECK,
            &[LEAKS_AND_IS_REFUSED, NOTHING],
            &[GpuToItself],
            Failed,
            1,
        ),
        // A suspect is not guilty until it is seen to be.
        (
            Pass::MEMCHECK,
            &[SUSPECTED, SUSPECTED, LEAKS],
            &[FindOwner; 2],
            Failed,
            1,
        ),
        (
            Pass::MEMCHECK,
            &[SUSPECTED, CUT_OFF],
            &[FindOwner],
            Passed,
            0,
        ),
    ];
    for (row, (pass, events, reruns, status, findings)) in rows.iter().enumerate() {
        assert_eq!(
            verdict(&job(named("a"), *pass), events),
            (reruns.to_vec(), *status, *findings),
            "row {row}"
        );
    }
}

#[test]
fn an_expected_finding_may_come_from_any_attempt_and_must_be_the_only_kind() {
    let mut spec: TestSpec = named("a");
    spec.options.expect = Some(Expect {
        tool: Tool::Memcheck,
        kind: Kind::OutOfBounds,
        kernel: Some("k".into()),
    });
    let job = job(spec, Pass::MEMCHECK);
    let status = |events: &[Event]| verdict(&job, events).1;
    assert_eq!(
        [status(&[OVERFLOWS]), status(&[CAPTURES, OVERFLOWS])],
        [Status::Passed; 2]
    );
    assert_eq!(
        [
            status(&[NOTHING]),
            status(&[LEAKS]),
            status(&[CAPTURES, NOTHING])
        ],
        [Status::Failed; 3]
    );
}

#[test]
fn the_search_names_the_earlier_test_that_a_failure_depends_on() {
    let names = ["a", "b", "c", "d", "e"];
    let earlier = names.map(|name| Earlier {
        job: job(named(name), Pass::Native),
        seconds: 0.0,
    });
    let (facts, job) = (
        Facts {
            earlier: &earlier,
            ..Facts::default()
        },
        job(named("f"), Pass::Native),
    );
    let search = |event_after: &dyn Fn(std::ops::Range<usize>) -> Event| {
        let attempts = play(after(PANICS, &job), &facts, |rerun| {
            after(event_after(rerun.after.clone()), &rerun.job)
        });
        let Decision::Outcome(outcome) = decide(&attempts, &facts) else {
            panic!("no outcome")
        };
        assert_eq!(outcome.reason.status(), Status::Failed);
        outcome.notes
    };
    for (cause, name) in names.into_iter().enumerate() {
        let notes = search(&|tests| {
            if tests.contains(&cause) {
                PANICS
            } else {
                NOTHING
            }
        });
        assert_eq!(notes, [Note::Order(Order::DependsOn(vec![name]))]);
    }
    assert_eq!(
        search(&|_| NOTHING),
        [Note::Order(Order::Flaky(names.into()))]
    );
    assert_eq!(
        search(&|tests| if tests.is_empty() { NOTHING } else { CUT_OFF }),
        [Note::Order(Order::Unknown(names.into()))]
    );
    assert_eq!(search(&|_| PANICS), []);
}

#[test]
fn an_expected_finding_does_not_explain_the_same_one_with_no_owner() {
    let mut expecting = named("a");
    expecting.options.expect = Some(Expect {
        tool: Tool::Racecheck,
        kind: Kind::Race,
        kernel: None,
    });
    for (spec, left) in [(expecting, 1), (named("b"), 0)] {
        let attempts = [after(RACES, &job(spec, RACECHECK))];
        assert_eq!(
            crate::decide::unexplained(vec![record(Kind::Race, 1)], &[&attempts]).len(),
            left
        );
    }
}
