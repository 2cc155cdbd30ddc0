use super::procfs;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

fn as_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

pub(super) fn kill_group(leader: u32) {
    // A group that has gone already is what we want.
    let _ = as_pid(leader).map(|pid| kill_process_group(pid, Signal::KILL));
}

pub(super) fn kill(pid: u32) {
    let _ = as_pid(pid).map(|pid| kill_process(pid, Signal::KILL));
}

/// Kills the processes below `root`, those that left its group too.
pub fn kill_descendants(root: u32) {
    procfs::descendants(root).into_iter().for_each(kill);
}
