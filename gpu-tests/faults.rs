//! Tests that misbehave in ways that need a real GPU. In each module `guilty` does so, and the
//! `innocent` tests, which sort after it, must pass.
//!
//! `cargo test --features failing --test faults -- --sanitize`

use anyhow::Result;
use gputest::cudarc::driver::{CudaContext, result, sys};
use gputest::kit::Allocator::Plain;
use gputest::kit::{Buffer, Pattern, delay};
use gputest::{Gpu, gpu_test};
use gputest_suites::kernels::{GALLERY_MEMORY, GALLERY_SHARED, VECTOR};
use gputest_suites::{cover, grid, launch};
use std::sync::OnceLock;
use std::time::Duration;

gputest::main!();

fn round_trip(gpu: &Gpu, seed: u64) -> Result<()> {
    let mut words = Plain.alloc(gpu, 1000)?;
    Pattern::new(seed).fill(gpu.stream(), &mut words)?;
    Pattern::new(seed).verify(gpu.stream(), &words)
}

/// A module for each fault, with two innocent tests after its own.
macro_rules! faults {
    ($($(#[doc = $doc:literal])* mod $name:ident { $($item:item)* })*) => {$(
        $(#[doc = $doc])*
        mod $name {
            use super::*;

            $($item)*

            #[gpu_test(cases(seed = [1, 2]))]
            fn innocent(gpu: &Gpu, seed: u64) -> Result<()> {
                round_trip(gpu, seed)
            }
        }
    )*};
}

faults! {
    /// Times out. The kernel ends by itself, long after, should nobody kill it.
    mod spinning_kernel {
        #[gpu_test(timeout = "300ms")]
        fn guilty(gpu: &Gpu) -> Result<()> {
            delay(gpu.stream(), Duration::from_secs(60))?;
            Ok(gpu.stream().synchronize()?)
        }
    }

    /// Faults the device natively, which only a new process recovers from.
    mod wild_write {
        #[gpu_test]
        fn guilty(gpu: &Gpu) -> Result<()> {
            Ok(launch!(gpu.stream(), GALLERY_MEMORY.kernel(gpu, "write_at")?, grid(1, 1), 0x1000u64, 0)?)
        }
    }

    mod stream_left_capturing {
        #[gpu_test]
        fn guilty(gpu: &Gpu) -> Result<()> {
            Ok(gpu.stream().begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?)
        }
    }

    /// The second case opens the device again, so that the next call on it succeeds.
    mod context_reset {
        #[gpu_test(cases(reopen = [false, true]))]
        fn guilty(gpu: &Gpu, reopen: bool) -> Result<()> {
            round_trip(gpu, 0)?;
            // SAFETY: this test uses nothing of the context afterwards.
            unsafe { sys::cuDevicePrimaryCtxReset_v2(gpu.context().cu_device()) }.result()?;
            if reopen {
                std::mem::forget(CudaContext::new(0)?);
            }
            Ok(())
        }
    }

    /// A million threads with a finding each.
    mod flood {
        const THREADS: usize = 1 << 20;

        #[gpu_test]
        fn guilty_of_overflow(gpu: &Gpu) -> Result<()> {
            let iota = VECTOR.kernel(gpu, "iota")?;
            launch!(gpu.stream(), iota, cover(THREADS), 0x1000u64, THREADS)?;
            Ok(gpu.stream().synchronize()?)
        }

        #[gpu_test]
        fn guilty_of_unwritten_reads(gpu: &Gpu) -> Result<()> {
            let values = Plain.alloc::<u32>(gpu, THREADS)?;
            launch!(gpu.stream(), VECTOR.kernel(gpu, "increment")?, cover(THREADS), values, THREADS)?;
            Ok(gpu.stream().synchronize()?)
        }
    }

    /// Natively the kernel has no shared memory, so racecheck is told to leave it out. Under a tool
    /// it gets some, and races. Every case must fail under racecheck.
    mod excluded_kernel_races {
        use gputest::cudarc::driver::LaunchConfig;
        use gputest::kit::{LaunchMode, child};
        use gputest_suites::kernels::{GALLERY_EXCLUSION, GALLERY_NAMESAKE};

        #[derive(Clone, Copy)]
        enum Way {
            Direct,
            InGraph,
            InChild,
            InOtherModule,
        }

        fn race(mode: LaunchMode) -> Result<()> {
            let gpu = Gpu::open(0)?;
            let (kernel, out) = (GALLERY_EXCLUSION.kernel(gpu, "only_under_a_tool")?, Plain.zeros::<u32>(gpu, 128)?);
            let config = LaunchConfig { shared_mem_bytes: 128 * 4, ..grid(1, 128) };
            mode.run(gpu.stream(), || Ok(launch!(gpu.stream(), kernel, config, out, true, false)?))?;
            Ok(gpu.stream().synchronize()?)
        }

        fn race_in_child(_: &[String]) -> Result<()> {
            race(LaunchMode::Direct)
        }

        #[gpu_test(cases(way = [Way::Direct, Way::InGraph, Way::InChild, Way::InOtherModule]))]
        fn guilty(gpu: &Gpu, way: Way) -> Result<()> {
            let out = Plain.zeros::<u32>(gpu, 128)?;
            for name in ["only_under_a_tool", "namesake"] {
                let kernel = GALLERY_EXCLUSION.kernel(gpu, name)?;
                (0..gputest::scale(1000, 1)).try_for_each(|_| launch!(gpu.stream(), kernel, grid(1, 128), out, false, false))?;
            }
            match way {
                _ if !gputest::under_sanitizer() => {}
                Way::Direct => race(LaunchMode::Direct)?,
                Way::InGraph => race(LaunchMode::Graph)?,
                Way::InChild => child!(race_in_child).run()?,
                Way::InOtherModule => {
                    launch!(gpu.stream(), GALLERY_NAMESAKE.kernel(gpu, "namesake")?, grid(1, 128), out, true, false)?
                }
            }
            Ok(gpu.stream().synchronize()?)
        }
    }

    /// No fault of its own: it must pass natively, where our tracer has the driver's one subscription.
    mod profiler {
        #[gpu_test(skip_under(memcheck, racecheck, initcheck, synccheck, reason = "the tool has the subscription"))]
        fn subscribes(_gpu: &Gpu) -> Result<()> {
            extern "C" fn ignore() {}
            // SAFETY: the signatures are those of cupti.h, and no callback is enabled.
            unsafe {
                let Ok(cupti) = libloading::Library::new("libcupti.so") else { gputest::skip!("no libcupti.so") };
                let cupti = Box::leak(Box::new(cupti));
                let subscribe = cupti.get::<unsafe extern "C" fn(&mut usize, extern "C" fn(), usize) -> i32>("cuptiSubscribe")?;
                let name_of = cupti.get::<unsafe extern "C" fn(i32, &mut *const std::ffi::c_char) -> i32>("cuptiGetResultString")?;
                let mut name = c"".as_ptr();
                name_of(subscribe(&mut 0, ignore, 0), &mut name);
                assert_eq!(std::ffi::CStr::from_ptr(name), c"CUPTI_SUCCESS");
            }
            Ok(())
        }
    }

    mod out_of_memory {
        #[gpu_test]
        fn guilty(gpu: &Gpu) -> Result<()> {
            Plain.alloc::<u8>(gpu, 2 * gpu.context().total_mem()?).map(drop)
        }
    }

    /// This kills a process under racecheck, which then claims to have seen no hazard.
    mod module_dropped_under_its_race {
        #[gpu_test]
        fn guilty(gpu: &Gpu) -> Result<()> {
            let out = Plain.zeros::<u32>(gpu, 128)?;
            let reverse = gpu.context().load_module(GALLERY_SHARED.image(gpu))?.load_function("reverse")?;
            launch!(gpu.stream(), reverse, grid(1, 128), out, true)?;
            drop(reverse);
            Ok(gpu.stream().synchronize()?)
        }
    }

    /// A library's cache that is never freed. The first test to use it allocates it.
    mod leak_from_a_cache {
        fn cached_table(gpu: &Gpu) -> &'static Buffer<u32> {
            static TABLE: OnceLock<Buffer<u32>> = OnceLock::new();
            TABLE.get_or_init(|| Plain.upload(gpu, &Pattern::new(1).to_vec(100)).expect("the table fits"))
        }

        #[gpu_test(cases(user = [1, 2]))]
        fn guilty(gpu: &Gpu, user: usize) -> Result<()> {
            assert_eq!(cached_table(gpu).read()?[user], Pattern::new(1).at(user));
            Ok(())
        }
    }

    /// The allocation's backtrace does not pass through the test.
    mod leak_from_a_thread {
        #[gpu_test]
        fn guilty(gpu: &Gpu) -> Result<()> {
            let leak = || Plain.zeros::<u32>(gpu, 100).map(std::mem::forget);
            std::thread::scope(|scope| scope.spawn(leak).join()).expect("the thread does not panic")
        }
    }

    /// `harmed` passes by itself, and fails after `guilty` in the same process.
    mod shared_buffer_freed {
        static SHARED: gputest::Fixture<Buffer<u32>> =
            gputest::Fixture::new(|| Plain.zeros(Gpu::open(0)?, 1 << 20));

        #[gpu_test]
        fn guilty(gpu: &Gpu) -> Result<()> {
            // Loaded later, the module might get the freed address.
            GALLERY_MEMORY.kernel(gpu, "write_at")?;
            let shared = SHARED.get()?;
            // SAFETY: it is not, which is the fault. The driver refuses later uses of the address.
            unsafe { result::free_sync(shared.address()) }?;
            // The fixture must not free it again.
            std::mem::forget(shared);
            Ok(())
        }

        #[gpu_test]
        fn harmed(gpu: &Gpu) -> Result<()> {
            let shared = SHARED.get()?;
            launch!(gpu.stream(), GALLERY_MEMORY.kernel(gpu, "write_at")?, grid(1, 1), *shared, 0)?;
            Ok(gpu.stream().synchronize()?)
        }
    }
}
