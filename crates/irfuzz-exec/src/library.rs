//! The routines of the compiler's support library and of the maths library.
//!
//! A program gets a stub for each, which hands the work to the interpreter. So no target needs libraries of its own,
//! and a fault in one cannot be taken for LLVM's.

use irfuzz_ir::{
    Constant, FloatKind, Function, Module, Op, Operand, Scalar, Type,
    interpret::{Byte, Lane, Machine, Value},
};

use crate::{
    builder::FunctionBuilder,
    platform::{Abi, Platform, System},
    process::Values,
};

/// Each value has a place of this many bytes in the driver's mailbox.
const PLACE: usize = 16;

/// The letters by which libgcc's names give their types.
const MODES: [(&str, Scalar); 10] = [
    ("si", Scalar::Int(32)),
    ("di", Scalar::Int(64)),
    ("ti", Scalar::Int(128)),
    ("hf", Scalar::Float(FloatKind::Half)),
    ("bf", Scalar::Float(FloatKind::BFloat)),
    ("sf", Scalar::Float(FloatKind::Float)),
    ("df", Scalar::Float(FloatKind::Double)),
    ("xf", Scalar::Float(FloatKind::X86Fp80)),
    ("tf", Scalar::Float(FloatKind::Fp128)),
    ("kf", Scalar::Float(FloatKind::Fp128)),
];

/// ARM's names without `__aeabi_`, and libgcc's for the same work. Comparisons are named as in IR.
const OF_ARM: &str = "fadd:addsf3 fsub:subsf3 fmul:mulsf3 fdiv:divsf3 dadd:adddf3 dsub:subdf3 dmul:muldf3 ddiv:divdf3 \
    fcmpeq:oeqsf2 fcmplt:oltsf2 fcmple:olesf2 fcmpge:ogesf2 fcmpgt:ogtsf2 fcmpun:unordsf2 \
    dcmpeq:oeqdf2 dcmplt:oltdf2 dcmple:oledf2 dcmpge:ogedf2 dcmpgt:ogtdf2 dcmpun:unorddf2 \
    f2iz:fixsfsi f2uiz:fixunssfsi f2lz:fixsfdi f2ulz:fixunssfdi d2iz:fixdfsi d2uiz:fixunsdfsi d2lz:fixdfdi \
    d2ulz:fixunsdfdi i2f:floatsisf ui2f:floatunsisf l2f:floatdisf ul2f:floatundisf i2d:floatsidf ui2d:floatunsidf \
    l2d:floatdidf ul2d:floatundidf f2d:extendsfdf2 d2f:truncdfsf2 h2f:extendhfsf2 f2h:truncsfhf2 d2h:truncdfhf2 \
    idiv:divsi3 uidiv:udivsi3 idivmod:divremsi3 uidivmod:udivremsi3 ldivmod:divremdi3 uldivmod:udivremdi3 \
    lmul:muldi3 llsl:ashldi3 llsr:lshrdi3 lasr:ashrdi3";

/// The division routines of 32-bit Windows, and libgcc's for the same work.
const OF_WINDOWS: &str = "_alldiv:divdi3 _aulldiv:udivdi3 _allrem:moddi3 _aullrem:umoddi3 _allmul:muldi3";

/// Functions of the maths library on this many numbers, and the operations that they are if those have other names.
const OF_MATHS: [(usize, &str); 3] = [
    (
        1,
        "sqrt floor ceil trunc rint nearbyint round roundeven sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 \
         log log2 log10",
    ),
    (
        2,
        "fmod:frem fmin:minnum fmax:maxnum fminimum:minimum fmaximum:maximum fminimum_num:minimumnum \
         fmaximum_num:maximumnum copysign pow atan2",
    ),
    (3, "fma"),
];

enum Work {
    /// One operation for each result, by the names that the interpreter takes.
    Operations(Vec<String>),
    /// `frexp` or `modf`, whose second result has this type and goes through a last parameter.
    Split(String, Scalar),
    /// `fpext` or `fptrunc`.
    Resize(&'static str),
    /// A predicate of `fcmp`.
    Test(String),
    /// Gives -1, 0 or 1, and this for a NaN.
    Order(i32),
}

pub struct LibraryCall {
    work: Work,
    params: Vec<Scalar>,
    result: Scalar,
    is_unsigned: bool,
    /// Whether it takes everything in integer registers, as ARM's own do.
    is_soft: bool,
    is_stdcall: bool,
}

impl LibraryCall {
    pub fn named(name: &str, abi: Abi, machine: &Machine) -> Option<Self> {
        let renamed = |table: &'static str, name| {
            table
                .split(' ')
                .map(|row| row.split_once(':').unwrap_or((row, row)))
                .find(|row| row.0 == name)
                .map(|row| row.1)
        };
        let soft = |name| Self::of_libgcc(name).map(|routine| Self { is_soft: true, ..routine });
        match name {
            "__gnu_h2f_ieee" => return soft("extendhfsf2"),
            "__gnu_f2h_ieee" => return soft("truncsfhf2"),
            _ if name.starts_with("__aeabi_") => return soft(renamed(OF_ARM, name.trim_start_matches("__aeabi_"))?),
            "__gcc_qadd" | "__gcc_qsub" | "__gcc_qmul" | "__gcc_qdiv" => {
                let number = Scalar::Float(FloatKind::PpcFp128);
                return Some(Self::new(&name.replace("__gcc_q", "f"), vec![number; 2], number));
            }
            _ if name.starts_with("__hexagon_") => return Self::of_libgcc(name.trim_start_matches("__hexagon_")),
            _ if name.starts_with("__") => {
                return Self::of_libgcc(name.trim_start_matches("__")).map(|routine| routine.for_abi(name, abi));
            }
            _ if name.starts_with("_a") => {
                return Some(Self { is_stdcall: true, ..Self::of_libgcc(renamed(OF_WINDOWS, name)?)? });
            }
            _ => {}
        }
        let suffixes = [("f128", Some(FloatKind::Fp128)), ("f", Some(FloatKind::Float)), ("l", abi.long_double)];
        suffixes.into_iter().chain([("", Some(FloatKind::Double))]).find_map(|(suffix, kind)| {
            let stem = name.strip_suffix(suffix)?;
            let number = Scalar::Float(kind?);
            let long = Scalar::Int(machine.layout.pointer_bits(Default::default()));
            Some(match stem {
                "lrint" | "lround" => Self::new(stem, vec![number], long),
                "llrint" | "llround" => Self::new(stem, vec![number], Scalar::Int(64)),
                "ldexp" => Self::new(stem, vec![number, Scalar::Int(32)], number),
                "frexp" | "modf" => {
                    let second = if stem == "modf" { number } else { Scalar::Int(32) };
                    Self { work: Work::Split(stem.into(), second), ..Self::new(stem, vec![number], number) }
                }
                _ => OF_MATHS
                    .iter()
                    .find_map(|&(count, table)| Some(Self::new(renamed(table, stem)?, vec![number; count], number)))?,
            })
        })
    }

    fn new(operations: &str, params: Vec<Scalar>, result: Scalar) -> Self {
        let is_unsigned = operations.starts_with('u') || operations == "fptoui";
        let work = Work::Operations(operations.split(' ').map(String::from).collect());
        Self { work, params, result, is_unsigned, is_soft: false, is_stdcall: false }
    }

    pub fn has_i128(&self) -> bool {
        self.params.iter().chain([&self.result]).any(|scalar| *scalar == Scalar::Int(128))
    }

    /// On PowerPC, `tf` in a name stands for `ppc_fp128`.
    fn for_abi(mut self, name: &str, abi: Abi) -> Self {
        if abi.long_double == Some(FloatKind::PpcFp128) && name.contains("tf") && !name.contains("kf") {
            let quads = self.params.iter_mut().chain([&mut self.result]);
            quads
                .filter(|it| **it == Scalar::Float(FloatKind::Fp128))
                .for_each(|it| *it = Scalar::Float(FloatKind::PpcFp128));
        }
        self
    }

    fn of_libgcc(name: &str) -> Option<Self> {
        let last_mode = |name| MODES.iter().find_map(|(mode, scalar)| Some((str::strip_suffix(name, mode)?, *scalar)));
        let (stem, last) = last_mode(name.trim_end_matches(char::is_numeric))?;
        let int = Scalar::Int(32);
        let two = |operations| Self::new(operations, vec![last; 2], last);
        let comparison = |work| Self { work, result: int, ..two("") };
        let cast = |operation, from| Self::new(operation, vec![from], last);
        Some(match (stem, matches!(last, Scalar::Float(_))) {
            ("add" | "sub" | "mul" | "div", true) => two(&format!("f{stem}")),
            ("mul" | "udiv", false) => two(stem),
            ("div", false) => two("sdiv"),
            ("mod", false) => two("srem"),
            ("umod", false) => two("urem"),
            ("divrem", false) => two("sdiv srem"),
            ("udivrem", false) => two("udiv urem"),
            ("ashl", false) => Self::new("shl", vec![last, int], last),
            ("lshr" | "ashr", false) | ("powi", true) => Self::new(stem, vec![last, int], last),
            ("popcount", false) => Self::new("ctpop", vec![last], int),
            ("eq" | "ne" | "lt" | "le" | "cmp", true) => comparison(Work::Order(1)),
            ("gt" | "ge", true) => comparison(Work::Order(-1)),
            ("unord", true) => comparison(Work::Test("uno".into())),
            ("oeq" | "olt" | "ole" | "oge" | "ogt", true) => comparison(Work::Test(stem.into())),
            _ => match last_mode(stem)? {
                ("fix", from) => cast("fptosi", from),
                ("fixuns", from) => cast("fptoui", from),
                ("float", from) => cast("sitofp", from),
                ("floatun", from) => cast("uitofp", from),
                ("extend", from) => Self { work: Work::Resize("fpext"), ..cast("", from) },
                ("trunc", from) => Self { work: Work::Resize("fptrunc"), ..cast("", from) },
                _ => return None,
            },
        })
    }

    /// Compiled code may call a routine on lanes that do not matter, so an undefined result is zero.
    pub fn serve(&self, values: &Values, machine: &Machine) -> Values {
        let machine = Machine { major: machine.major, ..Machine::new(machine.layout.clone()) };
        let ty = Type::from(self.result);
        let operand = |(&scalar, bytes): (&Scalar, &[u8])| {
            let bytes: Vec<_> =
                bytes.iter().take(machine.size(&scalar.into()) as usize).map(|&it| Byte::Bits(it)).collect();
            match machine.decode(&bytes, &scalar.into()).lane(0) {
                // Old MIPS processors mark a quiet one as others do a signalling one.
                Lane::Nan { .. } => Value::single(scalar, Lane::Nan { is_quiet: true }),
                lane => Value::single(scalar, lane.clone()),
            }
        };
        let operands: Vec<_> = self.params.iter().zip(values.chunks(PLACE)).map(operand).collect();
        let holds = |predicate: &str| {
            let truth =
                machine.evaluate("fcmp", &[&operands[..], &[Value::Word(predicate.into())]].concat(), &Type::BOOL);
            truth.is_ok_and(|it| *it.lane(0) == Lane::number(1))
        };
        let number = |number: i32| vec![Some(Value::single(self.result, Lane::number(number as u32)))];
        let results = match &self.work {
            Work::Split(name, second) => {
                let both = machine.evaluate(name, &operands, &Type::tuple(vec![ty.clone(), (*second).into()]));
                both.iter().flat_map(Value::leaves).cloned().map(Some).collect()
            }
            Work::Resize(name) => {
                vec![self.resize_nan(operands[0].lane(0)).or_else(|| machine.evaluate(name, &operands, &ty).ok())]
            }
            Work::Operations(names) => names.iter().map(|name| machine.evaluate(name, &operands, &ty).ok()).collect(),
            Work::Test(predicate) => number(holds(predicate).into()),
            Work::Order(unordered) if holds("uno") => number(*unordered),
            Work::Order(_) => number(i32::from(holds("ogt")) - i32::from(holds("olt"))),
        };
        let mut reply = [0; 48];
        for (place, result) in reply.chunks_mut(PLACE).zip(results) {
            let Some(value @ Value::Lanes(scalar, _)) = &result else { continue };
            let bytes = machine.encode(value, &Type::from(*scalar));
            place.iter_mut().zip(bytes).for_each(|(to, byte)| *to = machine.realise(byte, |_| None).unwrap_or(0));
        }
        reply
    }

    /// A real library keeps the sign and the upper bits of a quiet NaN. A target that holds a `half` as a `float`
    /// relies on that.
    fn resize_nan(&self, operand: &Lane) -> Option<Value> {
        let (Scalar::Float(from), Scalar::Float(to), Lane::Bits(bits)) = (self.params[0], self.result, operand) else {
            return None;
        };
        if !operand.is_nan(from) {
            return None;
        }
        let bits = u128::try_from(bits).ok()?;
        let sign = bits >> (from.bits() - 1) << (to.bits() - 1);
        let exponent = (1 << (to.bits() - 1)) - (1 << to.fields().1);
        let payload = bits << (u128::BITS - from.fields().1) >> (u128::BITS - to.fields().1);
        Some(Value::single(self.result, Lane::number(sign | exponent | payload)))
    }

    /// Gives the function its type and convention, and gives the type of each of its results.
    fn declare(&self, builder: &mut FunctionBuilder, platform: &Platform, as_integers: &[FloatKind]) -> Type {
        // Darwin passes a `half` as an integer only to and from the usual formats.
        let is_wide = |scalar: &Scalar| matches!(scalar, Scalar::Float(kind) if kind.bits() > 64);
        let has_wide = self.params.iter().chain([&self.result]).any(is_wide);
        let as_integers = if has_wide && platform.abi.system == System::Darwin { &[] } else { as_integers };
        let carrier = |scalar| match scalar {
            Scalar::Float(kind) if kind.bits() == 16 && (self.is_soft || as_integers.contains(&kind)) => Type::int(16),
            Scalar::Float(FloatKind::BFloat) => Scalar::Float(FloatKind::Half).into(),
            _ => scalar.into(),
        };
        self.params.iter().for_each(|&scalar| _ = builder.param(&carrier(scalar)));
        let function = &mut builder.0;
        let result = carrier(self.result);
        function.convention = match self.is_stdcall {
            true => Some("x86_stdcallcc".into()),
            false => (self.is_soft && platform.name.starts_with("arm")).then(|| "arm_aapcscc".into()),
        };
        match (&self.work, &result) {
            (Work::Operations(names), _) if names.len() > 1 => {
                function.return_type = Type::tuple(vec![result.clone(); 2])
            }
            (_, Type::Scalar(Scalar::Int(bits @ ..=32))) => {
                let is_signed = *bits == 32 && (platform.abi.sign_extends || !self.is_unsigned);
                function.return_attributes.push(if is_signed { "signext" } else { "zeroext" });
                function.return_type = result.clone();
            }
            _ => function.return_type = result.clone(),
        }
        result
    }
}

/// A module that defines `name`, and asks irfuzz for the routine with this number.
pub fn stub(
    name: &str,
    number: u32,
    routine: Option<&LibraryCall>,
    platform: &Platform,
    as_integers: &[FloatKind],
) -> Module {
    let mut ask = Function::new("irfuzz.ask".into(), Type::Void, Default::default());
    ask.add_param(Type::I32, ["signext"].into_iter().collect());
    let mailbox = irfuzz_ir::Global::new("irfuzz.mailbox".into(), Type::array(64, Type::I8), Default::default());
    let place = |position: usize| Operand::from(Constant::displaced(&mailbox.name, ((position + 1) * PLACE) as i64));

    let mut builder = FunctionBuilder::new(name.into(), Type::Void);
    // A caller may align the place for a result less than a vector store needs.
    builder.0.attributes.push("noimplicitfloat");
    if routine.is_none() && platform.is_x86() {
        // It may be called from a prologue, as a stack probe is.
        builder.0.attributes.push(r#""stackrealign""#);
    }
    let part = routine.map(|routine| routine.declare(&mut builder, platform, as_integers));
    for (position, param) in builder.0.params.clone().iter().enumerate() {
        builder.store(param.value.into(), place(position), PLACE as u64);
    }
    let mut result = builder.call(&ask, vec![Constant::int(&Type::I32, number).into()]);
    if let Some(LibraryCall { work: Work::Split(_, second), .. }) = routine {
        let destination = builder.param(&Type::PTR);
        let value = builder.load(&Type::from(*second), place(1), PLACE as u64);
        builder.store(value, destination, 1);
    }
    let ty = builder.0.return_type.clone();
    match part {
        Some(part) if ty.is_aggregate() => {
            result = (0..2).fold(Constant::poison(&ty).into(), |whole, position| {
                let member = builder.load(&part, place(position), PLACE as u64);
                builder.add(Op::InsertValue(vec![position as u32]), &ty, vec![whole, member])
            })
        }
        Some(part) => result = builder.load(&part, place(0), PLACE as u64),
        None => {}
    }
    Module { functions: vec![builder.finish(result), ask], globals: vec![mailbox], ..Module::default() }
}
