//! Names that earlier releases had.

#[deprecated = "use `RegisteredTarget`"]
pub type Architecture = crate::RegisteredTarget;

#[deprecated = "use `ProcessorName`"]
pub type Choice = crate::ProcessorName;

#[deprecated = "use `FailureLog`"]
pub type Failure = crate::FailureLog;

#[deprecated = "use `Compilation`"]
pub type Run<T = ()> = crate::Compilation<T>;
