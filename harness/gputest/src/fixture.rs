use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A value that a worker's tests share. It is made on first use and dropped before the leak
/// check, which a plain `static` never is.
///
/// ```
/// static TABLE: gputest::Fixture<Vec<u32>> = gputest::Fixture::new(|| Ok((0..1000).collect()));
///
/// assert_eq!(TABLE.get()?.len(), 1000);
/// # anyhow::Ok(())
/// ```
pub struct Fixture<T> {
    make: fn() -> anyhow::Result<T>,
    value: Mutex<Option<Arc<T>>>,
}

type Release = Box<dyn FnOnce() + Send>;

static MADE: Mutex<Vec<Release>> = Mutex::new(Vec::new());

/// A `make` that panicked or skipped left nothing half done, so the next test may try again.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Send + Sync + 'static> Fixture<T> {
    /// A fixture that `make` fills when a test first asks for it.
    pub const fn new(make: fn() -> anyhow::Result<T>) -> Self {
        Self {
            make,
            value: Mutex::new(None),
        }
    }

    /// The value. An error is not remembered: the next test tries again.
    pub fn get(&'static self) -> anyhow::Result<Arc<T>> {
        let mut value = lock(&self.value);
        if let Some(value) = &*value {
            return Ok(Arc::clone(value));
        }
        let made = Arc::new((self.make)()?);
        lock(&MADE).push(Box::new(|| drop(lock(&self.value).take())));
        Ok(Arc::clone(value.insert(made)))
    }
}

/// Drops the newest first, as it may be built on an older one.
pub(crate) fn release_all() {
    let made = std::mem::take(&mut *lock(&MADE));
    made.into_iter().rev().for_each(|release| release());
}
