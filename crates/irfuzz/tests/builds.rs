//! Build directories as developers have them. Each is a stand-in that is made from Debian's archives of LLVM 22.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::common::{self, IRFUZZ, Output, Scratch, files_in, fixture};

const DIVISION: &str = "define i32 @f(i32 %a) {\n  %b = sdiv i32 %a, 7\n  ret i32 %b\n}";

fn tool(scratch: &Scratch, program: &str, words: &str) -> String {
    let output = common::output(&mut scratch.command(program, words));
    assert_eq!(output.status, Some(0), "{program} {words}\n{}", output.stderr);
    output.stdout
}

/// What `ninja llc` builds for one backend. Each comes before those that it needs.
fn archives(scratch: &Scratch, backend: &str) -> Vec<PathBuf> {
    let words = format!("--link-static --libfiles {backend} passes irreader bitwriter");
    let paths = tool(scratch, "llvm-config-22", &words);
    let is_needed = |path: &&str| !path.contains("Disassembler") || path.contains("MCDisassembler");
    paths.split_whitespace().filter(is_needed).map(PathBuf::from).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// Has archives in `build/lib`, and no `llvm-config`.
fn static_build(backend: &str) -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("build/lib")).unwrap();
    for archive in archives(&scratch, backend) {
        symlink(&archive, scratch.path("build/lib").join(name(&archive))).unwrap();
    }
    scratch
}

fn run(scratch: &Scratch, words: &str) -> Output {
    common::output(scratch.command(IRFUZZ, words).args(["--llvm", "build"]).env("IRFUZZ_CACHE_DIR", "cache"))
}

fn json(output: Output) -> Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr))
}

fn assert_is_as_good_as_the_single_library(scratch: &Scratch) {
    scratch.succeed("gen -t aarch64 --llvm 22 --seed 1 --count 30 -o in");
    for target in ["aarch64", "aarch64 -global-isel"] {
        let single = scratch.cov(&format!("-t {target} --llvm 22 in"));
        let built = json(run(scratch, &format!("cov --json -t {target} in")));
        for figure in ["table_read", "patterns_selected"] {
            assert!(built[figure] == single[figure] && built[figure].as_u64() > Some(10), "{built}\n{single}");
        }
        // Nine in ten of them are outside the backend's own library.
        let blocks = |cov: &Value| cov["blocks"].as_u64().unwrap();
        assert!(blocks(&built).abs_diff(blocks(&single)) < blocks(&single) / 20, "{built}\n{single}");
    }

    let crasher = fixture("cases/aarch64-gisel-asm-memory-result.ll");
    let fuzz = run(scratch, &format!("fuzz -t aarch64 -global-isel --runs 0 -o out -i {}", crasher.display()));
    let finding = scratch.json(files_in(scratch.path("out/findings"))[0].join("finding.json"));
    assert!(finding["class"] == "crash" && finding["status"] == "confirmed", "{finding}");
    assert!(finding["backtrace"].as_array().unwrap().contains(&"llvm::IRTranslator::runOnMachineFunction".into()));
    assert!(!fuzz.stderr.contains("because"), "{}", fuzz.stderr);
}

#[test]
#[ignore = "needs llvm-22-dev and lld-16"]
fn shared_libraries_are_measured_as_one() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("build/lib")).unwrap();
    let mut linked = String::new();
    let mut link = |library: &str, archives: &[PathBuf]| {
        let archives: Vec<_> = archives.iter().map(|path| path.to_str().unwrap()).collect();
        let flags = "-shared -fuse-ld=lld -B/usr/lib/llvm-16/bin -Wl,-rpath,$ORIGIN -Wl,-z,defs";
        let whole = format!("-Wl,--whole-archive {} -Wl,--no-whole-archive", archives.join(" "));
        let needed = format!("-Wl,--as-needed {linked} -l:libz.so.1 -l:libzstd.so.1 -l:libz3.so.4");
        tool(&scratch, "c++", &format!("{flags} -Wl,-soname,{library} -o build/lib/{library} {whole} {needed}"));
        linked += &format!(" build/lib/{library}");
    };
    // A backend's archives share hidden symbols, so they make one library.
    let (own, shared): (Vec<_>, Vec<_>) =
        archives(&scratch, "aarch64").into_iter().partition(|path| name(path).contains("AArch64"));
    shared.chunks(1).rev().for_each(|archive| link(&name(&archive[0]).replace(".a", ".so"), archive));
    link("libLLVMAArch64CodeGen.so", &own);
    symlink("libLLVMAArch64CodeGen.so", scratch.path("build/lib/libLLVMAArch64Info.so")).unwrap();

    assert_is_as_good_as_the_single_library(&scratch);
    assert_eq!(scratch.names_in("cache"), ["libraries"], "nothing needs linking");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_archives_of_one_backend_need_no_llvm_config() {
    let scratch = static_build("aarch64");
    assert_is_as_good_as_the_single_library(&scratch);
    assert!(run(&scratch, "fuzz -t x86_64").stderr.contains("no backend for the triple `x86_64`"));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_backend_with_an_unheard_of_name_is_fuzzed_and_a_damaged_cache_is_linked_again() {
    let scratch = static_build("lanai");
    let lanai = regex::bytes::Regex::new("Lanai").unwrap();
    for archive in files_in(scratch.path("build/lib")).iter().filter(|path| name(path).contains("Lanai")) {
        let bytes = fs::read(archive).unwrap();
        let renamed = format!("build/lib/{}", name(archive).replace("Lanai", "Zebra"));
        scratch.write(&renamed, lanai.replace_all(&bytes, b"Zebra"));
        fs::remove_file(archive).unwrap();
    }
    let fuzz = || run(&scratch, "fuzz -t lanai --runs 100 --seed 1 --triage-share 0 -o out");
    let first = fuzz();
    assert!(first.status == Some(0) && !first.stderr.contains("warning"), "{}", first.stderr);
    let stats = scratch.json("out/targets/lanai/stats.json");
    assert!(stats["backend"] == "Zebra" && stats["patterns_selected"].as_u64() > Some(10), "{stats}");

    let library = files_in(scratch.path("cache")).into_iter().find(|path| name(path).ends_with(".so")).unwrap();
    let mut bytes = fs::read(&library).unwrap();
    bytes[1 << 20..2 << 20].fill(0);
    fs::write(library, bytes).unwrap();
    let second = fuzz();
    assert!(second.status == Some(0) && second.stderr.contains("linking"), "{}", second.stderr);
}

/// Adds a fixture to LLVM, as this compiler builds it. `options` are more lines for `CMakeCache.txt`.
fn with_planted_bug(source: &str, compiler: &str, flags: &str, options: &str) -> Scratch {
    let (scratch, archive) = (static_build("mips"), "build/lib/libLLVMTarget.a");
    let bytes = fs::read(scratch.path(archive)).unwrap();
    fs::remove_file(scratch.path(archive)).unwrap();
    scratch.write(archive, bytes);
    tool(&scratch, compiler, &format!("-fPIC {flags} -c -x c {} -o planted.o", fixture(source).display()));
    tool(&scratch, "llvm-ar-22", &format!("r {archive} planted.o"));
    let wrap = "-Wl,--wrap=_ZN4llvm28SignedDivisionByConstantInfo3getERKNS_5APIntE";
    let cache = format!("CMAKE_CXX_COMPILER:FILEPATH={compiler}\nCMAKE_SHARED_LINKER_FLAGS:STRING={wrap}\n{options}");
    scratch.write("build/CMakeCache.txt", cache);
    scratch.write("division.ll", DIVISION);
    scratch
}

#[test]
#[ignore = "needs clang-16, lld-16 and llvm-22-dev"]
fn archives_with_bitcode_are_linked_as_cmake_would() {
    let scratch = with_planted_bug(
        "overflow.c",
        "clang++-16",
        "-flto=thin",
        "LLVM_ENABLE_LTO:STRING=Thin\nLLVM_ENABLE_LLD:BOOL=ON",
    );
    assert!(fs::read(scratch.path("planted.o")).unwrap().starts_with(b"BC"));
    assert!(json(run(&scratch, "cov --json -t mips division.ll"))["patterns_selected"].as_u64() > Some(0));
}

#[test]
#[ignore = "needs g++ and llvm-22-dev"]
fn what_address_sanitizer_reports_is_a_finding() {
    let scratch = with_planted_bug("overflow.c", "g++", "-fsanitize=address", "LLVM_USE_SANITIZER:STRING=Address");
    let fuzz = run(&scratch, "fuzz -t mips --runs 0 -o out -i division.ll");
    assert_eq!(fuzz.status, Some(0), "{}", fuzz.stderr);
    let finding = scratch.json(files_in(scratch.path("out/findings"))[0].join("finding.json"));
    assert!(finding["signature"].as_str().unwrap().contains("heap-buffer-overflow"), "{finding}");
    assert_eq!(finding["status"], "confirmed");
}

#[test]
#[ignore = "needs g++ and llvm-22-dev"]
fn a_compiler_that_varies_is_caught_reduced_confirmed_and_reproduced() {
    let scratch = with_planted_bug("varying.c", "g++", "", "");
    scratch.write("in/steady.ll", DIVISION.replace("sdiv", "udiv"));
    scratch.write(
        "in/varying.ll",
        DIVISION.replace("ret i32 %b", "%c = mul i32 %b, %a\n  %d = xor i32 %c, 5\n  ret i32 %d"),
    );
    assert_eq!(run(&scratch, "fuzz -t mips --operations paper --runs 0 --fail-on-new -o out -i in").status, Some(1));
    let [id] = &scratch.names_in("out/findings")[..] else { panic!("{:?}", scratch.names_in("out/findings")) };
    let finding = scratch.json(format!("out/findings/{id}/finding.json"));
    for (field, value) in [("class", "nondeterminism"), ("oracle", "nondeterminism"), ("status", "confirmed")] {
        assert_eq!(finding[field], value);
    }
    assert!(finding["instructions"] == 2, "{finding}");
    let mut shell = scratch.command("/bin/sh", "-c");
    shell.arg(finding["command"].as_str().unwrap()).current_dir(scratch.path(format!("out/findings/{id}")));
    let repeated = common::output(&mut shell);
    assert!(repeated.status == Some(1) && repeated.stdout.contains("nondeterminism"), "{}", repeated.stderr);
    assert!(scratch.read(format!("out/findings/{id}/report.md")).contains("Another gives:"));

    let repro = |file: &str| json(run(&scratch, &format!("repro --json -t mips {file}")))["class"].take();
    assert_eq!([repro(&format!("out/findings/{id}/reduced.ll")), repro("in/steady.ll")], ["nondeterminism", "ok"]);
    assert!(run(&scratch, "reduce -t mips in/varying.ll").stderr.contains("2 instructions are left"));
}
