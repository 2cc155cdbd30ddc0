//! Callbacks of the Sanitizer API, as plain events. The layouts are those of sanitizer_callbacks.h.

use super::driver::{self, Driver, Handle};
use super::launch::{Config, Launch};
use super::library::Library;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

/// Something that the process did on the GPU.
pub enum Event<'a> {
    Launch {
        name: String,
        threads: u64,
        shared: bool,
    },
    GraphLaunch,
    Timing,
    Alloc {
        address: u64,
        bytes: u64,
        managed: bool,
    },
    Free {
        address: u64,
    },
    Module {
        cubin: &'a [u8],
    },
}

const DRIVER_API: c_uint = 1;
const RESOURCE: c_uint = 3;
const LAUNCH: c_uint = 5;
const GRAPHS: c_uint = 10;
/// `cuLaunchKernel` and `cuLaunchCooperativeKernel`, each also with the per-thread stream.
const PLAIN_LAUNCHES: [c_uint; 4] = [307, 442, 477, 478];
const CONFIGURED_LAUNCHES: [c_uint; 2] = [652, 653];
/// `cuEventElapsedTime`, and its second version, which older libraries do not know.
const TIMINGS: [c_uint; 2] = [123, 780];
const MODULE_LOADED: c_uint = 9;
/// Plain, then stream-ordered.
const ALLOCS: [c_uint; 2] = [11, 15];
const FREES: [c_uint; 2] = [12, 16];
const LAUNCH_BEGIN: c_uint = 1;
const NODE_LAUNCH_BEGIN: c_uint = 4;

#[repr(C)]
struct ApiCall {
    is_exit: c_uint,
    name: *const c_char,
    parameters: *const c_void,
}

#[repr(C)]
struct PlainParameters {
    handle: Handle,
    dimensions: [c_uint; 6],
    shared_bytes: c_uint,
}

#[repr(C)]
struct ConfiguredParameters {
    config: *const Config,
    handle: Handle,
}

#[repr(C)]
struct LaunchData {
    handles: [Handle; 5],
    name: *const c_char,
    dimensions: [u32; 6],
}

#[repr(C)]
struct NodeData {
    graph: Handle,
    launch_id: u32,
    node: Handle,
    kind: c_int,
    launch: LaunchData,
}

#[repr(C)]
#[allow(dead_code, reason = "only the library makes one")]
struct MemoryData {
    address: u64,
    bytes: u64,
    context: Handle,
    device: c_int,
    handles: [Handle; 3],
    flags: u32,
}

#[repr(C)]
struct ModuleData {
    handles: [Handle; 2],
    length: usize,
    cubin: *const u8,
}

static LISTENER: OnceLock<fn(Event<'_>)> = OnceLock::new();
static DRIVER_NANOS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// When the driver call in progress began.
    static CALL_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Whether the launch call in progress has shared memory. The launch's own record lacks the dynamic size.
    static CALL_IS_SHARED: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Sends every event from now on to `listener`. `None` if the library cannot be had or refuses.
pub fn subscribe(library: &Path, listener: fn(Event<'_>)) -> Option<()> {
    type Callback = unsafe extern "C" fn(*mut c_void, c_uint, c_uint, *const c_void);
    LISTENER.set(listener).ok()?;
    let wanted = [
        (RESOURCE, &ALLOCS[..]),
        (RESOURCE, &FREES),
        (RESOURCE, &[MODULE_LOADED]),
        (LAUNCH, &[LAUNCH_BEGIN]),
        (GRAPHS, &[NODE_LAUNCH_BEGIN]),
    ];
    // SAFETY: the signatures are the header's, and the library stays loaded for good.
    unsafe {
        let library = Library::open(library.as_os_str()).ok()?;
        let subscribe: unsafe extern "C" fn(*mut Handle, Callback, *mut c_void) -> c_int =
            library.function("sanitizerSubscribe")?;
        let enable: unsafe extern "C" fn(u32, Handle, c_uint, c_uint) -> c_int =
            library.function("sanitizerEnableCallback")?;
        let enable_all: unsafe extern "C" fn(u32, Handle, c_uint) -> c_int =
            library.function("sanitizerEnableDomain")?;
        let mut subscriber = Handle::default();
        (subscribe(&mut subscriber, callback, std::ptr::null_mut()) == 0).then_some(())?;
        (enable_all(1, subscriber, DRIVER_API) == 0).then_some(())?;
        wanted
            .iter()
            .all(|(domain, ids)| {
                ids.iter()
                    .all(|id| enable(1, subscriber, *domain, *id) == 0)
            })
            .then_some(())
    }
}

/// The time that driver calls have taken since this was last asked.
pub fn take_driver_micros() -> u64 {
    DRIVER_NANOS.swap(0, Ordering::Relaxed) / 1000
}

/// Adds up the time in calls. Compiling PTX is left out, as processes can do that side by side.
fn clock(is_exit: bool, name: impl FnOnce() -> Option<String>) {
    const COMPILERS: [&str; 3] = ["cuModuleLoad", "cuLibraryLoad", "cuLink"];
    let Some(began) = CALL_BEGAN
        .replace((!is_exit).then(Instant::now))
        .filter(|_| is_exit)
    else {
        return;
    };
    let took = began.elapsed();
    let compiles = |name: String| COMPILERS.iter().any(|start| name.starts_with(start));
    if took.as_millis() == 0 || !name().is_some_and(compiles) {
        DRIVER_NANOS.fetch_add(took.as_nanos() as u64, Ordering::Relaxed);
    }
}

unsafe extern "C" fn callback(_: *mut c_void, domain: c_uint, id: c_uint, data: *const c_void) {
    // SAFETY: the library passes the record that belongs to the domain and id, alive for the call.
    if let (Some(event), Some(listener)) = (unsafe { read(domain, id, data) }, LISTENER.get()) {
        listener(event);
    }
}

/// # Safety
/// `data` is the record of that domain and id, and outlives `'a`.
unsafe fn read<'a>(domain: c_uint, id: c_uint, data: *const c_void) -> Option<Event<'a>> {
    const MODULE_MEMORY: u32 = 0x1;
    const MANAGED: u32 = 0x2;
    const RUNTIMES_OWN: u32 = 0x40 | 0x80;
    const KERNEL_NODE: c_int = 0;
    // SAFETY: the caller's promise.
    unsafe {
        let launched = |data: &LaunchData, shared| {
            let threads = data
                .dimensions
                .iter()
                .fold(1u64, |all, size| all.saturating_mul(u64::from(*size)));
            Some(Event::Launch {
                name: driver::text(data.name)?,
                threads,
                shared,
            })
        };
        match domain {
            DRIVER_API => {
                let call = &*data.cast::<ApiCall>();
                clock(call.is_exit != 0, || driver::text(call.name));
                if !PLAIN_LAUNCHES.contains(&id) && !CONFIGURED_LAUNCHES.contains(&id) {
                    return TIMINGS.contains(&id).then_some(Event::Timing);
                }
                let launch = (call.is_exit == 0).then(|| match CONFIGURED_LAUNCHES.contains(&id) {
                    true => {
                        let parameters = &*call.parameters.cast::<ConfiguredParameters>();
                        Launch::configured(parameters.handle, parameters.config)
                    }
                    false => {
                        let parameters = &*call.parameters.cast::<PlainParameters>();
                        Launch {
                            handle: parameters.handle,
                            asks_for_shared: parameters.shared_bytes > 0,
                        }
                    }
                });
                CALL_IS_SHARED
                    .set(launch.and_then(|launch| Some(launch.inspect(Driver::get().ok()?)?.1)));
                None
            }
            // A launch that came through no call of ours could not be watched in a checked run.
            LAUNCH => launched(&*data.cast(), CALL_IS_SHARED.take().unwrap_or(true)),
            GRAPHS if (*data.cast::<NodeData>()).kind == KERNEL_NODE => {
                LISTENER.get()?(Event::GraphLaunch);
                launched(&(*data.cast::<NodeData>()).launch, true)
            }
            RESOURCE if id == MODULE_LOADED => {
                let module = &*data.cast::<ModuleData>();
                (!module.cubin.is_null()).then(|| Event::Module {
                    cubin: std::slice::from_raw_parts(module.cubin, module.length),
                })
            }
            RESOURCE => {
                let &MemoryData {
                    address,
                    bytes,
                    flags,
                    ..
                } = &*data.cast::<MemoryData>();
                let event = if ALLOCS.contains(&id) {
                    Event::Alloc {
                        address,
                        bytes,
                        managed: flags & MANAGED != 0,
                    }
                } else {
                    Event::Free { address }
                };
                (flags & (MODULE_MEMORY | RUNTIMES_OWN) == 0).then_some(event)
            }
            _ => None,
        }
    }
}
