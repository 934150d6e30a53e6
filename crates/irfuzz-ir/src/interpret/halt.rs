//! The ways in which a run can end early.

/// Why a run did not come to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// The behaviour is undefined, or would be for one of the results that LLVM allows.
    #[error("{0}")]
    Undefined(&'static str),
    #[error("it takes too many steps")]
    OutOfFuel,
    #[error("the interpreter cannot run {0}")]
    Unsupported(String),
}

pub type Result<T, E = Halt> = std::result::Result<T, E>;

pub fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Halt::Undefined(otherwise)) }
}

pub fn unsupported<T>(what: impl ToString) -> Result<T> {
    Err(Halt::Unsupported(what.to_string()))
}
