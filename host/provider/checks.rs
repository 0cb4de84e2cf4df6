//! Holds a provider to its word, as Terraform does for all but those on the old SDK.

use super::path::{Problem, each_item, each_member};
use super::proposal::objects;
use super::{Block, Content, Nesting, Type, Value};

impl Block {
    /// A plan keeps what was configured, or the prior value where that means the same.
    pub(super) fn check_plan(
        &self,
        prior: &Value,
        config: &Value,
        planned: &Value,
    ) -> Result<(), Problem> {
        each_member(&self.attributes, |name, attribute| {
            let (prior, config, planned) = (prior.get(name), config.get(name), planned.get(name));
            let is_kept =
                planned == config || (planned == prior && !config.is_null() && !prior.is_null());
            let is_free = attribute.write_only
                || !config.is_known()
                || (attribute.computed && config.is_null());
            match attribute.content {
                Content::Plain(_) if !is_kept && !is_free => {
                    Err(Problem::new("its plan differs from the configuration"))
                }
                _ => Ok(()),
            }
        })?;
        let configured = self.nested().filter(|(name, nesting, _)| {
            // The items of a set cannot be paired.
            *nesting != Nesting::Set
                && !config.get(name).is_null()
                && *config.get(name).bare() != Value::Unknown
        });
        each_member(
            configured.map(|(name, nesting, block)| (name, (nesting, block))),
            |name, (nesting, block)| {
                let [priors, configs, plans] = [prior, config, planned]
                    .map(|it| Vec::from_iter(objects(nesting, it.get(name))));
                if configs.len() != plans.len() {
                    return Err(Problem::new("its plan has another number of these"));
                }
                let prior = |index: usize| priors.get(index).copied().unwrap_or(&Value::Null);
                each_item(
                    configs.into_iter().zip(plans),
                    |index, (config, planned)| block.check_plan(prior(index), config, planned),
                )
            },
        )
        .map(drop)
    }
}

/// `actual` has every value that `planned` knew.
pub(super) fn check_kept(r#type: &Type, planned: &Value, actual: &Value) -> Result<(), Problem> {
    let r#type = if let Value::Typed(own, _) = planned {
        own
    } else {
        r#type
    };
    let part = |r#type: Option<&Type>, planned, actual| {
        check_kept(r#type.unwrap_or(&Type::Dynamic), planned, actual)
    };
    match (planned.bare(), actual.bare()) {
        (Value::Unknown, _) => Ok(()),
        (planned, actual) if planned == actual => Ok(()),
        // Unknown items may turn out equal, and sort anywhere.
        (Value::List(planned), Value::List(actual)) if matches!(r#type, Type::Set(_)) => {
            let mut known = planned.iter().filter(|it| it.is_known());
            let is_kept = actual.len() <= planned.len() && known.all(|it| actual.contains(it));
            if is_kept {
                Ok(())
            } else {
                Err(Problem::new("it differs from the plan"))
            }
        }
        (Value::List(planned), Value::List(actual)) if planned.len() == actual.len() => {
            each_item(planned.iter().zip(actual), |index, (one, other)| {
                part(r#type.item(index), one, other)
            })
            .map(drop)
        }
        (Value::Map(planned), Value::Map(actual)) if planned.keys().eq(actual.keys()) => {
            each_member(planned, |key, it| {
                part(r#type.member(key), it, &actual[key])
            })
            .map(drop)
        }
        _ => Err(Problem::new("it differs from the plan")),
    }
}
