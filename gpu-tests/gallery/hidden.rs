//! One overflow, in places where it is easy to miss or to charge to the wrong test.

use crate::pair::has_one_at;
use anyhow::Result;
use gputest::Gpu;
use gputest::kit::Allocator::{Plain, StreamOrdered};
use gputest::kit::{LaunchMode, child, delay};
use gputest_suites::kernels::GALLERY_MEMORY as MEMORY;
use gputest_suites::{grid, launch};
use std::time::Duration;

fn write_last(gpu: &Gpu, kernel: &str, mode: LaunchMode, bug: bool) -> Result<()> {
    let (stream, kernel) = (gpu.stream(), MEMORY.kernel(gpu, kernel)?);
    let (values, index) = (Plain.zeros(gpu, 100)?, if bug { 100 } else { 99 });
    mode.run(stream, || {
        Ok(launch!(stream, kernel, grid(1, 1), values, index)?)
    })?;
    has_one_at(&values, index)
}

fn write_last_in_child(args: &[String]) -> Result<()> {
    write_last(
        Gpu::open(0)?,
        "write_at",
        LaunchMode::Direct,
        args[0].parse()?,
    )
}

pairs! {
    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn in_a_graph(gpu, bug) {
        write_last(gpu, "write_at", LaunchMode::Graph, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_through_template"))]
    fn in_a_templated_device_function(gpu, bug) {
        write_last(gpu, "write_through_template", LaunchMode::Direct, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn in_a_child_process(_gpu, bug) {
        child!(write_last_in_child).arg(bug).run()
    }

    /// The test has returned before the kernel begins. Freeing a pooled buffer does not wait.
    #[bug(expect(memcheck = "out_of_bounds", kernel = "write_at"))]
    fn in_a_kernel_never_waited_for(gpu, bug) {
        let write_at = MEMORY.kernel(gpu, "write_at")?;
        let (values, index) = (StreamOrdered.zeros::<u32>(gpu, 100)?, if bug { 100 } else { 99 });
        delay(gpu.stream(), Duration::from_millis(20))?;
        Ok(launch!(gpu.stream(), write_at, grid(1, 1), values, index)?)
    }
}
