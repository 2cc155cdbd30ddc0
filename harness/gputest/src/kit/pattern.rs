use super::kernels::Kernels;
use anyhow::{Result, bail};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};
use std::sync::Arc;

/// An odd multiplier with well-spread bits: 2^64 over the golden ratio. `kit.ptx` has the same.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

fn mix(x: u64) -> u64 {
    let x = x.wrapping_mul(SPREAD);
    (x ^ (x >> 32)).wrapping_mul(SPREAD)
}

/// Words that depend on a seed and on their index, so that stale, shifted or foreign data shows.
/// The host and the device compute the same ones.
///
/// ```
/// let pattern = gputest::kit::Pattern::new(7);
/// let mut words = pattern.to_vec(100);
/// assert!(pattern.check(&words).is_ok());
/// words[40] ^= 1;
/// assert!(pattern.check(&words).is_err());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pattern {
    seed: u64,
}

impl Pattern {
    /// The pattern of `seed`.
    pub const fn new(seed: u64) -> Self {
        Self { seed }
    }

    /// Mixed, so that the next seed is not this pattern moved by a word.
    fn key(self) -> u64 {
        mix(!self.seed)
    }

    /// The word at `index`.
    pub fn at(self, index: usize) -> u32 {
        (mix(self.key().wrapping_add(index as u64)) >> 32) as u32
    }

    /// The first `len` words.
    pub fn to_vec(self, len: usize) -> Vec<u32> {
        (0..len).map(|index| self.at(index)).collect()
    }

    /// Queues a kernel that writes the pattern over `buffer`.
    pub fn fill(self, stream: &CudaStream, buffer: &mut impl DevicePtrMut<u32>) -> Result<()> {
        let len = buffer.len() as u64;
        if len == 0 {
            return Ok(());
        }
        let kernels = Kernels::of(stream)?;
        let blocks = len.div_ceil(256).min(4096) as u32;
        let config = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (256, 1, 1),
            shared_mem_bytes: 0,
        };
        let (address, _in_use) = buffer.device_ptr_mut(stream);
        // SAFETY: these are the kernel's parameters, and it writes the `len` words that `buffer` has.
        unsafe {
            stream
                .launch_builder(&kernels.fill)
                .arg(&address)
                .arg(&len)
                .arg(&self.key())
                .launch(config)
        }?;
        Ok(())
    }

    /// Copies `buffer` to the host after the work in `stream`, and [checks](Self::check) it.
    pub fn verify(self, stream: &Arc<CudaStream>, buffer: &impl DevicePtr<u32>) -> Result<()> {
        let (address, _in_use) = buffer.device_ptr(stream);
        // SAFETY: `buffer` has that many words, and stays borrowed.
        self.check(&unsafe { super::buffer::download(stream, address, buffer.len()) }?)
    }

    /// An error that names the seed, the first wrong word and how many are wrong, if any is.
    pub fn check(self, words: &[u32]) -> Result<()> {
        let mut wrong = words
            .iter()
            .enumerate()
            .filter(|&(index, &word)| word != self.at(index));
        if let Some((index, found)) = wrong.next() {
            bail!(
                "{} of {} words differ from the pattern of seed {}; word {index} is {found:#010x}, not {:#010x}",
                1 + wrong.count(),
                words.len(),
                self.seed,
                self.at(index)
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn near_seeds_share_no_words_and_none_is_zero() {
        let words: HashSet<u32> = (0..16)
            .flat_map(|seed| Pattern::new(seed).to_vec(256))
            .collect();
        assert_eq!(words.len(), 16 * 256);
        assert!(!words.contains(&0));
    }

    #[test]
    fn a_mismatch_names_the_seed_the_place_and_the_count() {
        let mut words = Pattern::new(3).to_vec(10);
        words[4..7].fill(0);
        let message = Pattern::new(3).check(&words).unwrap_err().to_string();
        assert!(
            message.starts_with(
                "3 of 10 words differ from the pattern of seed 3; word 4 is 0x00000000"
            )
        );
    }
}
