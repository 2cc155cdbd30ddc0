use anyhow::Result;
use gputest::kit::{LaunchMode, Pattern};
use gputest::{Gpu, gpu_test, scale};
use gputest_suites::kernels::REDUCE;
use gputest_suites::{cover, launch};

fn check(gpu: &Gpu, kernel: &str, seed: u64, len: usize, mode: LaunchMode) -> Result<()> {
    let (stream, sum) = (gpu.stream(), REDUCE.kernel(gpu, kernel)?);
    let values = Pattern::new(seed).to_vec(len);
    let expected = values
        .iter()
        .fold(0u32, |sum, value| sum.wrapping_add(*value));
    let (values, total) = (stream.clone_htod(&values)?, stream.alloc_zeros::<u32>(1)?);
    mode.run(stream, || {
        Ok(launch!(stream, sum, cover(len), values, len, total)?)
    })?;
    assert_eq!(
        stream.clone_dtoh(&total)?,
        [expected],
        "seed {seed}, {len} values"
    );
    Ok(())
}

#[gpu_test(cases(len = [1, 255, 256, 257, 10000], mode = [LaunchMode::Direct, LaunchMode::Graph]))]
fn by_tree(gpu: &Gpu, len: usize, mode: LaunchMode) -> Result<()> {
    check(gpu, "sum_by_tree", 1, len, mode)
}

#[gpu_test(cases(len = [1, 32, 33, 10000]))]
fn by_shuffle(gpu: &Gpu, len: usize) -> Result<()> {
    check(gpu, "sum_by_shuffle", 1, len, LaunchMode::Direct)
}

#[gpu_test]
fn random_lengths(gpu: &Gpu) -> Result<()> {
    (0..scale(100, 3)).try_for_each(|seed| {
        let len = 1 + Pattern::new(seed).at(0) as usize % 5000;
        check(gpu, "sum_by_tree", seed, len, LaunchMode::Direct)
    })
}

#[gpu_test]
fn large(gpu: &Gpu) -> Result<()> {
    check(
        gpu,
        "sum_by_tree",
        1,
        scale(1 << 20, 1 << 15),
        LaunchMode::Direct,
    )
}
