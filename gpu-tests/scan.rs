use anyhow::Result;
use gputest::cudarc::driver::{CudaSlice, LaunchConfig};
use gputest::kit::Pattern;
use gputest::{Gpu, gpu_test, scale};
use gputest_suites::kernels::SCAN;
use gputest_suites::{cover, launch};

fn scan(gpu: &Gpu, values: &CudaSlice<u32>) -> Result<()> {
    let (stream, len) = (gpu.stream(), values.len());
    let totals = stream.alloc_zeros::<u32>(len.div_ceil(256))?;
    let config = LaunchConfig {
        shared_mem_bytes: 256 * 4,
        ..cover(len)
    };
    launch!(
        stream,
        SCAN.kernel(gpu, "scan_blocks")?,
        config,
        *values,
        len,
        totals
    )?;
    if totals.len() > 1 {
        scan(gpu, &totals)?;
        launch!(
            stream,
            SCAN.kernel(gpu, "add_earlier_blocks")?,
            cover(len),
            *values,
            len,
            totals
        )?;
    }
    Ok(())
}

fn check(gpu: &Gpu, seed: u64, len: usize) -> Result<()> {
    let mut expected = Pattern::new(seed).to_vec(len);
    let values = gpu.stream().clone_htod(&expected)?;
    for i in 1..len {
        expected[i] = expected[i].wrapping_add(expected[i - 1]);
    }
    scan(gpu, &values)?;
    assert!(
        gpu.stream().clone_dtoh(&values)? == expected,
        "wrong sums for seed {seed}, {len} values"
    );
    Ok(())
}

#[gpu_test(cases(len = [1, 2, 255, 256, 257, 5000]))]
fn sums_prefixes(gpu: &Gpu, len: usize) -> Result<()> {
    check(gpu, 1, len)
}

#[gpu_test]
fn three_levels_deep(gpu: &Gpu) -> Result<()> {
    check(gpu, 1, scale(300_000, 256 * 256 + 1))
}

#[gpu_test]
fn random_lengths(gpu: &Gpu) -> Result<()> {
    (0..scale(50, 2))
        .try_for_each(|seed| check(gpu, seed, 1 + Pattern::new(seed).at(0) as usize % 3000))
}
