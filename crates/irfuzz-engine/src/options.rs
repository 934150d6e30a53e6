//! What the user has chosen for every campaign of a run.

use std::{path::PathBuf, time::Duration};

use irfuzz_llvm::{Clock, Limits};
use irfuzz_mutate::OperationSet;
use irfuzz_triage::import::SeedCpu;

use crate::coverage::Gain;

/// After this a generated input is a hang, unless the user says otherwise.
pub const MUTANT_TIME: Duration = Duration::from_secs(2);

/// What steers a campaign. Whichever it is, each input that covers something new is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FeedbackMode {
    /// Branches and the matcher table, with inputs aimed at its patterns
    All,
    /// Branches and the matcher table, with no aiming
    Entries,
    /// Branches alone, as in the paper's IRFuzzer_bare
    Branches,
    /// Nothing: parents are drawn at random
    None,
}

impl FeedbackMode {
    /// The part of a gain that may steer the campaign.
    pub fn sees(self, gain: Gain) -> Gain {
        match self {
            Self::All | Self::Entries => gain,
            Self::Branches => Gain { entries: 0, ..gain },
            Self::None => Gain::default(),
        }
    }
}

pub struct Options {
    pub operations: OperationSet,
    pub feedback: FeedbackMode,
    /// The clock by which a campaign shares out its time.
    pub clock: Clock,
    pub limits: InputLimits,
    /// The part of the time, from 0 to 1, that may go to further oracles and to examining findings.
    pub triage_share: f64,
    pub vary: bool,
    pub execute: bool,
    pub inputs: GivenInputs,
}

#[derive(Clone, Copy, Default)]
pub struct InputLimits {
    pub mutants: Limits,
    /// For seeds, and for the files of the corpus.
    pub files: Limits,
}

/// The inputs that a run does not make itself.
pub struct GivenInputs {
    pub seeds: Vec<PathBuf>,
    pub seed_cpu: SeedCpu,
    /// The directory that holds every shard's output directory, if this run is a shard.
    pub shards: Option<PathBuf>,
}
