use super::flags::{Flag, Flags};
use super::lock::lock;
use super::nvrtc::Nvrtc;
use anyhow::{Context, Result, bail};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, sys};
use cudarc::nvrtc::Ptx;
use gputest_runner::Error;
use gputest_runner::model::{Probe, Version};
use once_cell::sync::OnceCell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

/// The devices that this process has opened, by ordinal.
static OPEN: Mutex<BTreeMap<usize, &'static Gpu>> = Mutex::new(BTreeMap::new());

/// A loaded module, with the name and options that tell it from others of the same source.
struct Loaded {
    name: String,
    /// `None` for an image that was compiled elsewhere.
    options: Option<Vec<String>>,
    module: Arc<CudaModule>,
}

/// An open device, shared by the tests of one worker.
///
/// ```no_run
/// # fn test(gpu: &gputest::Gpu) -> anyhow::Result<()> {
/// use gputest::cudarc::driver::{LaunchConfig, PushKernelArg};
///
/// let module = gpu.compile("one.cu", r#"extern "C" __global__ void one(int* out) { *out = 1; }"#)?;
/// let one = module.load_function("one")?;
/// let stream = gpu.stream();
/// let mut out = stream.alloc_zeros::<i32>(1)?;
/// unsafe { stream.launch_builder(&one).arg(&mut out).launch(LaunchConfig::for_num_elems(1)) }?;
/// assert_eq!(stream.clone_dtoh(&out)?, [1]);
/// # Ok(()) }
/// ```
pub struct Gpu {
    context: Arc<CudaContext>,
    stream: Arc<CudaStream>,
    driver: Version,
    cc: Version,
    nvrtc: OnceCell<Nvrtc>,
    /// Ordered by source or image: comparing those bytes is far cheaper than hashing them.
    modules: Mutex<BTreeMap<Vec<u8>, Vec<Loaded>>>,
    flags: Flags,
}

impl Gpu {
    /// What a `&Gpu` parameter receives.
    #[doc(hidden)]
    pub fn shared() -> Result<&'static Self> {
        Self::open(0)
    }

    /// The visible device of that ordinal, with its primary context made current on this thread.
    /// It is opened once in a process. A `&Gpu` parameter is device 0.
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.get(&ordinal) {
            gpu.context
                .bind_to_thread()
                .with_context(|| format!("cannot use device {ordinal}"))?;
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::new(ordinal)?));
        open.insert(ordinal, gpu);
        Ok(gpu)
    }

    fn new(ordinal: usize) -> Result<Self> {
        // cudarc panics where there is no driver, so the probe goes first.
        let cuda = match crate::probe() {
            Probe::Present(cuda) => cuda,
            Probe::Absent(why) | Probe::Broken(why) => bail!(Error::new(
                format!("cannot open a GPU: {why}"),
                "run this on a machine where `nvidia-smi` lists one"
            )),
        };
        let Some(device) = cuda.devices.get(ordinal) else {
            bail!(Error::new(
                format!(
                    "there is no device {ordinal}: {} visible",
                    cuda.devices.len()
                ),
                format!(
                    "mark the test `requires(devices = {})`",
                    ordinal.saturating_add(1)
                )
            ))
        };
        let context =
            CudaContext::new(ordinal).with_context(|| format!("cannot open device {ordinal}"))?;
        // The null stream cannot be captured. A stream from cudarc's `new_stream` turns on its event
        // tracking, which slows every launch and breaks capture too. A blocking stream that cudarc
        // does not count has neither fault, and stays ordered with the null stream.
        let mut stream = std::ptr::null_mut();
        // SAFETY: the context is current, and the stream is never destroyed.
        let stream = unsafe {
            sys::cuStreamCreate(&mut stream, 0)
                .result()
                .context("cannot create a stream")?;
            context.wrap_borrowed_stream(stream)
        };
        Ok(Self {
            context,
            stream,
            driver: cuda.driver,
            cc: device.cc,
            nvrtc: OnceCell::new(),
            modules: Mutex::default(),
            flags: Flags::default(),
        })
    }

    /// The device's primary context, which the CUDA runtime uses too.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// A stream that is ordered with the null stream and can be captured in a graph.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Compiles CUDA C++ for this device with NVRTC, with line info, and loads it.
    ///
    /// Findings give `name` as their file, so a path from the workspace's root lets them show the
    /// source. The module is compiled once and stays loaded for the worker's life, with its
    /// `__device__` variables.
    pub fn compile(&self, name: &str, source: &str) -> Result<Arc<CudaModule>> {
        self.compile_with(name, source, &[])
    }

    /// [`compile`](Self::compile) with more NVRTC options, such as `-DTILE=16` or `-Iinclude`.
    /// An `-arch` among them replaces the device's own.
    pub fn compile_with(
        &self,
        name: &str,
        source: &str,
        options: &[&str],
    ) -> Result<Arc<CudaModule>> {
        self.cached(name, source.as_bytes(), Some(options), || {
            let nvrtc = self
                .nvrtc
                .get_or_try_init(|| Nvrtc::find(self.driver, self.cc))?;
            Ok(nvrtc.compile(name, source, options)?)
        })
    }

    /// Loads a cubin, a fatbin or PTX text, once, for the worker's life. `name` is for messages.
    pub fn load_cubin(&self, name: &str, image: &[u8]) -> Result<Arc<CudaModule>> {
        self.cached(name, image, None, || Ok(image.to_vec()))
    }

    fn cached(
        &self,
        name: &str,
        content: &[u8],
        options: Option<&[&str]>,
        build: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Arc<CudaModule>> {
        let options = options.map(|options| options.iter().map(ToString::to_string).collect());
        let mut modules = lock(&self.modules);
        let mut alike = modules.get(content).into_iter().flatten();
        if let Some(loaded) = alike.find(|loaded| loaded.name == name && loaded.options == options)
        {
            return Ok(loaded.module.clone());
        }
        let mut image = build()?;
        // The driver is given no length, and reads PTX up to a NUL.
        image.extend([0; 8]);
        let module = self.context.load_module(Ptx::from_binary(image)).map_err(|error| {
            Error::new(
                format!("cannot load {name}: {error}"),
                format!(
                    "build it for compute capability {}, with a toolkit that a CUDA {} driver supports",
                    self.cc, self.driver
                ),
            )
        })?;
        let loaded = Loaded {
            name: name.into(),
            options,
            module: module.clone(),
        };
        modules.entry(content.to_vec()).or_default().push(loaded);
        Ok(module)
    }
}

impl<'a> Flag<'a> {
    /// Borrows one of the device's words, whose value is whatever its last user left.
    pub(crate) fn new(gpu: &'a Gpu) -> Result<Self, cudarc::driver::DriverError> {
        gpu.flags.lend(&gpu.context)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu")
            .field("ordinal", &self.context.ordinal())
            .finish_non_exhaustive()
    }
}

/// What a test left behind: an error that cudarc met in a `Drop` and stored for the next call, or
/// a fault on a device other than the first, which the worker synchronises itself.
pub(crate) fn after_test() -> Result<(), String> {
    let mut outcome = Ok(());
    for (&ordinal, gpu) in lock(&OPEN).iter() {
        // SAFETY: tracking only adds waits. It is cudarc's default, and the next test relies on it.
        unsafe { gpu.context.enable_event_tracking() };
        let stored = gpu.context.check_err();
        outcome =
            outcome.and(stored.map_err(|error| format!("a CUDA call failed in a `Drop`: {error}")));
        if ordinal > 0 {
            let synced = synchronize_aside(&gpu.context);
            outcome =
                outcome.and(synced.map_err(|error| format!("device {ordinal} faulted: {error}")));
        }
    }
    outcome
}

/// Waits for every open device.
pub(crate) fn synchronize() -> Result<()> {
    lock(&OPEN).iter().try_for_each(|(ordinal, gpu)| {
        synchronize_aside(&gpu.context).with_context(|| format!("device {ordinal} faulted"))
    })
}

/// Waits for `context`, and leaves this thread's current context as it was.
fn synchronize_aside(context: &CudaContext) -> Result<(), cudarc::driver::DriverError> {
    // SAFETY: the context is retained, and the pop undoes the push.
    unsafe {
        sys::cuCtxPushCurrent_v2(context.cu_ctx()).result()?;
        let synced = sys::cuCtxSynchronize().result();
        synced.and(sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()).result())
    }
}

/// Frees what memcheck would report as a leak. It does not report streams or modules, so they stay.
pub(crate) fn close() {
    for gpu in lock(&OPEN).values() {
        gpu.flags.free(&gpu.context);
    }
}
