//! Shared libraries that stay loaded for good.

use std::ffi::{CStr, OsStr, c_char, c_void};

#[cfg(unix)]
pub use unix::Library;
#[cfg(windows)]
pub use windows::Library;

/// Copies a C string.
///
/// # Safety
/// `pointer` is null or points to a live, terminated string.
pub unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })?;
    Some(text.to_string_lossy().into_owned())
}

impl Library {
    /// The function `name`, if the library has it.
    ///
    /// # Safety
    /// `F` is a function pointer with that function's signature.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller's promise.
        self.address(name)
            .map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

#[cfg(unix)]
mod unix {
    use super::{OsStr, c_void, text};
    use std::ffi::{CString, c_char, c_int};

    unsafe extern "C" {
        fn dlopen(file: *const c_char, flags: c_int) -> usize;
        fn dlsym(library: usize, name: *const c_char) -> *const c_void;
        fn dlerror() -> *const c_char;
    }

    pub struct Library(usize);

    impl Library {
        /// `RTLD_DEFAULT`: whichever library has a function first.
        #[cfg(target_os = "linux")]
        pub const GLOBAL: Self = Self(0);

        /// The function that ours of the same name hides, kept in `cache`.
        ///
        /// # Safety
        /// `F` is a function pointer with that function's signature.
        #[cfg(target_os = "linux")]
        pub unsafe fn next_function<F: Copy>(
            cache: &std::sync::OnceLock<Option<F>>,
            name: &str,
        ) -> Option<F> {
            const NEXT: Library = Library(usize::MAX);
            // SAFETY: the caller's promise. The cache is not locked during the lookup, because
            // another thread may be waiting for it while it holds the loader's lock.
            let found = cache
                .get()
                .copied()
                .unwrap_or_else(|| unsafe { NEXT.function(name) });
            *cache.get_or_init(|| found)
        }

        /// The library, or the loader's words on why not.
        ///
        /// # Safety
        /// Its initialisers may run now.
        pub unsafe fn open(file: &OsStr) -> Result<Self, String> {
            const LAZY: c_int = 1;
            let file = CString::new(file.as_encoded_bytes()).map_err(|error| error.to_string())?;
            // SAFETY: the caller's promise, and the message is the loader's own string for this thread.
            unsafe {
                match dlopen(file.as_ptr(), LAZY) {
                    0 => Err(text(dlerror()).unwrap_or_default()),
                    handle => Ok(Self(handle)),
                }
            }
        }

        pub fn address(&self, name: &str) -> Option<*const c_void> {
            let name = CString::new(name).ok()?;
            // SAFETY: the handle is the loader's, and the name is terminated.
            Some(unsafe { dlsym(self.0, name.as_ptr()) }).filter(|address| !address.is_null())
        }
    }
}

#[cfg(windows)]
mod windows {
    use super::{OsStr, c_void};
    use std::error::Error;

    pub struct Library(std::mem::ManuallyDrop<libloading::Library>);

    impl Library {
        /// The library, or the loader's words on why not.
        ///
        /// # Safety
        /// Its initialisers may run now.
        pub unsafe fn open(file: &OsStr) -> Result<Self, String> {
            // SAFETY: the caller's promise.
            match unsafe { libloading::Library::new(file) } {
                Ok(library) => Ok(Self(std::mem::ManuallyDrop::new(library))),
                Err(error) => Err(error.source().unwrap_or(&error).to_string()),
            }
        }

        pub fn address(&self, name: &str) -> Option<*const c_void> {
            // SAFETY: the symbol is only read as an address.
            unsafe { self.0.get::<*const c_void>(name) }
                .ok()
                .map(|symbol| *symbol)
        }
    }
}
