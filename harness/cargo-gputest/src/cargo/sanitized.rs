//! The second build, with the Cargo features that `gputest.toml` sets for sanitizer passes.

use super::build::Variant;
use super::{Build, TestBinary, Workspace};
use cargo_metadata::Package;
use gputest_runner::Error;
use gputest_runner::config::Config;
use gputest_runner::options::Selection;
use std::collections::BTreeMap;
use std::path::Path;

impl Workspace {
    /// Fills in `sanitized` for each test binary whose config has features.
    pub fn build_sanitized(
        &self,
        build: &mut Build,
        config: Option<&Path>,
        doctests: Option<&Selection>,
        quiet: bool,
    ) -> Result<(), Error> {
        // Packages may have configs of their own.
        let mut groups: BTreeMap<Vec<String>, Vec<usize>> = BTreeMap::new();
        for (index, test) in build.tests.iter().enumerate() {
            let mut features = Config::find(config, &test.binary.directory)?
                .sanitizer_features()
                .to_vec();
            features.retain(|feature| !self.is_for_others(feature, build));
            groups.entry(features).or_default().push(index);
        }
        for (features, group) in groups.iter().filter(|(features, _)| !features.is_empty()) {
            let second = self
                .build_variant(Variant {
                    features,
                    quiet,
                    lineinfo: build.lineinfo,
                    doctests,
                })
                .map_err(|error| {
                    let features = features.join(", ");
                    Error::new(
                        format!(
                            "with the config's sanitizer-features ({features}), {}",
                            error.cause
                        ),
                        error.fix,
                    )
                })?;
            for twin in second.tests {
                match build
                    .tests
                    .iter()
                    .position(|test| test.is_same_target(&twin))
                {
                    Some(index) if group.contains(&index) => {
                        build.tests[index].sanitized = Some(twin.binary)
                    }
                    Some(_) => {}
                    None => build.not_run.push(format!(
                        "{} {}, which only the config's sanitizer-features build",
                        twin.package, twin.label
                    )),
                }
            }
            build.artifacts.extend(second.artifacts);
            build.scripts.extend(second.scripts);
        }
        Ok(())
    }

    /// Whether a feature belongs only to members that are no part of the build. Cargo would refuse
    /// it. One that belongs to no member is kept, so that Cargo reports the mistake.
    fn is_for_others(&self, feature: &str, build: &Build) -> bool {
        let owns = |member: &&Package| match feature.split_once('/') {
            None => member.features.contains_key(feature),
            Some((name, _)) => {
                let mut dependencies = member.dependencies.iter();
                *member.name == name
                    || dependencies.any(|used| used.rename.as_ref().unwrap_or(&used.name) == name)
            }
        };
        let is_built = |member: &Package| {
            build
                .artifacts
                .iter()
                .any(|artifact| artifact.package_id == member.id)
        };
        let mut owners = self.members.iter().filter(owns).peekable();
        owners.peek().is_some() && !owners.any(is_built)
    }
}

impl TestBinary {
    /// Whether the two are builds of one target.
    pub fn is_same_target(&self, other: &Self) -> bool {
        self.manifest == other.manifest && self.target == other.target
    }
}
