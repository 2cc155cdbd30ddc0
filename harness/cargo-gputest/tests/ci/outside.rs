//! The reports before outside judges: the published schemas and a browser.

use crate::folder::{Ended, Folder};
use crate::sample;

fn tools() -> String {
    std::env::var("REPORT_TOOLS").expect("run .ci/reports, which sets REPORT_TOOLS")
}

#[test]
#[ignore = "needs the schemas: run .ci/reports"]
fn junit_and_sarif_fit_their_schemas() {
    let folder = Folder::new();
    for jobs in [
        sample::jobs(9),
        sample::red_jobs(9),
        vec![sample::marked_up()],
    ] {
        folder
            .merge(&jobs, &["--junit", "junit.xml", "--sarif", "sarif.json"])
            .says("test result");
        let (xsd, schema) = (
            format!("{}/junit.xsd", tools()),
            format!("{}/sarif.json", tools()),
        );
        Ended::of(
            folder
                .command("xmllint")
                .args(["--noout", "--schema", &xsd, "junit.xml"]),
        )
        .exits(0);
        // One of the schema's own patterns is no regular expression in JavaScript's strict dialect.
        let flags = [
            "--regex-variant=python",
            "--schemafile",
            &schema,
            "sarif.json",
        ];
        Ended::of(folder.command("check-jsonschema").args(flags)).exits(0);
    }
}

#[test]
#[ignore = "needs chromium: run .ci/reports"]
fn the_page_works_in_a_browser() {
    let folder = Folder::new();
    for (name, jobs) in [
        ("green", sample::jobs(9)),
        ("red", sample::red_jobs(120)),
        ("markup", vec![sample::marked_up()]),
        ("large", sample::red_jobs(20_000)),
    ] {
        folder
            .merge(&jobs, &["--html", &format!("{name}.html")])
            .says("test result");
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ci/page.mjs");
    let ended = Ended::of(folder.command("node").arg(script).arg(tools())).exits(0);
    print!("{}", ended.stdout);
}
