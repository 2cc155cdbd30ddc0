//! The log parser, on real logs of three sanitizer versions and on damaged copies of them.

use gputest_runner::model::Kind;
use gputest_runner::sanitizer::log::Reading;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

fn recordings() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings")
}

fn log(name: &str) -> Vec<u8> {
    fs::read(recordings().join(name).with_extension("log")).unwrap()
}

fn read(bytes: &[u8]) -> Reading {
    Reading::of(bytes).unwrap()
}

/// Every recording that is small enough to read many times.
fn all() -> Vec<Vec<u8>> {
    let folders = fs::read_dir(recordings())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let mut paths: Vec<_> = folders
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
        .into_iter()
        .map(|path| fs::read(path).unwrap())
        .filter(|bytes| bytes.len() < 10_000)
        .collect()
}

#[test]
fn each_bug_is_one_finding_at_the_users_line() {
    use Kind::*;
    let in_every_version = [
        (
            "initcheck-uninit",
            Uninitialized,
            Some("read_at"),
            Some(6),
            1,
        ),
        ("memcheck-bad_launch", ApiError, None, Some(27), 1),
        ("memcheck-leak-strict", Leak, None, Some(20), 1),
        (
            "memcheck-oob_nested",
            OutOfBounds,
            Some("demo::nested<int>"),
            Some(45),
            1,
        ),
        (
            "memcheck-oob_write",
            OutOfBounds,
            Some("write_at"),
            Some(5),
            1,
        ),
        ("racecheck-race", Race, Some("race"), Some(13), 512),
        (
            "synccheck-bad_mask",
            Barrier,
            Some("bad_mask"),
            Some(24),
            17,
        ),
    ];
    let in_one = [
        (
            "initcheck-pool_uninit",
            Uninitialized,
            Some("read_at"),
            Some(6),
            1,
        ),
        ("memcheck-assert", DeviceAssert, None, None, 1),
        ("memcheck-heap_leak-strict", Leak, None, None, 1),
        (
            "memcheck-misaligned",
            Misaligned,
            Some("misaligned"),
            Some(8),
            1,
        ),
        (
            "memcheck-oob_neighbour-strict",
            OutOfBounds,
            Some("write_at"),
            Some(5),
            1,
        ),
        (
            "memcheck-oob_nested-fullpaths",
            OutOfBounds,
            Some("demo::nested<int>"),
            Some(45),
            1,
        ),
        (
            "memcheck-pool_cross_stream-strict",
            StreamOrder,
            Some("write_at"),
            Some(5),
            1,
        ),
        (
            "memcheck-use_after_free",
            OutOfBounds,
            Some("write_at"),
            Some(5),
            1,
        ),
        (
            "racecheck-warp_race",
            Race,
            Some("warp_race"),
            Some(18),
            128,
        ),
    ];
    let cases = ["2025.2", "2025.3", "2026.4"]
        .into_iter()
        .flat_map(|version| in_every_version.map(|case| (version, case)));
    for (version, (name, kind, kernel, line, count)) in
        cases.chain(in_one.map(|case| ("2025.3", case)))
    {
        let reading = read(&log(&format!("{version}/{name}")));
        let found: Vec<_> = reading
            .findings
            .iter()
            .map(|it| (it.kind, it.kernel.as_deref(), it.line, it.count))
            .collect();
        assert_eq!(
            (found, reading.problems),
            (vec![(kind, kernel, line, count)], vec![]),
            "{version}/{name}"
        );
    }
}

#[test]
fn a_record_may_hold_blank_lines_and_two_backtraces() {
    let reading = read(&log("2025.3/memcheck-use_before_alloc-fullpaths"));
    let found: Vec<_> = reading
        .findings
        .iter()
        .map(|finding| (finding.kind, finding.line))
        .collect();
    assert_eq!(
        found,
        [(Kind::StreamOrder, Some(39)), (Kind::StreamOrder, Some(8))]
    );
}

#[test]
fn names_that_the_tool_has_mixed_up_are_not_shown() {
    let sound = String::from_utf8(log("2025.3/memcheck-use_before_alloc-fullpaths")).unwrap();
    let reading = read(
        sound
            .replacen("Host Frame: ", "Host Frame: /a/program in ", 1)
            .as_bytes(),
    );
    let found: Vec<_> = reading
        .findings
        .iter()
        .map(|it| (it.kind, it.kernel.as_deref(), it.line))
        .collect();
    assert_eq!(found, [(Kind::StreamOrder, None, None); 2]);
}

#[test]
fn the_newest_wording_of_a_stream_race_is_no_overflow() {
    let reading = read(&log("2026.4/memcheck-cross_stream-fullpaths"));
    assert_eq!(
        reading
            .findings
            .iter()
            .map(|finding| finding.kind)
            .collect::<Vec<_>>(),
        [Kind::StreamOrder]
    );
}

#[test]
fn a_run_that_was_not_checked_to_its_end_is_not_clean() {
    for name in [
        "memcheck-segv",
        "memcheck-exit3",
        "memcheck-nothing",
        "memcheck-no_device",
        "racecheck-cdp",
        "synccheck-cdp",
    ] {
        let reading = read(&log(&format!("2025.3/{name}")));
        assert!(
            reading.findings.is_empty() && !reading.problems.is_empty(),
            "{name}: {reading:?}"
        );
    }
    assert!(!read(b"").is_clean());
}

#[test]
fn a_clean_log_is_clean_until_any_of_it_is_cut() {
    for name in [
        "memcheck-clean-strict",
        "racecheck-clean",
        "initcheck-clean",
    ] {
        let whole = log(&format!("2025.3/{name}"));
        let text = whole.trim_ascii_end();
        assert!(read(&whole).is_clean() && read(text).is_clean(), "{name}");
        for end in 0..text.len() {
            assert!(!read(&text[..end]).is_clean(), "{name} cut at {end}");
        }
    }
}

/// Hands out its bytes `size` at a time.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        let size = self.1.min(into.len());
        self.0.read(&mut into[..size])
    }
}

fn unclean() -> impl Strategy<Value = Vec<u8>> {
    select(
        all()
            .into_iter()
            .filter(|log| !read(log).findings.is_empty())
            .collect::<Vec<_>>(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn the_size_of_the_pieces_does_not_matter(log in select(all()), size in 1..300usize) {
        prop_assert_eq!(Reading::of(Trickle(&log, size)).unwrap(), read(&log));
    }

    #[test]
    fn a_ci_log_reads_the_same(log in select(all()), stamp: bool, colour: bool, crlf: bool, chatter: bool, comma in select(vec![",", ".", "\u{202f}", ""])) {
        let text = String::from_utf8(log.clone()).unwrap().replace(",024 ", &format!("{comma}024 "));
        let dress = |line: &str| {
            let line = if colour { format!("\x1b[31m{line}\x1b[0m") } else { line.into() };
            let before = if chatter { "========= 3 passed =========\nstep 4\n" } else { "" };
            format!("{before}{}{line}{}\n", if stamp { "2027-01-02T03:04:05.678Z " } else { "" }, if crlf { "\r" } else { "" })
        };
        prop_assert_eq!(read(text.lines().map(dress).collect::<String>().as_bytes()), read(&log));
    }

    #[test]
    fn no_damaged_log_reads_as_clean(mut log in unclean(), from: Index, length in 0..4000usize, junk: Vec<u8>) {
        let from = from.index(log.len());
        log.splice(from..log.len().min(from + length), junk);
        prop_assert!(!read(&log).is_clean());
    }

    #[test]
    fn any_text_after_the_prefix_is_not_clean(lines in prop::collection::vec("[ -~é]{0,12}( at | in |:|\\[|\\(|0x| bytes|Leaked |Race reported| access at |Host Frame:){0,4}[!-<é]{1,12}", 1..8)) {
        let log: String = lines.iter().map(|line| format!("========= {line}\n")).collect();
        let log = format!("========= COMPUTE-SANITIZER\n{log}========= ERROR SUMMARY: 0 errors\n");
        prop_assert!(!read(log.as_bytes()).is_clean());
    }
}
