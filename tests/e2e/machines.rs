//! Machines with no GPU, a broken one, or one that lacks a feature.

use crate::support::{Sandbox, Status, built};

fn machine(switches: &str) -> Sandbox {
    Sandbox::new().env("STAND_IN_CUDA", switches)
}

#[test]
fn with_no_gpu_tests_are_skipped_with_the_reason_and_host_tests_run() {
    for (switch, reason) in [("no_device", "no CUDA device"), ("stub", "no CUDA driver")] {
        for flags in ["", "--sanitize=auto"] {
            let run = machine(switch).scenes(&format!("{flags} before marked::host"));
            run.exits(0)
                .has("before::one", Status::Skipped, reason)
                .says(reason)
                .says("1 passed");
            assert_eq!(run.noted("ran"), ["marked::host"]);
        }
    }
}

#[test]
fn with_no_driver_library_the_probe_does_not_panic() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(built("scenes"), "--exact bug::none_and_no_cuda_call");
    command.env_remove("LD_LIBRARY_PATH");
    let run = sandbox.start(command).wait();
    // The machine's own driver cannot be hidden, so where it has one the test runs.
    let has_gpu = run
        .exits(0)
        .results()
        .run
        .machine
        .gpu
        .unwrap()
        .cuda()
        .is_some();
    let (status, why) = if has_gpu {
        (Status::Passed, "")
    } else {
        (Status::Skipped, "no CUDA")
    };
    run.has("bug::none_and_no_cuda_call", status, why);
}

#[test]
fn asking_for_a_gpu_that_is_not_there_fails() {
    for flag in ["--require-gpu", "--sanitize", "--sanitize=memcheck"] {
        machine("no_device")
            .scenes(&format!("{flag} before"))
            .exits(2)
            .says("no CUDA device")
            .says("help:");
    }
}

#[test]
fn a_broken_driver_is_an_error_and_not_a_skip() {
    for flags in ["", "--sanitize=auto"] {
        let run = machine("broken").scenes(&format!("{flags} before"));
        assert!(
            !run.says("CUDA_ERROR_SYSTEM_DRIVER_MISMATCH")
                .status
                .success(),
            "{run}"
        );
    }
    machine("broken").scenes("marked::host").is_green();
}

#[test]
fn a_gpu_with_no_memory_left_passes_nothing() {
    let run = machine("out_of_memory").scenes("--sanitize=memcheck before");
    assert!(
        !run.says("OUT_OF_MEMORY")
            .never_says("... ok")
            .status
            .success(),
        "{run}"
    );
}

#[test]
fn pools_need_the_attribute_the_version_and_the_symbols() {
    machine("").scenes("marked::pools").is_green();
    for (sandbox, reason) in [
        (machine("no_pools"), "does not support"),
        (machine("old"), "older than 11.2"),
        (
            machine("").driver("stand_in_cuda_without_pools"),
            "lacks cuMemAllocAsync",
        ),
    ] {
        sandbox
            .scenes("marked::pools")
            .exits(0)
            .has("marked::pools", Status::Skipped, reason);
    }
}

#[test]
fn tests_see_every_gpu_unless_each_worker_gets_one() {
    let every = machine("two_devices").scenes("before marked::two_devices");
    assert!(
        every
            .is_green()
            .noted("context")
            .iter()
            .all(|visible| visible.is_empty()),
        "{:?}",
        every.journal
    );
    let one_each =
        machine("two_devices").scenes("--gpu-per-worker --isolate --test-threads 2 pace::ordinary");
    let mut visible = one_each.is_green().noted("context");
    visible.sort();
    visible.dedup();
    assert_eq!(visible, ["0", "1"]);
}
