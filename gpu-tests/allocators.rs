use anyhow::Result;
use gputest::cudarc::driver::{result, sys};
use gputest::kit::Allocator::{self, ExplicitPool, Managed, Pinned, Plain, StreamOrdered};
use gputest::kit::{LaunchMode, Pattern, Pool};
use gputest::{Gpu, gpu_test, scale};
use gputest_suites::kernels::VECTOR;
use gputest_suites::{cover, launch};

#[gpu_test(cases(alloc = [Plain, StreamOrdered, ExplicitPool, Managed, Pinned], len = [0, 1, 4099]))]
fn keeps_a_pattern(gpu: &Gpu, alloc: Allocator, len: usize) -> Result<()> {
    let mut buffer = alloc.alloc(gpu, len)?;
    for pattern in (0..scale(10, 2)).map(Pattern::new) {
        pattern.fill(gpu.stream(), &mut buffer)?;
        pattern.verify(gpu.stream(), &buffer)?;
    }
    Ok(())
}

#[gpu_test(cases(
    alloc = [Plain, StreamOrdered, ExplicitPool, Managed, Pinned],
    mode = [LaunchMode::Direct, LaunchMode::Graph],
))]
fn feeds_a_kernel(gpu: &Gpu, alloc: Allocator, mode: LaunchMode) -> Result<()> {
    let (stream, increment) = (gpu.stream(), VECTOR.kernel(gpu, "increment")?);
    let values = alloc.upload(gpu, &[10u32, 20, 30])?;
    mode.run(stream, || {
        Ok(launch!(stream, increment, cover(3), values, 3usize)?)
    })?;
    assert_eq!(values.read()?, [11, 21, 31]);
    Ok(())
}

#[gpu_test(cases(alloc = [Plain, StreamOrdered, ExplicitPool, Managed, Pinned]))]
fn zeros_hide_what_was_there(gpu: &Gpu, alloc: Allocator) -> Result<()> {
    drop(alloc.upload(gpu, &[u32::MAX; 100])?);
    assert_eq!(alloc.zeros::<u32>(gpu, 100)?.read()?, [0; 100]);
    Ok(())
}

#[gpu_test(cases(alloc = [Plain, StreamOrdered]))]
fn lends_a_buffer_to_another_stream(gpu: &Gpu, alloc: Allocator) -> Result<()> {
    let (other, pattern) = (gpu.context().new_stream()?, Pattern::new(1));
    let mut buffer = alloc.zeros(gpu, 1000)?;
    pattern.fill(&other, &mut buffer)?;
    pattern.check(&buffer.read()?)
}

#[gpu_test]
fn refuses_a_write_of_another_length(gpu: &Gpu) -> Result<()> {
    let mut buffer = Plain.upload(gpu, &[1u32, 2])?;
    assert!(buffer.write(&[7, 8, 9]).is_err());
    assert_eq!(buffer.read()?, [1, 2]);
    Ok(())
}

#[gpu_test(requires(memory_pools))]
fn a_pool_gets_its_memory_back(gpu: &Gpu) -> Result<()> {
    let pool = Pool::new(gpu)?;
    let used = || -> Result<u64> {
        gpu.stream().synchronize()?;
        let (attribute, mut bytes) = (
            sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
            0u64,
        );
        // SAFETY: the pool is alive, and this attribute is a `u64`.
        unsafe {
            result::mem_pool::get_attribute(pool.cu_pool(), attribute, (&raw mut bytes).cast())
        }?;
        Ok(bytes)
    };
    let buffer = pool.alloc::<u8>(1 << 20)?;
    assert!(used()? >= 1 << 20);
    drop(buffer);
    assert_eq!(used()?, 0);
    Ok(())
}
