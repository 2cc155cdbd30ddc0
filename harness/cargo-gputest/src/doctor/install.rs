//! `doctor --install`: the sanitizer and NVRTC from NVIDIA's Python packages.
//!
//! pip does the downloading, so its index, proxy, certificate and credential settings all hold,
//! and it checks each wheel against the index's hash.

use super::wheel::Wheel;
use crate::terminal;
use gputest_runner::Error;
use gputest_runner::model::{Cuda, Version};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The first wheels with the `TreeLauncher…` programs, which the sanitizer needs to follow children.
const FIRST_COMPLETE: &str = "nvidia-cuda-sanitizer-api>=13.4.92,<14";

/// The oldest compute capability that the tools of CUDA 13 support.
const OLDEST_FOR_CUDA_13: Version = Version(7, 5, 0);

/// The CUDA version to install the tools of. A CUDA 13 driver still drives devices that the CUDA 13
/// tools no longer support, and it also runs the tools of CUDA 12, which do support them.
pub fn version_for(cuda: &Cuda) -> Version {
    let has_old_device = cuda
        .devices
        .iter()
        .any(|device| device.cc < OLDEST_FOR_CUDA_13);
    if has_old_device {
        cuda.driver.min(Version(12, 9, 0))
    } else {
        cuda.driver
    }
}

/// pip's requirements for one CUDA version.
#[derive(Debug, PartialEq)]
struct Packages {
    /// The first package has the sanitizer. Any other supplies the `TreeLauncher…` programs that it lacks.
    sanitizer: Vec<String>,
    nvrtc: String,
}

impl Packages {
    /// The sanitizer runs on any driver of its major version. NVRTC must be no newer than the
    /// driver, which refuses a newer compiler's PTX.
    fn for_cuda(Version(major, minor, _): Version) -> Result<Self, Error> {
        let range = format!(">={major},<{major}.{}", minor.saturating_add(1));
        let (sanitizer, suffix) = match major {
            ..12 => {
                return Err(Error::new(
                    format!(
                        "NVIDIA has no Python package of compute-sanitizer for CUDA {major}.{minor}"
                    ),
                    "update the driver to one for CUDA 12, or install that version's CUDA toolkit",
                ));
            }
            // The wheels before 12.9 have the libraries and no program.
            12 => (
                vec![
                    "nvidia-cuda-sanitizer-api-cu12>=12.9".into(),
                    FIRST_COMPLETE.into(),
                ],
                "-cu12",
            ),
            13 => (vec![FIRST_COMPLETE.into()], ""),
            _ => (vec![format!("nvidia-cuda-sanitizer-api=={major}.*")], ""),
        };
        Ok(Self {
            sanitizer,
            nvrtc: format!("nvidia-cuda-nvrtc{suffix}{range}"),
        })
    }
}

/// NVIDIA's wheels have the licence as `License.txt` or as `licenses/LICENSE`.
fn is_licence(name: &str) -> bool {
    name.to_ascii_lowercase().starts_with("license")
}

fn is_sanitizer_file(name: &str) -> bool {
    name == "compute-sanitizer"
        || is_licence(name)
        || name.starts_with("TreeLauncher")
        || (name.starts_with("lib") && name.ends_with(".so"))
}

fn is_nvrtc_file(name: &str) -> bool {
    is_licence(name) || (name.starts_with("libnvrtc") && !name.contains(".alt."))
}

/// Fills `sanitizer/` and `nvrtc/` in `home`. An earlier install stays until both are complete.
pub fn install(cuda: Version, home: &Path) -> Result<(), Error> {
    if !cfg!(target_os = "linux") {
        return Err(Error::new(
            "gputest sanitizes on Linux only",
            "run this on a Linux machine",
        ));
    }
    let packages = Packages::for_cuda(cuda)?;
    let pip = Pip::find()?;
    let unwritable = |error: io::Error| {
        Error::new(
            format!("cannot install into {}: {error}", home.display()),
            "check that you can write there, and that the disk has 500 MB free",
        )
    };
    fs::create_dir_all(home).map_err(unwritable)?;
    let stage = tempfile::Builder::new()
        .prefix(".install-")
        .tempdir_in(home)
        .map_err(unwritable)?;
    let (sanitizer, nvrtc) = (stage.path().join("sanitizer"), stage.path().join("nvrtc"));

    let fetch = |requirement: &str, folder: &Path, wanted: fn(&str) -> bool| {
        let downloads = tempfile::tempdir_in(stage.path()).map_err(unwritable)?;
        let wheel = pip.download(requirement, downloads.path())?;
        let name = wheel.file_name().unwrap_or_default().display();
        terminal::status("Unpacking", &name);
        Wheel::open(&wheel).and_then(|mut wheel| wheel.extract(folder, wanted)).map_err(|error| {
            Error::new(
                format!("cannot unpack {name}: {error}"),
                "check the disk's free space and pip's index; `pip cache purge` drops a damaged download",
            )
        })
    };
    for (index, requirement) in packages.sanitizer.iter().enumerate() {
        let launchers_only = |name: &str| name.starts_with("TreeLauncher");
        fetch(
            requirement,
            &sanitizer,
            if index == 0 {
                is_sanitizer_file
            } else {
                launchers_only
            },
        )?;
    }
    fetch(&packages.nvrtc, &nvrtc, is_nvrtc_file)?;

    let needed = [
        "compute-sanitizer",
        "libsanitizer-collection.so",
        "TreeLauncherSubreaper",
    ];
    let needed = needed.map(|name| sanitizer.join(name));
    let compiler = nvrtc.join(format!("libnvrtc.so.{}", cuda.0));
    if let Some(missing) = needed
        .iter()
        .chain([&compiler])
        .find(|path| !path.is_file())
    {
        return Err(Error::new(
            format!(
                "the packages hold no {}",
                missing.file_name().unwrap_or_default().display()
            ),
            "check that pip's index serves NVIDIA's packages, or install the CUDA toolkit",
        ));
    }
    for name in ["sanitizer", "nvrtc"] {
        swap_in(&stage.path().join(name), &home.join(name)).map_err(unwritable)?;
        terminal::status("Installed", home.join(name).display());
    }
    Ok(())
}

/// Puts the folder `new` at `place` in one step. What was there ends up at `new`.
#[cfg(target_os = "linux")]
fn swap_in(new: &Path, place: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    if !place.exists() {
        return fs::rename(new, place);
    }
    renameat_with(CWD, new, CWD, place, RenameFlags::EXCHANGE).or_else(|_| {
        // NFS, where clusters keep home folders, cannot exchange.
        let old = new.with_extension("old");
        fs::rename(place, &old)?;
        fs::rename(new, place).or_else(|error| fs::rename(&old, place).and(Err(error)))
    })
}

#[cfg(not(target_os = "linux"))]
fn swap_in(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The command line that starts pip.
struct Pip(&'static [&'static str]);

impl Pip {
    fn find() -> Result<Self, Error> {
        let works = |pip: &Self| {
            pip.command()
                .arg("--version")
                .output()
                .is_ok_and(|out| out.status.success())
        };
        [Self(&["python3", "-m", "pip"]), Self(&["pip3"]), Self(&["pip"])].into_iter().find(works).ok_or_else(
            || {
                Error::new(
                    "pip, which downloads NVIDIA's packages, is not installed",
                    "install it (python3-pip on Debian, Ubuntu and Fedora), or install the CUDA toolkit",
                )
            },
        )
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.0[0]);
        command.args(&self.0[1..]);
        command
    }

    /// Downloads one wheel into an empty folder. No code of the package runs.
    fn download(&self, requirement: &str, folder: &Path) -> Result<PathBuf, Error> {
        terminal::status("Downloading", requirement);
        let mut command = self.command();
        command
            .args([
                "download",
                "--quiet",
                "--no-deps",
                "--only-binary=:all:",
                "--dest",
            ])
            .arg(folder);
        let done = command
            .arg(requirement)
            .stdout(Stdio::from(io::stderr()))
            .status();
        let wheel = || Some(fs::read_dir(folder).ok()?.next()?.ok()?.path());
        done.is_ok_and(|status| status.success())
            .then(wheel)
            .flatten()
            .ok_or_else(|| {
                Error::new(
                    format!("pip could not download {requirement}"),
                    "see its message above; `pip config list` shows which index it asks",
                )
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gputest_runner::model::Device;

    #[test]
    fn nvrtc_is_never_newer_than_the_driver() {
        let nvrtc = |major, minor| Packages::for_cuda(Version(major, minor, 0)).unwrap().nvrtc;
        assert_eq!(nvrtc(12, 4), "nvidia-cuda-nvrtc-cu12>=12,<12.5");
        assert_eq!(nvrtc(12, 9), "nvidia-cuda-nvrtc-cu12>=12,<12.10");
        assert_eq!(nvrtc(13, 0), "nvidia-cuda-nvrtc>=13,<13.1");
    }

    #[test]
    fn a_device_below_7_5_gets_the_tools_of_cuda_12() {
        let version = |driver, devices: &[Version]| {
            let device = |&cc| Device {
                cc,
                ..Device::default()
            };
            version_for(&Cuda {
                driver,
                devices: devices.iter().map(device).collect(),
                ..Cuda::default()
            })
        };
        let (volta, turing) = (Version(7, 0, 0), Version(7, 5, 0));
        let (old_driver, new_driver) = (Version(12, 4, 0), Version(13, 0, 0));
        assert_eq!(version(new_driver, &[turing]), new_driver);
        assert_eq!(version(new_driver, &[turing, volta]), Version(12, 9, 0));
        assert_eq!(version(old_driver, &[volta]), old_driver);
    }

    #[test]
    fn cuda_11_has_no_package() {
        assert!(
            Packages::for_cuda(Version(11, 8, 0))
                .unwrap_err()
                .cause
                .contains("CUDA 11.8")
        );
    }
}
