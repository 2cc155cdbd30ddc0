//! Finds a file in the workspace from a part of its path. A build script compiles from its own
//! member's folder, and sanitizers before 2025.1 print only base names.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// A larger tree is not searched, because a part of it cannot show that a name is unambiguous.
const MOST_ENTRIES: usize = 200_000;

#[derive(Debug, Default)]
pub struct SourceIndex {
    by_name: HashMap<OsString, Vec<PathBuf>>,
    /// The folders that have a manifest.
    members: Vec<PathBuf>,
}

impl SourceIndex {
    /// Lists the files under `root`, outside hidden folders and Cargo's target folders.
    pub fn of(root: &Path) -> Self {
        let (mut index, mut folders, mut count) = (Self::default(), vec![root.to_owned()], 0);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let (name, path) = (entry.file_name(), entry.path());
                count += 1;
                if count > MOST_ENTRIES {
                    return Self::default();
                } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    index
                        .members
                        .extend((name == "Cargo.toml").then(|| folder.clone()));
                    index.by_name.entry(name).or_default().push(path);
                } else if !name.as_encoded_bytes().starts_with(b".")
                    && !path.join("CACHEDIR.TAG").exists()
                {
                    folders.push(path);
                }
            }
        }
        index
    }

    /// The one file that has this base name, or this path from a member's folder.
    pub fn find(&self, given: &Path) -> Option<PathBuf> {
        let mut found: BTreeSet<PathBuf> = if given.components().count() == 1 {
            self.by_name
                .get(given.as_os_str())?
                .iter()
                .cloned()
                .collect()
        } else {
            let goes_up = given.iter().any(|part| part == "..");
            let tidy = |path: PathBuf| match goes_up {
                true => path.canonicalize().ok(),
                false => Some(path.components().collect()),
            };
            let paths = self.members.iter().map(|member| member.join(given));
            paths
                .filter(|path| path.is_file())
                .filter_map(tidy)
                .collect()
        };
        found.pop_first().filter(|_| found.is_empty())
    }
}
