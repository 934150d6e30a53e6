//! Moves an examined failure to the directory of its bug.

use anyhow::Result;

use super::{
    Finding, Folder, Status,
    folder::{Evidence, REDUCED},
};
use crate::{Class, files};

/// Where an examined failure ended up.
pub struct Filed {
    pub folder: Folder,
    pub finding: Finding,
    /// Whether no examined finding had that bug before.
    pub is_new: bool,
}

/// If the bug has a finding already, the better input becomes its main one, and the other is kept beside it.
pub fn file(old: &Folder, mut finding: Finding, evidence: &Evidence) -> Result<Filed> {
    let _lock = old.lock();
    let folder = same_cause(old, &finding)?.unwrap_or_else(|| Folder(old.0.with_file_name(finding.id())));
    let is_moved = folder.0 != old.0;
    let there = folder.load_or_set_aside()?;
    let is_new = there
        .as_ref()
        .is_none_or(|there| there.details.status != Status::Confirmed || !there.is_new() && finding.is_new());
    let earlier: Vec<_> = there.clone().into_iter().chain(if is_moved { old.load()? } else { None }).collect();

    match there {
        Some(there) if there.precedence() >= finding.precedence() || folder.name() != finding.id() => {
            evidence.reduced.iter().try_for_each(|text| folder.add_alternative(&there, &finding, text))?;
            finding = there;
        }
        Some(there) => {
            let displaced = folder.read(REDUCED)?;
            if is_moved {
                folder.keep_as_sample(&folder, &there, Some(evidence.input))?;
            }
            folder.replace(&finding, evidence)?;
            displaced.iter().try_for_each(|text| folder.add_alternative(&finding, &there, text))?;
        }
        None => folder.replace(&finding, evidence)?,
    }
    // A sample's hit may have been counted for the finding that it was taken for.
    finding.count = earlier.iter().map(|it| it.count).sum::<u64>().max(1);
    earlier.into_iter().for_each(|other| finding.absorb(other));
    folder.save(&finding)?;
    if is_moved {
        folder.copy_other_files(old)?;
        files::remove_directory(&old.0)?;
    }
    Ok(Filed { folder, finding, is_new })
}

/// The confirmed wrong code with the same culprit as this, and with the same operations or suspect instructions. One of
/// a lower priority does not count, since it would bury this one. Nor does one with only some of the operations: the
/// reducer has shown that this failure needs the others too.
fn same_cause(old: &Folder, finding: &Finding) -> Result<Option<Folder>> {
    let Some(directory) = old.0.parent().filter(|_| finding.class == Class::WrongCode) else { return Ok(None) };
    let suspects =
        |it: &Finding| it.details.wrong_code.as_ref().map(|it| it.suspects.clone()).filter(|it| !it.is_empty());
    let is_same = |other: &Finding| {
        let traits = other.details.traits.as_ref().zip(finding.details.traits.as_ref());
        other.details.status == Status::Confirmed
            && other.details.baseline_outcome == finding.details.baseline_outcome
            && other.details.culprit.is_some()
            && other.rank.priority >= finding.rank.priority
            && (&other.component, &other.details.culprit) == (&finding.component, &finding.details.culprit)
            && (traits.is_some_and(|(theirs, ours)| theirs == ours)
                || suspects(other).is_some_and(|theirs| Some(theirs) == suspects(finding)))
    };
    let all = Folder::all_in(directory)?;
    if all.iter().any(|(folder, _)| folder.name() == finding.id()) {
        return Ok(None);
    }
    Ok(all.into_iter().find(|(_, other)| is_same(other)).map(|(folder, _)| folder))
}
