use super::*;
use crate::execute::End;
use crate::model::Pass;
use crate::testing::{clean, done, job, named, parsed, record};

fn leak_at(address: u64) -> Record {
    parsed(&format!("Leaked 8 bytes at {address:#x}"))
}

fn allocating(address: u64) -> Done {
    let mut done = done();
    done.activity
        .as_mut()
        .unwrap()
        .live_allocations
        .push(address);
    done
}

/// Runs a worker. Each test has the records that are written while it runs. Gives for each test the
/// number of its findings, with `?` for a suspect and `!` where its leak check is lost.
fn charges(tests: Vec<(Vec<Record>, Done)>, at_exit: Vec<Record>) -> (String, usize) {
    let job = job(named("a"), Pass::MEMCHECK);
    let (mut attribution, mut attempts) = (Attribution::new(job.clone()), Vec::new());
    for (records, done) in tests {
        attribution.begin_test();
        records
            .into_iter()
            .for_each(|record| attribution.add(record));
        attribution.end_test(Some(&done));
        attempts.push(Attempt {
            end: End::Finished(Box::new(done)),
            ..clean(&job)
        });
    }
    at_exit
        .into_iter()
        .for_each(|record| attribution.add(record));
    let unattributed = attribution.finish(&mut attempts, true);
    let describe = |Attempt { checked, .. }: &Attempt<'_>| {
        let suspect = if checked.is_suspect { "?" } else { "" };
        let lost = if checked.leak_check == LeakCheck::Done {
            ""
        } else {
            "!"
        };
        format!("{}{suspect}{lost}", checked.findings.records().len())
    };
    (
        Vec::from_iter(attempts.iter().map(describe)).join(" "),
        unattributed.records().len(),
    )
}

#[test]
fn a_record_belongs_to_the_test_that_was_running() {
    let tests = vec![
        (vec![], done()),
        (vec![record(Kind::Race, 1)], done()),
        (vec![], done()),
    ];
    assert_eq!(charges(tests, vec![]), ("0 1 0".into(), 0));
}

#[test]
fn a_leak_belongs_to_the_last_test_that_allocated_its_address() {
    let tests = vec![
        (vec![], allocating(16)),
        (vec![], allocating(16)),
        (vec![], allocating(32)),
    ];
    assert_eq!(charges(tests, vec![leak_at(16)]), ("0 1 0".into(), 0));
}

#[test]
fn a_childs_leak_is_not_charged_by_an_address_of_the_parent() {
    let with_child = Done {
        had_children: true,
        ..done()
    };
    assert_eq!(
        charges(
            vec![(vec![], allocating(16)), (vec![leak_at(16)], with_child)],
            vec![]
        ),
        ("0 1".into(), 0)
    );
}

#[test]
fn a_leak_with_an_unknown_address_makes_every_test_a_suspect_unless_there_is_only_one() {
    assert_eq!(
        charges(vec![(vec![], done()); 2], vec![leak_at(16)]),
        ("0? 0?".into(), 1)
    );
    assert_eq!(
        charges(vec![(vec![], done())], vec![leak_at(16)]),
        ("1".into(), 0)
    );
}

#[test]
fn a_reset_costs_the_earlier_tests_their_leak_check_if_it_shows_a_leak() {
    let reset = Done {
        health: Health::Reset,
        ..done()
    };
    let worker = |records| {
        charges(
            vec![(vec![], allocating(16)), (records, reset.clone())],
            vec![],
        )
    };
    assert_eq!(worker(vec![leak_at(16)]), ("1! 0".into(), 0));
    assert_eq!(worker(vec![]), ("0 0".into(), 0));
}

#[test]
fn a_record_beside_an_earlier_tests_late_work_has_both_as_suspects() {
    let beside = Done {
        late_work_of: vec![0],
        ..done()
    };
    let tests = vec![
        (vec![], done()),
        (vec![], done()),
        (vec![record(Kind::Race, 1)], beside),
    ];
    assert_eq!(charges(tests, vec![]), ("0? 0 0?".into(), 1));
}
