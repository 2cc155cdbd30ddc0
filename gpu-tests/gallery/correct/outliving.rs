//! Work that is still running when its test returns belongs to that test, not to the next.

use crate::pair::has_one_at;
use anyhow::Result;
use gputest::kit::Allocator::Plain;
use gputest::{Gpu, gpu_test};
use gputest_suites::driver::new_context;
use gputest_suites::kernels::{GALLERY_CORRECT, GALLERY_MEMORY};
use gputest_suites::{grid, launch};

pairs! {
    /// Waiting for the primary context says nothing about this one.
    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_late"))]
    fn in_a_context_of_its_own(gpu, bug) {
        let image = GALLERY_CORRECT.image(gpu);
        let context = new_context(gpu)?;
        let write_late = context.load_module(image)?.load_function("write_late")?;
        let target: u64 = if bug { 0x1000 } else { 0 };
        launch!(context.default_stream(), write_late, grid(1, 1), target)?;
        // The kernel keeps its module and context alive, and dropping them would wait for it.
        std::mem::forget(write_late);
        Ok(())
    }
}

#[gpu_test(cases(turn = [1, 2]))]
fn the_next_test_is_not_blamed(gpu: &Gpu, turn: i32) -> Result<()> {
    let values = Plain.zeros(gpu, 3)?;
    launch!(
        gpu.stream(),
        GALLERY_MEMORY.kernel(gpu, "write_at")?,
        grid(1, 1),
        values,
        turn
    )?;
    std::thread::sleep(std::time::Duration::from_millis(100));
    has_one_at(&values, turn)
}
