//! The driver's dispatch table. On x86-64, each entry point of the driver is a stub that calls
//! through a table, so a function that we put there sees the calls of every library in the process.
//! That works under a sanitizer too, where neither CUPTI nor the Sanitizer API can subscribe.

use super::{loader, patch};
use std::sync::atomic::AtomicUsize;

/// The table entry that the stub at `entry` calls or jumps through, made writable.
///
/// # Safety
/// `entry` is the address of a function that the driver exports.
pub unsafe fn slot_of(entry: usize) -> Option<&'static AtomicUsize> {
    let library = loader::library_of(entry).filter(|_| cfg!(target_arch = "x86_64"))?;
    // SAFETY: it is the driver's code, and more of that follows each of its stubs.
    let code = unsafe { std::slice::from_raw_parts(entry as *const u8, 128) };
    // `call [rip + offset]` or `jmp [rip + offset]`.
    let is_indirect = |(_, bytes): &(usize, &[u8])| matches!(bytes, [0xff, 0x15 | 0x25, ..]);
    let (at, bytes) = code.windows(6).enumerate().find(is_indirect)?;
    let offset = i32::from_le_bytes(bytes[2..].try_into().ok()?);
    let slot = (entry + at + 6).checked_add_signed(offset as isize)?;
    let is_drivers = |address| loader::library_of(address).as_ref() == Some(&library);
    (slot.is_multiple_of(8) && is_drivers(slot)).then_some(())?;
    // SAFETY: the address is aligned and inside the driver's image, and it holds a driver's address.
    unsafe { is_drivers(*(slot as *const usize)).then(|| patch::open_slot(slot))? }
}
