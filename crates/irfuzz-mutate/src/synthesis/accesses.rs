//! The nodes that touch memory. A table hides their widths, extensions, address spaces and addressing modes in C++.

use irfuzz_ir::{
    Access, AddressSpace, CastOp, Constant, Inst, Op, Operand, Ordering, RmwOp, Scalar, Type, ValueId, result_type,
};
use irfuzz_patterns::{Node, NodeOp};

use super::{
    Builder,
    builder::Site,
    coerce,
    kinds::{self, name},
    leaves,
    palette::NUMBERS,
};
use crate::{editor::Editor, feature::Feature, random::Random};

/// The child of an indexed store that says how far it advances its address.
const OFFSET: usize = 3;

/// Any address space that can be read, and written if need be.
pub fn space(editor: &mut Editor, is_written: bool) -> AddressSpace {
    let capabilities = editor.capabilities;
    let others = capabilities.address_spaces().chain(capabilities.read_only_spaces().filter(|_| !is_written));
    // Where there are kernels, the other spaces are in everyday use.
    let chance = if capabilities.conventions().any(|convention| !convention.callable) { 75 } else { 4 };
    editor.random.pick(others).filter(|_| editor.random.percent(chance)).unwrap_or_default()
}

/// What a pointer probably points to, given the types of its user's result and operands: the first that holds numbers.
pub fn likely_type(mut types: impl Iterator<Item = Type>) -> Type {
    types.find(|ty| ty.bits().is_some()).unwrap_or(Type::I8)
}

/// How a value of some type is kept in memory: as it is, or narrower.
struct MemoryType {
    stored: Type,
    extend: CastOp,
}

impl MemoryType {
    fn any(random: &mut Random, ty: &Type) -> Self {
        let extend = if ty.is_float() { CastOp::FPExt } else { random.one_of([CastOp::ZExt, CastOp::SExt]) };
        let is_narrow = random.percent(55);
        let skipped = usize::from(random.percent(92));
        let narrower = NUMBERS[skipped..].iter().map(|&it| ty.with_scalar(it)).filter(|it| extend.converts(it, ty));
        Self { stored: random.pick(narrower).filter(|_| is_narrow).unwrap_or(ty.clone()), extend }
    }

    /// An atomic access must be of a power of two of bytes.
    fn atomic(editor: &mut Editor, ty: &Type) -> Option<(Self, Access)> {
        let width = Self::any(&mut editor.random, ty);
        let bits = width.stored.bits().filter(|bits| *bits >= 8 && bits.is_power_of_two() && ty.is_scalar())?;
        let ordering = editor.random.one_of([
            Ordering::Monotonic,
            Ordering::Acquire,
            Ordering::Release,
            Ordering::AcqRel,
            Ordering::SeqCst,
        ]);
        editor
            .capabilities
            .has(Feature::Atomics)
            .then_some((width, Access { align: Some(bits / 8), ordering: Some(ordering), scope: None }))
    }

    fn widen(&self, editor: &mut Editor, value: Operand, ty: &Type) -> Option<Operand> {
        if self.stored == *ty { Some(value) } else { editor.cast(self.extend, value, ty) }
    }

    fn narrow<'a>(
        &self,
        builder: &mut Builder<'a>,
        editor: &mut Editor<'a>,
        node: &Node,
        ty: &Type,
    ) -> Option<Operand> {
        let value = builder.operand(editor, node, ty)?;
        if self.stored == *ty {
            Some(value)
        } else {
            editor.cast(if ty.is_float() { CastOp::FPTrunc } else { CastOp::Trunc }, value, &self.stored)
        }
    }
}

/// A load or a store cannot both acquire and release.
fn one_way(access: Access, own: Ordering) -> Access {
    let is_two_way = |ordering: &Ordering| matches!(ordering, Ordering::Monotonic | Ordering::SeqCst);
    Access { ordering: access.ordering.filter(is_two_way).or(Some(own)), ..access }
}

impl<'a> Builder<'a> {
    /// A pointer for the address operand of an access to `element`.
    pub(super) fn address(
        &mut self,
        editor: &mut Editor<'a>,
        node: &Node,
        element: &Type,
        space: AddressSpace,
    ) -> Option<Operand> {
        let pointer = Type::pointer(space);
        let is_open =
            node.op == NodeOp::Any || kinds::is_symbol(node) || name(node).contains("::") && editor.random.percent(70);
        if !is_open || node.label.is_some_and(|label| self.labelled.contains_key(&label)) {
            let value = self.value(editor, node, Some(&Type::int(editor.capabilities.layout.pointer_bits(space))))?;
            return coerce(editor, value, &pointer);
        }
        let address = self.with_gene(editor, node, |builder, editor| {
            let is_shaped = node.op != NodeOp::Any || editor.random.percent(builder.looseness.max(15));
            let base = match editor.random.below(10) {
                0 if is_shaped && space == editor.capabilities.layout.stack_space => editor.stack_slot(element).into(),
                0..=2 if is_shaped && space == editor.capabilities.layout.global_space => editor.global(element).into(),
                _ if node.op != NodeOp::Any && space == editor.capabilities.layout.global_space => {
                    editor.global(element).into()
                }
                _ => leaves::plain(editor, &pointer),
            };
            if is_shaped && editor.random.percent(75) { editor.displace(base, element) } else { base }
        });
        self.labelled.extend(node.label.map(|label| (label, address.clone())));
        Some(address)
    }

    /// The type of what a store stores, which the node's own type says nothing of.
    fn stored_type(&self, site: &Site, value: &Node) -> Type {
        self.type_of(value).unwrap_or(site.ty.clone())
    }
}

pub fn load<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let space = space(editor, false);
    let (width, access) = match name(site.node) {
        "load" => (MemoryType::any(&mut editor.random, &site.ty), None),
        _ => MemoryType::atomic(editor, &site.ty)
            .map(|(width, access)| (width, Some(one_way(access, Ordering::Acquire))))?,
    };
    let address = builder.address(editor, site.child(1), &width.stored, space)?;
    let value = match access {
        Some(access) => editor.emit(Inst::new(Op::Load(access), width.stored.clone(), vec![address])),
        None => editor.load_from(&width.stored, address),
    };
    vary_alignment(editor, value);
    width.widen(editor, value.into(), &site.ty)
}

/// A pattern for aligned accesses often comes before its twin for any.
fn vary_alignment(editor: &mut Editor, id: ValueId) {
    if let Op::Load(access) | Op::Store(access) = &mut editor.function[id].op
        && access.ordering.is_none()
        && editor.random.percent(30)
    {
        access.align = Some(1);
    }
}

pub fn store<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let is_atomic = name(site.node) != "store";
    let space = space(editor, true);
    // Before LLVM 18 an atomic store had its address first.
    let [value, address] =
        if is_atomic && editor.capabilities.llvm < 18 { [2, 1] } else { [1, 2] }.map(|it| site.child(it));
    let ty = builder.stored_type(site, value);
    let (width, access) = match is_atomic {
        false => (MemoryType::any(&mut editor.random, &ty), None),
        true => {
            MemoryType::atomic(editor, &ty).map(|(width, access)| (width, Some(one_way(access, Ordering::Release))))?
        }
    };
    let address = builder.address(editor, address, &width.stored, space)?;
    // An indexed store gives the advanced address, and stores either there or at the old one.
    let (address, next) = match site.node.ty.and(site.node.children.get(OFFSET)).filter(|_| !is_atomic) {
        Some(offset) => {
            let bytes = builder.operand(editor, offset, &Type::int(editor.capabilities.layout.pointer_bits(space)))?;
            let next = editor.element(&address, &Type::I8, bytes);
            (if editor.random.flip() { next.clone() } else { address }, Some(next))
        }
        None => (address, None),
    };
    let value = width.narrow(builder, editor, value, &ty)?;
    let store = match access {
        Some(access) => editor.emit(Inst::new(Op::Store(access), Type::Void, vec![value, address])),
        None => editor.store_to(value, address),
    };
    vary_alignment(editor, store);
    Some(next.unwrap_or(store.into()))
}

pub fn update<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site, op: RmwOp) -> Option<Operand> {
    let (width, access) = MemoryType::atomic(editor, &site.ty)?;
    let space = space(editor, true);
    let operands = vec![
        builder.address(editor, site.child(1), &width.stored, space)?,
        width.narrow(builder, editor, site.child(2), &site.ty)?,
    ];
    let inst = Inst::new(Op::AtomicRmw(op, access), width.stored.clone(), operands);
    // Many targets have other instructions for an update whose result is not used.
    if editor.random.percent(30) {
        editor.function.insert(editor.at, inst);
        editor.at.index += 1;
        return Some(leaves::plain(editor, &site.ty));
    }
    let old = editor.emit(inst);
    width.widen(editor, old.into(), &site.ty)
}

pub fn compare_and_swap<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let (width, access) = MemoryType::atomic(editor, &site.ty)?;
    let space = space(editor, true);
    let address = builder.address(editor, site.child(1), &width.stored, space)?;
    let [old, new] = [2, 3].map(|position| width.narrow(builder, editor, site.child(position), &site.ty));
    let op = Op::CmpXchg(access, Ordering::Monotonic);
    let pair = result_type(&op, &[&editor.type_of(&address), &width.stored, &width.stored])?;
    let pair = editor.emit(Inst::new(op, pair, vec![address, old?, new?]));
    let old = editor.compute(Op::ExtractValue(vec![0]), vec![pair.into()])?;
    width.widen(editor, old, &site.ty)
}

pub fn masked_load<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let width = MemoryType::any(&mut editor.random, &site.ty);
    let signature = editor.capabilities.intrinsic(editor.random.one_of([
        "masked.load",
        "masked.load",
        "masked.load",
        "masked.expandload",
    ]))?;
    let value = builder.call_generic(editor, signature, &width.stored, [1, 3, 4].map(|it| site.child(it)))?;
    width.widen(editor, value, &site.ty)
}

pub fn masked_store<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let ty = builder.stored_type(site, site.child(1));
    let width = MemoryType::any(&mut editor.random, &ty);
    let name = editor.random.one_of(["masked.store", "masked.store", "masked.store", "masked.compressstore"]);
    let value = width.narrow(builder, editor, site.child(1), &ty)?;
    let is_overloaded = editor.capabilities.intrinsic(name)?.overloads.len() > 1;
    let space = Some(space(editor, true)).filter(|_| is_overloaded).unwrap_or_default();
    let address = builder.address(editor, site.child(2), &width.stored, space)?;
    let mask = builder.operand(editor, site.child(4), &ty.mask())?;
    masked_access(editor, name, [width.stored, Type::pointer(space)], [value, address, mask])
}

pub fn gather<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let width = MemoryType::any(&mut editor.random, &site.ty);
    let addresses = lane_addresses(builder, editor, site, &width.stored)?;
    let mask = builder.operand(editor, site.child(2), &site.ty.mask())?;
    let rest = editor.random.one_of([Constant::zero, Constant::poison])(&width.stored);
    let overloads = [width.stored.clone(), editor.type_of(&addresses)];
    let value = masked_access(editor, "masked.gather", overloads, [addresses, mask, rest.into()])?;
    width.widen(editor, value, &site.ty)
}

pub fn scatter<'a>(builder: &mut Builder<'a>, editor: &mut Editor<'a>, site: &Site) -> Option<Operand> {
    let ty = builder.stored_type(site, site.child(1));
    let width = MemoryType::any(&mut editor.random, &ty);
    let value = width.narrow(builder, editor, site.child(1), &ty)?;
    let addresses = lane_addresses(builder, editor, site, &width.stored)?;
    let mask = builder.operand(editor, site.child(2), &ty.mask())?;
    masked_access(editor, "masked.scatter", [width.stored, editor.type_of(&addresses)], [value, addresses, mask])
}

/// A base, and an index for each lane that counts either bytes or elements.
fn lane_addresses<'a>(
    builder: &mut Builder<'a>,
    editor: &mut Editor<'a>,
    site: &Site,
    stored: &Type,
) -> Option<Operand> {
    let stride = editor.random.one_of([Type::I8, stored.scalar()?.into()]);
    let wide = stored.with_scalar(Scalar::Int(editor.capabilities.layout.pointer_bits(AddressSpace(0))));
    let index = builder.operand(editor, site.child(4), &builder.type_of(site.child(4)).unwrap_or(wide.clone()))?;
    let extend = editor.random.one_of([CastOp::ZExt, CastOp::SExt]);
    let index = editor.cast(extend, index.clone(), &wide).unwrap_or(index);
    let base = builder.address(editor, site.child(3), &stride, AddressSpace(0))?;
    editor.compute(Op::GetElementPtr(stride), vec![base, index])
}

/// `arguments` are those that are not literals.
fn masked_access(editor: &mut Editor, name: &str, overloads: [Type; 2], arguments: [Operand; 3]) -> Option<Operand> {
    let row = editor.capabilities.generic_intrinsics.iter().find(|row| row.name == name)?;
    let mut arguments = arguments.into_iter();
    editor.generic_intrinsic(row, overloads.get(..row.overloads.len())?, |editor, _, ty| {
        arguments.next().unwrap_or_else(|| editor.unknown(ty))
    })
}
