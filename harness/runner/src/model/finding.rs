use super::is_default;
use super::words::word_enum;
use serde::{Deserialize, Serialize};

word_enum! {
    /// What sort of bug a finding is.
    Kind, "finding kind" {
        /// An access outside every live allocation.
        OutOfBounds = "out_of_bounds",
        /// An access at an address that its size does not divide.
        Misaligned = "misaligned",
        /// Pooled memory used with no ordering after its allocation or before its free.
        StreamOrder = "stream_order",
        /// Memory that was never freed.
        Leak = "leak",
        /// A CUDA call that returned an error.
        ApiError = "api_error",
        /// A failed `assert` in a kernel.
        DeviceAssert = "device_assert",
        /// A race on shared memory.
        Race = "race",
        /// A read of memory that was never written.
        Uninitialized = "uninitialized",
        /// A misused barrier.
        Barrier = "barrier",
        /// Anything else that the tool printed.
        Other = "other",
    }
}

impl Kind {
    /// Whether the tool ends the kernel for it, or the device would fault.
    pub fn is_bad_access(self) -> bool {
        matches!(
            self,
            Self::OutOfBounds | Self::Misaligned | Self::StreamOrder | Self::DeviceAssert
        )
    }
}

/// A few source lines, stored so that a report can show them on another machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// The number of the first line in `text`.
    pub first_line: u32,
    /// The lines.
    pub text: String,
}

/// A line of source. Files inside the workspace are relative to its root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The file.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The lines around it, where the file could be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excerpt: Option<Excerpt>,
}

impl Location {
    /// A location without its text.
    pub fn new(file: impl Into<String>, line: u32) -> Self {
        Self {
            file: file.into(),
            line,
            excerpt: None,
        }
    }
}

/// One bug: every record that a tool printed for one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What sort of bug it is.
    pub kind: Kind,
    /// What happened, in one line.
    pub message: String,
    /// The kernel at fault.
    pub kernel: Option<String>,
    /// The kernel's source file. For a host-side bug, such as a leak, the caller's.
    pub file: Option<String>,
    /// The line in `file`.
    pub line: Option<u32>,
    /// How many threads, hazards, allocations or calls: see [`Finding::unit`].
    pub count: u64,
    /// The lines around `line`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excerpt: Option<Excerpt>,
    /// The other access of a race.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_access: Option<Location>,
    /// The host line that launched the kernel.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launched_at: Option<Location>,
    /// What else the tool said in the first record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub details: Vec<String>,
    /// Advice, such as the config entry that allows a likely false report.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hints: Vec<String>,
    /// The raw log.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
    /// Whether the baseline has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub known: bool,
}

impl Finding {
    /// A finding with no place yet, seen once.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            kernel: None,
            file: None,
            line: None,
            count: 1,
            excerpt: None,
            other_access: None,
            launched_at: None,
            details: Vec::new(),
            hints: Vec::new(),
            log: None,
            known: false,
        }
    }

    /// `file`, `line` and `excerpt` as one value.
    pub fn location(&self) -> Option<Location> {
        Some(Location {
            file: self.file.clone()?,
            line: self.line?,
            excerpt: self.excerpt.clone(),
        })
    }

    /// What `count` counts, in the singular.
    pub fn unit(&self) -> &'static str {
        match self.kind {
            Kind::Race => "hazard",
            Kind::Leak => "allocation",
            Kind::ApiError => "call",
            _ if self.kernel.is_some() || self.kind == Kind::DeviceAssert => "thread",
            _ => "record",
        }
    }
}
