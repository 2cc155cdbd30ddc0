//! The pass with no sanitizer of ours. The monitor still finds a faulted device.

use super::Checker;
use crate::model::{Capability, Pass, Version};
use crate::sanitizer::ToolSetup;
use gputest_monitor::protocol::Settings;

#[derive(Debug)]
pub struct Native;

impl Checker for Native {
    fn pass(&self) -> Pass {
        Pass::Native
    }

    fn configure(&self, monitor: &mut Settings, _: &ToolSetup, _: Option<Version>, _: bool) {
        monitor.inspects_launches = true;
    }

    fn timeout_factor(&self) -> u32 {
        1
    }

    fn can_check(&self, _: Capability) -> bool {
        true
    }
}
