//! `main!()`, and the guards that keep a test from vanishing when the set-up is half done.

use crate::foreign;
use crate::words::Keys;
use gputest_scan::Serial;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use std::path::{Path, PathBuf};
use std::{env, fs};
use syn::parse::Parser;

/// The name of a `#[test]` function that exists only if that attribute is ours. Otherwise rustc
/// reports this name as missing, which tells the user what is wrong.
pub const ADOPTION_PROBE: &str = "macro_use_extern_crate_gputest_is_not_in_effect";

pub fn main(arguments: TokenStream) -> TokenStream {
    let generate = match generator(arguments) {
        Ok(Some(path)) => quote!(|| ::gputest::__private::into_tests(#path())),
        Ok(None) => quote!(::gputest::__private::Vec::new),
        Err(error) => {
            let error = error.into_compile_error();
            return quote!(fn main() {} #error);
        }
    };
    let name =
        |name: Option<String>| name.map_or(quote!(::core::module_path!()), |name| quote!(#name));
    let (package, binary) = (name(env::var("CARGO_PKG_NAME").ok()), name(target_name()));
    // Importing our `test` from inside a macro makes each plain `#[test]` a compile error, so none
    // is dropped. rustc refuses that import beside the user's own `#[macro_use]`, so we look for
    // theirs first. If we guess wrongly either way, the crate fails to compile.
    let guard = if calling_file().is_some_and(|source| adopts(&source)) {
        let probe = format_ident!("{ADOPTION_PROBE}");
        quote!(const _: () = { #[test] fn #probe() {} let _ = #probe; };)
    } else {
        quote!(
            #[allow(unused_imports)]
            #[macro_use(test)]
            extern crate gputest as _;
        )
    };
    let foreign = crate_root().map(|root| foreign::guards(&root));
    let serial = serial_names();
    let tripwire = libtest_tripwire("main");
    quote! {
        #guard
        #foreign
        #tripwire
        fn main() -> ::gputest::__private::ExitCode {
            ::gputest::__private::main(#package, #binary, #generate, #serial)
        }
    }
}

/// The tests with `#[serial]` and those without. Finding them takes a parse of every file, so it is
/// done only where the package or its workspace has serial_test.
fn serial_names() -> TokenStream {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let mut locks = package.ancestors().map(|folder| folder.join("Cargo.lock"));
    let mut files = locks
        .find(|lock| lock.is_file())
        .into_iter()
        .chain([package.join("Cargo.toml")]);
    let has_crate =
        files.any(|file| fs::read_to_string(file).is_ok_and(|text| text.contains("serial_test")));
    match crate_root().filter(|_| has_crate) {
        Some(root) => {
            let Serial { marked, unmarked } = gputest_scan::serial_tests(&root);
            quote!(::core::option::Option::Some([&[#(#marked),*], &[#(#unmarked),*]]))
        }
        None => quote!(::core::option::Option::None),
    }
}

/// A failing libtest test. Rust keeps it only in a target that lacks `harness = false`, where
/// libtest would otherwise pass without running any of our tests.
pub fn libtest_tripwire(name: &str) -> TokenStream {
    let name = format_ident!("{name}_needs_harness_false");
    quote!(#[::core::prelude::v1::test] fn #name() { ::gputest::__private::under_libtest() })
}

fn generator(arguments: TokenStream) -> syn::Result<Option<syn::ExprPath>> {
    let (mut keys, mut path) = (Keys::new("argument", &[&["tests"]]), None);
    let parser = syn::meta::parser(|meta| {
        keys.take(&meta)?;
        let value = meta.value().and_then(|value| value.parse());
        path = Some(value.map_err(|_| {
            meta.error("name a function that returns the tests: `tests = generate`")
        })?);
        Ok(())
    });
    parser.parse2(arguments)?;
    Ok(path)
}

/// The crate's root file. `main!()` may be called from another file by a macro, so rustc's own
/// argument comes first. An editor that expands the macro has no such argument.
fn crate_root() -> Option<PathBuf> {
    let is_source =
        |path: &PathBuf| path.extension().is_some_and(|end| end == "rs") && path.is_file();
    let argument = env::args_os().skip(1).map(PathBuf::from).find(is_source);
    argument.or_else(|| Span::call_site().unwrap().local_file())
}

fn calling_file() -> Option<String> {
    fs::read_to_string(Span::call_site().unwrap().local_file()?).ok()
}

/// Whether `source` has `#[macro_use] extern crate gputest` at its top level.
fn adopts(source: &str) -> bool {
    if !source.contains("macro_use") {
        return false;
    }
    let tokens: Vec<TokenTree> = source
        .parse::<TokenStream>()
        .into_iter()
        .flatten()
        .collect();
    let is =
        |token: &TokenTree, word: &str| matches!(token, TokenTree::Ident(ident) if ident == word);
    let imports_test = |token: &TokenTree| {
        let TokenTree::Group(attribute) = token else {
            return false;
        };
        let text = attribute.stream().to_string();
        let words: Vec<&str> = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        matches!(words[..], ["macro_use"] | ["cfg_attr", .., "macro_use", ""])
            || words[0] == "macro_use" && words.contains(&"test")
    };
    tokens.windows(3).enumerate().any(|(index, item)| {
        let in_head = |token: &&TokenTree| match token {
            TokenTree::Group(group) => group.delimiter() != proc_macro2::Delimiter::Brace,
            TokenTree::Punct(punct) => punct.as_char() == '#',
            other => is(other, "pub"),
        };
        is(&item[0], "extern")
            && is(&item[1], "crate")
            && is(&item[2], "gputest")
            && tokens[..index]
                .iter()
                .rev()
                .take_while(in_head)
                .any(imports_test)
    })
}

/// The Cargo target's name. For a test or a bench, Cargo tells only the crate's, which has no hyphens.
fn target_name() -> Option<String> {
    env::var("CARGO_BIN_NAME").ok().or_else(|| {
        let crate_name = env::var("CARGO_CRATE_NAME").ok()?;
        Some(declared_target(&crate_name).unwrap_or(crate_name))
    })
}

/// A test or a bench with `harness = false` is always declared in the manifest.
fn declared_target(crate_name: &str) -> Option<String> {
    // Cargo sets this for tests and benches, and not for a library that may share their crate name.
    env::var_os("CARGO_TARGET_TMPDIR")?;
    let manifest = Path::new(&env::var_os("CARGO_MANIFEST_DIR")?).join("Cargo.toml");
    let manifest: toml::Table = fs::read_to_string(manifest).ok()?.parse().ok()?;
    let targets = ["test", "bench"]
        .into_iter()
        .filter_map(|kind| manifest.get(kind)?.as_array())
        .flatten();
    let mut names = targets.filter_map(|target| target.get("name")?.as_str());
    names
        .find(|name| name.replace('-', "_") == crate_name)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::adopts;

    #[test]
    fn finds_the_line_that_adopts() {
        assert!(adopts("#[macro_use] extern crate gputest;"));
        assert!(adopts(
            "//! Docs.\n#[macro_use]\n#[cfg(test)]\npub extern crate gputest as g;"
        ));
        assert!(adopts("#[macro_use(test, skip)] extern crate gputest;"));
        assert!(adopts("#[cfg_attr(test, macro_use)] extern crate gputest;"));
    }

    #[test]
    fn is_not_misled_by_lookalikes() {
        assert!(!adopts("// #[macro_use] extern crate gputest;"));
        assert!(!adopts(
            "const LINE: &str = \"#[macro_use] extern crate gputest;\";"
        ));
        assert!(!adopts(
            "#[macro_use] extern crate log; extern crate gputest;"
        ));
        assert!(!adopts("#[macro_use] mod macros {} extern crate gputest;"));
        assert!(!adopts("#[macro_use(skip)] extern crate gputest;"));
    }
}
