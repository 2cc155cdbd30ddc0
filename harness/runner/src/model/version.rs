use super::words::serde_as_text;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// A version of the driver or the sanitizer, or a compute capability.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u32, pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(major, minor, 0) => write!(f, "{major}.{minor}"),
            Self(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

impl FromStr for Version {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major]) => Ok(Self(major, 0, 0)),
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch] | &[major, minor, patch, _]) => Ok(Self(major, minor, patch)),
            _ => Err(format!(
                "`{text}` is not a version; write it like \"2025.4\""
            )),
        }
    }
}

serde_as_text!(Version);

/// Sanitizer versions from `since` up to, and not including, `before`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionRange {
    /// The first version inside.
    pub since: Option<Version>,
    /// The first version outside.
    pub before: Option<Version>,
}

impl VersionRange {
    /// Whether `version` is inside. An unknown version is inside only the unbounded range.
    pub fn contains(self, version: Option<Version>) -> bool {
        self.since
            .is_none_or(|since| version.is_some_and(|v| v >= since))
            && self
                .before
                .is_none_or(|before| version.is_some_and(|v| v < before))
    }
}
