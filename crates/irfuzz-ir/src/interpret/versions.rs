//! Where LLVM's language reference has changed. Each constant is the first version that is held to the newer rule.

/// The last version whose reference the interpreter knows.
pub(super) const NEWEST: u32 = 23;

/// An undefined element of a `shufflevector` mask gives poison, and no longer `undef`.
pub(super) const SHUFFLES_GIVE_POISON: u32 = 17;
/// A `getelementptr inbounds` whose indices are all zero gives its base, wherever that points.
pub(super) const ZERO_INDICES_ARE_IN_BOUNDS: u32 = 19;
/// `nnan` and `ninf` on a `select` say nothing of the operand that it does not choose.
pub(super) const SELECT_FLAGS_ONLY_ON_RESULT: u32 = 22;
/// `get.active.lane.mask` with a count of zero enables no lane, and is no longer poison.
pub(super) const EMPTY_LANE_MASKS: u32 = 22;
/// A lane of `stepvector` that does not fit its type is truncated.
pub(super) const STEPS_WRAP: u32 = 22;
/// `get.vector.length` spreads the elements over no more iterations than full vectors would take.
pub(super) const BALANCED_VECTOR_LENGTHS: u32 = 22;
/// A load from a slot outside its lifetime gives poison, and is no longer undefined behaviour. A lifetime marker on
/// poison does nothing, and one that starts a live slot again leaves it uninitialised, not poison.
pub(super) const REVISED_LIFETIMES: u32 = 22;
