use anyhow::{Context, Result};
use gputest::Gpu;
use gputest::cudarc::driver::{CudaFunction, CudaModule};
use gputest::cudarc::nvrtc::Ptx;
use std::sync::Arc;

/// A CUDA source file, as the build script embedded it.
#[derive(Debug)]
pub struct Source {
    pub(crate) path: &'static str,
    pub(crate) text: &'static str,
    /// By architecture: 90 is compute capability 9.0.
    pub(crate) cubins: &'static [(u32, &'static [u8])],
    /// The major version of the nvcc that made the cubins.
    pub(crate) toolkit: u32,
    pub(crate) needs_toolkit: bool,
}

impl Source {
    /// The embedded cubin that `gpu` and its driver can run, if there is one.
    fn cubin(&self, gpu: &Gpu) -> Option<&'static [u8]> {
        let cuda = gputest::probe()
            .cuda()
            .filter(|cuda| cuda.driver.0 >= self.toolkit)?;
        let cc = cuda.devices.get(gpu.context().ordinal())?.cc;
        let usable = self
            .cubins
            .iter()
            .filter(|(arch, _)| arch / 10 == cc.0 && arch % 10 <= cc.1);
        usable.max_by_key(|(arch, _)| arch).map(|(_, cubin)| *cubin)
    }

    /// The module: from a cubin where one fits, else through NVRTC.
    pub fn module(&self, gpu: &Gpu) -> Result<Arc<CudaModule>> {
        match self.cubin(gpu) {
            Some(cubin) => gpu.load_cubin(self.path, cubin),
            None if self.needs_toolkit => self.skip(),
            None => gpu.compile(self.path, self.text),
        }
    }

    /// The cubin, for a test that loads a module of its own.
    pub fn image(&self, gpu: &Gpu) -> Ptx {
        Ptx::from_binary(self.cubin(gpu).unwrap_or_else(|| self.skip()).to_vec())
    }

    fn skip(&self) -> ! {
        gputest::skip!(
            "needs a cubin of {} for this GPU; build with nvcc on PATH",
            self.path
        )
    }

    /// One of the module's kernels.
    pub fn kernel(&self, gpu: &Gpu, name: &str) -> Result<CudaFunction> {
        self.module(gpu)?
            .load_function(name)
            .with_context(|| format!("cannot get {name} of {}", self.path))
    }
}
