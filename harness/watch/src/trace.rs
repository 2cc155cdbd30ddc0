//! Adding up the tracer's events, test by test.

use crate::Trace;
use crate::sys::tracer::{self, Event};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// A block this large that outlives tests, while they launch and allocate nothing else, looks like a pool.
const POOL_BYTES: u64 = 32 << 20;

/// Names the kernels of a cubin.
pub type ListKernels = fn(&[u8]) -> Option<Vec<String>>;

#[derive(Default)]
struct Tally {
    trace: Trace,
    list_kernels: Option<ListKernels>,
    /// Each live allocation's size, and the number of the test that made it.
    live: HashMap<u64, (u64, u64)>,
    test: u64,
    held_bytes: u64,
    small_allocations: u64,
    large_blocks: u64,
}

fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: LazyLock<Mutex<Tally>> = LazyLock::new(Mutex::default);
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts tracing, and tells whether that worked.
pub fn start(library: &Path, list_kernels: Option<ListKernels>) -> bool {
    tally().list_kernels = list_kernels;
    tracer::subscribe(library, |event| tally().add(event)).is_some()
}

/// The record of the test that has just ended.
pub fn take(had_children: bool) -> Trace {
    let mut tally = tally();
    let mut trace = std::mem::take(&mut tally.trace);
    trace.opaque |= had_children;
    trace.driver_micros = tracer::take_driver_micros();
    let freed_all_it_took = trace.profile.peak_bytes > 0 && tally.held_bytes == 0;
    trace.profile.own_pool = trace.profile.launches > 0
        && tally.large_blocks > 0
        && tally.small_allocations == 0
        && !freed_all_it_took;
    (tally.test, tally.held_bytes, tally.small_allocations) = (tally.test + 1, 0, 0);
    trace
}

impl Tally {
    fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Launch {
                name,
                threads,
                shared,
            } => {
                let used = self.trace.kernels.entry(name).or_default();
                (used.launches, used.threads) =
                    (used.launches + 1, used.threads.saturating_add(threads));
                used.shared |= shared;
                self.trace.profile.launches += 1;
                self.trace.profile.shared_launches += u64::from(shared);
            }
            Event::GraphLaunch => self.trace.opaque = true,
            Event::Timing => self.trace.times_gpu = true,
            Event::Alloc {
                address,
                bytes,
                managed,
            } => {
                // One pooled allocation may be announced twice.
                self.free(address);
                self.live.insert(address, (bytes, self.test));
                self.held_bytes += bytes;
                *(if bytes >= POOL_BYTES {
                    &mut self.large_blocks
                } else {
                    &mut self.small_allocations
                }) += 1;
                let profile = &mut self.trace.profile;
                profile.peak_bytes = profile.peak_bytes.max(self.held_bytes);
                profile.managed_bytes += if managed { bytes } else { 0 };
            }
            Event::Free { address } => self.free(address),
            Event::Module { cubin } => self.trace.loaded.extend(
                self.list_kernels
                    .and_then(|list| list(cubin))
                    .unwrap_or_default(),
            ),
        }
    }

    fn free(&mut self, address: u64) {
        if let Some((bytes, test)) = self.live.remove(&address) {
            self.held_bytes -= if test == self.test { bytes } else { 0 };
            self.large_blocks -= u64::from(bytes >= POOL_BYTES);
        }
    }
}
