//! Fits a runtime to a module: the emulator gets the extensions and the vector length that its functions are for.

use std::{collections::BTreeSet, rc::Rc};

use irfuzz_ir::{Function, Module};

use crate::{
    Result,
    cpu::{Cpu, Emulation, InstructionJudge, VscaleBounds},
    runtime::Runtime,
};

/// For code that needs longer or shorter vector registers than the emulator has.
const MAKESHIFT_VSCALE: u32 = 2;

/// Modules with the same setting can share a program.
#[derive(Clone, PartialEq, Eq)]
pub struct RunSetting {
    pub emulation: Rc<Emulation>,
    pub vscale: u32,
}

impl Runtime {
    pub fn setting(&self) -> RunSetting {
        RunSetting { emulation: Rc::clone(&self.emulation), vscale: self.machine.vscale }
    }

    /// For the processes that are started from now on.
    pub fn apply(&mut self, RunSetting { emulation, vscale }: &RunSetting) {
        self.tools.own_cpu.clone_from(&emulation.option);
        self.emulation = Rc::clone(emulation);
        self.machine.vscale = *vscale;
        self.tools.vscale = *vscale;
    }

    pub fn fit_target(&mut self) -> Result<()> {
        self.vscales = self.vscale_bounds.on(&self.cpus.target).choices();
        if self.vscales.is_empty() {
            self.vscales.push(MAKESHIFT_VSCALE);
        }
        let setting = self.setting_of(&Module::default(), self.vscales[0])?;
        self.apply(&setting);
        Ok(())
    }

    pub fn setting_of(&mut self, module: &Module, vscale: u32) -> Result<RunSetting> {
        let cpus = self.cpus_of(module)?;
        let key: Vec<_> = cpus.iter().map(Rc::as_ptr).collect();
        if !self.emulations.contains_key(&key) {
            let features: BTreeSet<_> = cpus.iter().flat_map(|cpu| &cpu.enabled).cloned().collect();
            let host = &self.helper.backend().host;
            let mut emulation = Emulation::of(&features, self.platform, host, self.tools.emulator.as_ref())?;
            if self.bounds_on(&cpus).choices().is_empty() {
                emulation.conflict = Some("it has no vector registers of the target's length".into());
            } else if self.platform.is_riscv() && !cpus.iter().all(|cpu| cpu.is_exact) {
                let conflict = Some("this LLVM does not tell which extensions the target has".into());
                emulation = Emulation { conflict, ..Emulation::default() };
            }
            self.emulations.insert(key.clone(), emulation.into());
        }
        Ok(RunSetting { emulation: Rc::clone(&self.emulations[&key]), vscale })
    }

    /// The `wanted` one if the module allows it. Otherwise each of the target's stands for one of the module's.
    pub fn vscale_for(&mut self, module: &Module, wanted: u32) -> Result<u32> {
        let cpus = self.cpus_of(module)?;
        let choices = self.bounds_on(&cpus).choices_for(module);
        if choices.is_empty() || choices.contains(&wanted) {
            return Ok(wanted);
        }
        let unused = choices.iter().filter(|it| !self.vscales.contains(it));
        let ruled_out = self.vscales.iter().filter(|it| !choices.contains(it));
        Ok(ruled_out.zip(unused).find(|(own, _)| **own == wanted).map_or(choices[0], |(_, other)| *other))
    }

    fn bounds_on(&self, cpus: &[Rc<Cpu>]) -> VscaleBounds {
        cpus.iter().fold(self.vscale_bounds, |bounds, cpu| bounds.on(cpu))
    }

    pub fn cpu_of(&mut self, function: &Function) -> Result<Rc<Cpu>> {
        self.cpus.of(function, &mut self.helper)
    }

    /// The CPUs of the module's functions, and the target's, for which the driver is compiled.
    pub fn cpus_of(&mut self, module: &Module) -> Result<Vec<Rc<Cpu>>> {
        let mut cpus = vec![Rc::clone(&self.cpus.target)];
        for function in module.definitions() {
            let cpu = self.cpu_of(function)?;
            if !cpus.iter().any(|known| Rc::ptr_eq(known, &cpu)) {
                cpus.push(cpu);
            }
        }
        Ok(cpus)
    }

    pub fn judge(&mut self) -> InstructionJudge<'_> {
        InstructionJudge { platform: self.platform, emulation: &self.emulation, worker: &mut self.helper }
    }
}
