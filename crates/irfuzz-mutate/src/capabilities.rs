//! What one LLVM and one target accept.

use irfuzz_ir::{AddressSpace, Architecture, DataLayout, FloatKind, Intrinsic, Module, Symbol, Syntax};
use rustc_hash::FxHashMap;

use crate::{
    OperationSet,
    constraint::Constraint,
    feature::Feature,
    tables::{
        conventions::Convention,
        intrinsics::{self, GenericIntrinsic},
    },
};

pub struct TargetCapabilities {
    pub(crate) llvm: u32,
    pub(crate) operations: OperationSet,
    pub(crate) triple: String,
    pub(crate) architecture: Option<&'static Architecture>,
    pub(crate) layout: DataLayout,
    pub(crate) syntax: Syntax,
    pub(crate) features: Vec<Feature>,
    /// The operands that its inline assembly is known to take.
    pub(crate) constraints: Vec<Constraint>,
    pub(crate) generic_intrinsics: Vec<GenericIntrinsic>,
    /// The names of the target's own intrinsics.
    pub(crate) own_intrinsics: Vec<String>,
    pub(crate) intrinsics: FxHashMap<String, Intrinsic>,
}

impl TargetCapabilities {
    /// Has new modules printed in this syntax.
    pub fn with_syntax(self, syntax: Syntax) -> Self {
        Self { syntax, ..self }
    }

    pub(crate) fn add_intrinsics(&mut self, own: Vec<Intrinsic>, generic: Vec<Intrinsic>) {
        self.own_intrinsics.extend(own.iter().map(|intrinsic| intrinsic.name.clone()));
        self.own_intrinsics.sort();
        let all = own.into_iter().chain(generic.into_iter().map(intrinsics::with_literal_flags));
        self.intrinsics.extend(all.map(|intrinsic| (intrinsic.name.clone(), intrinsic)));
    }

    /// A module for this target with nothing in it.
    pub fn empty_module(&self) -> Module {
        Module { syntax: self.syntax, ..Module::new(&self.triple, self.layout.clone()) }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.operations == OperationSet::All
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// The formats that belong to one architecture are features. The rest belong everywhere.
    pub(crate) fn has_float(&self, kind: FloatKind) -> bool {
        !matches!(kind, FloatKind::X86Fp80 | FloatKind::PpcFp128) || self.has(Feature::Float(kind))
    }

    /// The address spaces, besides the default one, that can be both read and written.
    pub(crate) fn address_spaces(&self) -> impl Iterator<Item = AddressSpace> {
        self.readable_spaces().filter(|&space| space != AddressSpace(0) && self.has(Feature::StoresTo(space)))
    }

    pub(crate) fn read_only_spaces(&self) -> impl Iterator<Item = AddressSpace> {
        self.readable_spaces().filter(|&space| !self.has(Feature::StoresTo(space)))
    }

    fn readable_spaces(&self) -> impl Iterator<Item = AddressSpace> {
        self.features.iter().filter_map(|feature| match feature {
            Feature::LoadsFrom(space) => Some(*space),
            _ => None,
        })
    }

    pub(crate) fn conventions(&self) -> impl Iterator<Item = &'static Convention> {
        self.features.iter().filter_map(|feature| match feature {
            Feature::Convention(convention) => Some(*convention),
            _ => None,
        })
    }

    pub(crate) fn handlers(&self) -> impl Iterator<Item = &'static str> {
        self.features.iter().filter_map(|feature| match feature {
            Feature::Handler(attribute) => Some(*attribute),
            _ => None,
        })
    }

    /// Whether an intrinsic is the target's own.
    pub(crate) fn owns(&self, intrinsic: &Intrinsic) -> bool {
        self.own_intrinsics.binary_search(&intrinsic.name).is_ok()
    }

    /// By its name without `llvm.` and without overloads.
    pub(crate) fn intrinsic(&self, name: &str) -> Option<&Intrinsic> {
        self.intrinsics.get(&format!("llvm.{name}"))
    }

    /// The intrinsic that a declaration's full name stands for.
    pub(crate) fn intrinsic_called(&self, symbol: &Symbol) -> Option<&Intrinsic> {
        let mut name = Some(symbol.as_str()).filter(|_| symbol.is_reserved())?;
        let mut suffixes = 0;
        loop {
            if let Some(intrinsic) = self.intrinsics.get(name) {
                return (intrinsic.overloads.len() == suffixes).then_some(intrinsic);
            }
            (name, suffixes) = (name.rsplit_once('.')?.0, suffixes + 1);
        }
    }
}
