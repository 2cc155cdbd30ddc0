//! Turning the paths in a log into the workspace's own, with their text.

use crate::model::{Excerpt, Finding, Location};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

const CONTEXT_LINES: u32 = 2;
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 400;

/// Reads each source file once.
#[derive(Debug)]
pub struct Sources {
    root: PathBuf,
    built_in: Option<PathBuf>,
    files: HashMap<PathBuf, Option<String>>,
}

impl Sources {
    /// Paths become relative to `root`. `built_in` is what that folder was called in the build.
    pub fn new(root: &Path, built_in: Option<&Path>) -> Self {
        Self {
            root: root.into(),
            built_in: built_in.map(Into::into),
            files: HashMap::new(),
        }
    }

    /// Resolves every place of a finding. Relative paths may start from `directory` too.
    pub fn resolve_finding(&mut self, finding: &mut Finding, directory: &Path) {
        if let Some(mut at) = finding.location() {
            self.resolve(&mut at, directory);
            (finding.file, finding.excerpt) = (Some(at.file), at.excerpt);
        }
        for at in [&mut finding.other_access, &mut finding.launched_at]
            .into_iter()
            .flatten()
        {
            self.resolve(at, directory);
        }
    }

    /// Resolves one place.
    pub fn resolve(&mut self, at: &mut Location, directory: &Path) {
        let given = Path::new(&at.file);
        let given = self
            .built_in
            .as_ref()
            .and_then(|built_in| given.strip_prefix(built_in).ok())
            .unwrap_or(given);
        let candidates = [self.root.join(given), directory.join(given)];
        let path = candidates
            .iter()
            .find(|path| path.is_file())
            .map_or(given, PathBuf::as_path);
        // A build script's `../kernels` is the same file as `kernels`.
        let path = if path.iter().any(|part| part == "..") {
            path.canonicalize().unwrap_or(path.into())
        } else {
            path.components().collect()
        };
        let is_small = |path: &Path| {
            fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() <= LARGEST_FILE)
        };
        let read = |path: &PathBuf| {
            Some(
                String::from_utf8_lossy(&fs::read(Some(path).filter(|path| is_small(path))?).ok()?)
                    .into_owned(),
            )
        };
        at.excerpt = self
            .files
            .entry(path.clone())
            .or_insert_with_key(read)
            .as_deref()
            .and_then(|text| excerpt(text, at.line));
        at.file = path
            .strip_prefix(&self.root)
            .unwrap_or(&path)
            .display()
            .to_string();
    }
}

fn excerpt(text: &str, line: u32) -> Option<Excerpt> {
    let first_line = line.saturating_sub(CONTEXT_LINES).max(1);
    let before = line.checked_sub(first_line)? as usize;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .skip(first_line as usize - 1)
        .take(before + 1 + CONTEXT_LINES as usize);
    let lines: Vec<String> = lines
        .map(|line| line.chars().take(LONGEST_LINE).collect())
        .collect();
    (lines.len() > before).then(|| Excerpt {
        first_line,
        text: lines.join("\n"),
    })
}
