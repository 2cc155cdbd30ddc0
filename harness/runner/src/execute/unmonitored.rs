//! Runs one test natively in a binary that the monitor does not get into. Nothing checks the device.

use super::worker::death;
use super::{Attempt, Context, End, Place, Surroundings, Unchecked, Worker, WorkerEnd};
use crate::Error;
use crate::os::{Process, Wiring};
use crate::plan::Job;
use crate::process::{Capture, Stopwatch, TICK};
use gputest_monitor::protocol::Done;
use std::io::Write;

pub struct UnmonitoredWorker<'a> {
    context: &'a Context<'a>,
    place: Place,
    is_used: bool,
}

impl<'a> UnmonitoredWorker<'a> {
    pub fn new(context: &'a Context<'a>, device: usize) -> Self {
        Self {
            context,
            place: Place {
                worker: context.next_worker(),
                device,
                slot: 0,
            },
            is_used: false,
        }
    }

    fn run_process(
        &self,
        job: &Job<'a>,
        surroundings: &dyn Surroundings,
    ) -> Result<(End, String), Error> {
        let (framework, test) = (job.framework(), job.test.spec);
        let mut command = self
            .context
            .command(job, self.place.device, &job.binary().runner);
        command.args(framework.unmonitored_arguments(test));
        let mut process = Process::spawn(
            command,
            Wiring {
                channel: false,
                capture: true,
            },
        )?;
        let (mut clock, mut captured) = (Stopwatch::start(), Capture::default());
        let stopped = loop {
            let has_exited = process.has_exited();
            process.read_output(|bytes| {
                if self.context.shows_output(job) {
                    let _ = std::io::stderr().write_all(bytes);
                }
                captured.push(bytes);
            });
            if has_exited {
                break None;
            } else if self.context.interrupted().is_some() || surroundings.must_stop() {
                break Some(End::Unfinished);
            } else if let Some(limit) = job.settings.limit.filter(|limit| clock.read() > *limit) {
                break Some(End::TimedOut(limit));
            }
            process.wait(TICK);
        };
        let (status, output) = (process.end(), captured.take());
        let code = status.and_then(|status| status.code());
        let orderly = code.filter(|code| *code == 0 || framework.is_failure_code(*code));
        Ok(
            match orderly.and_then(|code| framework.read_unmonitored(test, code, &output)) {
                Some((body, own)) => (
                    End::Finished(Box::new(Done {
                        body,
                        ..Done::default()
                    })),
                    own,
                ),
                None => (
                    stopped.unwrap_or(End::Died(death(status))),
                    framework.own_output(test, &output).into(),
                ),
            },
        )
    }
}

impl<'a> Worker<'a> for UnmonitoredWorker<'a> {
    fn is_fit(&self) -> bool {
        !self.is_used && self.context.interrupted().is_none()
    }

    fn can_run(&self, _: &Job<'_>) -> bool {
        true
    }

    fn uses_cuda(&self) -> bool {
        false
    }

    fn run(&mut self, job: Job<'a>, surroundings: &mut dyn Surroundings) -> Attempt<'a> {
        self.is_used = true;
        let started = self.context.now();
        let ran = self.run_process(&job, surroundings);
        let (end, output) =
            ran.unwrap_or_else(|error| (End::NotRun(Unchecked::Refused(error)), String::new()));
        let (seconds, company) = (self.context.now() - started, surroundings.company());
        Attempt {
            started,
            seconds,
            output,
            company,
            place: self.place,
            ..Attempt::not_started(job, end)
        }
    }

    fn finish(self: Box<Self>, attempts: Vec<Attempt<'a>>) -> WorkerEnd<'a> {
        WorkerEnd {
            attempts,
            ..WorkerEnd::default()
        }
    }
}
