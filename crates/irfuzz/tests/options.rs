//! The options of `llc`, and `doctor`.

use std::fs;

use irfuzz_llvm::{Emit, Instrumentation, Outcome, Target};
use serde_json::Value;

use crate::common::{self, IRFUZZ, Scratch, files_in, fixture};

const SUM: &str = "define void @f(ptr %p) {
  %a = load <8 x i32>, ptr %p
  %b = add <8 x i32> %a, %a
  store <8 x i32> %b, ptr %p
  ret void
}";

fn assembly(llvm: Option<&str>, target: &str, input: &[u8]) -> String {
    match common::worker(llvm, target, Instrumentation::Off).emit(input, Emit::Assembly).unwrap() {
        Outcome::Done(text) => String::from_utf8(text).unwrap(),
        other => panic!("{target}: {other:?}"),
    }
}

fn an_option_changes_the_code(llvm: Option<&str>) {
    let [plain, wide] = ["aarch64::+sve", "aarch64::+sve -aarch64-sve-vector-bits-min=256"]
        .map(|target| assembly(llvm, target, SUM.as_bytes()));
    assert!(!plain.contains("vl8") && wide.contains("vl8"), "{wide}");
    // Only verbose assembly names the blocks that have no label.
    assert!(plain.contains("// %bb.0:"), "{plain}");
}

common::for_each_llvm!(an_option_changes_the_code);

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn the_assembly_is_that_of_llc() {
    let (scratch, input) = (Scratch::new(), fs::read_to_string(fixture("execute/right.ll")).unwrap());
    let input = format!("source_filename = \"in.ll\"\n{input}");
    scratch.write("in.ll", &input);
    for target in [
        "x86_64-linux-gnu -function-sections -tailcallopt -frame-pointer=all",
        "x86_64 -mcpu=native",
        "aarch64 -O0 -global-isel=0",
        "aarch64-apple-macos -enable-machine-outliner",
        "armv7-linux-gnueabi -float-abi=hard",
        "riscv64::+d -target-abi=lp64",
    ] {
        for llvm in ["16", "22"] {
            let mut llc = scratch.command(format!("llc-{llvm}"), "in.ll -o -");
            let expected = common::output(llc.args(target.parse::<Target>().unwrap().llc_args())).stdout;
            assert_eq!(assembly(Some(llvm), target, input.as_bytes()), expected, "{target} in {llvm}");
        }
    }
}

#[test]
fn a_finding_records_the_options_and_keeps_those_that_it_needs() {
    let (scratch, seed) = (Scratch::new(), fixture("cases/aarch64-gisel-asm-memory-result.ll"));
    let options = "-global-isel -aarch64-sve-vector-bits-min 256 -tailcallopt";
    scratch.succeed(&format!("fuzz -t aarch64 {options} --runs 0 --triage-share 0 -o out -i {}", seed.display()));
    let has_options =
        |text: &serde_json::Value| text.to_string().contains(" -aarch64-sve-vector-bits-min=256 -tailcallopt");
    let pending = scratch.json(files_in(scratch.path("out/findings"))[0].join("finding.json"));
    assert!(has_options(&pending["command"]), "{pending}");
    let finding = scratch.findings("--examine").remove(0);
    assert!(finding["status"] == "confirmed" && has_options(&finding["targets"]), "{finding}");
    assert_eq!(
        finding["llc_args"],
        serde_json::json!(["-mtriple=aarch64", "-O2", "-global-isel", "-global-isel-abort=1"])
    );
}

#[test]
fn an_option_means_the_same_wherever_it_is_written() {
    let scratch = Scratch::new();
    scratch.write("c.toml", "target = 'riscv64'\nllc_args = ['-O0', '-global-isel=0', '-target-abi=lp64']");
    let ways: [&[&str]; 5] = [
        &["-t", "riscv64", "-O0", "-global-isel=0", "-target-abi=lp64"],
        &["-target-abi", "lp64", "-triscv64", "--global-isel=false", "-O0"],
        &["-t", "riscv64 -O0 -global-isel=0 -target-abi=lp64"],
        &["-mtriple=riscv64", "-O0", "-global-isel=0", "--llc-arg", "--target-abi=lp64"],
        &["-c", "c.toml"],
    ];
    for words in ways {
        let run = common::output(scratch.command(IRFUZZ, "fuzz --runs 0 -oout").args(words));
        assert_eq!(run.status, Some(0), "{words:?}\n{}", run.stderr);
    }
    let [only] = &files_in(scratch.path("out/targets"))[..] else { panic!("{:?}", scratch.names_in("out/targets")) };
    assert!(scratch.json(only.join("stats.json"))["llc_args"].as_array().unwrap().contains(&"-target-abi=lp64".into()));
}

#[test]
fn an_option_that_cannot_be_honoured_is_refused_by_name() {
    let scratch = Scratch::new();
    for (option, expected) in [
        ("-enable-machine-outlinr", "no option `-enable-machine-outlinr` (did you mean `-enable-machine-outliner`?)"),
        ("-riscv-v-vector-bits-min=many", "does not accept `-riscv-v-vector-bits-min=many`"),
        ("-target-abi=lp65", "'lp65' is not a recognized ABI"),
        ("-run-pass=greedy", "cannot honour `-run-pass=greedy`"),
    ] {
        let error = scratch.refuse(&format!("fuzz -t riscv64 {option}"));
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
#[ignore = "needs scripts/install-llvms and qemu-user"]
fn the_doctor_says_what_works_and_how_to_mend_the_rest() {
    let scratch = Scratch::new();
    let examine = |llvm| {
        let words = format!("doctor --json -t s390x x86_64 --llvm {}", common::installed(llvm));
        serde_json::from_str::<Value>(&scratch.succeed(&words).stdout).unwrap()
    };
    let failing = |part: &Value| {
        let checks = part["checks"].as_array().unwrap().iter().filter(|check| check["works"] == false);
        checks.map(|check| check["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let (newest, asserting) = (examine("23"), examine("assertions"));
    assert_eq!(failing(&newest), ["assertions", "llc"]);
    assert_eq!(failing(&newest["targets"][0]), ["global-isel"]);
    assert_eq!(failing(&asserting), ["llc", "llc-options"]);
    assert_eq!(failing(&asserting["targets"][0]), ["global-isel", "assembler", "execution"]);
    assert_eq!(failing(&asserting["targets"][1]), [""; 0]);

    let words = format!("doctor -t s390x --llvm {}", common::installed("23"));
    let page = common::output(scratch.command(IRFUZZ, &words).env("PATH", "")).stdout;
    assert!(page.contains("-DLLVM_ENABLE_ASSERTIONS=ON") && page.contains("install qemu-user"), "{page}");
}
