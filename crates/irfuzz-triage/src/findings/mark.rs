//! What a maintainer has said of a finding.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum MarkState {
    /// No one has dealt with it
    #[default]
    New,
    /// It has been reported
    Filed,
    /// It will stay as it is
    WontFix,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    pub state: MarkState,
    pub note: Option<String>,
    /// In milliseconds since 1970. Of two marks of one bug, the later stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) marked_at: Option<u64>,
}

impl Mark {
    pub fn now(state: MarkState, note: Option<String>) -> Self {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { state, note, marked_at: Some(time.as_millis() as u64) }
    }
}
