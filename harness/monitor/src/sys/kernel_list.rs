//! For `--unlaunched`: the modules that are loaded and the kernels that are launched, as the Sanitizer
//! API reports them. Unlike the hooks, it sees inside graphs and fat binaries. The layouts are those
//! of sanitizer_callbacks.h.

use super::driver::Handle;
use super::library::{Library, text};
use crate::lock::lock;
use crate::protocol::ListedKernels;
use std::collections::BTreeSet;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

/// Each callback's domain and id.
const MODULE_LOADED: (c_uint, c_uint) = (3, 9);
const LAUNCH_BEGIN: (c_uint, c_uint) = (5, 1);
const NODE_LAUNCH_BEGIN: (c_uint, c_uint) = (10, 4);

#[repr(C)]
struct LaunchData {
    handles: [Handle; 5],
    name: *const c_char,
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
struct ModuleData {
    handles: [Handle; 2],
    length: usize,
    cubin: *const u8,
}

/// The cubins, and the names of the launched kernels.
type Seen = (Vec<Vec<u8>>, BTreeSet<String>);

fn seen() -> MutexGuard<'static, Seen> {
    static SEEN: Mutex<Seen> = Mutex::new((Vec::new(), BTreeSet::new()));
    lock(&SEEN)
}

/// Subscribes through `library`. `None` if it cannot be loaded or refuses.
pub fn start(library: &Path) -> Option<()> {
    type Callback = unsafe extern "C" fn(*mut c_void, c_uint, c_uint, *const c_void);
    // SAFETY: the signatures are the header's, and the library stays loaded for good.
    unsafe {
        let library = Library::open(library.as_os_str()).ok()?;
        let subscribe: unsafe extern "C" fn(*mut Handle, Callback, *mut c_void) -> c_int =
            library.function("sanitizerSubscribe")?;
        let enable: unsafe extern "C" fn(u32, Handle, c_uint, c_uint) -> c_int =
            library.function("sanitizerEnableCallback")?;
        let mut subscriber = Handle::default();
        (subscribe(&mut subscriber, callback, std::ptr::null_mut()) == 0).then_some(())?;
        let mut wanted = [MODULE_LOADED, LAUNCH_BEGIN, NODE_LAUNCH_BEGIN].into_iter();
        wanted
            .all(|(domain, id)| enable(1, subscriber, domain, id) == 0)
            .then_some(())
    }
}

/// What has been seen since the last call.
pub fn take() -> ListedKernels {
    let (modules, launched) = std::mem::take(&mut *seen());
    ListedKernels {
        modules,
        launched: launched.into_iter().collect(),
    }
}

unsafe extern "C" fn callback(_: *mut c_void, domain: c_uint, id: c_uint, data: *const c_void) {
    const KERNEL_NODE: c_int = 0;
    // SAFETY: the library passes the record that belongs to the domain and id, alive for the call.
    unsafe {
        match (domain, id) {
            LAUNCH_BEGIN => seen().1.extend(text((*data.cast::<LaunchData>()).name)),
            NODE_LAUNCH_BEGIN if (*data.cast::<NodeData>()).kind == KERNEL_NODE => {
                seen()
                    .1
                    .extend(text((*data.cast::<NodeData>()).launch.name));
            }
            MODULE_LOADED => {
                let &ModuleData { cubin, length, .. } = &*data.cast();
                let cubin = (!cubin.is_null()).then(|| std::slice::from_raw_parts(cubin, length));
                seen().0.extend(cubin.map(Vec::from));
            }
            _ => {}
        }
    }
}
