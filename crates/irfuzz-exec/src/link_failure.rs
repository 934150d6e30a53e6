//! Why an object does not link, and whether that is its own fault.

use std::sync::LazyLock;

use irfuzz_ir::{Module, interpret::Machine};
use regex::Regex;

use crate::{Caveat, FunctionVerdict, Mismatch, Subject};

const MATHS: &str = "(sqrt|cbrt|floor|ceil|trunc|l{0,2}rint|nearbyint|l{0,2}round|roundeven|a?(sin|cos|tan)h?|sincos|\
    atan2|exp(2|10|m1)?|log(2|10|1p|b)?|pow|fmod|remainder|fabs|fdim|fma|fmin|fmax|f(min|max)imum(_num)?|copysign|ldexp|\
    scalbn|frexp|modf|hypot)";

static ROUTINES: LazyLock<Regex> = LazyLock::new(|| {
    let lines = include_str!("routines.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let names = [("INT", "[sdt]i"), ("FLOAT", "[sdxtk]f"), ("SMALL", "[hb]f"), ("MATHS", MATHS)];
    let all = names.iter().fold(Vec::from_iter(lines).join("|"), |all, (name, meaning)| all.replace(name, meaning));
    Regex::new(&format!("(?-u)^({all})$")).expect("it is valid")
});

/// What the linker says when it is itself the obstacle, and why that is so.
const OF_THE_LINKER: [(&[&str], &str); 3] = [
    (
        &["unknown relocation", "unrecognized relocation", "unsupported relocation", "not supported", "PLEASE submit"],
        "the linker may lack what the object needs",
    ),
    (&["cannot link object files with different", "incompatible", "conflicts with"], "the driver has another ABI"),
    (&["duplicate symbol: irfuzz", "duplicate symbol: run."], "irfuzz has a symbol of the same name"),
];

/// No code model has less room for variables.
const SMALL_DATA: u64 = 1 << 15;

/// The complaint about a routine that no runtime has, and that neither the module nor an option names.
pub fn unknown_routine(routines: &[String], is_named: impl Fn(&str) -> bool) -> Option<String> {
    let unknown = routines.iter().find(|name| !ROUTINES.is_match(name) && !is_named(name));
    unknown.map(|name| format!("a call of `{name}`, which no runtime has"))
}

/// The verdict on a function whose module does not link on its own.
pub fn verdict(subject: &Subject, function: usize, complaint: String) -> FunctionVerdict {
    let of_linker = OF_THE_LINKER.iter().find(|(parts, _)| parts.iter().any(|part| complaint.contains(part)));
    let evidence = of_linker.map(|row| row.1).or_else(|| own_layout(subject.module(), subject.machine()));
    let caveat = evidence.map(|evidence| Caveat::Linking(format!("{complaint}; {evidence}")));
    let mismatch = subject.mismatch(function, ["the link".into(), "a program".into(), complaint]);
    FunctionVerdict::Wrong(Mismatch { caveat, ..mismatch }.into())
}

/// What in the module can put a symbol out of reach, whatever LLVM does.
fn own_layout(module: &Module, machine: &Machine) -> Option<&'static str> {
    let size = module.globals.iter().fold(0, |sum: u64, global| sum.saturating_add(machine.size(&global.ty)));
    let text = module.to_string();
    let places = ["module asm", " section \"", "!absolute_symbol"].iter().any(|part| text.contains(part));
    let of_size = (size > SMALL_DATA).then_some("its variables may be too large for the code model");
    of_size.or(places.then_some("it places symbols itself"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_routine_is_unknown_only_if_no_runtime_has_it() {
        let is_unknown = |name: &str| unknown_routine(&[name.into()], |name| name == "own").is_some();
        let known =
            ["__divti3", "__floatuntidf", "__truncxfbf2", "__aeabi_d2ulz", "fmodl", "__aarch64_cas16_acq", "own"];
        assert_eq!(known.into_iter().find(|name| is_unknown(name)), None);
        let unknown = ["__divoi3", "__addhf3", "__powihf2", "__atomic_fetch_max_4", "fmodq", "__aarch64_swp16_acq"];
        assert_eq!(unknown.into_iter().find(|name| !is_unknown(name)), None);
    }
}
