//! Cargo's targets, and their names in results.

use cargo_metadata::TargetKind as CargoKind;
use serde::{Deserialize, Serialize};

/// The manifest table that a target belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    Lib,
    Bin,
    Test,
    Example,
    Bench,
    /// The library's doctests, which have no table of their own.
    Doc,
}

impl TargetKind {
    /// The table's name, which is also that of Cargo's flag.
    pub fn word(self) -> &'static str {
        match self {
            Self::Lib => "lib",
            Self::Bin => "bin",
            Self::Test => "test",
            Self::Example => "example",
            Self::Bench => "bench",
            Self::Doc => "doc",
        }
    }
}

/// One target of a package.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub kind: TargetKind,
    pub name: String,
}

/// A target's `test` and `bench` keys, by which `--tests` and `--benches` choose.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uses {
    pub test: bool,
    pub bench: bool,
}

impl Target {
    /// `None` for a build script.
    pub(super) fn of(target: &cargo_metadata::Target) -> Option<Self> {
        let kind = match target.kind.first()? {
            CargoKind::CustomBuild => return None,
            CargoKind::Bin => TargetKind::Bin,
            CargoKind::Test => TargetKind::Test,
            CargoKind::Example => TargetKind::Example,
            CargoKind::Bench => TargetKind::Bench,
            _ => TargetKind::Lib,
        };
        Some(Self {
            kind,
            name: target.name.clone(),
        })
    }

    /// The arguments that select it.
    pub fn words(&self) -> Vec<String> {
        match self.kind {
            TargetKind::Lib => vec!["--lib".into()],
            TargetKind::Doc => vec!["--doc".into()],
            kind => vec![format!("--{}", kind.word()), self.name.clone()],
        }
    }

    /// Its name in results: its own, or `KIND/NAME` where a target of an earlier kind has that too.
    /// All the package's targets count, so the name does not depend on which were selected.
    pub(super) fn label(&self, mut siblings: impl Iterator<Item = Self>) -> String {
        match siblings.any(|other| other.name == self.name && other.kind < self.kind) {
            true => format!("{}/{}", self.kind.word(), self.name),
            false => self.name.clone(),
        }
    }
}
