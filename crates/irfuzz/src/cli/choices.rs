//! An option whose values are the variants of an enum.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

/// Parses the variants of another crate's enum, with their documentation as the help.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + EnumMessage + Into<&'static str> + Copy + Send + Sync,
{
    let describe =
        |variant: &T| PossibleValue::new((*variant).into()).help(variant.get_documentation().unwrap_or_default());
    let find =
        |name: String| *T::VARIANTS.iter().find(|&&variant| name == variant.into()).expect("clap has checked it");
    PossibleValuesParser::new(T::VARIANTS.iter().map(describe)).map(find)
}
