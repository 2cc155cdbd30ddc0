//! Stack frames whose names tell the supervisor whose call a record in the sanitizer's log is about.

use std::cell::Cell;
use std::hint::black_box;

/// A test runs under frames with this name plus a hex digit. Together they spell its slot, which is
/// its place in its worker's order.
pub const SLOT_FRAME: &str = "gputest_slot_";
/// The worker's own CUDA calls run under a frame with this name.
pub const OWN_FRAME: &str = "gputest_own_calls";

type Body<'a> = &'a mut dyn FnMut();

macro_rules! digit_frames {
    ($($name:ident)*) => {
        $(
            #[inline(never)]
            fn $name(rest: usize, body: Body<'_>) {
                in_slot((rest > 0).then_some(rest), body);
                // Keeps the frame on the stack, and the sixteen functions from being merged.
                black_box(stringify!($name));
            }
        )*
        const DIGITS: [fn(usize, Body<'_>); 16] = [$($name),*];
    };
}

digit_frames! {
    gputest_slot_0 gputest_slot_1 gputest_slot_2 gputest_slot_3 gputest_slot_4 gputest_slot_5 gputest_slot_6 gputest_slot_7
    gputest_slot_8 gputest_slot_9 gputest_slot_a gputest_slot_b gputest_slot_c gputest_slot_d gputest_slot_e gputest_slot_f
}

/// A panic's backtrace is cut at a frame of this name.
#[inline(never)]
fn __rust_begin_short_backtrace(body: Body<'_>) {
    body();
    black_box(());
}

/// Runs `body` under frames that spell `slot` in hex, read from the innermost. A process that is not
/// under our own tool has no slots: it may be a test's child, and they would be read as its parent's.
pub fn in_slot(slot: Option<usize>, body: Body<'_>) {
    IS_TEST_THREAD.set(true);
    match slot {
        Some(slot) => DIGITS[slot % 16](slot / 16, body),
        None => __rust_begin_short_backtrace(body),
    }
}

thread_local! {
    static IS_TEST_THREAD: Cell<bool> = const { Cell::new(false) };
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Runs the monitor's own CUDA calls. The hooks ignore them, and their errors are no test's findings.
#[inline(never)]
pub fn gputest_own_calls<T>(calls: impl FnOnce() -> T) -> T {
    let before = IS_OWN_CALL.replace(true);
    let answer = black_box(calls());
    IS_OWN_CALL.set(before);
    answer
}

/// Whether this thread was started for one test, and ends with it.
pub fn is_test_thread() -> bool {
    IS_TEST_THREAD.get()
}

/// Whether this thread is inside [`gputest_own_calls`].
pub fn is_own_call() -> bool {
    IS_OWN_CALL.get()
}

#[cfg(test)]
mod tests {
    use super::{OWN_FRAME, SLOT_FRAME};
    use std::backtrace::Backtrace;

    #[test]
    fn a_backtrace_spells_the_slot() {
        let mut text = String::new();
        super::in_slot(Some(0xa07), &mut || {
            text = super::gputest_own_calls(Backtrace::force_capture).to_string()
        });
        let digits: String = text
            .split(SLOT_FRAME)
            .skip(1)
            .map(|rest| &rest[..1])
            .collect();
        assert_eq!(digits, "a07");
        assert!(text.contains(OWN_FRAME));
    }
}
