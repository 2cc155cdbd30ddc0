use anyhow::Result;
use gputest::kit::{Allocator, Latch, Pattern, delay};
use gputest::{Gpu, gpu_test};
use gputest_suites::driver::{elapsed_ms, timestamp};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

#[gpu_test]
fn measure_a_delay(gpu: &Gpu) -> Result<()> {
    let start = timestamp(gpu.stream())?;
    delay(gpu.stream(), Duration::from_millis(20))?;
    let elapsed = elapsed_ms(&start, &timestamp(gpu.stream())?)?;
    assert!(elapsed > 10.0, "{elapsed} ms");
    Ok(())
}

#[gpu_test]
fn back_to_back_measure_a_finite_time(gpu: &Gpu) -> Result<()> {
    let elapsed = elapsed_ms(&timestamp(gpu.stream())?, &timestamp(gpu.stream())?)?;
    assert!(elapsed.is_finite() && elapsed >= 0.0, "{elapsed} ms");
    Ok(())
}

#[gpu_test]
fn order_one_stream_after_another(gpu: &Gpu) -> Result<()> {
    let (first, second) = (gpu.context().new_stream()?, gpu.context().new_stream()?);
    let mut words = first.alloc_zeros(1000)?;
    delay(&first, Duration::from_millis(5))?;
    Pattern::new(1).fill(&first, &mut words)?;
    second.wait(&first.record_event(None)?)?;
    Pattern::new(1).verify(&second, &words)
}

#[gpu_test]
fn a_latch_holds_work_until_released(gpu: &Gpu) -> Result<()> {
    let stream = gpu.stream();
    let mut words = Allocator::Plain.zeros(gpu, 100)?;
    let latch = Latch::hold(stream)?;
    Pattern::new(1).fill(stream, &mut words)?;
    let filled = stream.record_event(None)?;
    std::thread::sleep(Duration::from_millis(10));
    assert!(!filled.try_is_complete()?);
    latch.release()?;
    Pattern::new(1).verify(stream, &words)
}

#[gpu_test(timeout = "20s")]
fn a_panic_releases_a_latch(gpu: &Gpu) -> Result<()> {
    // It outlasts the time limit, so only the unwinding can end it in time.
    let latch = Latch::hold_at_most(gpu.stream(), Duration::from_secs(30))?;
    let after = gpu.stream().record_event(None)?;
    let unwind = AssertUnwindSafe(move || {
        let _held = latch;
        resume_unwind(Box::new(()))
    });
    assert!(catch_unwind(unwind).is_err());
    Ok(after.synchronize()?)
}

#[gpu_test]
fn a_latch_lets_go_by_itself_and_says_so(gpu: &Gpu) -> Result<()> {
    let latch = Latch::hold_at_most(gpu.stream(), Duration::from_millis(10))?;
    gpu.stream().synchronize()?;
    assert!(
        latch
            .release()
            .unwrap_err()
            .to_string()
            .contains("let go by itself")
    );
    Ok(())
}
