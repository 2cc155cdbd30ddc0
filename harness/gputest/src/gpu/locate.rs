//! Where NVRTC and the toolkit's headers may be.

use std::env;
use std::path::{Path, PathBuf};

/// Each NVRTC to try for a driver of CUDA `driver_major`, best first. A bare name is for the system's
/// loader to find, and may not exist.
pub fn nvrtc_candidates(driver_major: u32) -> Vec<PathBuf> {
    let roots = roots();
    // A cubin loads on any driver of its own major version or a later one.
    let names = (11..=driver_major).rev().map(library_name);
    names
        .flat_map(|name| [vec![PathBuf::from(&name)], libraries(&roots, &name)].concat())
        .collect()
}

/// The library's file name in CUDA `major`.
pub(super) fn library_name(major: u32) -> String {
    match (cfg!(windows), major) {
        (true, 11) => "nvrtc64_112_0.dll".into(),
        (true, _) => format!("nvrtc64_{major}0_0.dll"),
        (false, 11) => "libnvrtc.so.11.2".into(),
        (false, _) => format!("libnvrtc.so.{major}"),
    }
}

/// The entries of `folder` whose name starts with `prefix`, in reverse order of name.
pub(super) fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = all
        .filter(|entry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(prefix.as_bytes())
        })
        .map(|entry| entry.path())
        .collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

/// The folders that a toolkit, or a part of one, may be installed in. Those the user named are first.
fn roots() -> Vec<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let on_path = |program: &str| {
        let name = format!("{program}{}", env::consts::EXE_SUFFIX);
        let bin =
            env::split_paths(&env::var_os("PATH")?).find(|folder| folder.join(&name).is_file())?;
        bin.parent().map(Path::to_owned)
    };
    let mut roots: Vec<_> = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable)
        .collect();
    roots.extend(on_path("nvcc"));
    roots.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.extend(entries(Path::new("/usr/local"), "cuda-"));
    let user = variable("HOME").map(|home| home.join(".local"));
    let pythons = [
        variable("VIRTUAL_ENV"),
        variable("CONDA_PREFIX"),
        on_path("python3"),
        user,
    ];
    roots.extend(pythons.iter().flatten().flat_map(|prefix| wheels(prefix)));
    roots.push(gputest_runner::sanitizer::install_dir().join("nvrtc"));
    roots.retain(|root| root.is_dir());
    roots
}

/// NVIDIA's wheels under a Python prefix: `cu13` and its like, or `cuda_nvrtc` before that.
fn wheels(prefix: &Path) -> Vec<PathBuf> {
    let mut libraries = entries(&prefix.join("lib"), "python3");
    libraries.push(prefix.join("Lib"));
    let sites = libraries
        .iter()
        .flat_map(|lib| ["site-packages", "dist-packages"].map(|site| lib.join(site)));
    sites
        .flat_map(|site| entries(&site.join("nvidia"), "cu"))
        .collect()
}

/// Every file called `name` in the library folders of `roots`.
fn libraries(roots: &[PathBuf], name: &str) -> Vec<PathBuf> {
    let folders = [
        "lib64",
        "lib",
        "bin/x64",
        "bin/x86_64",
        "bin",
        "Library/bin",
        "",
    ];
    let all = roots
        .iter()
        .flat_map(|root| folders.map(|folder| root.join(folder).join(name)));
    all.filter(|path| path.is_file()).collect()
}

/// The include folders of the first root that has the toolkit's headers.
#[cfg(feature = "cudarc")]
pub(super) fn headers() -> Vec<PathBuf> {
    let target = format!(
        "targets/{}-linux/include",
        env::consts::ARCH.replace("aarch64", "sbsa")
    );
    let mut folders = roots()
        .into_iter()
        .flat_map(|root| [root.join("include"), root.join(&target)]);
    let found = folders.find(|folder| folder.join("cuda_fp16.h").is_file());
    // CUDA 13 moved libcu++ and CUB into a folder of their own.
    found
        .into_iter()
        .flat_map(|folder| [folder.join("cccl"), folder])
        .filter(|path| path.is_dir())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn finds_the_library_in_each_layout() {
        let top = tempfile::tempdir().unwrap();
        let name = library_name(13);
        let files = [
            "toolkit/lib64",
            "installed",
            "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib",
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib",
        ]
        .map(|folder| top.path().join(folder).join(&name));
        for file in &files {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let mut roots = ["toolkit", "absent", "installed"]
            .map(|root| top.path().join(root))
            .to_vec();
        roots.extend(wheels(&top.path().join("venv")));
        assert_eq!(libraries(&roots, &name), files);
        assert_eq!(libraries(&roots, &library_name(12)), [] as [PathBuf; 0]);
    }
}
