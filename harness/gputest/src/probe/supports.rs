use super::capability::{POOLS_SINCE, cuda_version};
use super::machine::probe;
use crate::sys::runtime::Runtime;
use gputest_runner::model::{Capability, Probe};

/// Whether this process can use `capability` on its first device, or why not.
///
/// `requires(…)` asks the same function.
///
/// ```
/// match gputest::supports(gputest::Capability::MemoryPools) {
///     Ok(()) => println!("allocating from a pool"),
///     Err(why) => println!("allocating plainly: {why}"),
/// }
/// ```
pub fn supports(capability: Capability) -> Result<(), String> {
    let cuda = match probe() {
        Probe::Present(cuda) => cuda,
        Probe::Absent(why) | Probe::Broken(why) => return Err(why.clone()),
    };
    if let Some(why) = cuda
        .devices
        .first()
        .and_then(|device| device.lacks.get(&capability))
    {
        return Err(why.clone());
    }
    // Asked each time: the runtime may be loaded at any moment.
    match capability {
        Capability::MemoryPools => {
            Runtime::loaded().map_or(Ok(()), |runtime| runtime_has_pools(&runtime))
        }
        _ => Ok(()),
    }
}

fn runtime_has_pools(runtime: &Runtime) -> Result<(), String> {
    if let Some(version) = runtime
        .version()
        .map(cuda_version)
        .filter(|version| *version < POOLS_SINCE)
    {
        return Err(format!(
            "the CUDA runtime is {version}, older than {POOLS_SINCE}"
        ));
    }
    match ["cudaMallocAsync", "cudaFreeAsync"]
        .into_iter()
        .find(|name| !runtime.has(name))
    {
        Some(name) => Err(format!("the CUDA runtime lacks {name}")),
        None => Ok(()),
    }
}
