//! Names that earlier releases had.

#[deprecated = "use `Nondeterministic`"]
pub type Vague = crate::interpret::Nondeterministic;

#[deprecated = "use `ObjectKind`"]
pub type Kind = crate::interpret::ObjectKind;

impl crate::interpret::Lane {
    #[deprecated = "use `is_nondeterministic`"]
    pub fn is_vague(&self) -> bool {
        self.is_nondeterministic()
    }
}
