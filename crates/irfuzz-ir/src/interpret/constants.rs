//! The values of constants, and the objects that symbols name.

use super::{
    Byte, Lane, ObjectKind, Pointer, Result, RunState, Value,
    integers::Width,
    unsupported,
    value::{POISON, UNSPECIFIED},
};
use crate::{Constant, Global, Literal, Operand, Scalar, Symbol, Type};

impl RunState<'_> {
    pub(super) fn constant(&mut self, constant: &Constant) -> Result<Value> {
        let ty = constant.ty();
        let machine = self.machine;
        self.spend(machine.weigh(ty)?)?;
        let lane = match (constant.literal(), ty.scalar()) {
            (Literal::Int(number), Some(scalar)) => Width(machine.bits(scalar)).wrap(number.clone()),
            (Literal::Float(bits), Some(scalar)) => machine.lane_of(scalar, (*bits).into()),
            (Literal::Zero, _) => Lane::number(0),
            (Literal::Poison, _) => POISON,
            (Literal::Undef, _) => return Ok(machine.undef(ty)),
            (Literal::Splat(element), _) => self.constant(element)?.lane(0).clone(),
            (Literal::Address(symbol), _) => Lane::Pointer(self.address_of(symbol)?),
            (Literal::Elements(elements), scalar) => {
                let values = elements.iter().map(|it| self.constant(it)).collect::<Result<Vec<_>>>()?;
                return Ok(match scalar {
                    Some(scalar) => Value::Lanes(scalar, values.iter().map(|it| it.lane(0).clone()).collect()),
                    None => Value::Members(values),
                });
            }
            (Literal::Other(text), _) => return self.spelled(text, ty),
            _ => UNSPECIFIED,
        };
        Ok(machine.fill(ty, &lane))
    }

    /// A constant that the module keeps as text.
    fn spelled(&mut self, text: &str, ty: &Type) -> Result<Value> {
        if *ty == Type::metadata() {
            return Ok(Value::Word(text.trim_matches(['!', '"']).into()));
        }
        if let Some(string) = text.strip_prefix("c\"").and_then(|it| it.strip_suffix('"')) {
            let byte = |byte| Value::single(Scalar::Int(8), Lane::number(byte));
            return Ok(Value::Members(unescaped(string.as_bytes()).into_iter().map(byte).collect()));
        }
        if let Some((name, label)) = text.strip_prefix("blockaddress(@").and_then(|it| it.rsplit_once(", %")) {
            let is_named = |it: &crate::Block| it.label.as_deref() == label.strip_suffix(')');
            let function = self.module.function(&name.into());
            if let Some(&block) = function.and_then(|it| it.layout.iter().find(|&&block| is_named(&it[block]))) {
                let pointer = self.create(ObjectKind::Block(name.into(), block), 0, 1);
                return Ok(self.machine.fill(ty, &Lane::Pointer(pointer)));
            }
        }
        // Without its brackets, an address computation or a cast is an instruction.
        let parts = text.split_once(" (").and_then(|(opcode, rest)| Some((opcode, rest.strip_suffix(')')?)));
        let inst = parts.and_then(|(opcode, rest)| {
            let module =
                self.module.read_fragment(&format!("define void @f() {{\n%v = {opcode} {rest}\nunreachable\n}}"))?;
            module.functions.first()?.insts().next().cloned()
        });
        let Some(inst) = inst else { return unsupported("this constant expression") };
        let operands = inst.operands.iter().filter_map(Operand::as_constant).map(|it| self.constant(it));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        self.compute(&inst, &operands)
    }

    /// The argument of an attribute such as `byval`.
    pub(super) fn type_named(&self, text: &str) -> Result<Type> {
        let ty = self.module.type_named(text).map_or_else(|| unsupported(format!("the type {text}")), Ok)?;
        self.machine.check_size(&ty).map(|()| ty)
    }

    fn address_of(&mut self, symbol: &Symbol) -> Result<Pointer> {
        if let Some(&object) = self.symbols.get(symbol) {
            return Ok(Pointer { object, offset: 0 });
        }
        let module = self.module;
        match module.globals.iter().find(|global| global.name == *symbol) {
            Some(global) => self.place_global(global),
            None if module.function(symbol).is_some() => {
                Ok(self.place(symbol, ObjectKind::Function(symbol.clone()), 0, 1))
            }
            None => unsupported(format!("the alias {symbol}")),
        }
    }

    fn place(&mut self, symbol: &Symbol, kind: ObjectKind, size: u64, align: u64) -> Pointer {
        let pointer = self.create(kind, size, align);
        self.symbols.insert(symbol.clone(), pointer.object);
        pointer
    }

    fn place_global(&mut self, Global { name, ty, initialiser, constant, clauses, .. }: &Global) -> Result<Pointer> {
        self.machine.check_size(ty)?;
        let kind = match initialiser {
            None => ObjectKind::Declared,
            Some(_) if *constant => ObjectKind::Constant,
            Some(_) => ObjectKind::Initialised,
        };
        let align = clauses.number("align").unwrap_or(self.machine.align(ty));
        let pointer = self.place(name, kind(name.clone()), self.machine.size(ty), align);
        match initialiser {
            Some(zeros) if *zeros.literal() == Literal::Zero && is_made_of_bytes(ty) => {
                self.objects[pointer.object.0].blank = Some(Byte::Bits(0));
            }
            Some(initialiser) => {
                self.spend(self.machine.size(ty) / 4)?;
                // An initialiser can lead to another global, and so on through the whole module.
                let value = self.deeper(|state| state.constant(initialiser))?;
                let bytes = self.encode(&value, ty);
                self.objects[pointer.object.0].initial.extend((0..).zip(bytes));
            }
            None => {}
        }
        Ok(pointer)
    }
}

/// Whether nothing in it is ragged.
fn is_made_of_bytes(ty: &Type) -> bool {
    match ty {
        Type::Array(_, element) => is_made_of_bytes(element),
        Type::Struct(body) => body.fields.iter().all(is_made_of_bytes),
        _ => ty.bits().is_none_or(|bits| bits.is_multiple_of(8)),
    }
}

fn unescaped(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = text {
        let code = rest.get(..2).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let (byte, more) = match (first, code) {
            (b'\\', Some(code)) => (code, 2),
            (b'\\', None) => (b'\\', rest.len().min(1)),
            _ => (*first, 0),
        };
        bytes.push(byte);
        text = &rest[more..];
    }
    bytes
}
