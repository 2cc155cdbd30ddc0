//! The benchmark's suites, one module each. Both harnesses build these same bodies: `bench_test` is
//! libtest's attribute in one binary and `gpu_test` in the other.

use crate::bench_test;
use anyhow::{Result, ensure};
use gputest::Gpu;
use gputest::cudarc::driver::CudaSlice;
use gputest_suites::kernels::{PLANTED, REDUCE, VECTOR};
use gputest_suites::{cover, grid, launch};
use seq_macro::seq;
use std::sync::LazyLock;

/// `launches` launches of a small kernel with no shared memory.
fn increments(launches: u32) -> Result<()> {
    let gpu = Gpu::open(0)?;
    let (stream, increment) = (gpu.stream(), VECTOR.kernel(gpu, "increment")?);
    let values = stream.alloc_zeros::<u32>(256)?;
    (0..launches).try_for_each(|_| launch!(stream, increment, cover(256), values, 256usize))?;
    ensure!(stream.clone_dtoh(&values)? == [launches; 256]);
    Ok(())
}

/// `rounds` sums of `len` numbers in shared memory, each after a fill if `refill`.
fn sums(len: usize, rounds: u32, refill: bool) -> Result<()> {
    let gpu = Gpu::open(0)?;
    let (stream, iota, sum) = (
        gpu.stream(),
        VECTOR.kernel(gpu, "iota")?,
        REDUCE.kernel(gpu, "sum_by_tree")?,
    );
    let values: CudaSlice<u32> = if refill {
        stream.alloc_zeros(len)?
    } else {
        stream.clone_htod(&Vec::from_iter(0..len as u32))?
    };
    let total = stream.alloc_zeros::<u32>(1)?;
    for _ in 0..rounds {
        if refill {
            launch!(stream, iota, cover(len), values, len)?;
        }
        launch!(stream, sum, cover(len), values, len, total)?;
    }
    ensure!(stream.clone_dtoh(&total)? == [((len * (len - 1) / 2) as u32).wrapping_mul(rounds)]);
    Ok(())
}

/// The host and the device take turns with one managed buffer.
fn round_trips(trips: u32) -> Result<()> {
    let gpu = Gpu::open(0)?;
    let (stream, increment) = (gpu.stream(), VECTOR.kernel(gpu, "increment")?);
    // SAFETY: it is filled before it is read.
    let mut values = unsafe { gpu.context().alloc_unified::<u32>(1024, true) }?;
    for trip in 0..trips {
        values.as_mut_slice()?.fill(trip);
        launch!(stream, increment, cover(1024), values, 1024usize)?;
        stream.synchronize()?;
        ensure!(values.as_slice()? == [trip + 1; 1024]);
    }
    Ok(())
}

/// Arithmetic that keeps one core busy.
fn churn(seed: u64, steps: u64) -> u64 {
    (0..steps).fold(seed, |state, step| {
        (state ^ step)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(23)
    })
}

/// Every process that runs one of these tests pays for the table first.
fn host_work() -> Result<()> {
    static TABLE: LazyLock<Vec<u64>> =
        LazyLock::new(|| (0..100).map(|row| churn(row, 1_000_000)).collect());
    std::hint::black_box(churn(TABLE[std::hint::black_box(7)], 10_000_000));
    increments(1)
}

/// Runs a kernel of `kernels/planted.cu` on `len` words. None of them disturbs a native run.
fn plant(kernel: &str, threads: u32, len: usize, zeroed: bool) -> Result<()> {
    let (gpu, plain) = (Gpu::open(0)?, gputest::kit::Allocator::Plain);
    let out = if zeroed {
        plain.zeros::<u32>(gpu, len)?
    } else {
        plain.alloc(gpu, len)?
    };
    launch!(
        gpu.stream(),
        PLANTED.kernel(gpu, kernel)?,
        grid(1, threads),
        out
    )?;
    Ok(gpu.stream().synchronize()?)
}

/// A numbered test for each number in the range.
macro_rules! tests {
    ($($name:ident[$from:tt..$to:tt] = $body:expr;)*) => {$(
        seq!(N in $from..$to {
            #[bench_test]
            fn $name~N() -> Result<()> {
                $body
            }
        });
    )*};
}

/// 120 tests of the sorts that a real suite has.
mod mixed {
    use super::*;

    tests! {
        one_launch_[00..70] = increments(1);
        medium_sums_[00..25] = sums(1 << 16, 4, true);
        many_launches_[00..16] = increments(100);
        many_sums_[0..6] = sums(256, 100, false);
        large_sums_[0..2] = sums(1 << 22, 4, true);
        managed_[0..1] = round_trips(200);
    }
}

/// 2,000 tests of one launch.
mod tiny {
    use super::*;

    tests! {
        t[0000..2000] = increments(1);
    }
}

/// 100 tests whose every kernel uses shared memory.
mod shared {
    use super::*;

    tests! {
        one_sum_[00..60] = sums(256, 1, false);
        medium_sums_[00..30] = sums(1 << 16, 4, false);
        many_sums_[0..9] = sums(256, 50, false);
        large_sum_[0..1] = sums(1 << 22, 2, false);
    }
}

/// 48 tests that mostly compute on the host, after a costly shared set-up.
mod host {
    use super::*;

    tests! {
        t[00..48] = host_work();
    }
}

/// 200 tests, of which the 10 with `bug` in their name have one. They are spread through the order.
mod planted {
    use super::*;

    macro_rules! groups {
        ($($group:ident = $bug:expr;)*) => {$(
            mod $group {
                use super::*;

                tests! {
                    bug_[0..1] = $bug;
                    one_launch_[00..14] = increments(1);
                    sums_[0..5] = sums(1 << 12, 2, true);
                }
            }
        )*};
    }

    groups! {
        g0 = plant("overrun", 128, 120, true);
        g1 = plant("racy_reverse", 128, 128, true);
        g2 = plant("accumulate", 1, 1, false);
        g3 = plant("short_mask", 32, 32, true);
        g4 = plant("overrun", 128, 100, true);
        g5 = plant("racy_reverse", 128, 128, true);
        g6 = plant("accumulate", 1, 1, false);
        g7 = plant("short_mask", 32, 32, true);
        g8 = plant("overrun", 32, 31, true);
        g9 = plant("racy_reverse", 128, 128, true);
    }
}
