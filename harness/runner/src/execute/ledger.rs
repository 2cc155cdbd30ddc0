//! Following one worker's log and booking each record to its test.

use super::{Close, Context, Session};
use crate::model::Kind;
use crate::os;
use crate::sanitizer::log::{Entry, Parser, Record, Source};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// A test is flooding once its first record is this old and it has this many. Stopping it costs its
/// worker's other tests their leak check, so a modest number gets longer to end by itself.
const FLOODS: [(Duration, u64); 2] = [(Duration::from_secs(1), 256), (Duration::from_secs(2), 64)];

/// How long a log is still read after an interrupt. What is unread by then passes nobody.
const LAST_READING: Duration = Duration::from_secs(1);

/// Calls under which memcheck reports leaks that are none: memory imported from another process's
/// pool, even once it is freed, and a second context's view of a leak that has its own record.
const FALSE_LEAKS: [&str; 3] = [
    "MemPoolImportPointer",
    "cuCtxCreate",
    "cuDevicePrimaryCtxRetain",
];

pub struct Ledger<'a> {
    pub session: Session<'a>,
    /// Whether we have seen from inside that the process never started the driver.
    pub lacks_cuda: bool,
    context: &'a Context<'a>,
    uses_gpu: bool,
    parser: Parser,
    file: Option<File>,
    buffer: Vec<u8>,
    /// What the tool could not check outside any test. It may touch them all.
    trouble: Option<String>,
    /// The first record that fails a test, and how many there have been.
    failing: Option<(Instant, u64)>,
    has_findings: bool,
    has_entries: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(context: &'a Context<'a>, worker: u32, device: usize, log: Option<PathBuf>) -> Self {
        Self {
            session: Session {
                log,
                ..Session::new(worker, device)
            },
            lacks_cuda: false,
            context,
            uses_gpu: false,
            parser: Parser::new(Source::ToolOnly),
            file: None,
            buffer: Vec::new(),
            trouble: None,
            failing: None,
            has_findings: false,
            has_entries: false,
        }
    }

    /// Counts the process among those that hold a context, for as long as the ledger lives.
    pub fn count_context(&mut self) {
        if !std::mem::replace(&mut self.uses_gpu, true) {
            self.context.gpu_processes.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Reads a piece of the log. `None` when there is nothing new.
    pub fn read(&mut self) -> Option<Vec<Entry>> {
        if self.file.is_none() {
            self.file = File::open(self.session.log.as_ref()?).ok();
            self.buffer.resize(1 << 17, 0);
        }
        let length = self
            .file
            .as_mut()?
            .read(&mut self.buffer)
            .ok()
            .filter(|length| *length > 0)?;
        Some(self.parser.feed(&self.buffer[..length]))
    }

    /// Books all that the log holds, unless that is a flood.
    pub fn catch_up(&mut self, running: Option<usize>) {
        let since = Instant::now();
        while !self.is_flooded() {
            let Some(entries) = self.read() else { break };
            self.book(entries, running);
            if self.context.interrupted().is_some() && since.elapsed() > LAST_READING {
                self.trouble.get_or_insert_with(|| {
                    "the run was interrupted before its log was read".into()
                });
                break;
            }
        }
    }

    /// The same, when the worker is at rest and no record can be half written.
    pub fn settle(&mut self, running: Option<usize>) {
        if self.session.log.is_some() {
            self.catch_up(running);
            let entries = if self.is_flooded() {
                Vec::new()
            } else {
                self.parser.pause()
            };
            self.book(entries, running);
        }
    }

    /// Books entries that were written while the test in slot `running` ran, if any.
    pub fn book(&mut self, entries: Vec<Entry>, running: Option<usize>) {
        for entry in entries {
            self.has_entries = true;
            match entry {
                Entry::Record(record) => self.book_record(*record, running),
                Entry::Trouble(why) => {
                    let place = running.map_or(&mut self.trouble, |slot| {
                        &mut self.session.ran[slot].trouble
                    });
                    place.get_or_insert(why);
                }
                Entry::Assertion(_) => {}
            }
        }
    }

    fn book_record(&mut self, record: Record, running: Option<usize>) {
        let kind = record.finding.kind;
        self.session.has_doubtful_names |= record.is_doubtful;
        if kind == Kind::ApiError && !record.is_doubtful && record.backtrace.is_workers_own() {
            // The worker reports what its own calls return.
            return;
        }
        let named = match record.is_doubtful {
            true => running.filter(|_| kind != Kind::Leak),
            false => record
                .backtrace
                .slot()
                .filter(|slot| *slot < self.session.ran.len()),
        };
        let ran = &mut self.session.ran;
        let allowed_from = ran
            .first()
            .map_or(&[][..], |first| &first.check.terms.setup.allow_leaks_from);
        let is_allowed = || {
            allowed_from
                .iter()
                .map(String::as_str)
                .chain(FALSE_LEAKS)
                .any(|part| record.backtrace.mentions(part))
        };
        if kind == Kind::Leak && is_allowed() {
            ran.get_mut(named.unwrap_or(0))
                .into_iter()
                .for_each(|owner| owner.allowed_leaks += 1);
            return;
        }
        // A leak's place in the log says nothing about its owner.
        let by_place = running.filter(|slot| {
            kind != Kind::Leak && (record.is_echo || ran[*slot].check.tolerates(&record.finding))
        });
        let owner = named.or(by_place);
        let tolerated = owner
            .or(running)
            .is_some_and(|slot| ran[slot].check.tolerates(&record.finding));
        if !tolerated && kind != Kind::Leak && running.is_some() {
            self.failing.get_or_insert((Instant::now(), 0)).1 += 1;
        }
        // An expected finding counts too: memcheck has hung in a process where it had ended several kernels.
        let is_allowed = |slot: usize| !record.is_echo && ran[slot].check.allows(kind);
        self.has_findings |= running.is_some() && !owner.is_some_and(is_allowed);
        match owner {
            Some(slot) => ran[slot].findings.add(record),
            None => {
                self.session.suspects.extend(running);
                self.session.strays.add(record);
            }
        }
    }

    /// Whether a test has had a record that calls for a new worker.
    pub fn has_findings(&self) -> bool {
        self.has_findings
    }

    pub fn is_flooded(&self) -> bool {
        self.failing.is_some_and(|(since, records)| {
            FLOODS
                .iter()
                .any(|(age, count)| records >= *count && since.elapsed() >= *age)
        })
    }

    /// A new test starts with no flood of its own.
    pub fn reset_flood(&mut self) {
        self.failing = None;
    }

    /// What the tool said that it could not do, outside any test.
    pub fn trouble(&self) -> Option<&str> {
        self.trouble.as_deref()
    }

    /// Reads the log of a process that has ended.
    pub fn read_to_end(&mut self, running: Option<usize>) {
        self.catch_up(running);
        let entries = if self.is_flooded() {
            Vec::new()
        } else {
            self.parser.finish()
        };
        self.book(entries, running);
    }

    /// Whether the process made no CUDA call. The tool alone says the same when it fails to attach.
    pub fn had_nothing_to_check(&self) -> bool {
        self.lacks_cuda && self.parser.no_cuda_call() && !self.has_entries
    }

    /// How the process ended, in words.
    pub fn describe_exit(&self, status: Option<ExitStatus>) -> String {
        // The sanitizer exits with the number of the signal that ended its target.
        let forwarded = status
            .and_then(|status| status.code())
            .filter(|code| self.parser.target_crashed() && (1..32).contains(code));
        match (
            status.and_then(os::signal_of).or(forwarded),
            status.and_then(|status| status.code()),
        ) {
            (Some(signal), _) => format!("was killed by {}", os::signal_name(signal)),
            (None, Some(code)) if !self.parser.target_crashed() => {
                format!("exited with code {code}")
            }
            _ => "died".into(),
        }
    }

    /// Ends the session. `status` is that of a process which ended by itself; `as_asked` says that
    /// it did so after its last test.
    pub fn close(mut self, status: Option<ExitStatus>, as_asked: bool) -> Session<'a> {
        self.session.close = match self.session.log {
            None if as_asked => Close::Complete,
            None => Close::Early,
            Some(_) => match self.why_unchecked(status, as_asked) {
                Some(why) => Close::Unchecked(why),
                None if as_asked => Close::Complete,
                None => Close::Early,
            },
        };
        if self.had_nothing_to_check() {
            let note = "its process made no CUDA call, so the tool had nothing to check";
            self.session
                .ran
                .iter_mut()
                .for_each(|evidence| evidence.notes.push(note.into()));
        }
        if !self.has_entries && !matches!(self.session.close, Close::Unchecked(_)) {
            let _ = self.session.log.take().map(std::fs::remove_file);
        }
        let empty = Session::new(0, 0);
        std::mem::replace(&mut self.session, empty)
    }

    fn why_unchecked(&self, status: Option<ExitStatus>, as_asked: bool) -> Option<String> {
        const DOCTOR: &str =
            "`cargo gputest doctor` tells whether the sanitizer works on this machine";
        if let Some(signal) = status.and_then(os::signal_of) {
            let signal = os::signal_name(signal);
            return Some(format!(
                "compute-sanitizer was killed by {signal}; if the host ran out of memory, lower --test-threads"
            ));
        }
        if let Some(why) = &self.trouble {
            return Some(format!(
                "compute-sanitizer could not check this process: {why}; {DOCTOR}"
            ));
        }
        let gap = self
            .parser
            .incomplete()
            .filter(|_| !self.had_nothing_to_check());
        let Some(gap) = gap else {
            // Its exit code is its own count of errors, which the log must bear out.
            let counts_errors =
                status.and_then(|status| status.code()) == Some(86) && self.parser.is_empty();
            return counts_errors.then(|| {
                format!(
                    "compute-sanitizer's exit code tells of errors that its log lacks; {DOCTOR}"
                )
            });
        };
        if let Err(why) = self.context.logs.writable() {
            return Some(why);
        }
        // A process that we ended, or that died, has no summary to compare with.
        let owes_summary = as_asked || self.parser.has_summary();
        (owes_summary || !self.parser.has_started())
            .then(|| format!("nothing shows that it was checked: {gap}; {DOCTOR}"))
    }

    /// Whether the tool says that its target failed or died.
    pub fn target_failed(&self) -> bool {
        self.parser.target_failed()
    }
}

impl Drop for Ledger<'_> {
    fn drop(&mut self) {
        self.context
            .gpu_processes
            .fetch_sub(usize::from(self.uses_gpu), Ordering::Relaxed);
    }
}
