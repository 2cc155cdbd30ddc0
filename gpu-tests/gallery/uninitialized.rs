//! Reads of memory that was never written. New memory is often zero, which hides them natively.

use crate::pair::has_one_at;
use crate::races::reverse;
use anyhow::{Result, ensure};
use gputest::Gpu;
use gputest::kit::Allocator::{self, Plain, StreamOrdered};
use gputest::kit::LaunchMode;
use gputest_suites::kernels::VECTOR;
use gputest_suites::{cover, launch};

fn count_once(gpu: &Gpu, alloc: Allocator, mode: LaunchMode, bug: bool) -> Result<()> {
    let (stream, increment) = (gpu.stream(), VECTOR.kernel(gpu, "increment")?);
    let count = if bug {
        alloc.alloc(gpu, 1)?
    } else {
        alloc.zeros(gpu, 1)?
    };
    mode.run(stream, || {
        Ok(launch!(stream, increment, cover(1), count, 1usize)?)
    })?;
    has_one_at(&count, 0)
}

pairs! {
    #[bug(expect(initcheck = "uninitialized", kernel = "increment"))]
    fn counter_never_zeroed(gpu, bug) {
        count_once(gpu, Plain, LaunchMode::Direct, bug)
    }

    #[bug(expect(initcheck = "uninitialized", kernel = "increment"))]
    fn pooled_counter_never_zeroed(gpu, bug) {
        count_once(gpu, StreamOrdered, LaunchMode::Direct, bug)
    }

    #[bug(expect(initcheck = "uninitialized", kernel = "increment"))]
    fn in_a_graph(gpu, bug) {
        count_once(gpu, Plain, LaunchMode::Graph, bug)
    }

    /// The kernel writes only the whole blocks, and the copy takes everything.
    #[bug(expect(initcheck = "uninitialized"))]
    fn copy_to_the_host(gpu, bug) {
        // SAFETY: any bits are a `u32`.
        let values = unsafe { gpu.stream().alloc::<u32>(300) }?;
        let len = if bug { 256 } else { 300 };
        launch!(gpu.stream(), VECTOR.kernel(gpu, "iota")?, cover(len), values, len)?;
        ensure!(gpu.stream().clone_dtoh(&values)?.into_iter().eq(0..300));
        Ok(())
    }

    #[bug(
        expect(initcheck = "uninitialized", kernel = "reverse_half_staged"),
        skip_under(initcheck, before = "2025.4", reason = "initcheck watches shared memory from 2025.4")
    )]
    fn shared_memory(gpu, bug) {
        reverse(gpu, "reverse_half_staged", 32, bug)
    }
}
