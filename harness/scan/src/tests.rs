use crate::Scan;
use std::fs;

/// Scans `files`, of which the first is the root. Gives a line for each test, with no spaces in its conditions.
fn scan(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let scan = Scan::of(&folder.path().join(files[0].0));
    assert!(
        files
            .iter()
            .all(|(path, _)| scan.includes(&folder.path().join(path)))
    );
    let line = |test: &crate::ForeignTest| {
        let conditions = test.conditions.join("&").replace(' ', "");
        format!("{} {:?} {conditions}", test.path(), test.risk)
            .trim_end()
            .to_owned()
    };
    scan.tests.iter().map(line).collect()
}

fn scan_root(text: &str) -> Vec<String> {
    scan(&[("lib.rs", text)])
}

#[test]
fn attributes_are_classified() {
    for (attributes, expected) in [
        ("#[test]", None),
        ("#[gputest::test]", None),
        ("#[gpu_test(host)]", None),
        ("#[cfg_attr(test, ignore)]", None),
        ("#[wasm_bindgen_test]", None),
        ("#[template] #[rstest]", None),
        ("#[tokio::test(flavor = \"multi_thread\")]", Some("a Lost")),
        ("#[::core::prelude::v1::test]", Some("a Lost")),
        ("#[test_log::test]", Some("a Lost")),
        ("#[test_case(1)]", Some("a Lost")),
        ("#[test_case::test_matrix([1])]", Some("a Lost")),
        ("#[test_log::test(gputest::test)]", Some("a Unknown")),
        ("#[test_log::test] #[test]", Some("a Unknown")),
        ("#[rstest]", Some("a Unknown")),
        ("#[other::property_test]", Some("a Unknown")),
    ] {
        let found = scan_root(&format!(
            "{attributes} pub(crate) async fn a() {{}} fn b() {{}}"
        ));
        assert_eq!(found, Vec::from_iter(expected), "{attributes}");
    }
}

#[test]
fn imports_decide_what_an_attribute_means() {
    let text = "
        mod own { use gputest::{test, Gpu}; #[test] fn a() {} }
        mod logged { use ::test_log::{other, test}; #[test] fn a() {} mod inner { #[test] fn b() {} } }
        mod renamed { #[check] async fn a() {} use tokio::test as check; }
        mod chosen { #[cfg(log)] use test_log::test; #[test] fn a() {} }
        mod passed_on { use crate::support::test; #[test] fn a() {} }";
    assert_eq!(
        scan_root(text),
        [
            "logged::a Lost",
            "renamed::a Lost",
            "chosen::a Lost log",
            "passed_on::a Unknown"
        ]
    );
}

#[test]
fn conditions_are_tracked() {
    let text = "
        #[cfg(other)] struct Unit; #[cfg(other)] impl Unit {}
        #[cfg(a)] mod net { #![cfg(b)] #[cfg(c)] #[cfg_attr(d, ignore, tokio::test)] fn nested() {} }
        #[cfg_attr(a, cfg(b))] #[tokio::test] fn indirect() {}
        #[cfg_attr(a, tokio::test)] #[cfg_attr(b, test)] fn either() {}";
    assert_eq!(
        scan_root(text),
        [
            "net::nested Lost a&b&c&d",
            "indirect Lost any(not(all(a)),b)",
            "either Lost a&not(all(b))"
        ]
    );
}

#[test]
fn modules_are_followed_into_their_files() {
    let test = "#[tokio::test] fn t() {}";
    let root = "mod a; mod plain; mod missing; mod broken; mod r#in { mod c; }
        #[cfg_attr(unix, path = \"unix.rs\")] mod os;
        #[path = \"unix.rs\"] mod again;
        #[cfg(any())] #[path = \"lib.rs\"] mod cycle;
        mod part { use tokio::test; include!(\"part.in\"); }";
    let files = [
        ("lib.rs", root),
        ("a.rs", "\u{feff}#![cfg(x)] mod b;"),
        ("a/b/mod.rs", test),
        ("plain.rs", "#[test] fn t() {}"),
        ("broken.rs", "#[tokio::test] fn t( {"),
        ("in/c.rs", test),
        ("unix.rs", test),
        ("os.rs", test),
        ("part.in", "#[test] fn t() {}"),
    ];
    assert_eq!(
        scan(&files),
        [
            "a::b::t Lost x",
            "r#in::c::t Lost",
            "os::t Lost unix",
            "os::t Lost not(all(unix))",
            "again::t Lost",
            "part::t Lost"
        ]
    );
}

#[test]
fn tests_are_found_in_the_arguments_of_macros() {
    let text = "
        proptest! { #![proptest_config(few())] #[test] fn plain(a in 0..1) {} #[tokio::test] fn lost(a in 0..1) {} }
        cfg_if! { if #[cfg(a)] {} else if #[cfg(b)] { #[tokio::test] fn second() {} } else { #[rstest] fn last() {} } }
        cfg_select! { a => {} _ => { #[tokio::test] fn otherwise() {} } }
        choose! { if fast {} else { #[tokio::test] fn unconditional() {} } }
        macro_rules! helped { ($vis:vis, $item:item) => { #[cfg(a)] $vis fn helper() {} $item } }
        helped!(pub, #[tokio::test] fn unwrapped() {});
        fn generator() { quote! { #[tokio::test] fn written() {} } }";
    assert_eq!(
        scan_root(text),
        [
            "lost LostIfExpanded",
            "second LostIfExpanded not(all(a))&b",
            "last Unknown not(all(a))&not(all(b))",
            "otherwise LostIfExpanded not(all(a))",
            "unconditional LostIfExpanded",
            "unwrapped LostIfExpanded"
        ]
    );
}

#[test]
fn the_crates_own_macros_count_where_they_are_called() {
    let root = "
        #[macro_use] mod wrappers;
        macro_rules! make { ($name:ident) => { #[cfg(a)] #[tokio::test] $(#[$more])* async fn $name() {} } }
        macro_rules! make_all { ($($name:ident)*) => { $(make!($name);)* make_all!(); } }
        macro_rules! never_called { () => { #[tokio::test] async fn a() {} } }
        mod calls;
        with_net! { mod net; }";
    let files = [
        ("lib.rs", root),
        (
            "wrappers.rs",
            "macro_rules! with_net { ($($item:item)*) => { $(#[cfg(net)] $item)* } }",
        ),
        ("calls.rs", "#[cfg(b)] make_all!(x y);"),
        ("net.rs", "#[tokio::test] async fn t() {}"),
    ];
    assert_eq!(
        scan(&files),
        [
            "net::t LostIfExpanded any(all(net))",
            "calls::make_all! LostIfExpanded b&a"
        ]
    );
}
