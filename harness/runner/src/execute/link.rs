//! One conversation with a worker process.

use super::capture::Capture;
use super::libtest::{Libtest, Step};
use crate::os::{Process, Wiring, procfs};
use crate::protocol::{self, Reply, Request, WorkerRole};
use gputest_watch::LAST_WORDS;
use std::io::Write;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

/// How often we look up from waiting: at the log, the clock and the signals.
pub const TICK: Duration = Duration::from_millis(20);
/// A worker that last answered this soon is polled for as long. Waking a thread would add a third to its tests.
const QUICK: Duration = Duration::from_micros(400);

/// What one step of waiting brought.
pub enum Heard {
    Reply(Reply),
    /// It will say no more.
    Gone,
    Tick,
}

pub struct Link {
    process: Process,
    pub role: WorkerRole,
    pub capture: Capture,
    /// Whether captured output is shown too, as it comes.
    echoes: bool,
    pub attached: bool,
    /// Speaks for a binary that does not know our protocol.
    pub libtest: Option<Libtest>,
    /// The worker inside our own sanitizer. That holds the socket too, so it stays open when the worker dies.
    target: Option<u32>,
    replied: Option<Reply>,
    received: Vec<u8>,
    searched: usize,
    last_tick: Instant,
    asked: Instant,
    is_quick: bool,
    /// Only for a GPU worker: others share the cores with as many as pay.
    pub may_poll: bool,
    pub pid: Option<u32>,
    has_last_words: bool,
}

impl Link {
    /// Starts one of our own binaries as a worker.
    pub fn spawn(mut command: Command, role: WorkerRole, capture: bool) -> Result<Self, String> {
        command
            .arg(protocol::WORKER_WORD)
            .arg(serde_json::to_string(&role).map_err(|error| error.to_string())?)
            // rusty-fork hands it on to its child, which would otherwise pass an ignored test unrun.
            .arg("--include-ignored");
        Self::start(
            command,
            role,
            Wiring {
                channel: true,
                capture,
            },
        )
    }

    /// Starts a libtest binary. Its output is captured either way, as its verdicts are in there.
    pub fn spawn_libtest(
        mut command: Command,
        role: WorkerRole,
        libtest: Libtest,
        echoes: bool,
    ) -> Result<Self, String> {
        command
            .args(libtest.arguments())
            .env_remove("RUST_TEST_SHUFFLE")
            .env_remove("RUST_TEST_SHUFFLE_SEED");
        let mut link = Self::start(
            command,
            role,
            Wiring {
                channel: libtest.is_watched(),
                capture: true,
            },
        )?;
        link.process.name_our_pipe();
        Ok(Self {
            libtest: Some(libtest),
            echoes,
            ..link
        })
    }

    fn start(command: Command, role: WorkerRole, wiring: Wiring) -> Result<Self, String> {
        let program = command.get_program().to_owned();
        let process = Process::spawn(command, wiring)
            .map_err(|error| format!("cannot start {}: {error}", program.display()))?;
        Ok(Self {
            process,
            role,
            capture: Capture::default(),
            echoes: false,
            attached: false,
            libtest: None,
            target: None,
            replied: None,
            received: Vec::new(),
            searched: 0,
            last_tick: Instant::now(),
            asked: Instant::now(),
            is_quick: false,
            may_poll: false,
            pid: None,
            has_last_words: false,
        })
    }

    /// A worker that has gone shows as such when we wait for its answer.
    pub fn send(&mut self, request: &Request) {
        self.asked = Instant::now();
        match self
            .libtest
            .as_mut()
            .map(|libtest| libtest.request(request))
        {
            Some(step) => self.take_step(step),
            None => drop(
                self.process
                    .channel()
                    .map(|channel| protocol::send(channel, request)),
            ),
        }
    }

    fn take_step(&mut self, Step { answer, reply }: Step) {
        let _ = self
            .process
            .channel()
            .zip(answer)
            .map(|(mut to, answer)| to.write_all(&answer.to_bytes()));
        self.replied = reply;
    }

    fn take_line(&mut self, line: &[u8]) -> serde_json::Result<()> {
        let step = match &mut self.libtest {
            Some(libtest) => libtest.hear(serde_json::from_slice(line)?, &mut self.capture),
            None => Step {
                answer: None,
                reply: Some(serde_json::from_slice(line)?),
            },
        };
        self.take_step(step);
        Ok(())
    }

    /// Waits for the next reply, a tick at most. The output before a reply is in by then.
    pub fn hear(&mut self) -> Heard {
        let stranger = || {
            let fix = "build it with the same release of gputest as this program";
            Heard::Reply(Reply::Refused(
                "the test binary speaks another protocol".into(),
                fix.into(),
            ))
        };
        loop {
            match self.replied.take() {
                Some(Reply::Hello {
                    protocol: protocol::VERSION,
                    pid,
                    attached,
                }) => {
                    (self.attached, self.pid) = (attached, Some(pid));
                    self.target =
                        Some(pid).filter(|pid| self.role.tool.is_some() && procfs::is_alive(*pid));
                }
                Some(Reply::Hello { .. }) => return stranger(),
                Some(reply) => {
                    self.is_quick = self.may_poll && self.asked.elapsed() < QUICK;
                    return Heard::Reply(reply);
                }
                None => {}
            }
            if let Some(end) = memchr::memchr(b'\n', &self.received[self.searched..]) {
                let line: Vec<u8> = self.received.drain(..=self.searched + end).collect();
                self.searched = 0;
                self.read_output();
                if line == LAST_WORDS {
                    self.has_last_words = true;
                } else if self.take_line(&line).is_err() {
                    return stranger();
                }
                continue;
            }
            self.searched = self.received.len();
            let is_due = self.last_tick.elapsed() >= TICK;
            let is_mute = self
                .libtest
                .as_ref()
                .is_some_and(|libtest| libtest.pid.is_none());
            // Seen before the last look at the socket, so that its last words are not missed.
            let has_gone = (is_due || is_mute)
                && (self.process.has_exited()
                    || self.target.is_some_and(|pid| !procfs::is_alive(pid)));
            let ready = match self.is_quick && self.asked.elapsed() < QUICK {
                true => {
                    std::thread::yield_now();
                    self.process.wait(Duration::ZERO)
                }
                false => self
                    .process
                    .wait(TICK.saturating_sub(self.last_tick.elapsed())),
            };
            if ready.output {
                self.read_output();
            }
            // Output may have overtaken a message while we read it.
            if ready.channel || (ready.output && self.process.wait(Duration::ZERO).channel) {
                self.process.read_channel(&mut self.received);
            }
            if self.received.len() > self.searched {
                continue;
            }
            let has_gone = has_gone || (!is_mute && self.process.channel().is_none());
            if let Some(reply) = self
                .libtest
                .as_mut()
                .and_then(|it| it.look(&mut self.capture, has_gone))
            {
                return Heard::Reply(reply);
            } else if has_gone {
                return Heard::Gone;
            } else if is_due {
                self.last_tick = Instant::now();
                return Heard::Tick;
            }
        }
    }

    fn read_output(&mut self) {
        let sink = match &mut self.libtest {
            Some(libtest) => libtest.sink(&mut self.capture),
            None => &mut self.capture,
        };
        self.process.read_output(|bytes| {
            if self.echoes {
                let _ = std::io::stderr().write_all(bytes);
            }
            sink.push(bytes);
        });
    }

    /// Whether it is waiting in the driver at this moment, as for a context.
    pub fn is_in_driver(&self) -> bool {
        self.pid.is_some_and(procfs::is_in_ioctl)
    }

    /// Waits a little for the process to end, and tells whether it has.
    pub fn await_exit(&mut self) -> bool {
        let ready = self.process.wait(TICK);
        self.read_output();
        if ready.channel {
            self.process.read_channel(&mut self.received);
        }
        self.process.has_exited()
    }

    /// Whether a process under a tool, which has ended, ran all its exit handlers and destructors.
    pub fn has_exited_in_full(&mut self) -> bool {
        if self.process.wait(Duration::ZERO).channel {
            self.process.read_channel(&mut self.received);
        }
        self.has_last_words || self.received.ends_with(LAST_WORDS)
    }

    /// Ends the process. Gives its status if it had ended by itself.
    pub fn end(&mut self) -> Option<ExitStatus> {
        let status = self.process.end();
        self.read_output();
        self.libtest
            .iter_mut()
            .for_each(|libtest| libtest.last_words(&mut self.capture));
        status
    }

    /// For a worker that has gone: lets it, and any sanitizer around it, finish dying.
    pub fn end_after_death(&mut self) -> Option<ExitStatus> {
        let since = Instant::now();
        while !self.await_exit() && since.elapsed() < Duration::from_secs(3) {}
        self.end()
    }
}
