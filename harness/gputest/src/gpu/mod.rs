//! `Gpu`: an open device with a stream and a cache of modules, on top of cudarc.
//! NVRTC is bound here and not through cudarc, which yields only PTX, looks for one major version
//! and panics where the library is missing. Finding it needs no cudarc, and `doctor` does so too.

#[cfg(feature = "cudarc")]
mod device;
#[cfg(feature = "cudarc")]
mod flags;
mod locate;
#[cfg(feature = "cudarc")]
mod lock;
#[cfg(feature = "cudarc")]
mod nvrtc;

pub use locate::nvrtc_candidates;
#[cfg(feature = "cudarc")]
pub(crate) use {
    device::{after_test, close, synchronize},
    flags::Flag,
};

/// What the crate exports.
#[cfg(feature = "cudarc")]
pub mod public {
    pub use super::device::Gpu;
    pub use cudarc;
}
