//! Names that earlier releases had.

#[deprecated = "use `FunctionVerdict`"]
pub type Verdict = crate::FunctionVerdict;
