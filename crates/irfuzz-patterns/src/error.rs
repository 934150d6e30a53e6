//! Why a table could not be decoded.

#[derive(Clone, Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("at byte {offset}, {problem}")]
    Malformed { offset: usize, problem: &'static str },
    #[error("it has the opcode {0}, which no known format has")]
    NewOpcode(String),
    #[error("{0}")]
    Implausible(&'static str),
}
