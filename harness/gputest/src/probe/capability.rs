use gputest_monitor::devices::{self, MEMORY_POOLS_SUPPORTED};
use gputest_monitor::sys::driver::Driver;
use gputest_runner::model::{Capability, Version};
use std::ffi::c_int;

pub(super) const POOLS_SINCE: Version = cuda_version(devices::POOLS_SINCE);

pub(super) const fn cuda_version(number: c_int) -> Version {
    let number = number.unsigned_abs();
    Version(number / 1000, number % 1000 / 10, 0)
}

/// The driver's version, its symbols and the device's attribute must all agree.
pub(super) fn of_device(
    driver: &Driver,
    version: Version,
    device: c_int,
    cc: Version,
    capability: Capability,
) -> Result<(), String> {
    const UNIFIED_ADDRESSING: c_int = 41;
    const MANAGED_MEMORY: c_int = 83;
    const COOPERATIVE_LAUNCH: c_int = 95;
    const IPC_EVENT_SUPPORTED: c_int = 125;
    let (since, attribute, symbols): (_, _, &[&str]) = match capability {
        Capability::MemoryPools => (
            POOLS_SINCE,
            MEMORY_POOLS_SUPPORTED,
            &["cuMemAllocAsync", "cuMemFreeAsync", "cuMemPoolCreate"],
        ),
        Capability::ManagedMemory => (Version(6, 0, 0), MANAGED_MEMORY, &["cuMemAllocManaged"]),
        Capability::CooperativeLaunch => (
            Version(9, 0, 0),
            COOPERATIVE_LAUNCH,
            &["cuLaunchCooperativeKernel"],
        ),
        Capability::Ipc => {
            let attribute = if version >= Version(12, 0, 0) {
                IPC_EVENT_SUPPORTED
            } else {
                UNIFIED_ADDRESSING
            };
            (
                Version(4, 1, 0),
                attribute,
                &["cuIpcGetMemHandle", "cuIpcGetEventHandle"],
            )
        }
        Capability::DynamicParallelism if cc >= Version(3, 5, 0) => return Ok(()),
        Capability::DynamicParallelism => {
            return Err(format!(
                "the device's compute capability is {cc}, below 3.5"
            ));
        }
    };
    // The version comes first: asking a driver for an attribute that it does not know is an API error.
    if version < since {
        return Err(format!(
            "the driver is for CUDA {version}, older than {since}"
        ));
    }
    if let Some(name) = symbols.iter().find(|name| driver.address(name).is_none()) {
        return Err(format!("the driver lacks {name}"));
    }
    match driver.device_attribute(attribute, device) {
        Ok(0) => Err("the device does not support it".into()),
        Ok(_) => Ok(()),
        Err(code) => Err(format!("the driver cannot tell: {code}")),
    }
}
