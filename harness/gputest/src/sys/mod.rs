//! This crate's own unsafe code: the CUDA runtime's entry points, and process state. The driver's
//! are in `gputest-monitor`.

pub mod process;
pub mod runtime;
