//! Reports the tests with another crate's attribute, which Rust would drop without a warning.

use gputest_scan::{ForeignTest, Risk, Scan};
use proc_macro2::TokenStream;
use quote::quote;
use std::path::Path;

const FIX: &str = "Mark it `#[test]` instead; an async test also needs its executor's `main` attribute \
                   below that, such as `#[tokio::main]`. Or move it to a target that uses libtest";

/// A compile error for each test that is sure to be lost, and a check at run time for each that may be.
pub fn guards(root: &Path) -> TokenStream {
    let mut tests = Scan::of(root).tests;
    // A function with several `#[test_case]` attributes needs only one error.
    tests.dedup();
    tests.iter().map(guard).collect()
}

fn guard(test: &ForeignTest) -> TokenStream {
    let ForeignTest {
        module,
        name,
        attribute,
        ..
    } = test;
    let (path, file) = (test.path(), test.file.display().to_string());
    let message = match test.risk {
        Risk::Lost => format!(
            "the test `{path}` in {file} would never run, because `#[{attribute}]` makes a test \
             that only libtest can see. {FIX}"
        ),
        Risk::LostIfExpanded => format!(
            "`{path}` in {file} has `#[{attribute}]` inside a macro, and only libtest can see such \
             a test. {FIX}. If the macro leaves the test out of this build, put the same \
             `#[cfg(…)]` on the macro's call"
        ),
        Risk::Unknown => format!(
            "`{path}` in {file} has `#[{attribute}]`, but no test of that name was registered. The \
             attribute probably makes a test that only libtest can see. {FIX}"
        ),
    };
    let check = match test.risk {
        Risk::Lost => quote!(::gputest::__private::compile_error!(#message);),
        Risk::LostIfExpanded | Risk::Unknown => quote! {
            ::gputest::__private::inventory::submit! {
                ::gputest::__private::ExpectedTest { module: #module, name: #name, file: #file, message: #message }
            }
        },
    };
    let conditions = test
        .conditions
        .iter()
        .filter_map(|text| text.parse::<TokenStream>().ok());
    // The conditions are copied from modules that may allow this lint themselves.
    quote! {
        #[allow(unexpected_cfgs)]
        const _: () = { #(#[cfg(#conditions)])* const _: () = { #check }; };
    }
}
