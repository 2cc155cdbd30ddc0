use super::{Setup, Terms, TestRef};
use crate::config::{Config, Settings};
use crate::model::{Allow, Capability, Heavy, Outer, Pass, Probe, Role, TestSpec, Tool, Version};
use crate::options::{Options, Sanitize};
use crate::sanitizer::{Sanitizer, ToolSetup};
use crate::{Error, Suite};
use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

fn timeout_factor(tool: Tool) -> u32 {
    if tool == Tool::Racecheck { 30 } else { 10 }
}

/// What becomes of one test under one pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// It runs on these terms.
    Run(Box<Terms>),
    /// It is skipped for this reason.
    Skip(String),
}

/// Decides skips and terms. What it is not told about the machine, it assumes to be there.
#[derive(Debug)]
pub struct Planner<'a> {
    options: &'a Options,
    configs: Vec<Config>,
    /// The GPU.
    pub probe: Option<Probe>,
    /// The sanitizer's version.
    pub version: Option<Version>,
    /// The sanitizer around the native pass.
    pub outer: Option<Outer>,
}

impl<'a> Planner<'a> {
    /// Reads each suite's config.
    pub fn new(suites: &[Suite], options: &'a Options) -> Result<Self, Error> {
        let config =
            |suite: &Suite| Config::find(options.config.as_deref(), &suite.binary.directory);
        let configs = suites.iter().map(config).collect::<Result<_, _>>()?;
        Ok(Self {
            options,
            configs,
            probe: None,
            version: None,
            outer: None,
        })
    }

    /// The config of each suite.
    pub fn configs(&self) -> &[Config] {
        &self.configs
    }

    /// Whether the native pass of `test` can use a GPU, so that one is worth looking for.
    pub fn may_use_gpu(&self, test: TestRef<'_>) -> bool {
        role(
            test.spec,
            &self.configs[test.suite_index].settings(test.key(), Pass::Native, None),
        ) != Role::Host
    }

    /// The passes that a run would have, for a listing. None where the run would be refused, as its
    /// tests must then run and fail, not be skipped.
    pub fn foreseen_passes(&mut self) -> Vec<Pass> {
        let options = self.options;
        let (asked, is_auto) = (
            if self.outer.is_some() {
                &[]
            } else {
                options.tools()
            },
            options.sanitize == Some(Sanitize::Auto),
        );
        let has_gpu = matches!(self.probe, None | Some(Probe::Present(_)));
        let sanitizer = (has_gpu && !asked.is_empty())
            .then(|| Sanitizer::find(options.sanitizer.as_deref()).ok())
            .flatten();
        self.version = sanitizer.map(|found| found.version);
        if (options.require_gpu && !has_gpu)
            || (!asked.is_empty() && !is_auto && self.version.is_none())
        {
            return Vec::new();
        }
        options.passes(
            if self.version.is_some() { asked } else { &[] },
            self.outer.is_some(),
        )
    }

    /// Decides one test under one pass.
    pub fn decide(&self, test: TestRef<'_>, pass: Pass) -> Decision {
        // Under an outer sanitizer the pass is native in name only.
        let tool = pass.tool().or(self.outer.and_then(|outer| outer.tool));
        let config = &self.configs[test.suite_index];
        let settings = config.settings(
            test.key(),
            tool.map_or(Pass::Native, Pass::Under),
            self.version,
        );
        match self.skip(test.spec, pass, tool, &settings) {
            Some(reason) => Decision::Skip(reason),
            None => Decision::Run(Box::new(self.terms(test, pass, tool, settings))),
        }
    }

    fn skip(
        &self,
        spec: &TestSpec,
        pass: Pass,
        tool: Option<Tool>,
        settings: &Settings,
    ) -> Option<String> {
        let selection = &self.options.selection;
        if let Some(reason) = spec
            .ignored
            .as_ref()
            .filter(|_| !selection.ignored && !selection.include_ignored)
        {
            return Some(if reason.is_empty() {
                IGNORED.into()
            } else {
                reason.clone()
            });
        }
        if settings.skip.is_some() {
            return settings.skip.clone();
        }
        match (role(spec, settings), &self.probe) {
            (Role::Host, _) => return pass.tool().map(|_| "a host test runs natively only".into()),
            (Role::Gpu, Some(Probe::Absent(why))) => return Some(why.clone()),
            (_, Some(Probe::Present(cuda))) => {
                if let Some(why) = spec.options.requires.unmet(cuda) {
                    return Some(why);
                }
            }
            _ => {}
        }
        if let Some(expect) = spec
            .options
            .expect
            .as_ref()
            .filter(|expect| pass != Pass::Under(expect.tool))
        {
            return Some(format!(
                "expects a finding, so it runs only with --sanitize={}",
                expect.tool
            ));
        }
        if (tool.is_some() || self.outer.is_some())
            && !self.options.include_heavy
            && settings.heavy != Some(false)
        {
            match spec.options.heavy.or(settings.heavy.map(|_| Heavy::Work)) {
                Some(Heavy::ManagedMemory) => {
                    return Some(
                        "uvm_heavy: too slow under a sanitizer; --include-heavy runs it".into(),
                    );
                }
                Some(Heavy::Work) => {
                    return Some(
                        "heavy: too slow under a sanitizer; --include-heavy runs it".into(),
                    );
                }
                None => {}
            }
        }
        self.skip_under(spec, tool?)
    }

    fn skip_under(&self, spec: &TestSpec, tool: Tool) -> Option<String> {
        let needs = |capability| spec.options.requires.capabilities.contains(&capability);
        if needs(Capability::DynamicParallelism) && tool != Tool::Memcheck {
            return Some(format!("{tool} cannot check dynamic parallelism"));
        }
        if needs(Capability::Ipc) && tool == Tool::Initcheck {
            return Some("initcheck cannot see what another process writes to IPC memory".into());
        }
        let mut skips = spec.options.skip_under.iter();
        skips
            .find(|skip| skip.tools.contains(&tool) && skip.versions.contains(self.version))
            .map(|skip| skip.reason.clone())
    }

    fn terms(
        &self,
        test: TestRef<'_>,
        pass: Pass,
        tool: Option<Tool>,
        settings: Settings,
    ) -> Terms {
        let (spec, options) = (test.spec, &test.spec.options);
        let role = role(spec, &settings);
        let limit = settings
            .timeout
            .or(options.timeout)
            .or(self.options.timeout)
            .or(settings.default_timeout);
        let limit = limit.or((spec.role != Role::Adopted).then_some(DEFAULT_TIMEOUT));
        let tool = tool.or(self.outer.map(|_| Tool::Racecheck));
        let factor = tool.map_or(1, |tool| {
            settings.timeout_factor.unwrap_or(timeout_factor(tool))
        });
        let blocking_launches = settings
            .blocking_launches
            .unwrap_or(options.blocking_launches);
        Terms {
            limit: limit.map(|limit| limit.saturating_mul(factor)),
            allow: Allow {
                api_errors: options.allow.api_errors || settings.allow.api_errors,
                faults: options.allow.faults || settings.allow.faults,
                leaks: options.allow.leaks || settings.allow.leaks,
            },
            uses_gpu: role == Role::Gpu
                || (role == Role::Adopted && matches!(self.probe, None | Some(Probe::Present(_)))),
            exclusive: settings.exclusive.unwrap_or(options.exclusive),
            deadline: None,
            setup: Setup {
                tool: tool.map_or_else(ToolSetup::default, |_| ToolSetup {
                    blocking_launches,
                    ..settings.tool
                }),
                env: settings.env,
                allow_leaks_from: settings.allow_leaks_from,
                isolated: self.options.isolate
                    || (pass == Pass::Native && test.suite.description.is_unwatched)
                    || settings.isolated.unwrap_or(options.isolated),
                all_devices: self.options.gpu_per_worker && options.requires.devices > 1,
                ..Setup::default()
            },
        }
    }
}

/// The reason of a bare `#[ignore]`.
pub(crate) const IGNORED: &str = "marked #[ignore]";

fn role(spec: &TestSpec, settings: &Settings) -> Role {
    match (settings.host, spec.role) {
        (Some(true), _) => Role::Host,
        (Some(false), Role::Host) => Role::Gpu,
        (_, role) => role,
    }
}
