//! Telling whether doctests must be built again. rustdoc keeps no record of the files that they read.

use super::rustdoc::Rustdoc;
use crate::cargo::Workspace;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};
use walkdir::WalkDir;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// A workspace with more files than this takes too long to look through.
const MOST_FILES: usize = 100_000;
/// Variables that differ from one shell command to the next.
const SHELL_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

/// Each `NAME=FILE` that the doctests are linked with.
fn libraries(rustdoc: &Rustdoc) -> impl Iterator<Item = (&str, &str)> {
    let values = rustdoc.values("--extern");
    values.filter_map(|value| value.split_once('='))
}

/// A hash of the contents of the library that the doctests are about.
pub fn library_hash(rustdoc: &Rustdoc) -> u64 {
    let own = rustdoc.values("--crate-name").next();
    let file = libraries(rustdoc).find(|(name, _)| Some(*name) == own);
    let bytes = file.and_then(|(_, file)| fs::read(file).ok());
    xxh3_64(&bytes.unwrap_or_default())
}

fn add_file(hash: &mut Xxh3, path: &Path) {
    let file = fs::metadata(path).ok();
    (path, file.map(|file| (file.len(), file.modified().ok()))).hash(hash);
}

/// The files that `include!`, `include_str!` and `include_bytes!` name in a source or a page.
fn included(source: &Path) -> Vec<PathBuf> {
    let is_text = source
        .extension()
        .is_some_and(|end| end == "rs" || end == "md");
    let text = is_text.then(|| fs::read_to_string(source).ok()).flatten();
    let name = |after: &str| {
        let (head, rest) = after.split_once('"')?;
        let is_call = ["!(", "_str!(", "_bytes!("].contains(&head.trim_end());
        Some(source.with_file_name(rest.split_once('"').filter(|_| is_call)?.0))
    };
    let text = text.unwrap_or_default();
    text.split("include").skip(1).filter_map(name).collect()
}

/// A hash of the size and time of each file in the workspace, and of each that those include.
/// `None` if they cannot all be seen.
pub fn workspace_hash(workspace: &Workspace) -> Option<u64> {
    let is_source = |entry: &walkdir::DirEntry| {
        let is_output = entry.path() == workspace.target_dir
            || entry.path() == workspace.build_dir
            || (entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists());
        entry.depth() == 0 || (entry.file_name() != ".git" && !is_output)
    };
    let members = workspace.members.iter();
    let packages = members.filter_map(|member| member.manifest_path.as_std_path().parent());
    let outside = packages.filter(|folder| !folder.starts_with(&workspace.root));
    let entries = outside
        .chain([workspace.root.as_path()])
        .flat_map(|folder| {
            let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
            walk.into_iter().filter_entry(is_source)
        });
    let mut hash = Xxh3::new();
    for (index, entry) in entries.enumerate() {
        let entry = entry.ok().filter(|_| index < MOST_FILES)?;
        if entry.file_type().is_file() {
            add_file(&mut hash, entry.path());
            for path in included(entry.path()) {
                add_file(&mut hash, &path);
            }
        }
    }
    Some(hash.finish())
}

/// A hash of the rest that a build depends on: the programs, the libraries and the environment.
pub fn command_hash(rustdoc: &Rustdoc) -> Option<u64> {
    let mut hash = Xxh3::new();
    let version = rustdoc.command().arg("-vV").output().ok()?.stdout;
    let mut variables = BTreeMap::from_iter(env::vars_os().chain(rustdoc.env.iter().cloned()));
    variables.retain(|name, _| !SHELL_VARIABLES.iter().any(|other| name == other));
    (version, variables, &rustdoc.arguments).hash(&mut hash);
    add_file(&mut hash, &env::current_exe().ok()?);
    libraries(rustdoc).for_each(|(_, file)| add_file(&mut hash, Path::new(file)));
    Some(hash.finish())
}
