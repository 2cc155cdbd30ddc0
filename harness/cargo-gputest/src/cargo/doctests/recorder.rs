//! What this executable does when Cargo starts it as rustdoc, or rustdoc starts it for a doctest.

use crate::cargo::record::Launch;
use gputest_runner::Exit;
use gputest_runner::suites::MERGED_NUMBER_VARIABLE;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Makes this executable stand in for rustdoc. It holds the real one.
pub const RUSTDOC_VARIABLE: &str = "CARGO_GPUTEST_RUSTDOC";
/// Makes this executable keep doctests. It holds the folder for them.
pub const FOLDER_VARIABLE: &str = "CARGO_GPUTEST_DOCTESTS";
/// The file in that folder that is rustdoc's standard output.
pub const OUTPUT: &str = "output";
/// Holds the copy of the merged executable that has started us.
const MERGED_VARIABLE: &str = "CARGO_GPUTEST_MERGED";
/// Makes a merged executable start that program for each doctest. rustdoc names the executable itself.
const MERGED_CHILD_VARIABLE: &str = "RUSTDOC_DOCTEST_BIN_PATH";

/// One start of rustdoc by Cargo.
#[derive(Serialize, Deserialize)]
pub struct RustdocLaunch {
    pub launch: Launch,
    pub arguments: Vec<String>,
}

/// How to run one doctest.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub file: PathBuf,
    pub number: Option<usize>,
}

impl Kept {
    /// rustdoc does not tell its run tool a doctest's name. But with one thread, it prints the name
    /// before the doctest and the result after it, so the length of the output tells which it is.
    pub fn path(folder: &Path, output_length: u64) -> PathBuf {
        folder.join(format!("{output_length}.json"))
    }
}

/// Acts as one of the recorders, if we were started as one.
pub fn serve_doctest_recorder() -> Option<Exit> {
    let served = match env::var_os(FOLDER_VARIABLE) {
        Some(folder) => keep(Path::new(&folder)),
        None => stand_in_for(env::var_os(RUSTDOC_VARIABLE)?.into()),
    };
    Some(served.unwrap_or_else(|error| {
        eprintln!("error: cargo-gputest cannot record a doctest: {error}");
        Exit::Unable
    }))
}

fn run(command: &mut Command) -> io::Result<Exit> {
    let has_passed = command.status()?.success();
    Ok(if has_passed {
        Exit::Success
    } else {
        Exit::Unable
    })
}

fn stand_in_for(rustdoc: PathBuf) -> io::Result<Exit> {
    let words = || env::args_os().skip(1);
    if !words().any(|word| word == "--test") {
        // Build scripts are told of rustdoc too.
        return run(Command::new(rustdoc).args(words()));
    }
    let arguments = words().map(|word| {
        word.into_string()
            .map_err(|word| io::Error::other(format!("`{}` is not UTF-8", word.display())))
    });
    let launch = RustdocLaunch {
        launch: Launch::of(rustdoc)?,
        arguments: arguments.collect::<io::Result<_>>()?,
    };
    writeln!(io::stdout(), "{}", serde_json::to_string(&launch)?)?;
    Ok(Exit::Success)
}

fn keep(folder: &Path) -> io::Result<Exit> {
    let output = fs::read(folder.join(OUTPUT))?;
    let length = output.len() as u64;
    let note = |kept: Kept| {
        fs::write(Kept::path(folder, length), serde_json::to_vec(&kept)?).map(|()| Exit::Success)
    };
    if let Some(file) = env::var_os(MERGED_VARIABLE) {
        let number = env::var(MERGED_NUMBER_VARIABLE).ok();
        let number = number.and_then(|number| number.parse().ok());
        let number = number.ok_or_else(|| io::Error::other("rustdoc gave it no number"))?;
        return note(Kept {
            file: file.into(),
            number: Some(number),
        });
    }

    let executable = env::args_os().nth(1).ok_or(io::ErrorKind::InvalidInput)?;
    let file = folder.join(format!("{length}.program"));
    fs::hard_link(&executable, &file).or_else(|_| fs::copy(&executable, &file).map(drop))?;
    if output.ends_with(b" ... ") {
        return note(Kept { file, number: None });
    }
    // No doctest has begun, so this executable holds merged doctests, and prints their names itself.
    run(Command::new(executable)
        .env(MERGED_VARIABLE, file)
        .env(MERGED_CHILD_VARIABLE, env::current_exe()?))
}
