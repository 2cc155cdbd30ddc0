//! `doctor`, and `doctor --install` against a package index in a folder.

use crate::project::{Project, Ran};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use zip::write::SimpleFileOptions;

/// Where the mock machine's tools go.
const HOME: &str = "data/gputest";

/// What is wrong with a wheel.
#[derive(Clone, Copy, PartialEq)]
enum Damage {
    None,
    /// It does not have the hash that the index gives.
    Download,
    /// Its files do not have the hashes in its `RECORD`.
    Record,
}

/// Adds a wheel to the index. Each file holds its own path and the version.
fn publish(machine: &Project, package: &str, version: &str, paths: &[&str], damage: Damage) {
    let stem = format!("{}-{version}", package.replace('-', "_"));
    let mut files: Vec<_> = paths
        .iter()
        .map(|path| (format!("nvidia/{path}"), format!("{path} {version}")))
        .collect();
    let about = |name: &str, text: String| (format!("{stem}.dist-info/{name}"), text);
    files.push(about(
        "METADATA",
        format!("Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"),
    ));
    files.push(about(
        "WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
    ));
    let row = |(path, text): &(String, String)| {
        let hash = Sha256::digest(if damage == Damage::Record {
            "other"
        } else {
            text
        });
        format!(
            "{path},sha256={},{}\n",
            BASE64_URL_SAFE_NO_PAD.encode(hash),
            text.len()
        )
    };
    files.push(about("RECORD", files.iter().map(row).collect()));

    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files {
        zip.start_file(path, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let wheel = zip.finish().unwrap().into_inner();
    let hash = Sha256::digest(if damage == Damage::Download {
        b"other"
    } else {
        wheel.as_slice()
    });
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();

    let (name, page) = (
        format!("{stem}-py3-none-any.whl"),
        format!("simple/{package}/index.html"),
    );
    let links = fs::read_to_string(machine.root.join(&page)).unwrap_or("<!DOCTYPE html>\n".into());
    machine.file(
        &page,
        &format!("{links}<a href=\"{name}#sha256={hash}\">{name}</a>\n"),
    );
    fs::write(machine.root.join(page).with_file_name(name), wheel).unwrap();
}

const COMPLETE: &[&str] = &[
    "cu13/bin/compute-sanitizer",
    "cu13/compute-sanitizer/compute-sanitizer",
    "cu13/compute-sanitizer/libsanitizer-collection.so",
    "cu13/compute-sanitizer/x86/TreeLauncherSubreaper",
    "cu13/compute-sanitizer/TreeLauncherSubreaper",
    "cu13/compute-sanitizer/docs/index.html",
];

fn machine(name: &str) -> Project {
    let machine = Project::empty(name);
    let index = machine.root.join("simple");
    machine.file(
        "pip.conf",
        &format!(
            "[global]\nindex-url = file://{}\nextra-index-url =\nfind-links =\n",
            index.display()
        ),
    );
    publish(
        &machine,
        "nvidia-cuda-sanitizer-api",
        "13.5.0",
        COMPLETE,
        Damage::None,
    );
    machine
}

fn install(machine: &Project, cuda: &str) -> Ran {
    let mut command = machine.command(&format!("doctor --install --cuda {cuda}"));
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("PIP_"))
    {
        command.env_remove(name);
    }
    command
        .env("PIP_CONFIG_FILE", machine.root.join("pip.conf"))
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
    Ran::of(
        command
            .env("GPUTEST_HOME", machine.root.join(HOME))
            .env("CUDA_VISIBLE_DEVICES", "-1"),
    )
}

/// Where there is no pip, all that can be checked is that we say so.
fn lacks_pip(machine: &Project) -> bool {
    let works = |line| {
        Command::new("sh")
            .args(["-c", line])
            .output()
            .unwrap()
            .status
            .success()
    };
    let lacks = !works("python3 -m pip --version || pip3 --version || pip --version");
    if lacks {
        install(machine, "13.0").exits(2).says("python3-pip");
    }
    lacks
}

fn installed(machine: &Project) -> Vec<String> {
    let files = walkdir::WalkDir::new(machine.root.join(HOME))
        .sort_by_file_name()
        .into_iter()
        .flatten();
    files
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| fs::read_to_string(entry.path()).unwrap())
        .collect()
}

#[test]
fn installs_what_matches_the_driver_and_replaces_it_whole() {
    let machine = machine("install");
    if lacks_pip(&machine) {
        return;
    }
    for version in ["13.0.88", "13.1.0"] {
        publish(
            &machine,
            "nvidia-cuda-nvrtc",
            version,
            &["cu13/lib/libnvrtc.so.13"],
            Damage::None,
        );
    }
    install(&machine, "13.0").exits(0);
    assert_eq!(
        installed(&machine),
        [
            "cu13/lib/libnvrtc.so.13 13.0.88",
            "cu13/compute-sanitizer/TreeLauncherSubreaper 13.5.0",
            "cu13/compute-sanitizer/compute-sanitizer 13.5.0",
            "cu13/compute-sanitizer/libsanitizer-collection.so 13.5.0",
        ]
    );
    let program = machine.root.join(HOME).join("sanitizer/compute-sanitizer");
    assert_eq!(
        program.metadata().unwrap().permissions().mode() & 0o777,
        0o755
    );

    let split = [
        "s/bin/compute-sanitizer",
        "s/lib/libsanitizer-collection.so",
    ];
    publish(
        &machine,
        "nvidia-cuda-sanitizer-api-cu12",
        "12.9.79",
        &split,
        Damage::None,
    );
    publish(
        &machine,
        "nvidia-cuda-nvrtc-cu12",
        "12.4.1",
        &["n/lib/libnvrtc.so.12"],
        Damage::None,
    );
    install(&machine, "12.4").exits(0);
    assert_eq!(
        installed(&machine),
        [
            "n/lib/libnvrtc.so.12 12.4.1",
            "cu13/compute-sanitizer/TreeLauncherSubreaper 13.5.0",
            "s/bin/compute-sanitizer 12.9.79",
            "s/lib/libsanitizer-collection.so 12.9.79",
        ]
    );
}

#[test]
fn a_damaged_or_incomplete_package_changes_nothing() {
    let machine = machine("damaged");
    if lacks_pip(&machine) {
        return;
    }
    machine.file(&format!("{HOME}/sanitizer/compute-sanitizer"), "earlier");
    for (cuda, path, damage, complaint) in [
        (
            "13.0",
            "libnvrtc.so.13",
            Damage::Download,
            "DO NOT MATCH THE HASHES",
        ),
        (
            "13.1",
            "libnvrtc.so.13",
            Damage::Record,
            "does not match its recorded hash",
        ),
        ("13.2", "nvrtc.h", Damage::None, "hold no libnvrtc.so.13"),
    ] {
        publish(&machine, "nvidia-cuda-nvrtc", cuda, &[path], damage);
        install(&machine, cuda).exits(2).says(complaint);
        assert_eq!(installed(&machine), ["earlier"]);
    }
}

#[test]
fn without_a_gpu_nothing_is_proved() {
    let machine = Project::empty("no-gpu");
    let run = |line| Ran::of(machine.command(line).env("CUDA_VISIBLE_DEVICES", "-1"));
    run("doctor").exits(2).says("no CUDA");
    run("doctor --install").exits(2).says("--cuda");
}

#[test]
fn a_licence_is_saved_under_either_of_its_names() {
    let machine = machine("licence");
    if lacks_pip(&machine) {
        return;
    }
    let files = ["cu13/lib/libnvrtc.so.13", "licenses/LICENSE"];
    publish(
        &machine,
        "nvidia-cuda-nvrtc",
        "13.0.88",
        &files,
        Damage::None,
    );
    install(&machine, "13.0").exits(0);
    assert!(machine.root.join(HOME).join("nvrtc/LICENSE").is_file());
}
