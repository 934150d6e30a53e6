//! The attributes of functions, parameters and results, and which of them exclude each other.

use irfuzz_ir::{Architecture, Attributes, Type};

use crate::{
    OperationSet::{self, All, Paper},
    TargetCapabilities,
    feature::Feature,
    random::table_row,
};

pub struct AttributeRow {
    /// As `Attribute::name` gives it.
    pub name: &'static str,
    weight: u32,
    set: OperationSet,
    /// The first LLVM that has it.
    since: u32,
    /// Of the architectures that have it. Empty for all.
    families: &'static [&'static str],
    /// Whether it is used only after a sample with it has compiled.
    pub is_optional: bool,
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
    AttributeRow { name, weight, set, since: 0, families: &[], is_optional: false, place, argument: Argument::None }
}

impl AttributeRow {
    pub fn suits(&self, capabilities: &TargetCapabilities) -> bool {
        self.set <= capabilities.operations
            && self.since <= capabilities.llvm
            && self.is_for(capabilities.architecture)
            && (!self.is_optional || capabilities.has(Feature::Attribute(self.name)))
    }

    pub fn is_for(&self, architecture: Option<&Architecture>) -> bool {
        self.families.is_empty() || architecture.is_some_and(|it| self.families.contains(&it.family))
    }

    const fn on(self, families: &'static [&'static str]) -> Self {
        Self { families, ..self }
    }

    const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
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
    function("vscale_range", 6, All).with(&["(2,2)", "(4,4)", "(8,8)", "(2,16)"]),
    function(r#""frame-pointer""#, 4, All).with(&[r#"="all""#, r#"="non-leaf""#]),
    function(r#""stackrealign""#, 1, All),
    function(r#""probe-stack""#, 2, All).with(&[r#"="inline-asm""#]),
    function(r#""probe-stack""#, 1, All).with(&[r#"="__rust_probestack""#]).on(&["x86"]),
    function(r#""tune-cpu""#, 4, All).with(&[r#"="atom""#, r#"="slm""#, r#"="btver2""#, r#"="znver1""#]).on(&["x86"]),
    function(r#""tune-cpu""#, 4, All).with(&[r#"="cortex-a57""#, r#"="exynos-m3""#, r#"="falkor""#]).on(&["aarch64"]),
    function(r#""tune-cpu""#, 2, All).with(&[r#"="rocket""#, r#"="sifive-7-series""#]).on(&["riscv"]),
    function(r#""split-stack""#, 1, All),
    function(r#""no-jump-tables""#, 1, All).with(TRUE),
    function(r#""disable-tail-calls""#, 1, All).with(TRUE),
    function(r#""unsafe-fp-math""#, 2, All).with(TRUE),
    function(r#""no-nans-fp-math""#, 2, All).with(TRUE),
    function(r#""no-signed-zeros-fp-math""#, 2, All).with(TRUE),
    function(r#""denormal-fp-math""#, 3, All).with(&[r#"="preserve-sign""#, r#"="positive-zero""#]),
    function("denormal_fpenv", 3, All).with(&["(preservesign)", "(positivezero)"]).since(23),
    function(r#""reciprocal-estimates""#, 2, All).with(&[r#"="all""#, r#"="all:2""#, r#"="vec-divf,sqrt:1,!divd""#]),
    function(r#""zero-call-used-regs""#, 2, All).with(&[
        r#"="used""#,
        r#"="used-arg""#,
        r#"="all-arg""#,
        r#"="all-gpr""#,
        r#"="all""#,
    ]),
    function(r#""patchable-function-entry""#, 1, All).with(&[r#"="2""#]),
    function("noreturn", 1, All),
    function("nonlazybind", 1, All),
    function(r#""stack-probe-size""#, 1, All).with(&[r#"="1024""#, r#"="65536""#]),
    function(r#""no-trapping-math""#, 1, All).with(TRUE),
    function(r#""no-infs-fp-math""#, 1, All).with(TRUE),
    function(r#""patchable-function-prefix""#, 1, All).with(&[r#"="2""#]).on(&["aarch64", "riscv", "x86"]),
    function(r#""function-instrument""#, 1, All).with(&[r#"="xray-always""#]).on(&["aarch64", "x86"]),
    function(r#""fentry-call""#, 1, All).with(TRUE).on(&["s390", "x86"]),
    function(r#""sign-return-address""#, 4, All).with(&[r#"="all""#, r#"="non-leaf""#]).on(&["aarch64"]),
    function(r#""sign-return-address-key""#, 1, All).with(&[r#"="b_key""#]).on(&["aarch64"]),
    function(r#""branch-target-enforcement""#, 3, All).with(TRUE).on(&["aarch64"]),
    function("sanitize_memtag", 4, All).on(&["aarch64"]).optional(),
    function(r#""backchain""#, 2, All).on(&["s390"]),
    function(r#""packed-stack""#, 2, All).on(&["s390"]),
    function(r#""prefer-vector-width""#, 4, All).with(&[r#"="128""#, r#"="256""#, r#"="512""#]).on(&["x86"]),
    function(r#""min-legal-vector-width""#, 4, All).with(&[r#"="0""#, r#"="256""#, r#"="512""#]).on(&["x86"]),
    function(r#""no_caller_saved_registers""#, 1, All).on(&["x86"]),
    function(r#""patchable-function""#, 1, All).with(&[r#"="prologue-short-redirect""#]).on(&["x86"]),
    function("fn_ret_thunk_extern", 1, All).on(&["x86"]),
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
pub const REQUIREMENTS: &[(&str, &str)] =
    &[("optnone", "noinline"), (r#""sign-return-address-key""#, r#""sign-return-address"="all""#)];

/// At most one parameter of a function has each of these.
pub const UNIQUE: &[&str] = &["sret", "nest", "returned", "swiftself"];

/// Whether `name` may join the attributes that are present.
pub fn fits(name: &str, present: &Attributes) -> bool {
    !present.has(name) && !CONFLICTS.iter().any(|group| group.contains(&name) && present.has_any(group))
}
