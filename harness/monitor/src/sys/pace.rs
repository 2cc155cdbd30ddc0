//! racecheck's host threads look for the device's events between timed waits of 5 ms, so every
//! launch costs that long. Ending those waits early changes when they look, not what they see.

use std::ffi::{c_int, c_long, c_void};
use std::time::{Duration, UNIX_EPOCH};

const SHORTENED: Duration = Duration::from_micros(100);
/// Its longer waits are time limits on its connection, and are left alone.
const LONGEST_POLL: Duration = Duration::from_millis(20);

/// `timespec`: seconds, then nanoseconds.
type Moment = [c_long; 2];

unsafe extern "C" {
    fn sem_timedwait(semaphore: *mut c_void, deadline: *const Moment) -> c_int;
}

unsafe extern "C" fn shortened_wait(semaphore: *mut c_void, deadline: *const Moment) -> c_int {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    let after = |wait: Duration| {
        [
            (now + wait).as_secs() as c_long,
            (now + wait).subsec_nanos() as c_long,
        ]
    };
    let soon = after(SHORTENED);
    // SAFETY: both pointers are what the sanitizer meant for `sem_timedwait`.
    unsafe {
        let is_poll = (soon..after(LONGEST_POLL)).contains(&*deadline);
        sem_timedwait(semaphore, if is_poll { &soon } else { deadline })
    }
}

/// Shortens the sanitizer's own short waits, and nobody else's.
pub fn quicken_racecheck() {
    let ours = shortened_wait as *const () as usize;
    // SAFETY: the signatures are the same, and a poll may time out at any moment.
    unsafe {
        super::patch::redirect_imports(
            |path| path.contains("libsanitizer-collection"),
            &[(c"sem_timedwait", ours)],
        )
    };
}
