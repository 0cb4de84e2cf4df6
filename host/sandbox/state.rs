//! What the host keeps during one call of a step, and the checks that all capabilities share.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::audit::{Audit, AuditEntry};
use super::capability::http::Traffic;
use super::capability::process::Printed;
use super::grants::{Grants, Refusal};
use super::limits::{Exceeded, Limits};
use super::log::Log;
use super::scope::Scope;
use super::tape::Tape;
use super::values::{Assigned, Sections};
use super::wit::types::{self, Failure};
use crate::report::Result;
use crate::secret::{FillError, Placeholders};
use crate::{Error, Json, StepKind};

const MAX_REFUSALS: usize = 10;

/// The limit on a name or a path, since refusals quote them.
const MAX_NAME_BYTES: usize = 4096;

/// The limit on an audit entry's target. No name or command that a grant can match is longer.
const MAX_AUDITED_BYTES: usize = 64 << 10;

/// The step that is being called, as its capabilities see it.
pub(super) struct Caller {
    pub name: String,
    /// The digest of its component.
    pub sha256: String,
    pub is_shorthand: bool,
    pub grants: Grants,
    pub limits: Limits,
    pub audit: Audit,
}

impl Caller {
    /// `problem` completes "the step ...".
    pub fn error(&self, problem: impl fmt::Display) -> Error {
        if self.is_shorthand {
            return Error::invalid(format!("{} {problem}", self.name));
        }
        Error::step(&self.name, problem)
    }

    /// The error for the `message` with which the step itself has given up.
    pub fn failure(&self, message: &str) -> Error {
        if self.is_shorthand {
            return Error::invalid(format!("in {}: {message}", self.name));
        }
        self.error(format!("failed: {message}"))
    }
}

/// All that the host keeps for a call.
pub(super) struct CallState {
    pub step: Arc<Caller>,
    pub scope: Arc<Scope>,
    pub kind: StepKind,
    pub placeholders: Placeholders,
    /// Placeholders already given out, by the secret's name.
    pub issued: HashMap<String, String>,
    /// Writes that wait for the step to succeed, by resolved path.
    pub writes: BTreeMap<PathBuf, Vec<u8>>,
    pub written_bytes: u64,
    /// The directories of the step's confined programs, whose type only `process` knows.
    pub enclosure: Option<Arc<dyn Any + Send + Sync>>,
    /// What the last confined program has printed, unless it succeeded.
    pub printed: Option<Printed>,
    /// The large parts of the plan, in a review.
    pub sections: Option<Sections>,
    pub log: Log,
    pub tape: Option<Tape>,
    /// What the step was refused, for the user.
    pub refusals: Vec<Refusal>,
    pub traffic: Traffic,
    /// Why the last request was refused. `wasi:http` has no way to tell the step.
    pub denied_request: Option<String>,
}

impl CallState {
    /// Adds a use of `grant`, by its key under `allow`, to the audit.
    pub fn audit(&self, grant: &'static str, target: &str, allowed: bool) {
        // A cut could leave the start of a secret, which redaction would not know.
        let target = if target.len() > MAX_AUDITED_BYTES {
            "(too long to show)"
        } else {
            target
        };
        let entry = AuditEntry {
            grant,
            target: self.placeholders.mask(target.as_bytes()),
            allowed,
        };

        self.step.audit.add(entry);
    }

    /// Notes a refusal for the user, who should hear of it even if the step carries on.
    pub fn refuse(&mut self, refusal: Refusal) -> Failure {
        let message = refusal.message.clone();
        if self.refusals.len() < MAX_REFUSALS && !self.refusals.contains(&refusal) {
            self.refusals.push(refusal);
        }
        Failure::Denied(message)
    }

    /// Checks a path or a name, which ends up where no secret may go.
    pub fn check_name(&self, name: &str) -> Result<(), Refusal> {
        let (what, reason) = if name.len() > MAX_NAME_BYTES {
            ("use so long a name", "the limit is 4096 bytes")
        } else if self.placeholders.are_in(name.as_bytes()) {
            self.audit("secrets", name, false);
            (
                "put a secret into a name or a path",
                "those are shown and stored in the clear",
            )
        } else {
            return Ok(());
        };
        Err(Refusal::always(what.to_owned(), reason))
    }

    pub fn refused(&self, refusal: Refusal) -> Error {
        self.step.error(refusal.message).with_help(refusal.help)
    }

    pub fn exceeded(&self, limit: Exceeded) -> Error {
        self.step.error(limit).with_help(limit.help())
    }

    /// `place` is where the placeholder was put, and `limit` what filling it in may pass.
    pub fn unfillable(&self, error: FillError, place: &str, limit: Exceeded) -> Error {
        if error != FillError::TooLarge {
            self.audit("secrets", place, false);
        }

        match error {
            FillError::TooLarge => self.exceeded(limit),
            FillError::Altered => {
                let problem = format!("altered a placeholder in `{place}`");
                let help = "a step must pass a placeholder on unchanged, and can encode it with `secrets.encode`";
                self.step.error(problem).with_help(help)
            }
            FillError::Nul => self.step.error(format!(
                "put a secret that holds a NUL character into `{place}`, in an encoding that cannot"
            )),
        }
    }

    /// Checks the values that a step returned, and fills in their placeholders.
    pub fn assigned(&self, assignments: Vec<types::Assignment>) -> Result<Vec<Assigned>> {
        let limit = Exceeded::Output(self.step.limits.output);
        let mut budget = usize::try_from(self.step.limits.output).unwrap_or(usize::MAX);
        let check_one = |types::Assignment { name, value }| {
            self.check_name(&name)
                .map_err(|refusal| self.refused(refusal))?;

            let parse = |text: &str| {
                Json::parse(text).map_err(|cause| {
                    self.step.error(format!(
                        "gave `{name}` a value that is not valid JSON: {cause}"
                    ))
                })
            };
            let value = parse(&value)?;
            if value.node().tokens().any(is_huge_number) {
                let reason = "a number has at most 1000 digits, and three in its exponent";
                return Err(
                    self.refused(Refusal::always(format!("give `{name}` that value"), reason))
                );
            }

            let filled = self.placeholders.fill_json(&value, budget);
            let filled = filled.map_err(|error| self.unfillable(error, &name, limit))?;
            let size = name.len() + filled.value.len();
            budget = budget
                .checked_sub(size)
                .ok_or_else(|| self.exceeded(limit))?;

            Ok(Assigned {
                value: parse(&filled.value)?,
                has_placeholder: filled.has_secret,
                name,
            })
        };
        assignments.into_iter().map(check_one).collect()
    }
}

/// The CLI writes numbers out in full, which takes it hours for `1e100000000`.
fn is_huge_number(token: &str) -> bool {
    let exponent = token
        .split_once(['e', 'E'])
        .map_or("", |(_, digits)| digits.trim_start_matches(['+', '-', '0']));
    token.starts_with(|first| matches!(first, '-' | '0'..='9'))
        && (token.len() > 1000 || exponent.len() > 3)
}
