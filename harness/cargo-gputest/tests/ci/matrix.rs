//! `matrix` on a machine with no GPU.

use crate::folder::{Ended, Folder, TOOL};
use crate::project::{self, with_cargo};

#[test]
fn prints_jobs_and_refuses_what_would_make_none() {
    let folder = Folder::new();
    project::write(&folder, "planned");
    let matrix = |line: &str| {
        Ended::of(
            with_cargo(&mut folder.command(TOOL))
                .current_dir(folder.path("planned"))
                .arg("matrix")
                .args(line.split(' ')),
        )
    };
    assert_eq!(
        matrix("--sanitize=racecheck,initcheck --shards 9 uninit")
            .exits(0)
            .stdout,
        "{\"include\":[{\"name\":\"initcheck-1-of-1\",\"tool\":\"initcheck\",\"sanitize\":\"initcheck\",\"shard\":\"1/1\",\"tests\":1}]}\n"
    );
    folder.write("planned/none.json", r#"{"version": 1, "results": []}"#);
    for (line, complaint) in [
        ("--no-native host", "every selected test would be skipped"),
        ("mistyped", "match"),
        ("--sanitize=auto", "the jobs run on others"),
        ("--shard 1/2", "use --shards N"),
        ("--shards 0", "--shards"),
        ("--budget 5m", "needs an earlier run's durations"),
        (
            "--budget 5m --shard-durations none.json",
            "none.json has no durations under memcheck",
        ),
        ("--github-output", "GITHUB_OUTPUT is not set"),
    ] {
        assert_eq!(matrix(line).exits(2).says(complaint).stdout, "");
    }
}
