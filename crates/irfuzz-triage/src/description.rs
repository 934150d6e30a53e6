//! Says which bug a reduced input shows, and how much it matters.

use anyhow::Result;
use irfuzz_ir::{Architecture, DataLayout, Module};
use irfuzz_llvm::Target;

use crate::{
    Cause, Corroboration, Depth, Priority, Rank, Report, Reproducer, Signature, Usage, Verdict,
    cause::blamable_name,
    diagnosis,
    priority::lacking_feature,
    signature::{Topic, TriggerKey},
};

pub struct Description {
    /// The report's signature, with what its cause adds to it.
    pub signature: Signature,
    pub rank: Rank,
    /// The pass at fault, for wrong code.
    pub culprit: Option<String>,
    pub cause: Cause,
}

impl Reproducer {
    /// `drawn` are those of the target's features that irfuzz chose, and not the user.
    pub(crate) fn describe(
        &mut self,
        report: &Report,
        reduced: Option<&Module>,
        corroboration: &Corroboration,
        mut cause: Cause,
        drawn: &[String],
    ) -> Result<Description> {
        let mut signature = report.signature.clone();
        let culprit = corroboration.culprit.as_ref().map(|it| it.pass.clone());
        let rank = reduced.map_or(Ok(Rank::unknown()), |module| self.rank(report, module, drawn))?;
        let key = cause.trigger.as_ref().map(|trigger| trigger.key(cause.specifics));
        signature.subject = key.filter(|key| *key != TriggerKey::default()).map(Topic::Trigger);
        let is_on_stack =
            |name: &str| report.backtrace.iter().any(|frame| blamable_name(frame).as_deref() == Some(name));
        signature.culprit = cause.proven_culprit().filter(|name| !is_on_stack(name)).map(String::from);
        // A backend's own passes have its name in theirs.
        let prefixes = Architecture::class_prefixes_of(&signature.component).iter().copied();
        let owners = Vec::from_iter(prefixes.chain([&signature.component[..]]).map(str::to_lowercase));
        let is_own = |pass: &str| pass.to_lowercase().split(['-', ' ']).any(|word| owners.iter().any(|it| it == word));
        let has_shared_culprit = corroboration.culprit.as_ref().is_some_and(|it| it.is_on_ir && !is_own(&it.pass));
        cause.is_shared = corroboration.is_shared || has_shared_culprit;
        if cause.is_shared {
            signature.component = diagnosis::SHARED.into();
        }
        Ok(Description { signature, rank, culprit, cause })
    }

    fn rank(&mut self, report: &Report, module: &Module, drawn: &[String]) -> Result<Rank> {
        let is_elsewhere = matches!(self.kind.usage, Usage::Source(_));
        let of_place =
            is_elsewhere.then(|| Rank::new(Priority::Low, "it is in LLVM's optimiser, and in no backend".to_owned()));
        let of_types = lacking_feature(module, &self.target, self.oracle.compiler())?
            .map(|(ty, feature)| Rank::new(Priority::Low, format!("Clang rejects `{ty}` without {feature}")));
        let limits = [
            of_place,
            of_types,
            self.rank_of_lone_calls(module, report)?,
            self.rank_of_features(module, report, drawn)?,
        ];
        let laid_out = Module { data_layout: DataLayout::new(&self.backend().data_layout), ..module.clone() };
        let rank = limits.into_iter().flatten().fold(Rank::of(&laid_out, &self.target), Rank::lowered_to);
        let Some(doubt) = diagnosis::doubt_about(&report.signature.symptom) else { return Ok(rank) };
        Ok(match self.needless_feature(module) {
            Some(feature) => {
                rank.lowered_to(Rank::new(Priority::Normal, format!("{doubt}, but it compiles without {feature}")))
            }
            None => rank.doubted(doubt),
        })
    }

    /// A feature, or the CPU, without which the input compiles. What a smaller CPU can do is not unsupported.
    fn needless_feature(&self, module: &Module) -> Option<String> {
        let target = &self.target;
        let added = target.features.iter().filter(|feature| feature.starts_with('+'));
        let fewer = added.map(|feature| (feature.clone(), without(target, std::slice::from_ref(feature))));
        let plainest = (!target.cpu.is_empty())
            .then(|| (format!("-mcpu={}", target.cpu), Target { cpu: String::new(), ..target.clone() }));
        let compiles = |other: &Target| {
            let verdict = self.restart(other).and_then(|mut it| it.check(module.to_string().as_bytes()));
            matches!(verdict, Ok(Verdict::Passes))
        };
        fewer.chain(plainest).find(|(_, other)| compiles(other)).map(|(name, _)| name)
    }

    /// A failure is of low priority if it needs features that were drawn or taken away, and no CPU shows it without
    /// those.
    fn rank_of_features(&mut self, module: &Module, report: &Report, drawn: &[String]) -> Result<Option<Rank>> {
        let mut suspects = self.target.features.clone();
        suspects.retain(|feature| feature.starts_with('-') || drawn.contains(feature));
        if suspects.is_empty() {
            return Ok(None);
        }
        let Ok(mut plain) = self.restart(&without(&self.target, &suspects)) else { return Ok(None) };
        let report = &Report { baseline: None, ..report.clone() };
        let cpus = plain.oracle.compiler().processors()?.cpus;
        for cpu in [None].into_iter().chain(cpus.iter().map(Some)) {
            let mut module = module.clone();
            for function in module.functions.iter_mut().filter(|function| function.is_definition()) {
                cpu.iter().for_each(|cpu| function.attributes.push(format!(r#""target-cpu"="{}""#, cpu.name).as_str()));
            }
            if plain.still_fails(&module, report, Depth::Reducing)? {
                return Ok(None);
            }
        }
        Ok(Some(Rank::new(Priority::Low, format!("it needs {}, and no CPU shows it by itself", suspects.join(",")))))
    }
}

fn without(target: &Target, features: &[String]) -> Target {
    Target { features: target.features.iter().filter(|it| !features.contains(it)).cloned().collect(), ..target.clone() }
}
