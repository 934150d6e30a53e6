//! Checks the structure, types and dominance of a module. The rules of attributes and intrinsics are LLVM's to check.

use rustc_hash::FxHashSet;

use crate::{BlockId, Cfg, Function, Inst, Module, Op, Operand, Position, Symbol, ValueId, typing};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("in {symbol}: {problem}")]
pub struct Invalid {
    pub symbol: Symbol,
    pub problem: String,
}

pub fn validate(module: &Module) -> Result<(), Invalid> {
    let mut symbols = FxHashSet::default();
    if let Some(twice) = module.symbols().find(|symbol| !symbols.insert(*symbol)) {
        return Err(Invalid { symbol: twice.into(), problem: "the name is defined twice".into() });
    }
    for function in module.definitions() {
        let mut places = vec![None; function.value_count()];
        function.positions().for_each(|(position, id)| places[id.index()] = Some(position));
        let checker = Checker { function, symbols: &symbols, cfg: Cfg::new(function), places };
        checker.function().map_err(|problem| Invalid { symbol: function.name.clone(), problem })?;
    }
    Ok(())
}

struct Checker<'a> {
    function: &'a Function,
    symbols: &'a FxHashSet<&'a str>,
    cfg: Cfg,
    places: Vec<Option<Position>>,
}

fn ensure(holds: bool, problem: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(problem) }
}

impl Checker<'_> {
    fn function(&self) -> Result<(), String> {
        let function = self.function;
        ensure(self.cfg.predecessors(function.layout[0]).is_empty(), "the entry block has a predecessor")?;
        ensure(function.layout.iter().all(|&block| !function[block].insts.is_empty()), "a block is empty")?;
        for (number, (position, id)) in function.positions().enumerate() {
            let checked = self.place(position, id).and_then(|()| self.instruction(position, &function[id]));
            checked.map_err(|problem| format!("instruction {} ({:?}) {problem}", number + 1, function[id].op))?;
        }
        Ok(())
    }

    fn place(&self, position: Position, id: ValueId) -> Result<(), &'static str> {
        let function = self.function;
        let inst = &self.function[id];
        let insts = &function[position.block].insts;
        ensure(self.places[id.index()] == Some(position), "is in two places")?;
        ensure(inst.is_terminator() == (position.index + 1 == insts.len()), "is out of place as to the terminator")?;
        let follows_phis = position.index == 0 || function[insts[position.index - 1]].op == Op::Phi;
        ensure(follows_phis || !(inst.op == Op::Phi || inst.is_pad()), "must be at the top of its block")
    }

    fn instruction(&self, position: Position, inst: &Inst) -> Result<(), &'static str> {
        let function = self.function;
        let types: Vec<_> = inst.operands.iter().map(|operand| function.type_of(operand)).collect();
        ensure(typing::is_well_typed(&inst.op, &types, &inst.ty), "has the wrong types")?;
        ensure(inst.targets.iter().all(|&target| !function[target].insts.is_empty()), "names an empty block")?;
        match inst.op {
            Op::Phi => self.phi(position.block, inst)?,
            Op::Ret => ensure(
                types.first().copied().unwrap_or(&crate::Type::Void) == &function.return_type,
                "returns the wrong type",
            )?,
            Op::Br => ensure(inst.targets.len() == inst.operands.len() + 1, "has the wrong number of targets")?,
            Op::Switch => {
                let cases: FxHashSet<_> = inst.operands[1..].iter().filter_map(Operand::as_constant).collect();
                ensure(cases.len() + 1 == inst.targets.len(), "needs one distinct constant for each case")?;
            }
            Op::ShuffleVector => ensure(inst.operands[2].as_constant().is_some(), "needs a constant mask")?,
            _ => {}
        }
        for (number, operand) in inst.operands.iter().enumerate() {
            let used_at = match inst.op {
                Op::Phi => Position { block: inst.targets[number], index: usize::MAX },
                _ => position,
            };
            self.operand(operand, used_at)?;
        }
        Ok(())
    }

    fn phi(&self, block: BlockId, phi: &Inst) -> Result<(), &'static str> {
        let mut incoming: Vec<_> = phi.targets.iter().copied().zip(&phi.operands).collect();
        incoming.sort_by_key(|(from, _)| *from);
        let mut predecessors = self.cfg.predecessors(block).to_vec();
        predecessors.sort();
        let matches =
            phi.targets.len() == phi.operands.len() && incoming.iter().map(|(from, _)| from).eq(&predecessors);
        ensure(matches, "needs one operand for each edge into its block")?;
        ensure(incoming.is_sorted_by(|a, b| a.0 != b.0 || a.1 == b.1), "has two values for one predecessor")
    }

    fn operand(&self, operand: &Operand, used_at: Position) -> Result<(), &'static str> {
        let id = match operand {
            Operand::Value(id) => *id,
            Operand::Constant(constant) => {
                let known = constant.as_symbol().is_none_or(|symbol| self.symbols.contains(symbol.as_str()));
                return ensure(known, "uses an undefined symbol");
            }
        };
        let Some(defined_at) = self.places[id.index()] else {
            return ensure(self.function.params.iter().any(|param| param.value == id), "uses a removed value");
        };
        let dominates = if defined_at.block == used_at.block {
            defined_at.index < used_at.index
        } else {
            self.cfg.dominators(used_at.block).any(|block| block == defined_at.block)
        };
        ensure(dominates || !self.cfg.is_reachable(used_at.block), "uses a value that does not dominate it")
    }
}
