//! A parsed template. Every position is a byte offset in its source.

use std::collections::BTreeMap;

use crate::functions::Function;
use crate::value::Value;

pub struct Template<'a> {
    pub body: Vec<Node<'a>>,
    pub defined: BTreeMap<String, Vec<Node<'a>>>,
}

pub enum Node<'a> {
    Text(usize, &'a str),
    Action(Pipeline<'a>),
    /// `if` or `with`, and each `else if` or `else with` after it.
    Choice {
        arms: Vec<Arm<'a>>,
        otherwise: Vec<Self>,
        sets_dot: bool,
    },
    Range {
        arm: Arm<'a>,
        otherwise: Vec<Self>,
    },
    Include {
        at: usize,
        name: String,
        dot: Option<Pipeline<'a>>,
    },
    Break,
    Continue,
}

pub struct Arm<'a> {
    pub pipeline: Pipeline<'a>,
    pub body: Vec<Node<'a>>,
}

pub struct Pipeline<'a> {
    pub at: usize,
    /// The variables before `:=` or `=`.
    pub targets: Vec<&'a str>,
    pub declares: bool,
    pub commands: Vec<Command<'a>>,
}

pub struct Command<'a> {
    pub head: Operand<'a>,
    pub arguments: Vec<Operand<'a>>,
}

pub struct Operand<'a> {
    pub at: usize,
    pub term: Term<'a>,
    pub fields: Vec<&'a str>,
}

pub enum Term<'a> {
    Dot,
    Variable(&'a str),
    Constant(Value),
    Function(&'a str, &'static Function),
    Group(Pipeline<'a>),
}

/// An error at a place in the source.
pub struct Problem {
    at: usize,
    message: String,
}

impl Problem {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self {
            at,
            message: message.into(),
        }
    }

    pub fn describe(&self, name: &str, source: &str) -> String {
        let before = &source[..self.at];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{name}:{line}:{column}: {}", self.message)
    }
}
