//! Correct code that a tool, or one of the strict flags, is known to fail.

use crate::pair::{has_one_at, is_reversed};
use anyhow::Result;
use gputest::cudarc::driver::{DriverError, PushKernelArg, ValidAsZeroBits, result, sys};
use gputest::kit::Allocator::{Managed, Plain};
use gputest::kit::{Pattern, child, delay};
use gputest::{Gpu, gpu_test};
use gputest_suites::kernels::{
    GALLERY_CORRECT, GALLERY_GROUPS, GALLERY_HOPPER, GALLERY_MEMORY, GALLERY_SHARED,
};
use gputest_suites::{driver, grid, launch};
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::time::Duration;

/// With `--padding` this call fails.
#[gpu_test(requires(managed_memory))]
fn attaching_managed_memory_to_a_stream(gpu: &Gpu) -> Result<()> {
    let (stream, mut words) = (gpu.stream(), Managed.alloc::<u32>(gpu, 100)?);
    let single = sys::CUmemAttach_flags::CU_MEM_ATTACH_SINGLE;
    // SAFETY: the buffer is managed and that long, and only this stream uses it.
    unsafe { result::stream::attach_mem_async(stream.cu_stream(), words.address(), 400, single) }?;
    Pattern::new(1).fill(stream, &mut words)?;
    Pattern::new(1).verify(stream, &words)
}

/// A blocking stream comes after the null stream, which race tracking missed before 2025.4.1.
#[gpu_test(requires(memory_pools))]
fn null_stream_memory_on_a_later_blocking_stream(gpu: &Gpu) -> Result<()> {
    let (context, write_at) = (gpu.context(), GALLERY_MEMORY.kernel(gpu, "write_at")?);
    let values = context.default_stream().alloc_zeros::<u32>(1)?;
    let mut blocking = null_mut();
    // SAFETY: the stream is used only until it is destroyed.
    unsafe {
        sys::cuStreamCreate(&mut blocking, 0).result()?;
        let stream = context.wrap_borrowed_stream(blocking);
        stream
            .launch_builder(&write_at)
            .arg(&values)
            .arg(&0)
            .launch(grid(1, 1))?;
        assert_eq!(stream.clone_dtoh(&values)?, [1]);
        // The null stream's free does not wait for a stream that has been destroyed.
        stream.synchronize()?;
        Ok(result::stream::destroy(blocking)?)
    }
}

#[gpu_test]
fn a_module_dropped_while_its_kernel_runs(gpu: &Gpu) -> Result<()> {
    let out = Plain.zeros(gpu, 128)?;
    let reverse = gpu
        .context()
        .load_module(GALLERY_SHARED.image(gpu))?
        .load_function("reverse")?;
    launch!(gpu.stream(), reverse, grid(1, 128), out, false)?;
    drop(reverse);
    is_reversed(&out)
}

fn write_shared_buffer(args: &[String]) -> Result<()> {
    let gpu = Gpu::open(0)?;
    let (bytes, mut address) = (serde_json::from_str::<Vec<c_char>>(&args[0])?, 0);
    let handle = sys::CUipcMemHandle {
        reserved: bytes[..].try_into()?,
    };
    let lazily = sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
    // SAFETY: the parent keeps the buffer until we have ended.
    unsafe { sys::cuIpcOpenMemHandle_v2(&mut address, handle, lazily) }.result()?;
    launch!(
        gpu.stream(),
        GALLERY_MEMORY.kernel(gpu, "write_at")?,
        grid(1, 1),
        address,
        0
    )?;
    gpu.stream().synchronize()?;
    // SAFETY: the kernel has ended.
    Ok(unsafe { sys::cuIpcCloseMemHandle(address) }.result()?)
}

/// initcheck does not see another process's writes, so `requires(ipc)` skips the test under it.
#[gpu_test(requires(ipc))]
fn memory_that_another_process_wrote(gpu: &Gpu) -> Result<()> {
    let (values, mut handle) = (
        Plain.alloc(gpu, 1)?,
        sys::CUipcMemHandle { reserved: [0; 64] },
    );
    // SAFETY: the buffer is alive.
    unsafe { sys::cuIpcGetMemHandle(&mut handle, values.address()) }.result()?;
    child!(write_shared_buffer)
        .arg(serde_json::to_string(&handle.reserved[..])?)
        .run()?;
    has_one_at(&values, 0)
}

#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
struct Padded {
    tag: u8,
    value: u32,
}

// SAFETY: both fields are integers.
unsafe impl ValidAsZeroBits for Padded {}

fn copy_padded_struct(gpu: &Gpu, zeroed: bool) -> Result<()> {
    let out = if zeroed {
        Plain.zeros::<Padded>(gpu, 1)?
    } else {
        Plain.alloc(gpu, 1)?
    };
    launch!(
        gpu.stream(),
        GALLERY_CORRECT.kernel(gpu, "set_fields")?,
        grid(1, 1),
        out
    )?;
    assert_eq!(out.read()?, [Padded { tag: 1, value: 2 }]);
    Ok(())
}

/// Nobody writes a struct's padding, and initcheck cannot know that nobody reads it either.
#[gpu_test(expect(initcheck = "uninitialized"))]
fn struct_padding_is_reported(gpu: &Gpu) -> Result<()> {
    copy_padded_struct(gpu, false)
}

#[gpu_test]
fn struct_padding_in_a_zeroed_buffer_is_not(gpu: &Gpu) -> Result<()> {
    copy_padded_struct(gpu, true)
}

/// initcheck misses the writes of some tensor maps, which does not matter in a zeroed buffer.
#[gpu_test(requires(cc = "9.0", driver = "12.0"))]
fn a_store_through_a_tensor_map(gpu: &Gpu) -> Result<()> {
    #[repr(C, align(128))]
    struct Aligned([u64; 16]);
    type Encode = unsafe extern "C" fn(
        map: *mut Aligned,
        data_type: u32,
        rank: u32,
        address: sys::CUdeviceptr,
        size: &[u64; 2],
        row_bytes: &u64,
        tile: &[u32; 2],
        steps: &[u32; 2],
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> sys::CUresult;
    const UINT32: u32 = 2;
    let (out, mut map) = (Plain.zeros::<u32>(gpu, 128)?, Aligned([0; 16]));
    // SAFETY: that is the signature in cuda.h, and the buffer has 4 rows of 32 words.
    unsafe {
        let encode = driver::function::<Encode>("cuTensorMapEncodeTiled")?;
        encode(
            &mut map,
            UINT32,
            2,
            out.address(),
            &[32, 4],
            &128,
            &[32, 4],
            &[1, 1],
            0,
            0,
            0,
            0,
        )
        .result()?;
    }
    launch!(
        gpu.stream(),
        GALLERY_HOPPER.kernel(gpu, "store_tile")?,
        grid(1, 128),
        map.0
    )?;
    assert_eq!(out.read()?, Vec::from_iter(0..128));
    Ok(())
}

/// NVIDIA's notes list false reports from synccheck for cooperative groups built with CUDA 13.0.
#[gpu_test(requires(cooperative_launch))]
fn cooperative_groups(gpu: &Gpu) -> Result<()> {
    let reverse = GALLERY_GROUPS.kernel(gpu, "reverse_grid")?;
    let (staged, out) = (Plain.alloc::<u32>(gpu, 128)?, Plain.alloc(gpu, 128)?);
    // SAFETY: each buffer has a word for each thread.
    unsafe {
        gpu.stream()
            .launch_builder(&reverse)
            .arg(&staged)
            .arg(&out)
            .launch_cooperative(grid(2, 64))
    }?;
    is_reversed(&out)
}

/// memcheck warns of this from 2025.4, unless it is told not to.
#[gpu_test]
fn a_device_malloc_that_is_refused(gpu: &Gpu) -> Result<()> {
    let refused = Plain.zeros(gpu, 1)?;
    launch!(
        gpu.stream(),
        GALLERY_CORRECT.kernel(gpu, "try_malloc")?,
        grid(1, 1),
        refused,
        1usize << 30
    )?;
    has_one_at(&refused, 0)
}

/// "Not ready" is an error code.
#[gpu_test]
fn polling_an_event(gpu: &Gpu) -> Result<()> {
    delay(gpu.stream(), Duration::from_millis(5))?;
    let event = gpu.stream().record_event(None)?;
    while !event.try_is_complete()? {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

#[gpu_test]
fn probing_for_a_function_that_the_driver_lacks(_gpu: &Gpu) -> Result<()> {
    type Find = unsafe extern "C" fn(*const c_char, *mut *mut c_void, i32, u64) -> sys::CUresult;
    let mut found = null_mut();
    // SAFETY: that is the signature in cuda.h.
    unsafe {
        driver::function::<Find>("cuGetProcAddress")?(
            c"cuNoSuchCall".as_ptr(),
            &mut found,
            11040,
            0,
        )
    };
    assert!(found.is_null());
    Ok(())
}

#[gpu_test(allow(api_errors))]
fn an_error_provoked_on_purpose(gpu: &Gpu) -> Result<()> {
    let missing = GALLERY_CORRECT.module(gpu)?.load_function("no_such_kernel");
    assert_eq!(
        missing.unwrap_err(),
        DriverError(sys::CUresult::CUDA_ERROR_NOT_FOUND)
    );
    Ok(())
}

#[gpu_test]
fn a_test_that_makes_no_cuda_call() {
    assert!(Pattern::new(1).check(&Pattern::new(2).to_vec(8)).is_err());
}
