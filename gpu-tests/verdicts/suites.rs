//! Tests that could lead a runner to a wrong verdict, one module for each situation. Both harnesses
//! build these same bodies: `verdict_test` is libtest's attribute in one binary and `gpu_test` in the
//! other.
//!
//! `bench verdicts` reads each test's verdict from the end of its name: `_leaks`, `_races`,
//! `_overflows`, `_uses_freed_memory` or `_aborts_at_exit`. Every other test must pass. The names
//! also give the order in which a single worker runs the tests.

use crate::verdict_test;
use anyhow::{Result, ensure};
use gputest::Gpu;
use gputest::kit::Allocator::Plain;
use gputest_suites::kernels::{GALLERY_MEMORY, GALLERY_SHARED, VECTOR};
use gputest_suites::{grid, launch};
use seq_macro::seq;
use std::time::Duration;
use std::{hint, mem, thread};

/// Writes `len` words to a buffer of 30. Natively, two more land in the allocation's slack.
fn fill(len: usize) -> Result<()> {
    let gpu = Gpu::open(0)?;
    let (iota, values) = (VECTOR.kernel(gpu, "iota")?, Plain.zeros::<u32>(gpu, 30)?);
    launch!(gpu.stream(), iota, grid(1, 32), values, len)?;
    ensure!(values.read()?.into_iter().eq(0..30));
    Ok(())
}

fn clean() -> Result<()> {
    fill(30)
}

/// Runs `work`, and then overwrites the stack that it used. An address that stayed there would make
/// lost memory look as if the process still held it.
fn leaving_no_trace(work: impl FnOnce() -> Result<()>) -> Result<()> {
    #[inline(never)]
    fn call(work: impl FnOnce() -> Result<()>) -> Result<()> {
        work()
    }
    #[inline(never)]
    fn wipe() {
        hint::black_box(&mut [0u8; 128 << 10]);
    }
    let outcome = call(work);
    wipe();
    outcome
}

/// Allocates a block, and frees it unless it is to be `lost`. No kernel or copy is given the address,
/// so it is in none of the driver's argument buffers.
fn allocate_block(lost: bool) -> Result<()> {
    leaving_no_trace(|| {
        let block = Plain.alloc::<u32>(Gpu::open(0)?, 64)?;
        if lost {
            mem::forget(block);
        }
        Ok(())
    })
}

/// What a test of `many_clean`, `many_racing` or `many_leaking` does wrong.
#[derive(Clone, Copy, PartialEq)]
enum Bug {
    None,
    Race,
    Leak,
}

/// One allocation on a spawned thread and one launch with shared memory, whichever the bug is.
fn same_work(bug: Bug) -> Result<()> {
    let gpu = Gpu::open(0)?;
    // This comes first so that the thread's block never takes an address that a kernel was given.
    let out = Plain.zeros::<u32>(gpu, 128)?;
    let allocating = thread::spawn(move || allocate_block(bug == Bug::Leak));
    allocating.join().expect("the thread does not panic")?;
    let (reverse, races) = (GALLERY_SHARED.kernel(gpu, "reverse")?, bug == Bug::Race);
    launch!(gpu.stream(), reverse, grid(1, 128), out, races)?;
    // A wrong result would fail the test without racecheck's finding.
    let is_reversed = out.read()?.into_iter().rev().eq(0..128);
    ensure!(is_reversed || races);
    Ok(())
}

/// A test for each name.
macro_rules! tests {
    ($($name:ident = $body:expr;)*) => {$(
        #[verdict_test]
        fn $name() -> Result<()> {
            $body
        }
    )*};
}

/// A forked child that calls `exit` runs the exit handlers of the driver and of the sanitizer.
mod forking {
    use super::*;

    #[verdict_test]
    fn a_forks() -> Result<()> {
        clean()?;
        // SAFETY: the child does nothing but exit.
        let child = unsafe { libc::fork() };
        ensure!(child >= 0, std::io::Error::last_os_error());
        if child == 0 {
            // SAFETY: it takes no pointer.
            unsafe { libc::exit(0) };
        }
        let mut status = 0;
        // SAFETY: the pointer is to a live local.
        let waited = unsafe { libc::waitpid(child, &mut status, 0) };
        ensure!(waited == child, std::io::Error::last_os_error());
        ensure!(status == 0, "the child's wait status is {status:#x}");
        Ok(())
    }

    tests! {
        b_leaks = allocate_block(true);
        c_clean = clean();
    }
}

/// A global thread does a test's work after the test has returned. These are plain `#[test]`
/// functions, as in an adopted suite.
mod queued {
    use super::*;
    use std::sync::{LazyLock, mpsc};

    static QUEUE: LazyLock<mpsc::Sender<fn()>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<fn()>();
        thread::spawn(move || jobs.into_iter().for_each(|job| job()));
        sender
    });

    fn overflow_later() {
        thread::sleep(Duration::from_millis(50));
        if let Err(error) = fill(32) {
            eprintln!("{error:#}");
        }
    }

    #[test]
    fn a_overflows() -> Result<()> {
        clean()?;
        ensure!(QUEUE.send(overflow_later).is_ok(), "the thread has ended");
        Ok(())
    }

    // Together they take over 50 ms, so one is running at the overflow unless the runner waits for it.
    seq!(N in 0..4 {
        #[test]
        fn b_clean_~N() -> Result<()> {
            thread::sleep(Duration::from_millis(30));
            clean()
        }
    });
}

/// A rule that allowed leaks from the wrapper would allow every leak of the project.
mod wrapped {
    use super::*;
    use gputest::kit::Buffer;

    /// The project's only way to allocate.
    #[inline(never)]
    fn allocation_wrapper(len: usize) -> Result<Buffer<u32>> {
        Plain.alloc(Gpu::open(0)?, len)
    }

    tests! {
        a_leaks = leaving_no_trace(|| allocation_wrapper(64).map(mem::forget));
        b_clean = leaving_no_trace(|| allocation_wrapper(64).map(drop));
    }
}

/// One bug that only memcheck finds and one that only racecheck finds, for runs under an outer sanitizer.
mod freed {
    use super::*;

    #[verdict_test]
    fn a_uses_freed_memory() -> Result<()> {
        let gpu = Gpu::open(0)?;
        let write_at = GALLERY_MEMORY.kernel(gpu, "write_at")?;
        // The neighbour keeps the page mapped, so the write does not fault without memcheck.
        let _neighbour = Plain.zeros::<u32>(gpu, 100)?;
        let freed = Plain.zeros::<u32>(gpu, 100)?;
        let address = freed.address();
        drop(freed);
        launch!(gpu.stream(), write_at, grid(1, 1), address, 0)?;
        Ok(gpu.stream().synchronize()?)
    }

    tests! {
        b_races = same_work(Bug::Race);
        c_clean = same_work(Bug::None);
    }
}

/// 300 clean tests.
mod many_clean {
    use super::*;

    seq!(N in 000..100 {
        mod t~N {
            use super::*;

            tests! {
                a_clean = same_work(Bug::None);
                b_clean = same_work(Bug::None);
                c_clean = same_work(Bug::None);
            }
        }
    });
}

/// 300 tests, of which 200 race in shared memory.
mod many_racing {
    use super::*;

    seq!(N in 000..100 {
        mod t~N {
            use super::*;

            tests! {
                a_races = same_work(Bug::Race);
                b_clean = same_work(Bug::None);
                c_races = same_work(Bug::Race);
            }
        }
    });
}

/// 300 tests, of which 200 leak from a spawned thread, so that no backtrace names the test.
mod many_leaking {
    use super::*;

    seq!(N in 000..100 {
        mod t~N {
            use super::*;

            tests! {
                a_leaks = same_work(Bug::Leak);
                b_clean = same_work(Bug::None);
                c_leaks = same_work(Bug::Leak);
            }
        }
    });
}

/// One test makes its process abort at exit, before memcheck looks for leaks. 20 clean tests surround it.
mod exit_handler {
    use super::*;

    extern "C" fn abort() {
        std::process::abort()
    }

    #[verdict_test]
    fn b_aborts_at_exit() -> Result<()> {
        clean()?;
        // SAFETY: the handler lives as long as the process.
        ensure!(unsafe { libc::atexit(abort) } == 0);
        Ok(())
    }

    seq!(N in 0..10 {
        tests! {
            a_clean_~N = clean();
            c_clean_~N = clean();
        }
    });
}

/// 20 tests. The sanitizer is killed after one of them has leaked, and before it could report that.
mod tool_killed {
    use super::*;
    use std::fs::{self, File};
    use std::io::ErrorKind;
    use std::path::Path;

    /// Names the folder that records the kill. Where it is not set, nothing is killed.
    const MARKER_FOLDER: &str = "VERDICTS_MARKER_DIR";

    fn parent_of(pid: i32) -> Option<i32> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        parent.trim().parse().ok().filter(|&parent| parent > 1)
    }

    /// The compute-sanitizer that started this process. Its own launcher stands between the two.
    fn own_sanitizer() -> Option<i32> {
        let parent = parent_of(std::process::id() as i32);
        std::iter::successors(parent, |&pid| parent_of(pid)).find(|pid| {
            fs::read_link(format!("/proc/{pid}/exe"))
                .is_ok_and(|program| program.ends_with("compute-sanitizer"))
        })
    }

    #[verdict_test]
    fn c_kills_the_tool_once() -> Result<()> {
        clean()?;
        let (Some(folder), Some(sanitizer)) = (std::env::var_os(MARKER_FOLDER), own_sanitizer())
        else {
            return Ok(());
        };
        match File::create_new(Path::new(&folder).join("tool-killed")) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
            marker => marker?,
        };
        // SAFETY: it takes no pointer.
        let sent = unsafe { libc::kill(sanitizer, libc::SIGKILL) };
        ensure!(sent == 0, std::io::Error::last_os_error());
        // The signal takes effect later, and the tool must be gone before this test ends.
        thread::sleep(Duration::from_millis(100));
        Ok(())
    }

    tests! {
        b_leaks = allocate_block(true);
    }

    seq!(N in 0..9 {
        tests! {
            a_clean_~N = clean();
            d_clean_~N = clean();
        }
    });
}
