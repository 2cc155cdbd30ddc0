//! Answering the supervisor.

use super::Bench;
use super::watch::{self, Watch};
use crate::probe::{sanitizer_is_attached, watching_sanitizer};
use crate::registry::Test;
use gputest_runner::Error;
use gputest_runner::model::Description;
use gputest_runner::protocol::{self, Reply, Request, WorkerRole};
use gputest_watch::sys::streams;
use std::io::{BufRead, BufReader};

/// A worker's whole life. `role` is its argument.
pub fn serve(
    role: &str,
    mut description: Description,
    tests: impl FnOnce() -> Result<Vec<Test>, Error>,
) -> anyhow::Result<()> {
    let channel = streams::take_channel()?;
    let role: WorkerRole = serde_json::from_str(role)?;
    crate::restart::mark();
    crate::setting::tell(role.tool, role.scale);
    let hello = Reply::Hello {
        protocol: protocol::VERSION,
        pid: std::process::id(),
        attached: sanitizer_is_attached(),
    };
    protocol::send(&channel, &hello)?;
    let bench = tests().map(|tests| Bench::new(tests, true));
    let mut watch = Watch::new(&role);
    let mut is_on_gpu = false;
    for line in BufReader::new(&channel).lines() {
        let request = serde_json::from_str(&line?)?;
        let reply = bench
            .clone()
            .and_then(|bench| answer(&request, bench, &mut watch, &role, &mut description));
        protocol::send(
            &channel,
            &reply.unwrap_or_else(|error| Reply::Refused(error.cause, error.fix)),
        )?;
        if request == Request::Finish {
            break;
        }
        is_on_gpu |= request == Request::Prepare { open: true };
        if is_on_gpu {
            gputest_runner::os::poll_briefly(&channel);
        }
    }
    #[cfg(target_os = "linux")]
    if role.tool.is_some() {
        gputest_watch::sys::exit::announce_on(channel);
    }
    Ok(())
}

fn answer(
    request: &Request,
    bench: &'static Bench,
    watch: &mut Watch,
    role: &WorkerRole,
    description: &mut Description,
) -> Result<Reply, Error> {
    Ok(match request {
        Request::Describe => {
            description.tests = bench.tests.iter().map(|test| test.spec.clone()).collect();
            Reply::Described(std::mem::take(description))
        }
        Request::Probe => Reply::Probed(crate::probe().clone()),
        Request::Prepare { open } => {
            if watching_sanitizer().is_some() {
                // A sanitizer fails a process that makes no CUDA call.
                crate::probe();
            }
            let devices = open.then(|| bench.devices()).transpose()?;
            let free_bytes = devices.and_then(|devices| devices.free_bytes());
            watch.prepare(role, devices.map(|devices| devices.driver));
            streams::flush_output();
            Reply::Prepared(free_bytes)
        }
        Request::Run(name, slot) => {
            watch.before_test();
            let thread = bench.start(name, role.tool.map(|_| *slot), |done| {
                (done, watch::this_thread())
            })?;
            let (mut done, thread) = thread
                .join()
                .map_err(|_| Error::new("the harness panicked after the test", "see its output"))?;
            bench.check_after_join(&mut done);
            watch.after_test(&mut done, thread);
            Reply::Done(Box::new(done))
        }
        Request::Finish => {
            bench.close();
            Reply::Finished
        }
    })
}
