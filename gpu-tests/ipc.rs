//! The parent writes a question, and a child checks it and writes an answer in the same memory.

use anyhow::{Result, anyhow, bail};
use gputest::cudarc::driver::{result, sys};
use gputest::kit::{Allocator, Pattern, Pool, child, delay};
use gputest::{Gpu, gpu_test};
use std::mem::{ManuallyDrop, transmute};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;
use std::time::Duration;

const LEN: usize = 1000;
const QUESTION: Pattern = Pattern::new(1);
const ANSWER: Pattern = Pattern::new(2);
const FILE_DESCRIPTOR: sys::CUmemAllocationHandleType =
    sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// Every kind of IPC handle is 64 opaque bytes.
type Handle = [u8; 64];

/// The handle that `export` writes, as an argument for a child.
fn exported<T>(export: impl FnOnce(*mut T) -> sys::CUresult) -> Result<String> {
    let mut handle: Handle = [0; 64];
    export((&raw mut handle).cast()).result()?;
    Ok(serde_json::to_string(&handle[..])?)
}

fn handle(argument: &str) -> Result<Handle> {
    serde_json::from_str::<Vec<u8>>(argument)?
        .try_into()
        .map_err(|_| anyhow!("not a handle: {argument}"))
}

fn answer(gpu: &Gpu, address: sys::CUdeviceptr) -> Result<()> {
    // SAFETY: the parent allocated that many words, and frees them.
    let mut words =
        ManuallyDrop::new(unsafe { gpu.stream().upgrade_device_ptr::<u32>(address, LEN) });
    QUESTION.verify(gpu.stream(), &*words)?;
    ANSWER.fill(gpu.stream(), &mut *words)?;
    Ok(gpu.stream().synchronize()?)
}

fn answer_after_event(args: &[String]) -> Result<()> {
    let gpu = Gpu::open(0)?;
    let (mut address, mut event) = (0, null_mut());
    // SAFETY: the parent keeps the memory and the event alive until we have ended.
    unsafe {
        let memory = transmute::<Handle, sys::CUipcMemHandle>(handle(&args[0])?);
        let lazily = sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        sys::cuIpcOpenMemHandle_v2(&mut address, memory, lazily).result()?;
        let written = transmute::<Handle, sys::CUipcEventHandle>(handle(&args[1])?);
        sys::cuIpcOpenEventHandle(&mut event, written).result()?;
        sys::cuStreamWaitEvent(gpu.stream().cu_stream(), event, 0).result()?;
        answer(gpu, address)?;
        result::event::destroy(event)?;
        Ok(sys::cuIpcCloseMemHandle(address).result()?)
    }
}

#[gpu_test(requires(ipc))]
fn a_child_waits_for_an_event(gpu: &Gpu) -> Result<()> {
    use sys::CUevent_flags::{CU_EVENT_DISABLE_TIMING, CU_EVENT_INTERPROCESS};
    let stream = gpu.stream();
    let mut words = Allocator::Plain.zeros(gpu, LEN)?;
    delay(stream, Duration::from_millis(20))?;
    QUESTION.fill(stream, &mut words)?;
    let mut event = null_mut();
    // SAFETY: the event and the buffer are alive until the child has ended.
    unsafe {
        sys::cuEventCreate(
            &mut event,
            CU_EVENT_INTERPROCESS as u32 | CU_EVENT_DISABLE_TIMING as u32,
        )
        .result()?;
        result::event::record(event, stream.cu_stream())?;
        let memory = exported(|handle| sys::cuIpcGetMemHandle(handle, words.address()))?;
        let written = exported(|handle| sys::cuIpcGetEventHandle(handle, event))?;
        child!(answer_after_event).arg(memory).arg(written).run()?;
        result::event::destroy(event)?;
    }
    ANSWER.verify(stream, &words)
}

fn answer_in_pool(args: &[String]) -> Result<()> {
    let gpu = Gpu::open(0)?;
    // The driver takes a descriptor as a pointer, and 0 would be null.
    let descriptor = std::io::stdin().as_fd().try_clone_to_owned()?;
    let (mut pool, mut address, mut data) = (null_mut(), 0, handle(&args[0])?);
    // SAFETY: the parent keeps the pool and the buffer alive until we have ended.
    unsafe {
        let shared = descriptor.as_raw_fd() as usize as _;
        sys::cuMemPoolImportFromShareableHandle(&mut pool, shared, FILE_DESCRIPTOR, 0).result()?;
        sys::cuMemPoolImportPointer(&mut address, pool, (&raw mut data).cast()).result()?;
        answer(gpu, address)?;
        result::free_sync(address)?;
        Ok(result::mem_pool::destroy(pool)?)
    }
}

#[gpu_test(requires(ipc, memory_pools))]
fn a_child_shares_a_pool(gpu: &Gpu) -> Result<()> {
    let pool = Pool::with_handles(gpu, FILE_DESCRIPTOR)?;
    let mut descriptor = -1;
    // SAFETY: the pool is alive, and the new descriptor is ours to close.
    let descriptor = unsafe {
        sys::cuMemPoolExportToShareableHandle(
            (&raw mut descriptor).cast(),
            pool.cu_pool(),
            FILE_DESCRIPTOR,
            0,
        )
        .result()?;
        OwnedFd::from_raw_fd(descriptor)
    };
    let mut words = pool.alloc(LEN)?;
    QUESTION.fill(gpu.stream(), &mut words)?;
    gpu.stream().synchronize()?;
    // SAFETY: the buffer is from that pool.
    let data = exported(|data| unsafe { sys::cuMemPoolExportPointer(data, words.address()) })?;
    child!(answer_in_pool).arg(data).stdin(descriptor).run()?;
    ANSWER.verify(gpu.stream(), &words)
}

fn fail_if_told(args: &[String]) -> Result<()> {
    match args[0].as_str() {
        "error" => bail!("on purpose"),
        "panic" => panic!("on purpose"),
        _ => Ok(()),
    }
}

#[gpu_test(host)]
fn a_childs_failure_reaches_its_parent() {
    let passes = |order| child!(fail_if_told).arg(order).run().is_ok();
    assert_eq!(
        ["--list", "error", "panic"].map(passes),
        [true, false, false]
    );
}
