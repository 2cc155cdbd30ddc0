//! Failing tests that stand in for those which another crate's attribute has dropped.

use super::test::{Call, Test};
use gputest_runner::model::Location;
use std::collections::BTreeMap;

/// A function that `main!()` found in the source with another crate's test attribute. Whether that
/// attribute expands to ours shows only in the tests that were registered.
pub struct ExpectedTest {
    /// The path of its module with `::` after each part, without the crate.
    pub module: &'static str,
    /// The function's name, or that of the macro that writes it followed by `!`.
    pub name: &'static str,
    /// Its file.
    pub file: &'static str,
    /// What to tell the user if it is missing.
    pub message: &'static str,
}

inventory::collect!(ExpectedTest);

impl ExpectedTest {
    /// An attribute with cases, such as `#[rstest]`, turns the function into a module of tests.
    fn is_among(&self, sorted_names: &[String]) -> bool {
        let own = without_raw_marks(&[self.module, self.name].concat());
        let below = format!("{own}::");
        let first_below = sorted_names.get(sorted_names.partition_point(|name| *name < below));
        sorted_names.binary_search(&own).is_ok()
            || first_below.is_some_and(|name| name.starts_with(&below))
    }
}

/// `module_path!()` writes `r#` only where the name needs it, whatever the source has.
fn without_raw_marks(name: &str) -> String {
    name.replace("r#", "")
}

/// A failing test named `NAME_vanished` for each of `expected` that is not among `registered`.
pub(super) fn vanished<'a>(
    expected: impl IntoIterator<Item = &'a ExpectedTest>,
    registered: &[Test],
) -> Vec<Test> {
    let mut expected = expected.into_iter().peekable();
    if expected.peek().is_none() {
        return Vec::new();
    }
    let mut names: Vec<_> = registered
        .iter()
        .map(|test| without_raw_marks(&test.spec.name))
        .collect();
    names.sort_unstable();
    // A function with several attributes is expected once for each, and needs only one failure.
    let missing: BTreeMap<_, _> = expected
        .filter(|test| !test.is_among(&names))
        .map(|test| {
            (
                format!(
                    "{}{}_vanished",
                    test.module,
                    test.name.trim_end_matches('!')
                ),
                test,
            )
        })
        .collect();
    let failure = |(name, &ExpectedTest { file, message, .. })| {
        let call = Call::Generated(Box::new(move || Err(String::from(message))));
        Test::at(name, Location::new(file, 1), call).host()
    };
    missing.into_iter().map(failure).collect()
}

#[cfg(test)]
mod tests {
    use super::{ExpectedTest, Test, vanished};

    #[test]
    fn only_a_test_of_that_name_or_below_it_counts() {
        let expected =
            ["same", "r#raw", "cases", "gone", "gone", "make!"].map(|name| ExpectedTest {
                module: "m::",
                name,
                file: "m.rs",
                message: "",
            });
        let registered = [
            "m::same",
            "m::raw",
            "m::cases::one",
            "m::cases1",
            "m::gone_too",
            "gone",
            "m::make",
        ]
        .map(|name| Test::new(name, || ()));
        let failures = vanished(&expected, &registered);
        let names: Vec<_> = failures.iter().map(|test| &test.spec.name).collect();
        assert_eq!(names, ["m::gone_vanished", "m::make_vanished"]);
    }
}
