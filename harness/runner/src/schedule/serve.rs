//! The thread behind one worker.

use super::pool::{Message, Pool};
use super::turn::Turn;
use crate::execute::{Evidence, News, StartFailure, Worker, is_out_of_memory};
use crate::model::Pass;
use crate::plan::Check;
use crate::protocol::Outcome;
use crate::review::{Earlier, Reviewer, Sink};
use std::cell::Cell;
use std::thread;

/// A worker's place in the pool's counts, given back however its thread ends.
struct Seat<'p, 'a> {
    pool: &'p Pool<'a>,
    lane: usize,
    device: usize,
    is_starting: Cell<bool>,
    is_taking: Cell<bool>,
}

impl Seat<'_, '_> {
    fn ready(&self, seconds: Option<f64>) {
        if self.is_starting.replace(false) {
            let lane = &mut self.pool.lock().lanes[self.lane];
            lane.starting -= 1;
            seconds
                .into_iter()
                .for_each(|seconds| lane.start.add(seconds));
        }
    }

    /// The lane may start a replacement while this thread winds its worker up and reviews it.
    fn leave_lane(&self) {
        self.ready(None);
        if self.is_taking.replace(false) {
            let lane = &mut self.pool.lock().lanes[self.lane];
            lane.workers -= 1;
            lane.release(thread::current().id());
            self.pool.conductor.unpark();
        }
    }
}

impl Drop for Seat<'_, '_> {
    fn drop(&mut self) {
        self.leave_lane();
        let mut state = self.pool.lock();
        state.on_device[self.device] -= usize::from(state.lanes[self.lane].like.terms.uses_gpu);
        state.busy -= 1;
        self.pool.conductor.unpark();
    }
}

impl<'a> Pool<'a> {
    /// Runs one worker's life.
    pub(super) fn serve(&self, lane: usize, device: usize) {
        let seat = Seat {
            pool: self,
            lane,
            device,
            is_starting: true.into(),
            is_taking: true.into(),
        };
        let Some(like) = self.lock().lanes[lane].checks().next().cloned() else {
            return;
        };
        let reviewer = Reviewer {
            context: self.context,
            device,
            confirmations: &self.confirmations[&like.pass],
        };
        let Err(StartFailure::Failed(why)) = self.serve_worker(&seat, &like, &reviewer) else {
            return;
        };
        let mut state = self.lock();
        let others = state.on_device.iter().sum::<usize>().saturating_sub(1);
        if is_out_of_memory(&why) && others > 0 {
            state.most_gpu_workers = others;
            return;
        }
        // Every further worker of this lane would fail the same way.
        let stranded = state.lanes[lane].drain();
        drop(state);
        reviewer.conclude_not_run(stranded.into_iter().map(|(check, _)| check), &why, self);
    }

    fn serve_worker(
        &self,
        seat: &Seat<'_, 'a>,
        like: &Check<'a>,
        reviewer: &Reviewer<'a>,
    ) -> Result<(), StartFailure> {
        let (context, born) = (self.context, self.context.now());
        let fits =
            like.pass == Pass::Native && like.terms.uses_gpu && like.terms.setup.env.is_empty();
        let prober = self
            .lock()
            .prober
            .take_if(|(suite, _)| fits && *suite == like.test.suite_index)
            .map(|(_, prober)| prober);
        let us = thread::current().id();
        let checks = if like.is_libtest() {
            self.lock().lanes[seat.lane].promise(us)
        } else {
            vec![like.clone()]
        };
        let mut worker = Worker::start(context, &checks, seat.device, prober, &|| {
            self.lock().lanes[seat.lane].is_empty()
        })?;
        seat.ready(Some(context.now() - born));
        let mut earlier: Vec<Earlier<'a>> = Vec::new();
        while let Some((check, remembered)) = worker
            .is_fit()
            .then(|| self.lock().lanes[seat.lane].take(us, |check| worker.can_run(check)))
            .flatten()
        {
            let times_gpu = context.times_gpu(check.test.id) == Some(true);
            let check = if times_gpu {
                check.with(|terms| terms.exclusive = true)
            } else {
                check
            };
            let had_gpu = worker.may_use_gpu();
            let turn = (check.terms.uses_gpu && had_gpu).then(|| self.take_turn(seat, &check));
            self.tell(Message::Started(check.clone()));
            worker.run(check.clone(), &|news| {
                let lane = &mut self.lock().lanes[seat.lane];
                match news {
                    News::Began => lane.expect(context.now(), 2.0 * remembered.unwrap_or(0.0)),
                    News::HeldUp => lane.excuse(context.now()),
                }
            });
            let (Some(evidence), has_gpu) = (worker.last(), worker.may_use_gpu()) else {
                break;
            };
            turn.inspect(|turn| turn.pause());
            let (seconds, has_failed) = (
                evidence.seconds,
                evidence
                    .done()
                    .is_none_or(|done| matches!(done.outcome, Outcome::Failed(_))),
            );
            self.learn(
                seat.lane,
                evidence,
                earlier.is_empty() || has_gpu != had_gpu,
                remembered.is_some(),
            );
            self.lock().lanes[seat.lane].is_off_gpu &= !has_gpu;
            if !worker.is_fit() && !context.options.fail_fast {
                seat.leave_lane();
            }
            if let Some((evidence, session)) = (check.pass == Pass::Native)
                .then(|| worker.take_last())
                .flatten()
            {
                reviewer.conclude_native(&evidence, session, &earlier, self);
            } else if has_failed && context.options.fail_fast {
                break;
            }
            earlier.push((check, seconds));
        }
        if !context.options.fail_fast {
            seat.leave_lane();
        }
        let mut session = worker.finish();
        if let Some(problem) = session.problem.take_if(|_| like.pass == Pass::Native) {
            self.problem(format!("{}: {problem}", like.test.suite.description.binary));
        }
        reviewer.conclude(session, self);
        Ok(())
    }

    /// Waits for the GPU, and gives the turn to hand on afterwards.
    fn take_turn(&self, seat: &Seat<'_, 'a>, check: &Check<'a>) -> &Turn {
        let state = self.lock();
        let lease = state.costs[check.test.suite_index]
            .lease(check.test.id, state.lanes[seat.lane].typical());
        drop(state);
        self.turns[seat.device].take(lease, || self.context.interrupted().is_some());
        &self.turns[seat.device]
    }

    /// Keeps what a finished test tells about the rest of the run.
    fn learn(&self, index: usize, evidence: &Evidence<'a>, is_first: bool, is_remembered: bool) {
        let (check, options) = (&evidence.check, self.context.options);
        let trace = evidence.done().and_then(|done| done.trace.as_ref());
        if let Some(trace) = trace.filter(|_| options.unlaunched) {
            self.tell(Message::Kernels(
                trace.loaded.clone(),
                trace.kernels.keys().cloned().collect(),
            ));
        }
        let mut state = self.lock();
        let lane = &mut state.lanes[index];
        match (is_first, is_remembered) {
            (true, false) => lane.first.add(evidence.seconds),
            (false, false) => lane.measured.add(evidence.seconds),
            (_, true) => {}
        }
        lane.relax();
        let had_company = lane.workers - lane.starting > 1;
        if check.pass == Pass::Native && check.terms.uses_gpu {
            state.costs[check.test.suite_index].add(
                check.test.id,
                evidence.seconds,
                trace,
                is_first,
                had_company,
            );
        }
    }
}
