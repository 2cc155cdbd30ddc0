//! What a worker observes around each test, beside the device's health.

use super::leftovers::Census;
use crate::sys::process;
use gputest_runner::protocol::{Done, WorkerRole};
use gputest_watch::sys::driver::Driver;
use gputest_watch::sys::tap::Tap;
use gputest_watch::sys::{children, pace, tracer};
use gputest_watch::trace::{self, ListKernels};
use object::read::elf::{ElfFile64, Sym};

pub use process::thread_id as this_thread;

/// Whether racecheck's exclusions can be shown to hold.
enum Proof {
    NotNeeded,
    Impossible,
    By(Tap),
}

pub struct Watch {
    census: Census,
    is_tracing: bool,
    proof: Proof,
    children_mark: Option<i64>,
}

impl Watch {
    /// Call it before the driver starts.
    pub fn new(role: &WorkerRole) -> Self {
        process::write_by_the_line();
        children::adopt_orphans();
        if role.pace {
            pace::quicken_racecheck();
        }
        let proof = if role.excluded.is_empty() {
            Proof::NotNeeded
        } else {
            Proof::Impossible
        };
        let list_kernels = role.list_kernels.then_some(kernels_in as ListKernels);
        let is_tracing = role
            .tracer
            .as_ref()
            .is_some_and(|library| trace::start(library, list_kernels));
        Self {
            census: Census::default(),
            is_tracing,
            proof,
            children_mark: None,
        }
    }

    /// Call it once the worker is ready for tests, with the driver if the GPU is open.
    pub fn prepare(&mut self, role: &WorkerRole, driver: Option<&Driver>) {
        if let (Some(driver), Proof::Impossible) = (driver, &self.proof) {
            self.proof = Tap::launches(driver, &role.excluded).map_or(Proof::Impossible, Proof::By);
        }
        driver
            .filter(|_| role.order_streams)
            .and_then(Tap::new_streams);
        self.census = Census::now();
        // Opening the GPU is no part of the first test.
        tracer::take_driver_micros();
    }

    fn minds_children(&self) -> bool {
        self.is_tracing || !matches!(self.proof, Proof::NotNeeded)
    }

    pub fn before_test(&mut self) {
        self.children_mark = self.minds_children().then(process::children_mark).flatten();
    }

    /// Adds what was observed of the test that ran on `thread`.
    pub fn after_test(&mut self, done: &mut Done, thread: u32) {
        // An exclusion covers child processes too, and their launches are not seen.
        let had_children = self.minds_children()
            && (children::has_children()
                || self.children_mark.is_none()
                || self.children_mark != process::children_mark());
        done.leftovers = self.census.leftovers(thread);
        done.trace = self.is_tracing.then(|| trace::take(had_children));
        done.unproven = match &self.proof {
            Proof::NotNeeded => false,
            Proof::Impossible => true,
            Proof::By(tap) => !tap.take_proof() || had_children,
        };
    }
}

fn kernels_in(cubin: &[u8]) -> Option<Vec<String>> {
    /// The bit of a symbol's `st_other` that marks an entry point.
    const ENTRY: u8 = 0x10;
    // The parser wants its input aligned, which a new allocation is.
    let cubin = cubin.to_vec();
    let elf = ElfFile64::<object::Endianness>::parse(&*cubin).ok()?;
    let symbols = elf.elf_symbol_table();
    let entries = symbols.iter().filter(|symbol| {
        symbol.st_type() == object::elf::STT_FUNC && symbol.st_other() & ENTRY != 0
    });
    Some(
        entries
            .filter_map(|symbol| {
                Some(
                    String::from_utf8_lossy(symbol.name(elf.endian(), symbols.strings()).ok()?)
                        .into_owned(),
                )
            })
            .collect(),
    )
}
