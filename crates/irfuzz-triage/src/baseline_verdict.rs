//! What the baseline makes of an input that fails. A failure is old only if the baseline was seen to fail on it too.

use serde::{Deserialize, Serialize};

/// The later it is in this list, the surer it is that the failure is new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BaselineOutcome {
    Fails,
    /// An old bug may stand in front of a new one, so the reduced input decides.
    FailsOtherwise,
    /// The baseline cannot read, compile or run the input, or does not finish in time.
    CannotJudge,
    /// The baseline stops with an error where this LLVM emits wrong code.
    FailsLoudly,
    Passes,
}

/// The field `baseline` of JSON, which is coarser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BaselineStatus {
    #[serde(rename = "n/a")]
    #[strum(serialize = "n/a")]
    NotApplicable,
    Fails,
    Passes,
}

#[derive(Clone, Debug)]
pub struct BaselineVerdict {
    pub outcome: BaselineOutcome,
    /// How the baseline fails, why it cannot judge, or what it was compared without.
    pub reason: Option<String>,
}

impl BaselineOutcome {
    pub fn is_regression(self) -> bool {
        self >= Self::FailsLoudly
    }

    /// Whether it fails a job.
    pub fn is_new(self) -> bool {
        self >= Self::CannotJudge
    }

    /// Whether the outcome for an unreduced input may be due to a part that has nothing to do with the failure.
    pub fn is_provisional(self) -> bool {
        !matches!(self, Self::Fails | Self::Passes)
    }

    pub fn status(self) -> BaselineStatus {
        match self {
            Self::Fails | Self::FailsOtherwise | Self::FailsLoudly => BaselineStatus::Fails,
            Self::CannotJudge => BaselineStatus::NotApplicable,
            Self::Passes => BaselineStatus::Passes,
        }
    }
}

impl From<BaselineStatus> for BaselineOutcome {
    fn from(status: BaselineStatus) -> Self {
        match status {
            BaselineStatus::NotApplicable => Self::CannotJudge,
            BaselineStatus::Fails => Self::Fails,
            BaselineStatus::Passes => Self::Passes,
        }
    }
}

impl BaselineVerdict {
    pub const PASSES: Self = Self { outcome: BaselineOutcome::Passes, reason: None };

    pub fn new(outcome: BaselineOutcome, reason: impl ToString) -> Self {
        Self { outcome, reason: Some(reason.to_string()) }
    }

    /// For an input that will be reduced no further.
    pub(crate) fn settled(self) -> Self {
        match self.outcome {
            BaselineOutcome::FailsOtherwise => Self { outcome: BaselineOutcome::Fails, ..self },
            _ => self,
        }
    }
}
