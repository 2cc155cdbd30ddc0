//! Finds the patterns of a config that match nothing, as a typo or a renamed test leaves them.

use super::Config;
use super::file::{Pattern, Rule};
use crate::Error;
use crate::model::{Pass, TestKey, Version};

fn names_none(pattern: &Pattern, tests: &[TestKey<'_>]) -> bool {
    !tests.iter().any(|key| pattern.0.matches(key.test))
}

impl<Skip> Rule<Skip> {
    /// Its patterns that match none of `tests`.
    fn unmatched(&self, tests: &[TestKey<'_>]) -> impl Iterator<Item = &Pattern> {
        let package = self
            .package
            .iter()
            .filter(|it| !tests.iter().any(|key| it.0.matches(key.package)));
        let binary = self
            .binary
            .iter()
            .filter(|it| !tests.iter().any(|key| it.0.matches(key.binary)));
        let names = self.tests.iter().chain(&self.only).flatten();
        package
            .chain(binary)
            .chain(names.filter(|it| names_none(it, tests)))
    }

    /// Its `only` list, if that skips all of the `tests` that the rule covers.
    fn empty_only(
        &self,
        tests: &[TestKey<'_>],
        pass: Pass,
        version: Option<Version>,
    ) -> Option<&[Pattern]> {
        let only = self.only.as_deref()?;
        let mut covered = tests
            .iter()
            .filter(|key| self.covers(**key, pass, version))
            .peekable();
        covered.peek()?;
        let is_listed = |key: &TestKey<'_>| only.iter().any(|pattern| pattern.0.matches(key.test));
        (!covered.any(is_listed)).then_some(only)
    }
}

impl Config {
    /// The patterns that match none of `tests`.
    pub fn unmatched_patterns(&self, tests: &[TestKey<'_>]) -> Vec<&str> {
        let sections = || self.sections().map(|(_, rule)| rule);
        let skips = sections()
            .flat_map(|rule| &rule.skip)
            .filter(|it| names_none(it, tests));
        let of_overrides = self
            .file
            .overrides
            .iter()
            .flat_map(|rule| rule.unmatched(tests));
        let all = sections()
            .flat_map(|rule| rule.unmatched(tests))
            .chain(skips)
            .chain(of_overrides);
        all.map(|pattern| pattern.0.as_str()).collect()
    }

    /// Refuses an `only` list that would leave `pass` with nothing to check, and the run green.
    pub fn refuse_empty_only(
        &self,
        tests: &[TestKey<'_>],
        pass: Pass,
        version: Option<Version>,
    ) -> Result<(), Error> {
        let holds = |tool: &Option<_>| {
            pass.tool()
                .is_some_and(|own| tool.is_none_or(|tool| tool == own))
        };
        let sections = self.sections().filter(|(tool, _)| holds(tool));
        let of_sections = sections.filter_map(|(_, rule)| rule.empty_only(tests, pass, version));
        let of_overrides = self
            .file
            .overrides
            .iter()
            .filter_map(|rule| rule.empty_only(tests, pass, version));
        let Some(only) = of_sections.chain(of_overrides).next() else {
            return Ok(());
        };
        let patterns: Vec<_> = only.iter().map(|pattern| pattern.0.as_str()).collect();
        Err(Error::new(
            format!(
                "`only = {patterns:?}` in {} matches no test, so the {pass} pass would check nothing",
                Self::NAME
            ),
            "correct it (`*` matches any text); if it is meant for another target, name that with `binary` or `package` in the same table",
        ))
    }
}
