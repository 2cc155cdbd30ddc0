//! Taking files out of a Python wheel, each checked against the hash in the wheel's `RECORD`.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;
use zip::ZipArchive;

/// An open wheel.
pub struct Wheel {
    zip: ZipArchive<BufReader<File>>,
    /// `sha256=…` by path.
    hashes: BTreeMap<String, String>,
}

impl Wheel {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut zip = ZipArchive::new(BufReader::new(File::open(path)?))?;
        let mut hashes = BTreeMap::new();
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            if member.name_raw().ends_with(b".dist-info/RECORD") {
                for row in csv::ReaderBuilder::new()
                    .has_headers(false)
                    .from_reader(member)
                    .deserialize()
                {
                    let (path, hash, _size): (String, String, String) = row?;
                    hashes.insert(path, hash);
                }
            }
        }
        Ok(Self { zip, hashes })
    }

    /// Copies the members whose file names are `wanted` side by side into `folder`, as executables.
    /// A file that is already there stays. Only the last part of a member's path is used, so none
    /// can lead out of the folder.
    pub fn extract(&mut self, folder: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        // Where a wheel has a name twice, `bin/` holds a wrapper script or a copy.
        let mut members: Vec<_> = self.hashes.iter().collect();
        members.sort_by_key(|(path, _)| path.contains("/bin/"));
        for (path, hash) in members {
            let Some(name) = Path::new(path).file_name().and_then(|name| name.to_str()) else {
                continue;
            };
            let destination = folder.join(name);
            let is_32_bit = path.contains("/x86/");
            if is_32_bit || !wanted(name) || destination.exists() {
                continue;
            }
            let mut bytes = Vec::new();
            io::copy(&mut self.zip.by_name(path)?, &mut bytes)?;
            if *hash
                != format!(
                    "sha256={}",
                    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&bytes))
                )
            {
                return Err(io::Error::other(format!(
                    "{path} does not match its recorded hash"
                )));
            }
            fs::write(&destination, bytes)?;
            #[cfg(unix)]
            fs::set_permissions(
                &destination,
                std::os::unix::fs::PermissionsExt::from_mode(0o755),
            )?;
        }
        Ok(())
    }
}
