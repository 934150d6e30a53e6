//! The editor stands at one place in one function, and inserts instructions there.

mod build;
mod calls;
mod memory;
mod operands;
mod sinks;

use std::mem;

use irfuzz_ir::{BlockId, Cfg, Function, Inst, Module, Op, Operand, Position, Type, ValueId};

use crate::{Choice, TargetCapabilities, random::Random, restrictions, tables::conventions};

pub struct Editor<'a> {
    pub capabilities: &'a TargetCapabilities,
    pub random: Random<'a>,
    /// Holds a stand-in for the function while that is being edited.
    pub module: Module,
    /// Another module to take code from.
    pub donor: Option<&'a Module>,
    pub function: Function,
    pub at: Position,
    /// The usable values that dominate `at`, the nearest last.
    pub visible: Vec<ValueId>,
    /// Where in the module the function belongs.
    number: usize,
    /// New values, which get a use if the strategy gives them none.
    fresh: Vec<ValueId>,
    /// Values that lost a use, which go if that was their last.
    released: Vec<ValueId>,
    /// Loads from stack slots that nothing has written yet, and the number of the function that each is in.
    placeholders: Vec<(usize, ValueId)>,
}

impl<'a> Editor<'a> {
    /// Starts at the end of the entry block of a function that is editable.
    pub fn new(
        mut module: Module,
        number: usize,
        capabilities: &'a TargetCapabilities,
        random: Random<'a>,
        donor: Option<&'a Module>,
    ) -> Self {
        let function = take_function(&mut module, number);
        let at = function.end_of(function.layout[0]);
        let (visible, fresh, released, placeholders) = Default::default();
        Self { capabilities, random, module, donor, function, at, visible, number, fresh, released, placeholders }
    }

    /// Fills the placeholders, and gives the module back with the choices that were made.
    pub fn finish(mut self) -> (Module, Vec<Choice>) {
        while let Some((number, load)) = self.placeholders.pop() {
            self.switch_to(number);
            self.fill_placeholder(load);
            self.settle();
        }
        self.module.functions[self.number] = self.function;
        (self.module, self.random.choices)
    }

    /// Every function of the module, with its number.
    pub fn functions(&self) -> impl Iterator<Item = (usize, &Function)> {
        let all = self.module.functions.iter().enumerate();
        all.map(|(number, function)| (number, if number == self.number { &self.function } else { function }))
    }

    /// Goes to a random place in another function, or in this one.
    pub fn switch_to(&mut self, number: usize) {
        self.settle();
        if number != self.number {
            let next = take_function(&mut self.module, number);
            self.module.functions[self.number] = mem::replace(&mut self.function, next);
            self.number = number;
        }
        let cfg = Cfg::new(&self.function);
        let reachable = self.function.layout.iter().filter(|&&block| cfg.is_reachable(block));
        let places = reachable.filter_map(|&block| Some((block, restrictions::free_range(&self.function, block)?)));
        let (block, range) = self.random.pick(places).expect("the entry block has a place");
        // Most values are visible from the end.
        let index = if self.random.percent(35) { range.end } else { range.start + self.random.below(range.len() + 1) };
        self.look_from(Position { block, index }, &cfg);
    }

    pub fn move_to(&mut self, at: Position) {
        self.look_from(at, &Cfg::new(&self.function));
    }

    fn look_from(&mut self, at: Position, cfg: &Cfg) {
        let function = &self.function;
        let dominators: Vec<_> = cfg.dominators(at.block).collect();
        let above = dominators.iter().rev().flat_map(|&block| &function[block].insts);
        let params = function.params.iter().map(|param| &param.value);
        let all = params.chain(above).chain(&function[at.block].insts[..at.index]).copied();
        self.visible = all.filter(|&id| restrictions::is_usable(function, id)).collect();
        self.at = at;
    }

    /// Goes to the first place after a value's definition where code can be inserted.
    pub fn move_after(&mut self, id: ValueId) -> Option<()> {
        let Position { block, index } = self.function.position_of(id)?;
        let range = restrictions::free_range(&self.function, block).filter(|range| index < range.end)?;
        self.move_to(Position { block, index: range.start.max(index + 1) });
        Some(())
    }

    /// Goes to the last place in a block where code can be inserted.
    pub fn move_to_end(&mut self, block: BlockId) -> Option<()> {
        let index = restrictions::free_range(&self.function, block)?.end;
        self.move_to(Position { block, index });
        Some(())
    }

    /// Goes to a random later place that this one dominates, so every visible value stays visible.
    pub fn move_further(&mut self) {
        let cfg = Cfg::new(&self.function);
        let here = self.at;
        let dominated = cfg.dominated_by(here.block);
        let blocks = self.function.layout.iter().filter(|block| dominated[block.index()]);
        let places = blocks.filter_map(|&block| Some((block, restrictions::free_range(&self.function, block)?)));
        let Some((block, range)) = self.random.pick(places) else { return };
        let start = if block == here.block { here.index } else { range.start };
        let index = if self.random.flip() { range.end } else { start + self.random.below(range.end - start + 1) };
        self.look_from(Position { block, index }, &cfg);
    }

    /// Goes to just before a random reachable instruction that passes the test and may be changed.
    pub fn visit(&mut self, test: impl Fn(&Function, ValueId) -> bool) -> Option<ValueId> {
        let function = &self.function;
        let cfg = Cfg::new(&self.function);
        let reachable = function.layout.iter().filter(|&&block| cfg.is_reachable(block));
        let places = reachable.filter_map(|&block| {
            Some(restrictions::free_range(function, block)?)
                .map(move |range| (range.start..=range.end).map(move |index| Position { block, index }))
        });
        let candidates = places.flatten().map(|at| (at, function[at.block].insts[at.index]));
        let (at, id) = self
            .random
            .pick(candidates.filter(|&(at, id)| !restrictions::is_frozen(function, at) && test(function, id)))?;
        self.look_from(at, &cfg);
        Some(id)
    }

    /// Inserts an instruction, and moves past it.
    pub fn emit(&mut self, inst: Inst) -> ValueId {
        let id = self.function.insert(self.at, inst);
        self.at.index += 1;
        self.adopt(id);
        id
    }

    /// Takes on a new value that dominates the editor's place.
    pub fn adopt(&mut self, id: ValueId) {
        if restrictions::is_usable(&self.function, id) {
            self.visible.push(id);
            self.fresh.push(id);
        }
    }

    /// Splits the block here. Both halves stay connected, and the editor stays at the end of the first.
    pub fn split(&mut self) -> BlockId {
        let tail = self.function.split_block(self.at);
        self.function.append(self.at.block, Inst::jump(tail));
        tail
    }

    /// A new block that does nothing but jump to `next`.
    pub fn block_before(&mut self, next: BlockId) -> BlockId {
        let block = self.function.add_block(Some(next));
        self.function.append(block, Inst::jump(next));
        block
    }

    /// Leaves for `exit` if the condition holds, and goes on in a new block. `exit` must have no PHIs, and every value
    /// that it uses must dominate this place.
    pub fn leave_if(&mut self, condition: Operand, exit: BlockId) {
        let rest = self.split();
        self.terminate(Inst::terminator(Op::Br, vec![condition], vec![exit, rest]));
        self.move_to(Position { block: rest, index: 0 });
    }

    /// Replaces the terminator of the editor's block. No block that gains or loses an edge may have PHIs.
    pub fn terminate(&mut self, terminator: Inst) -> ValueId {
        let last = *self.function[self.at.block].insts.last().expect("every block has a terminator");
        self.function[last] = terminator;
        last
    }

    pub fn type_of(&self, operand: &Operand) -> Type {
        self.function.type_of(operand).clone()
    }

    /// Whether the function's signature may change: no one calls it, and nothing in it depends on its signature.
    pub fn signature_is_open(&self) -> bool {
        let function = &self.function;
        let mut used = false;
        let mut check = |name: &str| used |= name == function.name.as_str();
        self.module.visit_uses(&mut check);
        function.visit_uses(&mut check);
        let has_rules = |attributes: &irfuzz_ir::Attributes| attributes.has_any(restrictions::BINDING_ATTRIBUTES);
        !used
            && conventions::of(function).is_some()
            && !function.params.iter().any(|param| has_rules(&param.attributes))
            && !function.attributes.has_any(&["allocsize", "allockind"])
            && !restrictions::is_handler(function)
            && !function.insts().any(restrictions::is_final_call)
    }
}

fn take_function(module: &mut Module, number: usize) -> Function {
    let slot = &mut module.functions[number];
    mem::replace(slot, Function::new(slot.name.clone(), Type::Void, slot.address_space))
}
