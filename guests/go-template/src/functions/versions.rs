//! Sprig's functions on semantic versions.

use super::function::{Function, reads};
use crate::objects::{Object, Version, satisfies};
use crate::result::Result;

pub const ALL: &[Function] = &[
    reads("semver", 1..=1, |a| {
        Ok(Object::VersionPointer(parse(a.text(0)?)?).into())
    }),
    reads("semverCompare", 2..=2, |a| {
        let holds = satisfies(&parse(a.text(1)?)?, a.text(0)?);
        Ok(holds.ok_or("the constraint is not valid")?.into())
    }),
];

fn parse(text: &str) -> Result<Version> {
    Ok(Version::parse(text).ok_or("the text is not a semantic version")?)
}
