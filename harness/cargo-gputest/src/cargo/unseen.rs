//! The part of Cargo's configuration that cargo-config2 does not read: the command line's, and
//! included files. A runner or a platform there would be lost, or would beat our recorder.

use cargo_config2::Config;
use cargo_metadata::cargo_platform::Platform;
use gputest_runner::{Error, files};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use toml_edit::{DocumentMut, Item, TableLike};

/// Whatever cannot be read or parsed is left for Cargo to explain.
#[derive(Default)]
pub struct Unseen {
    /// Each with its origin, in words.
    configs: Vec<(DocumentMut, String)>,
    read: HashSet<PathBuf>,
}

fn parse(path: &Path) -> Option<DocumentMut> {
    files::read_text(path).ok()?.parse().ok()
}

/// Each entry of `include` is a path, or a table with one.
fn includes(config: &DocumentMut) -> impl Iterator<Item = &str> {
    let entries = (0..).map_while(|index| config.get("include")?.get(index));
    entries.filter_map(|entry| entry.get("path").unwrap_or(entry).as_str())
}

fn has_platform(config: &DocumentMut) -> bool {
    config
        .get("build")
        .is_some_and(|build| build.get("target").is_some())
}

/// Whether `[target.KEY]` is for `platform`, or may be.
fn applies(key: &str, platform: &str, seen: &Config) -> bool {
    let cfgs = || {
        let flags = seen.rustflags(platform).ok()?.unwrap_or_default().flags;
        let mut rustc = Command::from(seen.rustc());
        let output = rustc
            .args(["--print=cfg", "--target", platform])
            .args(flags)
            .output()
            .ok()?;
        let text = String::from_utf8(output.stdout)
            .ok()
            .filter(|_| output.status.success())?;
        text.lines()
            .map(|line| line.parse().ok())
            .collect::<Option<Vec<_>>>()
    };
    match key.parse() {
        Ok(Platform::Cfg(condition)) => cfgs().is_none_or(|cfgs| condition.matches(&cfgs)),
        _ => key == platform,
    }
}

impl Unseen {
    /// `arguments` are those of `--cargo-config`.
    pub fn load(arguments: &[String]) -> Self {
        let (mut unseen, here) = (Self::default(), std::env::current_dir().unwrap_or_default());
        for value in arguments {
            let file = Some(Path::new(value)).filter(|path| path.is_file());
            if let Some(config) = file.map_or_else(|| value.parse().ok(), parse) {
                unseen.add(
                    config,
                    file.and_then(Path::parent).unwrap_or(&here),
                    "--cargo-config".into(),
                );
            }
        }
        for path in cargo_config2::Walk::new(&here) {
            if let Some((config, folder)) = parse(&path).zip(path.parent()) {
                unseen.follow(&config, folder);
            }
        }
        unseen
    }

    fn follow(&mut self, config: &DocumentMut, folder: &Path) {
        for path in includes(config).map(|path| folder.join(path)) {
            let is_new = path.canonicalize().is_ok_and(|real| self.read.insert(real));
            if let (true, Some(mut included), Some(folder)) = (is_new, parse(&path), path.parent())
            {
                if has_platform(config) {
                    included.remove("build");
                }
                self.add(
                    included,
                    folder,
                    format!("the included file {}", path.display()),
                );
            }
        }
    }

    fn add(&mut self, config: DocumentMut, folder: &Path, origin: String) {
        self.follow(&config, folder);
        self.configs.push((config, origin));
    }

    /// Refuses a runner that may be for one of `platforms`, and a platform that no `--target` overrides.
    pub fn check(
        &self,
        seen: &Config,
        platforms: [&str; 2],
        has_target_flag: bool,
    ) -> Result<(), Error> {
        for (config, origin) in &self.configs {
            let mut targets = config
                .get("target")
                .and_then(Item::as_table_like)
                .into_iter()
                .flat_map(TableLike::iter);
            let is_ours = |key| {
                platforms
                    .iter()
                    .any(|platform| applies(key, platform, seen))
            };
            if targets.any(|(key, target)| target.get("runner").is_some() && is_ours(key)) {
                return Err(Error::new(
                    format!("for `cargo gputest`, {origin} cannot set a runner"),
                    "move it to .cargo/config.toml itself, or to CARGO_TARGET_<TRIPLE>_RUNNER",
                ));
            }
            if !has_target_flag && has_platform(config) {
                return Err(Error::new(
                    format!("for `cargo gputest`, {origin} cannot set build.target"),
                    "pass --target",
                ));
            }
        }
        Ok(())
    }

    /// Whether its `[env]` has that variable.
    pub fn sets_variable(&self, name: &str) -> bool {
        self.configs
            .iter()
            .any(|(config, _)| config.get("env").is_some_and(|env| env.get(name).is_some()))
    }
}
