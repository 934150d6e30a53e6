//! Confirms and reduces a finding that is waiting, and files it under what it turns out to be.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use irfuzz_llvm::{Limits, Llc, Llvm, Target};

use super::{Evidence, Finding, Folder, Status};
use crate::{
    examiner::Examiner,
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
    let lock = folder.lock();
    let Some(pending) = folder.load()? else { return Ok(None) };
    if !pending.is_waiting() {
        return Ok(Some((folder.clone(), pending)));
    }
    let (mut target, is_runaway) = (pending.target()?, pending.diagnosis.class.is_runaway());
    let input = seeds::read(&folder.input()).with_context(|| format!("cannot examine {}", folder.input().display()))?;
    drop(lock);
    let new_examiner = |target: &Target| Examiner::new(llvm, target, limits, pending.is_wrong_code());
    let mut examiner = new_examiner(&target)?;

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

    let text = reduced.as_ref().map(ToString::to_string);
    if let Some(seen) = &seen {
        let smallest = text.as_ref().map_or(&input[..], String::as_bytes);
        let fails_for = |step: &Target| {
            let trial = new_examiner(step).and_then(|mut it| it.run_within(smallest, time));
            matches!(trial, Ok(Ok(Some(other))) if seen.diagnosis.is_kept_by(&other.diagnosis))
        };
        if let Some(plain) = pending.details.varied_from.as_deref().map(Target::from_llc_args).transpose()? {
            while let Some(step) = target.steps_towards(&plain).into_iter().find(fails_for) {
                target = step;
            }
        }
        // `-mcpu=native` means something else to whoever reads the report. The host's features stay only if needed.
        let on_host = target.on_host(&examiner.worker.backend().host);
        if on_host != target {
            target = Some(Target { cpu: on_host.cpu.clone(), ..target }).filter(fails_for).unwrap_or(on_host);
        }
    }

    // A new process has nothing left over from other inputs.
    let mut fresh = new_examiner(&target)?;
    let mut reduction = text.as_deref().zip(reduced.as_ref().map(|module| module.size()));
    let mut incident = fresh.judge(reduction.map_or(&input, |(text, _)| text.as_bytes()))?.ok().flatten();
    if incident.is_none() && reduction.take().is_some() && !is_runaway {
        incident = new_examiner(&target)?.judge(&input)?.ok().flatten();
    }
    let Some(incident) = incident else { return dismiss(folder) };

    let backend = fresh.worker.backend();
    let mut finding = Finding::new(&incident, &target, backend.version);
    finding.details.instructions = reduction.map(|(_, size)| size);
    let evidence = Evidence { input: &input, incident: &incident, reduced: reduction.map(|(text, _)| text) };
    if finding.is_wrong_code() {
        let all = Folder::all_in(folder.0.parent().context("a finding has no directory")?)?;
        if let Some((_, cause)) = all.into_iter().find(|(_, other)| other.explains(&finding)) {
            return file(folder, Finding { count: 0, ..cause }, &evidence).map(Some);
        }
    }
    if let Some(wrong_code) = &mut finding.details.wrong_code {
        wrong_code.investigate(&mut fresh, llvm, &target, evidence.reduced.map_or(&input, str::as_bytes), limits)?;
    } else if let Some(llc) = Llc::beside(llvm, backend).filter(|_| finding.is_waiting()) {
        let limits =
            Limits { time: limits.time / if incident.diagnosis.class.is_runaway() { LLC_SHARE } else { 1 }, ..limits };
        let failure =
            llc.run(&target, evidence.reduced.map_or(&input, str::as_bytes), limits).context("cannot run llc")?;
        finding.details.llc_reproduces =
            Some(failure.is_some_and(|it| incident.diagnosis.agrees_with(&Diagnosis::of(&it))));
    }
    finding.details.status =
        if finding.details.llc_reproduces == Some(false) { Status::Flaky } else { Status::Confirmed };
    file(folder, finding, &evidence).map(Some)
}

/// For a failure that did not happen again.
fn dismiss(folder: &Folder) -> Result<Option<(Folder, Finding)>> {
    let _lock = folder.lock();
    let Some(mut finding) = folder.load()? else { return Ok(None) };
    if finding.is_waiting() {
        if finding.diagnosis.class.is_runaway() {
            return store::remove_directory(&folder.0).map(|()| None);
        }
        finding.details.status = Status::Flaky;
        folder.save(&finding)?;
    }
    Ok(Some((folder.clone(), finding)))
}

/// Moves the finding to the directory of its signature. If there is one there already, the better of the two stays.
fn file(old: &Folder, mut finding: Finding, evidence: &Evidence) -> Result<(Folder, Finding)> {
    let (_lock, folder) = (old.lock(), Folder(old.0.with_file_name(finding.id())));
    let (there, moved) = (folder.load()?, if folder.0 == old.0 { None } else { old.load()? });
    let is_better = there.as_ref().is_none_or(|there| finding.merit() > there.merit());
    let others = match there {
        Some(there) if !is_better => [Some(std::mem::replace(&mut finding, there)), moved],
        there => [there, moved],
    };
    for other in others.into_iter().flatten() {
        finding.count += other.count;
        finding.details.backends.extend(other.details.backends);
    }
    if is_better { folder.replace(&finding, evidence) } else { folder.save(&finding) }?;
    if folder.0 != old.0 {
        store::remove_directory(&old.0)?;
    }
    Ok((folder, finding))
}
