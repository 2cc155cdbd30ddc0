//! Stands in for functions of the C library in all of the program's own libraries, including those
//! that are loaded later. The driver and the sanitizer keep the real functions.

use super::{loader, patch};
use crate::lock::lock;
use std::collections::BTreeSet;
use std::ffi::CStr;
use std::sync::{Mutex, MutexGuard};

struct Redirects {
    /// Each function's name, and the address of ours.
    functions: Vec<(&'static CStr, usize)>,
    /// The address and the path of each library that has all of them.
    covered: BTreeSet<(usize, String)>,
}

fn redirects() -> MutexGuard<'static, Redirects> {
    static REDIRECTS: Mutex<Redirects> = Mutex::new(Redirects {
        functions: Vec::new(),
        covered: BTreeSet::new(),
    });
    lock(&REDIRECTS)
}

/// Whether a library is part of the driver or the sanitizer.
pub fn is_nvidias(path: &str) -> bool {
    const NAMES: [&str; 6] = [
        "libcuda.so",
        "libcudadebugger",
        "libnvidia-",
        "libsanitizer-",
        "libTreeLauncher",
        "libInterceptorInjection",
    ];
    loader::has_name(path, &NAMES)
}

/// Whether a library is the program's own. The C library and the loader are not.
pub fn is_programs(path: &str) -> bool {
    !is_nvidias(path)
        && !loader::has_name(
            path,
            &[
                "libc.so",
                "libc-2",
                "libpthread",
                "libdl",
                "ld-",
                "linux-vdso",
            ],
        )
}

/// Adds functions, which take effect at the next [`cover_new_libraries`].
///
/// # Safety
/// Each of ours has the signature of the function that it is named for, and may stand in for it.
pub unsafe fn add(functions: &[(&'static CStr, *const ())]) {
    let mut redirects = redirects();
    redirects
        .functions
        .extend(functions.iter().map(|(name, ours)| (*name, *ours as usize)));
    redirects.covered.clear();
}

/// Patches the libraries that have been loaded since the last call. No `dlopen` may be under way.
pub fn cover_new_libraries() {
    let mut loaded = BTreeSet::new();
    loader::each_library(|path, library| {
        loaded.insert((library.base, path.to_owned()));
    });
    // The lock is not held while we patch, which takes one of the loader's.
    let (functions, covered) = {
        let mut redirects = redirects();
        (
            redirects.functions.clone(),
            std::mem::replace(&mut redirects.covered, loaded.clone()),
        )
    };
    let new = Vec::from_iter(loaded.difference(&covered).map(|(_, path)| path.as_str()));
    if !new.is_empty() && !functions.is_empty() {
        // SAFETY: whoever added them has promised that they fit.
        unsafe {
            patch::redirect_imports(|path| new.contains(&path) && is_programs(path), &functions)
        };
    }
}
