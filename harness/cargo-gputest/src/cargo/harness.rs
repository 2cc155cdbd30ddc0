//! Reads from the manifests what Cargo's messages do not say, such as whether a target has libtest.

use super::{Target, TargetKind, Uses};
use gputest_runner::{Error, Harness, files, suites};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use toml_edit::{DocumentMut, Item, TableLike, Value};

/// Parses a `Cargo.toml`.
pub fn read_manifest(path: &Path) -> Result<DocumentMut, Error> {
    files::read_text(path)?.parse().map_err(|error| {
        Error::new(
            format!("cannot read {}: {error}", path.display()),
            "correct that line",
        )
    })
}

/// The name of a manifest's package.
pub fn package_name(manifest: &DocumentMut) -> Option<&str> {
    manifest.get("package")?.get("name")?.as_str()
}

/// Whether a table of the target's kind is the target's own.
pub fn declares(table: &dyn TableLike, target: &Target) -> bool {
    target.kind == TargetKind::Lib || table.get("name").and_then(Item::as_str) == Some(&target.name)
}

/// A key of the target's own table.
fn switch(manifest: &DocumentMut, target: &Target, key: &str) -> Option<bool> {
    let tables: Vec<&dyn TableLike> = match manifest.get(target.kind.word()) {
        Some(Item::ArrayOfTables(tables)) => tables.iter().map(|table| table as _).collect(),
        Some(Item::Value(Value::Array(values))) => values
            .iter()
            .filter_map(Value::as_inline_table)
            .map(|table| table as _)
            .collect(),
        other => other.and_then(Item::as_table_like).into_iter().collect(),
    };
    let own = tables.into_iter().find(|table| declares(*table, target));
    own?.get(key)?.as_bool()
}

fn has_libtest(manifest: &DocumentMut, target: &Target) -> bool {
    switch(manifest, target, "harness").unwrap_or(true)
}

/// The manifests read so far.
#[derive(Default)]
pub(super) struct Manifests(HashMap<PathBuf, DocumentMut>);

impl Manifests {
    fn get(&mut self, path: &Path) -> Result<&DocumentMut, Error> {
        if !self.0.contains_key(path) {
            self.0.insert(path.into(), read_manifest(path)?);
        }
        Ok(&self.0[path])
    }

    pub fn package_name(&mut self, path: &Path) -> Result<String, Error> {
        Ok(package_name(self.get(path)?).unwrap_or_default().into())
    }

    /// Cargo's messages have the `test` key, and not the other.
    pub fn uses(&mut self, path: &Path, target: &Target, test: bool) -> Result<Uses, Error> {
        let by_default = !matches!(target.kind, TargetKind::Test | TargetKind::Example);
        Ok(Uses {
            test,
            bench: switch(self.get(path)?, target, "bench").unwrap_or(by_default),
        })
    }

    /// How to drive a test binary. `None` for a harness that has no driver.
    pub fn harness(
        &mut self,
        path: &Path,
        target: &Target,
        executable: &Path,
    ) -> Result<Option<Harness>, Error> {
        suites::identify(executable, has_libtest(self.get(path)?, target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_harness_key_in_every_toml_form() {
        let libtest = |text: &str, kind| {
            has_libtest(
                &text.parse().unwrap(),
                &Target {
                    kind,
                    name: "a".into(),
                },
            )
        };
        assert!(!libtest(
            "[[test]]\nname = 'b'\n[[test]]\nname = 'a'\nharness = false",
            TargetKind::Test
        ));
        assert!(!libtest(
            "test = [{ name = 'a', harness = false }]",
            TargetKind::Test
        ));
        assert!(!libtest("lib.harness = false", TargetKind::Lib));
        assert!(libtest(
            "[[test]]\nname = 'b'\nharness = false",
            TargetKind::Test
        ));
        assert!(libtest(
            "[[bench]]\nname = 'a'\nharness = false",
            TargetKind::Test
        ));
    }
}
