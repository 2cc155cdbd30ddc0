use gputest::cudarc::driver::LaunchConfig;

/// `blocks` blocks of `threads` threads, in one dimension.
pub const fn grid(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (blocks, 1, 1),
        block_dim: (threads, 1, 1),
        shared_mem_bytes: 0,
    }
}

/// Enough blocks of 256 threads to give each of `len` elements a thread.
pub const fn cover(len: usize) -> LaunchConfig {
    grid(len.div_ceil(256) as u32, 256)
}

/// `launch!(stream, kernel, config, arguments…)`, each argument by reference.
///
/// Nothing checks that the arguments suit the kernel, and half of the suites get that wrong on
/// purpose. It is a macro so that the sanitizer's backtrace names the test's own line.
#[macro_export]
macro_rules! launch {
    ($stream:expr, $kernel:expr, $config:expr $(, $argument:expr)* $(,)?) => {
        match ($stream.launch_builder(&$kernel), $config) {
            (mut builder, config) => {
                use ::gputest::cudarc::driver::PushKernelArg as _;
                match builder$(.arg(&$argument))* {
                    // SAFETY: a wrong launch harms only device memory, which is what the suites examine.
                    builder => unsafe { builder.launch(config) }.map(drop),
                }
            }
        }
    };
}
