//! Which tests take serial_test's lock.

use crate::attribute::{Attribute, is_test_word};
use crate::imports::Imports;

/// Attributes that are known to add no `#[serial]`, by the last part of their path.
const HARMLESS: [&str; 24] = [
    "allow",
    "awt",
    "case",
    "cfg",
    "deny",
    "expect",
    "file_parallel",
    "file_serial",
    "forbid",
    "gpu_test",
    "ignore",
    "inline",
    "main",
    "parallel",
    "quickcheck",
    "rstest",
    "should_panic",
    "skip",
    "test",
    "test_case",
    "test_matrix",
    "timeout",
    "traced_test",
    "warn",
];

/// What the source says of `#[serial]`. Each entry is a test's name, or ends in `::` and stands for
/// all the names that start with it. A test that a macro writes may be in neither list.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Serial {
    /// The tests that have the attribute, or are in a module that has it, under any `cfg`.
    pub marked: Vec<String>,
    /// The tests that are sure not to.
    pub unmarked: Vec<String>,
}

/// The last part of each path that an attribute may stand for.
fn words(attributes: &[Attribute], imports: &Imports) -> Vec<String> {
    let meanings = attributes.iter().flat_map(|it| imports.resolve(&it.path()));
    meanings.filter_map(|mut it| it.path.pop()).collect()
}

impl Serial {
    /// Notes a module, whose `path` ends in `::`.
    pub(crate) fn add_module(&mut self, path: &str, attributes: &[Attribute], imports: &Imports) {
        if words(attributes, imports).iter().any(|it| it == "serial") {
            self.marked.push(path.into());
        }
    }

    /// Notes a function. A macro that it is inside may give it more attributes.
    pub(crate) fn add_function(
        &mut self,
        path: String,
        attributes: &[Attribute],
        imports: &Imports,
        in_macro: bool,
    ) {
        let words = words(attributes, imports);
        let is_known = !in_macro && words.iter().all(|word| HARMLESS.contains(&word.as_str()));
        let list = if words.iter().any(|word| word == "serial") {
            &mut self.marked
        } else if is_known && words.iter().any(|word| is_test_word(word)) {
            &mut self.unmarked
        } else {
            return;
        };
        // The cases of a test are named as if it were a module.
        if words.iter().any(|it| is_test_word(it) && it != "test") {
            list.push(format!("{path}::"));
        }
        list.push(path);
    }
}
