use super::capability::{self, cuda_version};
use gputest_monitor::sys::driver::{Code, Driver};
use gputest_monitor::sys::loader;
use gputest_runner::model::{Capability, Cuda, Device, Probe, Version};
use std::ffi::c_int;
use std::path::Path;
use std::sync::OnceLock;

/// The driver and its devices, or why there are none. It is looked up once.
pub fn probe() -> &'static Probe {
    static PROBE: OnceLock<Probe> = OnceLock::new();
    PROBE.get_or_init(|| match Driver::get() {
        Ok(driver) => ask(driver),
        Err(why) => without_library(why),
    })
}

fn without_library(why: &str) -> Probe {
    let not_there =
        !cfg!(target_os = "linux") || (why.contains(Driver::FILE) && why.contains("No such file"));
    if not_there && !Path::new("/dev/nvidiactl").exists() {
        Probe::Absent(format!("no CUDA driver: {} was not found", Driver::FILE))
    } else {
        Probe::Broken(format!("the CUDA driver does not load: {why}"))
    }
}

fn ask(driver: &Driver) -> Probe {
    match driver.init().and_then(|()| describe(driver)) {
        Ok(cuda) if !cuda.devices.is_empty() => Probe::Present(cuda),
        Ok(_) | Err(Code::NO_DEVICE) => Probe::Absent("no CUDA device is visible".into()),
        Err(Code::STUB_LIBRARY) => Probe::Absent(format!(
            "no CUDA driver: {} is the toolkit's stub",
            Driver::FILE
        )),
        Err(code) => Probe::Broken(format!("the CUDA driver does not start: {code}")),
    }
}

fn describe(driver: &Driver) -> Result<Cuda, Code> {
    const CC_MAJOR: c_int = 75;
    const CC_MINOR: c_int = 76;
    const COMPUTE_MODE: c_int = 20;
    const EXCLUSIVE_PROCESS: u32 = 3;
    let version = cuda_version(driver.version()?);
    let device = |device| {
        let digit = |attribute| {
            driver
                .device_attribute(attribute, device)
                .map(c_int::unsigned_abs)
        };
        let cc = Version(digit(CC_MAJOR)?, digit(CC_MINOR)?, 0);
        let lack = |&wanted| {
            Some((
                wanted,
                capability::of_device(driver, version, device, cc, wanted).err()?,
            ))
        };
        Ok(Device {
            name: driver.device_name(device)?,
            cc,
            memory: driver.device_memory(device)? as u64,
            takes_one_process: digit(COMPUTE_MODE) == Ok(EXCLUSIVE_PROCESS),
            lacks: Capability::ALL.iter().filter_map(lack).collect(),
        })
    };
    let devices = driver
        .devices()?
        .into_iter()
        .map(device)
        .collect::<Result<_, _>>()?;
    Ok(Cuda {
        driver: version,
        driver_release: release(),
        devices,
    })
}

/// The library's real name ends in the driver's release.
fn release() -> Option<String> {
    let path = loader::find("libcuda.so")?.canonicalize().ok()?;
    let release = path.file_name()?.to_str()?.strip_prefix("libcuda.so.")?;
    release.contains('.').then(|| release.into())
}
