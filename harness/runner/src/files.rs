//! Reading and replacing the files that users keep.

use crate::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

/// Writes `path` so that a reader sees the old file or the whole new one, never a part.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out)?;
        out.flush()
    };
    let attempt = || {
        // A rename would put a plain file in the place of a link, a pipe or `/dev/stdout`.
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return fill(&File::options().write(true).open(path)?);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        // `File::create_new` gives the usual permissions; a plain temporary file is private.
        let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        fill(draft.as_file())?;
        draft.persist(&target)?;
        Ok(())
    };
    attempt().map_err(|error| {
        Error::new(
            format!("cannot write {}: {error}", path.display()),
            "name a file in a folder that you can write to, on a disk with free space",
        )
    })
}

/// Whether two paths lead to one file, or would once it is written.
pub fn is_same(a: &Path, b: &Path) -> bool {
    fn resolve(path: &Path) -> PathBuf {
        let mut resolved = PathBuf::new();
        for part in std::path::absolute(path)
            .unwrap_or(path.into())
            .components()
        {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                part => resolved.push(part),
            }
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        }
        resolved
    }
    resolve(a) == resolve(b)
}

/// Reads a UTF-8 text file, without the byte order mark that some editors add.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut text = fs::read_to_string(path).map_err(|error| {
        let fix = match error.kind() {
            io::ErrorKind::InvalidData => "save it as UTF-8",
            _ => "check the path and its permissions",
        };
        Error::new(format!("cannot read {}: {error}", path.display()), fix)
    })?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}
