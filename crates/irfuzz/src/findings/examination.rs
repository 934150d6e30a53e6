//! Confirms and reduces a finding that is waiting, and files it under what it turns out to be.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use irfuzz_llvm::{Limits, Llc, Llvm, Target};

use super::{Finding, Folder, Status, write_report};
use crate::{
    examiner::{Examiner, Incident},
    seeds, store,
    triage::{Class, Diagnosis},
};

/// How often a failure gets the chance to happen again.
const CHANCES: usize = 3;
/// `llc` need not confirm a hang all over again: it gets this part of the time.
const LLC_SHARE: u32 = 8;

/// Gives the finding as it now is, or nothing if its input was merely slow. `limits` confirm a hang, and `patience`
/// bounds the reduction.
pub fn examine(
    folder: &Folder,
    llvm: &Llvm,
    limits: Limits,
    patience: Option<Duration>,
) -> Result<Option<(Folder, Finding)>> {
    let Some(mut pending) = folder.load()? else { return Ok(None) };
    if !pending.is_waiting() {
        return Ok(Some((Folder(folder.0.clone()), pending)));
    }
    let (target, is_runaway) = (pending.target()?, pending.diagnosis.class.is_runaway());
    let input = seeds::read(&folder.input()).with_context(|| format!("cannot examine {}", folder.input().display()))?;
    let mut examiner = Examiner::new(llvm, &target, limits)?;

    // A runaway is confirmed once, after it has been reduced.
    let time = if is_runaway { limits.time / 40 } else { limits.time };
    let mut seen = None;
    for _ in 0..CHANCES {
        seen = seen
            .map_or_else(|| examiner.run_within(&input, time).map(|trial| trial.ok().flatten()), |it| Ok(Some(it)))?;
    }
    let reduced = match &seen {
        Some(seen) if seen.diagnosis.class != Class::Unsupported => {
            examiner.reduce(&input, &seen.diagnosis, patience.map(|patience| Instant::now() + patience))?
        }
        _ => None,
    };

    // A new process has nothing left over from other inputs.
    let (mut fresh, text) = (Examiner::new(llvm, &target, limits)?, reduced.as_ref().map(ToString::to_string));
    let mut reduction = text.as_deref().zip(reduced.as_ref().map(|module| module.size()));
    let mut incident = fresh.judge(reduction.map_or(&input, |(text, _)| text.as_bytes()))?.ok().flatten();
    if incident.is_none() && reduction.take().is_some() && !is_runaway {
        incident = Examiner::new(llvm, &target, limits)?.judge(&input)?.ok().flatten();
    }
    let Some(incident) = incident else {
        if is_runaway {
            return Ok(fs::remove_dir_all(&folder.0).map(|()| None)?);
        }
        pending.details.status = Status::Flaky;
        return folder.save(&pending).map(|()| Some((Folder(folder.0.clone()), pending)));
    };

    let backend = fresh.worker.backend();
    let mut finding = Finding { count: pending.count, ..Finding::new(&incident, &target, backend.version) };
    finding.details.backends.extend(pending.details.backends);
    finding.details.instructions = reduction.map(|(_, size)| size);
    reduction.iter().try_for_each(|(text, _)| store::write(&folder.reduced(), text))?;
    if let Some(llc) = Llc::beside(llvm, backend).filter(|_| finding.is_waiting()) {
        finding.details.llc_reproduces = Some(llc_agrees(&llc, folder, &target, &incident.diagnosis, limits)?);
    }
    finding.details.status =
        if finding.details.llc_reproduces == Some(false) { Status::Flaky } else { Status::Confirmed };
    file(folder, finding, &input, &incident, reduction.map(|(text, _)| text)).map(Some)
}

fn llc_agrees(llc: &Llc, folder: &Folder, target: &Target, diagnosis: &Diagnosis, limits: Limits) -> Result<bool> {
    let limits = Limits { time: limits.time / if diagnosis.class.is_runaway() { LLC_SHARE } else { 1 }, ..limits };
    let failure = llc.run(target, &folder.best_input(), limits).context("cannot run llc")?;
    Ok(failure.is_some_and(|failure| diagnosis.agrees_with(&Diagnosis::of(&failure))))
}

/// Moves the finding to the directory of its signature. If there is one there already, the better of the two stays.
fn file(
    old: &Folder,
    mut finding: Finding,
    input: &[u8],
    incident: &Incident,
    reduced: Option<&str>,
) -> Result<(Folder, Finding)> {
    let folder = Folder(old.0.with_file_name(finding.id()));
    let mut is_better = true;
    if let Some(mut other) = folder.load()?.filter(|_| folder.0 != old.0) {
        let merit = |it: &Finding| (it.details.status, usize::MAX - it.details.instructions.unwrap_or(usize::MAX));
        is_better = merit(&finding) > merit(&other);
        if !is_better {
            std::mem::swap(&mut finding, &mut other);
        }
        finding.count += other.count;
        finding.details.backends.extend(other.details.backends);
    }
    if is_better {
        folder.save_evidence(input, incident)?;
        reduced.iter().try_for_each(|text| store::write(&folder.reduced(), text))?;
    }
    folder.save(&finding)?;
    write_report(&folder, &finding)?;
    if folder.0 != old.0 {
        fs::remove_dir_all(&old.0).with_context(|| format!("cannot remove {}", old.0.display()))?;
    }
    Ok((folder, finding))
}
