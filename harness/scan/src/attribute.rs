//! What the attributes of one item say: when it is compiled, and whether it is a test.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, ExprLit, Lit, Meta};

/// Crates whose `test` attribute always expands to libtest's.
const LIBTEST_CRATES: [&str; 8] = [
    "tokio",
    "async_std",
    "actix",
    "actix_rt",
    "actix_web",
    "sqlx",
    "core",
    "std",
];

/// Test attributes whose names neither are `test` nor end in `_test`.
pub const OTHER_TEST_WORDS: [&str; 7] = [
    "gtest",
    "rstest",
    "quickcheck",
    "proptest",
    "parameterized",
    "test_case",
    "test_matrix",
];

/// One attribute, taken out of any `cfg_attr`.
#[derive(Clone)]
pub struct Attribute {
    pub meta: Meta,
    /// The predicates of the `cfg_attr`s that were around it.
    pub conditions: Vec<String>,
}

impl Attribute {
    /// Reads what stands between `#[` and `]`. A `cfg_attr` gives any number of attributes.
    pub fn parse(tokens: TokenStream) -> Vec<Self> {
        let is_doc = |token| matches!(token, TokenTree::Ident(word) if word == "doc");
        if tokens.clone().into_iter().next().is_some_and(is_doc) {
            return Vec::new();
        }
        match syn::parse2(tokens) {
            Ok(Meta::List(list)) if list.path.is_ident("cfg_attr") => {
                let mut parts = split_at_commas(list.tokens).into_iter();
                let condition = parts.next().and_then(|tokens| predicate(&tokens));
                let mut inner: Vec<_> = parts.flat_map(Self::parse).collect();
                for attribute in &mut inner {
                    attribute.conditions.splice(..0, condition.clone());
                }
                inner
            }
            Ok(meta) => vec![Self {
                meta,
                conditions: Vec::new(),
            }],
            Err(_) => Vec::new(),
        }
    }

    /// The parts of its path.
    pub fn path(&self) -> Vec<String> {
        let segments = self.meta.path().segments.iter();
        segments.map(|segment| segment.ident.to_string()).collect()
    }

    pub fn has_arguments(&self) -> bool {
        matches!(&self.meta, Meta::List(list) if !list.tokens.is_empty())
    }

    /// The file or folder that a `#[path = "…"]` names.
    pub fn module_path(&self) -> Option<String> {
        let pair = self.meta.require_name_value().ok()?;
        match &pair.value {
            Expr::Lit(ExprLit {
                lit: Lit::Str(path),
                ..
            }) if pair.path.is_ident("path") => Some(path.value()),
            _ => None,
        }
    }

    /// The predicate that a `#[cfg(…)]` requires.
    fn requirement(&self) -> Option<String> {
        let list = self
            .meta
            .require_list()
            .ok()
            .filter(|list| list.path.is_ident("cfg"))?;
        let required = predicate(split_at_commas(list.tokens.clone()).first()?)?;
        Some(if self.conditions.is_empty() {
            required
        } else {
            format!("any({}, {required})", not_all(&self.conditions))
        })
    }
}

/// The predicates that must hold for an item with these attributes to be compiled.
pub fn requirements(attributes: &[Attribute]) -> Vec<String> {
    attributes
        .iter()
        .filter_map(Attribute::requirement)
        .collect()
}

/// The predicate that holds unless all of `conditions` do.
pub fn not_all(conditions: &[String]) -> String {
    format!("not(all({}))", conditions.join(", "))
}

/// The text of a predicate. One with a macro's `$variable` cannot be copied, and is assumed to hold.
pub fn predicate(tokens: &TokenStream) -> Option<String> {
    Some(tokens.to_string()).filter(|text| !text.is_empty() && !text.contains('$'))
}

fn split_at_commas(tokens: TokenStream) -> Vec<TokenStream> {
    let tokens = Vec::from_iter(tokens);
    let is_comma =
        |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    tokens
        .split(is_comma)
        .map(|part| part.iter().cloned().collect())
        .collect()
}

/// What a test attribute expands to.
#[derive(Clone, Copy, PartialEq)]
pub enum Expansion {
    Gputest,
    Libtest,
    Unknown,
}

/// Classifies an attribute by its full path. `None` means that it is no test attribute.
pub fn expansion(path: &[String], has_arguments: bool) -> Option<Expansion> {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    match path[..] {
        ["test"] | ["gputest", "test"] | [.., "gpu_test"] => Some(Expansion::Gputest),
        [first, .., "test"] if LIBTEST_CRATES.contains(&first) => Some(Expansion::Libtest),
        // Its argument is the test attribute to use, which may be ours.
        ["test_log", "test"] if !has_arguments => Some(Expansion::Libtest),
        ["test_case" | "test_matrix"] | ["test_case", .., "test_case" | "test_matrix"] => {
            Some(Expansion::Libtest)
        }
        [.., last] if is_test_word(last) => Some(Expansion::Unknown),
        _ => None,
    }
}

/// Whether an attribute of this name looks as if it makes a test.
pub fn is_test_word(word: &str) -> bool {
    // Tests for WebAssembly have a harness of their own, and libtest does not run them either.
    let is_for_wasm = word == "wasm_bindgen_test";
    word == "test" || (word.ends_with("_test") && !is_for_wasm) || OTHER_TEST_WORDS.contains(&word)
}
