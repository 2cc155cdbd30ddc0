//! Turning the paths in a log into the workspace's own, with their text.

use crate::model::{Excerpt, Finding, FormerPlace, Kind, Location};
use crate::source_index::SourceIndex;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

const CONTEXT_LINES: u32 = 2;
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 400;

const UNSEEN_PROGRAM: &str = "NVRTC compiled this kernel, but gputest never saw its source. It probably came from the program's own cache: turn that off to see the source";
const MISSING_FILE: &str = "the kernel's source is not on disk, and gputest never saw it compiled. If it came from the program's own cache, turn that off to see the source";

/// Reads each source file once.
#[derive(Debug)]
pub struct Sources {
    root: PathBuf,
    built_in: Option<PathBuf>,
    files: HashMap<PathBuf, Option<String>>,
    index: Option<SourceIndex>,
}

impl Sources {
    /// Paths become relative to `root`. `built_in` is what that folder was called in the build.
    pub fn new(root: &Path, built_in: Option<&Path>) -> Self {
        Self {
            root: root.into(),
            built_in: built_in.map(Into::into),
            files: HashMap::new(),
            index: None,
        }
    }

    /// Resolves every place of a finding. Relative paths may start from `directory` too.
    pub fn resolve_finding(&mut self, finding: &mut Finding, directory: &Path) {
        let mut former = std::mem::take(&mut finding.formerly);
        if let Some(mut at) = finding.location() {
            former.push(FormerPlace {
                kernel: finding.kernel.clone(),
                file: Some(at.file.clone()),
            });
            self.resolve(&mut at, directory);
            let is_in_kernel = finding.kernel.is_some() || finding.kind == Kind::Race;
            if is_in_kernel && at.excerpt.is_none() && finding.compiled_sources.is_empty() {
                let hint = if at.file.ends_with("default_program") {
                    UNSEEN_PROGRAM
                } else {
                    MISSING_FILE
                };
                if !finding.hints.iter().any(|given| given == hint) {
                    finding.hints.push(hint.into());
                }
            }
            (finding.file, finding.excerpt) = (Some(at.file), at.excerpt);
        }
        // An older baseline has each file as it is spelled without a search of the workspace.
        for FormerPlace { kernel, file } in former {
            let file = file.map(|file| self.shown(&self.direct_path(&file, directory)));
            finding.remember(kernel, file);
        }
        let others = [
            &mut finding.other_access,
            &mut finding.launched_at,
            &mut finding.called_from,
        ];
        for at in others.into_iter().flatten() {
            self.resolve(at, directory);
        }
    }

    /// Resolves one place. Text that it already has is what was compiled, and stays.
    pub fn resolve(&mut self, at: &mut Location, directory: &Path) {
        let mut path = self.direct_path(&at.file, directory);
        if at.excerpt.is_none() {
            at.excerpt = self.excerpt_of(&path, at.line);
        }
        if at.excerpt.is_none() && path.is_relative() {
            let index = self
                .index
                .get_or_insert_with(|| SourceIndex::of(&self.root));
            if let Some(found) = index.find(&path)
                && let Some(text) = self.excerpt_of(&found, at.line)
            {
                (path, at.excerpt) = (found, Some(text));
            }
        }
        at.file = self.shown(&path);
    }

    /// The file that a path names from the root or from `directory`, or else the path itself.
    fn direct_path(&self, given: &str, directory: &Path) -> PathBuf {
        let given = Path::new(given);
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
        if path.iter().any(|part| part == "..") {
            path.canonicalize().unwrap_or(path.into())
        } else {
            path.components().collect()
        }
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .display()
            .to_string()
    }

    fn excerpt_of(&mut self, path: &Path, line: u32) -> Option<Excerpt> {
        let read = |path: &PathBuf| {
            fs::metadata(path)
                .ok()
                .filter(|found| found.is_file() && found.len() <= LARGEST_FILE)?;
            Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
        };
        let text = self.files.entry(path.into()).or_insert_with_key(read);
        excerpt(text.as_deref()?, line)
    }
}

/// The lines around `line`, if the text has that many.
pub(crate) fn excerpt(text: &str, line: u32) -> Option<Excerpt> {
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
