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
        self.clean(self.work_out(r#type, prior, config, options).await)
    }

    /// Works out the end of `prior`.
    pub async fn plan_delete(&self, prior: &Object, timeouts: Timeouts) -> Result<Diff> {
        let planning = async {
            let block = &self.resource(&prior.r#type)?.0.block;
            let mut planned = Object {
                attributes: Value::Null,
                ..prior.clone()
            };
            if let Some(call) = self
                .call(block, &[&prior.attributes])
                .filter(|it| it.plugin.plans_deletes())
            {
                planned.private = call
                    .plan(prior, [&Value::Null; 2], timeouts.of("read"))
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

    /// Carries out a plan. A replacement deletes first. No review sees this: for that, use
    /// [`Runtime::resources`](crate::Runtime::resources).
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
            .map_err(|it| differs(Error::from(it).to_string()))?;
        Ok(last)
    }

    async fn work_out(
        &self,
        r#type: &str,
        prior: Option<&Object>,
        config: &Value,
        options: &ChangeOptions,
    ) -> Result<Diff> {
        let ((schema, blank), timeouts) = (self.resource(r#type)?, options.timeouts);
        if prior.is_some_and(|it| it.r#type != r#type) {
            return Err(Error::invalid("the prior object is of another type"));
        }
        let (block, config) = self
            .validated(
                r#type,
                &with_timeouts(&schema.block, config, timeouts),
                false,
            )
            .await?;
        let sound = prior.filter(|it| !it.tainted);
        let mut kept = config.clone();
        for path in &options.ignore {
            let ignored = block.ignore(path, &sound.unwrap_or(&blank).attributes, &mut kept);
            ignored.map_err(|problem| Error::from(problem).at("a change to ignore"))?;
        }
        if kept != config {
            block.clear_computed(&mut kept);
            kept = block.configured(&kept)?;
        }
        let Planned {
            object,
            requires_replace,
            ..
        } = self
            .ask_plan(block, sound.unwrap_or(&blank), &kept, timeouts)
            .await?;
        let Some(sound) = sound else {
            let action = if prior.is_some() {
                Action::Replace
            } else {
                Action::Create
            };
            return Ok(diff(block, Some(action), prior, object, kept, timeouts));
        };
        // Old providers list every attribute that could force one.
        let forces = |path: &Path| {
            let is_write_only = matches!(&path.0[..], [Step::Key(name)] if block.attributes.get(name).is_some_and(|it| it.write_only));
            let [before, after] =
                [sound, &object].map(|it| it.attributes.at(path).unwrap_or(&Value::Null));
            is_write_only || before != after
        };
        let mut replace_paths: Vec<_> = requires_replace.into_iter().filter(forces).collect();
        if replace_paths.is_empty() {
            let action = (object.attributes != sound.attributes).then_some(Action::Update);
            return Ok(diff(block, action, prior, object, kept, timeouts));
        }
        replace_paths.sort();
        replace_paths.dedup();
        // The first plan keeps the old object's computed values.
        let anew = self
            .ask_plan(
                block,
                &Object {
                    private: object.private,
                    ..blank
                },
                &config,
                timeouts,
            )
            .await?;
        Ok(Diff {
            replace_paths,
            ..diff(
                block,
                Some(Action::Replace),
                prior,
                anew.object,
                config,
                timeouts,
            )
        })
    }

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
                call.plan(prior, [&proposed, config], timeouts.of("read"))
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
            checked.map_err(|it| failed(format!("the provider has a bug: {}", Error::from(it))))?;
        }
        Ok(planned)
    }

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
        let (before, planned, config) = (diff.before(), &diff.planned, &diff.config);
        let Applied { object, mut error } =
            match self.call(block, &[before, &planned.attributes, config]) {
                Some(call) => {
                    call.apply(before, planned, config, diff.timeouts.of(verb))
                        .await
                }
                None => builtin::data::apply(&diff.planned),
            };
        let bug = |what: &str| Some(failed(format!("the provider has a bug: {what}")));
        let mut object = object.filter(|it| !it.attributes.is_null());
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
        let error = error.and_then(|it| self.clean::<()>(Err(it)).err());
        if object.is_none() && error.is_some() {
            unchanged(error)
        } else {
            Applied { object, error }
        }
    }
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
        prior.map_or(&Value::Null, |it| &it.attributes),
        &planned.attributes,
    ]
    .map(|it| block.sensitive_paths(it));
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

/// The wire has no field for them. What the configuration itself says stands.
fn with_timeouts(block: &Block, config: &Value, timeouts: Timeouts) -> Value {
    const NAME: &str = "timeouts";
    let accepted = block
        .nested()
        .find(|(name, nesting, _)| *name == NAME && nesting.is_one());
    let names = accepted
        .into_iter()
        .flat_map(|(.., block)| block.attributes.keys());
    let text = |it: std::time::Duration| Value::String(format!("{}ms", it.as_millis()));
    let filled: Value = names
        .filter_map(|name| Some((name, text(timeouts.of(name)?))))
        .collect();
    if filled.parts().next().is_none() || !config.get(NAME).is_null() {
        return config.clone();
    }
    config
        .members()
        .cloned()
        .into_iter()
        .flatten()
        .chain([(NAME.to_owned(), filled)])
        .collect()
}
