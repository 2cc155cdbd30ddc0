//! `main` of a test binary. Its arguments say whether it is the supervisor, a worker or a helper.

use crate::probe::outer_sanitizer;
use crate::registry::{self, Test};
use crate::worker::Bench;
use crate::{nextest, restart};
use clap::{CommandFactory, FromArgMatches, Parser};
use gputest_runner::model::{Description, Probe, Role};
use gputest_runner::options::Options;
use gputest_runner::plan;
use gputest_runner::report::{Console, print_list};
use gputest_runner::{Binary, Error, Exit, Harness, Run, Suite, protocol};
use gputest_watch::sys::environment::set_variable;
use std::process::ExitCode;

/// How `cargo gputest` knows this binary. Only `main` refers to it, so a libtest binary that
/// merely uses the library does not keep it.
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__gputest"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".gputest"))]
static MARK: [u8; 4] = protocol::VERSION.to_le_bytes();

/// Runs this binary's tests, natively and under compute-sanitizer
#[derive(Parser)]
#[command(args_override_self = true)]
struct CommandLine {
    #[command(flatten)]
    options: Options,
    /// libtest's: run the tests, as is the default
    #[arg(long, hide = true)]
    test: bool,
    /// libtest's: run benchmarks and not tests. There are none
    #[arg(long, hide = true)]
    bench: bool,
}

/// What `gputest::main!()` calls.
pub fn main(package: &'static str, binary: &'static str, generate: fn() -> Vec<Test>) -> ExitCode {
    std::hint::black_box(&MARK);
    let description = Description {
        package: package.into(),
        binary: binary.into(),
        ..Description::default()
    };
    serve(description.clone(), generate).unwrap_or_else(|| {
        let matches = CommandLine::command().name(binary).get_matches();
        let command_line =
            CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        supervise(command_line, description, generate)
            .unwrap_or_else(unable)
            .into()
    })
}

/// Serves the role that this process was started for, if it was started for one.
pub fn serve_role() -> Option<ExitCode> {
    serve(Description::default(), Vec::new)
}

fn unable(error: impl std::fmt::Display) -> Exit {
    eprintln!("error: {error}");
    Exit::Unable
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn serve(description: Description, generate: fn() -> Vec<Test>) -> Option<ExitCode> {
    #[cfg(feature = "cudarc")]
    if let Some(code) = crate::kit::serve_child() {
        return Some(code);
    }
    let mut words = std::env::args_os().skip(1);
    match words.next()?.to_str()? {
        protocol::GUARDIAN_FLAG => gputest_runner::os::serve_guardian(),
        #[cfg(unix)]
        protocol::WORKER_WORD => {
            let role = words.next().unwrap_or_default();
            if let Err(error) = crate::worker::serve(&role.to_string_lossy(), description, || {
                registry::collect(generate())
            }) {
                return Some(unable(format!("a worker lost its supervisor: {error}")).into());
            }
        }
        _ => return None,
    }
    Some(ExitCode::SUCCESS)
}

fn supervise(
    command_line: CommandLine,
    mut description: Description,
    generate: fn() -> Vec<Test>,
) -> Result<Exit, Error> {
    let CommandLine {
        mut options,
        test,
        bench,
    } = command_line;
    // The test expects libtest there: one process, its own exit code, and nothing skipped.
    let is_nested = restart::is_by_a_test() && options.tools().is_empty();
    if is_nested {
        options.config = Some("/dev/null".into());
    }
    let outer = if is_nested { None } else { outer_sanitizer() };
    let in_process = !cfg!(unix) || is_nested || outer.is_some_and(|outer| !outer.checks_children);
    if in_process {
        let names = std::env::vars_os().map(|(name, _)| name);
        names
            .filter(|name| Options::is_flag_variable(name))
            .for_each(|name| set_variable(&name, None));
        restart::mark();
    }
    if outer.is_some() {
        // A sanitizer fails a process that makes no CUDA call.
        crate::probe();
    }
    let mut tests = registry::collect(generate())?;
    description.tests = tests
        .iter_mut()
        .map(|test| {
            if in_process {
                test.spec.clone()
            } else {
                std::mem::take(&mut test.spec)
            }
        })
        .collect();
    if bench && !test {
        description
            .tests
            .iter_mut()
            .for_each(|spec| spec.ignored = Some(String::new()));
    }
    let suites = [own_suite(description)?];
    if options.libtest.list {
        return list(&suites, &options);
    }
    if !is_nested {
        nextest::refuse_known_skips(&suites, &options)?;
    }
    let directory = &suites[0].binary.directory;
    let root = directory
        .ancestors()
        .find(|folder| folder.join("Cargo.lock").is_file())
        .unwrap_or(directory);
    let bench = in_process.then(|| {
        crate::setting::tell(None, options.scale);
        Bench::new(tests, is_nested)
    });
    let is_plain = || {
        let selected = options.selection.matcher();
        suites[0]
            .description
            .tests
            .iter()
            .all(|spec| spec.role == Role::Adopted || !selected(spec))
    };
    let probe = match is_nested && is_plain() {
        // It may have been started anew so as to find the driver untouched.
        true => Some(Probe::Absent("not looked for".into())),
        false => (in_process || outer.is_some()).then(|| crate::probe().clone()),
    };
    let run = Run {
        outer,
        probe,
        is_nested,
        in_process: bench.as_ref().map(|bench| bench as _),
        ..Run::new(&suites, &options, root)
    };
    let results = gputest_runner::run(run, &mut Console::new(&options));
    bench.inspect(|bench| bench.close());
    Ok(results?.exit())
}

fn own_suite(description: Description) -> Result<Suite, Error> {
    let places = std::env::current_exe().and_then(|path| Ok((path, std::env::current_dir()?)));
    let (path, directory) = places.map_err(|error| {
        Error::new(
            format!("cannot find this program or its folder: {error}"),
            "run it from a folder that exists",
        )
    })?;
    // A Cargo command would need the features and the profile that it was built with.
    let rerun = vec![path.display().to_string()];
    Ok(Suite {
        binary: Binary {
            harness: Harness::Gputest,
            path,
            runner: Vec::new(),
            directory,
            env: Vec::new(),
        },
        sanitized: None,
        description,
        rerun,
    })
}

fn list(suites: &[Suite], options: &Options) -> Result<Exit, Error> {
    let tests = match nextest::wants_ignored(options) {
        true => nextest::not_to_run(suites, options)?
            .into_iter()
            .map(|(test, _)| test)
            .collect(),
        false => plan::select(suites, &options.selection)?.tests,
    };
    // A reader that has seen enough may close the pipe.
    let _ = print_list(
        tests.iter().map(|test| test.spec.name.as_str()),
        options.libtest.format(),
    );
    Ok(Exit::Success)
}
