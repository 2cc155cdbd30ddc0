//! The signs of compute-sanitizer in this process.

use crate::sys::loader;
use std::ffi::OsStr;

/// Whether the environment has one. Ask before a test can clear it.
pub fn is_in_environment() -> bool {
    std::env::vars_os().any(|(name, value)| is_trace(&name, &value))
}

/// Whether its library is loaded.
pub fn is_loaded() -> bool {
    loader::find("libsanitizer-collection").is_some()
}

/// Whether an outer sanitizer set this variable, to get into the programs that its target starts.
pub fn is_injection_variable(name: &OsStr, value: &OsStr) -> bool {
    const PREFIXES: [&str; 5] = [
        "NV_SANITIZER",
        "NVIDIA_PROCESS_INJ",
        "NVIDIA-PROCESS",
        "NVTX_INJECTION",
        "CUDA_INJECTION",
    ];
    is_trace(name, value)
        || PREFIXES
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn is_trace(name: &OsStr, value: &OsStr) -> bool {
    match name.to_str() {
        // Profilers inject through the same variables, with other libraries.
        Some("LD_PRELOAD" | "CUDA_INJECTION64_PATH") => {
            ["libsanitizer-collection", "compute-sanitizer"]
                .iter()
                .any(|part| value.to_string_lossy().contains(part))
        }
        name => name.is_some_and(|name| name.starts_with("NV_SANITIZER_INJECTION_")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_preloads_are_no_sanitizer() {
        let trace = |name: &str, value: &str| is_trace(name.as_ref(), value.as_ref());
        assert!(trace("NV_SANITIZER_INJECTION_PORT_BASE", "49152"));
        assert!(trace(
            "LD_PRELOAD",
            "/a/libjemalloc.so:/b/libsanitizer-collection.so"
        ));
        assert!(!trace("LD_PRELOAD", "/usr/lib/libasan.so.8"));
        assert!(!trace(
            "CUDA_INJECTION64_PATH",
            "/opt/nsight/libToolsInjection64.so"
        ));
    }
}
