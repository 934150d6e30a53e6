//! Finds out what a target supports, by compiling samples.

use irfuzz_ir::{AddressSpace, Architecture, DataLayout, Intrinsic, Module, Syntax};
use rustc_hash::FxHashMap;

use crate::{
    OperationSet, TargetCapabilities,
    feature::Feature,
    samples::sample,
    strict,
    tables::{
        conventions::CONVENTIONS,
        intrinsics::{self, GenericIntrinsic},
    },
};

impl TargetCapabilities {
    /// The intrinsics whose signatures [`discover`](Self::discover) wants, if the LLVM has them.
    pub fn intrinsic_names() -> Vec<String> {
        let constrained = |name| format!("experimental.constrained.{name}");
        let twins = intrinsics::names().filter(|name| !name.contains('.')).chain(strict::INSTRUCTIONS).map(constrained);
        let plain = intrinsics::names()
            .chain(["va_start", "va_copy", "va_end", "vector.extract", "vector.insert"])
            .map(String::from);
        plain.chain(twins).map(|name| format!("llvm.{name}")).collect()
    }

    /// `intrinsics` are those that the LLVM describes. Whether the target has a feature, such as scalable vectors
    /// or thread-local variables, is settled by asking `compiles` about a small module that uses it.
    pub fn discover(
        llvm_major: u32,
        triple: &str,
        data_layout: &str,
        operations: OperationSet,
        intrinsics: Vec<Intrinsic>,
        mut compiles: impl FnMut(&Module) -> bool,
    ) -> Self {
        let mut capabilities = Self {
            llvm: llvm_major,
            operations,
            triple: triple.into(),
            layout: DataLayout::new(data_layout),
            syntax: Syntax::default(),
            features: Vec::new(),
            generic_intrinsics: Vec::new(),
            own_intrinsics: Vec::new(),
            intrinsics: FxHashMap::default(),
        };
        capabilities.add_intrinsics(Vec::new(), intrinsics);
        let mut candidates = Feature::OF_THE_PAPER.to_vec();
        if capabilities.is_full() {
            candidates.extend(Feature::BEYOND_THE_PAPER);
            candidates.extend(features_of(triple, &capabilities.layout));
        }
        candidates.retain(|&feature| sample(feature, &capabilities).is_some_and(|module| compiles(&module)));
        capabilities.features = candidates;
        if capabilities.is_full() {
            capabilities.generic_intrinsics =
                GenericIntrinsic::all_in(llvm_major, &capabilities.features, |name| capabilities.intrinsic(name));
        }
        capabilities
    }
}

/// The features that only some architectures may have.
fn features_of(triple: &str, layout: &DataLayout) -> Vec<Feature> {
    let architecture = Architecture::of(triple);
    let mut spaces = layout.address_spaces();
    spaces.extend(architecture.iter().flat_map(|it| it.address_spaces).copied().map(AddressSpace));
    spaces.sort();
    spaces.dedup();

    let float = architecture.and_then(|it| it.own_float).map(Feature::Float);
    let conventions = CONVENTIONS.iter().filter(|row| row.suits(architecture)).map(Feature::Convention);
    let handlers = architecture.iter().flat_map(|it| it.interrupt_attributes).copied().map(Feature::Handler);
    let accesses = spaces.into_iter().flat_map(|space| [Feature::LoadsFrom(space), Feature::StoresTo(space)]);
    float.into_iter().chain(conventions).chain(handlers).chain(accesses).collect()
}
