use std::collections::VecDeque;

const HEAD: usize = 16 << 10;
const TAIL: usize = 48 << 10;

/// The start and the end of what a test prints, however much that is.
#[derive(Debug)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    most_tail: usize,
    dropped: u64,
}

impl Default for Capture {
    fn default() -> Self {
        Self::with_tail(TAIL)
    }
}

impl Capture {
    pub fn with_tail(most_tail: usize) -> Self {
        Self {
            head: Vec::new(),
            tail: VecDeque::new(),
            most_tail,
            dropped: 0,
        }
    }

    /// Whether nothing has been left out.
    pub fn is_whole(&self) -> bool {
        self.dropped == 0
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.most_tail);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    /// The text so far.
    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.dropped > 0 {
            bytes.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The same, leaving it empty.
    pub fn take(&mut self) -> String {
        if self.head.is_empty() {
            String::new()
        } else {
            std::mem::replace(self, Self::with_tail(self.most_tail)).text()
        }
    }
}
