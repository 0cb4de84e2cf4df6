//! One function of a table, and the checks that come before every call.

use std::ops::RangeInclusive;

use super::arguments::Arguments;
use crate::result::Result;
use crate::text;
use crate::value::Value;

/// An arity's upper end, where there is none.
pub(super) const MANY: usize = usize::MAX;

type Run = fn(&Arguments) -> Result<Value>;

pub struct Function {
    /// The function's name and its aliases, separated by spaces.
    pub(super) names: &'static str,
    pub(super) arity: RangeInclusive<usize>,
    pub(super) run: Run,
    pub(super) carries_secrets: bool,
    /// The first argument with this truth is the result, and the rest are not evaluated.
    pub stops_at: Option<bool>,
}

/// A function that is never called with a secret, however deep in an argument.
pub(super) const fn reads(names: &'static str, arity: RangeInclusive<usize>, run: Run) -> Function {
    Function {
        names,
        arity,
        run,
        carries_secrets: false,
        stops_at: None,
    }
}

/// A function that may move, print or encode secrets, and must decide nothing by them.
pub(super) const fn carries(
    names: &'static str,
    arity: RangeInclusive<usize>,
    run: Run,
) -> Function {
    Function {
        carries_secrets: true,
        ..reads(names, arity, run)
    }
}

impl Function {
    pub fn call(&self, arguments: &Arguments) -> Result<Value> {
        let values = arguments.values;
        if !self.arity.contains(&values.len()) {
            let wanted = match (*self.arity.start(), *self.arity.end()) {
                (least, MANY) => format!("at least {least}"),
                (least, most) if least == most => least.to_string(),
                (least, most) => format!("{least} to {most}"),
            };
            return Err(format!(
                "wrong number of arguments: takes {wanted}, got {}",
                values.len()
            ));
        }
        if !self.carries_secrets {
            for value in values {
                value.check_readable(0)?;
            }
        }

        let result = (self.run)(arguments)?;
        match &result {
            Value::String(text) => text::check_size(text.len())?,
            Value::Float(float) if !float.is_finite() => {
                return Err("the result is not finite".into());
            }
            _ => {}
        }
        Ok(result)
    }
}
