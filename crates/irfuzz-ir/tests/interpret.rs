//! The interpreter, against values worked out from LLVM's language reference.

use irfuzz_ir::{
    Constant, DataLayout, Module, Op, Type,
    interpret::{ArgumentList, Lane, Machine, Program, Run},
    parse,
};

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
