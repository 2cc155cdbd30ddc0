use anyhow::Result;
use gputest::kit::Pattern;
use gputest::{Gpu, gpu_test};
use gputest_suites::kernels::VECTOR;
use gputest_suites::{cover, launch};

/// The device writes every page and the host then reads and writes it, so the pages keep moving.
fn ping_pong(gpu: &Gpu, len: usize, rounds: u64) -> Result<()> {
    let stream = gpu.stream();
    // SAFETY: the first fill comes before any read.
    let mut words = unsafe { gpu.context().alloc_unified::<u32>(len, true) }?;
    for pattern in (0..rounds).map(Pattern::new) {
        pattern.fill(stream, &mut words)?;
        stream.synchronize()?;
        pattern.check(words.as_slice()?)?;
        words.as_mut_slice()?.fill(1);
        launch!(
            stream,
            VECTOR.kernel(gpu, "increment")?,
            cover(len),
            words,
            len
        )?;
        stream.synchronize()?;
        assert!(words.as_slice()?.iter().all(|&word| word == 2));
    }
    Ok(())
}

#[gpu_test(requires(managed_memory))]
fn host_and_device_take_turns(gpu: &Gpu) -> Result<()> {
    ping_pong(gpu, 1000, 2)
}

#[gpu_test(requires(managed_memory), uvm_heavy)]
fn pages_migrate_over_and_over(gpu: &Gpu) -> Result<()> {
    ping_pong(gpu, 1 << 18, 20)
}
