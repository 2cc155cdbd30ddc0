use super::Sanitizer;
use crate::model::{Outer, Tool, Version};
use crate::os::procfs;
use std::ffi::OsStr;
use std::path::Path;

/// The switches that take no value, in some version or in all.
const SWITCHES: &[&str] = &[
    "--check-cache-control",
    "--check-optix",
    "--check-optix-leaks",
    "--detect-missing-module-unload",
    "--dump-kernel-launches",
    "--force-blocking-launches",
    "--generate-coredump",
    "--ignore-getprocaddress-notfound",
    "--kill",
    "--print-session-details",
    "--quiet",
    "-q",
    "--save-session-details",
    "--support-32bit",
    "--track-unused-memory",
    "--xml",
];

impl Outer {
    /// What a command line says, if it starts compute-sanitizer, directly or through an
    /// interpreter or `env`.
    pub fn from_command_line(words: &[impl AsRef<OsStr>]) -> Option<Self> {
        let is_sanitizer = |word: &OsStr| {
            Path::new(word)
                .file_stem()
                .is_some_and(|stem| stem == "compute-sanitizer")
        };
        let start = words.iter().position(|word| is_sanitizer(word.as_ref()))?;
        let mut words = words[start + 1..]
            .iter()
            .map(|word| word.as_ref().to_str().unwrap_or(""))
            .peekable();
        // Children were not checked by default before 2024.1, and the version is not known here.
        let mut outer = Self {
            tool: Some(Tool::Memcheck),
            ..Self::default()
        };
        let mut is_filtered = false;
        // The first word that is no option is the target; the rest are its own.
        while let Some(word) = words.next_if(|word| word.starts_with('-') && *word != "--") {
            let (flag, value) = match word.split_once('=') {
                Some((flag, value)) => (flag, Some(value)),
                None if SWITCHES.contains(&word) => {
                    (word, words.next_if(|next| matches!(*next, "yes" | "no")))
                }
                None => (word, words.next()),
            };
            match flag {
                "--tool" => outer.tool = value.and_then(|name| name.parse().ok()),
                "--target-processes" => outer.checks_children = value == Some("all"),
                "--target-processes-filter" => is_filtered = true,
                "--error-exitcode" => {
                    outer.fails_on_findings = value.is_some_and(|code| code != "0");
                    outer.fails_with_255 = value == Some("255");
                }
                _ => {}
            }
        }
        Some(Self {
            checks_children: outer.checks_children && !is_filtered,
            ..outer
        })
    }

    /// The nearest sanitizer above a process, with its own number.
    pub fn above(pid: u32) -> Option<(u32, Self)> {
        std::iter::successors(procfs::parent(pid), |pid| procfs::parent(*pid))
            .find_map(|pid| Some((pid, Self::from_command_line(&procfs::command_line(pid))?)))
    }

    /// The sanitizer that a running process is, if it is one.
    pub fn from_process(pid: u32) -> Option<Self> {
        let words = procfs::command_line(pid);
        let mut outer = Self::from_command_line(&words)?;
        if !words
            .iter()
            .any(|word| word.starts_with("--target-processes"))
        {
            let program = std::fs::read_link(format!("/proc/{pid}/exe"))
                .ok()
                .filter(|path| path.ends_with("compute-sanitizer"));
            let found = program.and_then(|path| Sanitizer::find(Some(&path)).ok());
            outer.checks_children = found.is_some_and(|found| found.version >= Version(2024, 1, 0));
        }
        Some(outer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<Outer> {
        Outer::from_command_line(&line.split(' ').collect::<Vec<_>>())
    }

    #[test]
    fn reads_the_tool_in_both_spellings() {
        let tool = |line| read(line).unwrap().tool;
        assert_eq!(tool("/opt/bin/compute-sanitizer ./t"), Some(Tool::Memcheck));
        assert_eq!(
            tool("compute-sanitizer --kill --tool racecheck ./t"),
            Some(Tool::Racecheck)
        );
        assert_eq!(
            tool("sh compute-sanitizer --xml yes --tool=initcheck ./t"),
            Some(Tool::Initcheck)
        );
        assert_eq!(read("cargo test"), None);
    }

    #[test]
    fn the_targets_own_flags_are_not_the_sanitizers() {
        let outer = read("compute-sanitizer --error-exitcode 1 ./t --tool synccheck").unwrap();
        assert_eq!(
            outer,
            Outer {
                tool: Some(Tool::Memcheck),
                fails_on_findings: true,
                ..Outer::default()
            }
        );
    }
}
