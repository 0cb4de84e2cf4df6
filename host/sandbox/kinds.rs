//! The kinds of step: what each is shown, and what of its result is accepted.

use std::sync::Arc;

use super::limits::Exceeded;
use super::state::CallState;
use super::step_thread::off_executor;
use super::values::{BackendChoice, Offered, OutputChanges, Sections};
use super::wit::{backend, files, notify, outputs, review, types, vars};
use super::{Assigned, Outcome, Refusal, Sandbox, Scope, Step, StepInput, grants};
use crate::control::Reporter;
use crate::report::Result;
use crate::secret::Held;
use crate::value::hcl_text;
use crate::{Finding, FindingSeverity, Json, StepKind};

const MAX_SETTING_BYTES: usize = 64 << 10;

impl Sandbox {
    pub async fn vars(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        so_far: &[Offered<'_>],
    ) -> Result<Outcome<Vec<Assigned>>> {
        let mut call = self.call(step, scope, StepKind::Vars, || {
            StepInput::new(StepKind::Vars, so_far)
        })?;
        let variables = call.state.variables(so_far);
        let indices = vars::GuestIndices::new(&step.component.pre);

        off_executor(call.run(
            async move |store, instance, call| {
                indices?
                    .load(&mut *store, &instance)?
                    .call_run(store, &call, &variables)
                    .await
            },
            CallState::assigned,
        ))
        .await
    }

    pub async fn backend(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        r#type: Option<&str>,
        settings: &[Offered<'_>],
    ) -> Result<Outcome<Option<BackendChoice>>> {
        let call = self.call(step, scope, StepKind::Backend, || StepInput {
            backend: r#type.map(str::to_owned),
            ..StepInput::new(StepKind::Backend, settings)
        })?;
        let setting = |offered: &Offered<'_>| backend::Setting {
            name: offered.name.to_owned(),
            value: (!offered.sensitive).then(|| offered.value.to_string()),
        };
        let current = backend::Current {
            type_: r#type.map(str::to_owned),
            settings: settings.iter().map(setting).collect(),
        };
        let indices = backend::GuestIndices::new(&step.component.pre);

        off_executor(call.run(
            async move |store, instance, call| {
                indices?
                    .load(&mut *store, &instance)?
                    .call_run(store, &call, &current)
                    .await
            },
            |state, choice| {
                choice
                    .map(|choice| state.backend_choice(choice))
                    .transpose()
            },
        ))
        .await
    }

    pub async fn files(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        variables: &[Offered<'_>],
    ) -> Result<Outcome<()>> {
        let mut call = self.call(step, scope, StepKind::Files, || {
            StepInput::new(StepKind::Files, variables)
        })?;
        let variables = call.state.variables(variables);
        let indices = files::GuestIndices::new(&step.component.pre);

        off_executor(call.run(
            async move |store, instance, call| {
                indices?
                    .load(&mut *store, &instance)?
                    .call_run(store, &call, &variables)
                    .await
            },
            |_, ()| Ok(()),
        ))
        .await
    }

    /// Calls a `review` step. `view` is the masked plan. The findings are not redacted yet.
    pub async fn review(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        view: &str,
        sections: Option<Sections>,
        reporter: &Reporter,
    ) -> Result<Outcome<Vec<Finding>>> {
        let mut call = self.call(step, scope, StepKind::Review, || StepInput {
            view: view.to_owned(),
            ..StepInput::new(StepKind::Review, [])
        })?;
        if step.grants.plan_values {
            call.state.audit("plan_values", "", true);
        }
        call.state.sections = sections;
        call.pre = self.code_for(step, view.len(), reporter).await?;
        let indices = review::GuestIndices::new(&call.pre);
        let view = view.to_owned();

        off_executor(call.run(
            async move |store, instance, call| {
                indices?
                    .load(&mut *store, &instance)?
                    .call_run(store, &call, &view)
                    .await
            },
            CallState::findings,
        ))
        .await
    }

    /// Calls an `outputs` step. Each output in `so_far` comes with its type.
    pub async fn outputs(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        so_far: &[(Offered<'_>, Json)],
    ) -> Result<Outcome<OutputChanges>> {
        let mut call = self.call(step, scope, StepKind::Outputs, || StepInput {
            types: so_far
                .iter()
                .map(|(output, r#type)| (output.name.to_owned(), r#type.clone()))
                .collect(),
            ..StepInput::new(StepKind::Outputs, so_far.iter().map(|(output, _)| output))
        })?;
        let output = |(offered, r#type): &(Offered<'_>, Json)| outputs::Output {
            name: offered.name.to_owned(),
            value: call.state.show(offered),
            type_: r#type.to_string(),
            sensitive: offered.sensitive,
        };
        let so_far: Vec<_> = so_far.iter().map(output).collect();
        let indices = outputs::GuestIndices::new(&step.component.pre);

        off_executor(call.run(
            async move |store, instance, call| {
                indices?
                    .load(&mut *store, &instance)?
                    .call_run(store, &call, &so_far)
                    .await
            },
            |state, outputs::Changes { set, remove }| {
                let set = state.assigned(set)?;
                state.check_identifiers(set.iter().map(|output| &*output.name), "an output")?;
                Ok(OutputChanges { set, remove })
            },
        ))
        .await
    }

    /// Calls a `notify` step. `notice` is JSON that holds no secret.
    pub async fn notify(
        &self,
        step: &Arc<Step>,
        scope: &Arc<Scope>,
        notice: &str,
    ) -> Result<Outcome<()>> {
        let call = self.call(step, scope, StepKind::Notify, || StepInput {
            view: notice.to_owned(),
            ..StepInput::new(StepKind::Notify, [])
        })?;
        if step.grants.plan_values {
            call.state.audit("plan_values", "", true);
        }
        let indices = notify::GuestIndices::new(&step.component.pre);
        let notice = notice.to_owned();

        off_executor(call.run(
            async move |store, instance, call| {
                indices?
                    .load(&mut *store, &instance)?
                    .call_run(store, &call, &notice)
                    .await
            },
            |_, ()| Ok(()),
        ))
        .await
    }
}

impl From<review::Severity> for FindingSeverity {
    fn from(severity: review::Severity) -> Self {
        match severity {
            review::Severity::Deny => Self::Deny,
            review::Severity::Warn => Self::Warn,
            review::Severity::Note => Self::Note,
        }
    }
}

impl CallState {
    /// The one place where a value of the run passes to a step.
    fn show(&mut self, offered: &Offered<'_>) -> Option<String> {
        if !offered.sensitive {
            return Some(offered.value.to_string());
        }
        let granted = self.step.grants.allows_sensitive(offered.name);
        if !granted {
            return None;
        }

        self.audit("sensitive", offered.name, true);
        let placeholder = self.placeholders.issue(Held {
            name: offered.name.to_owned(),
            value: offered.value.clone(),
            is_declared: false,
        });
        Some(Json::string(&placeholder).to_string())
    }

    fn variables(&mut self, variables: &[Offered<'_>]) -> Vec<types::Variable> {
        let variable = |offered: &Offered<'_>| types::Variable {
            name: offered.name.to_owned(),
            value: self.show(offered),
            sensitive: offered.sensitive,
        };
        variables.iter().map(variable).collect()
    }

    fn findings(&self, findings: Vec<review::Finding>) -> Result<Vec<Finding>> {
        let size = |finding: &review::Finding| {
            size_of::<Finding>()
                + finding.message.len()
                + finding.address.as_ref().map_or(0, String::len)
        };
        if findings.iter().map(size).sum::<usize>() as u64 > self.step.limits.output {
            return Err(self.exceeded(Exceeded::Output(self.step.limits.output)));
        }

        let convert = |finding: review::Finding| Finding {
            step: self.step.name.clone(),
            severity: finding.severity.into(),
            address: finding
                .address
                .map(|address| self.placeholders.mask(address.as_bytes())),
            message: self.placeholders.mask(finding.message.as_bytes()),
            help: None,
        };
        Ok(findings.into_iter().map(convert).collect())
    }

    fn backend_choice(&self, choice: backend::Choice) -> Result<BackendChoice> {
        let settings = self.assigned(choice.settings)?;
        let keys: Vec<_> = settings.iter().map(|setting| &*setting.name).collect();
        self.check_identifiers([&*choice.type_], "a backend")?;
        self.check_identifiers(keys.iter().copied(), "a setting")?;

        let permitted = self.step.grants.permit_backend(&choice.type_, &keys);
        let permitted = permitted.and_then(|()| Self::check_settings(&choice.type_, &settings));
        let target = format!("{} {}", choice.type_, grants::list(&keys));
        self.audit("backend", &target, permitted.is_ok());
        permitted.map_err(|refusal| self.refused(refusal))?;

        Ok(BackendChoice {
            r#type: choice.type_,
            settings,
        })
    }

    fn check_settings(r#type: &str, settings: &[Assigned]) -> Result<(), Refusal> {
        for setting in settings {
            let reason = if setting.has_placeholder && r#type == "local" {
                "a secret would become the name of a file"
            } else if setting.value.as_str().len() > MAX_SETTING_BYTES {
                "the limit for one setting is 64 KiB"
            } else {
                continue;
            };
            return Err(Refusal::always(
                format!("give `{}` that value", setting.name),
                reason,
            ));
        }
        Ok(())
    }

    fn check_identifiers<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        what: &str,
    ) -> Result<()> {
        for name in names {
            self.check_name(name)
                .map_err(|refusal| self.refused(refusal))?;
            if !hcl_text::is_identifier(name) {
                return Err(self.refused(Refusal::always(
                    format!("call {what} {name:?}"),
                    "a name has only letters, digits, `_` and `-`",
                )));
            }
        }
        Ok(())
    }
}
