//! The Cargo command that builds this test binary again and runs it.

use gputest_runner::os::procfs;
use std::path::Path;
use std::{env, fs, iter};
use toml::{Table, Value};

/// A Cargo runner, and a sanitizer that it starts, may be between Cargo and this process.
const MOST_ANCESTORS: usize = 5;
const SWITCHES: [&str; 7] = [
    "--all-features",
    "--no-default-features",
    "--release",
    "--ignore-rust-version",
    "--locked",
    "--offline",
    "--frozen",
];
const FLAGS_WITH_VALUE: [&str; 7] = [
    "--features",
    "--profile",
    "--target",
    "--target-dir",
    "--manifest-path",
    "--config",
    "-Z",
];

/// The words to which a test's name and flags are added. `None` unless `cargo test` or nextest built
/// this binary and started it.
pub fn cargo_command(package: &str, target: &str) -> Option<Vec<String>> {
    env::var("CARGO_PKG_NAME").ok().filter(|it| it == package)?;
    let manifest = Path::new(&env::var_os("CARGO_MANIFEST_DIR")?).join("Cargo.toml");
    let manifest: Table = fs::read_to_string(manifest).ok()?.parse().ok()?;
    let ancestors = iter::successors(procfs::parent(std::process::id()), |pid| {
        procfs::parent(*pid)
    });
    let mut lines = ancestors.take(MOST_ANCESTORS).map(procfs::command_line);
    let line = lines.find(|line| matches!(program(line), Some("cargo" | "cargo-nextest")))?;

    let mut words = vec!["cargo".to_owned()];
    if env::var("RUSTUP_TOOLCHAIN_SOURCE").is_ok_and(|source| source == "cli") {
        words.extend(env::var("RUSTUP_TOOLCHAIN").map(|name| format!("+{name}")));
    }
    words.extend(["test", "-p", package].map(String::from));
    words.extend(selector(&manifest, target)?);
    words.extend(build_flags(&line, |feature| {
        has_feature(&manifest, package, feature)
    })?);
    words.push("--".into());
    Some(words)
}

fn program(line: &[String]) -> Option<&str> {
    Path::new(line.first()?).file_name()?.to_str()
}

/// The flags that select the target. One with `harness = false` is always declared in the manifest.
fn selector(manifest: &Table, target: &str) -> Option<Vec<String>> {
    let is_ours = |table: &Value| table.get("harness").and_then(Value::as_bool) == Some(false);
    let name = |table: &Value| table.get("name")?.as_str().map(String::from);
    let library = manifest.get("lib").filter(|table| is_ours(table));
    let library = library.and_then(|table| name(table).or_else(|| name(manifest.get("package")?)));
    let mut words = Vec::new();
    if library.is_some_and(|name| name.replace('-', "_") == target) {
        words.push("--lib".into());
    }
    for kind in ["bin", "test", "example", "bench"] {
        let tables = manifest.get(kind).and_then(Value::as_array);
        let mut names = tables.into_iter().flatten().filter(|it| is_ours(it));
        if names.any(|table| name(table).is_some_and(|name| name == target)) {
            words.extend([format!("--{kind}"), target.into()]);
        }
    }
    (!words.is_empty()).then_some(words)
}

/// Whether Cargo takes `feature` for this package alone. The command may have had other packages too.
fn has_feature(manifest: &Table, package: &str, feature: &str) -> bool {
    let platforms = manifest.get("target").and_then(Value::as_table);
    let platforms = platforms.into_iter().flat_map(Table::values);
    let tables = Vec::from_iter(platforms.filter_map(Value::as_table).chain([manifest]));
    let kinds = ["dependencies", "dev-dependencies", "build-dependencies"];
    let dependencies = |name: &str| {
        let lists = tables.iter().flat_map(|it| kinds.map(|kind| it.get(kind)));
        Vec::from_iter(lists.filter_map(|list| list?.get(name)))
    };
    match feature.split_once('/') {
        Some((owner, _)) => {
            owner == package || !dependencies(owner.trim_end_matches('?')).is_empty()
        }
        None => {
            let declared = manifest.get("features").and_then(|all| all.get(feature));
            let is_optional = |entry: &&Value| entry.get("optional").is_some();
            declared.is_some() || dependencies(feature).iter().any(is_optional)
        }
    }
}

/// Splits `--flag=VALUE`, `-FVALUE` and `-rq` into words, with long names for the flags that we keep.
fn spell_out(word: &str) -> Vec<String> {
    if word.starts_with("--") {
        return word.splitn(2, '=').map(String::from).collect();
    }
    let Some(letters) = word.strip_prefix('-') else {
        return vec![word.into()];
    };
    let rest = letters.trim_start_matches(['r', 'q', 'v']);
    let is_release = letters[..letters.len() - rest.len()].contains('r');
    let mut words = Vec::from_iter(is_release.then_some("--release"));
    for (letter, flag) in [('F', "--features"), ('Z', "-Z")] {
        if let Some(value) = rest.strip_prefix(letter) {
            words.push(flag);
            words.extend(Some(value.trim_start_matches('=')).filter(|it| !it.is_empty()));
        }
    }
    words.into_iter().map(String::from).collect()
}

/// The flags of `line` that decide how the binary is built. `None` if they cannot be known, as with an
/// alias, or if it was built elsewhere.
fn build_flags(line: &[String], has_feature: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let is_nextest = program(line) == Some("cargo-nextest");
    let own = line.iter().skip(1).take_while(|word| *word != "--");
    let mut words = own.flat_map(|word| spell_out(word));
    let (mut flags, mut subcommand) = (Vec::new(), None);
    while let Some(word) = words.next() {
        match word.as_str() {
            "--archive-file" | "--binaries-metadata" => return None,
            // nextest has profiles of its own.
            "--profile" if is_nextest => drop(words.next()),
            "--color" => drop(words.next()),
            "--cargo-profile" => flags.extend(["--profile".into(), words.next()?]),
            "--features" => {
                let list = words.next()?;
                let features = list.split([',', ' ']).filter(|it| has_feature(it));
                let kept = Vec::from_iter(features).join(",");
                if !kept.is_empty() {
                    flags.extend([word, kept]);
                }
            }
            flag if FLAGS_WITH_VALUE.contains(&flag) => flags.extend([word, words.next()?]),
            flag if SWITCHES.contains(&flag) => flags.push(word),
            flag if flag.starts_with('-') => {}
            _ => subcommand = subcommand.or(Some(word)),
        }
    }
    matches!(subcommand?.as_str(), "test" | "t" | "nextest").then_some(flags)
}

#[cfg(test)]
mod tests {
    use super::build_flags;

    #[test]
    fn keeps_only_what_decides_the_build() {
        for (line, expected) in [
            ("cargo test name --workspace -- --release", Some("")),
            (
                "/bin/cargo --color never --offline t -rqFa,other -p x --target=t",
                Some("--offline --release --features a --target t"),
            ),
            (
                "cargo-nextest nextest run --profile ci --cargo-profile fast -F other",
                Some("--profile fast"),
            ),
            ("cargo-nextest nextest run --archive-file a.tar.zst", None),
            ("cargo my-alias test", None),
        ] {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            let flags = build_flags(&words, |feature| feature == "a");
            assert_eq!(flags.map(|it| it.join(" ")).as_deref(), expected, "{line}");
        }
    }
}
