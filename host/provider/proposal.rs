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
            let prior = prior.get(name);
            let config = config.get(name);
            let value = match &attribute.content {
                // Only a configuration can have set the prior value, and it no longer does.
                Content::Nested(nesting, block)
                    if config.is_null()
                        && attribute.optional
                        && objects(*nesting, prior).any(|object| block.was_configured(object)) =>
                {
                    Value::Null
                }
                _ if attribute.computed && config.is_null() => prior.clone(),
                Content::Nested(nesting, block) => block.all_proposed(*nesting, prior, config),
                Content::Plain(_) => config.clone(),
            };
            (name, value)
        });

        let blocks = self.blocks.iter().map(|(name, nested)| {
            let mut value =
                nested
                    .block
                    .all_proposed(nested.nesting, prior.get(name), config.get(name));
            if nested.r#type() == Type::Dynamic {
                value = value.convert(&Type::Dynamic).unwrap_or(value);
            }
            (name, value)
        });
        attributes.chain(blocks).collect()
    }

    /// Pairs each configured object of a nested block or attribute with its prior one, and proposes
    /// a value for each pair.
    fn all_proposed(&self, nesting: Nesting, prior: &Value, config: &Value) -> Value {
        match (nesting, config.bare()) {
            (Nesting::Single | Nesting::Group, _) => self.proposed(prior, config),
            (Nesting::Map, Value::Map(members)) => members
                .iter()
                .map(|(key, member)| (key, self.proposed(prior.get(key), member)))
                .collect(),
            (Nesting::List, Value::List(items)) => {
                let priors = prior.items().iter().chain(std::iter::repeat(&Value::Null));
                Value::List(
                    items
                        .iter()
                        .zip(priors)
                        .map(|(item, prior)| self.proposed(prior, item))
                        .collect(),
                )
            }
            (Nesting::Set, Value::List(items)) => {
                let mut unpaired: Vec<_> = prior.items().iter().collect();
                let pair = |item: &Value| match unpaired
                    .iter()
                    .position(|prior| self.could_come_from(prior, item))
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

    /// Whether `prior` differs from `config` only in computed attributes that `config` leaves null.
    fn could_come_from(&self, prior: &Value, config: &Value) -> bool {
        let is_filled = |name: &str| {
            self.attributes
                .get(name)
                .is_some_and(|attribute| attribute.computed)
                && config.get(name).is_null()
        };
        let mut plain_names = self
            .attributes
            .iter()
            .filter(|(_, attribute)| matches!(attribute.content, Content::Plain(_)))
            .map(|(name, _)| name);

        prior.is_null() == config.is_null()
            && plain_names.all(|name| is_filled(name) || prior.get(name) == config.get(name))
            && self.nested().all(|(name, nesting, block)| {
                is_filled(name)
                    || block.all_could_come_from(nesting, prior.get(name), config.get(name))
            })
    }

    /// [`Self::could_come_from`] for all the objects of a nested block or attribute.
    fn all_could_come_from(&self, nesting: Nesting, prior: &Value, config: &Value) -> bool {
        let keys = |value: &Value| {
            value
                .members()
                .filter(|_| nesting == Nesting::Map)
                .map(|members| members.keys().cloned().collect::<Vec<_>>())
        };

        prior == config
            || (nesting != Nesting::Set
                && keys(prior) == keys(config)
                && objects(nesting, prior).count() == objects(nesting, config).count()
                && objects(nesting, prior)
                    .zip(objects(nesting, config))
                    .all(|(prior, config)| self.could_come_from(prior, config)))
    }

    /// Whether `object` has, at any depth, a value that only a configuration can have set.
    fn was_configured(&self, object: &Value) -> bool {
        self.attributes
            .iter()
            .any(|(name, attribute)| !attribute.computed && !object.get(name).is_null())
            || self.nested().any(|(name, nesting, block)| {
                objects(nesting, object.get(name)).any(|inner| block.was_configured(inner))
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
                    .is_some_and(|prior_parent| prior_parent.members().is_some()) =>
            {
                members.remove(&last.to_string());
            }
            (parent, Some(kept)) => {
                if let Some(part) = parent.part_mut(last) {
                    *part = kept;
                }
            }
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
                .filter(|(_, attribute)| !attribute.optional && !attribute.required);
            members.extend(computed.map(|(name, _)| (name.clone(), Value::Null)));
        });
    }

    /// Normalises a state that a provider returned. A write-only value is never kept, and older
    /// providers give null for an empty list or set of blocks.
    pub(super) fn tidy(&self, state: &mut Value) {
        self.visit_mut(state, &mut |block, members| {
            let write_only = block
                .attributes
                .iter()
                .filter(|(_, attribute)| attribute.write_only);
            members.extend(write_only.map(|(name, _)| (name.clone(), Value::Null)));

            for (name, nested) in &block.blocks {
                if matches!(nested.nesting, Nesting::List | Nesting::Set)
                    && nested.r#type() != Type::Dynamic
                    && let Some(value @ Value::Null) = members.get_mut(name)
                {
                    *value = Value::List(Vec::new());
                }
            }
        });
    }

    /// Calls `visit` with the members of `object`, then with those of each object nested in it.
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
            let Some(value) = members.get_mut(name) else {
                continue;
            };
            let inner_objects = if nesting.is_one() {
                vec![value]
            } else {
                value.parts_mut()
            };
            for inner in inner_objects {
                block.visit_mut(inner, visit);
            }
        }
    }
}

/// The objects that the value of a nested block or attribute holds.
pub(super) fn objects(nesting: Nesting, value: &Value) -> impl Iterator<Item = &Value> {
    let single = (nesting.is_one() && value.members().is_some()).then_some(value);
    let many = value.parts().filter(move |_| !nesting.is_one());
    single.into_iter().chain(many)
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
        let prior = r#"{"rule":[{"id":"a","port":1},{"id":"b","port":2}]}"#;
        let config = r#"{"rule":[{"port":2},{"port":3}]}"#;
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
