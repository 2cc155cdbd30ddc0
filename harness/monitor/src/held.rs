//! Tells the GPU memory that the program still holds at exit, as a cache or a pool does, from memory
//! that it has lost. Like LeakSanitizer, it follows pointers from the program's variables and stacks
//! through its heap blocks. Whatever it cannot follow counts as lost.

use crate::sys::call_site::Frame;
use crate::sys::memory::{self, Reader};
use crate::sys::{blocked, heap, spawn};
use std::collections::BTreeMap;
use std::ops::Range;

/// A thread's control block, which is at the top of its stack, holds its `pthread_setspecific` values.
const CONTROL_BLOCK_BYTES: usize = 2304;

#[derive(Debug, Clone, Copy)]
pub struct Allocation {
    pub bytes: usize,
    /// Whether it is mapped into reserved addresses. A program keeps only the start of a row of those.
    pub is_mapping: bool,
}

/// What the search needs to know. The monitor keeps it in memory that the search does not enter.
#[derive(Default)]
pub struct Holdings {
    /// The live allocations, by address.
    pub allocations: BTreeMap<usize, Allocation>,
    /// By thread, its frames at its latest allocation or launch. Tests' own threads end, and have none.
    pub frames: BTreeMap<u32, Vec<Frame>>,
}

impl Holdings {
    /// Where the frames of a thread start that may count as holding memory. A frame that is newer than
    /// the thread's last use of the GPU lies where finished work was, and its unwritten parts still
    /// have the addresses of that work.
    fn trusted_from(
        &self,
        thread: u32,
        stack_pointer: Option<usize>,
        reader: &mut Reader,
    ) -> Option<usize> {
        let Some(frames) = self.frames.get(&thread) else {
            return stack_pointer;
        };
        let has_moved_on = |frame: &&Frame| {
            reader.word_at(frame.stack_pointer - size_of::<usize>()) != Some(frame.return_address)
        };
        let oldest_moved = frames.iter().rfind(has_moved_on).or(frames.first());
        oldest_moved
            .map(|frame| frame.stack_pointer)
            .max(stack_pointer)
    }

    /// The memory from which the search starts. The calling thread is the main one, and `own_stack` is
    /// the part of its stack that is not the search's.
    fn roots(&self, own_stack: Range<usize>, reader: &mut Reader) -> Vec<Range<usize>> {
        let mut roots = memory::variables();
        roots.extend(
            self.trusted_from(spawn::thread_id(), Some(own_stack.start), reader)
                .map(|start| start..own_stack.end),
        );
        for (thread, control_block) in spawn::control_blocks() {
            let start = self.trusted_from(thread, blocked::stack_pointer(thread), reader);
            roots.push(start.unwrap_or(control_block)..control_block + CONTROL_BLOCK_BYTES);
        }
        roots
    }

    /// The addresses of the allocations that the program can still reach.
    pub fn held(&self, own_stack: Range<usize>) -> Vec<u64> {
        let Some(mut reader) = Reader::new().filter(|_| !self.allocations.is_empty()) else {
            return Vec::new();
        };
        let on_gpu = self
            .allocations
            .iter()
            .map(|(start, it)| *start..start + it.bytes.max(1));
        let (mut on_gpu, mut on_heap) =
            (Targets::new(on_gpu.collect()), Targets::new(heap::blocks()));
        let (of_gpu, of_heap) = (on_gpu.span(), on_heap.span());
        let span = if of_heap.is_empty() {
            of_gpu
        } else {
            of_gpu.start.min(of_heap.start)..of_gpu.end.max(of_heap.end)
        };

        let mut areas = std::collections::VecDeque::from(self.roots(own_stack, &mut reader));
        while let Some(area) = areas.pop_front().filter(|_| on_gpu.unreached > 0) {
            reader.scan(area, &span, |word| {
                on_gpu.reach(word);
                areas.extend(on_heap.reach(word));
            });
        }

        let (mut held, mut end_of_row) = (Vec::new(), None);
        for ((start, allocation), is_reached) in self.allocations.iter().zip(on_gpu.is_reached) {
            if is_reached || (allocation.is_mapping && end_of_row == Some(*start)) {
                held.push(*start as u64);
                end_of_row = allocation.is_mapping.then_some(start + allocation.bytes);
            }
        }
        held
    }
}

/// Blocks that a pointer can lead to, by address.
struct Targets {
    blocks: Vec<Range<usize>>,
    is_reached: Vec<bool>,
    unreached: usize,
}

impl Targets {
    fn new(blocks: Vec<Range<usize>>) -> Self {
        Self {
            is_reached: vec![false; blocks.len()],
            unreached: blocks.len(),
            blocks,
        }
    }

    fn span(&self) -> Range<usize> {
        let ends = self.blocks.first().zip(self.blocks.last());
        ends.map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// The block that `pointer` points into, the first time that it is reached.
    fn reach(&mut self, pointer: usize) -> Option<Range<usize>> {
        let index = self
            .blocks
            .partition_point(|block| block.start <= pointer)
            .checked_sub(1)?;
        if pointer >= self.blocks[index].end || std::mem::replace(&mut self.is_reached[index], true)
        {
            return None;
        }
        self.unreached -= 1;
        Some(self.blocks[index].clone())
    }
}
