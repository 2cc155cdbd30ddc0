//! What the command itself prints. Results go to stdout, and everything about them to stderr.

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use gputest_runner::Error;
use gputest_runner::options::Color;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();

/// Applies `--color` to all that follows. `auto` heeds the terminal and `NO_COLOR`.
pub fn set_color(color: Color) {
    match color {
        Color::Auto => ColorChoice::Auto,
        Color::Always => ColorChoice::Always,
        Color::Never => ColorChoice::Never,
    }
    .write_global();
}

/// Whether stderr is coloured.
pub fn has_color() -> bool {
    AutoStream::choice(&io::stderr()) != ColorChoice::Never
}

/// Passes on what another program wrote to its stderr.
pub fn relay(bytes: &[u8]) {
    // With stderr gone there is no one left to tell.
    let _ = anstream::stderr().write_all(bytes);
}

/// A step, in Cargo's manner.
pub fn status(verb: &str, what: impl Display) {
    relay(format!("{GOOD}{verb:>12}{GOOD:#} {what}\n").as_bytes());
}

/// Something that the user should know.
pub fn note(text: impl Display) {
    relay(format!("{NOTE}note{NOTE:#}: {text}\n").as_bytes());
}

/// Why the command gives up.
pub fn error(error: &Error) {
    relay(format!("{BAD}error{BAD:#}: {error}\n").as_bytes());
}

/// Writes to stdout. A reader that has seen enough, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::new(
            format!("cannot write to stdout: {error}"),
            "check where it is redirected to",
        )),
        _ => Ok(()),
    }
}
