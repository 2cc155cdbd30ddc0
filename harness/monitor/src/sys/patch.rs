//! Redirecting the table entries through which another library makes its calls.

use super::loader::{Loaded, each_library};
use std::ffi::{CStr, c_char, c_int};
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

unsafe extern "C" {
    safe fn getpagesize() -> c_int;
    fn mprotect(page: usize, length: usize, access: c_int) -> c_int;
}

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    rest: [u64; 4],
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    name: u32,
    rest: [u32; 5],
}

/// `Elf64_Rela`.
#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    addend: i64,
}

/// Makes a library's function pointer writable.
///
/// # Safety
/// `slot` is an aligned pointer in the data of a library that is never unloaded.
pub unsafe fn open_slot(slot: usize) -> Option<&'static AtomicUsize> {
    const READ_AND_WRITE: c_int = 3;
    let page = usize::try_from(getpagesize()).ok()?;
    // SAFETY: the page is data, so adding write access takes nothing away; the rest is the caller's promise.
    unsafe {
        (mprotect(slot & !(page - 1), page, READ_AND_WRITE) == 0)
            .then(|| AtomicUsize::from_ptr(slot as *mut usize))
    }
}

/// Points every use of the imported function `name`, in the libraries whose path is `chosen`, at `ours`.
///
/// # Safety
/// `ours` has that function's signature and may stand in for it.
pub unsafe fn redirect_import(chosen: impl Fn(&str) -> bool, name: &CStr, ours: usize) {
    each_library(|path, library| {
        let slots = chosen(path).then(|| import_slots(library, name)).flatten();
        for slot in slots.unwrap_or_default() {
            // SAFETY: the library's own relocations say that the function's address is kept there.
            unsafe { open_slot(slot) }.inspect(|slot| slot.store(ours, Ordering::Release));
        }
    });
}

/// Where a library keeps the address of `name`.
fn import_slots(library: &Loaded, name: &CStr) -> Option<Vec<usize>> {
    const DYNAMIC: u32 = 2;
    const STRINGS: usize = 5;
    const SYMBOLS: usize = 6;
    /// The tags of a table's address and size: the calls' relocations, then the data's.
    const RELOCATIONS: [(usize, usize); 2] = [(23, 2), (7, 8)];
    cfg!(target_pointer_width = "64").then_some(())?;
    // SAFETY: these are the tables that the loader itself has just used, read within their stated sizes.
    unsafe {
        let segments = slice::from_raw_parts(
            library.segments.cast::<Segment>(),
            library.segment_count.into(),
        );
        let dynamic =
            library.base + segments.iter().find(|it| it.kind == DYNAMIC)?.address as usize;
        let entries = (0..)
            .map(|at| *(dynamic as *const [usize; 2]).add(at))
            .take_while(|[tag, _]| *tag != 0);
        let value = |wanted| {
            entries
                .clone()
                .find(|[tag, _]| *tag == wanted)
                .map(|[_, value]| value)
        };
        // glibc has made them absolute, unless the segment is read-only.
        let address = |tag| {
            value(tag).map(|at| {
                if at < library.base {
                    library.base + at
                } else {
                    at
                }
            })
        };
        let (strings, symbols) = (
            address(STRINGS)? as *const c_char,
            address(SYMBOLS)? as *const Symbol,
        );
        let table = |(start, size)| {
            let count = value(size)? / size_of::<Relocation>();
            Some(slice::from_raw_parts(
                address(start)? as *const Relocation,
                count,
            ))
        };
        let is_use = |relocation: &&Relocation| match (relocation.info >> 32) as usize {
            0 => false,
            symbol => CStr::from_ptr(strings.add((*symbols.add(symbol)).name as usize)) == name,
        };
        let uses = RELOCATIONS
            .into_iter()
            .filter_map(table)
            .flatten()
            .filter(is_use);
        Some(
            uses.map(|relocation| library.base + relocation.offset as usize)
                .collect(),
        )
    }
}

#[cfg(all(test, target_env = "gnu"))]
mod tests {
    use super::*;

    #[test]
    fn finds_where_the_program_keeps_an_import() {
        let mut slots = Vec::new();
        each_library(|path, library| {
            slots.extend(
                path.is_empty()
                    .then(|| import_slots(library, c"getpagesize"))
                    .flatten(),
            )
        });
        // SAFETY: it is one of this program's own table entries.
        let kept = unsafe { *(slots[0][0] as *const usize) };
        assert_eq!(kept, getpagesize as *const () as usize);
    }
}
