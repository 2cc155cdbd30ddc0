//! Edits to the user's files that can be taken back.

use gputest_runner::{Error, files};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What each file held before we began; `None` if it did not exist.
#[derive(Default)]
pub struct Journal(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Journal {
    /// Notes a file that is about to change, and gives what it first held.
    pub fn watch(&mut self, path: &Path) -> Result<&[u8], Error> {
        let now = match fs::read(path) {
            Ok(bytes) => Some(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                return Err(Error::new(
                    format!("cannot read {}: {error}", path.display()),
                    "check its permissions",
                ));
            }
        };
        Ok(self
            .0
            .entry(path.into())
            .or_insert(now)
            .as_deref()
            .unwrap_or_default())
    }

    /// Replaces a file's text, keeping the byte order mark and the line ends that it began with.
    pub fn write(&mut self, path: &Path, text: &str) -> Result<(), Error> {
        let original = self.watch(path)?;
        let mark = if original.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            BYTE_ORDER_MARK
        } else {
            ""
        };
        let text = with_line_ends_of(&String::from_utf8_lossy(&original[mark.len()..]), text);
        replace(path, format!("{mark}{text}").as_bytes())
    }

    /// Puts every file back. If one cannot be restored, the others still are.
    pub fn restore(&self) -> Result<(), Error> {
        let restore = |(path, original): (&PathBuf, &Option<Vec<u8>>)| match original {
            same if *same == fs::read(path).ok() => Ok(()),
            Some(bytes) => replace(path, bytes),
            None => fs::remove_file(path).map_err(|error| {
                Error::new(
                    format!("cannot remove {}: {error}", path.display()),
                    "remove it by hand",
                )
            }),
        };
        let outcomes: Vec<_> = self.0.iter().map(restore).collect();
        outcomes.into_iter().collect()
    }
}

/// Ends each line of `text` as `original` ended it, and a new one as most were ended.
fn with_line_ends_of(original: &str, text: &str) -> String {
    let mut ends: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for (line, whole) in original
        .lines()
        .zip(original.split_inclusive('\n'))
        .filter(|(line, whole)| line != whole)
    {
        ends.entry(line)
            .or_default()
            .push_back(&whole[line.len()..]);
    }
    let usual = if 2 * original.matches("\r\n").count() > original.matches('\n').count() {
        "\r\n"
    } else {
        "\n"
    };
    let ended = |(line, whole)| match line == whole {
        true => [line, ""],
        false => [
            line,
            ends.get_mut(line)
                .and_then(VecDeque::pop_front)
                .unwrap_or(usual),
        ],
    };
    text.lines()
        .zip(text.split_inclusive('\n'))
        .flat_map(ended)
        .collect()
}

fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let before = fs::metadata(path);
    files::replace(path, |out| out.write_all(bytes))?;
    // Some file systems have no modes; the text is what matters.
    let _ = before.and_then(|before| fs::set_permissions(path, before.permissions()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_line_ends_are_kept() {
        assert_eq!(
            with_line_ends_of("a\r\nb\nc\r\nd", "a\nnew\nb\nc\nd"),
            "a\r\nnew\r\nb\nc\r\nd"
        );
    }
}
