use crate::Gpu;
use anyhow::Result;
use cudarc::driver::{CudaStream, result, sys};
use gputest_runner::model::Capability;
use std::sync::Arc;

/// Skips the test where the machine lacks `capability`.
pub(super) fn require(capability: Capability) {
    if let Err(why) = crate::supports(capability) {
        crate::skip!("needs {capability}: {why}");
    }
}

/// A memory pool of the test's own, destroyed after its last buffer.
#[derive(Debug)]
pub struct Pool {
    pool: sys::CUmemoryPool,
    pub(super) stream: Arc<CudaStream>,
}

// SAFETY: the driver's pool calls may be made from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    /// A pool on `gpu`. Skips the test where there are no pools.
    pub fn new(gpu: &Gpu) -> Result<Arc<Self>> {
        Self::with_handles(gpu, sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE)
    }

    /// A pool that can be exported to another process by handles of that type.
    pub fn with_handles(gpu: &Gpu, handles: sys::CUmemAllocationHandleType) -> Result<Arc<Self>> {
        require(Capability::MemoryPools);
        let context = gpu.context();
        if handles.0 != 0 {
            let types = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES;
            if context.attribute(types)? as u32 & handles.0 != handles.0 {
                crate::skip!(
                    "this device cannot export a pool by handles of type {}",
                    handles.0
                );
            }
        }
        context.bind_to_thread()?;
        let location = [
            sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32,
            context.cu_device(),
        ];
        // SAFETY: zero is the default of every property. A location is a type and an id in every CUDA
        // version, though the bindings spell the id in two ways.
        let pool = unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.handleTypes = handles;
            properties.location = std::mem::transmute::<[i32; 2], sys::CUmemLocation>(location);
            result::mem_pool::create(&properties)?
        };
        Ok(Arc::new(Self {
            pool,
            stream: gpu.stream().clone(),
        }))
    }

    /// The driver's handle. It stays ours to destroy.
    pub fn cu_pool(&self) -> sys::CUmemoryPool {
        self.pool
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let context = self.stream.context();
        context.record_err(self.stream.synchronize());
        // SAFETY: each buffer holds the pool, so none is left.
        context.record_err(unsafe { result::mem_pool::destroy(self.pool) });
    }
}
