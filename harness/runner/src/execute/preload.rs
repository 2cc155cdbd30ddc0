//! Getting our library into a libtest binary.

use crate::protocol::WorkerRole;
use crate::{Binary, os};
use gputest_watch::preload::{
    ENTRY_VARIABLE, IMAGE, PACE_VARIABLE, TARGET_VARIABLE, TOOL_VARIABLE, TRACER_VARIABLE,
};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::OnceLock;

const LD_PRELOAD: &str = "LD_PRELOAD";

/// The library's path. It has no file, so none is left behind, and no space, at which `LD_PRELOAD` would split it.
fn entry() -> Result<&'static str, String> {
    static ENTRY: OnceLock<Result<String, String>> = OnceLock::new();
    let make = || {
        match IMAGE {
        [] => {
            Err("this cargo-gputest cannot watch libtest binaries; install one for Linux with glibc".into())
        }
        image => os::share_in_memory(image).map_err(|error| {
            format!("cannot make a file in memory: {error}; check `ulimit -n` and the sysctl vm.memfd_noexec")
        }),
    }
    };
    ENTRY.get_or_init(make).as_deref().map_err(String::clone)
}

/// The variables that load the library into `binary`, before whatever the user preloads. `env` is the config's.
pub fn variables(
    binary: &Binary,
    env: &BTreeMap<String, String>,
    role: &WorkerRole,
) -> Result<Vec<(OsString, OsString)>, String> {
    let (entry, of_cargo) = (
        entry()?,
        binary.env.iter().rfind(|(name, _)| name == LD_PRELOAD),
    );
    let users = env
        .get(LD_PRELOAD)
        .map(OsString::from)
        .or(of_cargo.map(|(_, value)| value.clone()));
    let users = users
        .or_else(|| std::env::var_os(LD_PRELOAD))
        .filter(|users| !users.is_empty());
    let all = Vec::from_iter([entry.into()].into_iter().chain(users)).join(":".as_ref());
    let values = [
        (LD_PRELOAD, Some(all)),
        (ENTRY_VARIABLE, Some(entry.into())),
        (TARGET_VARIABLE, Some(binary.path.clone().into())),
        (TOOL_VARIABLE, role.tool.map(|tool| tool.name().into())),
        (PACE_VARIABLE, role.pace.then(|| "1".into())),
        (TRACER_VARIABLE, role.tracer.clone().map(Into::into)),
    ];
    Ok(values
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)))
        .collect())
}
