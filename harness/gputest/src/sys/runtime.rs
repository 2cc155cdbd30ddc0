//! Asking the CUDA runtime, where the tests bring one.

use gputest_monitor::sys::loader::find;
use libloading::Library;
use std::ffi::c_int;

/// The shared CUDA runtime of this process.
pub struct Runtime(Library);

impl Runtime {
    /// The runtime, if the process has loaded one.
    pub fn loaded() -> Option<Self> {
        // SAFETY: it is loaded already, so no initialiser runs.
        unsafe { Library::new(find("libcudart")?) }.ok().map(Self)
    }

    /// As `1000 * major + 10 * minor`.
    pub fn version(&self) -> Option<c_int> {
        let mut version = 0;
        // SAFETY: the signature is that of cuda_runtime_api.h, and the pointer is to a local.
        let status = unsafe {
            self.0
                .get::<unsafe extern "system" fn(*mut c_int) -> c_int>("cudaRuntimeGetVersion")
                .ok()?(&mut version)
        };
        (status == 0).then_some(version)
    }

    /// Whether it exports `name`.
    pub fn has(&self, name: &str) -> bool {
        // SAFETY: the symbol is not used.
        unsafe { self.0.get::<*const ()>(name) }.is_ok()
    }
}
