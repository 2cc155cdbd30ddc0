//! Races on shared memory. The kernels are in `kernels/gallery/shared.cu`.

use crate::pair::is_reversed;
use anyhow::Result;
use gputest::Gpu;
use gputest::kit::Allocator::Plain;
use gputest_suites::kernels::GALLERY_SHARED as SHARED;
use gputest_suites::{grid, launch};

/// Runs a kernel that reverses the numbers of its threads.
pub fn reverse(gpu: &Gpu, kernel: &str, threads: u32, bug: bool) -> Result<()> {
    let out = Plain.zeros(gpu, threads as usize)?;
    launch!(
        gpu.stream(),
        SHARED.kernel(gpu, kernel)?,
        grid(1, threads),
        out,
        bug
    )?;
    is_reversed(&out)
}

pairs! {
    #[bug(expect(racecheck = "race", kernel = "reverse"))]
    fn read_after_write(gpu, bug) {
        reverse(gpu, "reverse", 128, bug)
    }

    #[bug(expect(racecheck = "race", kernel = "reverse_reusing"))]
    fn write_after_read(gpu, bug) {
        reverse(gpu, "reverse_reusing", 128, bug)
    }

    #[bug(expect(racecheck = "race", kernel = "reverse_from_leader"))]
    fn write_after_write(gpu, bug) {
        reverse(gpu, "reverse_from_leader", 128, bug)
    }

    #[bug(expect(racecheck = "race", kernel = "reverse_by_count"))]
    fn increment_that_is_not_atomic(gpu, bug) {
        reverse(gpu, "reverse_by_count", 128, bug)
    }

    /// racecheck calls this one a warning.
    #[bug(expect(racecheck = "race", kernel = "reverse_warp"))]
    fn within_a_warp(gpu, bug) {
        reverse(gpu, "reverse_warp", 32, bug)
    }
}
