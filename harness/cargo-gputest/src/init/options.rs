//! The command line of `init`.

use crate::cargo::CargoFlags;
use std::path::PathBuf;

/// A CI service.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Service {
    /// GitHub Actions
    Github,
}

/// The flags of `init`.
#[derive(Debug, clap::Args)]
pub struct InitOptions {
    /// Write the workflows for this service, and edit no test
    #[arg(long, value_name = "SERVICE", conflicts_with_all = ["git", "path", "no_cudarc"])]
    pub(super) ci: Option<Service>,
    /// Take gputest from this git repository, not from the registry
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    pub(super) git: Option<String>,
    /// The commit to take from --git
    #[arg(long, value_name = "COMMIT", requires = "git")]
    pub(super) rev: Option<String>,
    /// Take gputest from this checkout, not from the registry
    #[arg(long, value_name = "DIR")]
    pub(super) path: Option<PathBuf>,
    /// Leave out cudarc, and with it `Gpu` and `kit`
    #[arg(long)]
    pub(super) no_cudarc: bool,
    #[command(flatten)]
    pub(super) cargo: CargoFlags,
}
