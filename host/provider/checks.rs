//! Checks that a provider's plan follows the configuration, and that its apply follows the plan. As
//! in Terraform, providers on the old SDK are exempt.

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
        self.check_planned_attributes(prior, config, planned)?;
        self.check_planned_nested(prior, config, planned)
    }

    fn check_planned_attributes(
        &self,
        prior: &Value,
        config: &Value,
        planned: &Value,
    ) -> Result<(), Problem> {
        each_member(&self.attributes, |name, attribute| {
            let prior = prior.get(name);
            let config = config.get(name);
            let planned = planned.get(name);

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
        })
        .map(drop)
    }

    fn check_planned_nested(
        &self,
        prior: &Value,
        config: &Value,
        planned: &Value,
    ) -> Result<(), Problem> {
        let configured = self.nested().filter(|(name, nesting, _)| {
            // The items of a set cannot be paired.
            *nesting != Nesting::Set
                && !config.get(name).is_null()
                && *config.get(name).bare() != Value::Unknown
        });

        each_member(
            configured.map(|(name, nesting, block)| (name, (nesting, block))),
            |name, (nesting, block)| {
                let priors: Vec<_> = objects(nesting, prior.get(name)).collect();
                let configs: Vec<_> = objects(nesting, config.get(name)).collect();
                let plans: Vec<_> = objects(nesting, planned.get(name)).collect();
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

/// Checks that `actual` has every value that was known in `planned`.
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
            let mut known = planned.iter().filter(|item| item.is_known());
            let is_kept = actual.len() <= planned.len() && known.all(|item| actual.contains(item));
            if is_kept {
                Ok(())
            } else {
                Err(Problem::new("it differs from the plan"))
            }
        }
        (Value::List(planned), Value::List(actual)) if planned.len() == actual.len() => {
            each_item(planned.iter().zip(actual), |index, (planned, actual)| {
                part(r#type.item(index), planned, actual)
            })
            .map(drop)
        }
        (Value::Map(planned), Value::Map(actual)) if planned.keys().eq(actual.keys()) => {
            each_member(planned, |key, member| {
                part(r#type.member(key), member, &actual[key])
            })
            .map(drop)
        }
        _ => Err(Problem::new("it differs from the plan")),
    }
}
