use super::Config;
use super::file::{Allowance, Leaks, Rule, Text, any_matches};
use crate::model::{Allow, Pass, TestKey, Tool, Version};
use crate::sanitizer::ToolSetup;
use std::collections::BTreeMap;
use std::time::Duration;

/// What the config says about one test under one pass. Lists add up; of single values, the last wins.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// Why it is skipped.
    pub skip: Option<String>,
    /// `host`.
    pub host: Option<bool>,
    /// `heavy`.
    pub heavy: Option<bool>,
    /// `exclusive`.
    pub exclusive: Option<bool>,
    /// `isolated`.
    pub isolated: Option<bool>,
    /// `blocking-launches`.
    pub blocking_launches: Option<bool>,
    /// The limit of tests that set none.
    pub default_timeout: Option<Duration>,
    /// The limit that an override sets.
    pub timeout: Option<Duration>,
    /// `timeout-factor`.
    pub timeout_factor: Option<u32>,
    /// Whether `leaks` is `"strict"`.
    pub has_strict_leaks: bool,
    /// `allow`.
    pub allow: Allow,
    /// `allow-leaks-from`.
    pub allow_leaks_from: Vec<String>,
    /// `env`.
    pub env: BTreeMap<String, String>,
    /// `flags`, `exclude-kernels` and `suppressions`.
    pub tool: ToolSetup,
}

impl Config {
    /// Applies `[sanitize]`, the tool's table, then each `[[override]]` in order.
    pub fn settings(&self, key: TestKey<'_>, pass: Pass, version: Option<Version>) -> Settings {
        let mut settings = Settings {
            default_timeout: self.file.timeout.map(|limit| limit.0),
            has_strict_leaks: self.file.leaks == Some(Leaks::Strict),
            ..Settings::default()
        };
        if let Some(tool) = pass.tool() {
            let sections = self.sections().filter(|(only, rule)| {
                only.is_none_or(|only| only == tool) && rule.covers(key, pass, version)
            });
            for (only, rule) in sections {
                if any_matches(&rule.skip, key.test) {
                    settings.skip = Some(format!(
                        "in the `skip` list of [{}] in {}",
                        only.map_or("sanitize", Tool::name),
                        Self::NAME
                    ));
                }
                settings.default_timeout = rule
                    .timeout
                    .map(|limit| limit.0)
                    .or(settings.default_timeout);
                self.apply(rule, key, &mut settings);
            }
        }
        for rule in self
            .file
            .overrides
            .iter()
            .filter(|rule| rule.covers(key, pass, version))
        {
            if let Some(Text(reason)) = &rule.skip {
                settings.skip = Some(format!("{reason} ({})", Self::NAME));
            }
            settings.timeout = rule.timeout.map(|limit| limit.0).or(settings.timeout);
            self.apply(rule, key, &mut settings);
        }
        settings
    }

    fn apply<Skip>(&self, rule: &Rule<Skip>, key: TestKey<'_>, settings: &mut Settings) {
        if rule
            .only
            .as_ref()
            .is_some_and(|only| !any_matches(only, key.test))
        {
            settings.skip = Some(format!("not in the `only` list in {}", Self::NAME));
        }
        settings.host = rule.host.or(settings.host);
        settings.heavy = rule.heavy.or(settings.heavy);
        settings.exclusive = rule.exclusive.or(settings.exclusive);
        settings.isolated = rule.isolated.or(settings.isolated);
        settings.blocking_launches = rule.blocking_launches.or(settings.blocking_launches);
        settings.timeout_factor = rule
            .timeout_factor
            .map(u32::from)
            .or(settings.timeout_factor);
        settings.has_strict_leaks = rule
            .leaks
            .map_or(settings.has_strict_leaks, |leaks| leaks == Leaks::Strict);
        settings.allow.api_errors |= rule.allow.contains(&Allowance::ApiErrors);
        settings.allow.faults |= rule.allow.contains(&Allowance::Faults);
        settings.allow.leaks |= rule.allow.contains(&Allowance::Leaks);
        settings
            .allow_leaks_from
            .extend(rule.allow_leaks_from.iter().map(|part| part.0.clone()));
        settings.env.extend(rule.env.clone());
        settings.tool.flags.extend(
            rule.flags
                .iter()
                .flat_map(|flags| flags.get_ref().0.clone()),
        );
        settings
            .tool
            .exclude_kernels
            .extend(rule.exclude_kernels.iter().map(|filter| filter.0.clone()));
        if let Some(file) = &rule.suppressions {
            settings.tool.suppressions = Some(self.resolve(file.get_ref()));
        }
    }
}
