//! What the host works out around a provider's plan: the state that it proposes, and the changes that
//! it ignores.

use super::path::Problem;
use super::value::{sort_set, unknown_attribute};
use super::{Block, Content, Nesting, Path, Step, Type, Value};

impl Block {
    /// The configuration, with the prior value of each computed attribute that it leaves null.
    pub(super) fn proposed(&self, prior: &Value, config: &Value) -> Value {
        if config.members().is_none() {
            return config.clone();
        }
        let attributes = self.attributes.iter().map(|(name, attribute)| {
            let (prior, config) = (prior.get(name), config.get(name));
            let value = match &attribute.content {
                // Only a configuration can have set that, and it no longer does.
                Content::Nested(nesting, block)
                    if config.is_null()
                        && attribute.optional
                        && objects(*nesting, prior).any(|it| block.was_configured(it)) =>
                {
                    Value::Null
                }
                _ if attribute.computed && config.is_null() => prior.clone(),
                Content::Nested(nesting, block) => block.all_proposed(*nesting, prior, config),
                Content::Plain(_) => config.clone(),
            };
            (name, value)
        });
        let blocks = self.blocks.iter().map(|(name, it)| {
            let all = it
                .block
                .all_proposed(it.nesting, prior.get(name), config.get(name));
            (
                name,
                if it.r#type() == Type::Dynamic {
                    all.convert(&Type::Dynamic).unwrap_or(all)
                } else {
                    all
                },
            )
        });
        attributes.chain(blocks).collect()
    }

    fn all_proposed(&self, nesting: Nesting, prior: &Value, config: &Value) -> Value {
        match (nesting, config.bare()) {
            (Nesting::Single | Nesting::Group, _) => self.proposed(prior, config),
            (Nesting::Map, Value::Map(members)) => members
                .iter()
                .map(|(key, it)| (key, self.proposed(prior.get(key), it)))
                .collect(),
            (Nesting::List, Value::List(items)) => {
                let priors = prior.items().iter().chain(std::iter::repeat(&Value::Null));
                Value::List(
                    items
                        .iter()
                        .zip(priors)
                        .map(|(it, prior)| self.proposed(prior, it))
                        .collect(),
                )
            }
            (Nesting::Set, Value::List(items)) => {
                let mut unpaired: Vec<_> = prior.items().iter().collect();
                let pair = |item: &Value| match unpaired
                    .iter()
                    .position(|it| self.could_come_from(it, item))
                {
                    Some(index) => self.proposed(unpaired.remove(index), item),
                    None => item.clone(),
                };
                let mut items = items.iter().map(pair).collect();
                sort_set(&mut items);
                Value::List(items)
            }
            _ => config.clone(),
        }
    }

    /// Whether `prior` differs from `config` only in computed attributes that this leaves null.
    fn could_come_from(&self, prior: &Value, config: &Value) -> bool {
        let plain = self
            .attributes
            .iter()
            .filter(|(_, it)| matches!(it.content, Content::Plain(_)));
        let is_filled = |name: &str| {
            self.attributes.get(name).is_some_and(|it| it.computed) && config.get(name).is_null()
        };
        let mut plain = plain.map(|(name, _)| name);
        prior.is_null() == config.is_null()
            && plain.all(|name| is_filled(name) || prior.get(name) == config.get(name))
            && self.nested().all(|(name, nesting, block)| {
                let (prior, config) = (prior.get(name), config.get(name));
                let keys = |it: &Value| {
                    it.members()
                        .filter(|_| nesting == Nesting::Map)
                        .map(|it| Vec::from_iter(it.keys().cloned()))
                };
                is_filled(name)
                    || prior == config
                    || (nesting != Nesting::Set
                        && keys(prior) == keys(config)
                        && objects(nesting, prior).count() == objects(nesting, config).count()
                        && objects(nesting, prior)
                            .zip(objects(nesting, config))
                            .all(|(one, other)| block.could_come_from(one, other)))
            })
    }

    fn was_configured(&self, object: &Value) -> bool {
        self.attributes
            .iter()
            .any(|(name, it)| !it.computed && !object.get(name).is_null())
            || self.nested().any(|(name, nesting, block)| {
                objects(nesting, object.get(name)).any(|it| block.was_configured(it))
            })
    }

    /// Copies the prior value at `path` into `config`, where both have what lies above it.
    pub(super) fn ignore(
        &self,
        path: &Path,
        prior: &Value,
        config: &mut Value,
    ) -> Result<(), Problem> {
        let name = path.0.first().map(Step::to_string).unwrap_or_default();
        match self.attributes.get(&name) {
            None if !self.blocks.contains_key(&name) => {
                return Err(unknown_attribute(
                    &name,
                    self.attributes.keys().chain(self.blocks.keys()),
                ));
            }
            Some(attribute) if !attribute.optional && !attribute.required => return Ok(()),
            _ => {}
        }
        let Some((last, above)) = path.0.split_last().filter(|_| !prior.is_null()) else {
            return Ok(());
        };
        let kept = prior.at(path).cloned();
        let Some(parent) = above.iter().try_fold(config, Value::part_mut) else {
            return Ok(());
        };
        match (parent.bare_mut(), kept) {
            (Value::Map(members), Some(kept)) => drop(members.insert(last.to_string(), kept)),
            // A key that the prior map lacks is not added; an object keeps its attributes.
            (Value::Map(members), None)
                if prior
                    .at(&Path(above.to_vec()))
                    .is_some_and(|it| it.members().is_some()) =>
            {
                members.remove(&last.to_string());
            }
            (parent, Some(kept)) => parent
                .part_mut(last)
                .into_iter()
                .for_each(|it| *it = kept.clone()),
            (_, None) => {}
        }
        Ok(())
    }

    /// Takes out what only the provider may set, which ignoring a block's changes has copied in.
    pub(super) fn clear_computed(&self, config: &mut Value) {
        self.visit_mut(config, &mut |block, members| {
            let computed = block
                .attributes
                .iter()
                .filter(|(_, it)| !it.optional && !it.required);
            members.extend(computed.map(|(name, _)| (name.clone(), Value::Null)));
        });
    }

    /// For whatever a provider returns: a write-only value is never kept, and older providers have
    /// null where there are no blocks.
    pub(super) fn tidy(&self, state: &mut Value) {
        self.visit_mut(state, &mut |block, members| {
            let write_only = block.attributes.iter().filter(|(_, it)| it.write_only);
            members.extend(write_only.map(|(name, _)| (name.clone(), Value::Null)));
            for (name, nested) in block
                .blocks
                .iter()
                .filter(|(_, it)| matches!(it.nesting, Nesting::List | Nesting::Set))
            {
                if let Some(all @ Value::Null) = members
                    .get_mut(name)
                    .filter(|_| nested.r#type() != Type::Dynamic)
                {
                    *all = Value::List(Vec::new());
                }
            }
        });
    }

    fn visit_mut(
        &self,
        object: &mut Value,
        visit: &mut impl FnMut(&Self, &mut std::collections::BTreeMap<String, Value>),
    ) {
        let Value::Map(members) = object.bare_mut() else {
            return;
        };
        visit(self, members);
        for (name, nesting, block) in self.nested() {
            let Some(all) = members.get_mut(name) else {
                continue;
            };
            let each = if nesting.is_one() {
                vec![all]
            } else {
                all.parts_mut()
            };
            each.into_iter().for_each(|it| block.visit_mut(it, visit));
        }
    }
}

/// The objects that the value of a nested block or attribute holds.
pub(super) fn objects(nesting: Nesting, all: &Value) -> impl Iterator<Item = &Value> {
    let one = Some(all).filter(|it| nesting.is_one() && it.members().is_some());
    one.into_iter()
        .chain(all.parts().filter(move |_| !nesting.is_one()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::builtin::attribute;
    use crate::provider::{Attribute, NestedBlock};

    fn value(json: &str) -> Value {
        Value::from_json(&json.parse().unwrap()).unwrap()
    }

    fn rule() -> Block {
        let attributes = [
            attribute("port", Type::Number, "optional"),
            attribute("id", Type::String, "computed"),
        ];
        Block {
            attributes: attributes.into(),
            ..Block::default()
        }
    }

    fn holding(nesting: Nesting) -> Block {
        let nested = NestedBlock {
            nesting,
            block: rule(),
            min_items: 0,
            max_items: 0,
        };
        Block {
            blocks: [("rule".to_owned(), nested)].into(),
            ..Block::default()
        }
    }

    fn proposed(block: &Block, prior: &str, config: &str) -> String {
        block
            .proposed(&value(prior), &block.configured(&value(config)).unwrap())
            .to_json()
            .to_string()
    }

    #[test]
    fn nested_objects_are_paired_by_index_or_by_what_was_configured() {
        let (prior, config) = (
            r#"{"rule":[{"id":"a","port":1},{"id":"b","port":2}]}"#,
            r#"{"rule":[{"port":2},{"port":3}]}"#,
        );
        assert_eq!(
            proposed(&holding(Nesting::List), prior, config),
            r#"{"rule":[{"id":"a","port":2},{"id":"b","port":3}]}"#
        );
        assert_eq!(
            proposed(&holding(Nesting::Set), prior, config),
            r#"{"rule":[{"id":null,"port":3},{"id":"b","port":2}]}"#
        );
        let by_key = proposed(
            &holding(Nesting::Map),
            r#"{"rule":{"k":{"id":"a","port":1}}}"#,
            r#"{"rule":{"j":{},"k":{}}}"#,
        );
        assert_eq!(
            by_key,
            r#"{"rule":{"j":{"id":null,"port":null},"k":{"id":"a","port":null}}}"#
        );
        assert_eq!(
            proposed(&holding(Nesting::Group), "null", "{}"),
            r#"{"rule":{"id":null,"port":null}}"#
        );
    }

    #[test]
    fn a_nested_attribute_that_was_removed_is_not_kept_as_computed() {
        let (name, plain) = attribute("rule", Type::String, "optional");
        let nested = Attribute {
            content: Content::Nested(Nesting::Single, rule()),
            computed: true,
            ..plain
        };
        let block = Block {
            attributes: [(name, nested)].into(),
            ..Block::default()
        };
        assert_eq!(
            proposed(&block, r#"{"rule":{"id":"a","port":1}}"#, "{}"),
            r#"{"rule":null}"#
        );
        assert_eq!(
            proposed(&block, r#"{"rule":{"id":"a","port":null}}"#, "{}"),
            r#"{"rule":{"id":"a","port":null}}"#
        );
    }
}
