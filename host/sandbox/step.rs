//! A step that is ready to be called.

use super::audit::Audit;
use super::capability::fs;
use super::component::Component;
use super::grants::Grants;
use super::limits::Limits;
use super::schema::Schema;
use super::scope::Scope;
use super::state::Caller;
use super::tape::RecordMode;
use crate::report::Result;
use crate::{Error, Event, Json};

/// A loaded component with all that the configuration says about it.
pub(crate) struct Step {
    pub name: String,
    /// Whether it stands for `var_files`, `[vars]`, `[backend]` or a flag, so that nobody wrote a step.
    pub is_shorthand: bool,
    pub component: Component,
    pub config: Json,
    pub grants: Grants,
    pub limits: Limits,
    pub record_mode: RecordMode,
    pub audit: Audit,
}

impl Step {
    /// Copies the step for a call that may overlap with others. The copy has an audit of its own,
    /// and is not recorded.
    pub fn for_concurrent_call(&self) -> Self {
        Self {
            name: self.name.clone(),
            is_shorthand: self.is_shorthand,
            component: self.component.clone(),
            config: self.config.clone(),
            grants: self.grants.clone(),
            limits: self.limits,
            record_mode: RecordMode::Off,
            audit: Audit::default(),
        }
    }

    /// The same step with another config. What it does is audited and recorded as this one's.
    pub fn with_config(&self, config: Json) -> Self {
        Self {
            config,
            record_mode: self.record_mode.clone(),
            audit: self.audit.clone(),
            ..self.for_concurrent_call()
        }
    }

    /// What the step would get from `fs.read`; `None` if that would fail.
    pub fn read_by_grant(&self, scope: &Scope, path: &str) -> Option<Vec<u8>> {
        fs::read_by_grant(&self.as_caller(), scope, path)
    }

    /// Empties the audit. The events are in the order of first use, and not redacted yet.
    pub fn take_audit(&self) -> Vec<Event> {
        self.audit.take_events(&self.name, &self.component.digest)
    }

    pub(super) fn as_caller(&self) -> Caller {
        Caller {
            name: self.name.clone(),
            sha256: self.component.digest.clone(),
            is_shorthand: self.is_shorthand,
            grants: self.grants.clone(),
            limits: self.limits,
            audit: self.audit.clone(),
        }
    }

    /// Holds the config against the schema that the component carries, if it has one.
    pub fn check_config(&self) -> Result<()> {
        let Some(schema) = Schema::from_component(&self.name, &self.component)? else {
            return Ok(());
        };
        schema.check(&self.config).map_err(|mismatch| {
            Error::step(
                &self.name,
                format!("is configured wrongly: {}", mismatch.problem),
            )
            .with_help(mismatch.help)
        })
    }
}
