//! Taking the user's files: in whatever form they come, and whatever is wrong with some of them.

use std::fs;

use crate::common::{self, IRFUZZ, Scratch, files_in, fixture, fixtures};

const SEED: &str = "; café\ndefine i32 @f(i32 %a) {\n  %b = mul i32 %a, 7\n  ret i32 %b\n}\n";

fn tool(scratch: &Scratch, program: &str, words: &str) -> String {
    let output = common::output(&mut scratch.command(program, words));
    assert_eq!(output.status, Some(0), "{program} {words}\n{}", output.stderr);
    output.stdout
}

fn corpus(scratch: &Scratch, target: &str) -> Vec<String> {
    files_in(scratch.path(format!("out/targets/{target}/corpus"))).iter().map(|file| scratch.read(file)).collect()
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let scratch = Scratch::new();
    let utf16: Vec<_> = format!("\u{feff}{SEED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.write("in/plain.ll", SEED);
    scratch.write("in/crlf.ll", SEED.replace('\n', "\r\n"));
    scratch.write("in/cr.ll", SEED.replace('\n', "\r"));
    scratch.write("in/mark.ll", format!("\u{feff}{SEED}"));
    scratch.write("in/wide.ll", utf16);
    scratch.write("in/UPPER.LL", SEED);
    scratch.write("in/deux répertoires/é à.ll", SEED);
    scratch.write("in/other/plain.ll", SEED);
    scratch.write("in/README.txt", "not a seed");

    scratch.succeed("mutate -t x86_64 --seed 3 -o out in");
    let mutants: Vec<_> = files_in(scratch.path("out")).iter().map(|file| scratch.read(file)).collect();
    assert!(mutants.len() == 8 && mutants.iter().all(|mutant| *mutant == mutants[0]));
    let (all, one) = (scratch.cov("-t x86_64 in"), scratch.cov("-t x86_64 in/plain.ll"));
    assert_eq!((&all["compiled"], &all["table_read"]), (&8.into(), &one["table_read"]));
}

#[test]
fn the_bytes_of_a_string_stay_as_they_are() {
    let scratch = Scratch::new();
    scratch.write("raw.ll", b"@s = global [4 x i8] c\"a\r\n\xe9\"\r\n");
    scratch.succeed("mutate -t x86_64 --rounds 0 -o out raw.ll");
    assert!(scratch.read("out/raw.ll").contains(r#"c"a\0D\0A\E9""#));
}

#[test]
fn a_mutant_never_replaces_its_original() {
    let scratch = Scratch::new();
    scratch.write("in/seed.ll", SEED);
    assert_eq!(scratch.succeed("mutate -t x86_64 -o in in/seed.ll").stdout, "in/seed-2.ll\n");
    assert_eq!(scratch.read("in/seed.ll"), SEED);
}

#[test]
fn each_bad_file_is_named_with_its_cause_and_the_rest_still_load() {
    let scratch = Scratch::new();
    scratch.write("in/good.ll", SEED);
    scratch.write("in/empty.ll", "");
    scratch.write("in/cut.ll", &SEED[..SEED.len() - 8]);
    scratch.write("in/cut.bc", b"BC\xc0\xde\x35\x14\0\0");
    scratch.write("in/wrong.ll", "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %b\n}");
    scratch.write("in/deep.ll", format!("@g = external global {}i8{}", "{".repeat(100_000), "}".repeat(100_000)));
    fs::File::create(scratch.path("in/huge.ll")).unwrap().set_len(1 << 30).unwrap();

    for command in ["fuzz --runs 0 -o out -i", "mutate -o mutants", "cov"] {
        let stderr = scratch.succeed(&format!("{command} in -t x86_64")).stderr;
        for expected in [
            "in/empty.ll is empty",
            "in/cut.ll is not valid IR for this LLVM: line 4",
            "in/cut.bc is not valid IR",
            "in/wrong.ll is not valid IR for this LLVM: Instruction does not dominate",
            "in/deep.ll nests more than 200 deep",
            "in/huge.ll is larger than 128 MB",
        ] {
            assert!(stderr.contains(expected), "{command}: no `{expected}` in\n{stderr}");
        }
    }
    assert_eq!((corpus(&scratch, "x86_64").len(), files_in(scratch.path("mutants")).len()), (1, 1));
    assert_eq!(scratch.run("cov -t x86_64 in/empty.ll").status, Some(2));
    assert_eq!(scratch.run("fuzz -t x86_64 -i missing").status, Some(2));
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn older_bitcode_loads_and_newer_bitcode_is_explained() {
    let scratch = Scratch::new();
    scratch.write("seed.ll", SEED);
    scratch.write("new.ll", "define void @f(ptr captures(none) %p) {\n  ret void\n}");
    tool(&scratch, "llvm-as-16", "seed.ll -o old.bc");
    tool(&scratch, "llvm-as-22", "new.ll -o new.bc");
    assert_eq!(scratch.succeed("mutate -t x86_64 --llvm 22 -o out old.bc new.bc").stdout.lines().count(), 2);
    let stderr = scratch.succeed("mutate -t x86_64 --llvm 16 -o out old.bc new.bc").stderr;
    assert!(stderr.contains("new.bc is not valid IR") && stderr.contains("Producer: 'LLVM22"), "{stderr}");
}

#[test]
fn a_seed_for_another_target_is_moved_or_skipped_with_a_reason() {
    let scratch = Scratch::new();
    let x86 = |body: &str| {
        format!(
            "target triple = \"x86_64-linux-gnu\"\ndeclare i64 @llvm.x86.rdtsc()\ndefine void @f() \"target-cpu\"=\"znver3\" {{\n{body}\nret void\n}}"
        )
    };
    scratch.write("in/portable.ll", x86(""));
    scratch.write("in/intrinsic.ll", x86("%t = call i64 @llvm.x86.rdtsc()"));
    scratch.write("in/assembly.ll", x86("call void asm sideeffect \"pause\", \"\"()"));

    let output = scratch.succeed("fuzz -t aarch64 --runs 0 -o out -i in");
    assert!(
        output.stdout.contains("1 loaded, 2 skipped") && output.stdout.contains("2 skipped: is tied to another target")
    );
    assert!(output.stderr.contains("calls @llvm.x86.rdtsc") && output.stderr.contains("has inline assembly"));
    assert!(corpus(&scratch, "aarch64")[0].contains("target triple = \"aarch64"));

    scratch.succeed("fuzz -t x86_64 --runs 0 -o out -i in");
    scratch.succeed("fuzz -t x86_64:k8 --runs 0 -o out -i in --keep-seed-cpu");
    let with_cpu = |target| corpus(&scratch, target).iter().filter(|text| text.contains("znver3")).count();
    assert_eq!(["aarch64", "x86_64", "x86_64-k8"].map(with_cpu), [0, 0, 3]);
}

#[test]
fn a_large_module_is_split_into_its_functions() {
    let scratch = Scratch::new();
    let function = |n| {
        format!(
            "@g{n} = global i32 {n}\ndefine internal void @f{n}() {{\n  store i32 0, ptr @g{n}\n  call void @f0()\n  ret void\n}}\n"
        )
    };
    scratch.write("large.ll", (0..50).map(function).collect::<String>());
    scratch.succeed("fuzz -t x86_64 --runs 0 -o out -i large.ll");
    let parts = corpus(&scratch, "x86_64");
    assert!(
        parts.len() == 50
            && parts.iter().all(|part| part.matches("define").count() == 1 && part.matches("global").count() == 1)
    );
}

#[test]
fn a_seed_that_crashes_llvm_is_a_finding() {
    let (scratch, seed) = (Scratch::new(), fixture("cases/aarch64-gisel-asm-memory-result.ll"));
    let output =
        scratch.succeed(&format!("fuzz -t aarch64-linux-gnu -global-isel --runs 0 -o out -i {}", seed.display()));
    assert!(output.stderr.contains("makes LLVM fail"), "{}", output.stderr);
    assert_eq!(scratch.json(files_in(scratch.path("out/findings"))[0].join("finding.json"))["class"], "crash");
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn llc_gives_the_same_instructions_for_what_we_print() {
    let scratch = Scratch::new();
    for version in [16, 22] {
        for seed in fixtures("seeds") {
            let printed = scratch
                .succeed(&format!("mutate -t x86_64 --llvm {version} --rounds 0 -o out {}", seed.display()))
                .stdout;
            let system = if scratch.read(&seed).contains("catchswitch") { "windows" } else { "linux" };
            let [original, ours] = [seed.to_str().unwrap(), printed.trim()].map(|file| {
                let assembly = tool(
                    &scratch,
                    &format!("llc-{version}"),
                    &format!("-mtriple=x86_64-{system}-gnu -asm-verbose=0 {file} -o -"),
                );
                let instructions = assembly.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
                instructions.map(String::from).collect::<Vec<_>>()
            });
            assert!(original.len() > 3);
            assert_eq!(original, ours, "{seed:?} on LLVM {version}");
        }
    }
}

#[test]
fn what_rustc_emits_can_be_fuzzed() {
    let scratch = Scratch::new();
    scratch.write(
        "words.rs",
        "pub fn longest(text: &str) -> Option<String> { text.split(' ').map(str::to_owned).max_by_key(String::len) }",
    );
    tool(&scratch, "rustc", "--crate-type=lib -g --emit=llvm-ir words.rs");
    let output = common::output(
        &mut scratch
            .command(IRFUZZ, "fuzz -t x86_64-linux-gnu --runs 300 --seed 1 --triage-share 0 -o out -i words.ll"),
    );
    assert!(output.stdout.contains(" loaded, 0 skipped"), "{}{}", output.stdout, output.stderr);
    assert_eq!(scratch.json("out/targets/x86_64-linux-gnu/stats.json")["invalid"], 0);
    assert!(corpus(&scratch, "x86_64-linux-gnu").iter().any(|text| text.contains("landingpad")));
}

#[test]
#[ignore = "needs llvm-16-dev and scripts/install-llvms"]
fn the_newest_syntax_is_read_and_each_llvm_gets_its_own() {
    let (scratch, newest) = (Scratch::new(), common::installed("23"));
    let constants = "@a = global float f0x3DCCCCCD\n@b = global half 1.5\n@c = global <2 x double> splat (double -inf)";
    scratch.write("new.ll", format!("{constants}\ndefine b8 @f(b8 %a) denormal_fpenv(preservesign) {{\nret b8 %a\n}}"));
    scratch.succeed(&format!("mutate -t x86_64 --llvm {newest} --rounds 0 -o read new.ll"));
    let printed = scratch.read("read/new.ll");
    assert!(["float f0x3DCCCCCD", "splat (double -inf)", "ret b8"].iter().all(|it| printed.contains(it)), "{printed}");

    scratch.succeed(&format!("gen -t x86_64 --llvm {newest} --operations paper --seed 1 --count 100 -o generated"));
    assert!(files_in(scratch.path("generated")).iter().any(|file| scratch.read(file).contains(" f0x")));
    assert_eq!(scratch.cov("-t x86_64 --llvm 16 generated")["skipped"], 0);
}
