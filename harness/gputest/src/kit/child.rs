use anyhow::{Context, Result, anyhow, ensure};
use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

/// The first argument of a child; the function's name follows.
const ROLE: &str = "--gputest-child";

/// What [`child!`](super::child) expands to.
pub mod private {
    pub use inventory;

    /// A function that a child can be asked to run.
    pub struct Entry {
        /// Its full path.
        pub name: fn() -> &'static str,
        /// The function.
        pub run: fn(&[String]) -> anyhow::Result<()>,
    }

    inventory::collect!(Entry);
}

/// A [`Child`](crate::kit::Child) that runs the named `fn(&[String]) -> anyhow::Result<()>`.
///
/// ```no_run
/// fn greet(args: &[String]) -> anyhow::Result<()> {
///     let gpu = gputest::Gpu::open(0)?;
///     println!("hello, {}, from {}", args[0], gpu.context().name()?);
///     Ok(())
/// }
///
/// gputest::kit::child!(greet).arg("parent").run()?;
/// # anyhow::Ok(())
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __gputest_child {
    ($function:path $(,)?) => {{
        $crate::kit::__private::inventory::submit! {
            $crate::kit::__private::Entry {
                name: || ::std::any::type_name_of_val(&$function),
                run: $function,
            }
        }
        $crate::kit::Child::named(::std::any::type_name_of_val(&$function))
    }};
}

/// A function of the test binary, to be run in a new process. The binary is started again, never
/// forked: a forked child cannot use CUDA. A sanitizer checks the child as part of the test.
#[derive(Debug)]
#[must_use = "nothing is started until `run`"]
pub struct Child {
    function: String,
    args: Vec<String>,
    stdin: Option<Stdio>,
}

impl Child {
    /// By the function's full path. [`child!`](super::child) must name it somewhere in the binary.
    pub fn named(function: impl Into<String>) -> Self {
        Self {
            function: function.into(),
            args: Vec::new(),
            stdin: None,
        }
    }

    /// Adds one of the function's arguments.
    pub fn arg(mut self, arg: impl ToString) -> Self {
        self.args.push(arg.to_string());
        self
    }

    /// Gives the child a standard input, which is also the way to hand it a file descriptor.
    pub fn stdin(self, stdin: impl Into<Stdio>) -> Self {
        Self {
            stdin: Some(stdin.into()),
            ..self
        }
    }

    /// Runs the function and waits. Its error, panic or crash is an error here, and what it prints
    /// is the test's output.
    pub fn run(self) -> Result<()> {
        let function = self.function.clone();
        let status = self
            .command()?
            .status()
            .with_context(|| format!("cannot start a child for {function}"))?;
        ensure!(
            status.success(),
            "the child that ran {function} ended with {status}; see the test's output"
        );
        Ok(())
    }

    /// The command, for a test that talks to the child while it runs. Wait for it before the test ends.
    pub fn command(self) -> Result<Command> {
        Ok(self.command_of(&env::current_exe().context("cannot find the test binary")?))
    }

    /// The command that runs the function in another gputest binary.
    pub fn command_of(self, binary: &Path) -> Command {
        let mut command = Command::new(binary);
        command
            .arg(ROLE)
            .arg(self.function)
            .args(self.args)
            .stdin(self.stdin.unwrap_or_else(Stdio::null));
        command
    }
}

/// Runs the function that the arguments name, if this process is a child.
pub(crate) fn serve_child() -> Option<ExitCode> {
    if env::args_os().nth(1).as_deref() != Some(OsStr::new(ROLE)) {
        return None;
    }
    let words: Vec<String> = env::args_os()
        .skip(2)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let outcome =
        std::panic::catch_unwind(|| serve(&words).map(|()| crate::fixture::release_all()))
            .unwrap_or_else(|_| Err(anyhow!("the child's function panicked or asked for a skip")));
    crate::gpu::close();
    Some(
        match outcome.and(crate::gpu::after_test().map_err(anyhow::Error::msg)) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("Error: {error:?}");
                gputest_runner::Exit::Failure.into()
            }
        },
    )
}

fn serve(words: &[String]) -> Result<()> {
    let (name, args) = words
        .split_first()
        .with_context(|| format!("{ROLE} needs a function's name"))?;
    let entry = inventory::iter::<private::Entry>()
        .find(|entry| (entry.name)() == name)
        .ok_or_else(|| {
            gputest_runner::Error::new(
                format!("this binary has no child function `{name}`"),
                "start it with `gputest::kit::child!(function)`",
            )
        })?;
    (entry.run)(args)?;
    // No worker watches this process, and a fault in a kernel that nobody waited for must not pass.
    crate::gpu::synchronize()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wants_two(args: &[String]) -> Result<()> {
        ensure!(args == ["--list", "a b"], "got {args:?}");
        Ok(())
    }

    #[test]
    fn the_role_and_its_arguments_travel_on_the_command_line() {
        let command = crate::kit::child!(wants_two)
            .arg("--list")
            .arg("a b")
            .command()
            .unwrap();
        let words: Vec<String> = command
            .get_args()
            .map(|word| word.to_str().unwrap().into())
            .collect();
        assert_eq!(words[0], ROLE);
        serve(&words[1..]).unwrap();
        assert_eq!(
            serve(&words[1..3]).unwrap_err().to_string(),
            r#"got ["--list"]"#
        );
    }

    #[test]
    fn an_unknown_function_is_an_error() {
        assert!(
            serve(&["nowhere".into()])
                .unwrap_err()
                .to_string()
                .contains("no child function `nowhere`")
        );
    }
}
