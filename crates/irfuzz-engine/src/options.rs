//! What the user has chosen for every campaign of a run.

use std::time::Duration;

use irfuzz_llvm::Limits;
use irfuzz_mutate::OperationSet;
use irfuzz_triage::import::SeedCpu;

use crate::{costing::Costing, coverage::Gain};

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

#[derive(Clone, Copy)]
pub struct Options {
    pub operations: OperationSet,
    pub feedback: FeedbackMode,
    pub costing: Costing,
    pub mutant_limits: Limits,
    pub file_limits: Limits,
    /// The part of the time, from 0 to 1, that may go to further oracles and to examining findings.
    pub triage_share: f64,
    pub vary: bool,
    pub execute: bool,
    pub seed_cpu: SeedCpu,
}
