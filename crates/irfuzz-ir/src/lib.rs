//! LLVM IR as typed SSA, with no LLVM behind it.
//!
//! A [`Module`] is printed with `Display` and read with [`parse`]. What the types here do not model, such as
//! constant expressions and attributes, is kept as [`Text`] and printed as it came. [`interpret`] says what a function
//! computes.
//!
//! This crate serves irfuzz, and its interface may change in any release.

#![forbid(unsafe_code)]

mod architecture;
mod attribute;
mod cfg;
mod constant;
mod debug_info;
mod float_text;
mod function;
mod ids;
mod inline_asm;
mod instruction;
pub mod interpret;
mod intrinsic;
mod layout;
mod link;
mod metadata;
mod module;
mod name;
mod parse;
mod print;
mod rename;
mod split;
mod symbols;
mod syntax;
mod translate;
mod types;
mod typing;
mod validate;

pub use architecture::Architecture;
pub use attribute::{Attribute, Attributes};
pub use cfg::Cfg;
pub use constant::{Constant, Literal};
pub use function::{Block, Function, Param, Position};
pub use ids::{BlockId, ValueId};
pub use inline_asm::InlineAsm;
pub use instruction::{
    Access, BinaryOp, Call, CallKind, CastOp, Flags, FloatPredicate, Funclet, Inst, IntPredicate, Op, Operand,
    Ordering, Piece, RmwOp,
};
pub use intrinsic::{Intrinsic, IntrinsicParam, Overload, Shape};
pub use layout::DataLayout;
pub use metadata::Metadata;
pub use module::{Entity, Global, Module};
pub use name::Symbol;
pub use num_bigint::BigInt;
pub use parse::{MAX_NESTING, ParseError, parse};
pub use strum::VariantArray;
pub use syntax::Syntax;
pub use types::{AddressSpace, FloatKind, Lanes, Scalar, Struct, Type};
pub use typing::result_type;
pub use validate::{Invalid, validate};

/// A piece of IR in LLVM's own spelling.
pub type Text = std::sync::Arc<str>;
