//! Names that earlier releases had.

#[deprecated = "use `ElfSymbol`"]
pub type Symbol<'a> = crate::ElfSymbol<'a>;

#[deprecated = "use `Unwinder`"]
pub type Witness = crate::Unwinder;

impl crate::Unwinder {
    #[deprecated = "use `record_death`"]
    pub fn testify() {
        Self::record_death();
    }
}
