//! Names that earlier releases had.

#[deprecated = "use `DirectedGenerator`"]
pub type Aimer = crate::DirectedGenerator;

#[deprecated = "use `TargetCapabilities`"]
pub type Dialect = crate::TargetCapabilities;

#[deprecated = "use `Candidate`"]
pub type Shot = crate::Candidate;

#[deprecated = "use `InputResult`"]
pub type Verdict = crate::InputResult;

impl crate::Mutator {
    #[deprecated = "use `capabilities`"]
    pub fn dialect(&self) -> &crate::TargetCapabilities {
        self.capabilities()
    }
}
