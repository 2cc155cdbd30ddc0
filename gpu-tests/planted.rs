//! One bug for each tool, among tests that pass, as it would look in a real suite. Natively all
//! pass. With `--sanitize` each test named `bug` fails under its tool, and no other test does.
//!
//! `cargo test --features failing --test planted -- --sanitize`

use anyhow::Result;
use gputest::kit::Allocator::{Managed, Plain};
use gputest::kit::Pattern;
use gputest::{Gpu, gpu_test};
use gputest_suites::kernels::{PLANTED, REDUCE};
use gputest_suites::{cover, grid, launch};

gputest::main!();

fn sums(gpu: &Gpu) -> Result<()> {
    let (values, total) = (
        Plain.upload(gpu, &[3u32; 1000])?,
        Plain.zeros::<u32>(gpu, 1)?,
    );
    launch!(
        gpu.stream(),
        REDUCE.kernel(gpu, "sum_by_tree")?,
        cover(1000),
        values,
        1000usize,
        total
    )?;
    assert_eq!(total.read()?, [3000]);
    Ok(())
}

/// Tests run in order of name, so these stand on either side of `bug`.
macro_rules! bystanders {
    () => {
        #[gpu_test]
        fn before(gpu: &Gpu) -> Result<()> {
            sums(gpu)
        }

        #[gpu_test]
        fn following(gpu: &Gpu) -> Result<()> {
            sums(gpu)
        }
    };
}

mod out_of_bounds {
    use super::*;

    bystanders!();

    #[gpu_test]
    fn bug(gpu: &Gpu) -> Result<()> {
        let out = Plain.zeros::<u32>(gpu, 100)?;
        launch!(
            gpu.stream(),
            PLANTED.kernel(gpu, "overrun")?,
            grid(1, 128),
            out
        )?;
        assert_eq!(out.read()?, Vec::from_iter(0..100));
        Ok(())
    }
}

mod race {
    use super::*;

    bystanders!();

    /// The result is a matter of luck, so only the tool can judge it.
    #[gpu_test]
    fn bug(gpu: &Gpu) -> Result<()> {
        let out = Plain.zeros::<u32>(gpu, 128)?;
        launch!(
            gpu.stream(),
            PLANTED.kernel(gpu, "racy_reverse")?,
            grid(1, 128),
            out
        )?;
        Ok(gpu.stream().synchronize()?)
    }
}

mod uninitialized {
    use super::*;

    bystanders!();

    /// The result is whatever the memory held, so only the tool can judge it.
    #[gpu_test]
    fn bug(gpu: &Gpu) -> Result<()> {
        let total = Plain.alloc::<u32>(gpu, 1)?;
        launch!(
            gpu.stream(),
            PLANTED.kernel(gpu, "accumulate")?,
            grid(1, 1),
            total
        )?;
        Ok(gpu.stream().synchronize()?)
    }
}

mod barrier {
    use super::*;

    bystanders!();

    #[gpu_test]
    fn bug(gpu: &Gpu) -> Result<()> {
        let out = Plain.zeros::<u32>(gpu, 32)?;
        launch!(
            gpu.stream(),
            PLANTED.kernel(gpu, "short_mask")?,
            grid(1, 32),
            out
        )?;
        assert_eq!(out.read()?[..17], Vec::from_iter(0..17));
        Ok(())
    }
}

#[gpu_test(requires(managed_memory), uvm_heavy)]
fn managed_patterns(gpu: &Gpu) -> Result<()> {
    let mut words = Managed.alloc(gpu, 1 << 18)?;
    (0..10).map(Pattern::new).try_for_each(|pattern| {
        pattern.fill(gpu.stream(), &mut words)?;
        pattern.verify(gpu.stream(), &words)
    })
}
