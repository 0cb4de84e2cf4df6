//! Builds the tree, and checks the names of functions and variables in every branch.

use std::collections::BTreeMap;
use std::mem;

use super::tokens::{self, Kind, Token};
use super::tree::{Arm, Command, Node, Operand, Pipeline, Problem, Template, Term};
use crate::functions;
use crate::value::Value;

type Result<T> = std::result::Result<T, Problem>;

const MAX_NESTING: usize = 100;

pub fn parse<'a>(source: &'a str, delimiters: [&str; 2]) -> Result<Template<'a>> {
    let mut parser = Parser {
        tokens: tokens::split(source, delimiters)?,
        next: 0,
        depth: 0,
        in_range: false,
        variables: vec!["$"],
        defined: BTreeMap::new(),
    };
    let body = parser.nodes()?;
    match parser.peek(0) {
        Kind::End => Ok(Template {
            body,
            defined: parser.defined,
        }),
        _ => Err(parser.problem("this has no `if`, `with` or `range` to belong to")),
    }
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    in_range: bool,
    variables: Vec<&'a str>,
    defined: BTreeMap<String, Vec<Node<'a>>>,
}

impl<'a> Parser<'a> {
    fn token(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn peek(&self, ahead: usize) -> Kind<'a> {
        self.token(ahead).kind.clone()
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.token(0).at, message)
    }

    /// Takes the next token if it is `word`, and says whether it was.
    fn eat(&mut self, word: &str) -> bool {
        let is_next = matches!(self.peek(0), Kind::Word(next) if next == word);
        self.next += usize::from(is_next);
        is_next
    }

    fn close(&mut self) -> Result<()> {
        let Kind::Close = self.peek(0) else {
            return Err(self.problem("expected the end of the action"));
        };
        self.next += 1;
        Ok(())
    }

    fn end(&mut self, start: usize) -> Result<()> {
        match self.peek(0) {
            _ if self.eat("end") => self.close(),
            Kind::End => Err(Problem::new(start, "this has no `end`")),
            _ => Err(self.problem("expected `end`")),
        }
    }

    /// Runs `parse` one level deeper, within [`MAX_NESTING`].
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.problem(format!("this is nested more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    /// Stops before the word `else` or `end`, or at the end of the source.
    fn nodes(&mut self) -> Result<Vec<Node<'a>>> {
        let mut nodes = Vec::new();
        loop {
            let at = self.token(0).at;
            let kind = self.peek(0);
            self.next += 1;
            match (kind, self.peek(0)) {
                (Kind::Text(""), _) => {}
                (Kind::Text(text), _) => nodes.push(Node::Text(at, text)),
                (Kind::End, _) | (_, Kind::Word("else" | "end")) => return Ok(nodes),
                _ if self.depth == 0 && self.eat("define") => {
                    let name = self.name()?;
                    self.define(at, name)?;
                }
                _ => nodes.push(self.action()?),
            }
        }
    }

    fn action(&mut self) -> Result<Node<'a>> {
        let at = self.token(0).at;
        let node = match self.peek(0) {
            Kind::Word(keyword @ ("if" | "with" | "range")) => return self.control(at, keyword),
            Kind::Word(keyword @ ("template" | "block")) => {
                self.next += 1;
                let name = self.name()?;
                let has_dot = keyword == "block" || !matches!(self.peek(0), Kind::Close);
                let dot = if has_dot {
                    Some(self.pipeline(1)?)
                } else {
                    None
                };
                match keyword {
                    "block" => self.define(at, name.clone())?,
                    _ => self.close()?,
                }
                return Ok(Node::Include { at, name, dot });
            }
            _ if self.in_range && self.eat("break") => Node::Break,
            _ if self.in_range && self.eat("continue") => Node::Continue,
            _ => Node::Action(self.pipeline(1)?),
        };
        self.close().map(|()| node)
    }

    /// Parses an `if`, a `with` or a `range`, up to and including its `end`.
    fn control(&mut self, at: usize, keyword: &str) -> Result<Node<'a>> {
        self.next += 1;
        let scope = self.variables.len();
        let is_range = keyword == "range";
        let arm = self.arm(is_range)?;
        let mut arms = Vec::new();
        let mut otherwise = Vec::new();
        while self.eat("else") {
            if is_range || !self.eat(keyword) {
                self.close()?;
                otherwise = self.nested(Self::nodes)?;
                break;
            }
            arms.push(self.arm(false)?);
        }
        self.end(at)?;
        self.variables.truncate(scope);

        if is_range {
            return Ok(Node::Range { arm, otherwise });
        }
        arms.insert(0, arm);
        Ok(Node::Choice {
            arms,
            otherwise,
            sets_dot: keyword == "with",
        })
    }

    fn arm(&mut self, is_range: bool) -> Result<Arm<'a>> {
        let pipeline = self.pipeline(if is_range { 2 } else { 1 })?;
        self.close()?;
        let outer = self.in_range;
        self.in_range |= is_range;
        let body = self.nested(Self::nodes)?;
        self.in_range = outer;
        Ok(Arm { pipeline, body })
    }

    fn name(&mut self) -> Result<String> {
        let Kind::Constant(Value::String(name)) = self.peek(0) else {
            return Err(self.problem("expected a template's name, in quotes"));
        };
        self.next += 1;
        Ok(name.to_string())
    }

    /// Parses the body of a `define` or a `block`. A blank body gives way to another of that name.
    fn define(&mut self, at: usize, name: String) -> Result<()> {
        self.close()?;
        let outer_variables = mem::replace(&mut self.variables, vec!["$"]);
        let outer_in_range = mem::take(&mut self.in_range);
        let body = self.nested(Self::nodes)?;
        self.variables = outer_variables;
        self.in_range = outer_in_range;
        self.end(at)?;

        let is_blank = |nodes: &Vec<Node>| {
            nodes
                .iter()
                .all(|node| matches!(node, Node::Text(_, text) if text.trim().is_empty()))
        };
        if self.defined.get(&name).is_none_or(is_blank) {
            self.defined.insert(name, body);
        } else if !is_blank(&body) {
            return Err(Problem::new(
                at,
                format!("the template `{name}` is defined twice"),
            ));
        }
        Ok(())
    }

    fn pipeline(&mut self, most_targets: usize) -> Result<Pipeline<'a>> {
        let at = self.token(0).at;
        let (targets, sign) = match [0, 1, 2, 3].map(|ahead| self.peek(ahead)) {
            [Kind::Variable(a), Kind::Word(sign @ (":=" | "=")), ..] => (vec![a], sign),
            [
                Kind::Variable(a),
                Kind::Word(","),
                Kind::Variable(b),
                Kind::Word(sign @ (":=" | "=")),
            ] if most_targets == 2 => (vec![a, b], sign),
            _ => (Vec::new(), ""),
        };
        // Each target is followed by one token: a comma or the sign.
        self.next += 2 * targets.len();

        let mut commands = vec![self.command()?];
        while self.eat("|") && !matches!(self.peek(0), Kind::Close | Kind::Word(")")) {
            let command = self.command()?;
            if matches!(command.head.term, Term::Constant(_)) {
                return Err(Problem::new(
                    command.head.at,
                    "expected a function after `|`",
                ));
            }
            commands.push(command);
        }

        self.variables.extend(&targets);
        Ok(Pipeline {
            at,
            targets,
            declares: sign == ":=",
            commands,
        })
    }

    fn command(&mut self) -> Result<Command<'a>> {
        let mut command = Command {
            head: self.operand()?,
            arguments: Vec::new(),
        };
        while !matches!(self.peek(0), Kind::Close | Kind::Word("|" | ")")) {
            if !self.token(0).follows_space {
                return Err(self.problem("expected a space or the end of the action"));
            }
            command.arguments.push(self.operand()?);
        }
        Ok(command)
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let at = self.token(0).at;
        let kind = self.peek(0);
        let refuse = |message: String| Err(Problem::new(at, message));
        self.next += 1;

        let mut fields = Vec::new();
        let term = match kind {
            Kind::Constant(value) => {
                return Ok(Operand {
                    at,
                    term: Term::Constant(value),
                    fields,
                });
            }
            Kind::Word(".") => {
                return Ok(Operand {
                    at,
                    term: Term::Dot,
                    fields,
                });
            }
            Kind::Field(name) => {
                fields.push(name);
                Term::Dot
            }
            Kind::Variable(name) if self.variables.contains(&name) => Term::Variable(name),
            Kind::Variable(name) => return refuse(format!("`{name}` is not declared")),
            Kind::Word("(") => {
                let group = self.nested(|parser| parser.pipeline(1))?;
                if !self.eat(")") {
                    return refuse("this `(` is not closed".into());
                }
                Term::Group(group)
            }
            Kind::Word(
                word @ (")" | "|" | "," | "=" | ":=" | "if" | "with" | "range" | "else" | "end"
                | "define" | "block" | "template" | "break" | "continue"),
            ) => return refuse(format!("`{word}` cannot stand here")),
            Kind::Word(name) => match functions::find(name) {
                Some(function) => Term::Function(name, function),
                None => return refuse(format!("the function `{name}` is not supported")),
            },
            Kind::Text(_) | Kind::Open | Kind::Close | Kind::End => {
                return refuse("expected a value".into());
            }
        };

        while let Token {
            kind: Kind::Field(name),
            follows_space: false,
            ..
        } = self.token(0)
        {
            fields.push(name);
            self.next += 1;
        }
        Ok(Operand { at, term, fields })
    }
}
