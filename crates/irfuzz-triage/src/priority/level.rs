//! The three priorities.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    /// What the target may not be meant to handle
    Low,
    /// Other IR that the backend is meant to handle
    #[default]
    Normal,
    /// A regression, or IR that a C, C++ or Rust front end emits
    High,
}
