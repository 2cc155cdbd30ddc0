use super::numbers;
use crate::model::Location;
use gputest_monitor::marks::{OWN_FRAME, SLOT_FRAME};
use std::borrow::Cow;

/// `file:line`, where the file may hold colons and spaces.
fn location(text: &str) -> Option<Location> {
    let (file, line) = text.rsplit_once(':')?;
    Some(Location::new(
        file,
        numbers::leading(line)?.try_into().ok()?,
    ))
}

/// One place in device code.
pub(super) struct DeviceFrame {
    pub function: String,
    pub location: Option<Location>,
}

impl DeviceFrame {
    /// Reads `name+0x20 in file:line`, and the older `0x20 in file:line:name` and `file:line:name [0x20]`.
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let text = text
            .rsplit_once(" [")
            .filter(|_| text.ends_with(']'))
            .map_or(text, |(before, _)| before);
        let (function, place) = match text.split_once(" in ") {
            Some((offset, rest)) if offset.starts_with("0x") => file_first(rest),
            Some((function, place)) => (function, location(place)),
            None if text.starts_with("0x") => ("", None),
            None => file_first(text),
        };
        Self {
            function: plain_name(function),
            location: place,
        }
    }

    /// Whether it is in one of the toolkit's headers, which the user cannot fix.
    pub fn is_toolkit(&self) -> bool {
        let Some(Location { file, .. }) = &self.location else {
            return true;
        };
        let name = file.rsplit('/').next().unwrap_or(file);
        let is_header = name.ends_with(".h") || name.ends_with(".hpp");
        (is_header
            && [
                "sm_",
                "device_atomic_",
                "device_functions",
                "cuda_",
                "__nv_",
            ]
            .iter()
            .any(|start| name.starts_with(start)))
            || [
                "-linux/include/",
                "/cuda/include/",
                "/include/crt/",
                "/include/cooperative_groups",
                "/include/cccl/",
            ]
            .iter()
            .any(|part| file.contains(part))
    }
}

/// Splits `file:line:name`; anything else is all name.
fn file_first(text: &str) -> (&str, Option<Location>) {
    let split = text.split_once(':').and_then(|(file, rest)| {
        let (line, function) = rest.split_once(':')?;
        Some((function, Some(Location::new(file, line.parse().ok()?))))
    });
    split.unwrap_or((text, None))
}

/// `void demo::f<int>(T1 *)+0x20` as `demo::f<int>`.
fn plain_name(signature: &str) -> String {
    let signature = signature
        .strip_prefix("[clone ")
        .and_then(|rest| rest.split_once("] "))
        .map_or(signature, |(_, own)| own);
    let signature = signature.replace("(anonymous namespace)::", "");
    let signature = signature
        .split("+0x")
        .next()
        .unwrap_or_default()
        .split(":0x")
        .next()
        .unwrap_or_default();
    let (mut depth, mut start) = (0, 0);
    for (at, c) in signature.char_indices() {
        match c {
            '<' => depth += 1,
            '>' => depth -= 1,
            ' ' if depth == 0 => start = at + 1,
            '(' if depth == 0 => return signature[start..at].into(),
            _ => {}
        }
    }
    signature[start..].into()
}

/// One place in host code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostFrame<'a> {
    /// The function. Rust names are demangled.
    pub function: Cow<'a, str>,
    /// Its line, where the binary has debug info.
    pub location: Option<Location>,
}

/// A Rust name as its source spells it. The tool prints one mangled, or with only its path taken apart.
fn demangle(function: &str) -> Cow<'_, str> {
    let is_hash = |part: &str| part.len() == 17 && part.starts_with('h');
    let mangled = match function.contains('$') || function.rsplit("::").next().is_some_and(is_hash)
    {
        true => {
            let parts: String = function
                .split("::")
                .map(|part| format!("{}{part}", part.len()))
                .collect();
            Cow::Owned(format!("_ZN{parts}E"))
        }
        false => Cow::Borrowed(function),
    };
    let name = [function, &mangled]
        .into_iter()
        .find_map(|name| rustc_demangle::try_demangle(name).ok());
    name.map_or(function.into(), |name| format!("{name:#}").into())
}

impl<'a> HostFrame<'a> {
    fn parse(text: &'a str) -> Self {
        let text = text.split(" [0x").next().unwrap_or(text).trim();
        let (function, location) = match text.split_once(" in ") {
            Some((function, place)) => (function, location(place)),
            None => file_first(text),
        };
        let function = demangle(function);
        Self { function, location }
    }

    /// Whether it has a line, and is not the language's or a harness's own.
    pub fn is_programs(&self) -> bool {
        const CRATES: &[&str] = &[
            "gputest::",
            "gputest_monitor::",
            "std::",
            "core::",
            "alloc::",
            "__device_stub",
            "cudaLaunch",
            "cudaError cuda",
        ];
        const FOLDERS: &[&str] = &[
            "/rustc/",
            "library/test/src/",
            "library/std/src/",
            "library/core/src/",
            "-linux/include/",
            "/cuda/include/",
            ".stub.c",
            "nptl/pthread_",
            "sysdeps/",
            "csu/libc-",
        ];
        self.is_outside(CRATES, FOLDERS) && !self.function.contains("gputest::registry::")
    }

    fn is_users(&self) -> bool {
        self.is_programs()
            && self.is_outside(
                &["cudarc::", "cust::"],
                &["/.cargo/registry/", "/.cargo/git/"],
            )
    }

    fn is_outside(&self, crates: &[&str], folders: &[&str]) -> bool {
        let function = self.function.trim_start_matches('<');
        !crates.iter().any(|name| function.starts_with(name))
            && self
                .location
                .as_ref()
                .is_some_and(|at| !folders.iter().any(|folder| at.file.contains(folder)))
    }
}

/// A record's host frames, innermost first. They are most of a log, so they are read on demand.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Backtrace(pub(super) String);

impl Backtrace {
    /// The frames.
    pub fn frames(&self) -> impl Iterator<Item = HostFrame<'_>> {
        self.0.lines().map(HostFrame::parse)
    }

    /// The innermost line of the user's own code. In a library's own tests, that of the test.
    pub fn caller(&self) -> Option<Location> {
        let test = || {
            self.frames()
                .filter(|frame| frame.is_programs() && !frame.function.contains("closure"))
                .last()
        };
        self.frames()
            .find(HostFrame::is_users)
            .or_else(test)?
            .location
    }

    /// The slot of the test whose thread this is.
    pub fn slot(&self) -> Option<usize> {
        let digits = self
            .0
            .split(SLOT_FRAME)
            .skip(1)
            .filter_map(|rest| rest.chars().next()?.to_digit(16));
        digits
            .map(|digit| digit as usize)
            .reduce(|slot, digit| slot.saturating_mul(16).saturating_add(digit))
    }

    /// Whether the monitor itself made the call.
    pub fn is_monitors_own(&self) -> bool {
        self.0.contains(OWN_FRAME)
    }

    /// Whether a function, file or library in it contains `part`.
    pub fn mentions(&self, part: &str) -> bool {
        self.0.contains(part) || self.frames().any(|frame| frame.function.contains(part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn device_frames_of_every_version() {
        for (text, function, place) in [
            ("fill+0x60 in /a b/k.cu:5", "fill", Some(("/a b/k.cu", 5))),
            (
                "[clone void n::k<int>(T1 *)] void poke<int, 2>(T1 *, int)+0xa0 in k.cu:45",
                "poke<int, 2>",
                Some(("k.cu", 45)),
            ),
            (
                "0x160 in /p/k.cu:6:n::k(int *)",
                "n::k",
                Some(("/p/k.cu", 6)),
            ),
            ("/p/k.cu:9:k() [0x20]", "k", Some(("/p/k.cu", 9))),
            ("k():0x160 in k.cu:6", "k", Some(("k.cu", 6))),
            ("0x70 in n::k(int *)", "n::k", None),
            (
                "race+0xd0 in k.cu:14 [512 hazards]",
                "race",
                Some(("k.cu", 14)),
            ),
        ] {
            let frame = DeviceFrame::parse(text);
            assert_eq!(
                (frame.function.as_str(), frame.location),
                (function, place.map(|(f, l)| Location::new(f, l))),
                "{text}"
            );
        }
    }

    #[test]
    fn a_backtrace_names_its_caller_and_its_slot() {
        let backtrace = Backtrace(
            "cuLaunchKernel [0x1] in libcuda.so.1\n\
             _$LT$cudarc..driver..Args$u20$as$u20$Launch$GT$::launch::h35f6dc80305a37fd in src/launch.rs:9 [0x2]\n\
             suite::vector::adds::_$u7b$$u7b$closure$u7d$$u7d$::h8a6a9ae44e8a33fe in tests/a.rs:27 [0x3]\n\
             gputest::worker::marks::gputest_slot_1::h8a6a9ae44e8a33fe [0x4]\n\
             gputest::worker::marks::gputest_slot_a::h8a6a9ae44e8a33fe [0x5]"
                .into(),
        );
        assert_eq!(backtrace.caller(), Some(Location::new("tests/a.rs", 27)));
        assert_eq!(backtrace.slot(), Some(0x1a));
        let names: Vec<_> = backtrace.frames().map(|frame| frame.function).collect();
        assert_eq!(
            names[1..3],
            [
                "<cudarc::driver::Args as Launch>::launch",
                "suite::vector::adds::{{closure}}"
            ]
        );
    }
}
