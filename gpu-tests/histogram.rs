use anyhow::Result;
use gputest::kit::Pattern;
use gputest::{Gpu, gpu_test, scale};
use gputest_suites::kernels::HISTOGRAM;
use gputest_suites::{grid, launch};

fn check(gpu: &Gpu, bytes: &[u8], blocks: u32) -> Result<()> {
    let (stream, histogram) = (gpu.stream(), HISTOGRAM.kernel(gpu, "histogram")?);
    let mut expected = [0u32; 256];
    bytes
        .iter()
        .for_each(|&byte| expected[usize::from(byte)] += 1);
    let (bytes, bins) = (stream.clone_htod(bytes)?, stream.alloc_zeros::<u32>(256)?);
    launch!(
        stream,
        histogram,
        grid(blocks, 256),
        bytes,
        bytes.len(),
        bins
    )?;
    assert_eq!(stream.clone_dtoh(&bins)?, expected);
    Ok(())
}

#[gpu_test(cases(len = [1, 257, 5000], blocks = [1, 7]))]
fn counts(gpu: &Gpu, len: usize, blocks: u32) -> Result<()> {
    let bytes: Vec<u8> = Pattern::new(1)
        .to_vec(len)
        .iter()
        .map(|&word| word as u8)
        .collect();
    check(gpu, &bytes, blocks)
}

#[gpu_test]
fn every_thread_wants_one_bin(gpu: &Gpu) -> Result<()> {
    check(gpu, &vec![42; scale(1 << 20, 2048)], 4)
}
