//! A walk over a crate's modules that ignores `cfg`. A listing misses what the build's features and
//! platform leave out.

use super::source::{Source, can_be_off};
use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Item, ItemMacro, Lit, LitStr, Meta, Token, UseTree};

/// Crates whose `test` is ours, or can only be made so by an import that the walk sees.
const OUR_ROOTS: [&str; 4] = ["gputest", "crate", "self", "super"];

/// Why a function or a macro seems to make a test that only libtest sees.
#[derive(Clone, PartialEq)]
enum Sign {
    /// Another crate's attribute, such as `#[tokio::test]`.
    Attribute,
    /// A bare `#[test]` in this module, which imports a `test`. That may be no attribute at all.
    Import(String),
    /// The same, under a `cfg`, so that a listing tells nothing.
    GatedImport,
}

#[derive(Default)]
pub struct Scan {
    /// A macro's name ends in `!`.
    foreign: BTreeMap<String, Sign>,
    /// How many functions have each name.
    functions: BTreeMap<String, usize>,
    /// The macros that are called, or named in another.
    called: BTreeSet<String>,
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
        path.canonicalize()
            .is_ok_and(|real| self.files.contains(&real))
    }

    /// The foreign tests that the listings before and after the edit do not account for.
    pub fn unlisted(
        &self,
        before: &BTreeSet<String>,
        after: &BTreeSet<String>,
    ) -> impl Iterator<Item = &String> {
        let is_unlisted = move |name: &String| match name
            .rsplit("::")
            .next()
            .and_then(|last| last.strip_suffix('!'))
        {
            Some(name) => self.called.contains(name),
            None => {
                // A function with cases is listed as a module.
                let is_listed =
                    before.contains(name) || inside(before, &format!("{name}::")).next().is_some();
                // The listed one may be its twin under another `cfg`.
                !is_listed || self.functions.get(name) > Some(&1)
            }
        };
        let found = self.foreign.iter().filter(move |(name, sign)| match sign {
            Sign::Attribute => is_unlisted(name),
            Sign::Import(module) => {
                is_unlisted(name) && inside(after, module).all(|rest| rest.contains("::"))
            }
            Sign::GatedImport => true,
        });
        found.map(|(name, _)| name)
    }

    /// `mod NAME;` is looked for in `modules`, and `#[path]` starts from `base`.
    fn items(&mut self, items: &[Item], prefix: &str, modules: &Path, base: &Path, folder: &Path) {
        let import = items.iter().find_map(|item| match item {
            Item::Use(used) if imports_test(&used.tree, true) => Some(if can_be_off(&used.attrs) {
                Sign::GatedImport
            } else {
                Sign::Import(prefix.into())
            }),
            _ => None,
        });
        let sign = |attribute: &Meta| sign(attribute, import.as_ref());
        for item in items {
            match item {
                Item::Fn(function) => {
                    let name = format!("{prefix}{}", function.sig.ident);
                    let found = function
                        .attrs
                        .iter()
                        .find_map(|attribute| sign(&attribute.meta));
                    self.foreign.extend(found.map(|sign| (name.clone(), sign)));
                    *self.functions.entry(name).or_default() += 1;
                }
                Item::Macro(ItemMacro { mac, .. }) if mac.path.is_ident("include") => {
                    if let Ok(path) = mac.parse_body::<LitStr>() {
                        self.file(&folder.join(path.value()), prefix, None);
                    }
                }
                Item::Macro(ItemMacro { mac, ident, .. }) => {
                    let mut body = Body::default();
                    body.read(mac.tokens.clone());
                    let called = mac
                        .path
                        .segments
                        .last()
                        .map(|last| last.ident.to_string())
                        .unwrap_or_default();
                    let name = format!(
                        "{prefix}{}!",
                        ident.as_ref().map_or(called.clone(), ToString::to_string)
                    );
                    self.foreign.extend(
                        body.attributes
                            .iter()
                            .find_map(sign)
                            .map(|sign| (name, sign)),
                    );
                    self.called.extend(body.calls.into_iter().chain([called]));
                    self.items(&body.modules, prefix, modules, base, folder);
                }
                Item::Mod(module) => {
                    let name = syn::ext::IdentExt::unraw(&module.ident).to_string();
                    let (prefix, own) =
                        (format!("{prefix}{}::", module.ident), modules.join(&name));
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
        let is_new = path
            .canonicalize()
            .is_ok_and(|real| self.files.insert(real));
        if let (true, Some(folder)) = (is_new, path.parent())
            && let Ok(source) = Source::read(path)
        {
            self.items(
                &source.file.items,
                prefix,
                modules.unwrap_or(folder),
                folder,
                folder,
            );
        }
    }
}

/// Whether a `use` gives the name `test` to something of another crate.
fn imports_test(tree: &UseTree, is_root: bool) -> bool {
    match tree {
        UseTree::Path(path) => {
            !(is_root && OUR_ROOTS.iter().any(|root| path.ident == root))
                && imports_test(&path.tree, false)
        }
        UseTree::Group(group) => group.items.iter().any(|tree| imports_test(tree, is_root)),
        UseTree::Name(name) => !is_root && name.ident == "test",
        UseTree::Rename(name) => name.rename == "test",
        UseTree::Glob(_) => false,
    }
}

/// The rest of each name that starts with `prefix`.
fn inside<'a>(names: &'a BTreeSet<String>, prefix: &str) -> impl Iterator<Item = &'a str> {
    names
        .range(prefix.to_owned()..)
        .map_while(move |name| name.strip_prefix(prefix))
}

/// `import` is the sign that a bare `#[test]` is.
fn sign(attribute: &Meta, import: Option<&Sign>) -> Option<Sign> {
    let words: Vec<_> = attribute
        .path()
        .segments
        .iter()
        .map(|segment| segment.ident.to_string())
        .collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cfg_attr"] => {
            let all = attribute
                .require_list()
                .ok()?
                .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
            all.ok()?
                .iter()
                .skip(1)
                .find_map(|inner| sign(inner, import))
        }
        ["gputest", ..] => None,
        ["test"] => import.cloned(),
        [.., "test" | "test_case" | "test_matrix"] => Some(Sign::Attribute),
        _ => None,
    }
}

/// What a macro's tokens hold, at any depth.
#[derive(Default)]
struct Body {
    attributes: Vec<Meta>,
    calls: Vec<String>,
    modules: Vec<Item>,
}

impl Body {
    fn read(&mut self, tokens: TokenStream) {
        use TokenTree::{Group, Ident, Punct};
        let tokens = Vec::from_iter(tokens);
        for at in 0..tokens.len() {
            match &tokens[at..] {
                [Punct(hash), Group(group), ..] if hash.as_char() == '#' => {
                    self.attributes.extend(syn::parse2(group.stream()).ok());
                }
                [Ident(name), Punct(bang), ..] if bang.as_char() == '!' => {
                    self.calls.push(name.to_string())
                }
                [Ident(word), Ident(_), Punct(_), ..] if word == "mod" => {
                    self.modules
                        .extend(syn::parse2(tokens[at..at + 3].iter().cloned().collect()).ok());
                }
                [Group(group), ..] => self.read(group.stream()),
                _ => {}
            }
        }
    }
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes
        .iter()
        .find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(path),
            ..
        }) => Some(path.value()),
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
            macro_rules! made { ($name:ident) => { #[tokio::test] async fn $name() {} } } made!(a);
            macro_rules! for_others { () => { #[tokio::test] async fn a() {} } }
            mod helped { use other::test; #[test] fn a() {} #[cfg(windows)] #[test] fn b() {} }
            mod chosen { #[cfg(feature = "log")] use test_log::test; #[test] fn a() {} }
            cfg_net! { pub mod wrapped; }
            mod part { include!("part.in"); }
            #[cfg(unix)] #[test] fn twin() {} #[cfg(windows)] #[tokio::test] async fn twin() {}"#;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("lib.rs"), text).unwrap();
        std::fs::write(
            folder.path().join("part.in"),
            "#[tokio::test] async fn a() {}",
        )
        .unwrap();
        std::fs::write(
            folder.path().join("wrapped.rs"),
            "#[tokio::test] async fn a() {}",
        )
        .unwrap();
        let listed = ["helped::a", "chosen::a", "plain", "listed::case_1", "twin"]
            .map(String::from)
            .into();
        assert_eq!(
            Vec::from_iter(Scan::of(&folder.path().join("lib.rs")).unlisted(&listed, &listed)),
            [
                "cased",
                "chosen::a",
                "logged::a",
                "made!",
                "maybe",
                "net::connects",
                "part::a",
                "twin",
                "wrapped::a"
            ]
        );
    }
}
