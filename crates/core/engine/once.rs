//! A value that the first action to need it makes.

use parking_lot::Mutex;
use tindra_model::Result;

pub(crate) struct Once<T>(Mutex<Option<T>>);

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> Once<T> {
    /// Two actions that race both make it; holding a lock across parallel work could deadlock instead.
    pub fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let known = self.0.lock().clone();
        known.map_or_else(|| make().map(|made| self.0.lock().get_or_insert(made).clone()), Ok)
    }

    /// Actions that are running keep their copy.
    pub fn forget(&self) {
        self.0.lock().take();
    }
}
