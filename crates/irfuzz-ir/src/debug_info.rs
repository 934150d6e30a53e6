//! Made-up debug information. A module that has the flag for it is printed with a location for each instruction and a
//! variable for each value, and the parser takes those away again. So no mutation or reduction can leave them stale.

use std::{
    borrow::Cow,
    fmt::{self, Display, Formatter},
};

use crate::{DataLayout, Global, Metadata, Module, Scalar, Type, print::Shown};

const FLAG: &str = "Debug Info Version";
const VERSION: i64 = 3;
const WARNING: i64 = 2;

const UNITS: &str = "!llvm.dbg.cu";
const PRODUCER: &str = r#"producer: "irfuzz""#;
const FILE: &str = r#"!DIFile(filename: "input.c", directory: "")"#;

const NAMESPACE: &str = r#"!DINamespace(name: "n", scope: null)"#;
/// Values of one size take turns in this many variables, so that each variable has a list of locations.
const VARIABLES: usize = 3;
/// One variable in this many is computed from its value, as after an optimisation.
const COMPUTED_PERIOD: usize = 7;
/// One value in this many is half of a variable, as after a struct has been split up.
const FRAGMENT_PERIOD: usize = 5;
/// One line in this many is 0, as after a merge of two instructions.
const MERGED_PERIOD: usize = 11;

impl Module {
    /// Whether it is printed with made-up debug information.
    pub fn has_debug_info(&self) -> bool {
        self.flags().any(|key| key == FLAG) && self.entity(UNITS).is_none()
    }

    pub fn set_debug_info(&mut self, is_wanted: bool) {
        match is_wanted {
            true => self.set_flag(WARNING, FLAG, Metadata::int(&Type::I32, VERSION)),
            false => self.retain_flags(|key| key != FLAG),
        }
    }
}

/// The numbers of its nodes follow those of the module: the unit, one inlined function, and then each function.
#[derive(Clone, Copy)]
pub(crate) struct DebugUnit(u64);

/// Where in the made-up source a block is.
#[derive(Clone, Copy)]
pub(crate) struct DebugScope {
    unit: DebugUnit,
    pub subprogram: u64,
    pub block: usize,
}

impl DebugUnit {
    pub fn of(module: &Module) -> Option<Self> {
        module.has_debug_info().then(|| Self(module.next_node_number()))
    }

    fn inlined(self) -> u64 {
        self.0 + 1
    }

    /// The scope of the entry block of the function with this number.
    pub fn scope(self, function: usize) -> DebugScope {
        DebugScope { unit: self, subprogram: self.inlined() + 1 + function as u64, block: 0 }
    }

    /// Prints the declarations and the nodes that the functions refer to.
    pub fn print(self, f: &mut Formatter, module: &Module) -> fmt::Result {
        let Self(unit) = self;
        writeln!(f)?;
        for name in ["llvm.dbg.value", "llvm.dbg.declare"] {
            if module.function(&name.into()).is_none() {
                writeln!(f, "declare void @{name}(metadata, metadata, metadata)")?;
            }
        }
        writeln!(f, "{UNITS} = !{{!{unit}}}")?;
        let globals = module.globals.iter().enumerate().filter_map(|(number, it)| variable(it, number, module));
        writeln!(
            f,
            "!{unit} = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: {FILE}, {PRODUCER}, \
             isOptimized: true, emissionKind: FullDebug, globals: !{{{}}}, \
             imports: !{{!DIImportedEntity(tag: DW_TAG_imported_module, scope: !{unit}, entity: {NAMESPACE})}})",
            Vec::from_iter(globals).join(", ")
        )?;
        let definitions = module.functions.iter().enumerate().filter(|(_, function)| function.is_definition());
        for node in [self.inlined()].into_iter().chain(definitions.map(|(number, _)| self.scope(number).subprogram)) {
            writeln!(
                f,
                "!{node} = distinct !DISubprogram(name: \"s{node}\", linkageName: \"l{node}\", scope: {NAMESPACE}, \
                 file: {FILE}, line: 1, scopeLine: 1, \
                 type: !DISubroutineType(types: !{{null}}), flags: DIFlagAllCallsDescribed, \
                 spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !{unit})"
            )?;
        }
        Ok(())
    }
}

impl DebugScope {
    /// Blocks are by turns in the function itself, in a nested scope, and in the inlined function.
    fn node(self) -> impl Display {
        Shown(move |f: &mut Formatter| match self.block % 3 {
            0 => write!(f, "!{}", self.subprogram),
            1 => write!(f, "!DILexicalBlock(scope: !{}, file: {FILE}, line: {})", self.subprogram, self.block),
            _ => write!(f, "!{}", self.unit.inlined()),
        })
    }

    /// What follows the instruction that has this number.
    pub fn location(self, number: usize) -> impl Display {
        Shown(move |f: &mut Formatter| {
            let line = if (number + 1).is_multiple_of(MERGED_PERIOD) { 0 } else { number / 2 + 1 };
            write!(f, ", !dbg !DILocation(line: {line}, scope: {}", self.node())?;
            if self.block % 3 == 2 {
                write!(f, ", inlinedAt: !DILocation(line: {}, scope: !{})", self.block, self.subprogram)?;
            }
            f.write_str(")")
        })
    }

    /// Prints a call that ties a value to a variable. `number` counts the values of its kind.
    pub fn describe(
        self,
        f: &mut Formatter,
        (ty, layout): (&Type, &DataLayout),
        name: impl Display,
        kind: Described,
        number: usize,
    ) -> fmt::Result {
        let (intrinsic, mut variable) = match kind {
            Described::Parameter => ("value", format!("\"a{number}\", arg: {}", number + 1)),
            Described::Slot => ("declare", format!("\"m{number}\"")),
            Described::Value => ("value", format!("\"v{}\"", number % VARIABLES)),
        };
        let mut value = format!("{ty} {name}");
        let mut source_type = source_type(ty, layout, kind, number % VARIABLES);
        let is_computed = number.is_multiple_of(COMPUTED_PERIOD) && ty.is_scalar() && !ty.is_float();
        let expression = match (kind, ty.bits().filter(|bits| bits % 8 == 0 && !ty.is_scalable())) {
            (Described::Value, Some(..=64)) if is_computed && number % 2 == 1 => {
                value = format!("!DIArgList({value}, {ty} 3)");
                "DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_mul, DW_OP_stack_value".into()
            }
            (Described::Value, _) if is_computed => "DW_OP_plus_uconst, 4, DW_OP_stack_value".into(),
            (Described::Value, Some(bits)) if number % FRAGMENT_PERIOD == 1 => {
                variable = r#""pair""#.into();
                source_type = class(bits);
                format!("DW_OP_LLVM_fragment, {}, {bits}", number as u64 % 2 * bits)
            }
            _ => String::new(),
        };
        writeln!(
            f,
            "  call void @llvm.dbg.{intrinsic}(metadata {value}, metadata !DILocalVariable(name: {variable}, \
             scope: {}, type: {source_type}), metadata !DIExpression({expression})){}",
            self.node(),
            self.location(number)
        )
    }
}

/// What describes the global variable with this number, if it is defined here.
pub(crate) fn variable(global: &Global, number: usize, module: &Module) -> Option<String> {
    let is_plain = global.attributes.is_empty() && !global.name.is_reserved() && !global.clauses.has("!dbg");
    (global.initialiser.is_some() && is_plain).then(|| {
        format!(
            "!DIGlobalVariableExpression(var: !DIGlobalVariable(name: \"g{number}\", scope: {NAMESPACE}, \
             file: {FILE}, line: 1, type: {}, isLocal: {}, isDefinition: true), expr: !DIExpression())",
            source_type(&global.ty, &module.data_layout, Described::Value, number % VARIABLES),
            global.linkage.has_any(&["internal", "private"]),
        )
    })
}

/// A class of C++ that has a base class and a bit field of this size each, a method and a template parameter.
fn class(bits: u64) -> String {
    let int = r#"!DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)"#;
    let members = format!(
        "!DIDerivedType(tag: DW_TAG_inheritance, \
         baseType: !DICompositeType(tag: DW_TAG_class_type, name: \"base\", size: {bits}, elements: !{{}})), \
         !DIDerivedType(tag: DW_TAG_member, name: \"m\", baseType: {int}, size: 3, offset: {bits}, \
         flags: DIFlagBitField | DIFlagPrivate, extraData: i64 {bits}), \
         !DISubprogram(name: \"get\", type: !DISubroutineType(types: !{{{int}, {int}}}), spFlags: 0)"
    );
    format!(
        "!DICompositeType(tag: DW_TAG_class_type, name: \"c{bits}\", scope: {NAMESPACE}, size: {}, \
         elements: !{{{members}}}, templateParams: !{{!DITemplateTypeParameter(name: \"T\", type: {int})}})",
        2 * bits
    )
}

/// A type of C that a value could have had. `variant` chooses among a few.
fn source_type(ty: &Type, layout: &DataLayout, kind: Described, variant: usize) -> String {
    let element_bits = match ty.scalar() {
        Some(Scalar::Pointer(space)) => layout.pointer_bits(space),
        _ => ty.scalar_bits().unwrap_or(8),
    };
    let bits = (element_bits * ty.lanes().map_or(1, |lanes| lanes.count)).next_multiple_of(8);
    let basic = |bits, encoding| format!("!DIBasicType(name: \"t{bits}\", size: {bits}, encoding: DW_ATE_{encoding})");
    let byte = basic(8, "unsigned_char");
    let composite = |tag: &str, rest: String| format!("!DICompositeType(tag: DW_TAG_{tag}_type, size: {bits}, {rest})");
    let derived = |tag: &str, rest: String| format!("!DIDerivedType(tag: DW_TAG_{tag}, {rest})");
    let bytes = format!("baseType: {byte}, elements: !{{!DISubrange(count: {})}}", bits / 8);
    let member = derived("member", format!("name: \"m\", baseType: {byte}, size: 8"));
    let record = || composite("structure", format!("name: \"r\", elements: !{{{member}}}"));
    match (kind, variant) {
        (Described::Slot, 0) => composite("array", bytes),
        (Described::Slot, _) => record(),
        _ if ty.is_vector() => composite("array", format!("flags: DIFlagVector, {bytes}")),
        _ if ty.is_pointer() => derived("pointer_type", format!("size: {bits}, baseType: {}", record())),
        _ if ty.is_float() => basic(bits, "float"),
        (_, 0) => derived("typedef", format!("name: \"d\", baseType: {}", basic(bits, "signed"))),
        (_, 1) if bits <= 64 => {
            let enumerator = r#"!DIEnumerator(name: "x", value: 1)"#;
            composite(
                "enumeration",
                format!("name: \"e\", baseType: {}, elements: !{{{enumerator}}}", basic(bits, "signed")),
            )
        }
        _ => basic(bits, "unsigned"),
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Described {
    Parameter,
    /// The variable lives at the address.
    Slot,
    Value,
}

/// The text without the debug information that irfuzz has printed into it.
pub(crate) fn strip(text: &str) -> Cow<'_, str> {
    if !text.contains(PRODUCER) {
        return text.into();
    }
    let is_debug =
        |line: &&str| line.contains("@llvm.dbg.") || line.contains("distinct !DI") || line.starts_with(UNITS);
    let without_attachment = |line: &str| match line.split_once(" !dbg ") {
        Some((start, _)) if line.starts_with("define") => format!("{start} {{\n"),
        Some((start, _)) => format!("{}\n", start.trim_end_matches(',')),
        None => format!("{line}\n"),
    };
    text.lines().filter(|line| !is_debug(line)).map(without_attachment).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn debug_information_is_printed_afresh_and_is_not_read_back() {
        let mut module =
            crate::parse("define i8 @f(i8 %a) {\n%b = add i8 %a, 1\n%c = mul i8 %b, %b\nret i8 %c\n}").unwrap();
        let plain = module.to_string();
        module.set_debug_info(true);
        let text = module.to_string();
        assert_eq!(text.matches("call void @llvm.dbg.value").count(), 2, "{text}");
        let mut reread = crate::parse(&text).unwrap();
        assert_eq!(reread.to_string(), text);
        reread.set_debug_info(false);
        assert_eq!(reread.to_string(), plain);
    }
}
