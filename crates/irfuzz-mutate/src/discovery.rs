//! Finds out what a target supports, by compiling samples.

use irfuzz_ir::{AddressSpace, Architecture, DataLayout, Intrinsic, Module, Syntax};
use rustc_hash::FxHashMap;

use crate::{
    OperationSet, TargetCapabilities,
    constraint::Constraint,
    feature::Feature,
    random::Random,
    samples::sample,
    strategies::{STRATEGIES, Strategy, function},
    strict,
    tables::{
        attributes::ATTRIBUTES,
        conventions::CONVENTIONS,
        intrinsics::{self, GenericIntrinsic},
    },
    weights::Weights,
};

const STRATEGY_SAMPLES: u64 = 3;

impl TargetCapabilities {
    /// The intrinsics whose signatures [`discover`](Self::discover) wants, if the LLVM has them.
    pub fn intrinsic_names() -> Vec<String> {
        let constrained = |name| format!("experimental.constrained.{name}");
        let twins = intrinsics::names().filter(|name| !name.contains('.')).chain(strict::INSTRUCTIONS).map(constrained);
        let plain = intrinsics::names()
            .chain(["va_start", "va_copy", "va_end", "vector.extract", "vector.insert"])
            .chain(["lifetime.start", "lifetime.end", "stacksave", "stackrestore"])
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
            architecture: Architecture::of(triple),
            layout: DataLayout::new(data_layout),
            syntax: Syntax::default(),
            features: Vec::new(),
            constraints: Constraint::basic(&DataLayout::new(data_layout)),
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
            let optional = STRATEGIES.iter().filter(|strategy| strategy.is_optional);
            let supported = optional.filter(|it| samples_of(it, &capabilities).any(|module| compiles(&module)));
            let features: Vec<_> = supported.map(|strategy| Feature::Strategy(strategy.name)).collect();
            capabilities.features.extend(features);
        }
        capabilities
    }
}

/// A strategy makes more than the thing in question, so one failure may be for another reason.
fn samples_of(strategy: &Strategy, capabilities: &TargetCapabilities) -> impl Iterator<Item = Module> {
    (0..STRATEGY_SAMPLES).filter_map(|seed| {
        let weights = Weights::default();
        let mut editor = function::start(capabilities, Random::new(seed, &weights));
        (strategy.apply)(&mut editor)?;
        editor.settle();
        Some(editor.finish().0)
    })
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
    let attributes = ATTRIBUTES.iter().filter(|row| row.is_optional && row.is_for(architecture));
    let attributes = attributes.map(|row| Feature::Attribute(row.name));
    float.into_iter().chain(attributes).chain(conventions).chain(handlers).chain(accesses).collect()
}
