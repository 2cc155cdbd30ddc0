use super::is_default;
use super::words::word_enum;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

word_enum! {
    /// The rules by which a record in the sanitizer's log may go unreported. There are no others.
    Waiver, "waiver" {
        /// The test or the config allows its kind.
        Allowed = "allowed",
        /// A leak whose backtrace matches `allow-leaks-from`.
        AllowedLeakFrom = "allowed_leak_from",
        /// Memory that the process still held at exit. It is listed, and fails nothing.
        Held = "held",
        /// A call that one of NVIDIA's libraries makes to find out what the machine can do.
        LibrarysProbe = "librarys_probe",
        /// The tool is known to report this in correct code.
        Misreport = "misreport",
        /// One of the monitor's own calls failed. The monitor reports what that means.
        MonitorsOwnCall = "monitors_own_call",
        /// It only follows from a fault or a bad access that is reported.
        FollowOn = "follow_on",
        /// A leak of a test that failed before it reached its clean-up.
        TestGaveUp = "test_gave_up",
        /// A leak from a worker whose leak check cannot be believed. A test needs a new one to pass.
        SpoiledLeakCheck = "spoiled_leak_check",
        /// The driver refused memory while our other workers had the GPU open.
        RefusedMemory = "refused_memory",
        /// Another run of the test gave the same finding, which is reported.
        SeenAgain = "seen_again",
    }
}

/// What was not held against a test.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waived {
    /// Records that were allowed, or that the tool is known to misreport.
    pub records: u64,
    /// Kernel exclusions and other flags in force that narrow the check.
    pub exclusions: u32,
    /// Whether a suppressions file was in force. The tool does not say what it hid.
    pub suppressions: bool,
    /// All the records that are not reported, by rule.
    #[serde(skip_serializing_if = "is_default")]
    pub rules: BTreeMap<Waiver, u64>,
}

impl Waived {
    /// Counts `records` under `rule`.
    pub fn add(&mut self, rule: Waiver, records: u64) {
        if records > 0 {
            let count = self.rules.entry(rule).or_default();
            *count = count.saturating_add(records);
        }
        if matches!(
            rule,
            Waiver::Allowed | Waiver::AllowedLeakFrom | Waiver::LibrarysProbe | Waiver::Misreport
        ) {
            self.records = self.records.saturating_add(records);
        }
    }
}
