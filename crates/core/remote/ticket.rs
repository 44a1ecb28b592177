//! The driver's claim on something that executors keep.

use std::any::Any;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::space::Parcel;
use super::{Recipe, Remote, catalog, wire};

/// A recipe goes with every order that needs it, so a longer one goes to the shared storage.
const MOST_INLINE: usize = 32 << 10;

/// Which of the numbers that have been handed out are still in use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Live {
    next: u64,
    numbers: BTreeSet<u64>,
}

impl Live {
    /// Hands out a number.
    pub fn add(&mut self) -> u64 {
        self.numbers.insert(self.next);
        self.next += 1;
        self.next - 1
    }

    /// Ends a number's use.
    pub fn remove(&mut self, number: u64) {
        self.numbers.remove(&number);
    }

    /// False too for a number that is newer than this copy.
    pub fn has_ended(&self, number: u64) -> bool {
        number < self.next && !self.numbers.contains(&number)
    }
}

/// Stands for a `T` on each executor that needs one.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Ticket<T> {
    pub(super) number: u64,
    pub(super) recipe: String,
    pub(super) parcel: Parcel,
    #[serde(skip)]
    claim: Option<Arc<Claim>>,
    #[serde(skip)]
    made: PhantomData<fn() -> T>,
}

impl<T> Clone for Ticket<T> {
    fn clone(&self) -> Self {
        Self { recipe: self.recipe.clone(), parcel: self.parcel.clone(), claim: self.claim.clone(), ..*self }
    }
}

struct Claim {
    remote: Arc<Remote>,
    number: u64,
    /// It holds the tickets and the spaces that it is made from.
    _recipe: Box<dyn Any + Send + Sync>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut tickets = self.remote.tickets.lock();
        tickets.remove(self.number);
        self.remote.cluster.keep(&tickets);
    }
}

impl Remote {
    pub fn define<R: Recipe>(self: &Arc<Self>, recipe: R) -> Result<Ticket<R::Made>> {
        let (name, parcel) = (catalog::name_of::<R>()?, Parcel::new(self, wire::encode(&recipe)?, MOST_INLINE)?);
        let number = self.tickets.lock().add();
        let claim = Some(Arc::new(Claim { remote: self.clone(), number, _recipe: Box::new(recipe) }));
        Ok(Ticket { number, recipe: name, parcel, claim, made: PhantomData })
    }
}
