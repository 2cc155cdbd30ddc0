//! Reads from `/proc` what another thread of this process is waiting for.

use std::ffi::{c_int, c_long};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Duration;

unsafe extern "C" {
    fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
}

/// The stack pointer and the instruction of a system call, which tell one wait in a program from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place(u64, u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    /// It waits for another thread with no time limit, or has ended.
    Waiting,
    /// It waits for input or for a child process, with no time limit that we can see.
    WaitingForInput,
    /// It wakes by itself within `length`. From a sleep, nothing else can wake it.
    Timed {
        place: Place,
        length: Duration,
        is_sleep: bool,
    },
}

enum SystemCall {
    Nanosleep,
    ClockNanosleep,
    Futex,
    /// With the index of its time limit in milliseconds.
    Poll(usize),
    /// With the index of its time limit, a `timespec`.
    Select(usize),
    /// A call to a device's driver.
    Ioctl,
}

fn system_call(number: u64) -> Option<SystemCall> {
    Some(match (cfg!(target_arch = "x86_64"), number) {
        (true, 35) | (false, 101) => SystemCall::Nanosleep,
        (true, 230) | (false, 115) => SystemCall::ClockNanosleep,
        (true, 202) | (false, 98) => SystemCall::Futex,
        (true, 7) => SystemCall::Poll(2),
        (true, 232 | 281) | (false, 22) => SystemCall::Poll(3),
        (true, 271) | (false, 73) => SystemCall::Select(2),
        (true, 270) | (false, 72) => SystemCall::Select(4),
        (true, 16) | (false, 29) => SystemCall::Ioctl,
        _ => return None,
    })
}

/// The `timespec` at `address`. The thread may have moved on, so it is read through the kernel.
fn time_at(address: u64) -> Option<Duration> {
    let mut bytes = [0; 16];
    File::open("/proc/self/mem")
        .ok()?
        .read_exact_at(&mut bytes, address)
        .ok()?;
    let word = |at: usize| Some(u64::from_ne_bytes(*bytes[at..].first_chunk()?));
    Duration::from_secs(word(0)?).checked_add(Duration::from_nanos(word(8)?))
}

/// The time until the `timespec` at `address` on `clock`.
fn time_until(address: u64, clock: u64) -> Option<Duration> {
    let mut now = [0; 2];
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { clock_gettime(clock as c_int, &raw mut now) };
    Some(time_at(address)?.saturating_sub(Duration::new(now[0] as u64, now[1] as u32)))
}

/// Whether a thread is in a wait that a signal would end, as one for input is.
fn is_asleep(thread: u32) -> bool {
    let stat = fs::read(format!("/proc/self/task/{thread}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(|byte| *byte == b')').next();
    after_name.is_some_and(|fields| fields.starts_with(b" S"))
}

pub fn state(thread: u32) -> State {
    const ABSOLUTE: u64 = 1;
    const FUTEX_WAIT: u64 = 0;
    const FUTEX_REALTIME: u64 = 256;
    let Ok(text) = fs::read_to_string(format!("/proc/self/task/{thread}/syscall")) else {
        return State::Waiting;
    };
    let parse = |word: &str| match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    };
    let words: Option<Vec<u64>> = text.split_whitespace().map(parse).collect();
    // Outside a system call, the file has fewer words.
    let Some(&[number, a, b, c, d, e, _, stack, instruction]) = words.as_deref() else {
        return State::Running;
    };
    let (length, is_sleep) = match system_call(number) {
        Some(SystemCall::Ioctl) => return State::Running,
        Some(SystemCall::Nanosleep) => (time_at(a), true),
        Some(SystemCall::ClockNanosleep) if b & ABSOLUTE != 0 => (time_until(c, a), true),
        Some(SystemCall::ClockNanosleep) => (time_at(c), true),
        Some(SystemCall::Futex) if d == 0 => return State::Waiting,
        Some(SystemCall::Futex) if b & 127 == FUTEX_WAIT => (time_at(d), false),
        Some(SystemCall::Futex) => (time_until(d, u64::from(b & FUTEX_REALTIME == 0)), false),
        Some(SystemCall::Poll(index)) => {
            let milliseconds = u64::try_from([a, b, c, d][index] as i32).ok();
            (milliseconds.map(Duration::from_millis), false)
        }
        Some(SystemCall::Select(index)) => (time_at([a, b, c, d, e][index]), false),
        // Another call may be waiting only for the disk, or for a lock in the kernel.
        None if !is_asleep(thread) => return State::Running,
        None => (None, false),
    };
    let place = Place(stack, instruction);
    length.map_or(State::WaitingForInput, |length| State::Timed {
        place,
        length,
        is_sleep,
    })
}

/// How often a thread has begun to wait.
pub fn sleeps(thread: u32) -> u64 {
    let status = fs::read(format!("/proc/self/task/{thread}/status")).unwrap_or_default();
    let count = |line: &str| {
        line.strip_prefix("voluntary_ctxt_switches:")?
            .trim()
            .parse()
            .ok()
    };
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(count)
        .unwrap_or(0)
}

/// The stack pointer of a thread. It is known only while the thread waits, so one that runs gets a moment.
pub fn stack_pointer(thread: u32) -> Option<usize> {
    let look = |tries_before| {
        std::thread::sleep(Duration::from_millis(tries_before));
        let text = fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).ok()?;
        usize::from_str_radix(text.split_whitespace().nth_back(1)?.strip_prefix("0x")?, 16).ok()
    };
    (0..8).find_map(look)
}

/// Where the main thread's stack ends.
pub fn end_of_main_stack() -> Option<usize> {
    let stat = String::from_utf8_lossy(&fs::read("/proc/self/stat").ok()?).into_owned();
    stat.rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(25)?
        .parse()
        .ok()
}
