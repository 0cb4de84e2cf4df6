//! What an evaluation reads, and what it remembers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::index::Index;
use crate::outcome::{Cause, Miss, Outcome};
use crate::tree::{Callee, DocumentId, Filter, Program};
use crate::value::Value;

type Results = BTreeMap<(DocumentId, Vec<Value>), Outcome<Value>>;

/// The value of each slot of a clause.
pub(super) type Frame = [Value];
/// Why a query may not have come this far, if it may not.
pub(super) type Doubt<'a> = Option<&'a Cause>;
/// Takes each solution of a query.
pub(super) type Next<'a> = &'a mut dyn FnMut(&mut Frame, Doubt<'_>) -> Flow;
/// `Ok` asks for more solutions.
pub(super) type Flow = Result<(), Stop>;

pub(super) enum Stop {
    /// No further solution could change the result.
    Enough,
    Error(Cause),
}

/// What an evaluation has done besides giving results.
#[derive(Default)]
pub struct Trace {
    /// What the policies have printed.
    pub printed: RefCell<Vec<String>>,
    /// Whether a policy has found a key in `input`.
    pub has_found_key: Cell<bool>,
    /// The keys that policies have looked for in `input`, and not found.
    pub missed_keys: RefCell<Vec<Value>>,
    /// How many queries are being solved, one within another.
    pub(super) depth: Cell<usize>,
}

/// A `with` makes a new evaluator, since it voids all that is remembered.
pub struct Evaluator<'a> {
    pub(super) program: &'a Program,
    pub(super) trace: &'a Trace,
    pub(super) world: World,
    /// The result of each rule, and of each function for the arguments that it has had.
    pub(super) results: RefCell<Results>,
    /// How many members those results and arguments have.
    pub(super) remembered: Cell<usize>,
    /// The index of each scan, by the address of its filters.
    pub(super) indexes: RefCell<BTreeMap<*const Filter, Index>>,
}

/// All that a `with` can replace.
#[derive(Clone)]
pub(super) struct World {
    pub input: Value,
    /// `data` without the policies' rules.
    pub data: Value,
    /// The paths at which `data` stands in for the rules.
    pub replaced: Vec<Vec<Value>>,
    /// The latest for a function counts.
    pub mocks: Vec<(Callee, Mock)>,
}

#[derive(Clone)]
pub(super) enum Mock {
    Result(Value),
    Function(Callee),
}

impl<'a> Evaluator<'a> {
    pub fn new(program: &'a Program, input: Value, data: Value, trace: &'a Trace) -> Self {
        let world = World {
            input,
            data,
            replaced: Vec::new(),
            mocks: Vec::new(),
        };
        Self::in_world(program, trace, world)
    }

    pub(super) fn in_world(program: &'a Program, trace: &'a Trace, world: World) -> Self {
        Self {
            program,
            trace,
            world,
            results: RefCell::default(),
            remembered: Cell::default(),
            indexes: RefCell::default(),
        }
    }
}

/// The result of a query that has been run for all the solutions that are wanted.
pub(super) fn finish(flow: Flow) -> Outcome<()> {
    match flow {
        Ok(()) | Err(Stop::Enough) => Ok(()),
        Err(Stop::Error(cause)) => Err(Miss::Error(cause)),
    }
}
