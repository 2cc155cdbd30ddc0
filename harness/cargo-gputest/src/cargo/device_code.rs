//! Telling whether the kernels that build scripts have compiled have line info already.

use cargo_metadata::BuildScript;
use memchr::memmem;
use std::fs;
use std::path::Path;
use walkdir::WalkDir;

/// How a fatbin starts: its magic number, version 1, and a header of 16 bytes. The size of its entries follows.
const FATBIN_START: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
/// The bit that `nvcc -G` sets in the flags of each entry.
const DEBUG_FLAG: u64 = 2;

/// Whether the scripts have made kernels, and all of those have line info.
pub fn has_line_info(scripts: &[BuildScript]) -> bool {
    let entries = scripts.iter().flat_map(|it| WalkDir::new(&it.out_dir));
    let mut verdicts = entries.flatten().filter_map(|it| of_file(it.path()));
    verdicts.next() == Some(true) && verdicts.all(|has| has)
}

/// `None` if the file has no kernels.
fn of_file(path: &Path) -> Option<bool> {
    let has = |text: &str| Some(memmem::find(&fs::read(path).ok()?, text.as_bytes()).is_some());
    match path.extension()?.to_str()? {
        "ptx" => has(".loc\t"),
        "cubin" => has(".debug_line"),
        "o" | "a" | "so" | "fatbin" => {
            let bytes = fs::read(path).ok()?;
            let starts = memmem::find_iter(&bytes, &FATBIN_START);
            let verdicts = starts.map(|at| is_debug_fatbin(&bytes[at..]) == Some(true));
            verdicts.reduce(|a, b| a && b)
        }
        _ => None,
    }
}

/// An entry has its header's size at byte 4, its contents' size at byte 8, and its flags at byte 40.
fn is_debug_fatbin(bytes: &[u8]) -> Option<bool> {
    let number = |bytes: &[u8], at| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let size = usize::try_from(number(bytes, 8)?).ok()?;
    let mut entries = bytes.get(16..)?.get(..size)?;
    while !entries.is_empty() {
        let length = (number(entries, 0)? >> 32).checked_add(number(entries, 8)?)?;
        if length == 0 || number(entries, 40)? & DEBUG_FLAG == 0 {
            return Some(false);
        }
        entries = entries.get(usize::try_from(length).ok()?..)?;
    }
    Some(true)
}
