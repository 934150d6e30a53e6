//! Functions, their blocks, and the edits that keep them consistent.

use std::ops::{Index, IndexMut};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    AddressSpace, Attribute, Attributes, BlockId, Call, Constant, Inst, Literal, Op, Operand, Symbol, Text, Type,
    ValueId,
};

/// Starts the label of a block whose address is taken. It cannot clash with the names that the printer makes up.
pub(crate) const ADDRESSED: &str = "addressed.";

const CLAUSE_ORDER: [&str; 9] =
    ["section", "partition", "comdat", "align", "prefalign", "gc", "prefix", "prologue", "personality"];

/// The place just before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub block: BlockId,
    pub index: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<ValueId>,
    /// Set only if a `blockaddress` names the block.
    pub label: Option<Text>,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub value: ValueId,
    pub attributes: Attributes,
}

/// A definition, or a declaration if it has no blocks.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: Symbol,
    /// Linkage, visibility and the like.
    pub linkage: Attributes,
    pub convention: Option<Attribute>,
    pub return_type: Type,
    pub return_attributes: Attributes,
    pub params: Vec<Param>,
    pub variadic: bool,
    pub unnamed_address: Option<Attribute>,
    pub address_space: AddressSpace,
    pub attributes: Attributes,
    /// `section`, `comdat`, `align`, `gc`, `personality` and the like, in LLVM's order.
    pub clauses: Attributes,
    pub metadata: Attributes,
    /// The blocks as they are printed, the entry first.
    pub layout: Vec<BlockId>,
    /// Removed values and blocks keep their places, so that identifiers stay valid.
    values: Vec<Inst>,
    blocks: Vec<Block>,
}

impl Function {
    pub fn new(name: Symbol, return_type: Type, address_space: AddressSpace) -> Self {
        Self {
            name,
            linkage: Attributes::default(),
            convention: None,
            return_type,
            return_attributes: Attributes::default(),
            params: Vec::new(),
            variadic: false,
            unnamed_address: None,
            address_space,
            attributes: Attributes::default(),
            clauses: Attributes::default(),
            metadata: Attributes::default(),
            layout: Vec::new(),
            values: Vec::new(),
            blocks: Vec::new(),
        }
    }

    pub fn is_definition(&self) -> bool {
        !self.layout.is_empty()
    }

    /// What another module needs in order to call this function.
    pub fn declaration(&self) -> Self {
        let mut declaration = Self {
            linkage: self.linkage.clone(),
            convention: self.convention.clone(),
            return_attributes: self.return_attributes.clone(),
            variadic: self.variadic,
            attributes: self.attributes.clone(),
            ..Self::new(self.name.clone(), self.return_type.clone(), self.address_space)
        };
        declaration.linkage.retain(crate::attribute::suits_declaration);
        for param in &self.params {
            declaration.add_param(self[param.value].ty.clone(), param.attributes.clone());
        }
        declaration
    }

    /// Puts a clause in its place among the others, unless there is one of its kind.
    pub fn add_clause(&mut self, clause: Attribute) {
        if !self.clauses.has(clause.name()) {
            let mut clauses: Vec<_> = self.clauses.iter().cloned().chain([clause]).collect();
            clauses.sort_by_key(|clause| CLAUSE_ORDER.iter().position(|name| *name == clause.name()));
            self.clauses = clauses.into_iter().collect();
        }
    }

    pub fn address(&self) -> Constant {
        Constant::address(&self.name, self.address_space)
    }

    /// The address of a block other than the entry.
    pub fn block_address(&mut self, block: BlockId) -> Constant {
        let mut labels = (0..).map(|number| Text::from(format!("{ADDRESSED}{number}")));
        let free = labels.find(|label| self.blocks.iter().all(|it| it.label.as_ref() != Some(label)));
        let label = self[block].label.take().or(free).expect("there is no end of labels");
        let text =
            format!("blockaddress(@{}, %{})", self.name.as_str(), self.blocks[block.index()].label.insert(label));
        Constant::new(Type::pointer(self.address_space), Literal::Other(text.into()))
    }

    pub fn param_types(&self) -> impl Iterator<Item = &Type> {
        self.params.iter().map(|param| &self[param.value].ty)
    }

    pub fn type_of<'a>(&'a self, operand: &'a Operand) -> &'a Type {
        match operand {
            Operand::Value(id) => &self[*id].ty,
            Operand::Constant(constant) => constant.ty(),
        }
    }

    /// The types of its result, its parameters, its instructions and their operands, with repeats.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        let of_insts = self.insts().flat_map(|inst| inst.operands.iter().map(|it| self.type_of(it)).chain([&inst.ty]));
        [&self.return_type].into_iter().chain(self.param_types()).chain(of_insts)
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// How many instructions there are.
    pub fn size(&self) -> usize {
        self.layout.iter().map(|&block| self[block].insts.len()).sum()
    }

    /// Every instruction and its place, in layout order.
    pub fn positions(&self) -> impl Iterator<Item = (Position, ValueId)> {
        self.layout.iter().flat_map(|&block| {
            self[block].insts.iter().enumerate().map(move |(index, &id)| (Position { block, index }, id))
        })
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.positions().map(|(_, id)| &self[id])
    }

    pub fn position_of(&self, value: ValueId) -> Option<Position> {
        self.positions().find(|(_, id)| *id == value).map(|(position, _)| position)
    }

    /// How many operands refer to each value.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        self.insts().flat_map(Inst::values_used).for_each(|id| counts[id.index()] += 1);
        counts
    }

    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self[block]
            .insts
            .last()
            .map(|&id| &self[id])
            .filter(|last| last.is_terminator())
            .map_or(&[], |last| &last.targets)
    }

    /// The place before a block's terminator.
    pub fn end_of(&self, block: BlockId) -> Position {
        Position { block, index: self[block].insts.len() - 1 }
    }

    pub fn add_param(&mut self, ty: Type, attributes: Attributes) -> ValueId {
        let value = self.create(Inst::new(Op::Parameter, ty, Vec::new()));
        self.params.push(Param { value, attributes });
        value
    }

    /// Makes a value that is in no block yet.
    pub fn create(&mut self, inst: Inst) -> ValueId {
        self.values.push(inst);
        ValueId(self.values.len() as u32 - 1)
    }

    /// Makes an empty block that is not in the layout yet.
    pub(crate) fn create_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId::from_index(self.blocks.len() - 1)
    }

    /// Adds an empty block before another one, or at the end.
    pub fn add_block(&mut self, before: Option<BlockId>) -> BlockId {
        let block = self.create_block();
        let place = self.layout.iter().position(|&other| Some(other) == before);
        self.layout.insert(place.unwrap_or(self.layout.len()), block);
        block
    }

    pub fn insert(&mut self, at: Position, inst: Inst) -> ValueId {
        let id = self.create(inst);
        self[at.block].insts.insert(at.index, id);
        id
    }

    pub fn append(&mut self, block: BlockId, inst: Inst) -> ValueId {
        self.insert(Position { block, index: self[block].insts.len() }, inst)
    }

    /// Takes an instruction out of its block. Its uses are the caller's concern.
    pub fn remove(&mut self, at: Position) -> ValueId {
        self[at.block].insts.remove(at.index)
    }

    pub fn replace_uses(&mut self, old: ValueId, new: &Operand) {
        let operands = self.values.iter_mut().flat_map(|inst| &mut inst.operands);
        operands.filter(|operand| operand.as_value() == Some(old)).for_each(|operand| *operand = new.clone());
    }

    /// Like `remove`, for many instructions in one pass.
    pub fn remove_all(&mut self, unwanted: &FxHashSet<ValueId>) {
        self.blocks.iter_mut().for_each(|block| block.insts.retain(|id| !unwanted.contains(id)));
    }

    /// Like `replace_uses`, for many values in one pass. A value may be replaced by one that is replaced too, but not in a
    /// cycle.
    pub fn replace_all_uses(&mut self, replacements: &FxHashMap<ValueId, Operand>) {
        for operand in self.values.iter_mut().flat_map(|inst| &mut inst.operands) {
            while let Some(new) = operand.as_value().and_then(|id| replacements.get(&id)) {
                *operand = new.clone();
            }
        }
    }

    /// Moves everything from `at` on into a new block, and leaves the old one without a terminator.
    pub fn split_block(&mut self, at: Position) -> BlockId {
        let next = self.layout.iter().skip_while(|&&block| block != at.block).nth(1).copied();
        let tail = self.add_block(next);
        self[tail].insts = self[at.block].insts.split_off(at.index);
        for successor in self.successors(tail).to_vec() {
            for phi in self.phis(successor) {
                self[phi].targets.iter_mut().filter(|from| **from == at.block).for_each(|from| *from = tail);
            }
        }
        tail
    }

    pub fn phis(&self, block: BlockId) -> Vec<ValueId> {
        self[block].insts.iter().copied().take_while(|&id| self[id].op == Op::Phi).collect()
    }
}

macro_rules! index_by {
    ($id:ty, $field:ident, $output:ty) => {
        impl Index<$id> for Function {
            type Output = $output;

            fn index(&self, id: $id) -> &$output {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Function {
            fn index_mut(&mut self, id: $id) -> &mut $output {
                &mut self.$field[id.index()]
            }
        }
    };
}

index_by!(ValueId, values, Inst);
index_by!(BlockId, blocks, Block);

impl Inst {
    /// A call that agrees with the callee on its convention and on the attributes of its result and parameters.
    pub fn call_of(callee: &Function, arguments: Vec<Operand>) -> Inst {
        let mut attributes: Vec<_> = callee.params.iter().map(|param| param.attributes.clone()).collect();
        attributes.iter_mut().for_each(|attributes| attributes.remove(&["immarg"]));
        attributes.resize(arguments.len(), Attributes::default());
        let call = Call {
            convention: callee.convention.clone(),
            return_attributes: callee.return_attributes.clone(),
            arguments: attributes,
            fixed_arguments: callee.variadic.then_some(callee.params.len()),
            ..Call::default()
        };
        let operands = [callee.address().into()].into_iter().chain(arguments).collect();
        Inst::new(Op::Call(Box::new(call)), callee.return_type.clone(), operands)
    }
}
