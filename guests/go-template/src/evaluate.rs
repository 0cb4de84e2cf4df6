//! Runs a parsed template.

use std::mem;

use crate::format;
use crate::functions::{Arguments, Function, call_method, has_methods};
use crate::options::{Escape, Missing, Options};
use crate::syntax::{Arm, Command, Node, Operand, Pipeline, Problem, Template, Term};
use crate::text::Text;
use crate::value::{Value, withheld};

type Result<T> = std::result::Result<T, Problem>;

/// The limit on blocks and `template` calls within each other. The sandbox's stack must hold this
/// many, and then the deepest parentheses and the deepest value.
const MAX_DEPTH: usize = 250;

pub fn run(template: &Template, dot: Value, options: Options) -> Result<Text> {
    let variables = vec![("$", dot.clone())];
    let mut evaluator = Evaluator {
        template,
        options,
        variables,
        depth: 0,
        out: Text::default(),
    };
    evaluator.nodes(&template.body, &dot)?;
    Ok(evaluator.out)
}

struct Evaluator<'a> {
    template: &'a Template<'a>,
    options: Options,
    variables: Vec<(&'a str, Value)>,
    depth: usize,
    out: Text,
}

/// What the enclosing `range` does after a run of nodes.
#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Evaluator<'a> {
    fn nodes(&mut self, nodes: &'a [Node], dot: &Value) -> Result<Flow> {
        self.depth += 1;
        let mut flow = Flow::Next;
        for node in nodes {
            let scope = self.variables.len();
            match node {
                Node::Text(at, text) => self
                    .out
                    .push(text)
                    .map_err(|message| Problem::new(*at, message))?,
                Node::Action(pipeline) => self.action(pipeline, dot)?,
                Node::Include {
                    at,
                    name,
                    dot: given,
                } => self.include(*at, name, given, dot)?,
                Node::Choice {
                    arms,
                    otherwise,
                    sets_dot,
                } => {
                    flow = self.choice(arms, otherwise, *sets_dot, dot)?;
                    self.variables.truncate(scope);
                }
                Node::Range { arm, otherwise } => {
                    flow = self.range(arm, otherwise, dot)?;
                    self.variables.truncate(scope);
                }
                Node::Break => flow = Flow::Break,
                Node::Continue => flow = Flow::Continue,
            }
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Result<()> {
        let written = match (self.pipeline(pipeline, dot)?, self.options.missing) {
            _ if !pipeline.targets.is_empty() => Ok(()),
            (Value::Missing, Missing::Print) => self.out.push("<no value>"),
            (value, _) => self.print(&value),
        };
        written.map_err(|message| match pipeline.commands.last() {
            Some(command) => blame(&command.head, message),
            None => Problem::new(pipeline.at, message),
        })
    }

    fn print(&mut self, value: &Value) -> crate::result::Result<()> {
        let Options {
            escape, missing, ..
        } = self.options;
        match escape {
            Escape::None => format::write(&mut self.out, value, missing),
            Escape::JsonString => {
                let mut printed = Text::default();
                format::write(&mut printed, value, missing)?;
                self.out.append_in_json_string(&printed)
            }
        }
    }

    fn choice(
        &mut self,
        arms: &'a [Arm],
        otherwise: &'a [Node],
        sets_dot: bool,
        dot: &Value,
    ) -> Result<Flow> {
        for Arm { pipeline, body } in arms {
            let value = self.pipeline(pipeline, dot)?;
            if value
                .is_true()
                .map_err(|message| Problem::new(pipeline.at, message))?
            {
                return self.nodes(body, if sets_dot { &value } else { dot });
            }
        }
        self.nodes(otherwise, dot)
    }

    fn range(&mut self, arm: &'a Arm, otherwise: &'a [Node], dot: &Value) -> Result<Flow> {
        let Arm { pipeline, body } = arm;
        let value = self.pipeline(pipeline, dot)?;
        let refuse = |wanted| {
            Err(Problem::new(
                pipeline.at,
                format!("`range`: {}", value.is_not(wanted)),
            ))
        };
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &value {
            Value::Missing => Box::new(std::iter::empty()),
            Value::List(list) => Box::new((0..).map(Value::int).zip(list.items().iter().cloned())),
            Value::Map(map) => {
                let entries = map.entries.borrow().clone();
                Box::new(entries.into_iter().map(|(key, value)| (key.into(), value)))
            }
            Value::Int(..) if pipeline.targets.len() == 2 => return refuse("a list or a map"),
            Value::Int(count, int_type) => {
                Box::new((0..*count).map(|number| (Value::Missing, Value::Int(number, *int_type))))
            }
            _ => return refuse("a list, a map or an integer"),
        };

        let scope = self.variables.len();
        let mut is_empty = true;
        for (key, item) in entries {
            is_empty = false;
            for (name, value) in pipeline.targets.iter().rev().zip([item.clone(), key]) {
                *self.variable(pipeline.at, name)? = value;
            }
            if self.nodes(body, &item)? == Flow::Break {
                break;
            }
            self.variables.truncate(scope);
        }

        // In Go, a `break` in the `else` ends this loop, but a `continue` reaches the one outside.
        let continues = is_empty && self.nodes(otherwise, dot)? == Flow::Continue;
        Ok(if continues {
            Flow::Continue
        } else {
            Flow::Next
        })
    }

    fn include(
        &mut self,
        at: usize,
        name: &str,
        given: &'a Option<Pipeline>,
        dot: &Value,
    ) -> Result<()> {
        let Some(body) = self.template.defined.get(name) else {
            return Err(Problem::new(
                at,
                format!("the template `{name}` is not defined"),
            ));
        };
        if self.depth > MAX_DEPTH {
            let message = format!("templates and blocks are nested more than {MAX_DEPTH} deep");
            return Err(Problem::new(at, message));
        }

        let dot = match given {
            Some(pipeline) => self.pipeline(pipeline, dot)?,
            None => Value::Missing,
        };
        let outer = mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.nodes(body, &dot)?;
        self.variables = outer;
        Ok(())
    }

    fn variable(&mut self, at: usize, name: &str) -> Result<&mut Value> {
        let innermost = self
            .variables
            .iter_mut()
            .rfind(|(declared, _)| *declared == name)
            .map(|(_, value)| value);
        innermost.ok_or_else(|| Problem::new(at, format!("`{name}` is not declared")))
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            let value = self.command(command, dot, piped)?;
            piped = Some(if value.is_nil() {
                Value::Missing
            } else {
                value
            });
        }

        let value = piped.unwrap_or(Value::Missing);
        for name in &pipeline.targets {
            if pipeline.declares {
                self.variables.push((name, value.clone()));
            } else {
                *self.variable(pipeline.at, name)? = value.clone();
            }
        }
        Ok(value)
    }

    fn command(
        &mut self,
        command: &'a Command,
        dot: &Value,
        piped: Option<Value>,
    ) -> Result<Value> {
        let Command { head, arguments } = command;
        match head.term {
            Term::Function(_, function) if head.fields.is_empty() => {
                self.call(head, function, arguments, dot, piped)
            }
            Term::Constant(Value::Missing) => Err(blame(head, "`nil` can only be an argument")),
            _ if arguments.is_empty() && piped.is_none() => self.operand(head, dot),
            _ => self.method(command, dot, piped),
        }
    }

    /// Calls the last field of the command's head with the arguments.
    fn method(&mut self, command: &'a Command, dot: &Value, piped: Option<Value>) -> Result<Value> {
        let Command { head, arguments } = command;
        let refusal = || blame(head, "only a function or a method takes arguments");
        let (name, path) = head.fields.split_last().ok_or_else(refusal)?;
        let receiver = match self.follow(head, path, dot)? {
            Value::Missing => return Ok(Value::Missing),
            receiver if has_methods(&receiver) => receiver,
            _ => return Err(refusal()),
        };

        let mut values = Vec::new();
        for argument in arguments {
            values.push(self.operand(argument, dot)?);
        }
        values.extend(piped);
        call_method(&receiver, name, &self.arguments(&values, arguments))
            .map_err(|message| blame(head, message))
    }

    fn arguments<'v>(&self, values: &'v [Value], written: &[Operand]) -> Arguments<'v> {
        let is_literal = |operand: &Operand| matches!(operand.term, Term::Constant(_));
        Arguments {
            values,
            literals: written.iter().map(is_literal).collect(),
            options: self.options,
        }
    }

    fn call(
        &mut self,
        head: &Operand,
        function: &Function,
        arguments: &'a [Operand],
        dot: &Value,
        piped: Option<Value>,
    ) -> Result<Value> {
        let mut values = Vec::new();
        for argument in arguments {
            let value = self.operand(argument, dot)?;
            // The last argument of `and` or `or` is the result whatever its truth.
            let is_last = piped.is_none() && values.len() + 1 == arguments.len();
            if let Some(truth) = function.stops_at.filter(|_| !is_last)
                && value.is_true().map_err(|message| blame(head, message))? == truth
            {
                return Ok(value);
            }
            values.push(value);
        }

        values.extend(piped);
        function
            .call(&self.arguments(&values, arguments))
            .and_then(granted)
            .map_err(|message| blame(head, message))
    }

    fn operand(&mut self, operand: &'a Operand, dot: &Value) -> Result<Value> {
        self.follow(operand, &operand.fields, dot)
    }

    /// Evaluates the operand's term, and takes `fields` from it in turn.
    fn follow(&mut self, operand: &'a Operand, fields: &[&str], dot: &Value) -> Result<Value> {
        let start = match &operand.term {
            Term::Dot => dot.clone(),
            Term::Variable(name) => self.variable(operand.at, name)?.clone(),
            Term::Constant(value) => value.clone(),
            Term::Function(_, function) => self.call(operand, function, &[], dot, None)?,
            Term::Group(pipeline) => self.pipeline(pipeline, dot)?,
        };

        let value = fields.iter().try_fold(start, |value, name| match value {
            Value::Missing => Ok(value),
            Value::Map(map) => Ok(map
                .entries
                .borrow()
                .get(*name)
                .cloned()
                .unwrap_or(Value::Missing)),
            _ if has_methods(&value) => call_method(&value, name, &self.arguments(&[], &[])),
            _ => Err(value.is_not(&format!("a map to take `{name}` from"))),
        });
        value
            .and_then(granted)
            .map_err(|message| blame(operand, message))
    }
}

/// Passes `value` on, unless it is a sensitive variable that the step has no grant for.
fn granted(value: Value) -> crate::result::Result<Value> {
    match value {
        Value::Withheld(name) => Err(withheld(&name)),
        _ => Ok(value),
    }
}

/// Makes an error that names the operand. A constant is never quoted, since the template's text may
/// be confidential.
fn blame(operand: &Operand, message: impl Into<String>) -> Problem {
    let start = match operand.term {
        Term::Constant(_) => return Problem::new(operand.at, message),
        Term::Variable(name) | Term::Function(name, _) => name,
        Term::Group(_) => "(...)",
        Term::Dot if operand.fields.is_empty() => ".",
        Term::Dot => "",
    };
    let fields: String = operand.fields.iter().flat_map(|name| [".", name]).collect();
    Problem::new(operand.at, format!("`{start}{fields}`: {}", message.into()))
}
