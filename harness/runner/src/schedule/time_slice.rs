//! Gives workers turns at a GPU. Switching between contexts costs far more than a small kernel: three
//! tools side by side made a launch fifteen times slower. So a worker keeps the device to itself while
//! it runs test after test, or shares it with one other if its tests hardly use it. A slice only paces
//! the work. It runs out by itself, so a test that is busy on the host soon lets the others in.

use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// How long a worker may be between two tests without losing its turn.
const BETWEEN_TESTS: Duration = Duration::from_millis(1);

/// What a test asks of its device.
#[derive(Debug, Clone, Copy)]
pub struct TimeSlice {
    pub length: Duration,
    /// Whether another light test may run beside it.
    pub is_light: bool,
}

/// The two places on one device: which thread has each, and until when.
#[derive(Default)]
pub struct GpuTimeSlices(Mutex<[Option<(ThreadId, Instant)>; 2]>);

impl GpuTimeSlices {
    /// Waits until there is room, or until `give_up`, and takes it.
    pub fn take(&self, slice: TimeSlice, give_up: impl Fn() -> bool) {
        while !self.try_take(slice) && !give_up() {
            thread::sleep(2 * BETWEEN_TESTS);
        }
    }

    fn try_take(&self, slice: TimeSlice) -> bool {
        let (us, now) = (thread::current().id(), Instant::now());
        let mut places = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for place in places.iter_mut() {
            place.take_if(|(owner, until)| *owner == us || *until <= now);
        }
        let needed = if slice.is_light { 1 } else { places.len() };
        let has_room = places.iter().filter(|place| place.is_none()).count() >= needed;
        let free = places
            .iter_mut()
            .filter(|place| has_room && place.is_none());
        free.take(needed)
            .for_each(|place| *place = Some((us, now + slice.length)));
        has_room
    }

    /// Says that the calling thread's test is over.
    pub fn end_test(&self) {
        let (us, now) = (thread::current().id(), Instant::now());
        let mut places = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        places
            .iter_mut()
            .flatten()
            .filter(|(owner, _)| *owner == us)
            .for_each(|(_, until)| *until = now + BETWEEN_TESTS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of these slices are granted, when each is asked for by a thread of its own, in order.
    fn granted(slices: &[(u64, bool)]) -> Vec<bool> {
        let device = GpuTimeSlices::default();
        let ask = |&(hours, is_light): &(u64, bool)| {
            let slice = TimeSlice {
                length: Duration::from_secs(hours * 3600),
                is_light,
            };
            thread::scope(|scope| scope.spawn(|| device.try_take(slice)).join().unwrap())
        };
        slices.iter().map(ask).collect()
    }

    #[test]
    fn two_light_tests_share_and_others_do_not() {
        assert_eq!(
            granted(&[(1, true), (1, false), (1, true), (1, true)]),
            [true, false, true, false]
        );
        assert_eq!(granted(&[(1, false), (1, true)]), [true, false]);
    }

    #[test]
    fn a_slice_that_has_run_out_holds_nobody_up() {
        assert_eq!(granted(&[(0, false), (1, false)]), [true, true]);
    }
}
