//! Unpacking an archive. It may hold nothing but plain files inside its own folder.

use super::index::{EXECUTABLE, INDEX, Index, Writer};
use flate2::bufread::GzDecoder;
use gputest_runner::Error;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Component, Path};

/// Unpacks `file` into the empty `folder`.
pub fn unpack(file: &Path, folder: &Path) -> Result<Index, Error> {
    let unreadable = |error: io::Error| {
        let error = anyhow::Error::new(error);
        Error::new(
            format!("cannot unpack {}: {error:#}", file.display()),
            "pass a whole file that `cargo gputest archive` wrote, and check the disk's free space",
        )
    };
    let input = BufReader::with_capacity(1 << 16, File::open(file).map_err(unreadable)?);
    let mut tar = tar::Archive::new(GzDecoder::new(input));
    let index = unpack_files(&mut tar, folder).map_err(unreadable)?;
    // The checksum comes after tar's end marker.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(unreadable)?;

    let writer: Writer =
        serde_json::from_slice(&index).map_err(|error| unreadable(error.into()))?;
    if writer != Writer::current() {
        return Err(Error::new(
            format!(
                "{} is from cargo-gputest {}, and this is another release",
                file.display(),
                writer.release
            ),
            format!(
                "use the one inside it: tar -xzf {} {EXECUTABLE}",
                file.display()
            ),
        ));
    }
    serde_json::from_slice(&index).map_err(|error| unreadable(error.into()))
}

/// Gives the index's bytes.
fn unpack_files(tar: &mut tar::Archive<impl Read>, folder: &Path) -> io::Result<Vec<u8>> {
    let mut index = None;
    for entry in tar.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let refuse = |why: &str| Err(io::Error::other(format!("{} {why}", path.display())));
        if !path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return refuse("leads out of the archive");
        } else if !entry.header().entry_type().is_file() {
            return refuse("is not a plain file");
        } else if path == Path::new(INDEX) {
            entry.read_to_end(index.insert(Vec::new()))?;
        } else if index.is_none() {
            break;
        } else if path != Path::new(EXECUTABLE) {
            entry.unpack_in(folder)?;
        }
    }
    index.ok_or_else(|| io::Error::other(format!("it does not start with {INDEX}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tar::EntryType;

    #[test]
    fn nothing_is_written_outside_the_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("inside");
        std::fs::create_dir(&folder).unwrap();
        let outside = scratch.path().join("outside");
        for (name, kind, why) in [
            ("../outside", EntryType::Regular, "leads out"),
            ("files/../../outside", EntryType::Regular, "leads out"),
            (outside.to_str().unwrap(), EntryType::Regular, "leads out"),
            ("files/link", EntryType::Symlink, "not a plain file"),
            ("files/link", EntryType::Link, "not a plain file"),
        ] {
            let mut tar = tar::Builder::new(Vec::new());
            for (name, kind) in [(INDEX, EntryType::Regular), (name, kind)] {
                let mut header = tar::Header::new_old();
                header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
                header.set_entry_type(kind);
                header.set_size(0);
                header.set_cksum();
                tar.append(&header, io::empty()).unwrap();
            }
            let bytes = tar.into_inner().unwrap();
            let error =
                unpack_files(&mut tar::Archive::new(bytes.as_slice()), &folder).unwrap_err();
            assert!(error.to_string().contains(why), "{name}: {error}");
            assert!(!outside.exists());
        }
    }
}
