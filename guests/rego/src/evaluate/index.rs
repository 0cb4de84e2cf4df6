//! The members of a collection, by the parts that a scan's filters compare.

use std::collections::BTreeMap;

use crate::outcome::{self, Miss};
use crate::tree::Filter;
use crate::value::Value;

/// Trying each member of a smaller collection is as fast as looking it up.
const MIN_MEMBERS: usize = 16;

/// What one scan knows of the collection that it went through last.
pub(super) struct Index {
    collection: Value,
    /// It is made when the scan meets the collection again.
    table: Option<Table>,
}

#[derive(Default)]
struct Table {
    pairs: Vec<(Value, Value)>,
    /// Positions in `pairs`, by the member's part for each filter.
    positions: BTreeMap<Vec<Value>, Vec<usize>>,
    /// The positions of the members with a hidden part, which may equal anything.
    unsure: Vec<usize>,
}

impl Index {
    pub fn is_worthwhile(collection: &Value, filters: &[Filter]) -> bool {
        !filters.is_empty() && collection.size() >= MIN_MEMBERS
    }

    pub fn new(collection: &Value) -> Self {
        Self {
            collection: collection.clone(),
            table: None,
        }
    }

    pub fn is_of(&self, collection: &Value) -> bool {
        self.collection.is_same_collection(collection)
    }

    /// The keys and members that may have the `wanted` parts, in their order.
    pub fn find(&mut self, filters: &[Filter], wanted: &[Value]) -> Vec<(Value, Value)> {
        let table = self
            .table
            .get_or_insert_with(|| Table::new(&self.collection, filters));
        let sure = table.positions.get(wanted).map_or(&[][..], Vec::as_slice);
        let mut positions = [sure, &table.unsure].concat();
        positions.sort();
        positions
            .into_iter()
            .map(|position| table.pairs[position].clone())
            .collect()
    }
}

impl Table {
    fn new(collection: &Value, filters: &[Filter]) -> Self {
        let mut table = Self::default();
        for (key, member) in collection.pairs().into_iter().flatten() {
            let part = |filter: &Filter| {
                let part = filter
                    .path
                    .iter()
                    .try_fold(member.clone(), |parent, key| parent.get(key))?;
                part.shown().cloned()
            };
            let positions = match outcome::all(filters.iter().map(part)) {
                Ok(parts) => table.positions.entry(parts).or_default(),
                Err(Miss::Undefined) => continue,
                Err(_) => &mut table.unsure,
            };
            positions.push(table.pairs.len());
            table.pairs.push((key, member.clone()));
        }
        table
    }
}
