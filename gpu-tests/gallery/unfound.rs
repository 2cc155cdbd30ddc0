//! Bugs that no tool reports. Each test shows the harm, and passes under all four.

use crate::pair::has_one_at;
use anyhow::Result;
use gputest::cudarc::driver::LaunchConfig;
use gputest::kit::Allocator::Plain;
use gputest::{Gpu, gpu_test};
use gputest_suites::kernels::{GALLERY_MEMORY as MEMORY, VECTOR};
use gputest_suites::{grid, launch};

/// The write clears the padding, and memcheck asks only whether an address is in some buffer.
#[gpu_test]
fn overflow_far_into_another_buffer(gpu: &Gpu) -> Result<()> {
    let (values, other) = (Plain.zeros::<u32>(gpu, 100)?, Plain.zeros(gpu, 100)?);
    let Ok(index) = i32::try_from(other.address().wrapping_sub(values.address()) as i64 / 4) else {
        gputest::skip!("the two buffers are too far apart for an index");
    };
    launch!(
        gpu.stream(),
        MEMORY.kernel(gpu, "write_at")?,
        grid(1, 1),
        values,
        index
    )?;
    has_one_at(&other, 0)
}

/// To memcheck, two buffers of 100 that a library cut from one block are one buffer.
#[gpu_test]
fn overflow_inside_a_librarys_own_pool(gpu: &Gpu) -> Result<()> {
    let block = Plain.zeros(gpu, 200)?;
    launch!(
        gpu.stream(),
        MEMORY.kernel(gpu, "write_at")?,
        grid(1, 1),
        block,
        100
    )?;
    has_one_at(&block, 100)
}

/// Eight blocks add to one counter with no atomic, and any count up to eight may come out.
#[gpu_test]
fn race_on_global_memory(gpu: &Gpu) -> Result<()> {
    let count = Plain.zeros::<u32>(gpu, 1)?;
    let config = LaunchConfig {
        grid_dim: (1, 8, 1),
        ..grid(1, 1)
    };
    launch!(
        gpu.stream(),
        VECTOR.kernel(gpu, "increment")?,
        config,
        count,
        1usize
    )?;
    assert!((1..=8).contains(&count.read()?[0]));
    Ok(())
}
