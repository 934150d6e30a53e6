//! The numbers that a function is given. They depend on nothing but the function's constants and the number of a
//! *set*, so a failing run can be had again, and mostly survives the removal of other code.

use std::hash::BuildHasher;

use irfuzz_ir::{BigInt, Constant, FloatKind, Function, Literal, Operand, Scalar, Type};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// How many sets there are.
pub const ARGUMENT_SETS: u32 = 1024;

/// In turn, the share of a set's integers that are small, as shift amounts, indices and lengths must be.
const SMALL_SHARES: [f64; 4] = [0.0, 0.9, 0.1, 0.5];

/// In turn, how far a set's pointers are from an aligned address. Some processors need other instructions then.
const POINTER_OFFSETS: [i64; 13] = [0, 0, 1, 0, 0, 2, 0, 0, 4, 0, 0, 8, 0];

/// Of one float in ten, this share is a signalling NaN.
const SIGNALLING_SHARE: f64 = 0.3;

pub fn pointer_offset(set: u32) -> i64 {
    POINTER_OFFSETS[set as usize % POINTER_OFFSETS.len()]
}

pub struct Arguments<'a> {
    set: u32,
    constants: &'a [Constant],
    drawn: FxHashMap<Scalar, Vec<Constant>>,
}

/// The numbers in a function, since it may compare an argument with them.
pub fn constants_of(function: &Function) -> Vec<Constant> {
    let all = function.insts().flat_map(|inst| &inst.operands).filter_map(Operand::as_constant);
    let numbers = all.filter_map(|constant| match constant.literal() {
        Literal::Elements(elements) => elements.first(),
        Literal::Splat(element) => Some(element),
        _ => Some(constant),
    });
    numbers.filter(|it| matches!(it.literal(), Literal::Int(_) | Literal::Float(_))).cloned().collect()
}

impl<'a> Arguments<'a> {
    pub fn new(set: u32, constants: &'a [Constant]) -> Self {
        Self { set, constants, drawn: FxHashMap::default() }
    }

    pub fn is_unused(&self) -> bool {
        self.drawn.is_empty()
    }

    pub fn draw(&mut self, scalar: Scalar) -> Constant {
        let earlier = self.drawn.entry(scalar).or_default();
        let ty = Type::from(scalar);
        let mut rng = Pcg64Mcg::seed_from_u64(FxBuildHasher.hash_one((self.set, scalar, earlier.len())));
        let edge = irfuzz_mutate::edge_value(scalar, rng.random());
        let number = match (scalar, rng.random_range(0..10)) {
            (Scalar::Int(1), _) => Some(Constant::int(&ty, rng.random::<bool>())),
            (Scalar::Int(_), _) if rng.random_bool(SMALL_SHARES[self.set as usize % SMALL_SHARES.len()]) => {
                let most = if rng.random() { 2 } else { 8 };
                Some(Constant::int(&ty, rng.random_range(0..=most)))
            }
            (_, 0) => earlier.choose(&mut rng).cloned(),
            (_, 1) => {
                let alike: Vec<_> = self.constants.iter().filter(|it| *it.ty() == ty).collect();
                alike.choose(&mut rng).map(|&it| near(it, rng.random_range(-1..=1)))
            }
            (Scalar::Int(bits), 2..=3) => {
                let words = (0..bits.div_ceil(128).min(8)).map(|_| rng.random::<u128>());
                Some(Constant::int(&ty, words.fold(BigInt::ZERO, |high, low| high << 128 | BigInt::from(low))))
            }
            // The same magnitude with any other digits, which is what makes an operation round.
            (Scalar::Float(kind), 2..=4) => match edge.literal() {
                Literal::Float(bits) => {
                    Some(Constant::float(kind, bits ^ rng.random::<u128>() >> (128 - kind.fields().1)))
                }
                _ => None,
            },
            (Scalar::Float(kind), 5) if rng.random_bool(SIGNALLING_SHARE) => signalling_nan(kind, rng.random()),
            _ => None,
        };
        earlier.push(number.unwrap_or(edge));
        earlier[earlier.len() - 1].clone()
    }
}

/// A signalling NaN with its sign and payload from the noise. Gives `None` in a format that is not IEEE's.
fn signalling_nan(kind: FloatKind, noise: u128) -> Option<Constant> {
    let sign = 1 << (kind.bits() - 1);
    let quiet = 1 << (kind.fields().1 - 1);
    let exponent = sign - 2 * quiet;
    let is_ieee = !matches!(kind, FloatKind::X86Fp80 | FloatKind::PpcFp128);
    is_ieee.then(|| Constant::float(kind, noise & (sign | (quiet - 1)) | exponent | 1))
}

fn near(constant: &Constant, step: i32) -> Constant {
    constant.as_int().map_or_else(|| constant.clone(), |number| Constant::int(constant.ty(), number + step))
}
