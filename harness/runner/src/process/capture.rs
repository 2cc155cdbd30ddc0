use std::collections::VecDeque;

const HEAD: usize = 16 << 10;
const TAIL: usize = 48 << 10;

/// The start and the end of what a test prints, however much that is.
#[derive(Debug, Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    /// Gives the text so far, and starts again.
    pub fn take(&mut self) -> String {
        let Self {
            head: mut bytes,
            tail,
            dropped,
        } = std::mem::take(self);
        if dropped > 0 {
            bytes.extend(format!("\n[{dropped} bytes left out]\n").bytes());
        }
        bytes.extend(tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
