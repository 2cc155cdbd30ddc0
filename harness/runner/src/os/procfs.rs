//! What Linux tells about processes. Elsewhere the answers are empty.

use std::fs;

fn stat_field(pid: u32, index: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the fields may itself hold spaces and brackets.
    let fields = String::from_utf8_lossy(&stat[memchr::memrchr(b')', &stat)? + 1..]).into_owned();
    fields.split_whitespace().nth(index).map(String::from)
}

/// The state letter of a process or thread: `R` running, `S` asleep, `Z` ended.
fn state(pid: u32) -> Option<char> {
    stat_field(pid, 0)?.chars().next()
}

/// Whether a process exists and has not ended.
pub fn is_alive(pid: u32) -> bool {
    state(pid).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}

/// The parent of a process.
pub fn parent(pid: u32) -> Option<u32> {
    stat_field(pid, 1)?
        .parse()
        .ok()
        .filter(|parent| *parent != 0)
}

/// Whether this process ignores a signal below 32.
pub fn ignores(signal: i32) -> bool {
    let mask = stat_field(std::process::id(), 30).and_then(|mask| mask.parse::<u64>().ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// When a process started, which tells it from a later one with its number.
pub fn start_time(pid: u32) -> Option<String> {
    stat_field(pid, 19)
}

/// The words that a process was started with.
pub fn command_line(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

/// Whether a process has mapped a file whose path contains `part`.
pub fn has_mapped(pid: u32, part: &str) -> bool {
    fs::read(format!("/proc/{pid}/maps"))
        .is_ok_and(|maps| memchr::memmem::find(&maps, part.as_bytes()).is_some())
}

fn numbered_entries(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// The threads of a process.
fn threads(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

/// The number of the system call that a thread is waiting in.
fn system_call(thread: u32) -> Option<i64> {
    fs::read_to_string(format!("/proc/{thread}/syscall"))
        .ok()?
        .split(' ')
        .next()?
        .parse()
        .ok()
}

/// Whether a thread of the process is waiting for a device's driver.
pub fn is_in_ioctl(pid: u32) -> bool {
    const IOCTL: i64 = if cfg!(target_arch = "x86_64") { 16 } else { 29 };
    threads(pid)
        .into_iter()
        .any(|thread| system_call(thread) == Some(IOCTL))
}

/// The living processes below `root`, whichever group or session they moved to.
pub fn descendants(root: u32) -> Vec<u32> {
    let all: Vec<_> = numbered_entries("/proc")
        .into_iter()
        .filter_map(|pid| Some((pid, parent(pid)?)))
        .collect();
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(
            all.iter()
                .filter(|(child, parent)| *parent == pid && *child != root)
                .map(|(child, _)| child),
        );
        next += 1;
    }
    found
        .into_iter()
        .skip(1)
        .filter(|pid| is_alive(*pid))
        .collect()
}
