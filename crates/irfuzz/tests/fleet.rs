//! Campaigns of many targets, cores and machines.

use serde_json::Value;

use crate::common::{self, IRFUZZ, Scratch, fixture, snapshot};

fn figure(scratch: &Scratch, target_directory: &str, name: &str) -> u64 {
    scratch.json(format!("{target_directory}/stats.json"))[name].as_u64().unwrap()
}

#[test]
fn targets_share_the_runs_and_siblings_their_inputs() {
    let scratch = Scratch::new();
    scratch.succeed("fuzz -t s390x:z13 --runs 200 --seed 1 --triage-share 0 -o out");
    let summary =
        scratch.succeed("fuzz -t s390x:z15 bpfel mips64 -j 2 --runs 900 --seed 1 --triage-share 0 -o out").stdout;
    let of_each =
        |name| ["s390x-z15", "bpfel", "mips64"].map(|it| figure(&scratch, &format!("out/targets/{it}"), name));
    assert_eq!(of_each("runs"), [300; 3]);
    assert_eq!(of_each("imported").map(|count| count > 0), [true, false, false]);
    assert!(summary.lines().any(|line| line.starts_with("mips64 ") && line.contains(" 300 ")), "{summary}");
}

#[test]
fn the_jobs_of_one_target_build_one_corpus() {
    let scratch = Scratch::new();
    scratch.succeed("fuzz -t s390x:z15 -j 2 --runs 300 --seed 1 --triage-share 0 -o out");
    let of_both = |name| figure(&scratch, "out/targets/s390x-z15", name);
    assert_eq!(of_both("runs"), 300);
    let read = scratch.cov("-t s390x:z15 out/targets")["table_read"].as_u64().unwrap();
    let claimed = of_both("table_read");
    assert!(read >= claimed, "the corpus reads {read} entries, and not {claimed}");
}

#[test]
fn a_set_stands_for_its_members_and_shards_deal_them_out() {
    let scratch = Scratch::new();
    scratch.succeed("fuzz -t bpfel:all --shard 1/2 --runs 0 -o out");
    let cpus: Value = serde_json::from_str(&scratch.succeed("targets bpfel --json").stdout).unwrap();
    let names = cpus["cpus"].as_array().unwrap().iter().map(|cpu| format!("bpfel-{}", cpu["name"].as_str().unwrap()));
    assert_eq!(scratch.names_in("out/shard-1/targets"), names.skip(1).step_by(2).collect::<Vec<_>>());
    assert!(scratch.refuse("fuzz -t bpfel --shard 2/2").contains("counts from 0"));
    assert!(scratch.refuse("cov -t bpfel -t mips .").contains("only `fuzz`"));
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn the_papers_set_has_a_stand_in_for_a_cpu_that_llvm_lacks() {
    let scratch = Scratch::new();
    scratch.succeed("fuzz -t paper --llvm 16 --shard 17/29 --runs 0 -o out");
    assert!(scratch.names_in("out/shard-17/targets")[0].starts_with("riscv64-sifive-u74-+v"));
}

#[test]
fn a_file_describes_a_campaign_and_the_command_line_overrides_it() {
    let scratch = Scratch::new();
    scratch.write("ci/nightly.toml", "targets = ['bpfel', 'msp430']\nopt_level = 1\nruns = 1000\noutput = 'out'");
    scratch.succeed("fuzz -c ci/nightly.toml --runs 10");
    assert_eq!(scratch.names_in("ci/out/targets"), ["bpfel-O1", "msp430-O1"]);
    assert_eq!(figure(&scratch, "ci/out/targets/bpfel-O1", "runs"), 5);

    for (text, cause) in [("tagret = 'x86_64'", "no option `tagret`"), ("vary = 1", "true or false"), ("[", "line 1")] {
        scratch.write("bad.toml", text);
        let error = scratch.refuse("fuzz -c bad.toml");
        assert!(error.contains("bad.toml") && error.contains(cause), "{error}");
    }
}

#[test]
fn the_papers_variables_name_a_target_and_an_afl_queue_gives_seeds() {
    let scratch = Scratch::new();
    scratch.write("default/queue/id:000000,time:0,orig:seed", "define i8 @f(i8 %a) {\n  ret i8 %a\n}");
    scratch.write("default/queue/.state/variable_behavior/id:000000", "");
    let variables = [("TRIPLE", "aarch64"), ("CPU", "apple-m1"), ("ATTR", "+lse"), ("GLOBAL_ISEL", "1")];
    let run = common::output(scratch.command(IRFUZZ, "fuzz -i default/queue --runs 0 -o out").envs(variables));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    assert_eq!(figure(&scratch, "out/targets/aarch64-apple-m1-+lse-global-isel", "corpus"), 1);
}

#[test]
fn varying_adds_global_isel_and_tries_other_options() {
    let scratch = Scratch::new();
    let seed = fixture("cases/aarch64-gisel-asm-memory-result.ll");
    let campaign =
        common::Running::start(&scratch, &format!("fuzz -t aarch64 --vary -j 2 --seed 1 -o out -i {}", seed.display()));
    let plain = "out/targets/aarch64";
    campaign.run_until(|| scratch.path(plain).join("stats.json").exists() && figure(&scratch, plain, "varied") > 0);
    campaign.run_until(|| scratch.read("log.txt").contains("makes LLVM fail"));
    assert!(campaign.end(nix::sys::signal::Signal::SIGTERM).success());
    assert_eq!(scratch.names_in("out/targets"), ["aarch64", "aarch64-global-isel"]);
    assert!(scratch.succeed("findings out --json").stdout.contains("\"-global-isel\""));
}

#[test]
fn a_finding_keeps_only_the_varied_options_that_it_needs() {
    let (scratch, seed) = (Scratch::new(), fixture("cases/aarch64-gisel-asm-memory-result.ll"));
    let options = "-global-isel -O3 -relocation-model=pic -mattr=+lse -enable-ipra --runs 0 --triage-share 0";
    scratch.succeed(&format!("fuzz -t aarch64-apple-ios {options} -o out -i {}", seed.display()));
    let path = format!("out/findings/{}/finding.json", scratch.names_in("out/findings")[0]);
    let mut finding = scratch.json(&path);
    finding["varied_from"] = serde_json::json!(["-mtriple=aarch64", "-O2"]);
    scratch.write(&path, finding.to_string());
    scratch.succeed("findings out --examine");
    assert_eq!(
        scratch.json(&path)["llc_args"],
        serde_json::json!(["-mtriple=aarch64", "-O2", "-global-isel", "-global-isel-abort=1"])
    );
}

#[test]
fn shards_import_from_each_other_and_merge_into_one_directory() {
    let (scratch, seed) = (Scratch::new(), fixture("failures/bad-assembly.ll"));
    // Without aiming, only its seed can lead a shard to one of the target's intrinsics.
    for name in ["efpc", "etnd"] {
        let call = format!("%a = call i32 @llvm.s390.{name}()\nret i32 %a");
        scratch
            .write(&format!("{name}.ll"), format!("declare i32 @llvm.s390.{name}()\ndefine i32 @f() {{\n{call}\n}}"));
    }
    let fuzz = |words: &str| {
        scratch.succeed(&format!("fuzz -t s390x:z15 --feedback entries --seed 1 --triage-share 0 -o shared {words}"))
    };
    fuzz(&format!("--shard 0/2 --runs 200 -i {}", seed.display()));
    fuzz(&format!("--shard 1/2 --runs 200 -i {} efpc.ll", seed.display()));
    fuzz("--shard 0/2 --runs 0 -i etnd.ll");
    assert!(figure(&scratch, "shared/shard-1/targets/s390x-z15", "imported") > 0);
    assert!(scratch.refuse("report shared").contains("irfuzz merge"));

    let before = snapshot(scratch.path("shared"));
    (0..2).for_each(|_| _ = scratch.succeed("merge shared -o all"));
    assert!(snapshot(scratch.path("shared")) == before);
    assert_eq!(figure(&scratch, "all/targets/s390x-z15", "runs"), 400);
    let [first, second, both] =
        ["shared/shard-0", "shared/shard-1", "all"].map(|it| scratch.cov(&format!("-t s390x:z15 {it}/targets")));
    assert!(both["table_read"].as_u64() > first["table_read"].as_u64().max(second["table_read"].as_u64()));
    let is_ours = |id: &String| scratch.read(format!("all/findings/{id}/input.ll")).contains("no such instruction");
    let id = scratch.names_in("all/findings").into_iter().find(is_ours).unwrap();
    assert_eq!(scratch.json(format!("all/findings/{id}/finding.json"))["count"], 2);
}

#[test]
fn a_minimised_corpus_is_smaller_and_reads_as_much_of_the_table() {
    let scratch = Scratch::new();
    scratch.succeed("fuzz -t s390x:z15 --runs 100 --seed 1 --triage-share 0 -o out");
    for (path, text) in snapshot(scratch.path("out/targets/s390x-z15/corpus")) {
        for copy in 1..=3 {
            scratch
                .write(&format!("out/targets/s390x-z15/corpus/{copy}{}", path.file_name().unwrap().display()), &text);
        }
    }
    let measure = || {
        let bytes: usize = snapshot(scratch.path("out/targets/s390x-z15/corpus")).values().map(Vec::len).sum();
        (bytes, scratch.cov("-t s390x:z15 out/targets")["table_read"].as_u64().unwrap())
    };
    let (before, _, after) = (measure(), scratch.succeed("minimise out"), measure());
    assert!(2 * after.0 < before.0 && after.1 >= before.1, "{before:?} {after:?}");
}

#[test]
fn bash_completes_an_option() {
    let scratch = Scratch::new();
    scratch.write("completions", scratch.succeed("completions bash").stdout);
    let script =
        "source completions; COMP_WORDS=(irfuzz fuzz --sha) COMP_CWORD=2; _irfuzz irfuzz --sha fuzz; echo $COMPREPLY";
    assert_eq!(common::output(scratch.command("bash", "-c").arg(script)).stdout, "--shard\n");
}
