use super::words::{serde_as_text, word_enum};
use std::fmt;
use std::str::FromStr;

word_enum! {
    /// One of compute-sanitizer's tools.
    Tool, "tool" {
        /// Bad accesses, leaks and API errors.
        Memcheck = "memcheck",
        /// Races on shared memory.
        Racecheck = "racecheck",
        /// Reads of memory that was never written.
        Initcheck = "initcheck",
        /// Misused barriers.
        Synccheck = "synccheck",
    }
}

word_enum! {
    /// Which argument `gputest::scale` returns.
    Scale, "scale" {
        /// The first.
        Full = "full",
        /// The second.
        Reduced = "reduced",
    }
}

/// One way to run a test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pass {
    /// With no sanitizer of ours.
    #[default]
    Native,
    /// Under a tool.
    Under(Tool),
}

impl Pass {
    /// The pass that finds bad accesses and leaks.
    pub const MEMCHECK: Self = Self::Under(Tool::Memcheck);

    /// The tool, unless native.
    pub fn tool(self) -> Option<Tool> {
        match self {
            Self::Native => None,
            Self::Under(tool) => Some(tool),
        }
    }

    /// `native`, or the tool's name.
    pub fn name(self) -> &'static str {
        self.tool().map_or("native", Tool::name)
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Pass {
    type Err = String;
    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "native" => Ok(Self::Native),
            _ => word.parse().map(Self::Under),
        }
    }
}

serde_as_text!(Pass);
