//! What [`register!`](crate::register) takes: a function for each trait whose types can travel.

use super::{Entries, Entry, Recipe, Work};
use crate::dataset::Replayed;
use crate::frame::Remake;
use crate::pass::away::{Fill, Joins, Prepares, Publish, Refines, RunPass, RunTasks, Splits, Views};
use crate::pass::{Pass, Prepare, Refine, Scan, Shuffle, Tasks, View};
use crate::plan::{Derive, Derives, Visit, Visits};
use crate::{DatasetFunction, MakeSteps};

macro_rules! kinds {
    ($($visibility:vis $kind:ident<T: $bound:ident> = $($sort:ident $type:ty),+;)*) => {$(
        #[doc = concat!("A [`", stringify!($bound), "`].")]
        $visibility const fn $kind<T: $bound>() -> Entries {
            Entries(const { &[$(Entry::$sort::<$type>()),+] })
        }
    )*};
}

kinds! {
    pub function<T: DatasetFunction> = recipe Replayed<T>;
    pub steps<T: MakeSteps> = recipe Remake<T>;
    pub scan<T: Scan> = work Visits<T>;
    pub prepare<T: Prepare> = recipe Prepares<T>, work Fill<T::Block>;
    pub refine<T: Refine> = recipe Refines<T>, work Fill<T::Block>;
    pub shuffle<T: Shuffle> = recipe Splits<T>, recipe Joins<T>, work Fill<T::Block>;
    pub view<T: View> = recipe Views<T>;
    pub pass<T: Pass> = work RunPass<T>;
    pub tasks<T: Tasks> = work Publish<T::Block>, work RunTasks<T>;
    pub(crate) recipe<T: Recipe> = recipe T;
    pub(crate) work<T: Work> = work T;
    pub(crate) derive<T: Derive> = recipe Derives<T>;
    pub(crate) visit<T: Visit> = work Visits<T>;
}
