//! A quick look at a file's text. The scan runs in every build of a test target, and most files
//! declare no module and name no other crate's test attribute, so they need not be parsed.

use crate::attribute::is_test_word;

/// Whether the file may have a foreign test or lead to another file. It may be wrong only towards yes.
pub fn may_matter(text: &str) -> bool {
    let declares_module = text.match_indices("mod").any(|(at, _)| {
        let (before, word, after) = word_around(text, at);
        let after_name = after
            .trim_start_matches(|c| is_word_part(c) || c == '#')
            .trim_start();
        word == "mod" && !is_in_comment(before) && !after_name.starts_with('{')
    });
    let stems = ["test", "quickcheck", "parameterized"];
    let mut places = stems.into_iter().flat_map(|stem| text.match_indices(stem));
    declares_module
        || text.contains("include!")
        || places.any(|(at, _)| may_name_attribute(text, at))
}

/// Whether the word at `at` may be another crate's test attribute, or an import of one.
fn may_name_attribute(text: &str, at: usize) -> bool {
    let (before, word, after) = word_around(text, at);
    if word == "gpu_test" || !is_test_word(word) {
        return false;
    }
    let is_ours = word == "test" && (before.ends_with("#[") || before.ends_with("[gputest::"));
    let previous = before.trim_end();
    // A word at the start of a line may follow a comment, which hides the token before it.
    let starts_line = before[previous.len()..].contains('\n');
    let may_start_here =
        starts_line || previous.ends_with(['[', ':', ',', '{', '/']) || previous.ends_with("as");
    let may_end_here =
        after.starts_with([']', '(', ')', ',', ';', '}', '/']) || after.starts_with("as");
    !is_ours && may_start_here && may_end_here
}

/// Splits `text` around the word that has the byte `at`, and trims the start of what follows it.
fn word_around(text: &str, at: usize) -> (&str, &str, &str) {
    let before = text[..at].trim_end_matches(is_word_part);
    let after = text[at..].trim_start_matches(is_word_part);
    (
        before,
        &text[before.len()..text.len() - after.len()],
        after.trim_start(),
    )
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether the line that `before` ends in starts with `//`.
fn is_in_comment(before: &str) -> bool {
    before
        .rsplit('\n')
        .next()
        .is_some_and(|line| line.trim_start().starts_with("//"))
}

#[cfg(test)]
mod tests {
    use super::may_matter;

    #[test]
    fn passes_over_files_with_only_our_tests() {
        for text in [
            "#[cfg(test)] mod tests { #[test] fn a_test() { model(mode) } }",
            "use gputest::gpu_test; #[gpu_test(host)] fn a() {} #[gputest::test] fn b() {}",
            "/// This test adds mod 7.\nfn latest() {}",
        ] {
            assert!(!may_matter(text), "{text}");
        }
    }

    #[test]
    fn keeps_files_with_modules_or_other_attributes() {
        for text in [
            "pub mod r#async ;",
            "include!(\"a.rs\");",
            "#[tokio :: test]",
            "#[rstest]",
            "#[cfg_attr(unix,\n    quickcheck\n)]",
            "use a::{b, test};",
            "use a::{\n    // For logging\n    test,\n};",
            "use a::b as test;",
            "use tokio::test as check;",
        ] {
            assert!(may_matter(text), "{text}");
        }
    }
}
