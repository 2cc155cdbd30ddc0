use super::kernels::{Kernels, ONE_THREAD, gpu_of};
use crate::gpu::Flag;
use anyhow::{Result, bail, ensure};
use cudarc::driver::{CudaEvent, CudaStream, PushKernelArg, sys};
use gputest_runner::Error;
use std::sync::atomic::Ordering;
use std::time::Duration;

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Queues a kernel that keeps `stream` busy for `time`, by the device's own clock.
pub fn delay(stream: &CudaStream, time: Duration) -> Result<()> {
    let kernels = Kernels::of(stream)?;
    // SAFETY: the kernel takes one `u64` and touches no memory.
    unsafe {
        stream
            .launch_builder(&kernels.delay)
            .arg(&nanoseconds(time))
            .launch(ONE_THREAD)
    }?;
    Ok(())
}

/// Holds a stream until the host releases it, so that a test can look at work that is queued and
/// has not begun. Dropping it releases it, and the device lets go by itself after a bound.
///
/// Allocate buffers and load kernels first: either may wait for the whole device.
///
/// ```no_run
/// # fn test(gpu: &gputest::Gpu) -> anyhow::Result<()> {
/// let latch = gputest::kit::Latch::hold(gpu.stream())?;
/// let event = gpu.stream().record_event(None)?;
/// assert!(!event.is_complete());
/// latch.release()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a latch is released when it is dropped"]
pub struct Latch {
    released: Flag<'static>,
    expired: Flag<'static>,
    ended: CudaEvent,
    bound: Duration,
}

impl Latch {
    /// The bound of [`hold`](Self::hold).
    pub const BOUND: Duration = Duration::from_secs(5);

    /// Holds `stream`. Where launches wait for the device nothing can be held, and the test is
    /// skipped.
    pub fn hold(stream: &CudaStream) -> Result<Self> {
        Self::hold_at_most(stream, Self::BOUND)
    }

    /// [`hold`](Self::hold) with another bound.
    pub fn hold_at_most(stream: &CudaStream, bound: Duration) -> Result<Self> {
        ensure!(
            stream.capture_status()? == sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
            Error::new(
                "a latch cannot be captured in a graph",
                "hold the stream before the graph's launch"
            )
        );
        if launches_block(stream)? {
            crate::skip!("a latch cannot hold a stream here: launches wait for the device");
        }
        Self::launch(stream, bound)
    }

    fn launch(stream: &CudaStream, bound: Duration) -> Result<Self> {
        let (gpu, kernels) = (gpu_of(stream)?, Kernels::of(stream)?);
        let ended = gpu.context().new_event(None)?;
        let latch = Self {
            released: Flag::new(gpu)?,
            expired: Flag::new(gpu)?,
            ended,
            bound,
        };
        latch.released.host().store(0, Ordering::SeqCst);
        latch.expired.host().store(0, Ordering::SeqCst);
        let arguments = [
            latch.released.device(),
            latch.expired.device(),
            nanoseconds(bound),
        ];
        let mut launch = stream.launch_builder(&kernels.latch);
        for argument in &arguments {
            launch.arg(argument);
        }
        // SAFETY: these are the kernel's parameters, and `drop` waits for it before the words go back.
        unsafe { launch.launch(ONE_THREAD) }?;
        latch.ended.record(stream)?;
        Ok(latch)
    }

    /// Lets the stream go on. It is an error if the bound ran out first: the test did not see what
    /// it meant to.
    pub fn release(self) -> Result<()> {
        if self.open()? {
            bail!(Error::new(
                format!(
                    "the latch let go by itself after {:?}, before it was released",
                    self.bound
                ),
                "look for a call that waits for the held stream: a copy to the host, an allocation or the load \
                 of a kernel. Or raise the bound with `Latch::hold_at_most`"
            ));
        }
        Ok(())
    }

    /// Waits for the kernel to end, and says whether it had expired.
    fn open(&self) -> Result<bool, cudarc::driver::DriverError> {
        self.released.host().store(1, Ordering::SeqCst);
        self.ended.synchronize()?;
        Ok(self.expired.host().load(Ordering::SeqCst) != 0)
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.ended.context().record_err(self.open());
    }
}

/// Whether a launch waits for its own kernel or the one before it, as under `CUDA_LAUNCH_BLOCKING` and
/// some tools. A short latch finds out, once: it expires only if the host cannot get to release it.
fn launches_block(stream: &CudaStream) -> Result<bool> {
    static BLOCK: once_cell::sync::OnceCell<bool> = once_cell::sync::OnceCell::new();
    let trial = || -> Result<bool> {
        let latch = Latch::launch(stream, Duration::from_millis(50))?;
        delay(stream, Duration::ZERO)?;
        Ok(latch.open()?)
    };
    // A busy host can miss a trial.
    BLOCK
        .get_or_try_init(|| Ok(trial()? && trial()? && trial()?))
        .copied()
}
