//! Reading and editing a test target's Rust source.

use crate::cargo::TargetKind;
use gputest_runner::{Error, files};
use std::path::Path;
use syn::spanned::Spanned;
use syn::{Attribute, Item};

/// A file of Rust.
pub struct Source {
    text: String,
    file: syn::File,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(path, files::read_text(path)?)
    }

    fn parse(path: &Path, text: String) -> Result<Self, Error> {
        let file = syn::parse_file(&text).map_err(|error| {
            Error::new(
                format!(
                    "cannot parse {}:{}: {error}",
                    path.display(),
                    error.span().start().line
                ),
                "make the edit by hand, or run the tests unedited with `cargo gputest --sanitize`",
            )
        })?;
        Ok(Self { text, file })
    }

    /// Whether a `#![cfg(…)]` can empty the whole crate, which would take our `main` with it.
    pub fn can_be_empty(&self) -> bool {
        can_be_off(&self.file.attrs)
    }

    /// Whether it has a `main` under any `cfg`, which would clash with ours.
    pub fn has_main(&self) -> bool {
        self.file
            .items
            .iter()
            .any(|item| matches!(item, Item::Fn(function) if function.sig.ident == "main"))
    }

    /// The text with the two lines, after the crate's own attributes or its opening comments.
    pub fn adopted(&self, kind: TargetKind) -> String {
        let lines: Vec<&str> = self.text.split_inclusive('\n').collect();
        let first_item = self
            .file
            .items
            .first()
            .map_or(lines.len(), |item| item.span().start().line - 1);
        // A comment directly above the first item belongs to that item, unless it is a licence.
        let own = lines[..first_item]
            .iter()
            .rposition(|line| line.trim().is_empty());
        let is_licence = |line: &&str| line.contains("SPDX-") || line.contains("Copyright");
        let header = match lines[own.unwrap_or(0)..first_item].iter().any(is_licence) {
            true => first_item,
            false => own.unwrap_or(0),
        };
        let earliest = self
            .file
            .attrs
            .last()
            .map_or(header, |last| last.bracket_token.span.join().end().line);
        // A place may be inside a block comment or before a shebang, so each is tried by parsing
        // the result. The end of the file always works.
        let counts = |text: &String| {
            syn::parse_file(text).is_ok_and(|file| file.items.len() == self.file.items.len() + 2)
        };
        let mut tried = (earliest..=first_item).map(|at| with_lines(&lines, at, kind));
        tried
            .find(counts)
            .unwrap_or_else(|| with_lines(&lines, lines.len(), kind))
    }
}

/// Whether a `cfg` among `attributes` can fail in a build of the tests.
fn can_be_off(attributes: &[Attribute]) -> bool {
    let always_holds = |cfg: &Attribute| {
        cfg.parse_args::<syn::Ident>()
            .is_ok_and(|word| word == "test")
    };
    attributes
        .iter()
        .any(|attribute| attribute.path().is_ident("cfg") && !always_holds(attribute))
}

fn with_lines(lines: &[&str], at: usize, kind: TargetKind) -> String {
    let (head, rest) = (lines[..at].concat(), lines[at..].concat());
    // A library is also built without its dev-dependencies.
    let gate = if kind == TargetKind::Lib {
        "#[cfg(test)]\n"
    } else {
        ""
    };
    let before = if head.is_empty() { "" } else { "\n" };
    let after = if rest.is_empty() || rest.starts_with(['\r', '\n']) {
        ""
    } else {
        "\n"
    };
    format!(
        "{head}{before}{gate}#[macro_use]\nextern crate gputest;\n{gate}gputest::main!();\n{after}{rest}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(text: &str) -> Source {
        Source::parse(Path::new("lib.rs"), text.into()).unwrap()
    }

    #[test]
    fn the_lines_go_after_what_must_come_first() {
        let lines = "#[macro_use]\nextern crate gputest;\ngputest::main!();\n";
        for (head, rest) in [
            ("//! Docs.\n#![allow(\n    dead_code\n)]\n", "\nfn a() {}\n"),
            ("/*! Docs\nover lines. */\n", "\nfn a() {}\n"),
            ("// A licence.\n", "\n/// About a.\nfn a() {}\n"),
            (
                "/* A licence\n\nin a block. */\n\n// More of it.\n",
                "\n// About a.\nfn a() {}\n",
            ),
            (
                "#![allow(dead_code)] /* because\nof this */\n",
                "\nfn a() {}\n",
            ),
            ("#!/usr/bin/env rust-script\n", "\nfn a() {}\n"),
            ("#![allow(dead_code)] fn a() {\n}\n", ""),
        ] {
            let adopted = source(&format!("{head}{rest}")).adopted(TargetKind::Test);
            assert_eq!(adopted, format!("{head}\n{lines}{rest}"));
        }
        let adopted =
            source("// SPDX-License-Identifier: MIT\nfn a() {}").adopted(TargetKind::Test);
        assert_eq!(
            adopted,
            format!("// SPDX-License-Identifier: MIT\n\n{lines}\nfn a() {{}}")
        );
        let text = "// About a.\nfn a() {}";
        assert_eq!(
            source(text).adopted(TargetKind::Test),
            format!("{lines}\n{text}")
        );
    }

    #[test]
    fn only_a_condition_that_can_fail_empties_a_crate() {
        assert!(source("#![cfg(feature = \"cuda\")]").can_be_empty());
        assert!(!source("#![cfg(test)]\n#![cfg_attr(docsrs, no_std)]").can_be_empty());
    }
}
