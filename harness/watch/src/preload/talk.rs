//! The messages. The library writes its JSON by hand, as it is built without serde.

use crate::{Health, KernelUse, Profile, Trace};
use std::fmt::{self, Display, Formatter, Write};

/// What is known once a test's thread has returned.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(not(preloaded), derive(serde::Deserialize))]
pub struct Observed {
    pub health: Health,
    pub trace: Option<Trace>,
    /// Whether anything in the process has started the driver.
    pub uses_cuda: bool,
    /// Whether it has a child that nobody has waited for. Looked for only under one of our tools.
    pub has_children: bool,
}

/// From the library, as one line. It waits for an [`Answer`] to each.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(not(preloaded), derive(serde::Deserialize))]
pub enum Told {
    Hello {
        pid: u32,
        /// Whether a sanitizer is in the process.
        attached: bool,
    },
    /// The main thread is about to start another.
    Thread,
    Done(Observed),
}

/// From the supervisor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// The thread is a test's, with this slot.
    Test(usize),
    GoOn,
    /// Go on, and ask no more.
    Retire,
    /// Exit now, so that the leak check runs.
    Exit,
}

impl Answer {
    pub fn to_bytes(self) -> [u8; 8] {
        let number = match self {
            Self::GoOn => 0,
            Self::Retire => 1,
            Self::Exit => 2,
            Self::Test(slot) => 3 + slot as u64,
        };
        number.to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        match u64::from_le_bytes(bytes) {
            0 => Self::GoOn,
            1 => Self::Retire,
            2 => Self::Exit,
            number => Self::Test((number - 3) as usize),
        }
    }
}

struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' | ..' ' => write!(f, "\\u{:04x}", u32::from(c)),
            _ => f.write_char(c),
        })?;
        f.write_char('"')
    }
}

/// Writes `"name":value,` for each variable.
macro_rules! fields {
    ($f:expr, $($name:ident),*) => {
        $(write!($f, concat!("\"", stringify!($name), "\":{},"), $name)?;)*
    };
}

fn write_trace(f: &mut Formatter<'_>, trace: &Trace) -> fmt::Result {
    let Trace {
        profile,
        kernels,
        loaded: _,
        opaque,
        times_gpu,
        driver_micros,
    } = trace;
    let Profile {
        launches,
        shared_launches,
        peak_bytes,
        managed_bytes,
        own_pool,
    } = profile;
    f.write_char('{')?;
    fields!(f, opaque, times_gpu, driver_micros);
    f.write_str(r#""profile":{"#)?;
    fields!(f, launches, shared_launches, peak_bytes, managed_bytes);
    write!(f, r#""own_pool":{own_pool}}},"kernels":{{"#)?;
    for (
        index,
        (
            name,
            KernelUse {
                launches,
                threads,
                shared,
            },
        ),
    ) in kernels.iter().enumerate()
    {
        write!(
            f,
            "{}{}:{{",
            if index == 0 { "" } else { "," },
            Quoted(name)
        )?;
        fields!(f, launches, threads);
        write!(f, r#""shared":{shared}}}"#)?;
    }
    f.write_str("}}")
}

impl Display for Told {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hello { pid, attached } => {
                write!(f, r#"{{"Hello":{{"pid":{pid},"attached":{attached}}}}}"#)
            }
            Self::Thread => f.write_str(r#""Thread""#),
            Self::Done(Observed {
                health,
                trace,
                uses_cuda,
                has_children,
            }) => {
                write!(
                    f,
                    r#"{{"Done":{{"uses_cuda":{uses_cuda},"has_children":{has_children},"health":"#
                )?;
                match health {
                    Health::Faulted(error) => write!(f, r#"{{"Faulted":{}}}"#, Quoted(error))?,
                    plain => write!(f, r#""{plain:?}""#)?,
                }
                if let Some(trace) = trace {
                    f.write_str(r#","trace":"#)?;
                    write_trace(f, trace)?;
                }
                f.write_str("}}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serde_reads_what_the_library_writes() {
        let used = KernelUse {
            launches: 1,
            threads: u64::MAX,
            shared: true,
        };
        let trace = Trace {
            profile: Profile {
                launches: 2,
                shared_launches: 3,
                peak_bytes: 4,
                managed_bytes: 5,
                own_pool: true,
            },
            kernels: [
                ("_Z1fv".into(), used),
                ("a\"\\\n\u{e9}".into(), KernelUse::default()),
            ]
            .into(),
            opaque: true,
            times_gpu: true,
            driver_micros: 6,
            ..Trace::default()
        };
        let done = |health, trace| {
            Told::Done(Observed {
                health,
                trace,
                uses_cuda: true,
                has_children: true,
            })
        };
        for told in [
            Told::Hello {
                pid: 7,
                attached: true,
            },
            Told::Thread,
            done(Health::Good, None),
            done(Health::Reset, Some(Trace::default())),
            done(Health::Capturing, None),
            done(Health::Faulted("CUDA error 1".into()), Some(trace)),
        ] {
            assert_eq!(
                serde_json::from_str::<Told>(&told.to_string()).unwrap(),
                told
            );
        }
    }

    #[test]
    fn an_answer_survives_the_socket() {
        for answer in [
            Answer::Test(0),
            Answer::Test(70_000),
            Answer::GoOn,
            Answer::Retire,
            Answer::Exit,
        ] {
            assert_eq!(Answer::from_bytes(answer.to_bytes()), answer);
        }
    }
}
