//! Versions 2025.2 and 2025.3 can lose their place among the names of functions and files when they report an
//! unordered copy. From there on each name may be another's, even in the backtrace of an earlier test's leak.

use super::record::UNORDERED_CALLS;

/// How far the names in a log can be believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Sound,
    /// The mix-up may have happened. It does not always show.
    Doubtful,
    MixedUp,
}

impl Names {
    /// The state from this record on.
    pub fn after(self, headline: &str, frames: &str) -> Self {
        if self == Self::Sound
            && !UNORDERED_CALLS
                .iter()
                .any(|start| headline.starts_with(start))
        {
            return Self::Sound;
        }
        // A path stands where a function belongs. Old versions put the file first, with its line.
        let is_path = |word: &str| word.starts_with('/') && !word.contains(':');
        let shows = frames
            .lines()
            .filter_map(|frame| frame.split_whitespace().next())
            .any(is_path);
        if self == Self::MixedUp || shows {
            Self::MixedUp
        } else {
            Self::Doubtful
        }
    }
}
