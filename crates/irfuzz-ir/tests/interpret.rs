//! The interpreter, against values worked out from LLVM's language reference.

use irfuzz_ir::{
    Constant, DataLayout, Module, Op, Type,
    interpret::{ArgumentList, Byte, Lane, Machine, Program, Run},
    parse,
};
use proptest::{prelude::*, sample::select};

/// Each has the operands `A` and `B`, and may use the name `T`.
const OPERATIONS: [&str; 22] = [
    "add i8 A, B",
    "add nuw i8 A, B",
    "sub i8 A, B",
    "sub nsw i8 A, B",
    "mul i8 A, B",
    "mul nsw i8 A, B",
    "and i8 A, B",
    "or i8 A, B",
    "or disjoint i8 A, B",
    "xor i8 A, B",
    "shl i8 A, B",
    "shl nsw i8 A, B",
    "lshr i8 A, B",
    "ashr i8 A, B",
    "urem i8 A, B",
    "udiv i8 A, B",
    "T = trunc i8 A to i3; zext i3 T to i8",
    "T = trunc i8 A to i3; sext i3 T to i8",
    "T = icmp sge i8 A, B; sext i1 T to i8",
    "T = icmp ne i8 A, B; zext i1 T to i8",
    "T = icmp ugt i8 A, B; select i1 T, i8 A, i8 B",
    "call i8 @llvm.smax.i8(i8 A, i8 B)",
];

const ARENA: std::ops::Range<u64> = 0x2b_9d40_0000..0x2b_9e40_0000;

const SURROUNDINGS: &str = r#"
@text = constant [3 x i8] c"hi\00"
declare i8 @outside()
!0 = !{i8 -2, i8 2, i8 5, i8 7}
!1 = !{}
define i8 @first(ptr noalias %p, ptr %q) {
  store i8 1, ptr %p
  ret i8 1
}
define i32 @both_ways(i32 %n) {
entry:
  %is_five = icmp eq i32 %n, 5
  switch i32 %n, label %other [ i32 5, label %five ]
five:
  %a = zext i1 %is_five to i32
  ret i32 %a
other:
  %is_other = icmp ne i32 %n, 5
  %b = zext i1 %is_other to i32
  ret i32 %b
}
define i32 @factorial(i32 %n) {
entry:
  %is_zero = icmp eq i32 %n, 0
  br i1 %is_zero, label %exit, label %more
more:
  %less = sub i32 %n, 1
  %rest = call i32 @factorial(i32 %less)
  %product = mul i32 %n, %rest
  br label %exit
exit:
  %result = phi i32 [ 1, %entry ], [ %product, %more ]
  ret i32 %result
}"#;

/// The first function returns the value of the last of the instructions.
fn module_of(instructions: &str) -> Module {
    let (earlier, last) = instructions.rsplit_once("; ").unwrap_or(("", instructions));
    let text =
        format!("define void @f() {{\n{}\n%last = {last}\nret void\n}}{SURROUNDINGS}", earlier.replace("; ", "\n"));
    let mut module = parse(&text).unwrap_or_else(|error| panic!("{instructions}: {error}"));
    let function = &mut module.functions[0];
    let [.., (_, last), (_, ret)] = function.positions().collect::<Vec<_>>()[..] else { unreachable!() };
    assert_eq!(function[ret].op, Op::Ret);
    (function.return_type, function[ret].operands) = (function[last].ty.clone(), vec![last.into()]);
    module
}

fn outcome(module: Module, machine: Machine) -> String {
    let program = Program::new(module, machine);
    let run =
        program.run(&program.module().functions[0], &mut |scalar| Constant::int(&Type::from(scalar), 7), &mut 10_000);
    run.map_or_else(|halt| halt.to_string(), |run| run.show(&run.result))
}

#[test]
fn each_operation_gives_what_the_language_reference_says() {
    let rows = include_str!("semantics.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong = rows.filter_map(|row| {
        let (layout, row) = row.strip_prefix("E ").map_or(("e", row), |row| ("E", row));
        let versioned = row.split_once(' ').and_then(|(major, row)| Some((major.parse().ok()?, row)));
        let usual = Machine::new(DataLayout::new(layout));
        let (major, row) = versioned.unwrap_or((usual.major, row));
        let (expected, instructions) = row.split_once(" | ").unwrap();
        let actual =
            outcome(module_of(instructions), Machine { major, vscale: 2, keeps_signalling_nans: true, ..usual });
        (actual != expected).then(|| format!("{row} gave {actual}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn nothing_is_concluded_where_the_processor_is_known_to_deviate() {
    let usual = || Machine::new(DataLayout::default());
    let [tiny, inexact] = ["fmul half 0xH0400, 0xH3800", "fdiv half 0xH3C00, 0xH4200"].map(module_of);
    assert_eq!(outcome(tiny.clone(), usual()), "half 0x200");
    assert_eq!(outcome(tiny, Machine { has_denormals: false, ..usual() }), "half unspecified");
    assert_eq!(outcome(inexact, Machine { rounds_each_step: false, ..usual() }), "half unspecified");
    assert_eq!(
        outcome(module_of("fneg half 0xH7C01"), Machine { keeps_signalling_nans: false, ..usual() }),
        "half snan"
    );
}

/// Whether a conclusive run of the instructions allows their last value to be each of these, given as its bits.
fn allows<const N: usize>(instructions: &str, results: [u128; N]) -> [bool; N] {
    let program = Program::new(module_of(instructions), Machine::new(DataLayout::default()));
    let function = &program.module().functions[0];
    let run = program.run(function, &mut |_| unreachable!(), &mut 1000).unwrap();
    assert!(run.is_conclusive(), "{instructions}");
    let expected = program.machine().encode(&run.result, &function.return_type);
    results.map(|bits| program.machine().first_difference(&expected, &bits.to_le_bytes(), |_| None).is_none())
}

#[test]
fn a_result_with_several_right_values_allows_those_and_no_others() {
    assert_eq!(allows("fsub nsz half 0xH3C00, 0xH3C00", [0, 0x8000, 1]), [true, true, false]);
    let rounded = "call i16 @llvm.umul.fix.i16(i16 511, i16 1, i32 1)";
    assert_eq!(allows(rounded, [0xff, 0x100, 0, 0x1ff]), [true, true, false, false]);
    assert_eq!(allows("zext i8 undef to i16", [0xab, 0x100]), [true, false]);
    let sums = "call <2 x i16> @llvm.vector.partial.reduce.add.v2i16.v2i16(<2 x i16> <i16 1, i16 2>, <2 x i16> <i16 3, i16 4>)";
    assert_eq!(allows(sums, [0x4_0006, 0xffff_000b, 0x4_0007]), [true, true, false]);
    let splat = "%f = freeze <1 x i8> poison; shufflevector <1 x i8> %f, <1 x i8> poison, <2 x i32> zeroinitializer";
    assert_eq!(allows(splat, [0x5555, 0x5556]), [true, false]);
}

#[test]
fn an_inexact_pair_of_doubles_may_be_off_only_in_its_last_bits() {
    let third = "%a = sitofp i32 1 to ppc_fp128; %b = sitofp i32 3 to ppc_fp128; fdiv ppc_fp128 %a, %b";
    let nearest = 0x3c75_5555_5555_5555_3fd5_5555_5555_5555;
    let results = [nearest, nearest + (3 << 64), nearest + (1 << 80), nearest + 1, nearest & u128::from(u64::MAX)];
    assert_eq!(allows(third, results), [true, true, false, false, false]);
}

#[test]
fn memory_may_hold_what_either_way_of_a_branch_on_a_frozen_value_leaves() {
    let run = run_in_arena(
        "define void @f(ptr %p) {\n%old = load i8, ptr %p\n%c = freeze i1 poison\nbr i1 %c, label %store, label %done\n\
         store:\nstore i8 1, ptr %p\nbr label %done\ndone:\nret void\n}",
    );
    let expected = [run.objects[0].after(0).unwrap()];
    let machine = Machine::new(DataLayout::default());
    let allowed = (0..=u8::MAX).filter(|&byte| machine.first_difference(&expected, &[byte], |_| None).is_none());
    assert_eq!(Vec::from_iter(allowed), [1, 7]);
}

proptest! {
    /// A frozen value may be any number, so what is said of it must hold of each.
    #[test]
    fn what_is_concluded_of_frozen_values_holds_of_every_choice(
        steps in prop::collection::vec((select(&OPERATIONS[..]), any::<[u8; 2]>()), 1..8),
        numbers: [i8; 4],
    ) {
        let text = |frozen: [String; 2]| {
            let mut lines = Vec::from_iter(frozen.map(|it| format!("freeze i8 {it}")));
            lines.extend([numbers[2], numbers[3] & 7].map(|it| format!("freeze i8 {it}")));
            for (operation, operands) in &steps {
                let [a, b] = operands.map(|it| format!("%v{}", usize::from(it) % lines.len()));
                lines.push(operation.replace('A', &a).replace('B', &b).replace('T', &format!("%t{}", lines.len())));
            }
            let named = |(number, line): (usize, &String)| match line.rsplit_once("; ") {
                Some((earlier, last)) => format!("{earlier}; %v{number} = {last}; "),
                None => format!("%v{number} = {line}; "),
            };
            format!("{}add i8 %v{}, 0", String::from_iter(lines.iter().enumerate().map(named)), lines.len() - 1)
        };
        let machine = Machine::new(DataLayout::default());
        let result = |frozen| {
            let program = Program::new(module_of(&text(frozen)), machine.clone());
            let run = program.run(&program.module().functions[0], &mut |_| unreachable!(), &mut 10_000);
            run.map(|run| machine.encode(&run.result, &Type::I8))
        };
        if let Ok(expected) = result(["poison", "poison"].map(String::from)) {
            match result([numbers[0], numbers[1]].map(|it| it.to_string())).unwrap()[..] {
                [Byte::Bits(actual)] => prop_assert_eq!(machine.first_difference(&expected, &[actual], |_| None), None),
                _ => prop_assert!(matches!(expected[..], [Byte::Vague(_)]), "poison was taken for {:?}", expected),
            }
        }
    }
}

#[test]
fn memory_that_is_read_first_is_made_up_by_its_type() {
    let text = "define i16 @f(ptr %p) {\n%q = load ptr, ptr %p\n%v = load i16, ptr %q\nstore i8 1, ptr %q\n\
                %w = load i16, ptr %q\n%sum = add i16 %v, %w\nret i16 %sum\n}";
    assert_eq!(outcome(parse(text).unwrap(), Machine::new(DataLayout::new("e"))), "i16 0x8");
    assert_eq!(outcome(parse(text).unwrap(), Machine::new(DataLayout::new("E"))), "i16 0x10e");
}

fn run_in_arena(text: &str) -> Run {
    let machine = Machine { arena: Some(ARENA), ..Machine::new(DataLayout::default()) };
    let program = Program::new(parse(text).unwrap(), machine);
    let mut draw = |scalar| Constant::int(&Type::from(scalar), 7);
    program.run(&program.module().functions[0], &mut draw, &mut 10_000).unwrap()
}

#[test]
fn a_pointer_has_an_address_in_the_arena() {
    let run =
        run_in_arena("define i64 @f(ptr %p, ptr %q) {\nstore i8 1, ptr %q\n%a = ptrtoint ptr %p to i64\nret i64 %a\n}");
    let [p, q] = [0, 1].map(|object| run.objects[object].address.unwrap());
    assert!(run.uses_addresses() && ARENA.contains(&p) && ARENA.contains(&q) && p != q);
    assert_eq!(*run.result.lane(0), Lane::number(p));
    assert!(!run_in_arena("define void @f(ptr %p) {\nstore i8 1, ptr %p\nret void\n}").uses_addresses());
}

#[test]
fn an_integer_that_becomes_a_pointer_is_made_up_as_an_address() {
    let run = run_in_arena(
        "define i64 @f(i64 %base, i64 %index) {\n%scaled = shl i64 %index, 2\n%a = add i64 %base, %scaled\n\
         %p = inttoptr i64 %a to ptr\nstore i32 1, ptr %p\nret i64 %a\n}",
    );
    let object = &run.objects[0];
    assert_eq!(*run.result.lane(0), Lane::number(object.address.unwrap() + 28));
    assert_eq!(Vec::from_iter(object.written.keys().copied()), [28, 29, 30, 31]);
}

#[test]
fn variable_arguments_are_read_in_order_and_by_their_own_types() {
    let text = "define i64 @f() {\n%r = call i64 (i32, ...) @second(i32 0, i32 1, TYPE 2)\nret i64 %r\n}\n\
                define i64 @second(i32 %a, ...) {\n%list = alloca ptr\ncall void @llvm.va_start(ptr %list)\n\
                %x = va_arg ptr %list, i32\n%y = va_arg ptr %list, i64\nret i64 %y\n}";
    let argument_list = Some(ArgumentList { size: 8, has_va_arg: true });
    let machine = Machine { argument_list, ..Machine::new(DataLayout::default()) };
    let with = |ty| outcome(parse(&text.replace("TYPE", ty)).unwrap(), machine.clone());
    assert_eq!(with("i64"), "i64 0x2");
    assert_eq!(with("i32"), "it reads a variable argument that was not passed");
}

#[test]
fn an_exception_lands_in_the_first_pad_that_takes_it() {
    let text = "declare void @irfuzz.throw(i32)\ndeclare i32 @personality(...)\n@type = external global ptr\n\
                define i32 @f() personality ptr @personality {\n\
                invoke void @irfuzz.throw(i32 CONDITION) to label %done unwind label %pad\n\
                pad:\n%e = landingpad { ptr, i32 } CLAUSE\nret i32 1\ndone:\nret i32 0\n}";
    let run = |condition, clause| {
        let module = parse(&text.replace("CONDITION", condition).replace("CLAUSE", clause)).unwrap();
        let program = Program::new(module, Machine { unwinds: true, ..Machine::new(DataLayout::default()) });
        let function = program.module().definitions().next().unwrap();
        let run = program.run(function, &mut |_| unreachable!(), &mut 1000).unwrap();
        if run.has_thrown { "thrown".into() } else { run.show(&run.result) }
    };
    let outcomes = [run("2", "cleanup"), run("3", "cleanup"), run("3", "catch ptr null"), run("3", "catch ptr @type")];
    assert_eq!(outcomes, ["i32 0x0", "i32 0x1", "i32 0x1", "thrown"]);
}

#[test]
fn only_what_reaches_the_output_is_observed() {
    let module = module_of("%a = add i8 1, 2; %b = mul i8 3, 4; %unused = xor i8 5, 6; select i1 true, i8 %a, i8 %b");
    let program = Program::new(module, Machine::new(DataLayout::default()));
    let function = &program.module().functions[0];
    let run = program.run(function, &mut |_| unreachable!(), &mut 1000).unwrap();
    let of_each = |holds: &dyn Fn(_) -> bool| function.positions().map(|(_, id)| holds(id)).collect::<Vec<_>>();
    assert_eq!(of_each(&|id| run.observes(id)), [true, false, false, true, true]);
    assert_eq!(of_each(&|id| function.observable().contains(&id)), [true, true, false, true, true]);
}
