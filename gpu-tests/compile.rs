use anyhow::Result;
use gputest::{Gpu, gpu_test};
use gputest_suites::{grid, launch};
use std::sync::Arc;

const ANSWER: &str = r#"extern "C" __global__ void answer(int* out) { *out = VALUE; }"#;

#[gpu_test(cases(value = [1, 2]))]
fn options_reach_the_compiler(gpu: &Gpu, value: i32) -> Result<()> {
    let module = gpu.compile_with("answer.cu", ANSWER, &[&format!("-DVALUE={value}")])?;
    let out = gpu.stream().alloc_zeros::<i32>(1)?;
    launch!(
        gpu.stream(),
        module.load_function("answer")?,
        grid(1, 1),
        out
    )?;
    assert_eq!(gpu.stream().clone_dtoh(&out)?, [value]);
    Ok(())
}

#[gpu_test]
fn a_module_is_compiled_once(gpu: &Gpu) -> Result<()> {
    let compile = |option| gpu.compile_with("answer.cu", ANSWER, &[option]);
    assert!(Arc::ptr_eq(&compile("-DVALUE=1")?, &compile("-DVALUE=1")?));
    assert!(!Arc::ptr_eq(&compile("-DVALUE=1")?, &compile("-DVALUE=2")?));
    Ok(())
}

#[gpu_test]
fn a_mistake_is_reported_with_its_line(gpu: &Gpu) {
    let message = gpu.compile("answer.cu", ANSWER).unwrap_err().to_string();
    assert!(
        message.contains("answer.cu(1)") && message.contains("VALUE"),
        "{message}"
    );
}

#[gpu_test(allow(api_errors))]
fn an_image_that_is_none_is_an_error(gpu: &Gpu) {
    let message = gpu
        .load_cubin("notes.txt", b"no image")
        .unwrap_err()
        .to_string();
    assert!(message.contains("cannot load notes.txt"), "{message}");
}

#[gpu_test]
fn a_device_that_is_not_there_is_an_error() {
    assert!(
        Gpu::open(1000)
            .unwrap_err()
            .to_string()
            .contains("there is no device 1000")
    );
}
