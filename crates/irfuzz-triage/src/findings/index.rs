//! What a run knows of the findings and the samples in its directory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, mem,
};

use anyhow::Result;

use super::{
    Failure, Finding, Folder, Gate, Provenance, Ruling, Status, Urgency, conclusion::Conclusion, filing::Filed,
    sampler::Sampler,
};
use crate::{BaselineOutcome, Class, KnownCause};

/// The failures that share a [`Sampler`]. The baseline's verdict is part of it, so that an old bug cannot explain a
/// regression away.
pub type Group = (String, Option<BaselineOutcome>);

#[derive(Default)]
pub struct FindingIndex {
    pub has_baseline: bool,
    /// The findings and the samples, by the names of their directories.
    pub records: BTreeMap<String, Tracked>,
    pub samplers: BTreeMap<Group, Sampler>,
    /// The [groups](Finding::group) of the failures that this run met, and that another process took away to file them.
    pub moved: BTreeSet<String>,
    /// The options of the failure whose examination has begun last.
    pub latest_args: Vec<String>,
}

/// A finding or a sample, and what this run knows about it that is not on disk.
pub struct Tracked {
    pub finding: Finding,
    pub group: Group,
    /// The finding's urgency, if it waits for this run to examine it.
    pub urgency: Option<Urgency>,
    pub input_size: u64,
    pub unsaved_count: u64,
    unsaved_backends: BTreeSet<String>,
    /// Whether a front end could have emitted its input, and so its reduced one. It is known only of a new failure.
    pub is_ordinary: bool,
    pub is_sample: bool,
    /// The id of the finding that a sample of this run probably belongs to.
    pub taken_for: Option<String>,
    pub is_inherited: bool,
    pub is_met: bool,
    pub is_being_examined: bool,
}

impl FindingIndex {
    pub fn group_of(&self, finding: &Finding) -> Group {
        (finding.group(), finding.details.baseline_outcome.filter(|_| self.has_baseline))
    }

    /// The entry for a stored finding, which waits for nothing and has not been met.
    pub fn track(&self, folder: &Folder, finding: Finding) -> Tracked {
        Tracked {
            group: self.group_of(&finding),
            finding,
            urgency: None,
            input_size: fs::metadata(folder.input()).map_or(0, |file| file.len()),
            unsaved_count: 0,
            unsaved_backends: BTreeSet::new(),
            is_ordinary: false,
            is_sample: folder.is_sample(),
            taken_for: None,
            is_inherited: false,
            is_met: false,
            is_being_examined: false,
        }
    }

    /// The result is empty if the failure is only to be counted.
    pub fn urgency(&self, Failure { draft, provenance, .. }: &Failure) -> Option<Urgency> {
        let id = draft.id();
        let Some(traits) = &draft.details.traits else {
            return (!self.records.contains_key(&id)).then_some(Urgency::Novel);
        };
        let group = self.group_of(draft);
        let new_sampler = Sampler::default();
        let sampler = self.samplers.get(&group).unwrap_or(&new_sampler);
        let has_room = |urgency: &Urgency| {
            let rivals: Vec<_> =
                self.records.values().filter(|it| it.urgency == Some(*urgency) && it.group == group).collect();
            let has_twin = rivals.iter().any(|it| it.finding.details.traits.as_ref() == Some(traits));
            // A twin that is merely slow says nothing about a hang.
            let is_single = matches!(provenance, Provenance::Seed | Provenance::Unfinished) || !has_twin;
            rivals.len() < urgency.room() && is_single
        };
        let is_waiting = self.records.get(&id).is_some_and(|it| it.urgency.is_some() && it.group == group);
        if draft.class == Class::WrongCode && *provenance != Provenance::Seed && is_waiting {
            return None;
        }
        if draft.class == Class::WrongCode && !sampler.saved_wrong_code.contains(&id) {
            return Some(sampler.urgency_of_wrong_code(traits, *provenance))
                .filter(|it| !it.is_spare() || has_room(it));
        }
        let urgency = sampler.urgency(traits, *provenance);
        // Neither would be saved again later, and no verdict on another input can stand for one that is in doubt.
        let is_unique = *provenance == Provenance::Sweep || group.1 == Some(BaselineOutcome::CannotJudge);
        let fallback = (is_unique && sampler.explaining(traits).is_none()).then_some(Urgency::Swept);
        urgency.into_iter().chain(fallback).find(has_room)
    }

    /// Learns from an examination that is over.
    pub fn settle(&mut self, old: Tracked, Conclusion { filed, traits, was_moved }: Conclusion) {
        if was_moved && old.is_met {
            self.moved.insert(old.finding.group());
        }
        let sampler = self.samplers.entry(old.group.clone()).or_default();
        sampler.count_examination(filed.as_ref().is_some_and(|filed| filed.is_new));
        // A regression that turned out to be none must not explain the next.
        let explains = |filed: &Filed| filed.finding.is_bug() && filed.finding.is_new();
        if let Some(traits) =
            traits.filter(|_| old.group.1 != Some(BaselineOutcome::Passes) || filed.iter().any(explains))
        {
            let id = filed.as_ref().map_or(old.finding.id(), |filed| filed.folder.name());
            let before =
                old.finding.details.traits.map(|original| original.before(&traits)).filter(|it| !it.is_empty());
            [traits].into_iter().chain(before).for_each(|traits| sampler.learn(traits, &id));
        }
        self.demote_explained(&old.group);
        let Some(Filed { folder, finding, absorbed, .. }) = filed else { return };
        let mut tracked = self.track(&folder, finding);
        tracked.is_being_examined = self.records.get(&folder.name()).is_some_and(|it| it.is_being_examined);
        self.samplers.values_mut().for_each(|sampler| sampler.redirect(&absorbed, &folder.name()));
        for earlier in absorbed.iter().chain([&folder.name()]).filter_map(|id| self.records.remove(id)) {
            tracked.is_met |= earlier.is_met;
            tracked.unsaved_count += earlier.unsaved_count;
            tracked.unsaved_backends.extend(earlier.unsaved_backends);
        }
        tracked.is_met |= old.is_met;
        tracked.unsaved_count += old.unsaved_count;
        tracked.unsaved_backends.extend(old.unsaved_backends);
        self.records.insert(folder.name(), tracked);
    }

    /// What is explained may still be another bug, so it only goes to the back of the queue.
    pub fn demote_explained(&mut self, group: &Group) {
        let Some(sampler) = self.samplers.get(group) else { return };
        let is_due =
            |it: &&mut Tracked| it.group == *group && it.urgency.is_some_and(|urgency| urgency > Urgency::Seed);
        for other in self.records.values_mut().filter(is_due) {
            if other.finding.details.traits.as_ref().is_some_and(|traits| sampler.explaining(traits).is_some()) {
                other.urgency = other.urgency.max(Some(Urgency::Explained));
            }
        }
    }

    /// The causes that have been found on the build with this identity.
    pub fn known_causes(&self, build: &str) -> Vec<KnownCause> {
        let mut known = Vec::new();
        for (id, Tracked { finding, group, .. }) in self.records.iter().filter(|(_, it)| it.finding.is_confirmed_bug())
        {
            known.extend(finding.causes().filter(|cause| cause.build == build).map(|cause| KnownCause {
                id: id.clone(),
                cause: cause.clone(),
                priority: finding.rank.priority,
                baseline_outcome: group.1,
            }));
        }
        known
    }

    /// Whether a finding that has been confirmed fails the job.
    pub fn is_decided(&self, gate: &Gate) -> bool {
        let is_confirmed = |it: &Tracked| it.finding.details.status == Status::Confirmed;
        self.records.iter().any(|(id, it)| is_confirmed(it) && it.ruling(id, gate) == Ruling::Fails)
    }
}

impl Tracked {
    pub fn count(&mut self, failure: &Failure) {
        self.is_met = true;
        self.unsaved_count += 1;
        self.unsaved_backends.extend(failure.draft.details.backends.iter().cloned());
    }

    /// A sample holds a job up only if no examined finding explains it. Without a baseline it must be urgent too.
    pub fn ruling(&self, id: &str, gate: &Gate) -> Ruling {
        let is_minor =
            |urgency: Urgency| if gate.has_baseline { urgency >= Urgency::Explained } else { urgency.is_spare() };
        match (self.is_met, self.is_sample) {
            (false, _) => Ruling::Passes,
            (_, false) => gate.rule(id, &self.finding),
            (_, true) if self.urgency.is_some_and(is_minor) => Ruling::Passes,
            (_, true) => gate.rule(id, &self.finding).min(Ruling::Undecided),
        }
    }

    /// Adds to the count on disk. Says whether the finding is still there: another process may have examined and moved
    /// it, and the user may have removed or damaged it.
    pub fn save(&mut self, folder: &Folder) -> Result<bool> {
        let _lock = folder.lock();
        let Ok(Some(saved)) = folder.load() else { return Ok(false) };
        self.finding = Finding { count: saved.count + mem::take(&mut self.unsaved_count), ..saved };
        self.finding.details.backends.append(&mut self.unsaved_backends);
        folder.save(&self.finding).map(|()| true)
    }
}
