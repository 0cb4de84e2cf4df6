//! Calls of functions and built-ins.

use regorus::unstable::{BUILTINS, Expr};
use tfbox_sdk::json;

use super::Lowering;
use super::expression::Write;
use crate::builtins::{self, REGEX};
use crate::syntax;
use crate::withheld::INSPECT;

/// Built-ins that pass on or count a collection's members without looking at them.
const SHALLOW: [&str; 8] = [
    "count",
    "is_",
    "type_name",
    "array.",
    "object.get",
    "object.keys",
    "object.remove",
    "object.filter",
];

impl<'a> Lowering<'a, '_> {
    /// Writes a call of one of the policies' own functions, or else of a built-in.
    pub(super) fn call(
        &mut self,
        call: &Expr,
        function: &'a Expr,
        arguments: &[&'a Expr],
        write: Write<'a, Self>,
    ) -> String {
        let name = syntax::path(function).unwrap_or_default();
        let meanings = [
            self.policy.imported(&name),
            Some(format!("data.{}.{name}", self.policy.package.join("."))),
            Some(name.clone()),
        ];
        let defined = meanings
            .iter()
            .flatten()
            .find_map(|meaning| self.definitions.functions.get(meaning).copied());
        if let Some(count) = defined.or((name == "print").then_some(usize::MAX)) {
            let (inputs, outputs) = arguments.split_at(arguments.len().min(count));
            let call = format!(
                "{}({})",
                function.span().text(),
                self.list(inputs.iter().copied(), write)
            );
            return self.with_output(call, outputs);
        }

        let name = if name == "re_match" {
            "regex.match"
        } else {
            &name
        };
        let Some(arity) = BUILTINS
            .get(name)
            .map(|&(_, count)| count)
            .or_else(|| builtins::arity(name))
            .or((name == "net.cidr_intersects").then_some(2))
        else {
            self.refuse(
                call,
                &format!("`{name}` is neither defined nor a built-in that tfbox supports"),
            );
            return String::new();
        };
        let (inputs, outputs) = arguments.split_at(arguments.len().min(arity.into()));
        let inputs = self.builtin_inputs(name, inputs, write);
        self.builtin_call(name, &inputs, outputs)
    }

    /// Writes a built-in's inputs, watched for stand-ins and adapted to regorus.
    fn builtin_inputs(
        &mut self,
        name: &str,
        arguments: &[&'a Expr],
        write: Write<'a, Self>,
    ) -> Vec<String> {
        let is_shallow = SHALLOW.iter().any(|prefix| name.starts_with(prefix));
        let is_shallow = |position| is_shallow && !(position == 1 && name.starts_with("object."));
        let mut inputs: Vec<_> = arguments
            .iter()
            .enumerate()
            .map(|(position, argument)| {
                if is_shallow(position) {
                    write(self, argument)
                } else {
                    self.inspected_with(argument, write)
                }
            })
            .collect();

        let pattern = match name {
            "regex.match"
            | "regex.is_valid"
            | "regex.split"
            | "regex.find_n"
            | "regex.find_all_string_submatch_n" => inputs.get_mut(0),
            "regex.replace" => inputs.get_mut(1),
            _ => None,
        };
        if let Some(pattern) = pattern {
            *pattern = format!("{REGEX}({pattern})");
        }

        if name == "sprintf"
            && let Some(format) = arguments.first().and_then(|first| syntax::text(first))
        {
            // regorus writes two signs for a negative `%d`.
            let pieces: Vec<_> = format
                .split("%%")
                .map(|piece| piece.replace("%d", "%v"))
                .collect();
            inputs[0] = json!(pieces.join("%%")).to_string();
        }
        inputs
    }

    /// Writes the call of a built-in, making up for those that regorus lacks or treats differently.
    fn builtin_call(&mut self, name: &str, inputs: &[String], outputs: &[&'a Expr]) -> String {
        match (name, inputs, outputs) {
            // Two blocks meet only if one holds the other.
            ("net.cidr_intersects", [one, other], _) => {
                let one = self.hoist(one.clone());
                let other = self.hoist(other.clone());
                let call = format!(
                    "any([net.cidr_contains({one}, {other}), net.cidr_contains({other}, {one})])"
                );
                return self.with_output(call, outputs);
            }
            // regorus has only the form with an output, and yields nothing for this one.
            ("walk", [input], []) => {
                let path = self.fresh();
                let value = self.fresh();
                self.emit(format!("walk({input}, [{path}, {value}])"));
                return format!("[{path}, {value}]");
            }
            // Unlike the other regex functions, `regex.replace` is undefined for a pattern that it
            // cannot compile.
            ("regex.replace", [_, pattern, _], _) => {
                self.emit(format!("is_boolean(regex.match({pattern}, \"\"))"))
            }
            _ => {}
        }
        self.with_output(format!("{name}({})", inputs.join(", ")), outputs)
    }

    /// An argument beyond a function's own is unified with its result.
    fn with_output(&mut self, call: String, outputs: &[&'a Expr]) -> String {
        match outputs {
            [] => call,
            [output] if self.free(output).is_some() => format!("{call} = {}", self.value(output)),
            [output] => format!("{INSPECT}({call}) = {}", self.unified(output)),
            [_, extra, ..] => {
                self.refuse(extra, "this call has too many arguments");
                call
            }
        }
    }
}
