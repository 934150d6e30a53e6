//! Moves an examined failure to the directory of its bug.

use std::mem;

use anyhow::{Context, Result};

use super::{
    Finding, Folder, Status,
    folder::{Evidence, REDUCED},
};
use crate::files;

/// Where an examined failure ended up.
pub struct Filed {
    pub folder: Folder,
    pub finding: Finding,
    /// Whether no examined finding had that bug before.
    pub is_new: bool,
    /// The ids of the other findings that have turned out to be that bug, and are gone.
    pub absorbed: Vec<String>,
}

/// If the bug has a finding already, the better input becomes its main one, and the other is kept beside it.
pub fn file(old: &Folder, mut finding: Finding, evidence: &Evidence) -> Result<Filed> {
    let _lock = old.lock();
    let folder = home(old, &finding)?;
    let is_moved = folder.0 != old.0;
    let there = folder.load_or_set_aside()?;
    let is_new = there
        .as_ref()
        .is_none_or(|there| there.details.status != Status::Confirmed || !there.is_new() && finding.is_new());
    let mut others = Vec::from_iter(if is_moved { old.load()? } else { None });
    others.iter().try_for_each(|it| old.keep_inputs_of_earlier_release(it))?;
    there.iter().try_for_each(|it| folder.keep_inputs_of_earlier_release(it))?;

    match there {
        Some(there) if there.precedence() >= finding.precedence() => {
            evidence.reduced.iter().try_for_each(|text| folder.add_alternative(&there, &finding, text))?;
            others.push(mem::replace(&mut finding, there));
        }
        Some(there) => {
            let displaced = folder.read(REDUCED)?;
            if is_moved {
                folder.keep_as_sample(&folder, &there, Some(evidence.input))?;
            }
            folder.replace(&finding, evidence)?;
            displaced.iter().try_for_each(|text| folder.add_alternative(&finding, &there, text))?;
            others.push(there);
        }
        None => folder.replace(&finding, evidence)?,
    }
    move_in(old, folder, finding, others, is_new).and_then(absorb_same).and_then(name_for_class)
}

/// Counts a failure for the finding with this id, which explains it. Gives `None` if that finding is gone.
pub fn file_under(old: &Folder, id: &str, failure: Finding, reduced: Option<&str>) -> Result<Option<Filed>> {
    let _lock = old.lock();
    let folder = Folder(old.0.with_file_name(id));
    let Ok(Some(finding)) = folder.load() else { return Ok(None) };
    reduced.iter().try_for_each(|text| folder.add_alternative(&finding, &failure, text))?;
    let others = Vec::from_iter(if folder.0 == old.0 { None } else { old.load()? });
    others.iter().try_for_each(|it| old.keep_inputs_of_earlier_release(it))?;
    move_in(old, folder, finding, others, false).map(Some)
}

/// Saves the finding with all that the other records of it add, and removes the directory that the failure came from.
fn move_in(old: &Folder, folder: Folder, mut finding: Finding, others: Vec<Finding>, is_new: bool) -> Result<Filed> {
    // The hit of a displaced input, or of a sample of format 1, has been counted for another finding.
    finding.count = others.iter().chain([&finding]).map(|it| it.count).sum::<u64>().max(1);
    others.into_iter().for_each(|other| finding.absorb(other));
    if folder.0 != old.0 {
        folder.copy_other_files(old)?;
    }
    folder.write_report(&finding)?;
    folder.save(&finding)?;
    if folder.0 != old.0 {
        files::remove_directory(&old.0)?;
    }
    Ok(Filed { folder, finding, is_new, absorbed: Vec::new() })
}

/// A new cause can show that two earlier findings are one bug.
fn absorb_same(mut filed: Filed) -> Result<Filed> {
    for (other, theirs) in siblings(&filed.folder)? {
        // One without a cause may be under examination.
        if other.0 != filed.folder.0 && !theirs.lacks_cause() && theirs.has_cause_of(&filed.finding) {
            let count = filed.finding.count + theirs.count;
            filed.finding = filed.folder.take_in(&other, theirs, count)?;
            filed.finding.details.other_ids.insert(other.name());
            filed.folder.write_report(&filed.finding)?;
            filed.folder.save(&filed.finding)?;
            files::remove_directory(&other.0)?;
            filed.absorbed.push(other.name());
        }
    }
    Ok(filed)
}

/// An id starts with the class, which is that of the main input.
fn name_for_class(mut filed: Filed) -> Result<Filed> {
    let (old, new) = (filed.folder.name(), Folder(filed.folder.0.with_file_name(filed.finding.id())));
    if !old.starts_with(&filed.finding.class.to_string()) && !new.0.exists() {
        filed.finding.details.other_ids.insert(old.clone());
        filed.folder.save(&filed.finding)?;
        fs_err::rename(&filed.folder.0, &new.0)?;
        filed.folder = new;
        filed.absorbed.push(old);
    }
    Ok(filed)
}

fn siblings(folder: &Folder) -> Result<Vec<(Folder, Finding)>> {
    Folder::all_in(folder.0.parent().context("a finding has a directory around it")?)
}

/// The directory of the finding with the same cause, or else the one that its id names. A finding that has been confirmed
/// keeps its directory when its signature changes.
fn home(old: &Folder, finding: &Finding) -> Result<Folder> {
    let named = Folder(old.0.with_file_name(finding.id()));
    let all = siblings(old)?;
    let is_named = |(folder, other): &&(Folder, Finding)| folder.0 == named.0 && other.is_confirmed_bug();
    let is_own = |(folder, other): &&(Folder, Finding)| folder.0 == old.0 && other.is_confirmed_bug();
    let same = all.iter().find(|(_, other)| other.has_cause_of(finding));
    Ok(all
        .iter()
        .find(is_named)
        .or(same)
        .or(all.iter().find(is_own))
        .map_or(named.clone(), |(folder, _)| folder.clone()))
}
