//! Parses a template into a tree.

mod literal;
mod parser;
mod tokens;
mod tree;

pub use parser::parse;
pub use tree::{Arm, Command, Node, Operand, Pipeline, Problem, Template, Term};
