//! What is seen of one test. `Profile` is part of the results file: fields may only be added, with a default.

#[cfg(not(preloaded))]
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[cfg(not(preloaded))]
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The device after a test and a synchronise.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(not(preloaded), derive(Serialize, Deserialize))]
pub enum Health {
    /// Fit for the next test.
    #[default]
    Good,
    /// The synchronise returned this error.
    Faulted(String),
    /// A stream is still capturing a graph.
    Capturing,
    /// The primary context was reset or destroyed.
    Reset,
}

/// What a test did on the GPU in its native pass.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(not(preloaded), derive(Serialize, Deserialize), serde(default))]
pub struct Profile {
    /// Kernel launches, those inside graphs included.
    pub launches: u64,
    /// The launches that had shared memory: the only ones where racecheck has work.
    pub shared_launches: u64,
    /// The most device memory that it held at once, in bytes.
    pub peak_bytes: u64,
    /// The managed memory that it allocated, in bytes.
    #[cfg_attr(not(preloaded), serde(skip_serializing_if = "is_default"))]
    pub managed_bytes: u64,
    /// Whether it seems to carve its buffers out of one long-lived block.
    #[cfg_attr(not(preloaded), serde(skip_serializing_if = "is_default"))]
    pub own_pool: bool,
}

/// How one test used the kernels of one name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(not(preloaded), derive(Serialize, Deserialize))]
pub struct KernelUse {
    /// How often it launched them.
    pub launches: u64,
    /// Their threads, in all.
    pub threads: u64,
    /// Whether any launch had, or may have had, shared memory.
    pub shared: bool,
}

/// The tracer's whole record of one test. Only the `profile` is stored.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(not(preloaded), derive(Serialize, Deserialize), serde(default))]
pub struct Trace {
    /// The totals.
    pub profile: Profile,
    /// The launches, by mangled name.
    pub kernels: BTreeMap<String, KernelUse>,
    /// The kernels of the modules that it loaded, when asked for.
    #[cfg_attr(not(preloaded), serde(skip_serializing_if = "is_default"))]
    pub loaded: BTreeSet<String>,
    /// Whether it launched a graph or started a process, whose kernels a checked run cannot see.
    #[cfg_attr(not(preloaded), serde(skip_serializing_if = "is_default"))]
    pub opaque: bool,
    /// Whether it measured the time between two events, which company on the GPU would upset.
    #[cfg_attr(not(preloaded), serde(skip_serializing_if = "is_default"))]
    pub times_gpu: bool,
    /// The microseconds that it spent in the driver, which another worker could not take off it.
    pub driver_micros: u64,
}
