use super::pool::{Pool, require};
use crate::Gpu;
use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::{self, CUdeviceptr};
use cudarc::driver::{
    CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, DriverError, LaunchArgs, PushKernelArg,
    SyncOnDrop, ValidAsZeroBits, result,
};
use gputest_runner::model::Capability;
use std::marker::PhantomData;
use std::sync::Arc;

/// A source of memory that a kernel can use, for `cases(alloc = [Allocator::Plain, …])`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allocator {
    /// `cuMemAlloc`.
    Plain,
    /// `cuMemAllocAsync`, from the device's pool.
    StreamOrdered,
    /// `cuMemAllocFromPoolAsync`, from a new [`Pool`].
    ExplicitPool,
    /// `cuMemAllocManaged`.
    Managed,
    /// `cuMemHostAlloc`, mapped into the device.
    Pinned,
}

impl Allocator {
    /// Every allocator.
    pub const ALL: [Self; 5] = [
        Self::Plain,
        Self::StreamOrdered,
        Self::ExplicitPool,
        Self::Managed,
        Self::Pinned,
    ];

    /// An unwritten buffer of `len` elements on `gpu.stream()`. Skips the test where the machine
    /// lacks this allocator.
    pub fn alloc<T: ValidAsZeroBits + Copy>(self, gpu: &Gpu, len: usize) -> Result<Buffer<T>> {
        match self {
            Self::ExplicitPool => return Pool::new(gpu)?.alloc(len),
            Self::StreamOrdered => require(Capability::MemoryPools),
            Self::Managed => require(Capability::ManagedMemory),
            Self::Plain | Self::Pinned => {}
        }
        Buffer::new(self, gpu.stream(), None, len)
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: ValidAsZeroBits + Copy>(self, gpu: &Gpu, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(gpu, values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: ValidAsZeroBits + Copy>(self, gpu: &Gpu, len: usize) -> Result<Buffer<T>> {
        let buffer = self.alloc(gpu, len)?;
        if len > 0 {
            // SAFETY: the buffer has that many bytes, and zero is a `T`.
            unsafe {
                result::memset_d8_async(
                    buffer.address,
                    0,
                    buffer.num_bytes(),
                    gpu.stream().cu_stream(),
                )
            }?;
        }
        Ok(buffer)
    }
}

/// Memory from an [`Allocator`], freed when dropped. Pass it to a kernel by reference, like a
/// `CudaSlice`. A launch on a stream other than its own is yours to order.
#[derive(Debug)]
pub struct Buffer<T> {
    address: CUdeviceptr,
    /// The host's address of pinned memory, which frees it.
    host: usize,
    len: usize,
    allocator: Allocator,
    stream: Arc<CudaStream>,
    _pool: Option<Arc<Pool>>,
    element: PhantomData<T>,
}

impl<T: ValidAsZeroBits + Copy> Buffer<T> {
    pub(super) fn in_pool(pool: &Arc<Pool>, len: usize) -> Result<Self> {
        Self::new(
            Allocator::ExplicitPool,
            &pool.stream,
            Some(pool.clone()),
            len,
        )
    }

    fn new(
        allocator: Allocator,
        stream: &Arc<CudaStream>,
        pool: Option<Arc<Pool>>,
        len: usize,
    ) -> Result<Self> {
        let bytes = len
            .checked_mul(size_of::<T>())
            .with_context(|| format!("{len} elements are too many"))?;
        stream.context().bind_to_thread()?;
        let mut host = 0;
        // SAFETY: the context is current, and the stream and the pool are alive.
        let address = unsafe {
            match (allocator, &pool) {
                // The driver refuses an empty allocation.
                _ if bytes == 0 => Ok(0),
                (_, Some(pool)) => {
                    result::mem_pool::alloc_async(pool.cu_pool(), bytes, stream.cu_stream())
                }
                (Allocator::Plain, _) => result::malloc_sync(bytes),
                (Allocator::StreamOrdered | Allocator::ExplicitPool, _) => {
                    result::malloc_async(stream.cu_stream(), bytes)
                }
                (Allocator::Managed, _) => {
                    result::malloc_managed(bytes, sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL)
                }
                (Allocator::Pinned, _) => {
                    result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP).and_then(|start| {
                        host = start as usize;
                        let mut address = 0;
                        sys::cuMemHostGetDevicePointer_v2(&mut address, start, 0)
                            .result()
                            .map(|()| address)
                    })
                }
            }
        };
        let address =
            address.with_context(|| format!("cannot allocate {bytes} bytes ({allocator:?})"))?;
        Ok(Self {
            address,
            host,
            len,
            allocator,
            stream: stream.clone(),
            _pool: pool,
            element: PhantomData,
        })
    }

    /// Replaces the contents with `values`, which must be as long.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        ensure!(
            values.len() == self.len,
            "cannot write {} elements to a buffer of {}",
            values.len(),
            self.len
        );
        // SAFETY: both sides have that many bytes.
        Ok(unsafe {
            copy(
                &self.stream,
                self.address,
                values.as_ptr() as CUdeviceptr,
                size_of_val(values),
            )
        }?)
    }

    /// The contents, after the work in its stream.
    pub fn read(&self) -> Result<Vec<T>> {
        // SAFETY: the buffer has `len` elements.
        Ok(unsafe { download(&self.stream, self.address, self.len) }?)
    }
}

impl<T> Buffer<T> {
    /// Its address on the device; 0 if it is empty.
    pub fn address(&self) -> CUdeviceptr {
        self.address
    }

    /// Orders a use on `stream` between the earlier and the later work of the buffer's own.
    fn lend<'a>(&self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        if *stream == *self.stream {
            return (self.address, SyncOnDrop::Sync(None));
        }
        stream.context().record_err(stream.join(&self.stream));
        (self.address, SyncOnDrop::sync_stream(stream))
    }
}

/// Copies between memory of any kinds, and waits: host memory that is pinned is read late.
///
/// # Safety
/// Both addresses have `bytes` bytes.
unsafe fn copy(
    stream: &CudaStream,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
) -> Result<(), DriverError> {
    if bytes > 0 {
        stream.context().bind_to_thread()?;
        // SAFETY: the caller vouches for the addresses.
        unsafe { sys::cuMemcpyAsync(to, from, bytes, stream.cu_stream()) }.result()?;
    }
    stream.synchronize()
}

/// # Safety
/// `from` has `len` elements.
pub(super) unsafe fn download<T: ValidAsZeroBits + Copy>(
    stream: &CudaStream,
    from: CUdeviceptr,
    len: usize,
) -> Result<Vec<T>, DriverError> {
    let mut values = Vec::<T>::with_capacity(len);
    // SAFETY: the copy has ended, and has written every element, before the length is set.
    unsafe {
        copy(
            stream,
            values.as_mut_ptr() as CUdeviceptr,
            from,
            len * size_of::<T>(),
        )?;
        values.set_len(len);
    }
    Ok(values)
}

impl Pool {
    /// An unwritten buffer of `len` elements.
    pub fn alloc<T: ValidAsZeroBits + Copy>(self: &Arc<Self>, len: usize) -> Result<Buffer<T>> {
        Buffer::in_pool(self, len)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.address == 0 {
            return;
        }
        let context = self.stream.context();
        let ordered = matches!(
            self.allocator,
            Allocator::StreamOrdered | Allocator::ExplicitPool
        );
        context.record_err(if ordered {
            context.bind_to_thread()
        } else {
            self.stream.synchronize()
        });
        // SAFETY: the memory is ours, and its stream's work comes before the free.
        context.record_err(unsafe {
            match self.allocator {
                _ if ordered => result::free_async(self.address, self.stream.cu_stream()),
                Allocator::Pinned => result::free_host(self.host as _),
                _ => result::free_sync(self.address),
            }
        });
    }
}

impl<T> DeviceSlice<T> for Buffer<T> {
    fn len(&self) -> usize {
        self.len
    }
    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

impl<T> DevicePtr<T> for Buffer<T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.lend(stream)
    }
}

impl<T> DevicePtrMut<T> for Buffer<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.lend(stream)
    }
}

// SAFETY: the argument is the buffer's address, borrowed for as long as the builder.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b Buffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b Buffer<T>) -> &mut Self {
        self.arg(&buffer.address)
    }
}

// SAFETY: as above.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut Buffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b mut Buffer<T>) -> &mut Self {
        self.arg(&buffer.address)
    }
}
