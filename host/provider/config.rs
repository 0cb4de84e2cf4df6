//! Checks a configuration against its schema and converts it, as Terraform does before it calls a
//! provider.

use super::path::{Problem, each_item, each_member};
use super::value::{sort_set, unknown_attribute};
use super::{Attribute, Block, Content, NestedBlock, Nesting, Type, Value};

impl Block {
    /// Returns `config` with every attribute and block present and converted to its type. Null
    /// stands for an empty configuration.
    pub(super) fn configured(&self, config: &Value) -> Result<Value, Problem> {
        let names = || self.attributes.keys().chain(self.blocks.keys());
        match config.bare() {
            Value::Unknown => return Ok(Value::Unknown),
            Value::Null => {}
            Value::Map(members) => {
                let is_unknown = |key: &&String| {
                    !self.attributes.contains_key(*key) && !self.blocks.contains_key(*key)
                };
                if let Some(key) = members.keys().find(is_unknown) {
                    return Err(unknown_attribute(key, names()));
                }
            }
            _ => return Err(Problem::new("expected an object")),
        }

        let mut members = each_member(&self.attributes, |name, attribute| {
            attribute.configured(config.get(name))
        })?;
        members.append(&mut each_member(&self.blocks, |name, nested| {
            nested.configured(config.get(name))
        })?);
        Ok(Value::Map(members))
    }
}

impl Attribute {
    fn configured(&self, value: &Value) -> Result<Value, Problem> {
        match &self.content {
            _ if value.is_null() && self.required => Err(Problem::new("is required")),
            _ if !value.is_null() && !self.required && !self.optional => {
                Err(Problem::new("is set by the provider alone; remove it"))
            }
            Content::Plain(r#type) => value.convert(r#type),
            Content::Nested(..) if value.is_null() => Ok(Value::Null),
            Content::Nested(nesting, block) => all_configured(*nesting, block, value),
        }
    }
}

impl NestedBlock {
    /// As in Terraform's JSON syntax, one block may stand alone or in a list.
    fn configured(&self, value: &Value) -> Result<Value, Problem> {
        let blocks = match (self.nesting, value.bare()) {
            (Nesting::Single, Value::Null) => Value::Null,
            (Nesting::List | Nesting::Set, Value::Null) => Value::List(Vec::new()),
            (Nesting::Map, Value::Null) => Value::Map(Default::default()),
            (Nesting::List | Nesting::Set, Value::Map(_)) => {
                all_configured(self.nesting, &self.block, &Value::List(vec![value.clone()]))?
            }
            (Nesting::Single | Nesting::Group, Value::List(items)) if items.len() == 1 => {
                self.block.configured(&items[0])?
            }
            (nesting, _) => all_configured(nesting, &self.block, value)?,
        };

        let count = if self.nesting.is_one() {
            usize::from(!blocks.is_null())
        } else {
            blocks.parts().count()
        };
        match blocks {
            Value::Unknown => Ok(blocks),
            _ if count < self.min_items => Err(Problem::new(format!(
                "needs at least {} of these blocks",
                self.min_items
            ))),
            _ if count > self.max_items && self.max_items > 0 && blocks.is_known() => Err(
                Problem::new(format!("takes at most {} of these blocks", self.max_items)),
            ),
            _ if self.r#type() == Type::Dynamic => blocks.convert(&Type::Dynamic),
            _ => Ok(blocks),
        }
    }
}

/// [`Block::configured`] for all the objects of a nested block or attribute.
fn all_configured(nesting: Nesting, block: &Block, value: &Value) -> Result<Value, Problem> {
    match (nesting, value.bare()) {
        (Nesting::Single | Nesting::Group, _) | (_, Value::Unknown) => block.configured(value),
        (Nesting::Map, Value::Map(members)) => {
            each_member(members, |_, member| block.configured(member)).map(Value::Map)
        }
        (Nesting::Map, _) => Err(Problem::new("expected an object")),
        (Nesting::List | Nesting::Set, Value::List(items)) => {
            let mut items = each_item(items, |_, item| block.configured(item))?;
            if nesting == Nesting::Set {
                sort_set(&mut items);
            }
            Ok(Value::List(items))
        }
        (Nesting::List | Nesting::Set, _) => Err(Problem::new("expected a list")),
    }
}
