use std::time::{Duration, Instant};

/// A gap this long between two looks at the clock means that the supervisor was stopped, as by Ctrl-Z.
const LONGEST_GAP: Duration = Duration::from_secs(1);

/// Measures the time in which the supervisor was running. It has to be read several times a second.
#[derive(Debug)]
pub struct Stopwatch {
    last_look: Instant,
    counted: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            last_look: Instant::now(),
            counted: Duration::ZERO,
        }
    }

    /// Does not count the time that `act` takes.
    pub fn without(&mut self, act: impl FnOnce()) {
        self.read();
        act();
        self.last_look = Instant::now();
    }

    pub fn read(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut self.last_look, now);
        // On a machine so loaded that every gap is long, time must still pass.
        self.counted += if gap > LONGEST_GAP {
            LONGEST_GAP / 10
        } else {
            gap
        };
        self.counted
    }
}
