//! Codes for ids that are text or large. A thread keeps one dictionary for all its partitions, so that an id costs
//! one lookup. A dictionary only grows, so its codes stay good.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::array::ArrayRef;
use parking_lot::Mutex;
use tindra_kernels::graph::{EdgeList, Interner, Keys};

use crate::id::Id;

pub(super) struct Dictionary {
    /// Tells it from the others.
    pub name: u64,
    codes: Mutex<Interner>,
    /// The vertex of each code so far.
    indices: Mutex<Arc<Vec<u32>>>,
}

impl Dictionary {
    /// Appends edges, whose ends are columns of type `I`.
    pub fn encode<I: Id>(&self, [src, dst]: &[ArrayRef; 2], edges: &mut EdgeList) {
        let mut codes = self.codes.lock();
        codes.intern(I::bytes(src), &mut edges.src);
        codes.intern(I::bytes(dst), &mut edges.dst);
    }

    pub fn keys(&self) -> Arc<Keys> {
        self.codes.lock().keys().clone()
    }

    /// For each code, its id's code among `vertices`.
    pub fn indices(&self, vertices: &Interner) -> Arc<Vec<u32>> {
        let (mut indices, keys) = (self.indices.lock(), self.keys());
        if indices.len() < keys.count() {
            vertices.find(keys.starting_at(indices.len()), Arc::make_mut(&mut indices));
        }
        indices.clone()
    }
}

/// The dictionaries that no thread is using.
#[derive(Default)]
pub(super) struct Dictionaries(Mutex<Vec<Arc<Dictionary>>>);

impl Dictionaries {
    pub fn take(&self) -> Arc<Dictionary> {
        let new = || Dictionary {
            name: RandomState::default().hash_one(0),
            codes: Mutex::default(),
            indices: Mutex::default(),
        };
        self.0.lock().pop().unwrap_or_else(|| Arc::new(new()))
    }

    pub fn give_back(&self, dictionary: &Arc<Dictionary>) {
        self.0.lock().push(dictionary.clone());
    }
}
