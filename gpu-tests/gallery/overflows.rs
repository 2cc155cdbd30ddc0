//! The same small overflow in each kind of memory: 32 words are written where 30 fit.
//!
//! `--padding` changes how memcheck lays out and tracks an allocation, and does so differently for
//! each kind. It can therefore hide an overflow as well as reveal one.

use anyhow::{Result, ensure};
use gputest::Gpu;
use gputest::cudarc::driver::sys::{self, CUdeviceptr};
use gputest::cudarc::driver::{CudaFunction, result};
use gputest::kit::Allocator::{self, ExplicitPool, Managed, Pinned, Plain, StreamOrdered};
use gputest::kit::{Buffer, LaunchMode, Pool};
use gputest_suites::kernels::{GALLERY_MEMORY, GALLERY_SYMBOL, VECTOR};
use gputest_suites::{driver, grid, launch};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

const WORDS: usize = 30;
const BYTES: usize = WORDS * size_of::<u32>();
const THREADS: u32 = 32;

/// How many words the kernel is told to write.
fn written(bug: bool) -> usize {
    if bug { THREADS as usize } else { WORDS }
}

fn counts_up(found: &[u32]) -> Result<()> {
    ensure!(found.iter().copied().eq(0..WORDS as u32), "found {found:?}");
    Ok(())
}

/// Fills the 30 words at `address`, and checks them.
fn fill(gpu: &Gpu, address: CUdeviceptr, bug: bool) -> Result<()> {
    let (stream, iota) = (gpu.stream(), VECTOR.kernel(gpu, "iota")?);
    launch!(stream, iota, grid(1, THREADS), address, written(bug))?;
    stream.synchronize()?;
    let mut found = [0u32; WORDS];
    // SAFETY: both sides have 30 words.
    unsafe { sys::cuMemcpy(found.as_mut_ptr() as CUdeviceptr, address, BYTES) }.result()?;
    counts_up(&found)
}

fn fill_new(gpu: &Gpu, allocator: Allocator, bug: bool) -> Result<()> {
    let values = allocator.alloc::<u32>(gpu, WORDS)?;
    fill(gpu, values.address(), bug)
}

/// Captures an allocation, the kernel and the free in one graph, and launches it.
fn fill_in_a_capture(
    gpu: &Gpu,
    allocate: impl Fn() -> Result<Buffer<u32>>,
    bug: bool,
) -> Result<()> {
    let (stream, out) = (gpu.stream(), Plain.zeros::<u32>(gpu, 1)?);
    let (iota, read_at) = (
        VECTOR.kernel(gpu, "iota")?,
        GALLERY_MEMORY.kernel(gpu, "read_at")?,
    );
    let last = WORDS as u32 - 1;
    LaunchMode::Graph.run(stream, || {
        let values = allocate()?;
        launch!(stream, iota, grid(1, THREADS), values, written(bug))?;
        Ok(launch!(stream, read_at, grid(1, 1), values, last, out)?)
    })?;
    ensure!(out.read()? == [last], "the last word was not written");
    Ok(())
}

/// Runs a kernel that has memory of its own to fill, and that copies the 30 words to its argument.
fn fill_from_the_device(gpu: &Gpu, kernel: &CudaFunction, threads: u32, bug: bool) -> Result<()> {
    let (out, len) = (Plain.zeros::<u32>(gpu, WORDS)?, written(bug) as u32);
    launch!(gpu.stream(), *kernel, grid(1, threads), out, len)?;
    counts_up(&out.read()?)
}

fn device_location(gpu: &Gpu) -> sys::CUmemLocation {
    let device = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32;
    // SAFETY: a location is a type and an id in every CUDA version, though the bindings spell the id
    // in two ways.
    unsafe { std::mem::transmute([device, gpu.context().cu_device()]) }
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which every driver takes. The bindings follow the toolkit's version.
#[repr(C)]
struct KernelNode {
    function: sys::CUfunction,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    arguments: *const *const c_void,
    extra: *const *const c_void,
}

/// Builds a graph of an allocation node, a kernel node and a free node, and launches it.
fn fill_in_a_built_graph(gpu: &Gpu, bug: bool) -> Result<()> {
    type AddKernel = unsafe extern "C" fn(
        node: *mut sys::CUgraphNode,
        graph: sys::CUgraph,
        dependencies: *const sys::CUgraphNode,
        dependency_count: usize,
        parameters: *const KernelNode,
    ) -> sys::CUresult;
    let (iota, len) = (VECTOR.kernel(gpu, "iota")?, written(bug));
    let (mut graph, [mut allocation, mut kernel, mut free]) = (null_mut(), [null_mut(); 3]);
    // SAFETY: that is the signature in cuda.h, zero is the default of every property, and the driver
    // copies the kernel's arguments when the node is added.
    unsafe {
        sys::cuGraphCreate(&mut graph, 0).result()?;
        let mut memory: sys::CUDA_MEM_ALLOC_NODE_PARAMS = std::mem::zeroed();
        memory.poolProps.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        memory.poolProps.location = device_location(gpu);
        memory.bytesize = BYTES;
        sys::cuGraphAddMemAllocNode(&mut allocation, graph, null(), 0, &mut memory).result()?;
        let arguments = [(&raw const memory.dptr).cast(), (&raw const len).cast()];
        let node = KernelNode {
            function: iota.cu_function(),
            grid: [1, 1, 1],
            block: [THREADS, 1, 1],
            shared_bytes: 0,
            arguments: arguments.as_ptr(),
            extra: null(),
        };
        let add_kernel = driver::function::<AddKernel>("cuGraphAddKernelNode")?;
        add_kernel(&mut kernel, graph, &allocation, 1, &node).result()?;
        sys::cuGraphAddMemFreeNode(&mut free, graph, &kernel, 1, memory.dptr).result()?;
        let executable = result::graph::instantiate(graph, sys::CUgraphInstantiate_flags_enum(0))?;
        let ran = result::graph::launch(executable, gpu.stream().cu_stream())
            .and_then(|()| gpu.stream().synchronize());
        result::graph::exec_destroy(executable)?;
        result::graph::destroy(graph)?;
        Ok(ran?)
    }
}

/// Registers the first 30 words of a page. The rest of the page is ours too, so no host data is harmed.
fn fill_registered(gpu: &Gpu, bug: bool) -> Result<()> {
    #[repr(C, align(4096))]
    struct Page([u32; 1024]);
    let mut page = Box::new(Page([0; 1024]));
    let (start, mut address) = (page.0.as_mut_ptr().cast(), 0);
    // SAFETY: the page outlives its registration.
    unsafe {
        sys::cuMemHostRegister_v2(start, BYTES, sys::CU_MEMHOSTREGISTER_DEVICEMAP).result()?;
        sys::cuMemHostGetDevicePointer_v2(&mut address, start, 0).result()?;
        let filled = fill(gpu, address, bug);
        sys::cuMemHostUnregister(start).result()?;
        filled
    }
}

/// Fills the end of the last row. The bytes between a row's width and its pitch are part of the
/// allocation, so only a write past the pitch is an overflow.
fn fill_pitched(gpu: &Gpu, bug: bool) -> Result<()> {
    const ROWS: usize = 3;
    let (mut start, mut pitch) = (0, 0);
    // SAFETY: the memory is freed once, after the kernel has ended.
    unsafe {
        sys::cuMemAllocPitch_v2(&mut start, &mut pitch, 512, ROWS, 4).result()?;
        let filled = fill(gpu, start + (ROWS * pitch - BYTES) as u64, bug);
        result::free_sync(start)?;
        filled
    }
}

/// Fills the end of a mapping. The addresses after it are reserved, so nothing else can be there.
fn fill_mapped(gpu: &Gpu, bug: bool) -> Result<()> {
    let supported =
        sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED;
    if gpu.context().attribute(supported)? == 0 {
        gputest::skip!("this device has no virtual memory management");
    }
    let minimum = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    let access = sys::CUmemAccessDesc {
        location: device_location(gpu),
        flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    };
    let (mut size, mut start, mut handle) = (0, 0, 0);
    // SAFETY: zero is the default of every property, and each step is undone after the kernel has ended.
    unsafe {
        let mut properties: sys::CUmemAllocationProp = std::mem::zeroed();
        properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location = access.location;
        sys::cuMemGetAllocationGranularity(&mut size, &properties, minimum).result()?;
        sys::cuMemAddressReserve(&mut start, 2 * size, 0, 0, 0).result()?;
        sys::cuMemCreate(&mut handle, size, &properties, 0).result()?;
        sys::cuMemMap(start, size, 0, handle, 0).result()?;
        sys::cuMemSetAccess(start, size, &access, 1).result()?;
        let filled = fill(gpu, start + (size - BYTES) as u64, bug);
        sys::cuMemUnmap(start, size).result()?;
        sys::cuMemRelease(handle).result()?;
        sys::cuMemAddressFree(start, 2 * size).result()?;
        filled
    }
}

pairs! {
    /// Under `--padding`, memcheck does not report an overflow of memory allocated inside a capture.
    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    #[both(requires(memory_pools))]
    fn captured_from_the_default_pool(gpu, bug) {
        fill_in_a_capture(gpu, || StreamOrdered.alloc(gpu, WORDS), bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    #[both(requires(memory_pools))]
    fn captured_from_its_own_pool(gpu, bug) {
        let pool = Pool::new(gpu)?;
        fill_in_a_capture(gpu, || pool.alloc(WORDS), bug)
    }

    /// The graph only allocates. An ordinary launch overflows the memory after the graph is destroyed.
    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    #[both(requires(memory_pools))]
    fn captured_and_outliving_its_graph(gpu, bug) {
        let values = LaunchMode::Graph.run(gpu.stream(), || StreamOrdered.alloc::<u32>(gpu, WORDS))?;
        fill(gpu, values.address(), bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    #[both(requires(memory_pools))]
    fn graph_allocation_node(gpu, bug) {
        fill_in_a_built_graph(gpu, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn default_pool(gpu, bug) {
        fill_new(gpu, StreamOrdered, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn own_pool(gpu, bug) {
        fill_new(gpu, ExplicitPool, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn managed(gpu, bug) {
        fill_new(gpu, Managed, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn pinned(gpu, bug) {
        fill_new(gpu, Pinned, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn registered(gpu, bug) {
        fill_registered(gpu, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn pitched(gpu, bug) {
        fill_pitched(gpu, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "iota"))]
    fn virtual_memory(gpu, bug) {
        fill_mapped(gpu, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "fill_table"))]
    fn device_symbol(gpu, bug) {
        fill_from_the_device(gpu, &GALLERY_SYMBOL.kernel(gpu, "fill_table")?, THREADS, bug)
    }

    #[bug(expect(memcheck = "out_of_bounds", kernel = "fill_heap"))]
    fn device_heap(gpu, bug) {
        fill_from_the_device(gpu, &GALLERY_MEMORY.kernel(gpu, "fill_heap")?, 1, bug)
    }
}
