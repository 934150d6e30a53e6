//! Compiles the wrappers, as unlike the code under test as each intrinsic allows, and remembers what cannot be had.

use std::rc::Rc;

use irfuzz_ir::{Function, Inst, Module, Symbol, interpret::Machine};
use irfuzz_llvm::{Emit, Outcome, Worker};
use rustc_hash::FxHashMap;

use super::{
    encoding::is_encodable,
    wrapper::{CallSite, IntrinsicUsage, Wrapper, WrapperKey},
};
use crate::{Result, compilers::compile, runtime::Runtime};

/// When there are this many wrappers, all are forgotten.
const MOST_WRAPPERS: usize = 20_000;
/// These have more predicates with AVX. A plainer CPU takes those too, but ignores their upper bits.
const WIDENED_BY_LATER_CPUS: [&str; 2] = ["llvm.x86.sse.cmp.", "llvm.x86.sse2.cmp."];

#[derive(Default)]
pub struct WrapperCatalogue {
    /// Holds the reason if the intrinsic is left out.
    usages: FxHashMap<Symbol, Result<IntrinsicUsage, &'static str>>,
    /// The wrapper for each call, or `None` for one that does not compile.
    wrappers: FxHashMap<WrapperKey, Option<Rc<Wrapper>>>,
    /// How many of the platform's plain CPUs lack each family of intrinsics, such as `llvm.x86.avx512`.
    lacking_cpus: FxHashMap<String, usize>,
    made: usize,
}

impl WrapperCatalogue {
    pub fn leave_out(&mut self, intrinsic: &Symbol, reason: &'static str) {
        self.usages.insert(intrinsic.clone(), Err(reason));
    }

    pub fn reason_to_leave_out(&self, intrinsic: &Symbol) -> Option<&'static str> {
        self.usages.get(intrinsic)?.as_ref().err().copied()
    }

    pub fn trim(&mut self) {
        if self.wrappers.len() > MOST_WRAPPERS {
            self.wrappers.clear();
        }
    }

    pub fn find(&self, caller: &Function, inst: &Inst, machine: &Machine) -> Option<Rc<Wrapper>> {
        let usage = self.usages.get(inst.callee()?)?.as_ref().ok()?;
        self.wrappers.get(&usage.key(caller, inst, machine))?.clone()
    }

    /// The wrapper for a call, which is compiled if it is new.
    pub fn add(&mut self, site: CallSite, runtime: &mut Runtime, worker: &mut Worker) -> Result<Option<Rc<Wrapper>>> {
        if !self.usages.contains_key(site.intrinsic()) {
            self.usages.insert(site.intrinsic().clone(), learn_usage(site, runtime)?);
        }
        let Some(usage) = self.usage_at(site) else { return Ok(None) };
        let key = usage.key(site.caller, site.inst, &runtime.machine);
        if let Some(known) = self.wrappers.get(&key) {
            return Ok(known.clone());
        }
        let wrapper = self.compile(site, &usage, runtime, worker)?.map(Rc::new);
        if wrapper.is_none() && self.probe(site, runtime)? {
            return self.add(site, runtime, worker);
        }
        self.wrappers.insert(key, wrapper.clone());
        Ok(wrapper)
    }

    /// Finds out whether the call and its wrapper are valid uses of the intrinsic. That takes several compilations, so
    /// it waits until there is a disagreement. Says whether the wrapper was unfit.
    pub fn verify(&mut self, site: CallSite, runtime: &mut Runtime, worker: &mut Worker) -> Result<bool> {
        let needs_constants = self.probe(site, runtime)?;
        let Some(usage) = self.usage_at(site).filter(|it| it.immediates.contains(&true)) else {
            return Ok(needs_constants);
        };
        let (module, _) = site.wrap("wrapper".into(), &usage, &[], &runtime.machine);
        if is_encodable(Module { data_layout: runtime.machine.layout.clone(), ..module }, worker)? {
            return Ok(needs_constants);
        }
        let replaced = self.wrappers.insert(usage.key(site.caller, site.inst, &runtime.machine), None);
        Ok(needs_constants || replaced.flatten().is_some())
    }

    /// How a call's intrinsic is used, unless it is left out or the call lacks a constant that it needs.
    fn usage_at(&self, site: CallSite) -> Option<IntrinsicUsage> {
        self.usages.get(site.intrinsic())?.clone().ok().filter(|usage| usage.suits(site.inst))
    }

    /// Tries, once, which of an intrinsic's integers must be constants. Says whether more must than LLVM had said.
    fn probe(&mut self, site: CallSite, runtime: &mut Runtime) -> Result<bool> {
        let Some(Ok(usage @ IntrinsicUsage { is_probed: false, .. })) = self.usages.get_mut(site.intrinsic()) else {
            return Ok(false);
        };
        usage.is_probed = true;
        let declared = usage.immediates.clone();
        for (place, (is_immediate, ty)) in usage.immediates.iter_mut().zip(site.argument_types()).enumerate() {
            // Another constant may be needed too. It may also make this operand dead, as a clear mask does.
            *is_immediate = *is_immediate
                || ty.is_int()
                    && !takes_value(site, place, site.constant_integers(), runtime)?
                    && !takes_value(site, place, declared.clone(), runtime)?;
        }
        Ok(usage.immediates != declared)
    }

    fn compile(
        &mut self,
        site: CallSite,
        usage: &IntrinsicUsage,
        runtime: &mut Runtime,
        worker: &mut Worker,
    ) -> Result<Option<Wrapper>> {
        self.made += 1;
        let name = Symbol::from(format!("wrapper{}", self.made).as_str());
        let intrinsic = site.intrinsic().as_str();
        let wider = WIDENED_BY_LATER_CPUS.into_iter().find(|start| intrinsic.starts_with(start));
        let family = wider.map_or_else(|| intrinsic.split('.').take(3).collect::<Vec<_>>().join("."), String::from);
        let plain_cpus = runtime.platform.plain_cpus;
        let lacking = self.lacking_cpus.entry(family).or_insert(if wider.is_some() { plain_cpus.len() } else { 0 });
        let cpus = plain_cpus.iter().copied().chain([&[][..]]);
        for (number, cpu) in cpus.enumerate().skip(*lacking) {
            let (module, wrapper) = site.wrap(name.clone(), usage, cpu, &runtime.machine);
            let module = Module { data_layout: runtime.machine.layout.clone(), ..module };
            if let Ok(object) = compile(worker, module, Emit::Object)? {
                *lacking = number;
                return Ok(Some(Wrapper { object, ..wrapper }));
            }
        }
        Ok(None)
    }
}

fn learn_usage(site: CallSite, runtime: &mut Runtime) -> Result<Result<IntrinsicUsage, &'static str>> {
    if !site.has_plain_types() || site.has_pointer() && runtime.window.is_none() {
        return Ok(Err("takes or gives what is not a number"));
    }
    // LLVM's reader gives a declaration its attributes.
    let text = Module { syntax: runtime.helper.backend().syntax, ..site.declaration() }.to_string();
    let read = if let Outcome::Done(text) = runtime.helper.upgrade(text.as_bytes())? {
        irfuzz_ir::parse(&text).ok()
    } else {
        None
    };
    let Some(declared) = read.as_ref().and_then(|module| module.function(site.intrinsic())) else {
        return Ok(Err("this LLVM does not have"));
    };
    let memory = declared.attributes.iter().find(|it| it.name() == "memory").map_or("any", |it| it.argument());
    let is_through_pointer =
        matches!(memory, "read" | "write") || memory.starts_with("argmem") && !memory.contains(',');
    // Whatever LLVM says, one with no input may read a clock or a status that is the same in two runs.
    let only_writes = memory.trim_start_matches("argmem: ") == "write";
    let has_input = declared.param_types().any(|ty| !(ty.is_pointer() && only_writes));
    if !has_input || !(memory == "none" || is_through_pointer && site.has_pointer()) {
        return Ok(Err("has hidden state or side effects"));
    }
    let immediates = declared.params.iter().map(|param| param.attributes.has("immarg")).collect();
    Ok(Ok(IntrinsicUsage { immediates, is_probed: false }))
}

/// Without assertions, LLVM may take a value for a constant with any bits. The code then does not compute that value.
fn takes_value(site: CallSite, place: usize, kept: Vec<bool>, runtime: &mut Runtime) -> Result<bool> {
    let mut lengths = Vec::new();
    for probe in site.probes(place, kept, &runtime.machine) {
        let Ok(assembly) = runtime.build(probe, Emit::Assembly)? else { return Ok(false) };
        lengths.push(assembly.iter().filter(|&&byte| byte == b'\n').count());
    }
    Ok(lengths[0] != lengths[1])
}
