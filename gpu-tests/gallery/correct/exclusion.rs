//! racecheck may be kept off kernels with no shared memory. Here each test's first launches suggest
//! that a kernel has none, often enough for leaving it out to pay, and a later one says otherwise.

use crate::pair::is_reversed;
use anyhow::Result;
use gputest::cudarc::driver::LaunchConfig;
use gputest::kit::Allocator::Plain;
use gputest::kit::{LaunchMode, child};
use gputest::{Gpu, scale};
use gputest_suites::kernels::{GALLERY_EXCLUSION as EXCLUSION, GALLERY_HOPPER, GALLERY_NAMESAKE};
use gputest_suites::{grid, launch};

/// Many launches with no shared memory.
fn decoy(gpu: &Gpu, name: &str) -> Result<()> {
    let (kernel, out) = (EXCLUSION.kernel(gpu, name)?, Plain.zeros(gpu, 128)?);
    (0..scale(500, 2))
        .try_for_each(|_| launch!(gpu.stream(), kernel, grid(1, 128), out, false, false))?;
    is_reversed(&out)
}

/// One launch with shared memory.
fn staged(gpu: &Gpu, name: &str, mode: LaunchMode, bug: bool) -> Result<()> {
    let (kernel, out) = (EXCLUSION.kernel(gpu, name)?, Plain.zeros(gpu, 128)?);
    let config = LaunchConfig {
        shared_mem_bytes: 128 * 4,
        ..grid(1, 128)
    };
    mode.run(gpu.stream(), || {
        Ok(launch!(gpu.stream(), kernel, config, out, true, !bug)?)
    })?;
    is_reversed(&out)
}

fn staged_in_child(args: &[String]) -> Result<()> {
    staged(
        Gpu::open(0)?,
        "only_in_a_child",
        LaunchMode::Direct,
        args[0].parse()?,
    )
}

// racecheck names the innermost inlined function, which four of these kernels share.
pairs! {
    #[bug(expect(racecheck = "race", kernel = "reverse"))]
    fn dynamic_shared_memory_in_some_launches(gpu, bug) {
        decoy(gpu, "in_some_launches")?;
        staged(gpu, "in_some_launches", LaunchMode::Direct, bug)
    }

    #[bug(expect(racecheck = "race", kernel = "reverse"))]
    fn shared_memory_only_under_a_tool(gpu, bug) {
        decoy(gpu, "only_under_a_tool")?;
        if gputest::under_sanitizer() {
            staged(gpu, "only_under_a_tool", LaunchMode::Direct, bug)?;
        }
        Ok(())
    }

    #[bug(expect(racecheck = "race", kernel = "namesake"))]
    fn one_name_in_two_modules(gpu, bug) {
        decoy(gpu, "namesake")?;
        let out = Plain.zeros(gpu, 128)?;
        launch!(gpu.stream(), GALLERY_NAMESAKE.kernel(gpu, "namesake")?, grid(1, 128), out, true, !bug)?;
        is_reversed(&out)
    }

    #[bug(expect(racecheck = "race", kernel = "reverse"))]
    fn shared_memory_only_in_a_graph(gpu, bug) {
        decoy(gpu, "only_in_a_graph")?;
        staged(gpu, "only_in_a_graph", LaunchMode::Graph, bug)
    }

    #[bug(expect(racecheck = "race", kernel = "reverse"))]
    fn shared_memory_only_in_a_child(gpu, bug) {
        decoy(gpu, "only_in_a_child")?;
        child!(staged_in_child).arg(bug).run()
    }

    #[bug(expect(racecheck = "race", kernel = "reverse_across_cluster"))]
    #[both(requires(cc = "9.0"))]
    fn in_a_cluster(gpu, bug) {
        let (kernel, out) = (GALLERY_HOPPER.kernel(gpu, "reverse_across_cluster")?, Plain.zeros(gpu, 128)?);
        launch!(gpu.stream(), kernel, grid(2, 128), out, bug)?;
        is_reversed(&out)
    }
}
