//! Floating-point literals, to and from their bits.

use std::fmt::{self, Formatter};

use rustc_apfloat::{
    Float, FloatConvert,
    ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended},
    ppc::DoubleDouble,
};

use crate::{FloatKind, Syntax};

pub fn parse(text: &str, kind: FloatKind) -> Option<u128> {
    let hexadecimal = |prefix| u128::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    if let Some(bits) = hexadecimal("f0x") {
        return (bits.checked_shr(kind.bits()).unwrap_or(0) == 0).then_some(bits);
    }
    match kind {
        FloatKind::Half => hexadecimal("0xH").or_else(|| value::<Half>(text)),
        FloatKind::BFloat => hexadecimal("0xR").or_else(|| value::<BFloat>(text)),
        FloatKind::Float => hexadecimal("0x").map(|bits| narrow(bits as u64).into()).or_else(|| value::<Single>(text)),
        FloatKind::Double => hexadecimal("0x").map(|bits| (bits as u64).into()).or_else(|| value::<Double>(text)),
        FloatKind::X86Fp80 => hexadecimal("0xK").or_else(|| value::<X87DoubleExtended>(text)),
        // These two are written with the low word first.
        FloatKind::Fp128 => hexadecimal("0xL").map(|words| words.rotate_left(64)).or_else(|| value::<Quad>(text)),
        FloatKind::PpcFp128 => {
            hexadecimal("0xM").map(|words| words.rotate_left(64)).or_else(|| value::<DoubleDouble>(text))
        }
    }
}

/// Reads a decimal, or a signed name such as `+inf` or `-snan(0x1)`.
fn value<F: Float>(text: &str) -> Option<u128> {
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let payload = |name| u128::from_str_radix(magnitude.strip_prefix(name)?.strip_suffix(')')?, 16).ok();
    let value = match magnitude {
        "inf" => F::INFINITY,
        "qnan" => F::qnan(None),
        _ if magnitude.starts_with("nan") => F::qnan(Some(payload("nan(0x")?)),
        _ if magnitude.starts_with("snan") => F::snan(Some(payload("snan(0x")?)),
        _ => magnitude.parse().ok()?,
    };
    Some(if text.starts_with('-') { -value } else { value }.to_bits())
}

pub fn print(f: &mut Formatter, kind: FloatKind, bits: u128, syntax: Syntax) -> fmt::Result {
    if syntax.exact_floats {
        return match readable(kind, bits) {
            Some(text) => f.write_str(&text),
            None => write!(f, "f0x{bits:0digits$X}", digits = kind.bits() as usize / 4),
        };
    }
    let low = bits as u64;
    let high = (bits >> 64) as u64;
    let mut double = |bits: u64| match f64::from_bits(bits) {
        value if is_short(value) => write!(f, "{value:?}"),
        _ => write!(f, "0x{bits:016X}"),
    };
    match kind {
        FloatKind::Half => write!(f, "0xH{bits:04X}"),
        FloatKind::BFloat => write!(f, "0xR{bits:04X}"),
        FloatKind::Float => double(widen(bits as u32)),
        FloatKind::Double => double(low),
        FloatKind::X86Fp80 => write!(f, "0xK{bits:020X}"),
        FloatKind::Fp128 => write!(f, "0xL{low:016X}{high:016X}"),
        FloatKind::PpcFp128 => write!(f, "0xM{low:016X}{high:016X}"),
    }
}

/// Short decimals are exact, and easier to read than bits.
fn is_short(value: f64) -> bool {
    value.abs() < 1e9 && (value * 16.0).fract() == 0.0
}

/// A name or a short decimal that stands for exactly these bits.
fn readable(kind: FloatKind, bits: u128) -> Option<String> {
    fn nearest<F: FloatConvert<Double>>(bits: u128) -> f64 {
        f64::from_bits(F::from_bits(bits).convert(&mut false).value.to_bits() as u64)
    }
    let value = match kind {
        FloatKind::Half => nearest::<Half>(bits),
        FloatKind::BFloat => nearest::<BFloat>(bits),
        FloatKind::Float => nearest::<Single>(bits),
        FloatKind::Double | FloatKind::PpcFp128 => f64::from_bits(bits as u64),
        FloatKind::X86Fp80 => nearest::<X87DoubleExtended>(bits),
        FloatKind::Fp128 => nearest::<Quad>(bits),
    };
    let sign = if value.is_sign_negative() { '-' } else { '+' };
    let text = match value {
        _ if value.is_nan() => format!("{sign}qnan"),
        _ if value.is_infinite() => format!("{sign}inf"),
        _ => is_short(value).then(|| format!("{value:?}"))?,
    };
    (parse(&text, kind) == Some(bits)).then_some(text)
}

/// The old syntax writes a `float` as the `double` of the same value. The processor's conversion would quieten a NaN.
fn widen(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    if value.is_nan() {
        u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29
    } else {
        f64::from(value).to_bits()
    }
}

/// Undoes [`widen`].
fn narrow(bits: u64) -> u32 {
    let value = f64::from_bits(bits);
    if value.is_nan() {
        ((bits >> 63) << 31 | 0xff << 23 | (bits >> 29) & 0x7f_ffff) as u32
    } else {
        (value as f32).to_bits()
    }
}
