use super::gate::{Claim, Gate, Held};
use super::preload;
use crate::history::History;
use crate::model::{Pass, Probe, Tool, Trace};
use crate::options::Options;
use crate::os::Supervision;
use crate::plan::{Check, Planner};
use crate::protocol::WorkerRole;
use crate::sanitizer::Sanitizer;
use crate::state::Logs;
use crate::{Binary, Error};
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

/// The device memory of one context.
const CONTEXT_BYTES: u64 = 768 << 20;

/// What the threads of a run share.
pub struct Context<'a> {
    pub options: &'a Options,
    pub planner: Planner<'a>,
    pub passes: Vec<Pass>,
    pub histories: Vec<History>,
    pub logs: Logs,
    /// Absent where the tests run in this process, which then dies of a signal as libtest does.
    pub supervision: Option<Supervision>,
    pub began: Instant,
    /// The library that traces the native pass.
    pub tracer: Option<PathBuf>,
    /// What the first context found free.
    pub free_bytes: OnceLock<u64>,
    /// The processes that have the GPU open.
    pub gpu_processes: AtomicUsize,
    /// Whether each test that has been traced times the GPU, by its id.
    timers: Mutex<HashMap<usize, bool>>,
    pub sanitizer: OnceLock<Result<Sanitizer, Error>>,
    workers: AtomicU32,
    gate: Gate,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options, planner: Planner<'a>, state: &Path) -> Self {
        Self {
            options,
            planner,
            passes: Vec::new(),
            histories: Vec::new(),
            logs: Logs::new(state),
            supervision: None,
            began: Instant::now(),
            tracer: None,
            free_bytes: OnceLock::new(),
            gpu_processes: AtomicUsize::new(0),
            timers: Mutex::default(),
            sanitizer: OnceLock::new(),
            workers: AtomicU32::new(0),
            gate: Gate::default(),
        }
    }

    /// Looked for on first use: a native run needs it only to explain a fault.
    pub fn sanitizer(&self) -> Result<&Sanitizer, &Error> {
        self.sanitizer
            .get_or_init(|| Sanitizer::find(self.options.sanitizer.as_deref()))
            .as_ref()
    }

    pub fn interrupted(&self) -> Option<i32> {
        self.supervision.as_ref()?.interrupted()
    }

    /// Seconds since the run began.
    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn next_worker(&self) -> u32 {
        self.workers.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Whether a test times the GPU with events, once it has been traced.
    pub fn times_gpu(&self, id: usize) -> Option<bool> {
        self.timers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&id)
            .copied()
    }

    pub fn note_trace(&self, id: usize, trace: &Trace) {
        self.timers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(id, trace.times_gpu);
    }

    /// How many GPUs the workers are spread over.
    pub fn devices(&self) -> usize {
        let cuda = self.planner.probe.as_ref().and_then(Probe::cuda);
        cuda.filter(|_| self.options.gpu_per_worker)
            .map_or(1, |cuda| cuda.devices.len())
    }

    fn device_bytes(&self) -> u64 {
        let total = || Some(self.planner.probe.as_ref()?.cuda()?.devices.first()?.memory);
        self.free_bytes
            .get()
            .map(|free| free + CONTEXT_BYTES)
            .or_else(total)
            .unwrap_or(u64::MAX)
    }

    /// How many contexts fit, with half of each device left for the tests.
    pub fn most_gpu_workers(&self) -> usize {
        usize::try_from(self.device_bytes() / 2 / CONTEXT_BYTES)
            .unwrap_or(usize::MAX)
            .max(1)
            .saturating_mul(self.devices())
    }

    /// Waits until `check` may run. With none, it is for opening a context.
    pub fn claim(&self, device: usize, check: Option<&Check<'_>>) -> Held<'_> {
        let claim = check.map_or(
            Claim {
                device: Some(device),
                exclusive: false,
                bytes: 0,
            },
            |check| {
                let remembered = self.histories[check.test.suite_index].peak_bytes(check.name());
                Claim {
                    device: (check.terms.uses_gpu && !check.terms.setup.all_devices)
                        .then_some(device),
                    exclusive: check.terms.exclusive,
                    bytes: check.test.spec.options.requires.memory.max(remembered),
                }
            },
        );
        let contexts = self
            .gpu_processes
            .load(Ordering::Relaxed)
            .div_ceil(self.devices()) as u64;
        let room = self.device_bytes().saturating_sub(contexts * CONTEXT_BYTES);
        self.gate
            .enter(claim, room, check.and_then(|check| check.terms.deadline))
    }

    /// How the worker of `check` is to behave.
    pub fn role(&self, check: &Check<'_>) -> WorkerRole {
        let setup = &check.terms.setup;
        WorkerRole {
            tool: check.pass.tool(),
            scale: self.options.scale,
            pace: check.pass == Pass::Under(Tool::Racecheck) && !self.options.no_speedups,
            tracer: self
                .tracer
                .clone()
                .filter(|_| check.pass == Pass::Native && !setup.untraced),
            list_kernels: self.options.unlaunched,
            excluded: setup.unshared_kernels.clone(),
            order_streams: setup.order_streams,
        }
    }

    /// The command that starts the binary of `check`, and the log that it will write.
    pub fn command(
        &self,
        check: &Check<'_>,
        worker: u32,
        device: usize,
    ) -> Result<(Command, Option<PathBuf>), String> {
        let (binary, setup) = (check.binary(), &check.terms.setup);
        let (mut prefix, mut log) = (binary.runner.clone(), None);
        let preloads = check
            .is_preloaded()
            .then(|| preload::variables(binary, &setup.env, &self.role(check)));
        let mut preloads = preloads.transpose()?.unwrap_or_default();
        if let Some(tool) = check.pass.tool() {
            if !prefix.is_empty() && !preloads.is_empty() {
                // A runner such as sudo would drop them.
                let settings = preloads
                    .drain(..)
                    .map(|(name, value)| [name, value].join("=".as_ref()));
                prefix.extend(["env".into()].into_iter().chain(settings));
            }
            let sanitizer = self
                .sanitizer()
                .map_err(|error| format!("{}; {}", error.cause, error.fix))?;
            let path = log.insert(self.logs.path(&format!("{tool}-{worker}.log"))?);
            let mut tool_setup = setup.tool.clone();
            tool_setup.exclude_kernels.extend(
                setup
                    .unshared_kernels
                    .iter()
                    .map(|name| format!("kne={name}")),
            );
            prefix.push(sanitizer.path.clone().into());
            prefix.extend(tool_setup.arguments(tool, sanitizer.version, path));
            // The sanitizer drops variables whose value is empty, so they are set again inside it.
            let empty: Vec<OsString> = setup
                .env
                .iter()
                .filter(|(_, value)| value.is_empty())
                .map(|(name, _)| format!("{name}=").into())
                .collect();
            if !empty.is_empty() {
                prefix.extend(["env".into()].into_iter().chain(empty));
            }
        }
        let mut command = command(binary, &prefix);
        if self.devices() > 1 && !setup.all_devices {
            let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
            let entry = visible
                .split(',')
                .nth(device)
                .filter(|entry| !entry.is_empty());
            command.env(
                "CUDA_VISIBLE_DEVICES",
                entry.map_or_else(|| device.to_string(), String::from),
            );
        }
        if self.options.unlaunched && check.pass == Pass::Native {
            // Else the runtime loads only what is launched.
            command.env("CUDA_MODULE_LOADING", "EAGER");
        }
        command.envs(&setup.env).envs(preloads);
        Ok((command, log))
    }

    /// Whether workers print straight to our own output.
    pub fn shows_output(&self, binary: &Binary) -> bool {
        // A sanitizer that is the Cargo runner writes its report among the tests' output.
        self.options.libtest.no_capture
            || (self.planner.outer.is_some() && !binary.runner.is_empty())
    }
}

/// Starts `binary` through `prefix`, in its directory, without the variables that are our flags.
pub fn command(binary: &Binary, prefix: &[OsString]) -> Command {
    let mut words = prefix
        .iter()
        .map(OsString::as_os_str)
        .chain([binary.path.as_os_str()]);
    let mut command = Command::new(words.next().unwrap_or_default());
    command
        .args(words)
        .current_dir(&binary.directory)
        .envs(binary.env.iter().map(|(name, value)| (name, value)));
    let names = std::env::vars_os()
        .map(|(name, _)| name)
        .chain(binary.env.iter().map(|(name, _)| name.clone()));
    for name in names.filter(|name| Options::is_flag_variable(name)) {
        command.env_remove(name);
    }
    command
}
