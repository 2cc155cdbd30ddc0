//! The HTML page: fixed markup, style and script around the results as JSON. The script puts every
//! string into a text node, so nothing that a test wrote is ever parsed as HTML.

use super::issue::Issue;
use super::job::job_label;
use super::summary::{self, Tally};
use gputest_runner::Exit;
use gputest_runner::junit::printable;
use gputest_runner::model::{Finding, Location, Pass, Profile, Results, Status, TestResult};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, Write};

const MARKUP: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPTS: [&str; 6] = [
    include_str!("page/model.js"),
    include_str!("page/overview.js"),
    include_str!("page/findings.js"),
    include_str!("page/grid.js"),
    include_str!("page/durations.js"),
    include_str!("page/timeline.js"),
];

/// A result as an array, which keeps a page of 100,000 small: test, pass, status, microseconds,
/// start in microseconds, job, worker, reason, and the rest where there is any.
#[derive(Serialize)]
struct Cell<'a>(
    usize,
    usize,
    usize,
    u64,
    u64,
    usize,
    u32,
    usize,
    Option<Rest<'a>>,
);

#[derive(Serialize)]
struct Rest<'a> {
    known: bool,
    findings: &'a [Finding],
    notes: &'a [String],
    output: String,
    location: &'a Option<Location>,
    rerun: &'a Option<String>,
    profile: &'a Option<Profile>,
}

impl<'a> Rest<'a> {
    fn of(result: &'a TestResult) -> Option<Self> {
        let TestResult {
            known,
            findings,
            notes,
            output,
            location,
            rerun,
            profile,
            ..
        } = result;
        let plain =
            findings.is_empty() && notes.is_empty() && output.is_empty() && profile.is_none();
        let rest = || Self {
            known: *known,
            findings,
            notes,
            output: printable(output),
            location,
            rerun,
            profile,
        };
        (!plain || result.status.is_failure()).then(rest)
    }
}

/// Values that many cells share, each stored once.
struct Numbered<T> {
    values: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T: Copy + Eq + Hash> Numbered<T> {
    fn new() -> Self {
        Self {
            values: Vec::new(),
            numbers: HashMap::new(),
        }
    }

    fn number(&mut self, value: T) -> usize {
        *self.numbers.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }
}

/// Writes the page.
pub fn write(results: &Results, issues: &[Issue<'_>], out: &mut dyn Write) -> io::Result<()> {
    let mut passes: Vec<Pass> = results.results.iter().map(|result| result.tool).collect();
    passes.sort_unstable();
    passes.dedup();
    let (mut binaries, mut tests, mut reasons) =
        (Numbered::new(), Numbered::new(), Numbered::new());
    let micros = |seconds: f64| (seconds * 1e6) as u64;
    let cells = results.results.iter().map(|result| {
        Cell(
            tests.number((
                binaries.number((&*result.package, &*result.binary)),
                &*result.test,
            )),
            passes.partition_point(|pass| *pass < result.tool),
            Status::ALL.partition_point(|status| *status < result.status),
            micros(result.seconds),
            micros(result.started),
            result.job,
            result.worker.unwrap_or(0),
            reasons.number(result.reason.as_deref()),
            Rest::of(result),
        )
    });
    let cells: Vec<Cell<'_>> = cells.collect();
    let names = json!({
        "passes": passes,
        "statuses": Status::ALL,
        "binaries": binaries.values.into_iter().map(summary::binary_name).collect::<Vec<_>>(),
        "reasons": reasons.values,
    });
    let data = serde_json::to_string(&(overview(results, issues), names, tests.values, cells))?;
    // Only a `<` can end a script element, and in JSON it occurs only inside strings.
    let data = data.replace('<', "\\u003c");
    write!(out, "{}", MARKUP.replace("/* style */", STYLE))?;
    writeln!(
        out,
        "<script id=\"data\" type=\"application/json\">{data}</script>"
    )?;
    writeln!(
        out,
        "<script type=\"module\">\n{}</script>",
        SCRIPTS.concat()
    )
}

fn overview(results: &Results, issues: &[Issue<'_>]) -> Value {
    let issue = |issue: &Issue<'_>| {
        let cells: Vec<usize> = issue.failed.iter().map(|(index, _)| *index).collect();
        let finding = issue
            .first
            .findings
            .iter()
            .position(|finding| Some(finding) == issue.finding);
        json!({"cells": cells, "finding": finding, "known": issue.known})
    };
    let tables = summary::tables(results).map(|table| {
        let rows = table
            .rows
            .iter()
            .map(|(name, tally)| json!({"name": name, "tally": tally, "cells": tally.cells()}));
        json!({"by": table.by, "rows": rows.collect::<Value>()})
    });
    let mut overview = json!({
        "ok": results.exit() == Exit::Success,
        "seconds": results.run.seconds,
        "build": results.run.build,
        "shard": results.run.shard,
        "jobs": results.jobs.iter().map(job_label).collect::<Value>(),
        "machines": summary::machines(results),
        "problems": results.problems,
        "notes": summary::notes(results),
        "headings": Tally::HEADINGS,
        "tables": tables,
    });
    overview["issues"] = issues.iter().map(issue).collect();
    overview
}
