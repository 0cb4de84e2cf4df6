//! Expressions, with every name resolved.

use crate::builtins::Builtin;
use crate::outcome::{self, Outcome};
use crate::value::{Object, Value};

/// A variable's position among those of its clause.
pub type Slot = usize;
/// A package's, a rule's or a function's position in the program.
pub type DocumentId = usize;

/// `B` is what a comprehension's body is at this stage.
#[derive(Clone)]
pub enum Term<B> {
    Constant(Value),
    Variable(Slot),
    /// `_`, which matches anything and has no value.
    Wildcard,
    Input,
    Document(DocumentId),
    /// `parent[key]`, and `parent.key`.
    Index(Box<Self>, Box<Self>),
    /// An object's keys and values alternate.
    Collection(Shape, Vec<Self>),
    /// Operators are calls too.
    Call(Callee, Vec<Self>),
    /// Each solution of the body adds the values of the slots.
    Comprehension(Shape, Vec<Slot>, B),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Array,
    Set,
    Object,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Callee {
    Builtin(Builtin),
    Function(DocumentId),
    /// `walk`, the one built-in with many results.
    Walk,
    /// `print`. Each argument is the set of the values that it has.
    Print,
}

/// One `with TARGET as REPLACEMENT`.
#[derive(Clone)]
pub enum Override<B> {
    /// A path in `input`.
    Input(Vec<Value>, Term<B>),
    /// A path in `data`.
    Data(Vec<Value>, Term<B>),
    /// A function's result.
    Result(Callee, Term<B>),
    /// One function by another.
    Function(Callee, Callee),
}

impl<B> Term<B> {
    /// The terms directly within this one. Those in a comprehension's body are not among them.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Index(parent, key) => vec![parent, key],
            Self::Collection(_, parts) | Self::Call(_, parts) => parts.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn constant(&self) -> Option<&Value> {
        match self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Makes a collection, which is a constant if all of its parts are.
    pub fn collection(shape: Shape, parts: Vec<Self>) -> Self {
        let values: Option<_> = parts.iter().map(|it| it.constant().cloned()).collect();
        match values.map(|values| shape.build(values)) {
            Some(Ok(value)) => Self::Constant(value),
            _ => Self::Collection(shape, parts),
        }
    }
}

impl<B> Override<B> {
    pub fn term(&self) -> Option<&Term<B>> {
        match self {
            Self::Input(_, term) | Self::Data(_, term) | Self::Result(_, term) => Some(term),
            Self::Function(..) => None,
        }
    }
}

impl Shape {
    /// Makes a value of this shape. For an object, keys and values alternate in `parts`.
    pub fn build(self, parts: Vec<Value>) -> Outcome<Value> {
        Ok(match self {
            Self::Array => parts.into(),
            Self::Set => Value::set(parts),
            Self::Object => {
                let entry = |pair: &[Value]| Ok((pair[0].shown()?.clone(), pair[1].clone()));
                Object::new(outcome::all(parts.chunks_exact(2).map(entry))?).into()
            }
        })
    }
}
