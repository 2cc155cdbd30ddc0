//! Gathers the tests, and refuses those that could not be listed, selected or run.

use super::declared::Declared;
use super::expected::{ExpectedTest, vanished};
use super::test::Test;
use gputest_runner::Error;
use gputest_runner::model::{Requirements, Role, TestSpec};

/// Every declared test, the `generated` ones, and a failure for each that vanished, sorted by name.
pub(crate) fn collect(generated: Vec<Test>) -> Result<Vec<Test>, Error> {
    // The attributes checked the declared ones as they were compiled.
    generated.iter().try_for_each(|test| check(&test.spec))?;
    let mut tests = generated;
    for declared in inventory::iter::<Declared> {
        declared.expand(&mut tests);
    }
    tests.extend(vanished(inventory::iter::<ExpectedTest>, &tests));
    tests.sort_unstable_by(|a, b| a.spec.name.as_bytes().cmp(b.spec.name.as_bytes()));
    match tests
        .windows(2)
        .find(|pair| pair[0].spec.name == pair[1].spec.name)
    {
        Some(pair) => {
            let (first, second) = (&pair[0].spec, &pair[1].spec);
            let cause = format!(
                "two tests are named `{}`: at {} and {}",
                first.name,
                place(first),
                place(second)
            );
            Err(Error::new(cause, "rename one of them"))
        }
        None => Ok(tests),
    }
}

fn place(spec: &TestSpec) -> String {
    spec.location
        .as_ref()
        .map(|at| format!("{}:{}", at.file, at.line))
        .unwrap_or_default()
}

fn check(spec: &TestSpec) -> Result<(), Error> {
    let options = &spec.options;
    let (fault, fix) = if spec.name.trim().is_empty() {
        ("has an empty name", "give it one")
    } else if spec.name.contains(char::is_control) {
        (
            "has a control character in its name",
            "remove it: a listing has one name a line",
        )
    } else if spec.role == Role::Host
        && (options.expect.is_some() || options.requires != Requirements::default())
    {
        (
            "is `host`, yet expects a finding or requires something of a GPU",
            "remove one of the two",
        )
    } else if options
        .skip_under
        .iter()
        .any(|skip| skip.reason.trim().is_empty())
    {
        (
            "has a `skip_under` with no reason",
            "say why the tool cannot check it",
        )
    } else if options.timeout.is_some_and(|limit| limit.is_zero()) {
        ("has a timeout of zero", "give it a longer one")
    } else {
        return Ok(());
    };
    Err(Error::new(
        format!("the test {:?}, made at {}, {fault}", spec.name, place(spec)),
        fix,
    ))
}

#[cfg(test)]
mod tests {
    use super::{Test, collect};
    use gputest_runner::model::{Kind, Tool};
    use std::time::Duration;

    fn named(name: &str) -> Test {
        Test::new(name, || ())
    }

    #[test]
    fn sorts_by_name() {
        let tests = collect(vec![named("b"), named("a::z"), named("a")]).unwrap();
        assert_eq!(
            tests.iter().map(|test| &test.spec.name).collect::<Vec<_>>(),
            ["a", "a::z", "b"]
        );
    }

    #[test]
    fn refuses_tests_that_could_not_run() {
        for (tests, cause) in [
            (
                vec![named("a"), named("b"), named("a")],
                "two tests are named `a`",
            ),
            (vec![named("")], "empty name"),
            (vec![named("a: test\nb")], "control character"),
            (
                vec![named("a").host().expect(Tool::Racecheck, Kind::Race, None)],
                "is `host`",
            ),
            (vec![named("a").host().requires_devices(2)], "is `host`"),
            (
                vec![named("a").skip_under(&[Tool::Memcheck], " ")],
                "no reason",
            ),
            (vec![named("a").timeout(Duration::ZERO)], "timeout of zero"),
        ] {
            let error = collect(tests).unwrap_err();
            assert!(
                error.cause.contains(cause) && error.cause.contains("collect.rs:"),
                "{error}"
            );
        }
    }
}
