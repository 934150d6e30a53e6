//! Names that earlier releases had.

#[deprecated = "use `TableKind`"]
pub type Kind = crate::TableKind;

#[deprecated = "use `NodeOp`"]
pub type Op<'a> = crate::NodeOp<'a>;

#[deprecated = "use `PredicateProbe`"]
pub type Quiz = crate::PredicateProbe;
