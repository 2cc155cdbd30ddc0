use crate::Gpu;
use anyhow::Result;
use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig};

/// A launch of a single thread.
pub(super) const ONE_THREAD: LaunchConfig = LaunchConfig {
    grid_dim: (1, 1, 1),
    block_dim: (1, 1, 1),
    shared_mem_bytes: 0,
};

/// The device of `stream`, which must be in that device's primary context.
pub(super) fn gpu_of(stream: &CudaStream) -> Result<&'static Gpu> {
    let gpu = Gpu::open(stream.context().ordinal())?;
    anyhow::ensure!(
        gpu.context() == stream.context(),
        gputest_runner::Error::new(
            "the kit was given a stream of a context other than the device's primary one",
            "pass `gpu.stream()`, or a stream from `gpu.context().new_stream()`"
        )
    );
    Ok(gpu)
}

/// The kernels of `kit.ptx`.
pub(super) struct Kernels {
    pub delay: CudaFunction,
    pub latch: CudaFunction,
    pub fill: CudaFunction,
}

impl Kernels {
    /// All at once: loading a kernel may wait for the device, which a latch could be holding by then.
    pub(super) fn of(stream: &CudaStream) -> Result<Self> {
        let module = gpu_of(stream)?.load_cubin("the kit's kernels", include_bytes!("kit.ptx"))?;
        Ok(Self {
            delay: module.load_function("gputest_delay")?,
            latch: module.load_function("gputest_latch")?,
            fill: module.load_function("gputest_fill")?,
        })
    }
}
