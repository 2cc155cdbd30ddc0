use super::launches::{self, Launches};
use super::programs::Programs;
use super::symbols::Symbols;
use crate::model::Kind;
use crate::sanitizer::log::Findings;
use gputest_monitor::protocol;
use gputest_monitor::trail::Note;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

/// Where the worker with this log writes its trail.
pub fn path_beside(log: &Path) -> PathBuf {
    log.with_extension("trail")
}

/// The trail of a worker that has ended. It is read on first use, and its file is removed on drop.
pub struct Trail {
    path: PathBuf,
    contents: Option<(Launches, Programs)>,
    symbols: Symbols,
}

impl Trail {
    /// The trail of the worker with this log.
    pub fn beside(log: &Path) -> Self {
        Self {
            path: path_beside(log),
            contents: None,
            symbols: Symbols::default(),
        }
    }

    /// Completes the findings of the test in `slot`, or those of no test. `saw_every_launch` is false
    /// if they may come from a process that the monitor is not in.
    pub fn complete(
        &mut self,
        findings: &mut Findings,
        slot: Option<usize>,
        saw_every_launch: bool,
    ) {
        findings.amend_in_kernels(|record| {
            let (launches, programs) = self.contents.get_or_insert_with(|| read(&self.path));
            let suspects = launches.suspects(record, slot, saw_every_launch);
            if record.finding.kind == Kind::Race {
                launches::place_race(record, &suspects, &mut self.symbols);
            }
            let folder = self.path.parent().unwrap_or(Path::new("."));
            programs.show_source(&mut record.finding, &suspects.launches, folder);
        });
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// A worker that was killed may have left half a note, which ends the reading.
fn read(path: &Path) -> (Launches, Programs) {
    let (mut launches, mut programs) = <(Launches, Programs)>::default();
    if let Ok(mut file) = File::open(path).map(BufReader::new) {
        while let Ok(note) = protocol::receive(&mut file) {
            match note {
                Note::Created(program, files) => programs.created(program, files),
                Note::Compiled(program, compilation) => programs.compiled(program, compilation),
                Note::Loaded(image) => programs.loaded(image),
                Note::Launched(launch) => launches.add(launch, programs.count()),
            }
        }
    }
    (launches, programs)
}
