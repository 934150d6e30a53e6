//! Campaigns generate what real programs contain, and can keep to what the user's programs do.

use std::collections::BTreeSet;

use regex::Regex;

use crate::common::{Scratch, snapshot};

const PROGRAM: &str = "
define i32 @f(ptr %p, i32 %a, <4 x i32> %v) nounwind {
  %b = load i32, ptr %p
  %c = add i32 %a, %b
  %w = mul <4 x i32> %v, %v
  store <4 x i32> %w, ptr %p
  %d = call i32 @llvm.ctpop.i32(i32 %c)
  ret i32 %d
}
declare i32 @llvm.ctpop.i32(i32)";

fn corpus(scratch: &Scratch, target: &str) -> String {
    let files = snapshot(scratch.path(format!("out/targets/{target}/corpus")));
    let text: String = files.into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect();
    text.split_inclusive('\n').filter(|line| !line.starts_with('!')).collect()
}

fn matches(pattern: &str, text: &str) -> Vec<String> {
    let found = Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect::<BTreeSet<_>>();
    Vec::from_iter(found)
}

#[test]
fn a_campaign_draws_on_every_source_and_resumes_with_assembly_and_debug_information() {
    let scratch = Scratch::new();
    let fuzz =
        |words: &str| scratch.succeed(&format!("fuzz -t riscv64 --feedback entries --triage-share 0 -o out {words}"));
    fuzz("--runs 700 --seed 1");
    let stats = scratch.json("out/targets/riscv64/stats.json");
    for name in ["mutants", "ordinary", "optimised", "builds", "constraints", "instructions"] {
        let mut sources = stats["sources"].as_array().unwrap().iter();
        assert!(sources.any(|it| it["name"] == name && it["found"].as_u64() > Some(0)), "{name}: {stats:#}");
    }
    assert!(stats["invalid"] == 0 && corpus(&scratch, "riscv64").contains(" asm "), "{stats:#}");
    assert!(!fuzz("--runs 0").stderr.contains("warning"));
}

#[test]
fn a_campaign_keeps_to_the_vocabulary_of_the_users_ir() {
    let scratch = Scratch::new();
    scratch.write("mine/program.ll", PROGRAM);
    scratch.succeed("fuzz -t mips --like mine --runs 400 --seed 1 --triage-share 0 -o out");
    let text = corpus(&scratch, "mips");
    let opcodes = matches(r"(?m)^  (?:%\w+ = )?(?:\w*tail )?(\w+)", &text);
    let intrinsics = matches(r"@(llvm\.[a-z]+)", &text);
    let types = matches(r"[ (](<\d+ x \w+>|i\d+|half|b?float|double|fp128) ", &text);
    let words = [opcodes, intrinsics, types].concat();
    let allowed = ["add", "call", "load", "mul", "ret", "store", "llvm.ctpop", "<4 x i32>", "i32"];
    assert!(words.len() >= 4 && words.iter().all(|word| allowed.contains(&word.as_str())), "{words:?}");
    assert!(scratch.refuse("fuzz -t mips --like out/findings --runs 0").contains("no valid .ll"));
}

#[test]
fn excluded_names_are_not_generated() {
    let scratch = Scratch::new();
    let words = "fuzz -t mips --exclude vector,half,atomicrmw llvm hlaf --runs 400 --seed 1 --triage-share 0 -o out";
    let log = scratch.succeed(words).stderr;
    assert!(log.contains("`--exclude hlaf` left nothing out") && !log.contains("`--exclude vector`"), "{log}");
    let text = corpus(&scratch, "mips");
    assert_eq!(matches(r"(<\d+ x| half |atomicrmw|@llvm\.| i32 )", &text), [" i32 "]);
}
