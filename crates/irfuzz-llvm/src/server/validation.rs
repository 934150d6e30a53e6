//! Refuses a target that this LLVM cannot compile for, and says which part of it is wrong.
//!
//! A bad target can make LLVM abort, so everything is tried in a throwaway child.

use std::io;

use super::{
    api::Api,
    backtrace::Backtraces,
    compiler::{self, EMPTY, InProcessLlc},
    internals::Checked,
    trial::{Trials, in_child},
};
use crate::{Capability, FailureLog, LlcOption, Processors, Selector, SetupError, Target};

pub fn check_triple(api: &Api, target: &Target) -> Result<(), SetupError> {
    if api.look_up(&target.triple).is_some() {
        return Ok(());
    }
    let near = nearest(target.architecture(), api.architectures().into_iter().map(|known| known.triple));
    Err(SetupError::UnknownTriple { version: api.version(), triple: target.triple.clone(), near })
}

/// The triple must be a known one.
pub fn check_target(trials: Trials, target: &Target) -> Result<(), SetupError> {
    let Trials { api, checked, .. } = trials;
    let version = api.version();
    let triple = target.triple.clone();
    let parsed = compiler::parsed_options(api, checked, target);
    target.options.iter().filter(|it| parsed.contains(it)).try_for_each(|option| check_option(api, checked, option))?;

    let trial = trials.compile(|| Ok(()), target, EMPTY)?;
    if let Some((kind, name)) = ignored_name(target, &trial.printed) {
        let plain = Target { triple: triple.clone(), ..Target::default() };
        let help = in_child(|| InProcessLlc::new(api, checked, &plain)?.print_processors())?.printed;
        let Processors { cpus, features } = Processors::parse(&help);
        let known = if kind == "CPU" { cpus } else { features };
        let near = nearest(name, known.into_iter().map(|choice| choice.name));
        return Err(SetupError::UnknownName { version, triple, kind: kind.into(), name: name.into(), near });
    }
    // RISC-V and LoongArch only warn about an ABI that they do not know or cannot use, and carry on with another.
    let ignores_abi = target.option("target-abi").is_some() && trial.printed.contains("ignoring");
    if trial.is_finished() && !ignores_abi {
        Ok(())
    } else if target.selector == Some(Selector::Global) && trial.printed.contains("can't emit a file of this type") {
        Err(SetupError::NoGlobalIsel { version, triple })
    } else {
        let failure = failure_on_empty_function(trials, target)?.map(Box::new);
        Err(SetupError::Unusable { version, target: target.to_string(), cause: trial.complaint(), failure })
    }
}

/// Tries again with backtraces, since LLVM may have a bug and not merely refuse the target.
fn failure_on_empty_function(trials: Trials, target: &Target) -> Result<Option<FailureLog>, SetupError> {
    let mut backtraces = Backtraces::install(trials.api, trials.checked)?;
    let failure = trials.compile(|| Ok(()), target, EMPTY)?.failure;
    let (_, backend) = trials.api.look_up(&target.triple).expect("the triple was checked");
    Ok(failure.map(|it| FailureLog { stacks: backtraces.take(), backend: trials.api.backend_name(backend), ..it }))
}

fn check_option(api: &Api, checked: &Checked, option: &str) -> Result<(), SetupError> {
    let version = api.version();
    let name = option.split_once('=').map_or(option, |(name, _)| name);
    let trial = in_child(|| compiler::parse_options(api, checked, &[option.into()]).map(|()| String::new()))?;
    let is_strict = checked.has(Capability::OptionParser);
    if !is_strict || trial.printed.contains("Unknown command line argument") {
        let known: Vec<_> = list_options(api, checked)?.into_iter().map(|it| format!("-{}", it.name)).collect();
        if is_strict || !known.iter().any(|it| it == name) {
            return Err(SetupError::UnknownOption {
                version,
                name: name.into(),
                near: nearest(name, known.into_iter()),
            });
        }
    }
    match trial.complaint().split_once(" option: ") {
        Some((_, cause)) => Err(SetupError::BadValue { version, option: option.into(), cause: cause.into() }),
        None => Ok(()),
    }
}

/// The options that `-help-hidden` shows.
pub fn list_options(api: &Api, checked: &Checked) -> io::Result<Vec<LlcOption>> {
    let help = ["-help-list-hidden".into()];
    let trial = in_child(|| compiler::parse_options(api, checked, &help).map(|()| String::new()))?;
    Ok(LlcOption::parse_all(&trial.printed))
}

/// A CPU or feature that LLVM did not know. It only warns about those, and carries on with another CPU.
fn ignored_name<'a>(target: &'a Target, printed: &str) -> Option<(&'static str, &'a str)> {
    let ignored = |spelling: &str, name: &str| {
        matches!(name, "help" | "cpuhelp") || printed.contains(&format!("'{spelling}' is not a recognized"))
    };
    if ignored(&target.cpu, &target.cpu) {
        return Some(("CPU", &target.cpu));
    }
    target.features.iter().find(|feature| ignored(feature, &feature[1..])).map(|feature| ("feature", &feature[1..]))
}

fn nearest(name: &str, known: impl Iterator<Item = String>) -> Option<String> {
    let name = name.to_lowercase();
    let scored = known.map(|candidate| (strsim::normalized_damerau_levenshtein(&name, &candidate), candidate));
    scored.filter(|(similarity, _)| *similarity >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
