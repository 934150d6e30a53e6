//! Reading, printing and validating, with no LLVM. The tests of the `irfuzz` crate hold these against a real one.

use irfuzz_ir::{Constant, FloatKind, Global, MAX_NESTING, Module, Syntax, Type, parse, validate};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

const SAMPLE: &str = include_str!("sample.ll");

fn reads_back(constant: Constant) -> bool {
    let global = Global {
        initialiser: Some(constant.clone()),
        ..Global::new("g".into(), constant.ty().clone(), Default::default())
    };
    [Syntax::default(), newest()].into_iter().all(|syntax| {
        let text = Module { globals: vec![global.clone()], syntax, ..Module::default() }.to_string();
        parse(&text).unwrap().globals[0].initialiser.as_ref() == Some(&constant)
    })
}

fn newest() -> Syntax {
    Syntax::of_printed_sample("@lanes = global <2 x i8> splat (i8 1)\n@pi = global double f0x400921FB54442D18")
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_text_is_refused_or_read_but_never_panics(edits in prop::collection::vec(any::<(u8, Index, Index)>(), 1..4)) {
        let mut words: Vec<_> = SAMPLE.split_inclusive([' ', '\n', ',', '(', ')']).collect();
        for (kind, here, there) in edits {
            let (here, there) = (here.index(words.len()), there.index(words.len()));
            match kind % 4 {
                0 => words[here] = "",
                1 => words[here] = words[there],
                2 => words.insert(here, words[there]),
                _ => words.truncate(here + 1),
            }
        }
        if let Ok(module) = parse(&words.concat()) {
            let _ = (validate(&module), module.to_string(), module.split().count());
        }
    }

    #[test]
    fn any_text_is_refused_or_read_but_never_panics(text in r#"(define |@g = |[ -~\né%@!"<{\[(]){0,40}"#) {
        let _ = parse(&text).map(|module| module.to_string());
    }

    #[test]
    fn every_number_reads_back_bit_for_bit(bits: u128, special: bool, width in 1u32..300) {
        use irfuzz_ir::VariantArray;
        // All ones in the upper bits of each half make NaNs, whose payloads are easily lost.
        let bits = if special { bits | 0x7ff0_0000_7f80_0000 } else { bits };
        for &kind in FloatKind::VARIANTS {
            prop_assert!(reads_back(Constant::float(kind, bits & (u128::MAX >> (128 - kind.bits())))), "{kind}");
        }
        prop_assert!(reads_back(Constant::int(&Type::int(width), bits as i128)));
    }
}

#[test]
fn only_our_own_text_is_translated_between_syntaxes() {
    let [old, new] = [
        "half 0xH3C00|bfloat 0xRFF80|float 0x7FF8000000000000|float 0x3FB99999A0000000|<2 x i8> <i8 1, i8 1>",
        "half 1.0|bfloat -inf|float +qnan|float f0x3DCCCCCD|<2 x i8> splat (i8 1)",
    ]
    .map(|list| list.split('|').enumerate().map(|(n, it)| format!("@g{n} = global {it}\n")).collect::<String>());
    assert_eq!(newest().translate(&old).unwrap().trim(), new.trim());
    assert_eq!(Syntax::default().translate(&new).unwrap().trim(), old.trim());
    assert_eq!(Syntax::default().translate(&format!("; Someone else's\n{new}")), None);
}

#[test]
fn printed_text_reads_back_unchanged() {
    let module = parse(SAMPLE).unwrap();
    assert_eq!(validate(&module), Ok(()));
    assert_eq!(module.to_string(), SAMPLE);
}

#[test]
fn an_error_gives_its_line_and_cause() {
    let error = |from, to| parse(&SAMPLE.replace(from, to)).unwrap_err().to_string();
    assert_eq!(error("select i1", "choose i1"), "line 23: `choose` is no instruction that irfuzz knows");
    assert!(error("ret i32 %v8", "ret i32 %gone").contains("`%gone` is used in @all but never defined"));
}

#[test]
fn deep_nesting_is_refused_even_through_named_types() {
    let literal = format!("@g = external global {}i8{}", "[1 x ".repeat(100_000), "]".repeat(100_000));
    let chain = |depth| (0..depth).map(|n| format!("%t{} = type {{ %t{n}, %t{n} }}\n", n + 1)).collect::<String>();
    let named = |depth| format!("%t0 = type {{ i8 }}\n{}@g = external global %t{depth}", chain(depth));
    for text in [literal, named(MAX_NESTING + 1)] {
        assert!(parse(&text).unwrap_err().message.contains("nest more than"));
    }
    assert_eq!(parse(&named(100)).unwrap().globals[0].ty.leaves(), Some(u64::MAX));
}

/// LLVM 23 prints one before some immediates, such as that of `llvm.is.fpclass`.
#[test]
fn a_comment_within_a_line_is_skipped() {
    let commented = SAMPLE.replace("i32 %v7, i32 7", "i32 %v7, /* (snan) */ i32 /***/ 7");
    assert!(commented != SAMPLE && parse(&commented).unwrap().to_string() == parse(SAMPLE).unwrap().to_string());
}

#[test]
fn the_validator_finds_each_kind_of_fault() {
    for (from, to, problem) in [
        ("i32 %v7, i32 7", "i32 %v8, i32 7", "does not dominate"),
        ("resume { ptr, i32 } %v9", "ret i32 %v8", "does not dominate"),
        (", [ %v8, %b1 ]\n", "\n", "one operand for each edge"),
        (", [ %v8, %b1 ]\n", ", [ 0, %b1 ]\n", "two values for one predecessor"),
        ("i32 2, label", "i32 1, label", "distinct constant"),
        ("ret i32 %v8", "ret void", "returns the wrong type"),
        ("ret i32 %v8", "br label %b0", "entry block has a predecessor"),
        ("ret i32 %v8", "fence acquire", "terminator"),
        ("@callee(ptr byval(%pair) %a1", "@nobody(ptr byval(%pair) %a1", "undefined symbol"),
        ("%v4 = extractvalue { i32, i1 } %v3, 1", "%v4 = zext i32 %v2 to i8", "wrong types"),
    ] {
        let found = validate(&parse(&SAMPLE.replace(from, to)).unwrap()).unwrap_err().to_string();
        assert!(found.contains(problem), "{to}: {found}");
    }
}

#[test]
fn linking_renames_what_clashes_and_shares_what_agrees() {
    let part = |result: &str| {
        let text = format!(
            "@g0 = global ptr @f0\ndeclare void @same()\ndeclare {result} @differs()\n\
             define {result} @f0() {{\n  call void @same()\n  store ptr @differs, ptr @g0\n  ret {result} 0\n}}"
        );
        irfuzz_ir::parse(&text).unwrap()
    };
    let parts = [part("i8"), part("i16")];
    assert!(parts.iter().all(irfuzz_ir::Module::is_linkable));
    let whole = irfuzz_ir::Module::link(&parts);
    assert_eq!((irfuzz_ir::validate(&whole), whole.functions.len(), whole.globals.len()), (Ok(()), 5, 2));
    let text = whole.to_string();
    assert_eq!(["@same", "@differs", "@g0", "@f0"].map(|name| text.matches(name).count()), [3, 2, 2, 2], "{text}");
    assert!(!irfuzz_ir::parse("@g = global ptr getelementptr (i8, ptr @g, i64 1)").unwrap().is_linkable());
}
