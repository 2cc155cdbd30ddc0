//! Speaking for a libtest binary as if it were a worker. Our library in it says when a thread starts
//! and ends, and waits there. So we know which output is the test's own and which is libtest's, and
//! no test can print a verdict for itself.

use super::capture::Capture;
use super::libtest_output::{
    Totals, announcement, failure_message, has_passed, totals, without_word,
};
use crate::os;
use crate::protocol::{Done, Leftovers, Outcome, Reply, Request};
use gputest_watch::preload::{Answer, Observed, Told};
use std::collections::VecDeque;

const ARGUMENTS: [&str; 6] = [
    "--exact",
    "--include-ignored",
    "--nocapture",
    "--test-threads=1",
    "--format=pretty",
    "--color=never",
];
/// A thread that prints without pause can put this much before libtest's word.
const MOST_BETWEEN: usize = 16 << 20;

#[derive(Debug)]
enum Phase {
    /// libtest is on its way to the next test, after this one if any.
    Between(Option<Observed>),
    /// It waits to start the next test.
    Waiting,
    /// With this slot.
    Running(usize),
    Over,
}

/// What is to be said to the process, and for it.
#[derive(Debug, Default, PartialEq)]
pub struct Step {
    pub answer: Option<Answer>,
    pub reply: Option<Reply>,
}

impl Step {
    fn answer(answer: Answer) -> Self {
        Self {
            answer: Some(answer),
            reply: None,
        }
    }

    fn reply(reply: Reply) -> Self {
        Self {
            answer: None,
            reply: Some(reply),
        }
    }
}

pub struct Libtest {
    /// The tests that it has yet to start, in its order.
    coming: VecDeque<String>,
    /// Without our library it has one test, which starts at once.
    is_watched: bool,
    /// Its process, once our library has greeted us from there.
    pub pid: Option<u32>,
    phase: Phase,
    /// What was printed since the last test's thread ended.
    between: Capture,
    should_panic: bool,
    counted: Totals,
    /// What the last test left running.
    leftovers: Leftovers,
    pub uses_cuda: bool,
}

impl Libtest {
    /// `names` are sorted, as libtest runs them.
    pub fn new(names: Vec<String>, is_watched: bool) -> Self {
        Self {
            coming: names.into(),
            is_watched,
            pid: None,
            phase: Phase::Between(None),
            between: Capture::with_tail(MOST_BETWEEN),
            should_panic: false,
            counted: Totals::default(),
            leftovers: Leftovers::default(),
            uses_cuda: false,
        }
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        ARGUMENTS
            .into_iter()
            .chain(self.coming.iter().map(String::as_str))
    }

    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// The only test that it can run next.
    pub fn next(&self) -> Option<&str> {
        self.coming.front().map(String::as_str)
    }

    /// Whether libtest itself would exit with `code` after these tests.
    pub fn explains_exit(&self, code: i32) -> bool {
        code == 101 && self.counted.failed > 0
    }

    /// Where output belongs at this moment: with the running test's in `own`, or to libtest.
    pub fn sink<'c>(&'c mut self, own: &'c mut Capture) -> &'c mut Capture {
        if self.is_watched && !matches!(self.phase, Phase::Between(_)) {
            own
        } else {
            &mut self.between
        }
    }

    pub fn request(&mut self, request: &Request) -> Step {
        match (request, &self.phase) {
            (Request::Prepare { .. }, Phase::Between(_)) if self.is_watched => Step::default(),
            (Request::Prepare { .. }, _) => Step::reply(Reply::Prepared(None)),
            (Request::Run(_, slot), _) if self.is_watched => {
                self.coming.pop_front();
                self.phase = Phase::Running(*slot);
                Step::answer(Answer::Test(*slot))
            }
            (Request::Finish, phase) => {
                let answer = matches!(phase, Phase::Waiting).then_some(Answer::Exit);
                self.phase = Phase::Over;
                Step {
                    answer,
                    reply: Some(Reply::Finished),
                }
            }
            _ => Step::default(),
        }
    }

    /// Takes in a message, and all the output before it.
    pub fn hear(&mut self, told: Told, own: &mut Capture) -> Step {
        match told {
            Told::Hello { pid, attached } => {
                self.pid = Some(pid);
                let hello = Reply::Hello {
                    protocol: crate::protocol::VERSION,
                    pid,
                    attached,
                };
                Step {
                    answer: Some(Answer::GoOn),
                    reply: Some(hello),
                }
            }
            Told::Done(observed) => {
                self.uses_cuda = observed.uses_cuda;
                // Now, while it waits: after its last test it goes on to exit.
                self.leftovers = self
                    .pid
                    .filter(|_| observed.has_children)
                    .map(os::end_children)
                    .unwrap_or_default();
                self.phase = Phase::Between(Some(observed));
                Step::answer(if self.coming.is_empty() {
                    Answer::Retire
                } else {
                    Answer::GoOn
                })
            }
            Told::Thread => {
                if let Phase::Running(slot) = self.phase {
                    // ThreadSanitizer slips a thread of its own in first, which never ends.
                    return Step::answer(Answer::Test(slot));
                }
                let text = self.between.text();
                // An allocator or a tool may start threads of its own.
                let found = self.next().and_then(|name| announcement(&text, name));
                let (Some(found), Phase::Between(last)) = (found, &mut self.phase) else {
                    return Step::answer(Answer::GoOn);
                };
                let reply = match last.take() {
                    None => Reply::Prepared(None),
                    Some(observed) => {
                        let could_have_failed = self.should_panic
                            || (found.before.contains("FAILED")
                                && failure_message(&own.text()).is_some());
                        let verdict = has_passed(found.before, could_have_failed)
                            .filter(|_| self.between.is_whole());
                        self.done(verdict.zip(Some(found.before)), observed, own)
                    }
                };
                (self.phase, self.should_panic) = (Phase::Waiting, found.should_panic);
                self.between.take();
                Step::reply(reply)
            }
        }
    }

    /// Looks at the output so far, when no message is waiting. The last test's verdict comes only there.
    pub fn look(&mut self, own: &mut Capture, has_gone: bool) -> Option<Reply> {
        let Phase::Between(last) = &mut self.phase else {
            return None;
        };
        if !self.is_watched {
            return has_gone.then(|| self.conclude_unwatched(own)).flatten();
        }
        if last.is_some() && self.coming.is_empty() {
            let text = self.between.text();
            let (totals, tail) = totals(&text)?;
            let observed = last.take()?;
            (self.phase, self.between) = (Phase::Over, Capture::default());
            return Some(self.done(self.last_has_passed(totals).zip(Some(tail)), observed, own));
        }
        if self.pid.is_none() && announcement(&self.between.text(), self.next()?).is_some() {
            return Some(Reply::Refused(
                "gputest's library did not get into the test process".into(),
                "link it with glibc dynamically, and have its Cargo runner pass on standard input"
                    .into(),
            ));
        }
        None
    }

    /// Adds what the process said outside any test, to tell why it ended.
    pub fn last_words(&mut self, own: &mut Capture) {
        let text = self.between.take();
        let begun = self.next().and_then(|name| announcement(&text, name));
        own.push(begun.map_or(&*text, |found| found.after).as_bytes());
    }

    fn conclude_unwatched(&mut self, own: &mut Capture) -> Option<Reply> {
        let text = self.between.text();
        let found = announcement(&text, self.next()?)?;
        let (totals, output) = totals(found.after)?;
        (self.phase, self.should_panic, self.between) =
            (Phase::Over, found.should_panic, Capture::default());
        self.coming.clear();
        Some(self.done(
            self.last_has_passed(totals).zip(Some(output)),
            Observed::default(),
            own,
        ))
    }

    fn last_has_passed(&self, totals: Totals) -> Option<bool> {
        match (
            totals.passed.checked_sub(self.counted.passed)?,
            totals.failed.checked_sub(self.counted.failed)?,
        ) {
            (1, 0) => Some(true),
            (0, 1) => Some(false),
            _ => None,
        }
    }

    /// `verdict` comes with the last of the test's own output.
    fn done(
        &mut self,
        verdict: Option<(bool, &str)>,
        observed: Observed,
        own: &mut Capture,
    ) -> Reply {
        let Some((has_passed, tail)) = verdict else {
            let fix = "run the test with `cargo test` to see it";
            return Reply::Refused("libtest's output could not be read".into(), fix.into());
        };
        own.push(without_word(tail).as_bytes());
        let outcome = match has_passed {
            true => Outcome::Passed,
            false => Outcome::Failed(match (failure_message(&own.text()), self.should_panic) {
                (Some(message), true) => format!("it panicked, but not as expected: {message}"),
                (Some(message), false) => message,
                (None, true) => "it did not panic as expected".into(),
                (None, false) => "libtest reports that it failed".into(),
            }),
        };
        *(if has_passed {
            &mut self.counted.passed
        } else {
            &mut self.counted.failed
        }) += 1;
        let Observed { health, trace, .. } = observed;
        Reply::Done(Box::new(Done {
            outcome,
            health,
            trace,
            leftovers: self.leftovers,
            ..Done::default()
        }))
    }
}
