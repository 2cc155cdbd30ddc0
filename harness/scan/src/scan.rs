use crate::found::ForeignTest;
use crate::macros;
use crate::serial::Serial;
use crate::walk::Walk;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Finds which tests are marked `#[serial]` in the crate whose root file is `root`. It parses every file.
pub fn serial_tests(root: &Path) -> Serial {
    Walk::from_root(root, Some(&[])).serial
}

/// The foreign tests and the files of one crate.
#[derive(Debug)]
pub struct Scan {
    /// The tests. A function appears once for each of its attributes that is another crate's.
    pub tests: Vec<ForeignTest>,
    files: BTreeSet<PathBuf>,
}

impl Scan {
    /// Scans the crate whose root file is `root`.
    pub fn of(root: &Path) -> Self {
        let quick = Walk::from_root(root, None);
        if !quick.has_test_in_macro {
            return Self::from_walk(quick);
        }
        // A macro may be defined or called in a file that the prefilter passed over. So one full
        // walk finds the definitions, and another applies them.
        let definitions = Walk::from_root(root, Some(&[])).definitions;
        Self::from_walk(Walk::from_root(root, Some(&definitions)))
    }

    fn from_walk(mut walk: Walk<'_>) -> Self {
        for call in &walk.calls {
            walk.tests.extend(macros::tests_of(call, &walk.definitions));
        }
        Self {
            tests: walk.tests,
            files: walk.files,
        }
    }

    /// Whether `path` is a file of the crate under any `cfg`.
    pub fn includes(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|real| self.files.contains(&real))
    }
}
