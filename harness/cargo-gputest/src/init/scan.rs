//! A walk over a crate's modules that ignores `cfg`. A listing misses what the build's features and
//! platform leave out.

use super::source::Source;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Item, ItemMacro, Lit, LitStr, Meta, Token, UseTree};

/// Crates whose `test` is ours, or can only be made so by an import that the walk sees.
const OUR_ROOTS: [&str; 4] = ["gputest", "crate", "self", "super"];

#[derive(Default)]
pub struct Scan {
    /// The functions and macros with another crate's test attribute, such as `#[tokio::test]`.
    foreign: BTreeSet<String>,
    /// How many functions have each name.
    functions: BTreeMap<String, usize>,
    files: BTreeSet<PathBuf>,
}

impl Scan {
    pub fn of(root: &Path) -> Self {
        let mut scan = Self::default();
        scan.file(root, "", None);
        scan
    }

    /// Whether `path` is a file of the crate.
    pub fn includes(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.files.contains(&real))
    }

    /// The foreign tests that `listed` does not account for.
    pub fn unlisted(&self, listed: &BTreeSet<String>) -> impl Iterator<Item = &String> {
        self.foreign.iter().filter(|name| {
            // A function with cases is listed as a module.
            let cases = format!("{name}::");
            let has_cases = listed.range(cases.clone()..).next().is_some_and(|next| next.starts_with(&cases));
            // The listed one may be its twin under another `cfg`.
            !(listed.contains(*name) || has_cases) || self.functions.get(*name) > Some(&1)
        })
    }

    /// `mod NAME;` is looked for in `modules`, and `#[path]` starts from `base`.
    fn items(&mut self, items: &[Item], prefix: &str, modules: &Path, base: &Path, folder: &Path) {
        let test_is_foreign =
            items.iter().any(|item| matches!(item, Item::Use(used) if imports_test(&used.tree, true)));
        for item in items {
            match item {
                Item::Fn(function) => {
                    let name = format!("{prefix}{}", function.sig.ident);
                    if function.attrs.iter().any(|attribute| is_foreign(&attribute.meta, test_is_foreign)) {
                        self.foreign.insert(name.clone());
                    }
                    *self.functions.entry(name).or_default() += 1;
                }
                Item::Macro(ItemMacro { mac, .. }) if mac.path.is_ident("include") => {
                    if let Ok(path) = mac.parse_body::<LitStr>() {
                        self.file(&folder.join(path.value()), prefix, None);
                    }
                }
                Item::Macro(ItemMacro { mac, ident, .. })
                    if holds_foreign(mac.tokens.clone(), test_is_foreign) =>
                {
                    let name = ident.as_ref().or(mac.path.segments.last().map(|last| &last.ident));
                    self.foreign.extend(name.map(|name| format!("{prefix}{name}!")));
                }
                Item::Mod(module) => {
                    let name = syn::ext::IdentExt::unraw(&module.ident).to_string();
                    let (prefix, own) = (format!("{prefix}{}::", module.ident), modules.join(&name));
                    match (&module.content, path_attribute(&module.attrs)) {
                        (Some((_, items)), _) => self.items(items, &prefix, &own, &own, folder),
                        (None, Some(path)) => self.file(&base.join(path), &prefix, None),
                        (None, None) => {
                            self.file(&modules.join(format!("{name}.rs")), &prefix, Some(&own));
                            self.file(&own.join("mod.rs"), &prefix, None);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// A module that is switched off need not exist or parse.
    fn file(&mut self, path: &Path, prefix: &str, modules: Option<&Path>) {
        let is_new = path.canonicalize().is_ok_and(|real| self.files.insert(real));
        if let (true, Some(folder)) = (is_new, path.parent())
            && let Ok(source) = Source::read(path)
        {
            self.items(&source.file.items, prefix, modules.unwrap_or(folder), folder, folder);
        }
    }
}

/// Whether a `use` gives the name `test` to something of another crate.
fn imports_test(tree: &UseTree, is_root: bool) -> bool {
    match tree {
        UseTree::Path(path) => {
            !(is_root && OUR_ROOTS.iter().any(|root| path.ident == root)) && imports_test(&path.tree, false)
        }
        UseTree::Group(group) => group.items.iter().any(|tree| imports_test(tree, is_root)),
        UseTree::Name(name) => !is_root && name.ident == "test",
        UseTree::Rename(name) => name.rename == "test",
        UseTree::Glob(_) => false,
    }
}

fn is_foreign(attribute: &Meta, test_is_foreign: bool) -> bool {
    let words: Vec<_> = attribute.path().segments.iter().map(|segment| segment.ident.to_string()).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cfg_attr"] => attribute
            .require_list()
            .and_then(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated))
            .is_ok_and(|all| all.iter().skip(1).any(|inner| is_foreign(inner, test_is_foreign))),
        ["gputest", ..] => false,
        ["test"] => test_is_foreign,
        [.., "test" | "test_case" | "test_matrix"] => true,
        _ => false,
    }
}

/// Whether a macro's tokens have such an attribute anywhere.
fn holds_foreign(tokens: TokenStream, test_is_foreign: bool) -> bool {
    let mut follows_hash = false;
    tokens.into_iter().any(|token| {
        let is_hash = matches!(&token, TokenTree::Punct(sign) if sign.as_char() == '#');
        match (token, std::mem::replace(&mut follows_hash, is_hash)) {
            (TokenTree::Group(group), true) if group.delimiter() == Delimiter::Bracket => {
                syn::parse2(group.stream()).is_ok_and(|attribute| is_foreign(&attribute, test_is_foreign))
            }
            (TokenTree::Group(group), _) => holds_foreign(group.stream(), test_is_foreign),
            _ => false,
        }
    })
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_foreign_tests_that_are_switched_off() {
        let text = r#"
            #[test] fn plain() {} #[gputest::test] fn ours() {} #[cfg_attr(test, ignore)] fn helper() {}
            mod own { use gputest::{test, Gpu}; #[test] fn a() {} }
            proptest! { #[test] fn property(a in 0..1) {} }
            #[test_case(1)] fn listed(_: u8) {}
            #[cfg(feature = "net")] mod net { #[tokio::test] async fn connects() {} }
            #[test_case(1)] fn cased(_: u8) {}
            mod logged { use test_log::{other, test}; #[test] fn a() {} fn helper() {} }
            #[cfg_attr(feature = "net", ignore, tokio::test(flavor = "current_thread"))] async fn maybe() {}
            macro_rules! made { ($name:ident) => { #[tokio::test] async fn $name() {} } }
            mod part { include!("part.in"); }
            #[cfg(unix)] #[test] fn twin() {} #[cfg(windows)] #[tokio::test] async fn twin() {}"#;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("lib.rs"), text).unwrap();
        std::fs::write(folder.path().join("part.in"), "#[tokio::test] async fn a() {}").unwrap();
        let listed = ["plain", "listed::case_1", "twin"].map(String::from).into();
        assert_eq!(
            Vec::from_iter(Scan::of(&folder.path().join("lib.rs")).unlisted(&listed)),
            ["cased", "logged::a", "made!", "maybe", "net::connects", "part::a", "twin"]
        );
    }
}
