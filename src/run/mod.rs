//! Plans a suite's jobs, drives them on every core, and stores each result.

mod cells;
mod checkpoint;
mod collect;
mod drawings;
mod findings;
mod folder;
mod job;
mod ledger;
mod migration;
mod owner;
mod plan;
mod results;
mod schedule;
mod shard;
mod sheet;
mod store;
mod verify;
mod work;

pub(crate) use cells::gather;
pub use cells::{EXPERT_LEVEL, Group, anchor};
pub(crate) use checkpoint::configure_checkpoints_from_environment;
pub use collect::RANDOM;
pub use drawings::{Drawings, Gallery, Panel, Path};
pub use findings::Recovery;
pub use folder::{CHECK_FILES, Folder, write_whole};
pub use job::{Job, Key, POLICY, Player, Point, Record, code_identity};
pub use ledger::{LOCAL_STATE, Ledger, LedgerEntry, OutputFile};
pub use owner::Owner;
pub use plan::{Plan, Planned, PlannedRun};
pub use results::{FORMAT, Manifest, Metrics, Results, Row};
pub use schedule::{Event, Runner};
pub use shard::{MAX_SHARDS, Shard};
pub use sheet::{spreadsheet_text, to_csv};
pub use store::Store;
pub use verify::{Verdict, Verification};
pub use work::{EVALUATION, Rewards, load_episodes};
