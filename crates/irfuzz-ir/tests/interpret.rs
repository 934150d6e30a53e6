//! The interpreter, against values worked out from LLVM's language reference.

use irfuzz_ir::{
    Constant, DataLayout, Module, Op, Type,
    interpret::{Machine, Program},
    parse,
};

const SURROUNDINGS: &str = r#"
@text = constant [3 x i8] c"hi\00"
declare i8 @outside()
!0 = !{i8 -2, i8 2, i8 5, i8 7}
!1 = !{}
define i8 @first(ptr noalias %p, ptr %q) {
  store i8 1, ptr %p
  ret i8 1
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
        let (expected, instructions) = row.split_once(" | ").unwrap();
        let actual = outcome(module_of(instructions), Machine { vscale: 2, ..Machine::new(DataLayout::new(layout)) });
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
}

#[test]
fn memory_that_is_read_first_is_made_up_by_its_type() {
    let text = "define i16 @f(ptr %p) {\n%q = load ptr, ptr %p\n%v = load i16, ptr %q\nstore i8 1, ptr %q\n\
                %w = load i16, ptr %q\n%sum = add i16 %v, %w\nret i16 %sum\n}";
    assert_eq!(outcome(parse(text).unwrap(), Machine::new(DataLayout::new("e"))), "i16 0x8");
    assert_eq!(outcome(parse(text).unwrap(), Machine::new(DataLayout::new("E"))), "i16 0x10e");
}
