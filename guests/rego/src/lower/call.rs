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
            .find_map(|it| self.definitions.functions.get(it).copied());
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
        let Some(inputs) = BUILTINS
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
        let (inputs, outputs) = arguments.split_at(arguments.len().min(inputs.into()));
        let is_shallow = SHALLOW.iter().any(|it| name.starts_with(it));
        let is_shallow = |position| is_shallow && !(position == 1 && name.starts_with("object."));
        let mut inputs: Vec<_> = inputs
            .iter()
            .enumerate()
            .map(|(position, it)| {
                if is_shallow(position) {
                    write(self, it)
                } else {
                    self.inspected_with(it, write)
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
        pattern
            .into_iter()
            .for_each(|pattern| *pattern = format!("{REGEX}({pattern})"));
        if let ("sprintf", Some(format)) = (name, arguments.first().and_then(|it| syntax::text(it)))
        {
            // regorus writes two signs for a negative `%d`.
            inputs[0] = json!(
                format
                    .split("%%")
                    .map(|it| it.replace("%d", "%v"))
                    .collect::<Vec<_>>()
                    .join("%%")
            )
            .to_string();
        }
        match (name, &inputs[..], outputs) {
            // Two blocks meet only if one holds the other.
            ("net.cidr_intersects", [one, other], _) => {
                let [one, other] = [one, other].map(|block| self.hoist(block.clone()));
                return self.with_output(format!("any([net.cidr_contains({one}, {other}), net.cidr_contains({other}, {one})])"), outputs);
            }
            // regorus has only the form with an output, and yields nothing for this one.
            ("walk", [input], []) => {
                let (path, value) = (self.fresh(), self.fresh());
                self.emit(format!("walk({input}, [{path}, {value}])"));
                return format!("[{path}, {value}]");
            }
            // Unlike the other functions, it is undefined for a pattern that it cannot compile.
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
