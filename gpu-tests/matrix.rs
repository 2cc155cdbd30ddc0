use anyhow::Result;
use gputest::cudarc::driver::LaunchConfig;
use gputest::kit::Pattern;
use gputest::{Gpu, gpu_test};
use gputest_suites::kernels::MATRIX;
use gputest_suites::launch;

fn tiles(rows: usize, columns: usize) -> LaunchConfig {
    let grid_dim = (columns.div_ceil(16) as u32, rows.div_ceil(16) as u32, 1);
    LaunchConfig {
        grid_dim,
        block_dim: (16, 16, 1),
        shared_mem_bytes: 0,
    }
}

#[gpu_test(cases(rows = [1, 16, 45], columns = [1, 17, 64]))]
fn transposes(gpu: &Gpu, rows: usize, columns: usize) -> Result<()> {
    let (stream, transpose) = (gpu.stream(), MATRIX.kernel(gpu, "transpose")?);
    let matrix = Pattern::new(1).to_vec(rows * columns);
    let expected: Vec<u32> = (0..rows * columns)
        .map(|i| matrix[i % rows * columns + i / rows])
        .collect();
    let (matrix, out) = (
        stream.clone_htod(&matrix)?,
        stream.alloc_zeros::<u32>(rows * columns)?,
    );
    launch!(
        stream,
        transpose,
        tiles(rows, columns),
        matrix,
        out,
        rows,
        columns
    )?;
    assert_eq!(stream.clone_dtoh(&out)?, expected);
    Ok(())
}

/// Whole numbers from -8 to 7, whose products and sums are exact in any order.
fn small_numbers(seed: u64, len: usize) -> Vec<f32> {
    Pattern::new(seed)
        .to_vec(len)
        .iter()
        .map(|word| (word % 16) as f32 - 8.0)
        .collect()
}

#[gpu_test(cases(m = [1, 33], n = [16, 21], k = [1, 16, 40]))]
fn multiplies(gpu: &Gpu, m: usize, n: usize, k: usize) -> Result<()> {
    let (stream, product) = (gpu.stream(), MATRIX.kernel(gpu, "product")?);
    let (a, b) = (small_numbers(1, m * k), small_numbers(2, k * n));
    let element = |at: usize| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum();
    let expected: Vec<f32> = (0..m * n).map(element).collect();
    let (a, b, c) = (
        stream.clone_htod(&a)?,
        stream.clone_htod(&b)?,
        stream.alloc_zeros::<f32>(m * n)?,
    );
    launch!(stream, product, tiles(m, n), a, b, c, m, n, k)?;
    assert_eq!(stream.clone_dtoh(&c)?, expected);
    Ok(())
}
