//! Reading what libtest prints on one thread without capture: `test NAME ... `, the test's own
//! output, then `ok` or `FAILED`, and at the end its counts.

/// libtest's announcement of a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Announcement<'t> {
    pub before: &'t str,
    pub should_panic: bool,
    pub after: &'t str,
}

/// Finds where libtest begins the test `name`.
pub fn announcement<'t>(text: &'t str, name: &str) -> Option<Announcement<'t>> {
    [("", false), (" - should panic", true)]
        .into_iter()
        .find_map(|(mode, should_panic)| {
            let (before, after) = text.rsplit_once(&format!("test {name}{mode} ... "))?;
            Some(Announcement {
                before,
                should_panic,
                after,
            })
        })
}

/// Whether a test passed, by what was printed between its end and the next announcement. Its own
/// unfinished line comes out there too, and a thread that it left behind may print at any point, even
/// between libtest's word and its line break. Only the word itself is never split.
pub fn has_passed(between: &str, could_have_failed: bool) -> Option<bool> {
    let is_own_line = !could_have_failed
        && between
            .strip_suffix("ok\n")
            .is_some_and(|line| !line.contains('\n'));
    if between.contains("FAILED") && !is_own_line {
        Some(false)
    } else {
        between.contains("ok").then_some(true)
    }
}

/// The same text without libtest's word, where that can be told.
pub fn without_word(between: &str) -> &str {
    ["ok\n", "FAILED\n"]
        .iter()
        .find_map(|word| between.strip_suffix(word))
        .unwrap_or(between)
}

/// The counts of libtest's last line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    pub passed: usize,
    pub failed: usize,
}

/// The counts, once they are whole, and what was printed up to libtest's word on the last test.
pub fn totals(text: &str) -> Option<(Totals, &str)> {
    let (before, rest) = text.rsplit_once("\ntest result: ")?;
    // They are written in one piece, though not with the start of their line.
    let counts = rest.split_once(" filtered out")?.0.rsplit('\n').next()?;
    let count = |what| counts.rsplit_once(what)?.0.rsplit(' ').next()?.parse().ok();
    let own = before.rsplitn(3, "\nfailures:\n").last()?;
    Some((
        Totals {
            passed: count(" passed; ")?,
            failed: count(" failed; ")?,
        },
        own,
    ))
}

/// The panic's message, or the error, in a failed test's output.
pub fn failure_message(output: &str) -> Option<String> {
    let mut lines = output
        .lines()
        .skip_while(|line| !line.contains(" panicked at ") && !line.starts_with("Error: "));
    let first = lines.next().and_then(|line| line.strip_prefix("Error: "));
    let is_trailer = |line: &&str| {
        ["stack backtrace:", "Stack backtrace:", "note: run with"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let message: Vec<_> = first
        .into_iter()
        .chain(lines.take_while(|line| !is_trailer(line)))
        .collect();
    Some(message.join("\n").trim().chars().take(4000).collect())
        .filter(|message: &String| !message.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failures_message_is_kept_whole() {
        let output = "hi\n\nthread 'a' panicked at a.rs:1:2:\nassertion failed\n  left: 1\nnote: run with `RUST_BACKTRACE=1`\n";
        assert_eq!(
            failure_message(output).unwrap(),
            "assertion failed\n  left: 1"
        );
        assert_eq!(failure_message("Error: no file\n").unwrap(), "no file");
    }

    #[test]
    fn a_name_is_not_found_in_a_longer_one() {
        let text = "FAILED\ntest ab - should panic ... ";
        assert_eq!(announcement(text, "a"), None);
        assert_eq!(
            announcement(text, "ab"),
            Some(Announcement {
                before: "FAILED\n",
                should_panic: true,
                after: ""
            })
        );
    }

    #[test]
    fn only_whole_counts_count() {
        let text = "lastok\n\nfailures:\n\nfailures:\n    ab\n\ntest result: FAILEDtick\n. 2 passed; 1 failed; 0 filtered out";
        assert_eq!(
            totals(text),
            Some((
                Totals {
                    passed: 2,
                    failed: 1
                },
                "lastok\n"
            ))
        );
        assert!((0..text.len()).all(|cut| totals(&text[..cut]).is_none()));
    }

    #[test]
    fn another_threads_line_changes_no_verdict() {
        for noise in ["poll: ok\n", "heartbeat\n", "ok"] {
            for (word, verdict) in [("FAILED", false), ("ok", true)] {
                for text in [
                    [noise, word, "\n"],
                    [word, noise, "\n"],
                    [word, "\n", noise],
                ] {
                    assert_eq!(
                        has_passed(&text.concat(), !verdict),
                        Some(verdict),
                        "{text:?}"
                    );
                }
            }
        }
        assert_eq!(has_passed("0 FAILEDok\n", false), Some(true));
    }
}
