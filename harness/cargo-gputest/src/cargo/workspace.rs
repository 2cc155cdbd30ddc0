//! The workspace and the Cargo configuration that a command starts in.

use super::CargoFlags;
use super::unseen::Unseen;
use crate::terminal;
use cargo_metadata::{Metadata, Package, PackageId};
use gputest_runner::Error;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// A workspace, with the flags that it is to be built with.
pub struct Workspace {
    pub flags: CargoFlags,
    pub root: PathBuf,
    pub target_dir: PathBuf,
    /// Where intermediate files go, test binaries among them. Mostly the same as `target_dir`.
    pub build_dir: PathBuf,
    pub members: Vec<Package>,
    default_members: Vec<PackageId>,
    pub config: cargo_config2::Config,
    pub(super) unseen: Unseen,
    /// The platform that Cargo runs on.
    pub host: String,
    /// The platform that it builds for.
    pub platform: String,
}

/// The Cargo that started us, so that `cargo +nightly gputest` stays on that toolchain.
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.stdin(Stdio::null()).arg(if terminal::has_color() {
        "--color=always"
    } else {
        "--color=never"
    });
    command
}

pub fn cannot_start(error: io::Error) -> Error {
    Error::new(
        format!("cannot run cargo: {error}"),
        "install Rust, or build elsewhere with `cargo gputest archive` and pass --archive FILE here",
    )
}

fn bad_config(error: cargo_config2::Error) -> Error {
    let error = anyhow::Error::new(error);
    Error::new(
        format!("cannot read Cargo's configuration: {error:#}"),
        "check that `cargo test` works here",
    )
}

impl Workspace {
    /// Whether the flags leave out no package and no target.
    pub fn builds_everything(&self) -> bool {
        let CargoFlags {
            packages, targets, ..
        } = &self.flags;
        let takes_all_members = packages.workspace
            || (packages.package.is_empty() && self.default_members.len() == self.members.len());
        takes_all_members
            && packages.exclude.is_empty()
            && (targets.all_targets || targets.words().is_empty())
    }

    /// Asks Cargo about the workspace. Nothing is built or downloaded.
    pub fn load(flags: &CargoFlags) -> Result<Self, Error> {
        let mut command = cargo();
        command
            .args(["metadata", "--no-deps", "--format-version=1"])
            .args(flags.for_metadata());
        if let Some(folder) = &flags.compile.target_dir {
            command.env("CARGO_TARGET_DIR", folder);
        }
        let output = command.output().map_err(cannot_start)?;
        let metadata: Metadata = serde_json::from_slice(&output.stdout).map_err(|_| {
            terminal::relay(&output.stderr);
            Error::new(
                "Cargo cannot read the workspace",
                "run this inside a package that Cargo accepts, or pass --manifest-path or --archive",
            )
        })?;

        let config = cargo_config2::Config::load().map_err(bad_config)?;
        let platforms = config
            .build_target_for_config(&flags.compile.target)
            .map_err(bad_config)?;
        let [platform] = platforms.as_slice() else {
            return Err(Error::new(
                "Cargo's build.target names several platforms",
                "pick one with --target",
            ));
        };
        let (host, unseen) = (
            config.host_triple().map_err(bad_config)?,
            Unseen::load(&flags.compile.cargo_config),
        );
        unseen.check(
            &config,
            [host, platform.triple()],
            flags.compile.target.is_some(),
        )?;
        let defaults =
            Some(&metadata.workspace_default_members).filter(|members| members.is_available());
        Ok(Self {
            flags: flags.clone(),
            root: metadata.workspace_root.into(),
            build_dir: metadata
                .build_directory
                .unwrap_or_else(|| metadata.target_directory.clone())
                .into(),
            target_dir: metadata.target_directory.into(),
            members: metadata.packages,
            default_members: defaults.map(|members| members.to_vec()).unwrap_or_default(),
            unseen,
            host: host.into(),
            platform: platform.triple().into(),
            config,
        })
    }

    /// Whether the package flags take a member. A URL among them is not followed.
    pub(super) fn selects(&self, member: &Package) -> bool {
        let flags = &self.flags.packages;
        let names = |spec: &String| {
            let name = spec.split('@').next().unwrap_or(spec);
            glob::Pattern::new(name).is_ok_and(|pattern| pattern.matches(&member.name))
        };
        match (flags.workspace, flags.package.is_empty()) {
            (true, _) => !flags.exclude.iter().any(names),
            (false, true) => self.default_members.contains(&member.id),
            (false, false) => flags.package.iter().any(names),
        }
    }

    /// Where logs, remembered durations and our own builds go.
    pub fn state_dir(&self) -> PathBuf {
        self.target_dir.join("gputest")
    }

    /// The user's own `target.PLATFORM.runner`.
    pub(super) fn runner(&self, platform: &str) -> Result<Vec<OsString>, Error> {
        let runner = self.config.runner(platform).map_err(bad_config)?;
        Ok(runner.map_or_else(Vec::new, |runner| {
            [vec![runner.path.into()], runner.args].concat()
        }))
    }
}
