//! Reads this process's memory, and says where the program's variables are.

use super::imports::is_programs;
use super::loader::each_library;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

const WORD: usize = size_of::<usize>();

/// Reads through the kernel, so an address that is no longer mapped does no harm.
pub struct Reader {
    file: File,
    buffer: Vec<usize>,
}

impl Reader {
    pub fn new() -> Option<Self> {
        Some(Self {
            file: File::open("/proc/self/mem").ok()?,
            buffer: vec![0; 1 << 15],
        })
    }

    fn read(&mut self, start: usize, end: usize) -> &[usize] {
        let length = ((end - start) / WORD).min(self.buffer.len());
        // SAFETY: any bytes are a valid `usize`, and the buffer has that many.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().cast(), length * WORD)
        };
        let read = self.file.read_at(bytes, start as u64).unwrap_or(0);
        &self.buffer[..read / WORD]
    }

    pub fn word_at(&mut self, address: usize) -> Option<usize> {
        self.read(address, address.checked_add(WORD)?)
            .first()
            .copied()
    }

    /// Calls `found` with each aligned word in `area` whose value is in `wanted`.
    pub fn scan(
        &mut self,
        area: Range<usize>,
        wanted: &Range<usize>,
        mut found: impl FnMut(usize),
    ) {
        let mut start = area.start.next_multiple_of(WORD);
        while start + WORD <= area.end {
            let mut words = self.read(start, area.end);
            if words.is_empty() {
                return;
            }
            start += size_of_val(words);
            while let [word, rest @ ..] = &words[count_outside(words, wanted)..] {
                found(*word);
                words = rest;
            }
        }
    }
}

/// How many words at the start of `words` are not in `wanted`. It is assembly because a test binary
/// builds this crate without optimisation, and a heap can have billions of words.
#[cfg(target_arch = "x86_64")]
fn count_outside(words: &[usize], wanted: &Range<usize>) -> usize {
    let mut index = 0;
    // SAFETY: it reads only the words of the slice.
    unsafe {
        std::arch::asm!(
            "2:",
            "cmp {index}, {length}",
            "jae 3f",
            "mov {word}, [{words} + 8 * {index}]",
            "sub {word}, {start}",
            "cmp {word}, {span}",
            "jb 3f",
            "inc {index}",
            "jmp 2b",
            "3:",
            index = inout(reg) index,
            word = out(reg) _,
            words = in(reg) words.as_ptr(),
            length = in(reg) words.len(),
            start = in(reg) wanted.start,
            span = in(reg) wanted.len(),
            options(nostack, readonly),
        );
    }
    index
}

#[cfg(not(target_arch = "x86_64"))]
fn count_outside(words: &[usize], wanted: &Range<usize>) -> usize {
    words
        .iter()
        .take_while(|word| !wanted.contains(word))
        .count()
}

/// The program's global variables, and the calling thread's thread-local ones.
pub fn variables() -> Vec<Range<usize>> {
    const LOADED: u32 = 1;
    const THREAD_LOCAL: u32 = 7;
    const WRITABLE: u32 = 2;
    let mut areas = Vec::new();
    each_library(|path, library| {
        for segment in library.segments().iter().filter(|_| is_programs(path)) {
            let start = match segment.kind {
                LOADED if segment.flags & WRITABLE != 0 => library.base + segment.address as usize,
                THREAD_LOCAL if library.thread_locals != 0 => library.thread_locals,
                _ => continue,
            };
            areas.push(start..start + segment.size_in_memory as usize);
        }
    });
    areas
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_finds_the_wanted_words_across_reads_and_survives_a_bad_address() {
        let mut words = vec![0usize; 100_000];
        (
            words[0],
            words[32_767],
            words[32_768],
            words[50_000],
            words[99_999],
        ) = (10, 19, 11, 20, 12);
        let area = words.as_ptr_range();
        let (mut reader, mut found) = (Reader::new().unwrap(), Vec::new());
        reader.scan(area.start as usize..area.end as usize, &(10..20), |word| {
            found.push(word)
        });
        reader.scan(8..4096, &(0..usize::MAX), |word| found.push(word));
        assert_eq!(found, [10, 19, 11, 12]);
    }
}
