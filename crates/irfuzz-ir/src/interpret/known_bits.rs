//! What is known of each bit of a number. A negative number stands for bits that go on for ever, as in `BigInt`.

use crate::BigInt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct KnownBits {
    pub ones: BigInt,
    /// The bits that may be either. All that are in neither field are zero.
    pub unknown: BigInt,
}

pub(super) fn low_bits(count: u64) -> BigInt {
    (BigInt::from(1) << count) - 1
}

impl KnownBits {
    pub fn new(ones: BigInt, unknown: BigInt) -> Self {
        Self { ones: ones & !&unknown, unknown }
    }

    pub fn exactly(number: BigInt) -> Self {
        Self { ones: number, unknown: BigInt::ZERO }
    }

    /// Any number of this many bits.
    pub fn any(width: u64) -> Self {
        Self { ones: BigInt::ZERO, unknown: low_bits(width) }
    }

    /// The bits that may be set.
    pub fn most(&self) -> BigInt {
        &self.ones | &self.unknown
    }

    /// Moves or masks the bits.
    pub fn map(&self, change: impl Fn(&BigInt) -> BigInt) -> Self {
        Self { ones: change(&self.ones), unknown: change(&self.unknown) }
    }

    pub fn truncated(&self, width: u32) -> Self {
        self.map(|bits| bits & low_bits(width.into()))
    }

    pub fn sign_extended(&self, width: u32) -> Self {
        self.map(|bits| if bits.bit(u64::from(width) - 1) { bits | !low_bits(width.into()) } else { bits.clone() })
    }

    /// The least and the greatest number that has these bits.
    pub fn range(&self, width: u32, is_signed: bool) -> [BigInt; 2] {
        if !is_signed {
            return [self.ones.clone(), self.most()];
        }
        let Self { ones, unknown } = self.sign_extended(width);
        let below_sign = low_bits(u64::from(width) - 1);
        [&ones | &unknown & !&below_sign, ones | unknown & below_sign]
    }

    /// What holds of a number that is one of the two.
    pub fn join(&self, other: &Self) -> Self {
        Self::new(self.ones.clone(), &self.unknown | &other.unknown | &self.ones ^ &other.ones)
    }

    /// Whether some bit is known in both, and differs.
    pub fn contradicts(&self, other: &Self) -> bool {
        self.xor(other).ones != BigInt::ZERO
    }

    pub fn and(&self, other: &Self) -> Self {
        let ones = &self.ones & &other.ones;
        Self { unknown: self.most() & other.most() & !&ones, ones }
    }

    pub fn or(&self, other: &Self) -> Self {
        let ones = &self.ones | &other.ones;
        Self { unknown: (&self.unknown | &other.unknown) & !&ones, ones }
    }

    pub fn xor(&self, other: &Self) -> Self {
        Self::new(&self.ones ^ &other.ones, &self.unknown | &other.unknown)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.with_carries(other, &self.ones + &other.ones, self.most() + other.most())
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with_carries(other, &self.ones - other.most(), self.most() - &other.ones)
    }

    /// A carry is known if it is the same in the least result and in the greatest.
    fn with_carries(&self, other: &Self, least: BigInt, most: BigInt) -> Self {
        let unknown = &least ^ most | &self.unknown | &other.unknown;
        Self::new(least, unknown)
    }

    /// Only the zeros at either end are known.
    pub fn times(&self, other: &Self) -> Self {
        let most = self.most() * other.most();
        Self::new(BigInt::ZERO, low_bits(most.bits()) & !low_bits(most.trailing_zeros().unwrap_or(0)))
    }
}
