//! The attributes of functions, parameters and results, and which of them exclude each other.

use irfuzz_ir::{Attributes, Type};

use crate::{
    OperationSet::{self, All, Paper},
    TargetCapabilities,
    random::table_row,
};

pub struct AttributeRow {
    /// As `Attribute::name` gives it.
    pub name: &'static str,
    weight: u32,
    set: OperationSet,
    /// The first LLVM that has it.
    since: u32,
    pub place: Place,
    pub argument: Argument,
}
table_row!(AttributeRow, Attribute);

#[derive(Clone, Copy)]
pub enum Place {
    Function,
    /// A parameter or a result whose type passes the test.
    Value(fn(&Type) -> bool),
    Parameter(fn(&Type) -> bool),
}

#[derive(Clone, Copy)]
pub enum Argument {
    None,
    /// One of these, directly after the name.
    Suffix(&'static [&'static str]),
    /// A type in brackets.
    Type,
}

const fn function(name: &'static str, weight: u32, set: OperationSet) -> AttributeRow {
    at(name, weight, set, Place::Function)
}

const fn at(name: &'static str, weight: u32, set: OperationSet, place: Place) -> AttributeRow {
    AttributeRow { name, weight, set, since: 0, place, argument: Argument::None }
}

impl AttributeRow {
    pub fn suits(&self, capabilities: &TargetCapabilities) -> bool {
        self.set <= capabilities.operations && self.since <= capabilities.llvm
    }

    const fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    const fn with(self, suffixes: &'static [&'static str]) -> Self {
        Self { argument: Argument::Suffix(suffixes), ..self }
    }

    const fn with_type(self) -> Self {
        Self { argument: Argument::Type, ..self }
    }
}

const ANY: fn(&Type) -> bool = |_| true;
const INTEGER: fn(&Type) -> bool = |ty| ty.is_scalar() && ty.is_int();
const ADDRESS: fn(&Type) -> bool = |ty| ty.is_scalar() && ty.is_pointer();
const TRUE: &[&str] = &[r#"="true""#];

pub const ATTRIBUTES: &[AttributeRow] = &[
    function("optsize", 16, Paper),
    function("minsize", 16, Paper),
    function("optnone", 4, Paper),
    function("optforfuzzing", 1, Paper),
    function("noinline", 1, Paper),
    function("alwaysinline", 1, Paper),
    function("cold", 2, Paper),
    function("hot", 1, Paper),
    function("nounwind", 6, Paper),
    function("uwtable", 3, Paper).with(&["", "(sync)"]),
    function("norecurse", 1, Paper),
    function("noredzone", 2, Paper),
    function("noimplicitfloat", 2, Paper),
    function("null_pointer_is_valid", 1, Paper),
    function("alignstack", 2, Paper).with(&["(4)", "(16)", "(64)", "(256)"]),
    function("ssp", 1, Paper),
    function("sspstrong", 1, Paper),
    function("sspreq", 2, Paper),
    function("strictfp", 16, All),
    function("speculative_load_hardening", 2, All),
    function("safestack", 1, All),
    function("shadowcallstack", 1, All),
    function("nocf_check", 1, All),
    function("vscale_range", 2, All).with(&["(2,2)", "(4,4)", "(8,8)", "(2,16)"]),
    function(r#""frame-pointer""#, 4, All).with(&[r#"="all""#, r#"="non-leaf""#]),
    function(r#""stackrealign""#, 1, All),
    function(r#""probe-stack""#, 1, All).with(&[r#"="inline-asm""#]),
    function(r#""split-stack""#, 1, All),
    function(r#""no-jump-tables""#, 1, All).with(TRUE),
    function(r#""disable-tail-calls""#, 1, All).with(TRUE),
    function(r#""unsafe-fp-math""#, 2, All).with(TRUE),
    function(r#""no-nans-fp-math""#, 2, All).with(TRUE),
    function(r#""no-signed-zeros-fp-math""#, 2, All).with(TRUE),
    function(r#""denormal-fp-math""#, 3, All).with(&[r#"="preserve-sign""#, r#"="positive-zero""#]),
    function("denormal_fpenv", 3, All).with(&["(preservesign)", "(positivezero)"]).since(23),
    function(r#""reciprocal-estimates""#, 2, All).with(&[r#"="all""#, r#"="all:2""#]),
    function(r#""zero-call-used-regs""#, 1, All).with(&[r#"="used""#, r#"="all-gpr""#, r#"="all""#]),
    function(r#""patchable-function-entry""#, 1, All).with(&[r#"="2""#]),
    at("zeroext", 10, Paper, Place::Value(INTEGER)),
    at("signext", 10, Paper, Place::Value(INTEGER)),
    at("inreg", 8, Paper, Place::Value(ANY)),
    at("noundef", 4, Paper, Place::Value(ANY)),
    at("nonnull", 1, Paper, Place::Value(ADDRESS)),
    at("noalias", 3, Paper, Place::Value(ADDRESS)),
    at("align", 3, Paper, Place::Value(ADDRESS)).with(&[" 1", " 4", " 16", " 64"]),
    at("dereferenceable", 3, Paper, Place::Value(ADDRESS)).with(&["(4)", "(16)", "(64)", "(4096)"]),
    at("readonly", 1, Paper, Place::Parameter(ADDRESS)),
    at("writeonly", 1, Paper, Place::Parameter(ADDRESS)),
    at("returned", 2, Paper, Place::Parameter(ANY)),
    at("byval", 6, All, Place::Parameter(ADDRESS)).with_type(),
    at("sret", 5, All, Place::Parameter(ADDRESS)).with_type(),
    at("nest", 1, All, Place::Parameter(ADDRESS)),
    at("swiftself", 1, All, Place::Parameter(ADDRESS)),
];

/// No two of one group go together. Some members come only from seeds.
const CONFLICTS: &[&[&str]] = &[
    &["alwaysinline", "noinline"],
    &["alwaysinline", "optnone"],
    &["optnone", "optsize", "optdebug"],
    &["optnone", "minsize", "optdebug"],
    &["optforfuzzing", "optsize"],
    &["cold", "hot"],
    &["ssp", "sspstrong", "sspreq", "nossp"],
    &["zeroext", "signext", "noext"],
    &["byval", "byref", "inalloca", "preallocated", "inreg", "nest", "sret", "swiftself", "swiftasync", "swifterror"],
    &["readonly", "writeonly", "readnone"],
    &["readonly", "inalloca", "writable"],
    &["sret", "returned"],
];

/// The first needs the second.
pub const REQUIREMENTS: &[(&str, &str)] = &[("optnone", "noinline")];

/// At most one parameter of a function has each of these.
pub const UNIQUE: &[&str] = &["sret", "nest", "returned", "swiftself"];

/// Whether `name` may join the attributes that are present.
pub fn fits(name: &str, present: &Attributes) -> bool {
    !present.has(name) && !CONFLICTS.iter().any(|group| group.contains(&name) && present.has_any(group))
}
