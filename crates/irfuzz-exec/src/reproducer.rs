//! Writes a failing run out as a program that needs nothing of irfuzz.

use irfuzz_ir::{
    Attribute, BinaryOp, CastOp, Constant, FloatPredicate, Global, IntPredicate, Literal, Module, Op, Operand, Scalar,
    Struct, Symbol, Type,
    interpret::{Byte, INPUT_ALIGNMENT, ObjectKind, Pointer},
};

use crate::{
    Subject,
    arena::{self, MAP_ARENA},
    builder::FunctionBuilder,
    harness::harness_name,
    memory_image::{Difference, MemoryImage, Patch},
    platform::Platform,
};

/// How a run's fault shows.
pub enum Misbehaviour {
    Differs(Difference),
    ClobbersCaller,
    DoesNotReturn,
}

/// A program whose `main` gives 1 if the misbehaviour shows again, or does not return. Gives `None` if the module has
/// taken one of its names.
pub fn build(
    subject: &Subject,
    number: usize,
    image: &MemoryImage,
    misbehaviour: Misbehaviour,
    platform: &Platform,
) -> Option<Module> {
    let mut module = subject.harnessed(&[number]);
    let frame = image.extents.len() - 1;
    for object in 0..=frame {
        match image.kind(object) {
            ObjectKind::Input if fixed_address(image, object).is_none() => {
                let mut global = Global::new(name_of(image, object)?, Type::I8, Default::default());
                global.clauses.push(Attribute::clause("align", INPUT_ALIGNMENT));
                module.globals.push(global);
                fill(module.globals.last_mut()?, image, object, image.extents[object].end)?;
            }
            ObjectKind::Declared(name) => {
                let global = module.globals.iter_mut().find(|it| it.name == *name)?;
                let declared = &image.run.objects[object];
                global.clauses.remove(&["align"]);
                global.clauses.push(Attribute::clause("align", declared.align));
                fill(global, image, object, declared.bounds.end)?;
            }
            _ => {}
        }
    }

    let mut main = FunctionBuilder::new("main".into(), Type::I32);
    if image.run.uses_addresses() {
        arena::add_mapping(&mut module, platform, image.machine);
        main.call(module.function(&MAP_ARENA.into())?, Vec::new());
        platform.add_system_call(&mut module);
    }
    for patch in image.patches.iter().filter(|patch| fixed_address(image, patch.object).is_some()) {
        main.store(packed(fields_of(image, patch)?).into(), address(image, patch.object, patch.start)?.into(), 1);
    }
    let harness = module.function(&harness_name(&subject.function(number).name))?;
    let frame = Operand::from(address(image, frame, 0)?);
    let status = match misbehaviour {
        Misbehaviour::Differs(difference) => {
            main.call(harness, vec![frame]);
            let is_wrong = check(&mut main, image, difference)?;
            main.add(Op::Cast(CastOp::ZExt), &Type::I32, vec![is_wrong])
        }
        Misbehaviour::ClobbersCaller => {
            let guard = irfuzz_ir::parse(include_str!("guard.ll")).expect("it is valid");
            let status = main.call(&guard.functions[0], vec![harness.address().into(), frame]);
            module.functions.extend(guard.functions);
            module.globals.extend(guard.globals);
            status
        }
        Misbehaviour::DoesNotReturn => {
            main.call(harness, vec![frame]);
            Constant::zero(&Type::I32).into()
        }
    };
    module.functions.push(main.finish(status));
    platform.add_start(&mut module, "main");
    irfuzz_ir::validate(&module).ok().map(|()| module)
}

fn name_of(image: &MemoryImage, object: usize) -> Option<Symbol> {
    match image.kind(object) {
        ObjectKind::Input if object == image.run.objects.len() => Some("frame".into()),
        ObjectKind::Input => Some(format!("input{object}").as_str().into()),
        ObjectKind::Declared(name) | ObjectKind::Initialised(name) | ObjectKind::Constant(name) => Some(name.clone()),
        _ => None,
    }
}

/// A run that uses an address as a number holds only with its objects where the interpreter has put them.
fn fixed_address(image: &MemoryImage, object: usize) -> Option<u64> {
    image.run.objects.get(object)?.address.filter(|_| image.run.uses_addresses())
}

/// A variable starts at the lowest offset that its object needs.
fn address(image: &MemoryImage, object: usize, offset: i64) -> Option<Constant> {
    Some(match fixed_address(image, object) {
        Some(address) => arena::pointer_to(address.wrapping_add_signed(offset)),
        None => Constant::displaced(&name_of(image, object)?, offset - image.extents[object].start),
    })
}

/// Gives a variable what its object holds before the call, with zeros between the patches.
fn fill(global: &mut Global, image: &MemoryImage, object: usize, end: i64) -> Option<()> {
    let mut fields = Vec::new();
    let mut filled = image.extents[object].start;
    let zeros = |count: i64| (count > 0).then(|| Constant::zero(&Type::array(count as u64, Type::I8)));
    for patch in image.patches.iter().filter(|patch| patch.object == object) {
        fields.extend(zeros(patch.start - filled));
        fields.extend(fields_of(image, patch)?);
        filled = patch.start + patch.before.len() as i64;
    }
    fields.extend(zeros(end - filled));
    let initialiser = packed(fields);
    (global.ty, global.initialiser) = (initialiser.ty().clone(), Some(initialiser));
    Some(())
}

/// What a patch holds before the call, as strings and pointers.
fn fields_of(image: &MemoryImage, patch: &Patch) -> Option<Vec<Constant>> {
    let is_pointer = |byte: &Byte| matches!(byte, Byte::Pointer { .. });
    let continues = |a: &Byte, b: &Byte| is_pointer(a) == is_pointer(b) && !matches!(b, Byte::Pointer { index: 0, .. });
    let bits = |&byte: &Byte| image.machine.realise(byte, |_| None).unwrap_or(0);
    let field = |bytes: &[Byte]| match bytes[0] {
        Byte::Pointer { pointer: Pointer { object, offset }, .. } => address(image, object.0, offset),
        _ => Some(Constant::bytes(&bytes.iter().map(bits).collect::<Vec<_>>())),
    };
    patch.before.chunk_by(continues).map(field).collect()
}

fn packed(fields: Vec<Constant>) -> Constant {
    match <[_; 1]>::try_from(fields) {
        Ok([only]) => only,
        Err(fields) => {
            let ty = Struct::new(None, true, fields.iter().map(|it| it.ty().clone()).collect());
            Constant::new(Type::Struct(ty.into()), Literal::Elements(fields))
        }
    }
}

/// Gives whether the byte, or the NaN or pointer that it is part of, is wrong.
fn check(main: &mut FunctionBuilder, image: &MemoryImage, Difference { patch, index }: Difference) -> Option<Operand> {
    let patch = &image.patches[patch];
    let mut load = |ty: &Type, back: u8| {
        Some(main.load(ty, address(image, patch.object, patch.start + index as i64 - i64::from(back))?.into(), 1))
    };
    let byte = |bits: u8| Operand::from(Constant::int(&Type::I8, bits));
    let differs = Op::ICmp(IntPredicate::Ne);
    let (op, operands) = match patch.after[index] {
        Byte::Nan { kind, .. } => (Op::FCmp(FloatPredicate::Ord), vec![load(&Scalar::Float(kind).into(), 0)?; 2]),
        Byte::Pointer { pointer, index } => {
            (differs, vec![load(&Type::PTR, index)?, address(image, pointer.object.0, pointer.offset)?.into()])
        }
        other => {
            let (bits, mask) = other.known_bits()?;
            let mut known = load(&Type::I8, 0)?;
            if mask != u8::MAX {
                known = main.add(Op::Binary(BinaryOp::And), &Type::I8, vec![known, byte(mask)]);
            }
            (differs, vec![known, byte(bits)])
        }
    };
    Some(main.add(op, &Type::BOOL, operands))
}
