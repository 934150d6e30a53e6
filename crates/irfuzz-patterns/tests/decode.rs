//! Decoding tables that are made by hand or at random. The tests of `irfuzz` decode LLVM's own.

use std::collections::BTreeMap;

use irfuzz_patterns::{Catalogue, DecodeError, Format, Names, Settings, Survey, TableKind};
use proptest::{prelude::*, test_runner::RngSeed};

const FORMAT: &str = "SelectionDAG u8
    Scope Scope
    CheckOpcode Opcode u8
    CheckChild{0-1}Integer Integer # sleb
    CheckPatternPredicate Feature u8
    MorphNodeTo Morph u8 u8";

/// An addition of -1 where predicate 0 holds, and else any addition.
const TABLE: [u8; 17] = [1, 9, 0, 7, 3, 0x7f, 4, 0, 5, 0, 7, 3, 5, 1, 7, 0, 0];

fn catalogue(kind: TableKind, bytes: &[u8], format: Format) -> Result<Catalogue, DecodeError> {
    let names = Names {
        opcodes: [(9, "add".into())].into(),
        types: [(7, "i32".into())].into(),
        instructions: vec!["DEC".into(), "ADD".into()],
        intrinsics: BTreeMap::new(),
    };
    let predicates = [(0, Settings::default())].into();
    Catalogue::new(Survey { kind, bytes: bytes.into(), format, names, predicates, illegal_types: [].into() })
}

#[test]
fn a_table_becomes_patterns_with_trees_and_reachability() {
    let catalogue = catalogue(TableKind::Dag, &TABLE, Format::parse(FORMAT).unwrap()).unwrap();
    let describe = |id| {
        let pattern = catalogue.pattern(id);
        (catalogue.table().leaf(id), pattern.root.to_string(), pattern.instructions, catalogue.is_reachable(id))
    };
    let expected = [(8, "(add:i32 _, -1)".into(), vec!["DEC"], false), (12, "add:i32".into(), vec!["ADD"], true)];
    assert_eq!(catalogue.table().patterns().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn a_pattern_is_shadowed_by_an_earlier_one_that_asks_no_more() {
    const SECOND_IS_ONE: &[u8] = &[3, 1];
    const FIRST_IS_ONE: &[u8] = &[2, 1];
    const DISABLED: &[u8] = &[4, 0];
    const UNKNOWN_PREDICATE: &[u8] = &[4, 1];
    let shadowers = |arms: &[&[&[u8]]]| {
        let mut table = vec![1, 9, 0];
        for checks in arms.iter().map(|checks| checks.concat()) {
            table.extend([&[checks.len() as u8 + 3], &checks[..], &[5, 1, 7]].concat());
        }
        table.push(0);
        let catalogue = catalogue(TableKind::Dag, &table, Format::parse(FORMAT).unwrap()).unwrap();
        Vec::from_iter(catalogue.table().patterns().map(|id| catalogue.shadowed_by(id).map(|other| other.index())))
    };
    assert_eq!(shadowers(&[&[SECOND_IS_ONE], &[FIRST_IS_ONE, SECOND_IS_ONE], &[FIRST_IS_ONE]]), [None, Some(0), None]);
    assert_eq!(shadowers(&[&[FIRST_IS_ONE, SECOND_IS_ONE], &[SECOND_IS_ONE], &[], &[]]), [None, None, None, Some(2)]);
    assert_eq!(shadowers(&[&[DISABLED], &[UNKNOWN_PREDICATE], &[]]), [None; 3]);
}

#[test]
fn a_wrong_length_or_instruction_is_noticed() {
    for (offset, byte, complaint) in [(3, 6, "length"), (13, 2, "instructions"), (16, 1, "follows")] {
        let mut table = TABLE;
        table[offset] = byte;
        let error = catalogue(TableKind::Dag, &table, Format::parse(FORMAT).unwrap()).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(500) }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_bytes_give_an_error_or_patterns_inside_the_table(
        bytes in prop::collection::vec(prop_oneof![0..8u8, any::<u8>()], 0..60),
        major in prop::sample::select(Vec::from_iter(16..=23)),
        kind in prop::sample::select(vec![TableKind::Dag, TableKind::Global]),
    ) {
        if let Ok(catalogue) = catalogue(kind, &bytes, Format::of_version(major).unwrap()) {
            let table = catalogue.table();
            prop_assert!(table.patterns().all(|id| (table.leaf(id) as usize) < bytes.len()));
            prop_assert!(table.patterns().all(|id| catalogue.shadowed_by(id) < Some(id)));
        }
    }
}
