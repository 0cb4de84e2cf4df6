//! Planning and applying: the part of Terraform's core that lies around a provider's calls.

use super::checks::check_kept;
use super::{
    Applied, Block, ChangeOptions, Diff, Object, Path, Planned, Provider, Step, Timeouts, Value,
    builtin, failed,
};
use crate::report::Result;
use crate::{Action, Error};

impl Provider {
    /// Works out what takes `prior` to `config`, which may have unknowns. If it has, plan again
    /// before the apply, once they are known.
    pub async fn plan(
        &self,
        r#type: &str,
        prior: Option<&Object>,
        config: &Value,
        options: &ChangeOptions,
    ) -> Result<Diff> {
        self.clean(self.plan_change(r#type, prior, config, options).await)
    }

    /// Plans the deletion of `prior`.
    pub async fn plan_delete(&self, prior: &Object, timeouts: Timeouts) -> Result<Diff> {
        let planning = async {
            let block = &self.resource(&prior.r#type)?.0.block;
            let mut planned = Object {
                attributes: Value::Null,
                ..prior.clone()
            };
            if let Some(call) = self
                .call(block, &[&prior.attributes])
                .filter(|call| call.plugin.plans_deletes())
            {
                planned.private = call
                    .plan(prior, [&Value::Null; 2], timeouts.for_operation("read"))
                    .await?
                    .object
                    .private;
            }
            Ok(diff(
                block,
                Some(Action::Delete),
                Some(prior),
                planned,
                Value::Null,
                timeouts,
            ))
        };
        self.clean(planning.await)
    }

    /// Carries out a plan. A replacement deletes first. No review sees the change; to have it
    /// reviewed, use [`Runtime::resources`](crate::Runtime::resources).
    ///
    /// To stop it, use the [`Control`](crate::Control). Dropping the future loses what it has made.
    pub async fn apply(&self, diff: &Diff) -> Applied {
        if diff.action != Some(Action::Replace) {
            return self.apply_one(diff).await;
        }
        match self.apply_delete(diff).await {
            Applied { error: None, .. } => self.apply_one(&diff.clone().into_creation()).await,
            failed => failed,
        }
    }

    /// Deletes the prior object of a delete or a replacement.
    pub(crate) async fn apply_delete(&self, diff: &Diff) -> Applied {
        let planned = match &diff.prior {
            Some(prior) if diff.action == Some(Action::Replace) => {
                self.plan_delete(prior, diff.timeouts).await
            }
            _ => Ok(diff.clone()),
        };
        match planned {
            Ok(delete) => self.apply_one(&delete).await,
            Err(error) => Applied {
                object: diff.prior.clone(),
                error: Some(error),
            },
        }
    }

    /// Plans again with a configuration that is known now. The result may only fill in what
    /// `reviewed` left unknown.
    pub(crate) async fn complete(
        &self,
        reviewed: &Diff,
        config: &Value,
        options: &ChangeOptions,
    ) -> Result<Diff> {
        let last = self
            .plan(&reviewed.planned.r#type, reviewed.prior(), config, options)
            .await?;

        let differs = |cause: String| {
            failed(format!(
                "its final plan is not the one that was reviewed: {cause}"
            ))
            .with_help("plan again")
        };
        if last.action.is_some() && last.action != reviewed.action {
            return Err(differs("it would be replaced".to_owned()));
        }
        check_kept(&last.r#type, reviewed.proposed(), last.proposed())
            .map_err(|problem| differs(Error::from(problem).to_string()))?;
        Ok(last)
    }

    async fn plan_change(
        &self,
        r#type: &str,
        prior: Option<&Object>,
        config: &Value,
        options: &ChangeOptions,
    ) -> Result<Diff> {
        let (schema, blank) = self.resource(r#type)?;
        let timeouts = options.timeouts;
        if prior.is_some_and(|prior| prior.r#type != r#type) {
            return Err(Error::invalid("the prior object is of another type"));
        }
        let (block, config) = self
            .validated(
                r#type,
                &with_timeouts(&schema.block, config, timeouts),
                false,
            )
            .await?;

        // A tainted object is replaced, so it is planned as if it did not exist.
        let untainted = prior.filter(|prior| !prior.tainted);
        let base = untainted.unwrap_or(&blank);
        let effective = with_changes_ignored(block, &config, &base.attributes, &options.ignore)?;
        let Planned {
            object,
            requires_replace,
            ..
        } = self.ask_plan(block, base, &effective, timeouts).await?;
        let Some(untainted) = untainted else {
            let action = if prior.is_some() {
                Action::Replace
            } else {
                Action::Create
            };
            return Ok(diff(
                block,
                Some(action),
                prior,
                object,
                effective,
                timeouts,
            ));
        };

        let replace_paths = paths_forcing_replacement(block, requires_replace, untainted, &object);
        if replace_paths.is_empty() {
            let action = (object.attributes != untainted.attributes).then_some(Action::Update);
            return Ok(diff(block, action, prior, object, effective, timeouts));
        }

        // The first plan keeps the old object's computed values, so plan again from nothing.
        let blank = Object {
            private: object.private,
            ..blank
        };
        let replacement = self
            .ask_plan(block, &blank, &config, timeouts)
            .await?
            .object;
        Ok(Diff {
            replace_paths,
            ..diff(
                block,
                Some(Action::Replace),
                prior,
                replacement,
                config,
                timeouts,
            )
        })
    }

    /// Asks the provider for one plan, and checks its answer.
    async fn ask_plan(
        &self,
        block: &Block,
        prior: &Object,
        config: &Value,
        timeouts: Timeouts,
    ) -> Result<Planned> {
        let proposed = block.proposed(&prior.attributes, config);
        let mut planned = match self.call(block, &[&prior.attributes, config]) {
            Some(call) => {
                call.plan(prior, [&proposed, config], timeouts.for_operation("read"))
                    .await?
            }
            None => builtin::data::plan(prior, &proposed),
        };
        if planned.object.attributes.members().is_none() {
            return Err(failed("the provider has a bug: it planned no object"));
        }

        block.tidy(&mut planned.object.attributes);
        self.learn(block, &planned.object.attributes);

        if !planned.is_legacy {
            let checked = block.check_plan(&prior.attributes, config, &planned.object.attributes);
            checked.map_err(|problem| {
                failed(format!("the provider has a bug: {}", Error::from(problem)))
            })?;
        }
        Ok(planned)
    }

    /// Applies a create, an update or a delete, but not a replacement.
    async fn apply_one(&self, diff: &Diff) -> Applied {
        let unchanged = |error| Applied {
            object: diff.prior.clone(),
            error,
        };
        let verb = match diff.action {
            None => return unchanged(None),
            _ if !diff.config.is_known() => {
                return unchanged(Some(Error::invalid(
                    "the configuration has unknowns; plan again once they are known",
                )));
            }
            Some(Action::Create) => "create",
            Some(Action::Delete) => "delete",
            Some(_) => "update",
        };

        let block = match self.resource(&diff.planned.r#type) {
            Ok((schema, _)) => &schema.block,
            Err(error) => return unchanged(Some(error)),
        };

        let before = diff.before();
        let planned = &diff.planned;
        let config = &diff.config;
        let answer = match self.call(block, &[before, &planned.attributes, config]) {
            Some(call) => {
                call.apply(before, planned, config, diff.timeouts.for_operation(verb))
                    .await
            }
            None => builtin::data::apply(planned),
        };

        let Applied { object, error } = self.check_applied(answer, verb);
        if object.is_none() && error.is_some() {
            unchanged(error)
        } else {
            Applied { object, error }
        }
    }

    /// Checks a provider's answer to an apply, and makes its object fit to store. The first error
    /// is the one that is kept.
    fn check_applied(&self, answer: Applied, verb: &str) -> Applied {
        let Applied { object, mut error } = answer;
        let mut object = object.filter(|object| !object.attributes.is_null());

        let bug = |what: &str| Some(failed(format!("the provider has a bug: {what}")));
        match (&object, verb) {
            (Some(_), "delete") => error = error.or(bug("the object is still there")),
            (None, "create" | "update") => error = error.or(bug("it returned no object")),
            (Some(object), _) if !object.attributes.is_known() => {
                error = error.or(bug("it left values unknown"))
            }
            _ => {}
        }

        if let Some(object) = &mut object {
            // Whatever else fails, the object is not given up.
            match self.received(object.clone()) {
                Ok(tidy) => *object = tidy.unwrap_or_default(),
                Err(cause) => error = error.or(Some(cause)),
            }
            object.tainted |= verb == "create" && error.is_some();
        }

        let error = error.and_then(|error| self.clean::<()>(Err(error)).err());
        Applied { object, error }
    }
}

/// Returns `config` with the values of `prior` at the `ignored` paths.
fn with_changes_ignored(
    block: &Block,
    config: &Value,
    prior: &Value,
    ignored: &[Path],
) -> Result<Value> {
    let mut effective = config.clone();
    for path in ignored {
        block
            .ignore(path, prior, &mut effective)
            .map_err(|problem| Error::from(problem).at("a change to ignore"))?;
    }

    if effective != *config {
        block.clear_computed(&mut effective);
        effective = block.configured(&effective)?;
    }
    Ok(effective)
}

/// Keeps those of `paths` whose value changes or is write-only, sorted. Old providers list every
/// attribute that could force a replacement, changed or not.
fn paths_forcing_replacement(
    block: &Block,
    mut paths: Vec<Path>,
    prior: &Object,
    planned: &Object,
) -> Vec<Path> {
    paths.retain(|path| {
        let is_write_only = match &path.0[..] {
            [Step::Key(name)] => block
                .attributes
                .get(name)
                .is_some_and(|attribute| attribute.write_only),
            _ => false,
        };
        let before = prior.attributes.at(path).unwrap_or(&Value::Null);
        let after = planned.attributes.at(path).unwrap_or(&Value::Null);
        is_write_only || before != after
    });
    paths.sort();
    paths.dedup();
    paths
}

fn diff(
    block: &Block,
    action: Option<Action>,
    prior: Option<&Object>,
    planned: Object,
    config: Value,
    timeouts: Timeouts,
) -> Diff {
    let sensitive = [
        prior.map_or(&Value::Null, |prior| &prior.attributes),
        &planned.attributes,
    ]
    .map(|attributes| block.sensitive_paths(attributes));
    Diff {
        action,
        prior: prior.cloned(),
        planned,
        config,
        replace_paths: Vec::new(),
        sensitive,
        r#type: block.r#type(),
        timeouts,
    }
}

/// Puts the timeouts into the configuration's `timeouts` block, since the protocol has no field for
/// them. A block that the configuration sets itself is left alone.
fn with_timeouts(block: &Block, config: &Value, timeouts: Timeouts) -> Value {
    const NAME: &str = "timeouts";
    let accepted = block
        .nested()
        .find(|(name, nesting, _)| *name == NAME && nesting.is_one());
    let Some((_, _, timeouts_block)) = accepted else {
        return config.clone();
    };

    let text = |limit: std::time::Duration| Value::String(format!("{}ms", limit.as_millis()));
    let filled: Value = timeouts_block
        .attributes
        .keys()
        .filter_map(|name| Some((name, text(timeouts.for_operation(name)?))))
        .collect();
    if filled.parts().next().is_none() || !config.get(NAME).is_null() {
        return config.clone();
    }

    let mut members = config.members().cloned().unwrap_or_default();
    members.insert(NAME.to_owned(), filled);
    Value::Map(members)
}
