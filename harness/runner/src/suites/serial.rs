//! Keeping `#[serial]` tests apart. serial_test's lock holds within one process, and we run several.

use super::listing::has_text;
use crate::model::TestSpec;
use serde::{Deserialize, Serialize};
use std::cell::LazyCell;
use std::collections::HashSet;
use std::hint::black_box;
use std::path::Path;

/// What a target's source says of `#[serial]`. Each entry is a test's name, or ends in `::` and
/// stands for all the names that start with it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SerialTests {
    /// The tests that have the attribute.
    pub marked: Vec<String>,
    /// The tests that are sure not to.
    pub unmarked: Vec<String>,
}

/// A raw identifier is spelt with `r#` in some names and not in others.
fn plain(name: &str) -> String {
    name.replace("r#", "")
}

fn covers(entries: &HashSet<String>, name: &str) -> bool {
    let mut modules = name.match_indices("::").map(|(at, _)| &name[..at + 2]);
    entries.contains(name) || modules.any(|module| entries.contains(module))
}

impl SerialTests {
    /// Whether an executable has serial_test's code, as its symbols or its panics' paths show.
    pub fn are_in(executable: &Path) -> bool {
        // The name is put together here, as every executable with this function would otherwise have it.
        let name = black_box(["serial", "test"]).join("_");
        let signs = [
            format!("/{name}-"),
            format!("{name}/src/"),
            format!("_ZN11{name}"),
        ];
        let signs = signs.each_ref().map(String::as_str);
        has_text(executable, &[".rodata", ".strtab"], &signs) == Some(true)
    }

    /// Makes the marked tests exclusive. If `executable` has serial_test's code, a test that is in
    /// neither list may take the lock too, and is also made exclusive.
    pub fn keep_apart(&self, tests: &mut [TestSpec], executable: &Path) {
        let [marked, unmarked] = [&self.marked, &self.unmarked]
            .map(|entries| HashSet::from_iter(entries.iter().map(|entry| plain(entry))));
        let has_lock = LazyCell::new(|| Self::are_in(executable));
        for test in tests {
            let name = plain(&test.name);
            test.options.exclusive |=
                covers(&marked, &name) || (!covers(&unmarked, &name) && *has_lock);
        }
    }
}
