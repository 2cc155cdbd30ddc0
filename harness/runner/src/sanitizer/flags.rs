use crate::model::{Tool, Version};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// From here, switches take no value and `--kernel-regex` is `--kernel-name`.
const NEW_SYNTAX: Version = Version(2023, 3, 0);

/// One flag of compute-sanitizer.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Flag {
    /// With its dashes.
    pub name: String,
    /// Its value, unless it is a switch.
    pub value: Option<String>,
}

impl Flag {
    /// A flag with a value.
    pub fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.into(),
            value: Some(value.into()),
        }
    }

    fn words(self) -> impl Iterator<Item = String> {
        [self.name].into_iter().chain(self.value)
    }
}

/// What a test asks of its tool, beyond the defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ToolSetup {
    /// Each replaces a default or an earlier flag of its name.
    pub flags: Vec<Flag>,
    /// Kernel filters, such as `kns=cub`.
    pub exclude_kernels: Vec<String>,
    /// A suppressions file.
    pub suppressions: Option<PathBuf>,
    /// Whether each launch waits for its kernel.
    pub blocking_launches: bool,
}

fn defaults(tool: Tool, version: Version) -> Vec<Flag> {
    let mut flags = Vec::new();
    let mut add = |wanted: bool, name, value| flags.extend(wanted.then(|| Flag::new(name, value)));
    let since = |year, release| version >= Version(year, release, 0);
    add(true, "--tool", tool.name());
    add(true, "--error-exitcode", "86");
    add(true, "--target-processes", "all");
    // The limit counts over the whole process, so one flood would silence every later test.
    add(true, "--print-limit", "0");
    // A loaded machine misses the default. Our own deadlines come first.
    add(true, "--launch-timeout", "3600");
    // A living context lets the other tests of the worker have their leak check.
    add(true, "--destroy-on-device-error", "kernel");
    add(since(2025, 1), "--strip-paths", "no");
    let memcheck = tool == Tool::Memcheck;
    add(memcheck, "--leak-check", "full");
    add(memcheck, "--padding", "256");
    add(memcheck, "--track-stream-ordered-races", "all");
    // Newer defaults report the driver's own calls, and a device `malloc` failure that the kernel handles.
    add(memcheck, "--report-api-errors", "explicit");
    add(
        memcheck && since(2025, 4),
        "--report-device-side-allocation-failure",
        "no",
    );
    add(
        tool == Tool::Initcheck && since(2025, 4),
        "--initcheck-address-space",
        "all",
    );
    flags
}

/// The flags that `tool` gets by default, the log's aside.
pub fn strict_flags(tool: Tool, version: Version) -> Vec<String> {
    defaults(tool, version)
        .into_iter()
        .flat_map(Flag::words)
        .collect()
}

impl ToolSetup {
    /// The first version that takes `--suppressions`.
    pub const SUPPRESSIONS_SINCE: Version = NEW_SYNTAX;

    /// The words between `compute-sanitizer` and its target.
    pub fn arguments(&self, tool: Tool, version: Version, log: &Path) -> Vec<OsString> {
        let mut flags = defaults(tool, version);
        if self.blocking_launches {
            let value = (version < NEW_SYNTAX).then(|| "yes".into());
            flags.push(Flag {
                name: "--force-blocking-launches".into(),
                value,
            });
        }
        for flag in &self.flags {
            // The tool refuses a flag that is given twice.
            flags.retain(|earlier| earlier.name != flag.name);
            flags.push(flag.clone());
        }
        let exclude = if version < NEW_SYNTAX {
            "--kernel-regex-exclude"
        } else {
            "--kernel-name-exclude"
        };
        flags.extend(
            self.exclude_kernels
                .iter()
                .map(|filter| Flag::new(exclude, filter)),
        );
        // `%` starts a macro in the log's path.
        flags.push(Flag::new(
            "--log-file",
            &log.to_string_lossy().replace('%', "%%"),
        ));
        let mut words: Vec<OsString> = flags
            .into_iter()
            .flat_map(Flag::words)
            .map(Into::into)
            .collect();
        if let Some(file) = &self.suppressions {
            words.extend(["--suppressions".into(), file.into()]);
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(setup: &ToolSetup, version: Version) -> String {
        let words = setup.arguments(Tool::Memcheck, version, Path::new("/a%b/1.log"));
        words.join(" ".as_ref()).to_string_lossy().into_owned()
    }

    #[test]
    fn a_users_flag_replaces_the_default() {
        let setup = ToolSetup {
            flags: vec![Flag::new("--padding", "0")],
            ..ToolSetup::default()
        };
        let line = line(&setup, Version(2025, 3, 1));
        assert_eq!(line.matches("--padding").count(), 1);
        assert!(
            line.ends_with("--padding 0 --log-file /a%%b/1.log"),
            "{line}"
        );
    }

    #[test]
    fn old_versions_get_their_own_spelling() {
        let setup = ToolSetup {
            exclude_kernels: vec!["kns=cub".into()],
            blocking_launches: true,
            ..ToolSetup::default()
        };
        assert!(
            line(&setup, Version(2023, 1, 1))
                .contains("--force-blocking-launches yes --kernel-regex-exclude kns=cub")
        );
        assert!(
            line(&setup, Version(2024, 1, 1))
                .contains("--force-blocking-launches --kernel-name-exclude kns=cub")
        );
    }
}
