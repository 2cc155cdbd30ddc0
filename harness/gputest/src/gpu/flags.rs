//! Words that the host and a running kernel both see. Allocating or freeing pinned memory may wait
//! for the device, and would never return while a kernel waits for the host. So the words come from
//! pages that are kept until the process ends.

use super::lock::lock;
use cudarc::driver::{CudaContext, DriverError, result, sys};
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

const PAGE: usize = 4096;
/// Each word has a cache line to itself.
const STRIDE: usize = 128;

/// One word's address on the host and on the device.
#[derive(Debug, Clone, Copy)]
struct Word {
    host: usize,
    device: sys::CUdeviceptr,
}

#[derive(Debug, Default)]
struct Pages {
    starts: Vec<usize>,
    spare: Vec<Word>,
}

/// One device's pages.
#[derive(Debug, Default)]
pub(super) struct Flags(Mutex<Pages>);

impl Flags {
    /// Lends a spare word, and allocates another page if there is none.
    pub(super) fn lend(&self, context: &CudaContext) -> Result<Flag<'_>, DriverError> {
        let mut pages = lock(&self.0);
        if let Some(word) = pages.spare.pop() {
            return Ok(Flag { owner: self, word });
        }
        context.bind_to_thread()?;
        let mut device = 0;
        // SAFETY: the context is current, and the page is zeroed before anything reads it.
        let host = unsafe {
            let page = result::malloc_host(PAGE, sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
            page.cast::<u8>().write_bytes(0, PAGE);
            sys::cuMemHostGetDevicePointer_v2(&mut device, page, 0).result()?;
            page as usize
        };
        let word = |offset| Word {
            host: host + offset,
            device: device + offset as u64,
        };
        pages.starts.push(host);
        pages.spare.extend((STRIDE..PAGE).step_by(STRIDE).map(word));
        Ok(Flag {
            owner: self,
            word: word(0),
        })
    }

    /// Frees the pages, unless a word is still lent: that one has really leaked.
    pub(super) fn free(&self, context: &CudaContext) {
        let mut pages = lock(&self.0);
        let all_back = pages.spare.len() == pages.starts.len() * (PAGE / STRIDE);
        if !pages.starts.is_empty() && all_back && context.bind_to_thread().is_ok() {
            for start in std::mem::take(&mut *pages).starts {
                // SAFETY: the page came from `malloc_host`, and no `Flag` points into it.
                context.record_err(unsafe { result::free_host(start as _) });
            }
        }
    }
}

/// A lent word. No kernel may still use it when it is dropped.
#[derive(Debug)]
pub(crate) struct Flag<'a> {
    owner: &'a Flags,
    word: Word,
}

impl Flag<'_> {
    /// The word, for the host.
    pub(crate) fn host(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, and its page is not freed while it is lent.
        unsafe { AtomicU32::from_ptr(self.word.host as *mut u32) }
    }

    /// Its address, for a kernel.
    pub(crate) fn device(&self) -> sys::CUdeviceptr {
        self.word.device
    }
}

impl Drop for Flag<'_> {
    fn drop(&mut self) {
        lock(&self.owner.0).spare.push(self.word);
    }
}
