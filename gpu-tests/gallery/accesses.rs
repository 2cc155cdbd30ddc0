//! Reads and writes in the wrong place, and kernels that stop themselves.

use crate::pair::has_one_at;
use anyhow::{Result, ensure};
use gputest::Gpu;
use gputest::cudarc::driver::LaunchConfig;
use gputest::kit::Allocator::{self, Managed, Pinned, Plain, StreamOrdered};
use gputest_suites::kernels::{GALLERY_MEMORY as MEMORY, VECTOR};
use gputest_suites::{cover, grid, launch};

/// Writes element `index` of the middle one of three buffers of `len`.
fn write_at(gpu: &Gpu, alloc: Allocator, len: usize, index: i32) -> Result<()> {
    let (_before, values, _after) = (
        alloc.zeros::<u32>(gpu, len)?,
        alloc.zeros(gpu, len)?,
        alloc.zeros::<u32>(gpu, len)?,
    );
    launch!(
        gpu.stream(),
        MEMORY.kernel(gpu, "write_at")?,
        grid(1, 1),
        values,
        index
    )?;
    has_one_at(&values, index)
}

fn write_after_free(gpu: &Gpu, alloc: Allocator, bug: bool) -> Result<()> {
    let write_at = MEMORY.kernel(gpu, "write_at")?;
    let (old, new) = (alloc.zeros::<u32>(gpu, 100)?, alloc.zeros(gpu, 100)?);
    let address = if bug { old.address() } else { new.address() };
    drop(old);
    gpu.stream().synchronize()?;
    launch!(gpu.stream(), write_at, grid(1, 1), address, 0)?;
    has_one_at(&new, 0)
}

/// Runs a kernel that leaves a 1 in its first argument if its second is good.
fn with_index(gpu: &Gpu, kernel: &str, threads: u32, index: i32) -> Result<()> {
    let out = Plain.zeros(gpu, 1)?;
    launch!(
        gpu.stream(),
        MEMORY.kernel(gpu, kernel)?,
        grid(1, threads),
        out,
        index
    )?;
    has_one_at(&out, 0)
}

pairs! {
    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn write_past_the_end(gpu, bug) {
        write_at(gpu, Plain, 100, if bug { 100 } else { 99 })
    }

    /// Buffers of 1 KiB lie back to back, so without padding this write lands in a live one.
    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn write_into_a_neighbour(gpu, bug) {
        write_at(gpu, Plain, 256, if bug { 256 } else { 255 })
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn write_into_a_pooled_neighbour(gpu, bug) {
        write_at(gpu, StreamOrdered, 256, if bug { 256 } else { 255 })
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn write_before_the_start(gpu, bug) {
        write_at(gpu, Plain, 256, if bug { -1 } else { 0 })
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn write_past_managed_memory(gpu, bug) {
        write_at(gpu, Managed, 100, if bug { 100 } else { 99 })
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn write_past_pinned_memory(gpu, bug) {
        write_at(gpu, Pinned, 100, if bug { 100 } else { 99 })
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "read_at"))]
    fn read_past_the_end(gpu, bug) {
        let (values, out) = (Plain.upload(gpu, &[1u32; 100])?, Plain.zeros(gpu, 1)?);
        let index = if bug { 100 } else { 99 };
        launch!(gpu.stream(), MEMORY.kernel(gpu, "read_at")?, grid(1, 1), values, index, out)?;
        has_one_at(&out, 0)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "count_at"))]
    fn atomic_past_the_end(gpu, bug) {
        let (bins, bin) = (Plain.zeros(gpu, 10)?, if bug { 10 } else { 9 });
        launch!(gpu.stream(), MEMORY.kernel(gpu, "count_at")?, grid(1, 1), bins, bin)?;
        has_one_at(&bins, bin)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn length_rounded_up_to_the_block(gpu, bug) {
        let (values, len) = (Plain.zeros::<u32>(gpu, 250)?, if bug { 256 } else { 250 });
        launch!(gpu.stream(), VECTOR.kernel(gpu, "iota")?, cover(len), values, len)?;
        ensure!(values.read()?.into_iter().eq(0..250));
        Ok(())
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn null_pointer(gpu, bug) {
        let values = Plain.zeros(gpu, 1)?;
        let address = if bug { 0 } else { values.address() };
        launch!(gpu.stream(), MEMORY.kernel(gpu, "write_at")?, grid(1, 1), address, 0)?;
        has_one_at(&values, 0)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn use_after_free(gpu, bug) {
        write_after_free(gpu, Plain, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn use_after_pooled_free(gpu, bug) {
        write_after_free(gpu, StreamOrdered, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "shared_at"))]
    fn past_shared_memory(gpu, bug) {
        with_index(gpu, "shared_at", 32, if bug { 4096 } else { 31 })
    }

    /// The size is given in elements where bytes are meant.
    #[bug(expect(memcheck = "out_of_bounds", kernel = "stage"))]
    fn too_little_dynamic_shared_memory(gpu, bug) {
        let out = Plain.zeros(gpu, 1)?;
        let config = LaunchConfig { shared_mem_bytes: if bug { 128 } else { 128 * 4 }, ..grid(1, 128) };
        launch!(gpu.stream(), MEMORY.kernel(gpu, "stage")?, config, out)?;
        has_one_at(&out, 0)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "local_at"))]
    fn past_local_memory(gpu, bug) {
        with_index(gpu, "local_at", 1, if bug { 1 << 16 } else { 127 })
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "use_heap"))]
    fn past_the_device_heap(gpu, bug) {
        let (out, index) = (Plain.zeros(gpu, 1)?, if bug { 16 } else { 15 });
        launch!(gpu.stream(), MEMORY.kernel(gpu, "use_heap")?, grid(1, 1), out, index, 1)?;
        has_one_at(&out, 0)
    }

    /// The offset is added in bytes where elements are meant.
    #[bug(expect(memcheck = "misaligned", kernel = "write_at"))]
    fn misaligned_word(gpu, bug) {
        let values = Plain.zeros(gpu, 4)?;
        let address = values.address() + if bug { 1 } else { 4 };
        launch!(gpu.stream(), MEMORY.kernel(gpu, "write_at")?, grid(1, 1), address, 0)?;
        has_one_at(&values, 1)
    }

    #[bug(expect(memcheck = "misaligned", kernel = "read_four"))]
    fn misaligned_vector(gpu, bug) {
        let (values, out) = (Plain.upload(gpu, &[0u32, 0, 0, 0, 1, 0, 0, 0])?, Plain.zeros(gpu, 1)?);
        let address = values.address() + if bug { 4 } else { 16 };
        launch!(gpu.stream(), MEMORY.kernel(gpu, "read_four")?, grid(1, 1), address, out)?;
        has_one_at(&out, 0)
    }

    #[bug(expect(memcheck = "device_assert"))]
    fn failed_assert(gpu, bug) {
        with_index(gpu, "assert_positive", 1, if bug { 0 } else { 1 })
    }

    #[bug(expect(memcheck = "other"))]
    fn trap(gpu, bug) {
        with_index(gpu, "trap_unless_positive", 1, if bug { 0 } else { 1 })
    }
}
