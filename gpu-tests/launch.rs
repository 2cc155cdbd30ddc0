use anyhow::{Context, Result, bail};
use gputest::cudarc::driver::sys;
use gputest::kit::{Allocator, LaunchMode, Pattern};
use gputest::{Gpu, gpu_test, scale};
use gputest_suites::kernels::{NESTED, VECTOR};
use gputest_suites::{cover, grid, launch};

#[gpu_test(cases(mode = [LaunchMode::Direct, LaunchMode::Graph]))]
fn a_chain_runs_in_order(gpu: &Gpu, mode: LaunchMode) -> Result<()> {
    let (stream, steps) = (gpu.stream(), scale(200, 4));
    let (iota, increment) = (
        VECTOR.kernel(gpu, "iota")?,
        VECTOR.kernel(gpu, "increment")?,
    );
    let values = Allocator::Plain.alloc::<u32>(gpu, 3)?;
    mode.run(stream, || {
        launch!(stream, iota, cover(3), values, 3usize)?;
        Ok((0..steps).try_for_each(|_| launch!(stream, increment, cover(3), values, 3usize))?)
    })?;
    assert_eq!(values.read()?, [steps, steps + 1, steps + 2]);
    Ok(())
}

#[gpu_test]
fn a_graph_runs_once_for_each_launch(gpu: &Gpu) -> Result<()> {
    let (stream, increment) = (gpu.stream(), VECTOR.kernel(gpu, "increment")?);
    let count = Allocator::Plain.zeros::<u32>(gpu, 1)?;
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    launch!(stream, increment, cover(1), count, 1usize)?;
    let graph = stream
        .end_capture(sys::CUgraphInstantiate_flags_enum(0))?
        .context("no graph")?;
    assert_eq!(count.read()?, [0]);
    (0..3).try_for_each(|_| graph.launch())?;
    assert_eq!(count.read()?, [3]);
    Ok(())
}

#[gpu_test]
fn a_failed_capture_runs_nothing_and_frees_the_stream(gpu: &Gpu) -> Result<()> {
    let mut words = Allocator::Plain.zeros(gpu, 4)?;
    let failed: Result<()> = LaunchMode::Graph.run(gpu.stream(), || {
        Pattern::new(1).fill(gpu.stream(), &mut words)?;
        bail!("on purpose")
    });
    assert_eq!(failed.unwrap_err().root_cause().to_string(), "on purpose");
    assert_eq!(words.read()?, [0; 4]);
    Ok(())
}

#[gpu_test(requires(dynamic_parallelism), cases(rows = [1, 8], width = [1, 100]))]
fn from_the_device(gpu: &Gpu, rows: u32, width: u32) -> Result<()> {
    let fill_rows = NESTED.kernel(gpu, "fill_rows")?;
    let out = Allocator::Plain.zeros::<u32>(gpu, (rows * width) as usize)?;
    launch!(gpu.stream(), fill_rows, grid(1, rows), out, width)?;
    assert_eq!(out.read()?, Vec::from_iter(0..rows * width));
    Ok(())
}

#[gpu_test(requires(devices = 2))]
fn on_a_second_device() -> Result<()> {
    let gpu = Gpu::open(1)?;
    let values = Allocator::Plain.alloc::<u32>(gpu, 3)?;
    launch!(
        gpu.stream(),
        VECTOR.kernel(gpu, "iota")?,
        cover(3),
        values,
        3usize
    )?;
    assert_eq!(
        (gpu.context().ordinal(), values.read()?),
        (1, vec![0, 1, 2])
    );
    Ok(())
}
