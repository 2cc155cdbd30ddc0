//! Asking a binary what it holds and what machine it sees.

use super::context::{self, Context};
use super::link::{Heard, Link, TICK};
use super::preload;
use crate::model::{Description, Outer, Probe, Role, TestSpec};
use crate::os::{Process, Wiring};
use crate::plan::Check;
use crate::protocol::{Reply, Request, WorkerRole};
use crate::{Binary, Error, Harness};
use gputest_watch::preload::Told;
use memchr::memmem;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache};
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

/// The binary's command for work that needs no checking: a sanitizer fails a process with no CUDA call.
fn unchecked(binary: &Binary) -> Command {
    context::command(
        binary,
        if Outer::from_command_line(&binary.runner).is_some() {
            &[]
        } else {
            &binary.runner
        },
    )
}

fn ask(link: &mut Link, request: &Request, give_up: impl Fn() -> bool) -> Result<Reply, Error> {
    let since = Instant::now();
    link.send(request);
    let what = loop {
        match link.hear() {
            Heard::Reply(Reply::Refused(cause, fix)) => return Err(Error::new(cause, fix)),
            Heard::Reply(reply) => return Ok(reply),
            Heard::Gone => {
                break link
                    .end_after_death()
                    .map_or("ended".into(), |status| format!("ended with {status}"));
            }
            Heard::Tick if give_up() => break "was interrupted".into(),
            Heard::Tick if since.elapsed() > PATIENCE => {
                break format!("said nothing for {} s", PATIENCE.as_secs());
            }
            Heard::Tick => {}
        }
    };
    Err(Error::new(
        format!(
            "a worker {what} before it answered\n{}",
            link.capture.take()
        )
        .trim_end(),
        "run the test binary by itself to see why",
    ))
}

/// Lists a binary's tests. No context is made. A libtest binary's `package` and `binary` are left empty.
pub fn describe(binary: &Binary) -> Result<Description, Error> {
    let described = match binary.harness {
        Harness::Gputest => describe_ours(binary),
        Harness::Libtest => describe_libtest(binary),
    };
    described.map_err(|error| {
        Error::new(
            format!("cannot list {}: {}", binary.path.display(), error.cause),
            error.fix,
        )
    })
}

/// The sanitizer that is known to be in a living process.
fn outer_of(pid: u32) -> Outer {
    Outer::above(pid)
        .map(|(_, outer)| outer)
        .unwrap_or_default()
}

fn describe_ours(binary: &Binary) -> Result<Description, Error> {
    let mut link = Link::spawn(unchecked(binary), WorkerRole::default(), true)
        .map_err(|why| Error::new(why, "build it again"))?;
    match ask(&mut link, &Request::Describe, || false)? {
        Reply::Described(description) => Ok(Description {
            outer: link.pid.filter(|_| link.attached).map(outer_of),
            ..description
        }),
        other => Err(Error::new(
            format!("it answered {other:?}"),
            "build it again",
        )),
    }
}

fn describe_libtest(binary: &Binary) -> Result<Description, Error> {
    let greeting = greet(binary);
    let outer = greeting.flatten();
    let list = |flags: &[&str]| {
        let mut command = unchecked(binary);
        // libtest takes its unstable flags on any toolchain with this.
        command.env("RUSTC_BOOTSTRAP", "1");
        let output = command
            .args(["--list", "--format", "pretty"])
            .args(flags)
            .stdin(Stdio::null())
            .output();
        let fix = "run it with --list to see why";
        let output = output.map_err(|error| Error::new(error, fix))?;
        let text = String::from_utf8_lossy(&output.stdout);
        // A sanitizer fails a process with no CUDA call. libtest's last line shows that it did not crash.
        let is_count =
            |line: &str| line.contains(", ") && line.trim_end_matches('s').ends_with(" benchmark");
        if !(output.status.success()
            || (outer.is_some() && output.status.code() == Some(255) && text.lines().any(is_count)))
        {
            let said = format!(
                "{}\n{text}{}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            );
            return Err(Error::new(said.trim_end(), fix));
        }
        // `cargo test` runs each benchmark once, as a test.
        let names = text.lines().filter_map(|line| {
            line.strip_suffix(": test")
                .or(line.strip_suffix(": benchmark"))
        });
        Ok(names.map(String::from).collect::<HashSet<_>>())
    };
    let (all, ignored) = (list(&[])?, list(&["--ignored"])?);
    // Without it, only our own flag of that name goes without effect.
    let plain = list(&["-Zunstable-options", "--exclude-should-panic"]).ok();
    let spec = |name: String| TestSpec {
        ignored: ignored.contains(&name).then(String::new),
        should_panic: plain.as_ref().is_some_and(|plain| !plain.contains(&name)),
        role: Role::Adopted,
        name,
        ..TestSpec::default()
    };
    let mut tests: Vec<_> = all.into_iter().map(spec).collect();
    tests.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let (is_unwatched, seems_off_gpu) = (greeting.is_none(), names_cuda(binary) == Some(false));
    Ok(Description {
        tests,
        is_unwatched,
        seems_off_gpu,
        outer,
        ..Description::default()
    })
}

fn names_cuda(binary: &Binary) -> Option<bool> {
    let cache = ReadCache::new(File::open(&binary.path).ok()?);
    let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let mut texts = [".dynstr", ".rodata"]
        .into_iter()
        .filter_map(|name| elf.section_by_name(name)?.data().ok());
    Some(texts.any(|text| {
        ["cuInit", "libcu"]
            .iter()
            .any(|word| memmem::find(text, word.as_bytes()).is_some())
    }))
}

/// Whether our library gets in, and if so, under which sanitizer. It does not get into a static
/// binary, nor one whose runner takes it to another machine or filters its output.
fn greet(binary: &Binary) -> Option<Option<Outer>> {
    let mut command = unchecked(binary);
    command.envs(preload::variables(binary, &BTreeMap::new(), &WorkerRole::default()).ok()?);
    command.args(["--list", "--exact", "-"]);
    let mut process = Process::spawn(
        command,
        Wiring {
            channel: true,
            capture: true,
        },
    )
    .ok()?;
    process.name_our_pipe();
    let (since, mut greeting) = (Instant::now(), Vec::new());
    while !greeting.ends_with(b"\n") && process.channel().is_some() && since.elapsed() < PATIENCE {
        let has_exited = process.has_exited();
        if process.wait(TICK).channel {
            process.read_channel(&mut greeting);
        } else if has_exited {
            break;
        }
        process.read_output(|_| {});
    }
    // It waits for an answer, so its ancestors can still be seen.
    let Told::Hello { pid, attached } = serde_json::from_slice(&greeting).ok()? else {
        return None;
    };
    Some(attached.then(|| outer_of(pid)))
}

/// A worker that has started the driver and may go on to run native tests.
pub struct Prober(pub(super) Link);

/// Has a worker look for the GPU, since a broken driver may hang or kill whoever asks. Where
/// `first` is a native check that this very process could run, it is handed back for that.
pub fn probe(
    context: &Context<'_>,
    first: Option<&Check<'_>>,
) -> Result<(Probe, Option<Prober>), Error> {
    let fix = "run the test binary by itself to see why";
    let first = first.filter(|check| !check.is_libtest());
    let reusable = first.filter(|check| {
        check.terms.setup.env.is_empty()
            && !context.options.gpu_per_worker
            && context.planner.outer.is_none()
    });
    let link = match (reusable, first) {
        (Some(check), _) => context.command(check, 0, 0).and_then(|(command, _)| {
            Link::spawn(
                command,
                context.role(check),
                !context.shows_output(check.binary()),
            )
        }),
        (None, Some(check)) => Link::spawn(unchecked(check.binary()), WorkerRole::default(), true),
        (None, None) => std::env::current_exe()
            .map_err(|error| error.to_string())
            .and_then(|path| Link::spawn(Command::new(path), WorkerRole::default(), true)),
    };
    let mut link = link.map_err(|why| Error::new(why, fix))?;
    match ask(&mut link, &Request::Probe, || {
        context.interrupted().is_some()
    }) {
        Ok(Reply::Probed(probe)) => Ok((probe, reusable.map(|_| Prober(link)))),
        Ok(other) => Err(Error::new(
            format!("a worker answered {other:?} when asked for the GPU"),
            fix,
        )),
        Err(error) => Err(Error::new(
            format!("cannot look for a GPU: {}", error.cause),
            "check the driver with nvidia-smi",
        )),
    }
}
