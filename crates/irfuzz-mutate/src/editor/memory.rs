//! Loads, stores, and the addresses that they use.

use irfuzz_ir::{
    Access, AddressSpace, Attribute, CastOp, Constant, Flags, Global, Inst, Op, Operand, Position, Scalar, Type,
    ValueId,
};

use super::Editor;
use crate::{feature::Feature, restrictions};

const THREAD_MODELS: [&str; 4] =
    ["thread_local", "thread_local(localdynamic)", "thread_local(initialexec)", "thread_local(localexec)"];

impl Editor<'_> {
    pub fn load(&mut self, ty: &Type) -> ValueId {
        let read_only = self.random.pick(self.capabilities.read_only_spaces()).filter(|_| self.random.percent(20));
        let address = match read_only.and_then(|space| self.parameter(&Type::pointer(space))) {
            Some(base) if self.random.flip() => self.displace(base.into(), ty),
            Some(base) => base.into(),
            None => self.address(ty),
        };
        self.load_from(ty, address)
    }

    pub fn load_from(&mut self, ty: &Type, address: Operand) -> ValueId {
        self.access(Op::Load, ty.clone(), vec![address])
    }

    pub fn store(&mut self, value: Operand) {
        let address = self.address(&self.type_of(&value));
        self.store_to(value, address);
    }

    pub fn store_to(&mut self, value: Operand, address: Operand) -> ValueId {
        self.access(Op::Store, Type::Void, vec![value, address])
    }

    /// A load that LLVM can neither move nor merge with another.
    pub fn load_volatile(&mut self, ty: &Type, address: Operand) -> ValueId {
        self.emit(Inst { flags: Flags::VOLATILE, ..Inst::new(Op::Load(Access::default()), ty.clone(), vec![address]) })
    }

    pub fn store_volatile(&mut self, value: Operand, address: Operand) -> ValueId {
        let store = Inst::new(Op::Store(Access::default()), Type::Void, vec![value, address]);
        self.emit(Inst { flags: Flags::VOLATILE, ..store })
    }

    /// The address of an array's element.
    pub fn element(&mut self, array: &Operand, ty: &Type, index: impl Into<Operand>) -> Operand {
        let address = Inst::new(Op::GetElementPtr(ty.clone()), self.type_of(array), vec![array.clone(), index.into()]);
        self.emit_with_flags(address)
    }

    fn access(&mut self, op: fn(Access) -> Op, ty: Type, operands: Vec<Operand>) -> ValueId {
        let id = self.emit(Inst::new(op(Access::default()), ty, operands));
        if self.random.percent(25) {
            self.vary_access(id);
        }
        id
    }

    /// Changes the alignment of a load or store, or whether it is volatile or non-temporal.
    pub fn vary_access(&mut self, id: ValueId) -> Option<()> {
        let inst = &mut self.function[id];
        let (Op::Load(access) | Op::Store(access)) = &mut inst.op else { return None };
        if !self.capabilities.is_full() {
            return None;
        }
        match self.random.below(5) {
            0..=2 if access.ordering.is_none() => access.align = Some(self.random.one_of([1, 1, 2, 4, 8, 16, 64])),
            3 if !inst.metadata.has("!nontemporal") => inst.metadata.push(self.module.non_temporal()),
            _ => inst.flags.toggle(Flags::VOLATILE),
        }
        Some(())
    }

    /// Somewhere to load or store a value of this type.
    pub fn address(&mut self, ty: &Type) -> Operand {
        let base = self.base_address(ty);
        if self.random.percent(30) { self.displace(base, ty) } else { base }
    }

    /// A second access through the same pointer may be folded into the first, so most get a pointer of their own.
    fn base_address(&mut self, ty: &Type) -> Operand {
        let source = self.random.below(100);
        let pointers = self.visible.iter().copied().filter(|&id| match self.function[id].ty {
            Type::Scalar(Scalar::Pointer(space)) => self.capabilities.read_only_spaces().all(|other| other != space),
            _ => false,
        });
        if source < 20
            && let Some(pointer) = self.random.pick_late(pointers)
        {
            return pointer.into();
        }
        let space = self.address_space();
        if source < 80
            && let Some(parameter) = self.parameter(&Type::pointer(space))
        {
            return parameter.into();
        }
        self.global(ty).into()
    }

    /// Where the default address space is not that of globals, as on GPUs, the others are in everyday use.
    fn address_space(&mut self) -> AddressSpace {
        let capabilities = self.capabilities;
        let global = self.capabilities.layout.global_space;
        match self.random.below(100) {
            0..6 => self.random.pick(capabilities.address_spaces()).unwrap_or_default(),
            _ if global == AddressSpace(0) || !capabilities.has(Feature::StoresTo(global)) => AddressSpace(0),
            6..45 => self.random.pick(capabilities.address_spaces()).unwrap_or(global),
            45..70 if capabilities.has(Feature::StoresTo(AddressSpace(0))) => AddressSpace(0),
            _ => global,
        }
    }

    /// Adds an offset, a scaled index or both, as addressing modes do. Those of a vector count vectors or their lanes.
    pub fn displace(&mut self, base: Operand, accessed: &Type) -> Operand {
        let pointer = self.type_of(&base);
        let Some(Scalar::Pointer(space)) = pointer.scalar() else { return base };
        let index_type = Type::int(self.capabilities.layout.pointer_bits(space).clamp(8, 64));
        let step = |editor: &mut Self, base, stride: Type, index| {
            editor
                .compute(Op::GetElementPtr(stride), vec![base, index])
                .expect("a pointer and an integer make an address")
        };
        let (indexed, offset) = self.random.one_of([(false, true), (false, true), (true, false), (true, true)]);
        let lane = accessed.scalar().map_or(accessed.clone(), Type::from);
        let mut address = base;
        if indexed {
            let index = match self.random.below(4) {
                0 if index_type == Type::I64 => {
                    let narrow = self.variable(&Type::I32);
                    let extend = self.random.one_of([CastOp::ZExt, CastOp::SExt]);
                    self.cast(extend, narrow, &index_type).expect("i32 extends to i64")
                }
                _ => self.variable(&index_type),
            };
            let stride = self.random.one_of([accessed, accessed, &lane, &lane, &Type::I8, &Type::I32]).clone();
            address = step(self, address, stride, index);
        }
        if offset {
            let (stride, count) = match self.random.below(4) {
                0 => (Type::I8, self.constant(&index_type)),
                _ => (
                    self.random.one_of([accessed, accessed, accessed, &lane]).clone(),
                    Constant::int(&index_type, self.random.one_of([1, 1, 2, 3, -1, 7, 63, 255, -256, 4096])),
                ),
            };
            address = step(self, address, stride, count.into());
        }
        address
    }

    /// The address of a global that has room for this type, most often a new one.
    pub fn global(&mut self, ty: &Type) -> Constant {
        let reusable = self.module.globals.iter().filter(|it| it.ty == *ty && !it.constant && !it.name.is_reserved());
        if let Some(global) = self.random.pick(reusable).filter(|_| self.random.percent(30)) {
            return global.address();
        }
        let ty = if ty.is_scalable() { Type::array(4096, Type::I8) } else { ty.clone() };
        let mut global = Global::new(self.module.fresh_symbol("g"), ty, self.capabilities.layout.global_space);
        let linkage = self.random.one_of(["", "", "dso_local", "dso_local", "hidden", "internal", "weak"]);
        if !linkage.is_empty() {
            global.linkage.push(linkage);
        }
        if matches!(linkage, "internal" | "weak") || self.random.percent(25) {
            let is_random = restrictions::is_workable(&global.ty) && self.random.flip();
            global.initialiser = Some(if is_random { self.constant(&global.ty) } else { Constant::zero(&global.ty) });
        }
        if self.capabilities.has(Feature::ThreadLocal) && self.random.percent(8) {
            global.linkage.push(self.random.one_of(THREAD_MODELS));
        }
        if self.random.percent(15) {
            global.clauses.push(Attribute::clause("align", self.random.one_of([1, 2, 4, 16, 64])));
        }
        let address = global.address();
        self.module.globals.push(global);
        address
    }

    /// The address of a new constant, such as a string or a table.
    pub fn constant_global(&mut self, contents: Constant) -> Constant {
        let space = self.capabilities.layout.global_space;
        let mut global = Global::new(self.module.fresh_symbol("g"), contents.ty().clone(), space);
        global.linkage = ["private", "unnamed_addr"].into_iter().collect();
        global.constant = true;
        global.initialiser = Some(contents);
        let address = global.address();
        self.module.globals.push(global);
        address
    }

    /// The address of a new global like one of another module, if nothing in it depends on that module.
    pub fn copy_of_global(&mut self, original: &Global) -> Option<Constant> {
        let is_portable = original.ty.is_portable() && original.initialiser.iter().all(Constant::is_portable);
        let mut global = is_portable.then(|| Global { name: self.module.fresh_symbol("g"), ..original.clone() })?;
        global.clauses.retain(|clause| clause.name() == "align");
        let address = global.address();
        self.module.globals.push(global);
        Some(address)
    }

    /// A new slot in the function's frame.
    pub fn stack_slot(&mut self, ty: &Type) -> ValueId {
        let align =
            (self.capabilities.is_full() && self.random.percent(15)).then(|| self.random.one_of([1, 16, 64, 4096]));
        let op = Op::Alloca { allocated: ty.clone(), align };
        let entry = self.function.layout[0];
        let inst = Inst::new(op, Type::pointer(self.capabilities.layout.stack_space), Vec::new());
        let slot = self.function.insert(Position { block: entry, index: 0 }, inst);
        if self.at.block == entry {
            self.at.index += 1;
        }
        slot
    }
}
