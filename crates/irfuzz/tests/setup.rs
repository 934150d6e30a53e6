//! Finding an LLVM, and what the user is told when something is wrong with the call or the set-up.

use std::{fs, os::unix::fs::symlink, process::Stdio};

use crate::common::{self, IRFUZZ, Scratch, files_in};

/// The call must end with status 2 and one message that has all of `expected`.
fn refused(scratch: &Scratch, words: &str, expected: &[&str]) {
    let output = scratch.run(words);
    let lines: Vec<_> =
        output.stderr.lines().filter(|line| !line.starts_with("using LLVM") && !line.starts_with("linking")).collect();
    assert_eq!((output.status, lines.len(), output.stdout.as_str()), (Some(2), 1, ""), "{words}\n{}", output.stderr);
    assert!(expected.iter().all(|part| lines[0].contains(part)), "{words}\n{}", output.stderr);
}

fn a_target_that_llvm_does_not_know_is_refused(llvm: Option<&str>) {
    let scratch = Scratch::new();
    for (target, expected) in [
        ("x86_46", &["triple `x86_46`", "did you mean `x86_64`"][..]),
        ("x86_64:alderlak", &["CPU `alderlak`", "did you mean `alderlake`"]),
        ("x86_64:help", &["CPU `help`"]),
        ("aarch64 -mcpu=haswell", &["CPU `haswell`"]),
        ("riscv64:nonsense", &["CPU `nonsense`"]),
        ("amdgcn:gfx1", &["CPU `gfx1`"]),
        ("hexagon:v999", &["CPU `v999`"]),
        ("mips:nonsense", &["CPU `nonsense`"]),
        ("avr:nonsense", &["CPU `nonsense`"]),
        ("bpf:nonsense", &["CPU `nonsense`"]),
        ("x86_64:haswell:+avx2,+avx513f", &["feature `avx513f`", "did you mean `avx512f`"]),
        ("aarch64 -mattr=-nonsense", &["feature `nonsense`"]),
        ("riscv64:sifive-e20", &["riscv64:sifive-e20", "RV"]),
        ("s390x -global-isel", &["no GlobalISel"]),
    ] {
        refused(&scratch, &format!("fuzz -t {target} --runs 1 {}", common::llvm_option(llvm)), expected);
    }
    assert!(!scratch.path("irfuzz-out").exists());
}

common::for_each_llvm!(a_target_that_llvm_does_not_know_is_refused);

#[test]
fn what_is_not_a_usable_llvm_is_refused() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "no LLVM here");
    scratch.write("empty/file", "");
    for (llvm, expected) in [
        ("notes.txt", "notes.txt is not an LLVM"),
        (IRFUZZ, "is not an LLVM"),
        ("empty", "empty is not an LLVM"),
        ("missing.so", "cannot open missing.so"),
        ("99", "llvm-99-dev"),
        ("14", "too old"),
    ] {
        refused(&scratch, &format!("fuzz -t x86_64 --llvm {llvm}"), &[expected]);
    }
}

#[test]
#[ignore = "needs llvm-19-dev"]
fn a_stripped_library_is_refused_with_a_remedy() {
    let library = common::llvm(Some("19")).origin().join("libLLVM-19.so");
    refused(&Scratch::new(), &format!("fuzz -t x86_64 --llvm {}", library.display()), &["is stripped", "llvm-N-dev"]);
}

#[test]
fn an_unusable_output_directory_is_refused_and_left_alone() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    refused(&scratch, "fuzz -t x86_64 -o file/out", &["failed to create directory `file/out`"]);
    // Not even root can write here.
    refused(&scratch, "fuzz -t x86_64 -o /proc/self", &["cannot write /proc/self/"]);
    refused(&scratch, "gen -t x86_64 -o file", &["failed to create directory `file`"]);

    scratch.write("newer/irfuzz.json", r#"{"format": 999}"#);
    refused(&scratch, "fuzz -t x86_64 -o newer", &["format 999"]);
    assert_eq!(files_in(scratch.path("newer")).len(), 1);
}

#[test]
fn an_llvm_is_found_by_its_library_or_its_prefix() {
    let (scratch, llvm) = (Scratch::new(), common::llvm(None));
    for path in [llvm.library(), llvm.library().ancestors().nth(2).unwrap()] {
        let output = scratch.succeed(&format!("targets --llvm {}", path.display()));
        assert!(output.stderr.contains(llvm.library().to_str().unwrap()) && output.stdout.contains("\nx86_64 "));
    }
    assert!(scratch.succeed("targets x86_64").stdout.contains("\n  alderlake\n"));
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn archives_are_linked_once_by_concurrent_starts_and_again_after_a_rebuild() {
    // A copy of the installation, whose archives are links except for one that the test can touch.
    let (scratch, real) = (Scratch::new(), common::llvm(Some("16")).origin().to_owned());
    fs::create_dir_all(scratch.path("llvm/bin")).unwrap();
    fs::copy(real.join("../bin/llvm-config"), scratch.path("llvm/bin/llvm-config")).unwrap();
    fs::create_dir(scratch.path("llvm/lib")).unwrap();
    for file in files_in(&real) {
        symlink(&file, scratch.path("llvm/lib").join(file.file_name().unwrap())).unwrap();
    }
    let rebuild = || {
        fs::remove_file(scratch.path("llvm/lib/libLLVMDemangle.a")).unwrap();
        fs::copy(real.join("libLLVMDemangle.a"), scratch.path("llvm/lib/libLLVMDemangle.a")).unwrap();
    };
    let links_made_by = |arguments: &[&str]| {
        let start = |llvm: &&str| {
            let mut command = scratch.command(IRFUZZ, &format!("targets --llvm {llvm}"));
            command.env("IRFUZZ_CACHE_DIR", "cache").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        };
        let running: Vec<_> = arguments.iter().map(start).collect();
        let outputs = running.into_iter().map(|child| child.wait_with_output().unwrap());
        let messages: Vec<_> = outputs.map(|output| String::from_utf8(output.stderr).unwrap()).collect();
        assert!(
            messages.iter().all(|message| message.contains("using LLVM 16") && !message.contains("error")),
            "{messages:?}"
        );
        messages.iter().filter(|message| message.contains("linking")).count()
    };

    assert_eq!(links_made_by(&["llvm", "llvm/bin/llvm-config", "llvm"]), 1);
    assert_eq!(links_made_by(&["llvm"]), 0);
    rebuild();
    assert_eq!(links_made_by(&["llvm"]), 1);
    assert_eq!(
        files_in(scratch.path("cache")).iter().filter(|file| file.extension() == Some("so".as_ref())).count(),
        1
    );
}
