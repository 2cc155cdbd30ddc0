use anyhow::Result;
use gputest::kit::{LaunchMode, Pattern};
use gputest::{Gpu, gpu_test};
use gputest_suites::kernels::VECTOR;
use gputest_suites::{cover, launch};

#[gpu_test(cases(len = [1, 255, 256, 257, 100000], mode = [LaunchMode::Direct, LaunchMode::Graph]))]
fn adds(gpu: &Gpu, len: usize, mode: LaunchMode) -> Result<()> {
    let (stream, add) = (gpu.stream(), VECTOR.kernel(gpu, "add")?);
    let (a, b) = (Pattern::new(1).to_vec(len), Pattern::new(2).to_vec(len));
    let expected: Vec<u32> = a.iter().zip(&b).map(|(a, b)| a.wrapping_add(*b)).collect();
    let (a, b, sum) = (
        stream.clone_htod(&a)?,
        stream.clone_htod(&b)?,
        stream.alloc_zeros::<u32>(len)?,
    );
    mode.run(stream, || {
        Ok(launch!(stream, add, cover(len), a, b, sum, len)?)
    })?;
    assert_eq!(stream.clone_dtoh(&sum)?, expected);
    Ok(())
}

#[gpu_test(cases(len = [1, 31, 1000, 65537]))]
fn saxpy(gpu: &Gpu, len: usize) -> Result<()> {
    let (stream, saxpy) = (gpu.stream(), VECTOR.kernel(gpu, "saxpy")?);
    // Small whole numbers and a half are exact, fused or not.
    let (a, x) = (
        2.5f32,
        (0..len).map(|i| (i % 1000) as f32).collect::<Vec<_>>(),
    );
    let expected: Vec<f32> = x.iter().map(|x| a * x - 7.0).collect();
    let (x, y) = (
        stream.clone_htod(&x)?,
        stream.clone_htod(&vec![-7.0f32; len])?,
    );
    launch!(stream, saxpy, cover(len), a, x, y, len)?;
    assert_eq!(stream.clone_dtoh(&y)?, expected);
    Ok(())
}

#[gpu_test]
fn leaves_the_rest_of_a_buffer_alone(gpu: &Gpu) -> Result<()> {
    let (stream, iota) = (gpu.stream(), VECTOR.kernel(gpu, "iota")?);
    let values = stream.clone_htod(&[9u32; 5])?;
    launch!(stream, iota, cover(3), values, 3usize)?;
    assert_eq!(stream.clone_dtoh(&values)?, [0, 1, 2, 9, 9]);
    Ok(())
}
