//! How the linker gathers the declared tests.
//!
//! `inventory` costs a function and two statics a test, which makes a rebuild of many small tests
//! far slower than libtest's. On Linux a test is one static, in a section that we read as an array.

use super::declared::Declared;

#[cfg(target_os = "linux")]
mod platform {
    use super::Declared;

    /// Registers a `Declared`.
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __gputest_submit {
        ($declared:expr) => {
            const _: () = {
                #[used]
                #[unsafe(link_section = "gputest_tests")]
                static DECLARED: $crate::__private::Declared = $declared;
            };
        };
    }

    /// Makes the section exist in a binary with no test. Nothing refers to it, so a linker that
    /// dropped the tests would drop this too, and then fail for want of the section's bounds.
    #[used]
    #[unsafe(link_section = "gputest_tests")]
    static NONE: [Declared; 0] = [];

    // ELF linkers define these for each section whose name is an identifier.
    unsafe extern "Rust" {
        static __start_gputest_tests: [Declared; 0];
        static __stop_gputest_tests: [Declared; 0];
    }

    pub fn all() -> &'static [Declared] {
        let (start, stop) = (
            &raw const __start_gputest_tests,
            &raw const __stop_gputest_tests,
        );
        // SAFETY: the section holds nothing but immutable `Declared`s. Their size is a multiple of
        // their alignment, so the linker leaves no gap between them.
        unsafe {
            std::slice::from_raw_parts(
                start.cast(),
                (stop.addr() - start.addr()) / size_of::<Declared>(),
            )
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::Declared;

    /// Registers a `Declared`.
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __gputest_submit {
        ($declared:expr) => {
            $crate::__private::inventory::submit!($declared);
        };
    }

    inventory::collect!(Declared);

    pub fn all() -> impl IntoIterator<Item = &'static Declared> {
        inventory::iter::<Declared>
    }
}

/// Every test function in this binary, in no fixed order.
pub(super) fn declared() -> impl IntoIterator<Item = &'static Declared> {
    platform::all()
}
