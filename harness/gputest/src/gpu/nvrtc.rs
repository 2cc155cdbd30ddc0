//! The few NVRTC calls that turn source into a loadable image.

use super::locate;
use gputest_runner::Error;
use gputest_runner::model::Version;
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

type Program = *mut c_void;
type Texts = *const *const c_char;

/// The two calls that fetch one of a program's outputs.
struct Output {
    size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
    copy: unsafe extern "C" fn(Program, *mut u8) -> c_int,
}

impl Output {
    /// # Safety
    /// `program` is alive.
    unsafe fn of(&self, program: Program) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: NVRTC writes as many bytes as it has just asked for.
        unsafe {
            ((self.size)(program, &mut size) == 0 && size > 0).then_some(())?;
            let mut bytes = vec![0; size];
            ((self.copy)(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
        }
    }
}

/// A loaded NVRTC that can compile for one device.
pub(super) struct Nvrtc {
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Texts,
        Texts,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Output,
    cubin: Output,
    ptx: Output,
    architectures: Vec<u32>,
    target: String,
    headers: Vec<PathBuf>,
}

impl Nvrtc {
    /// The newest NVRTC whose output `driver` loads and that knows a device of capability `cc`.
    pub(super) fn find(driver: Version, cc: Version) -> Result<Self, Error> {
        let mut refused = String::new();
        for path in locate::nvrtc_candidates(driver.0) {
            let why = match Self::load(&path) {
                Ok(nvrtc) => match target(&nvrtc.architectures, cc) {
                    Some(target) => {
                        return Ok(Self {
                            target,
                            headers: locate::headers(),
                            ..nvrtc
                        });
                    }
                    None => format!("it no longer supports compute capability {cc}"),
                },
                Err(_) if path.parent() == Some(Path::new("")) => continue,
                Err(error) => format!("{:#}", anyhow::Error::new(error)),
            };
            refused += &format!("; {} is of no use: {why}", path.display());
        }
        Err(Error::new(
            format!(
                "found no NVRTC ({} or older) for this CUDA {driver} driver on the library path, or in a \
                 toolkit, conda or pip folder{refused}",
                locate::library_name(driver.0)
            ),
            "run `cargo gputest doctor --install`, or set CUDA_HOME to a toolkit",
        ))
    }

    fn load(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: these are NVIDIA's libraries, with the signatures of nvrtc.h since CUDA 11.2. They
        // are never unloaded, so the function pointers stay valid.
        unsafe {
            // NVRTC opens its builtins by name, and not every build looks in its own folder.
            let stem = format!("{}nvrtc-builtins", std::env::consts::DLL_PREFIX);
            for builtins in path
                .parent()
                .into_iter()
                .flat_map(|folder| locate::entries(folder, &stem))
            {
                std::mem::forget(Library::new(&builtins));
            }
            let library: &Library = Box::leak(Box::new(Library::new(path)?));
            let output = |name: &str| -> Result<Output, libloading::Error> {
                let size = *library.get(format!("nvrtcGet{name}Size").as_bytes())?;
                Ok(Output {
                    size,
                    copy: *library.get(format!("nvrtcGet{name}").as_bytes())?,
                })
            };
            type Query = unsafe extern "C" fn(*mut u32) -> c_int;
            let mut count = 0;
            library.get::<Query>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<Query>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            Ok(Self {
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                log: output("ProgramLog")?,
                cubin: output("CUBIN")?,
                ptx: output("PTX")?,
                architectures,
                target: String::new(),
                headers: Vec::new(),
            })
        }
    }

    /// A cubin, or PTX where the target is a virtual architecture.
    pub(super) fn compile(
        &self,
        name: &str,
        source: &str,
        extra: &[&str],
    ) -> Result<Vec<u8>, Error> {
        let text = |text: &str| {
            CString::new(text).map_err(|_| {
                Error::new(
                    format!("the name, source or options of {name:?} hold a NUL byte"),
                    "remove it",
                )
            })
        };
        let options = options(&self.target, &self.headers, extra);
        let options = options
            .iter()
            .map(|option| text(option))
            .collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (c_name, c_source) = (text(name)?, text(source)?);
        let mut program = null_mut();
        // SAFETY: every string outlives the calls, and the program is used only while it is alive.
        unsafe {
            let failed = |status, log: &[u8]| {
                let status = CStr::from_ptr((self.describe)(status)).to_string_lossy();
                let log = String::from_utf8_lossy(log);
                Error::new(
                    format!(
                        "cannot compile {name}: {status}\n{}",
                        log.trim_end_matches(['\0', '\n'])
                    ),
                    "correct the source or its options; NVRTC has no host headers such as <stdio.h>",
                )
            };
            let status = (self.create)(
                &mut program,
                c_source.as_ptr(),
                c_name.as_ptr(),
                0,
                null(),
                null(),
            );
            if status != 0 {
                return Err(failed(status, &[]));
            }
            let status = (self.compile)(program, pointers.len() as c_int, pointers.as_ptr());
            let image = (status == 0)
                .then(|| self.cubin.of(program).or_else(|| self.ptx.of(program)))
                .flatten();
            let image =
                image.ok_or_else(|| failed(status, &self.log.of(program).unwrap_or_default()));
            (self.destroy)(&mut program);
            image
        }
    }
}

/// The architectures of Tegra chips, which share no cubins with the other GPUs of their generation.
const TEGRA: [u32; 6] = [53, 62, 72, 87, 101, 110];

/// The architecture to compile for. It is the device's own if NVRTC knows that. Otherwise it is the
/// nearest older one: as a cubin if the device can run that, or else as PTX for the driver to compile.
fn target(architectures: &[u32], cc: Version) -> Option<String> {
    let own = cc.0 * 10 + cc.1;
    if architectures.contains(&own) {
        return Some(format!("sm_{own}"));
    }
    let nearest = architectures
        .iter()
        .filter(|&&known| known < own && !TEGRA.contains(&known))
        .max()?;
    let runs_cubin = nearest / 10 == cc.0 && !TEGRA.contains(&own);
    let kind = if runs_cubin { "sm" } else { "compute" };
    Some(format!("{kind}_{nearest}"))
}

/// The user's options, then those of ours that they do not replace.
fn options(target: &str, headers: &[PathBuf], extra: &[&str]) -> Vec<String> {
    let given = |names: &[&str]| {
        extra
            .iter()
            .any(|option| names.iter().any(|name| option.starts_with(name)))
    };
    let mut options: Vec<String> = extra.iter().map(ToString::to_string).collect();
    if !given(&["-arch", "--gpu-architecture"]) {
        options.push(format!("-arch={target}"));
    }
    if !given(&["-lineinfo", "--generate-line-info", "-G", "--device-debug"]) {
        options.push("-lineinfo".into());
    }
    options.extend(
        headers
            .iter()
            .map(|folder| format!("-I{}", folder.display())),
    );
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_the_nearest_architecture_that_the_device_runs() {
        let target = |major, minor| target(&[75, 80, 86, 90], Version(major, minor, 0));
        assert_eq!(target(9, 0).as_deref(), Some("sm_90"));
        assert_eq!(target(8, 9).as_deref(), Some("sm_86"));
        assert_eq!(target(12, 0).as_deref(), Some("compute_90"));
        assert_eq!(target(7, 0), None);
    }

    #[test]
    fn a_tegra_architecture_is_only_for_that_very_device() {
        let target = |major, minor| {
            target(
                &[70, 72, 80, 86, 87, 100, 101, 110],
                Version(major, minor, 0),
            )
        };
        assert_eq!(target(8, 7).as_deref(), Some("sm_87"));
        assert_eq!(target(7, 5).as_deref(), Some("sm_70"));
        assert_eq!(target(8, 9).as_deref(), Some("sm_86"));
        assert_eq!(target(10, 3).as_deref(), Some("sm_100"));
        assert_eq!(target(12, 0).as_deref(), Some("compute_100"));
        // A Tegra device cannot run another device's cubin either.
        assert_eq!(
            super::target(&[80, 86], Version(8, 7, 0)).as_deref(),
            Some("compute_86")
        );
    }

    #[test]
    fn the_users_options_replace_ours() {
        assert_eq!(
            options("sm_90", &["inc".into()], &["-DN=1"]),
            ["-DN=1", "-arch=sm_90", "-lineinfo", "-Iinc"]
        );
        assert_eq!(
            options("sm_90", &[], &["-arch=sm_90a", "-G"]),
            ["-arch=sm_90a", "-G"]
        );
    }

    #[test]
    fn a_missing_library_is_an_error_with_its_fix() {
        let error = Nvrtc::find(Version(10, 2, 0), Version(7, 0, 0))
            .err()
            .unwrap();
        assert!(error.fix.contains("doctor --install"), "{error}");
    }

    #[test]
    #[ignore = "needs NVRTC 12 or 13, though no GPU"]
    fn compiles_to_a_cubin_and_reports_mistakes() {
        let nvrtc = Nvrtc::find(Version(13, 0, 0), Version(9, 0, 0)).unwrap();
        let source = "#include <cuda_fp16.h>\n__global__ void one(__half* out) { *out = 1; }";
        assert!(
            nvrtc
                .compile("one.cu", source, &[])
                .unwrap()
                .starts_with(b"\x7fELF")
        );
        assert!(
            nvrtc
                .compile("one.cu", source, &["-arch=compute_80"])
                .unwrap()
                .starts_with(b"//")
        );
        assert!(
            nvrtc
                .compile("bad.cu", "\nnonsense", &[])
                .unwrap_err()
                .cause
                .contains("bad.cu(2)")
        );
        assert!(
            nvrtc
                .compile("nul.cu", "\0", &[])
                .unwrap_err()
                .cause
                .contains("NUL")
        );
    }
}
