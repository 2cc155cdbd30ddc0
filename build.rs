//! Embeds `kernels/`: each source for NVRTC and, where there is an nvcc, its cubins with line info.
//!
//! `NVCC` names the compiler; else it is looked for on `PATH` and in the usual toolkit folders.
//! `KERNEL_ARCHS` lists the architectures, such as `80,90`, or is `none` for no cubins. By default
//! there is one cubin for each major version that nvcc knows, which all its minor versions run.

use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

/// Sources that launch kernels from the device, and are linked with the device runtime.
const LINKED: [&str; 1] = ["kernels/nested.cu"];
/// Sources that need the toolkit's headers or libraries, which NVRTC alone does not bring.
const NEED_TOOLKIT: [&str; 2] = ["kernels/nested.cu", "kernels/gallery/groups.cu"];

fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed; set KERNEL_ARCHS=none to leave the kernels to NVRTC\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

struct Nvcc {
    path: PathBuf,
    major: u32,
    architectures: Vec<u32>,
}

impl Nvcc {
    fn find() -> Result<Option<Self>> {
        let wanted = variable("KERNEL_ARCHS");
        let homes = [
            variable("CUDA_HOME"),
            variable("CUDA_PATH"),
            Some("/usr/local/cuda".into()),
        ];
        let installed = homes
            .into_iter()
            .flatten()
            .map(|home| Path::new(&home).join("bin/nvcc"));
        let found = variable("NVCC").map(PathBuf::from).or_else(|| {
            let mut places = [PathBuf::from("nvcc")].into_iter().chain(installed);
            places.find(|path| Command::new(path).arg("--version").output().is_ok())
        });
        let Some(path) = found.filter(|_| wanted.as_deref() != Some("none")) else {
            return Ok(None);
        };
        let version = output(Command::new(&path).arg("--version"))?;
        let major = version
            .split("release ")
            .nth(1)
            .and_then(|rest| rest.split('.').next()?.parse().ok());
        let architectures = match wanted {
            Some(list) => (list
                .split(',')
                .map(|word| word.trim().parse())
                .collect::<Result<_, _>>())
            .with_context(|| {
                format!("KERNEL_ARCHS is {list:?}; write a list such as 80,90, or none")
            })?,
            None => {
                let known = output(Command::new(&path).arg("--list-gpu-code"))?;
                let mut lowest = BTreeMap::new();
                for code in known
                    .lines()
                    .filter_map(|line| line.strip_prefix("sm_")?.parse::<u32>().ok())
                {
                    lowest
                        .entry(code / 10)
                        .and_modify(|low: &mut u32| *low = code.min(*low))
                        .or_insert(code);
                }
                lowest.into_values().filter(|&code| code >= 70).collect()
            }
        };
        Ok(Some(Self {
            path,
            major: major.context("`nvcc --version` names no release")?,
            architectures,
        }))
    }

    fn compile(&self, source: &str, architecture: u32, cubin: &Path) -> Result<()> {
        let linked = LINKED.contains(&source);
        let nvcc = || {
            let mut command = Command::new(&self.path);
            command.args([
                "-lineinfo",
                &format!("-arch=sm_{architecture}"),
                &format!("-rdc={linked}"),
            ]);
            command
        };
        let ptx = cubin.with_extension("ptx");
        output(nvcc().args(["-ptx", source, "-o"]).arg(&ptx))?;
        // nvcc records absolute paths, which mean nothing on the machine that a binary is copied to.
        let root = format!("\"{}/", env::current_dir()?.display());
        fs::write(&ptx, fs::read_to_string(&ptx)?.replace(&root, "\""))?;
        let link = if linked {
            &["-dlink", "-lcudadevrt"][..]
        } else {
            &[]
        };
        output(
            nvcc()
                .arg("-cubin")
                .arg(&ptx)
                .args(link)
                .arg("-o")
                .arg(cubin),
        )
        .map(drop)
    }
}

/// The `.cu` files under `folder`, with `/` between the parts of their paths.
fn sources(folder: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = format!("{folder}/{}", entry?.file_name().display());
        if Path::new(&path).is_dir() {
            found.extend(sources(&path)?);
        } else if path.ends_with(".cu") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    let out = PathBuf::from(env::var_os("OUT_DIR").context("OUT_DIR is not set")?);
    let (nvcc, sources) = (Nvcc::find()?, sources("kernels")?);
    let toolkit = nvcc.as_ref().map_or(0, |nvcc| nvcc.major);
    let (mut code, mut jobs) = (String::new(), Vec::new());
    for source in &sources {
        let name = source["kernels/".len()..]
            .trim_end_matches(".cu")
            .replace('/', "_")
            .to_uppercase();
        let mut cubins = String::new();
        for &architecture in nvcc.iter().flat_map(|nvcc| &nvcc.architectures) {
            let cubin = out.join(format!("{name}-{architecture}.cubin"));
            write!(cubins, "({architecture}, include_bytes!({cubin:?})),")?;
            jobs.push((source, architecture, cubin));
        }
        let (text, needs_toolkit) = (
            std::path::absolute(source)?,
            NEED_TOOLKIT.contains(&source.as_str()),
        );
        writeln!(
            code,
            "/// `{source}`.\npub static {name}: Source = Source {{ path: {source:?}, text: include_str!({text:?}), \
             cubins: &[{cubins}], toolkit: {toolkit}, needs_toolkit: {needs_toolkit} }};"
        )?;
    }
    if let Some(nvcc) = &nvcc {
        let workers = env::var("NUM_JOBS")?.parse()?;
        thread::scope(|scope| {
            let spawn = |worker| {
                let mut share = jobs.iter().skip(worker).step_by(workers);
                scope.spawn(move || {
                    share.try_for_each(|(source, arch, cubin)| nvcc.compile(source, *arch, cubin))
                })
            };
            let running: Vec<_> = (0..workers).map(spawn).collect();
            running
                .into_iter()
                .try_for_each(|worker| worker.join().expect("a compile job panicked"))
        })?;
    }
    Ok(fs::write(out.join("kernels.rs"), code)?)
}
