//! Adds or removes an attribute of a function, of one of its parameters, or of its result.

use irfuzz_ir::{Attribute, Attributes, Function, Type};

use crate::{
    TargetCapabilities,
    editor::Editor,
    random::Random,
    rule::Rule,
    tables::{
        attributes::{ATTRIBUTES, Argument, AttributeRow, Place, REQUIREMENTS, UNIQUE, fits},
        conventions,
    },
};

pub fn apply(editor: &mut Editor) -> Option<()> {
    if editor.random.percent(15) {
        return remove(&mut editor.function.attributes, &mut editor.random);
    }
    // Callers repeat the attributes of parameters, so those change only while there are none.
    let whole_signature = editor.signature_is_open();
    add(&mut editor.function, whole_signature, &mut editor.random, editor.capabilities)
}

pub fn add(
    function: &mut Function,
    whole_signature: bool,
    random: &mut Random,
    capabilities: &TargetCapabilities,
) -> Option<()> {
    let possible = |row: &&AttributeRow| {
        row.suits(capabilities)
            && (whole_signature || matches!(row.place, Place::Function))
            && sites(function, row).next().is_some()
    };
    let row = random.choose(ATTRIBUTES.iter().filter(possible))?;
    add_row(function, row, random, capabilities)
}

/// Gives the editor's function one of the attributes with these names.
pub fn add_one_of(names: &[&str], editor: &mut Editor) -> Option<()> {
    let rows = ATTRIBUTES.iter().filter(|row| names.contains(&row.name) && row.suits(editor.capabilities));
    add_row(&mut editor.function, editor.random.choose(rows)?, &mut editor.random, editor.capabilities)
}

fn add_row(
    function: &mut Function,
    row: &AttributeRow,
    random: &mut Random,
    capabilities: &TargetCapabilities,
) -> Option<()> {
    let attribute = match row.argument {
        Argument::None => Attribute::from(row.name),
        Argument::Suffix(suffixes) => format!("{}{}", row.name, random.pick(suffixes)?).as_str().into(),
        Argument::Type => Attribute::with_argument(row.name, Rule::Aggregate.invent(random, capabilities, &[])?),
    };
    let attributes = match random.pick(sites(function, row))? {
        Holder::Function => &mut function.attributes,
        Holder::Result => &mut function.return_attributes,
        Holder::Parameter(number) => &mut function.params[number].attributes,
    };
    attributes.push(attribute);
    for (_, needed) in REQUIREMENTS.iter().filter(|(name, _)| *name == row.name) {
        if !attributes.has(Attribute::from(*needed).name()) {
            attributes.push(*needed);
        }
    }
    Some(())
}

enum Holder {
    Function,
    Result,
    Parameter(usize),
}

/// Everywhere that the attribute can go.
fn sites(function: &Function, row: &AttributeRow) -> impl Iterator<Item = Holder> {
    let name = row.name;
    let result = &function.return_type;
    let on_function = matches!(row.place, Place::Function) && fits(name, &function.attributes);
    let on_result = matches!(row.place, Place::Value(suits) if *result != Type::Void && suits(result))
        && fits(name, &function.return_attributes);
    let on_parameter = move |number: &usize| {
        let (Place::Value(suits) | Place::Parameter(suits)) = row.place else { return false };
        let param = &function.params[*number];
        let is_callable = conventions::of(function).is_some_and(|it| it.callable);
        let ty = &function[param.value].ty;
        let is_taken = UNIQUE.contains(&name) && function.params.iter().any(|param| param.attributes.has(name));
        let fits_signature = match name {
            "returned" => ty == result,
            "sret" => *number == 0 && *result == Type::Void && is_callable,
            "byval" => is_callable,
            _ => true,
        };
        suits(ty) && fits(name, &param.attributes) && !is_taken && fits_signature
    };
    let parameters = (0..function.params.len()).filter(on_parameter).map(Holder::Parameter);
    on_function.then_some(Holder::Function).into_iter().chain(on_result.then_some(Holder::Result)).chain(parameters)
}

/// Removes one of the attributes that the table has, unless something depends on it.
fn remove(attributes: &mut Attributes, random: &mut Random) -> Option<()> {
    let is_needed = |name: &str| {
        name == "strictfp"
            || REQUIREMENTS.iter().any(|&(by, needed)| Attribute::from(needed).name() == name && attributes.has(by))
    };
    let name =
        random.pick(ATTRIBUTES.iter().map(|row| row.name).filter(|name| attributes.has(name) && !is_needed(name)))?;
    attributes.remove(&[name]);
    Some(())
}
