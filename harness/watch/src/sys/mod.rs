//! The unsafe code: the driver's entry points, the loader, and patches to other libraries. It does
//! not go through cudarc, which is optional and panics where a library or symbol is missing.

pub mod driver;
pub mod environment;
mod library;
pub mod loader;
pub mod streams;

#[cfg(target_os = "linux")]
pub mod children;
#[cfg(target_os = "linux")]
pub mod exit;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
pub mod pace;
#[cfg(target_os = "linux")]
mod patch;
#[cfg(target_os = "linux")]
pub mod tap;
#[cfg(target_os = "linux")]
pub mod threads;
#[cfg(target_os = "linux")]
pub mod tracer;
