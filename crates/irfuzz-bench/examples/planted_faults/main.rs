//! Plants faults in copies of an LLVM's library, and counts those that irfuzz catches.
//!
//! ```text
//! planted_faults execute IRFUZZ LIBRARY TARGET COUNT SEED TIME DIRECTORY
//! planted_faults baseline IRFUZZ LIBRARY TARGET COUNT SEED TIME DIRECTORY TESTS
//! planted_faults traps IRFUZZ LIBRARY TARGET COUNT SEED TIME DIRECTORY TESTS
//! planted_faults causes IRFUZZ LIBRARY TARGET COUNT SEED TIME DIRECTORY TESTS
//! ```

mod backend;
mod branches;
mod causes;
mod experiment;
mod narrow;
mod regressions;
mod traps;
mod wrong_code;

use std::{collections::BTreeMap, env};

use anyhow::{Result, bail};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use self::experiment::Experiment;

const USAGE: &str =
    "usage: planted_faults execute|baseline|traps|causes IRFUZZ LIBRARY TARGET COUNT SEED TIME DIRECTORY [TESTS]";

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [mode, irfuzz, library, target, count, seed, time, directory, tests @ ..] = &arguments[..] else {
        bail!(USAGE);
    };
    let mut experiment = Experiment::new(irfuzz.into(), library.into(), target, time, directory.into())?;
    let mut rng = Pcg64Mcg::seed_from_u64(seed.parse()?);
    let scores = match (&mode[..], tests) {
        ("execute", []) => wrong_code::run(&mut experiment, count.parse()?, &mut rng)?,
        ("baseline", [tests]) => regressions::run(&mut experiment, count.parse()?, tests.as_ref(), &mut rng)?,
        ("traps", [tests]) => traps::run(&mut experiment, count.parse()?, tests.as_ref(), &mut rng)?,
        ("causes", [tests]) => causes::run(&mut experiment, count.parse()?, tests.as_ref(), &mut rng)?,
        _ => bail!(USAGE),
    };
    let mut tally: BTreeMap<_, usize> = BTreeMap::new();
    scores.into_iter().for_each(|score| *tally.entry(score).or_default() += 1);
    tally.into_iter().for_each(|(score, count)| println!("{count:>4} {score}"));
    Ok(())
}
