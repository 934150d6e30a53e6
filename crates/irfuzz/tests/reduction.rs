//! `reduce` on large inputs.

use nix::sys::signal::Signal;

use crate::common::{Running, Scratch, case};

/// A function with this many diamonds, and a load in the middle one on which X86 crashes.
fn diamonds(count: usize) -> String {
    let diamond = |n: usize| {
        let load = if n == count / 2 { ", !nontemporal !0" } else { "" };
        format!(
            "%c{n} = icmp ult i8 %v{n}, %b\nbr i1 %c{n}, label %t{n}, label %j{n}\nt{n}:\n\
             %l{n} = load i8, ptr %p{load}\n%s{n} = add i8 %v{n}, %l{n}\nbr label %j{n}\nj{n}:\n\
             %v{} = phi i8 [%s{n}, %t{n}], [%v{n}, %{}]\n",
            n + 1,
            n.checked_sub(1).map_or("entry".into(), |before| format!("j{before}"))
        )
    };
    let body = String::from_iter((0..count).map(diamond));
    format!("define i8 @f(i8 %v0, i8 %b, ptr %p) {{\nentry:\n{body}ret i8 %v{count}\n}}\n!0 = !{{i32 1}}\n")
}

#[test]
fn a_long_function_among_others_is_reduced_to_what_fails() {
    let scratch = Scratch::new();
    let other = |n| format!("define i32 @g{n}(i32 %a) {{\n%b = mul i32 %a, {n}\nret i32 %b\n}}\n");
    scratch.write("large.ll", String::from_iter((0..500).map(other)) + &diamonds(400));
    let reduced = irfuzz_ir::parse(&scratch.succeed("reduce -t x86_64 large.ll").stdout).unwrap();
    assert!(reduced.size() <= 4 && reduced.to_string().contains("!nontemporal"), "{reduced}");
}

/// AArch64 takes the negation into `fnmadd`, which gives a zero of the other sign.
#[test]
#[ignore = "needs llvm-22-dev"]
fn wrong_code_is_found_among_many_functions_and_reduced() {
    let scratch = Scratch::new();
    let other = |n| format!("define i32 @g{n}(i32 %a) {{\n%b = mul i32 %a, {n}\nret i32 %b\n}}\n");
    let wrong = "define float @f(float %a, float %b, float %c) {\n%d = fadd float %a, %a\n\
                 %v = call float @llvm.fma.f32(float %d, float %b, float %c)\n%w = fneg float %v\nret float %w\n}\n";
    scratch.write("large.ll", String::from_iter((0..100).map(other)) + wrong);
    let reduced = irfuzz_ir::parse(&scratch.succeed("reduce -t aarch64 --llvm 22 --execute large.ll").stdout).unwrap();
    assert!(reduced.size() == 3 && reduced.to_string().contains("fneg"), "{reduced}");
}

/// Each candidate of a hang takes its whole time limit, so this reduction lasts long enough to be interrupted.
#[test]
#[ignore = "needs llvm-22-dev"]
fn an_interrupted_reduction_writes_the_best_so_far() {
    let scratch = Scratch::new();
    let filler = |n| format!("@g{n} = global i32 {n}, section \"s\"\n");
    scratch.write("hang.ll", scratch.read(case("riscv-select-mask-hang")) + &String::from_iter((0..50).map(filler)));
    let running = Running::start(&scratch, "reduce -t riscv64 --llvm 22 --timeout 1s hang.ll -o small.ll");
    running.run_until(|| scratch.read("log.txt").contains("keeping hang"));
    assert_eq!(running.end(Signal::SIGINT).code(), Some(130));
    assert_eq!(scratch.repro("-t riscv64 --llvm 22 --timeout 1s small.ll").1["class"], "hang");
}
