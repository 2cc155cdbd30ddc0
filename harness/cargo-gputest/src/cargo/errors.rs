//! Finding out which targets of a failed build are at fault.

use super::workspace::{cannot_start, cargo};
use super::{Target, TargetKind, Workspace};
use cargo_metadata::Message;
use cargo_metadata::diagnostic::DiagnosticLevel;
use gputest_runner::Error;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// An error from the compiler in a member of the workspace.
pub struct CompileError {
    pub manifest: PathBuf,
    pub target: Target,
    /// The first line of the error.
    pub message: String,
}

impl Workspace {
    /// Builds the tests of `targets` without printing anything, and gives the compiler's errors.
    ///
    /// `cargo test` stops at the first target that fails, so this uses `cargo build --keep-going`.
    pub fn compile_errors<'a>(
        &self,
        targets: impl Iterator<Item = &'a Target>,
    ) -> Result<Vec<CompileError>, Error> {
        let selection: BTreeSet<_> = targets
            .map(|target| match target.kind {
                // With `--lib`, `cargo build` would build the library and not its tests.
                TargetKind::Lib => vec!["--tests".into()],
                _ => target.words(),
            })
            .collect();
        let compile = &self.flags.compile;
        let has_profile = compile.release || compile.profile.is_some();
        let output = cargo()
            .args(["build", "--keep-going", "--message-format=json"])
            .args(self.flags.for_test())
            .args((!has_profile).then_some("--profile=test"))
            .args(selection.into_iter().flatten())
            .arg("--target-dir")
            .arg(&self.target_dir)
            .output()
            .map_err(cannot_start)?;
        let error = |message| match message {
            Message::CompilerMessage(said) if said.message.level == DiagnosticLevel::Error => {
                let member = self
                    .members
                    .iter()
                    .find(|member| member.id == said.package_id)?;
                Some(CompileError {
                    manifest: member.manifest_path.clone().into(),
                    target: Target::of(&said.target)?,
                    message: said.message.message.lines().next()?.into(),
                })
            }
            _ => None,
        };
        let messages = Message::parse_stream(output.stdout.as_slice()).flatten();
        Ok(messages.filter_map(error).collect())
    }
}
