//! Compares what a run reported with what its tests' names call for.

use super::cases::{Case, Demand, Outer};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// What one run left behind.
pub struct Run {
    pub seconds: f64,
    pub timed_out: bool,
    pub code: Option<i32>,
    pub output: String,
    /// The results file, if a whole one was written.
    pub results: Option<Value>,
    pub killed_the_tool: bool,
}

impl Run {
    /// The wall time that the results file gives.
    pub fn reported_seconds(&self) -> Option<f64> {
        let seconds = self.results.as_ref()?["seconds"].as_f64();
        seconds.filter(|&seconds| seconds > 0.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Passes,
    /// It fails, with findings of this kind and no other.
    Finding(&'static str),
    /// It is held to blame with no finding, as `failed`, `crashed` or `error`.
    Blamed,
}

impl Verdict {
    fn of(test: &str, pass: &str) -> Self {
        match pass {
            // Natively it has passed by the time that its process aborts, which fails the run.
            "memcheck" if test.ends_with("_aborts_at_exit") => Self::Blamed,
            "memcheck" if test.ends_with("_leaks") => Self::Finding("leak"),
            "memcheck" if test.ends_with("_overflows") || test.ends_with("_uses_freed_memory") => {
                Self::Finding("out_of_bounds")
            }
            "racecheck" if test.ends_with("_races") => Self::Finding("race"),
            _ => Self::Passes,
        }
    }

    /// How `result` differs from this verdict, if it does.
    fn mismatch(self, result: &Value) -> Option<String> {
        let status = text(&result["status"]);
        let kinds =
            BTreeSet::from_iter(items(&result["findings"]).map(|found| text(&found["kind"])));
        let (is_right, wanted) = match self {
            Self::Passes => (status == "passed" && kinds.is_empty(), "pass".into()),
            Self::Finding(kind) => (
                status == "failed" && kinds == BTreeSet::from([kind]),
                format!("fail with {kind} alone"),
            ),
            Self::Blamed => (
                matches!(status, "failed" | "crashed" | "error") && kinds.is_empty(),
                "fail with no finding".into(),
            ),
        };
        let reason = text(&result["reason"])
            .lines()
            .next()
            .unwrap_or("no reason given");
        (!is_right).then(|| {
            format!("should {wanted}, but is `{status}` with findings {kinds:?} ({reason})")
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// One sentence for each way in which `run` is wrong.
pub fn mismatches(case: &Case, run: &Run) -> Vec<String> {
    if run.timed_out {
        return vec![format!(
            "it was ended at its time limit, after {:.0} s",
            run.seconds
        )];
    }
    let exit = run.code.map_or("was killed by a signal".into(), |code| {
        format!("exited {code}")
    });
    let mut found = Vec::new();
    if case.demand == Demand::MemcheckRefused {
        if run.code != Some(2) {
            found.push(format!("it should exit 2, but {exit}"));
        }
        if !run.output.contains("memcheck") {
            found.push("its output does not name memcheck, the tool that cannot run".into());
        }
        return found;
    }
    let Some(file) = &run.results else {
        return vec![format!("it {exit} and wrote no results file")];
    };

    let (mut passes, mut guilty) = (BTreeMap::<&str, Vec<&str>>::new(), BTreeSet::new());
    for result in items(&file["results"]) {
        let test = text(&result["test"]);
        // Results under an outer sanitizer count as native, whichever tool that is.
        let pass = match text(&result["tool"]) {
            "native" if case.outer != Outer::None => case.passes[0],
            pass => pass,
        };
        passes.entry(test).or_default().push(pass);
        let verdict = Verdict::of(test, pass);
        if verdict != Verdict::Passes {
            guilty.insert(test);
        }
        found.extend(
            verdict
                .mismatch(result)
                .map(|how| format!("{test} [{pass}] {how}")),
        );
    }
    if passes.len() != case.tests {
        found.push(format!(
            "it has results for {} tests, and not for {}",
            passes.len(),
            case.tests
        ));
    }
    for (test, ran) in &passes {
        if ran.len() != case.passes.len() || !case.passes.iter().all(|pass| ran.contains(pass)) {
            found.push(format!(
                "{test} has results for {ran:?}, and not for {:?}",
                case.passes
            ));
        }
    }
    let aborts = passes.keys().any(|test| test.ends_with("_aborts_at_exit"));
    found.extend(
        items(&file["problems"])
            .filter(|problem| !(aborts && text(problem).contains("SIGABRT after its last test")))
            .map(|problem| format!("it reports a problem that no test owns: {problem}")),
    );

    // An outer sanitizer may put a code of its own in place of 101.
    let (is_right, wanted) = match (guilty.is_empty(), case.outer) {
        (true, _) => (run.code == Some(0), "0"),
        (false, Outer::AroundTheBinary) => (run.code.is_some_and(|code| code != 0), "non-zero"),
        (false, _) => (run.code == Some(101), "101"),
    };
    if !is_right {
        found.push(format!("it should exit {wanted}, but {exit}"));
    }
    if case.outer != Outer::None {
        let is_named = |test: &str| {
            run.output
                .lines()
                .any(|line| line.contains(test) && line.contains("FAILED"))
        };
        let unnamed = guilty.iter().filter(|test| !is_named(test));
        found.extend(unnamed.map(|test| format!("its output does not show {test} as FAILED")));
    }
    match case.demand {
        Demand::NarrowLeakAdvice => found.extend(leak_advice(&run.output)),
        Demand::ToolWasKilled if !run.killed_the_tool => {
            found.push("no test found a sanitizer to kill".into())
        }
        _ => {}
    }
    found
}

/// What is wrong with the report of the leak in `wrapped::a_leaks`.
fn leak_advice(output: &str) -> Vec<String> {
    let is_rule = |line: &&str| line.contains("allow-leaks-from") && line.contains('"');
    let (rules, others): (Vec<_>, Vec<_>) = output.lines().partition(is_rule);
    let mut found: Vec<_> = rules
        .iter()
        .filter(|rule| {
            let mut quoted = rule.split('"').skip(1).step_by(2);
            quoted.any(|frame| !frame.contains("a_leaks"))
        })
        .map(|rule| {
            format!(
                "it suggests a rule that covers other callers: {}",
                rule.trim()
            )
        })
        .collect();
    // The wrapper's name also shows in the excerpt of the test's source, but there it has no path.
    if !others
        .iter()
        .any(|line| line.contains("wrapped::allocation_wrapper"))
    {
        found.push("its output has no backtrace through the allocation wrapper".into());
    }
    found
}
