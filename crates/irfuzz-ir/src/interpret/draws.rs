//! The numbers that are made up for a run.
//!
//! A function may take an address as an integer, and no number that is drawn blindly is one. So a run that fails after
//! it has made a pointer to nowhere is repeated, with the same numbers but for one, which becomes an object's address.

use rustc_hash::FxHashMap;

use crate::{BigInt, Constant, Scalar};

/// A draw, by how many of its type came before it.
type Ordinal = usize;

pub(super) struct Draws<'a> {
    source: &'a mut dyn FnMut(Scalar) -> Constant,
    /// The integer that is as wide as a pointer. Only with an arena, since no run is repeated without one.
    address_type: Option<Scalar>,
    drawn: FxHashMap<Scalar, Vec<Constant>>,
    /// How many of each type this attempt has taken.
    taken: FxHashMap<Scalar, usize>,
    /// The draws of the `address_type` that stand for addresses.
    pub addresses: Vec<Ordinal>,
}

impl<'a> Draws<'a> {
    pub fn new(source: &'a mut dyn FnMut(Scalar) -> Constant, address_type: Option<Scalar>) -> Self {
        Self { source, address_type, drawn: FxHashMap::default(), taken: FxHashMap::default(), addresses: Vec::new() }
    }

    /// The next attempt gets the same numbers.
    pub fn rewind(&mut self) {
        self.taken.clear();
    }

    /// Draws a number, or gives `None` if this draw is to be an address.
    pub fn next(&mut self, scalar: Scalar) -> Option<Constant> {
        if self.address_type.is_none() {
            return Some((self.source)(scalar));
        }
        let taken = self.taken.entry(scalar).or_default();
        let ordinal = std::mem::replace(taken, *taken + 1);
        let drawn = self.drawn.entry(scalar).or_default();
        if ordinal == drawn.len() {
            drawn.push((self.source)(scalar));
        }
        let is_address = Some(scalar) == self.address_type && self.addresses.contains(&ordinal);
        (!is_address).then(|| drawn[ordinal].clone())
    }

    /// The draws of this attempt that a stray address may have come from. The likeliest, the nearest, is the last.
    pub fn sources_of(&self, stray: u64) -> Vec<Ordinal> {
        let Some(scalar @ Scalar::Int(bits)) = self.address_type else { return Vec::new() };
        let modulus: BigInt = BigInt::from(1) << bits;
        let distance = |&ordinal: &Ordinal| {
            let number = self.drawn[&scalar][ordinal].as_int().cloned().unwrap_or_default();
            let ahead: BigInt = (stray - number) & (&modulus - 1);
            std::cmp::Reverse((&modulus - &ahead).min(ahead))
        };
        let taken = self.taken.get(&scalar).copied().unwrap_or(0);
        let mut sources: Vec<_> = (0..taken).filter(|it| !self.addresses.contains(it)).collect();
        sources.sort_by_cached_key(distance);
        sources
    }
}
