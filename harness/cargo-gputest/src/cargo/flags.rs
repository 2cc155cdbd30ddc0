//! The flags that are handed on to `cargo test`.

use super::{Target, TargetKind, Uses};
use clap::{ArgAction, ValueHint};

/// Cargo's flags.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
pub struct CargoFlags {
    #[command(flatten)]
    pub packages: PackageFlags,
    #[command(flatten)]
    pub targets: TargetFlags,
    #[command(flatten)]
    pub compile: CompileFlags,
}

/// Which packages to take.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Packages")]
pub struct PackageFlags {
    /// Take this package
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Take every package of the workspace
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// Leave this package out of --workspace
    #[arg(long, value_name = "SPEC")]
    pub exclude: Vec<String>,
    /// The Cargo.toml to start from
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub manifest_path: Option<String>,
}

/// Which of their targets to take.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Targets")]
pub struct TargetFlags {
    /// Take the library's unit tests
    #[arg(long)]
    pub lib: bool,
    /// Take this binary's unit tests
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// Take every binary's unit tests
    #[arg(long)]
    pub bins: bool,
    /// Take this integration test
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// Take every target with `test = true`
    #[arg(long)]
    pub tests: bool,
    /// Take this example's tests
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// Take every example's tests
    #[arg(long)]
    pub examples: bool,
    /// Take this benchmark's tests
    #[arg(long, value_name = "NAME")]
    pub bench: Vec<String>,
    /// Take every target with `bench = true`
    #[arg(long)]
    pub benches: bool,
    /// Take every target, but no doctests
    #[arg(long)]
    pub all_targets: bool,
    /// Take only the library's doctests
    #[arg(long, conflicts_with_all = [
        "lib", "bin", "bins", "test", "tests", "example", "examples", "bench", "benches", "all_targets",
    ])]
    pub doc: bool,
}

/// How to compile them.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Building")]
pub struct CompileFlags {
    /// Turn these features on
    #[arg(short = 'F', long, value_name = "FEATURES")]
    pub features: Vec<String>,
    /// Turn every feature on
    #[arg(long)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    pub no_default_features: bool,
    /// Build with the release profile
    #[arg(short, long)]
    pub release: bool,
    /// Build with this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build for this platform
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Build in this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub target_dir: Option<String>,
    /// Have nvcc add line info to kernels, in a build folder of its own
    #[arg(long)]
    pub lineinfo: bool,
    /// The most compiler jobs at once
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<String>,
    /// Cargo's own --config
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    pub cargo_config: Vec<String>,
    /// Ignore the packages' rust-version
    #[arg(long)]
    pub ignore_rust_version: bool,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    pub locked: bool,
    /// Build without the network
    #[arg(long)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// Show Cargo's commands; twice, build scripts' output too
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
}

/// A command line in the making.
#[derive(Default)]
struct Words(Vec<String>);

impl Words {
    fn switch(mut self, flag: &str, on: bool) -> Self {
        self.0.extend(on.then(|| flag.to_owned()));
        self
    }

    fn values<'a>(mut self, flag: &str, values: impl IntoIterator<Item = &'a String>) -> Self {
        self.0.extend(
            values
                .into_iter()
                .flat_map(|value| [flag.to_owned(), value.clone()]),
        );
        self
    }
}

impl TargetFlags {
    /// The targets that are asked for by name.
    pub fn named(&self) -> impl Iterator<Item = Target> {
        use TargetKind::{Bench, Bin, Example, Test};
        [
            (Bin, &self.bin),
            (Test, &self.test),
            (Example, &self.example),
            (Bench, &self.bench),
        ]
        .into_iter()
        .flat_map(|(kind, names)| {
            names.iter().map(move |name| Target {
                kind,
                name: name.clone(),
            })
        })
    }

    /// Whether they take a target that is already built.
    pub fn take(&self, target: &Target, uses: Uses) -> bool {
        let whole_kind = match target.kind {
            TargetKind::Lib => self.lib,
            TargetKind::Bin => self.bins,
            TargetKind::Example => self.examples,
            TargetKind::Test | TargetKind::Bench => false,
            TargetKind::Doc => return self.doc || *self == Self::default(),
        };
        whole_kind
            || (self.tests && uses.test)
            || (self.benches && uses.bench)
            || self.all_targets
            || *self == Self::default()
            || self.named().any(|named| named == *target)
    }

    /// Empty when Cargo is to choose.
    pub fn words(&self) -> Vec<String> {
        Words::default()
            .switch("--lib", self.lib)
            .values("--bin", &self.bin)
            .switch("--bins", self.bins)
            .values("--test", &self.test)
            .switch("--tests", self.tests)
            .values("--example", &self.example)
            .switch("--examples", self.examples)
            .values("--bench", &self.bench)
            .switch("--benches", self.benches)
            .switch("--all-targets", self.all_targets)
            .switch("--doc", self.doc)
            .0
    }
}

impl CargoFlags {
    /// What every Cargo command takes, with `config` as the name of Cargo's `--config`.
    fn common(&self, config: &str) -> Words {
        Words::default()
            .values("--manifest-path", &self.packages.manifest_path)
            .values(config, &self.compile.cargo_config)
            .switch("--locked", self.compile.locked)
            .switch("--offline", self.compile.offline)
            .switch("--frozen", self.compile.frozen)
    }

    /// What decides the contents of a binary. The packages do, since Cargo unifies their features.
    fn contents(&self, config: &str) -> Words {
        let (packages, compile) = (&self.packages, &self.compile);
        self.common(config)
            .values("--package", &packages.package)
            .switch("--workspace", packages.workspace)
            .values("--exclude", &packages.exclude)
            .values("--features", &compile.features)
            .switch("--all-features", compile.all_features)
            .switch("--no-default-features", compile.no_default_features)
            .switch("--release", compile.release)
            .values("--profile", &compile.profile)
            .values("--target", &compile.target)
            .switch("--ignore-rust-version", compile.ignore_rust_version)
    }

    /// The arguments of `cargo metadata`.
    pub fn for_metadata(&self) -> Vec<String> {
        self.common("--config").0
    }

    /// The arguments of `cargo test`, less the targets and the target folder.
    pub(super) fn for_test(&self) -> Vec<String> {
        self.contents("--config")
            .values("--jobs", &self.compile.jobs)
            .0
    }

    /// The arguments of a `cargo gputest` that builds the same binaries, less the targets.
    pub fn for_rerun(&self) -> Vec<String> {
        self.contents("--cargo-config")
            .values("--target-dir", &self.compile.target_dir)
            .switch("--lineinfo", self.compile.lineinfo)
            .0
    }
}
