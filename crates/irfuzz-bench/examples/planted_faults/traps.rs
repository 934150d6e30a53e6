//! Traps one function of the backend in each copy, and counts those that `fuzz --baseline --fail-on-new` reports.
//!
//! The functions are drawn from those that LLVM's own tests enter. The campaigns do not see those tests.

use std::{fs, path::Path, time::Instant};

use anyhow::Result;
use irfuzz_bench::faults::{PlantedFault, trap_at};
use irfuzz_engine::seeds;
use irfuzz_probe::Image;
use irfuzz_triage::Finding;
use rand::{Rng, seq::IndexedRandom};
use rustc_hash::FxHashSet;

use crate::{backend::own_functions, experiment::Experiment};

/// The exit status of irfuzz when it could not do its work.
const TROUBLE: i32 = 2;

pub fn run(experiment: &mut Experiment, count: usize, tests: &Path, rng: &mut impl Rng) -> Result<Vec<String>> {
    let traps = entered_traps(experiment, tests)?;
    println!("The tests enter {} of the backend's functions.", traps.len());
    let mut scores = Vec::new();
    for (number, trap) in traps.sample(rng, count).enumerate() {
        let function = &trap.description;
        let output = experiment.directory.join(format!("trap-{number}"));
        let planted = experiment.plant([trap], "trapped.so")?;
        let started = Instant::now();
        let is_wanted = |finding: &Finding| finding.backtrace.contains(function);
        let ended = experiment.fuzz_until_regression(&planted, &output, &["--fail-on-new"], is_wanted);
        fs::remove_file(&planted)?;
        let (status, regressions) = ended?;
        let seconds = started.elapsed().as_secs();
        let score = if status.code().is_none_or(|code| code == TROUBLE) {
            "trouble"
        } else if regressions.iter().any(|(_, finding)| is_wanted(finding)) {
            "caught"
        } else if is_listed_as_not_reached(&fs::read_to_string(output.with_extension("log"))?, function) {
            "missed, not reached"
        } else {
            "missed, reached"
        };
        println!("{score:<20} {seconds:>4} s  {status}  trap-{number:<3} {function}");
        scores.push(score.into());
    }
    Ok(scores)
}

/// A trap for each of the backend's functions that LLVM enters when it sets the target up or compiles one of the tests.
fn entered_traps(experiment: &mut Experiment, tests: &Path) -> Result<Vec<PlantedFault>> {
    let library = fs::read(&experiment.library)?;
    let file = object::File::parse(&*library)?;
    let image = Image::open(&experiment.library)?;
    let mut functions = own_functions(&experiment.setup.llvm, &image, &file, &experiment.setup.plain.backend().name)?;
    // A cold part is no function, and a trap takes two bytes.
    functions.retain(|it| !it.symbol.name.contains(".cold") && it.symbol.range.len() > 1 && !it.blocks.is_empty());

    let entries = Vec::from_iter(functions.iter().map(|it| it.blocks.start));
    let mut entered: FxHashSet<_> = experiment.setup.rearming(&entries)?.set_up_blocks.into_iter().collect();
    for path in seeds::find_files(&[tests.into()])? {
        let witnesses = experiment.witnesses(&[path], |module| module.split().collect())?;
        entered.extend(witnesses.into_iter().flat_map(|it| it.new_blocks));
    }
    functions.retain(|it| entered.contains(&it.blocks.start));
    functions.iter().map(|it| trap_at(&file, it.symbol.range.start as u64, &it.name)).collect()
}

/// The functions are on the indented lines after the heading, with two spaces on each side of a name.
fn is_listed_as_not_reached(summary: &str, function: &str) -> bool {
    let rows = summary.lines().skip_while(|line| !line.starts_with("not reached")).skip(1);
    rows.take_while(|row| row.starts_with(' ')).any(|row| row.split("  ").any(|column| column.trim() == function))
}
