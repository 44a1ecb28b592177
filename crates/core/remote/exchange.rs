//! Moves pieces of bytes between partitions through the cluster's shuffle, and keeps what arrives on the shared
//! storage, where the loss of an executor cannot touch it.

use std::sync::Arc;

use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::repartition::RepartitionExec;
use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::letters::sorted;
use super::{LETTERS, Output, Pieces, Remote, Site, Space, Ticket, Work, letters};
use crate::plan::{Batches, EngineResult};

/// About how many old partitions' worth of pieces a task holds while it sorts them.
const GATHERED: usize = 8;

/// The pieces of an old partition, each with its new one.
pub(crate) type Splitter = Arc<dyn Fn(usize) -> Result<Vec<(usize, Vec<u8>)>> + Send + Sync>;

#[derive(Serialize, Deserialize)]
struct Split(Ticket<Splitter>);

impl Work for Split {
    type State = ();

    fn run(self, (): (), site: &Site, input: Batches, output: Output) -> Result<()> {
        let split = site.get(&self.0)?;
        site.engine().for_each_ordered(Site::items(input)?.into_iter(), |index| letters(index, &split(index)?), output)
    }
}

#[derive(Serialize, Deserialize)]
struct Gather(Space);

impl Work for Gather {
    type State = ();

    fn run(self, (): (), _: &Site, input: Batches, output: Output) -> Result<()> {
        let batches = input.collect::<Result<Vec<_>>>()?;
        sorted(&batches).chunk_by(|a, b| a.0 == b.0).try_for_each(|inbox| {
            let (target, pieces) = (inbox[0].0, Vec::from_iter(inbox.iter().map(|(_, piece)| piece)));
            self.0.put(&target.to_string(), &pieces).and_then(|()| Site::reply(output, target, &()))
        })
    }
}

crate::register! { work: Split, Gather; }

impl Remote {
    /// For each of `targets` new partitions, its pieces in the order of the `sources` old ones.
    pub fn exchange(self: &Arc<Self>, splitter: Ticket<Splitter>, sources: usize, targets: usize) -> Result<Pieces> {
        let (split, gather, mut files) = (Split(splitter), Gather(self.space()), vec![None; targets]);
        if let Some(pieces) = self.spread((&split, &()), 0..sources)? {
            let tasks = (sources / GATHERED).max(2 * self.seats()?.len()).min(targets).max(1);
            let by_target = Partitioning::Hash(vec![Arc::new(Column::new(LETTERS.field(0).name(), 0))], tasks);
            let shuffled = Arc::new(RepartitionExec::try_new(pieces, by_target).engine()?);
            self.read_letters(self.order(&gather, &(), LETTERS.clone())?.on(shuffled), |target, ()| {
                files[target] = Some(target.to_string());
                Ok(())
            })?;
        }
        Ok(Pieces { space: gather.0, files: files.into() })
    }
}
