//! Watching driver calls in a process that the sanitizer is checking, where neither the Sanitizer
//! API nor CUPTI can subscribe. On x86-64 each entry point of the driver is a stub that calls
//! through a table, and we stand in that table. Whatever cannot be verified counts as unseen.

use super::driver::{Driver, Handle};
use super::launch::{Config, Launch};
use super::{loader, patch};
use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::{c_int, c_uint};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The driver's own function behind each of our stand-ins.
static ORIGINALS: [AtomicUsize; 16] = [const { AtomicUsize::new(0) }; 16];
static EXCLUDED: OnceLock<HashSet<String>> = OnceLock::new();
static BROKEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set for a trial call, and cleared by the stand-in that it reaches.
    static TRIAL: Cell<bool> = const { Cell::new(false) };
}

/// Declares a stand-in that calls the driver, and runs `$after` if that succeeded.
macro_rules! stand_in {
    ($name:ident($($argument:ident: $kind:ty),*), $after:expr) => {
        unsafe extern "C" fn $name<const INDEX: usize>($($argument: $kind),*) -> c_int {
            if TRIAL.replace(false) {
                return 0;
            }
            // SAFETY: this is the function that the entry point would have called with these arguments.
            let status = unsafe {
                std::mem::transmute::<usize, unsafe extern "C" fn($($kind),*) -> c_int>(ORIGINALS[INDEX].load(Ordering::Acquire))($($argument),*)
            };
            if status == 0 {
                $after;
            }
            status
        }
    };
}

stand_in!(
    kernel(handle: Handle, a: c_uint, b: c_uint, c: c_uint, d: c_uint, e: c_uint, f: c_uint, shared: c_uint, stream: Handle, values: usize, extra: usize),
    watch(Launch { handle, asks_for_shared: shared > 0 })
);
stand_in!(
    cooperative(handle: Handle, a: c_uint, b: c_uint, c: c_uint, d: c_uint, e: c_uint, f: c_uint, shared: c_uint, stream: Handle, values: usize),
    watch(Launch { handle, asks_for_shared: shared > 0 })
);
stand_in!(
    configured(config: *const Config, handle: Handle, values: usize, extra: usize),
    // SAFETY: it is the config that the driver has just accepted.
    watch(unsafe { Launch::configured(handle, config) })
);
// Calls of up to four arguments whose kernels we do not see.
stand_in!(opaque(a: usize, b: usize, c: usize, d: usize), BROKEN.store(true, Ordering::Release));
stand_in!(
    new_stream(stream: *mut Handle, flags: c_uint, priority: c_int),
    // SAFETY: the driver has just written the new stream there.
    order(unsafe { *stream }, flags)
);

fn watch(launch: Launch) {
    let seen = Driver::get().ok().and_then(|driver| launch.inspect(driver));
    let is_fine = seen.is_some_and(|(name, shared)| {
        !shared || EXCLUDED.get().is_some_and(|names| !names.contains(&name))
    });
    BROKEN.fetch_or(!is_fine, Ordering::AcqRel);
}

fn order(stream: Handle, flags: c_uint) {
    const NON_BLOCKING: c_uint = 1;
    if let Some(driver) = Driver::get().ok().filter(|_| flags & NON_BLOCKING == 0) {
        // If this fails, the tool's report stands.
        let _ = driver.wait_for_null_stream(stream);
    }
}

/// Table entries that we stand in.
pub struct Tap(Vec<(&'static AtomicUsize, usize)>);

impl Tap {
    /// Watches every launch for one of `excluded` with shared memory. `None` if some launch could go unseen.
    pub fn launches(driver: &Driver, excluded: &[String]) -> Option<Self> {
        EXCLUDED.set(excluded.iter().cloned().collect()).ok()?;
        Self::install(
            driver,
            &[
                (0, "cuLaunchKernel", kernel::<0> as *const ()),
                (1, "cuLaunchKernel_ptsz", kernel::<1> as *const ()),
                (
                    2,
                    "cuLaunchCooperativeKernel",
                    cooperative::<2> as *const (),
                ),
                (
                    3,
                    "cuLaunchCooperativeKernel_ptsz",
                    cooperative::<3> as *const (),
                ),
                (4, "cuLaunchKernelEx", configured::<4> as *const ()),
                (5, "cuLaunchKernelEx_ptsz", configured::<5> as *const ()),
                (6, "cuGraphLaunch", opaque::<6> as *const ()),
                (7, "cuGraphLaunch_ptsz", opaque::<7> as *const ()),
                (8, "cuLaunch", opaque::<8> as *const ()),
                (9, "cuLaunchGrid", opaque::<9> as *const ()),
                (10, "cuLaunchGridAsync", opaque::<10> as *const ()),
                (
                    11,
                    "cuLaunchCooperativeKernelMultiDevice",
                    opaque::<11> as *const (),
                ),
            ],
        )
    }

    /// Makes each new blocking stream wait for the null stream, as CUDA promises that it does anyway.
    pub fn new_streams(driver: &Driver) -> Option<Self> {
        Self::install(
            driver,
            &[
                (12, "cuStreamCreate", new_stream::<12> as *const ()),
                (
                    13,
                    "cuStreamCreateWithPriority",
                    new_stream::<13> as *const (),
                ),
            ],
        )
    }

    fn install(driver: &Driver, entries: &[(usize, &str, *const ())]) -> Option<Self> {
        // An entry point that the driver lacks cannot be called.
        let present = entries.iter().filter_map(|(index, name, ours)| {
            Some((*index, driver.address(name)? as usize, *ours as usize))
        });
        present
            .map(|(index, entry, ours)| Some((stand_in_for(entry, index, ours)?, ours)))
            .collect::<Option<_>>()
            .map(Self)
    }

    /// Whether every launch since the last call was seen, and none broke an exclusion.
    pub fn take_proof(&self) -> bool {
        !BROKEN.swap(false, Ordering::AcqRel)
            && self
                .0
                .iter()
                .all(|(slot, ours)| slot.load(Ordering::Acquire) == *ours)
    }
}

/// The table entry that the stub at `entry` calls or jumps through.
fn table_entry(entry: usize) -> Option<usize> {
    let library = loader::library_of(entry).filter(|_| cfg!(target_arch = "x86_64"))?;
    // SAFETY: it is the driver's code, and more of that follows each of its stubs.
    let code = unsafe { std::slice::from_raw_parts(entry as *const u8, 128) };
    let (at, bytes) = code
        .windows(6)
        .enumerate()
        .find(|(_, bytes)| matches!(bytes, [0xff, 0x15 | 0x25, ..]))?;
    let slot = (entry + at + 6)
        .checked_add_signed(i32::from_le_bytes(bytes[2..].try_into().ok()?) as isize)?;
    let is_drivers = |address| loader::library_of(address) == Some(library);
    // SAFETY: the address is aligned and inside the driver's image.
    (slot.is_multiple_of(8) && is_drivers(slot) && is_drivers(unsafe { *(slot as *const usize) }))
        .then_some(slot)
}

fn stand_in_for(entry: usize, index: usize, ours: usize) -> Option<&'static AtomicUsize> {
    // SAFETY: `table_entry` found a function pointer in the driver's data.
    let slot = unsafe { patch::open_slot(table_entry(entry)?)? };
    let original = slot.load(Ordering::Acquire);
    ORIGINALS[index].store(original, Ordering::Release);
    slot.store(ours, Ordering::Release);
    TRIAL.set(true);
    type Any = unsafe extern "C" fn(
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
        usize,
    ) -> c_int;
    // SAFETY: the caller clears the stack in this convention, so extra arguments do no harm. If the
    // call misses our stand-in, the driver refuses its null handles.
    unsafe { std::mem::transmute::<usize, Any>(entry)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0) };
    if TRIAL.replace(false) {
        slot.store(original, Ordering::Release);
        return None;
    }
    Some(slot)
}
