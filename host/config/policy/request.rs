//! Holds a stack's configuration against the policy: its secrets, and its steps' sources, grants
//! and limits.

use std::path::Path;

use bytesize::ByteSize;

use super::bound::{BoundPolicy, Coverage};
use super::denial::{listing, policy_denied, refusal};
use super::pattern::{Pattern, any_matches};
use crate::Error;
use crate::config::document::Document;
use crate::config::trust::Trust;
use crate::config::{ModuleSource, SecretSpec, Stack, StepSource, StepSpec};
use crate::module::survey::Use;
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::{CommandPattern, Grants, Limits, PathGlob, list};
use crate::secret::Source;

const MAX_CONFIG_BYTES: usize = 1 << 20;

/// The most steps that a stack may have, and likewise secrets and inputs.
const MAX_COUNT: usize = 100;

/// Variables with these prefixes steer the CLI, the loader or git, so only an exact name in the
/// policy allows one.
#[rustfmt::skip]
const STEERING: [&str; 14] = [
    "TF_", "TOFU_", "TERRAFORM_", "LD_", "GIT_", "SSH_", "SSL_", "XDG_", "OTEL_", "PATH", "BASH_",
    "ENV", "GODEBUG", "GCONV_",
];

/// A grant that the policy does not allow.
pub(crate) struct Excess {
    /// Its key under `allow`.
    pub grant: &'static str,
    pub target: String,
    pub error: Error,
}

impl Excess {
    /// The excess of a `step` that has `grant = value`, with the line that would allow it.
    fn above_ceiling(step: &StepSpec, grant: &'static str, target: &str, value: &str) -> Self {
        let who = match step.implied_by {
            Some(_) => format!("`{}`", step.name),
            None => format!("step `{}`", step.name),
        };
        let line = format!("{grant} = {value}");
        Self {
            grant,
            target: target.to_owned(),
            error: refusal(format!("{who} the grant `{line}`"), "allow", &line),
        }
    }
}

impl BoundPolicy {
    pub(in crate::config) fn check_size(&self, document: &Document) -> Result<()> {
        if document.len() > MAX_CONFIG_BYTES {
            return Err(policy_denied("a configuration of more than 1 MiB"));
        }
        let count = document.read(|root| {
            let members = root.members()?;
            let member = |key| members.iter().find(|member| member.key == key);
            let listed = |key| {
                member(key)
                    .and_then(|list| list.items().ok())
                    .map_or(0, |items| items.len())
            };
            let named = |key| {
                member(key)
                    .and_then(|table| table.members().ok())
                    .map_or(0, |members| members.len())
            };
            Ok((listed("step") + listed("var_files"))
                .max(named("secrets"))
                .max(named("inputs")))
        })?;
        check_count(count)
    }

    /// Checks what the stack's own configuration asks for, and adds the operator's part. Grants are
    /// checked as each step is loaded, when its digest is known for the audit.
    pub(in crate::config) fn impose(mut self, stack: &mut Stack) -> Result<()> {
        self.check_choices(stack)?;
        self.check_module_source(stack.source.as_ref())?;
        for name in stack.env.keys() {
            self.check_stack_variable("`[env]`", name)?;
        }
        stack.cli = stack.cli.or(self.cli.flavor);

        let taken = |what: &str, name: &str| {
            policy_denied(format!("a {what} called `{name}`, as one of its own is"))
                .with_help("rename it")
        };
        for secret in &mut stack.secrets {
            if self.secrets.iter().any(|own| own.name == secret.name) {
                return Err(taken("secret", &secret.name));
            }
            secret.is_request = true;
            self.check_secret(secret)?;
        }
        for step in &mut stack.steps {
            if self.steps.iter().any(|own| own.name == step.name) {
                return Err(taken("step", &step.name));
            }
            step.is_request = true;
            self.check_source(step)?;
            step.limits = self.limits_for(step)?;
            // Only the policy can let a name lead to a private address, and a stack need not repeat that.
            for grant in &mut step.grants.http {
                let mut above = self
                    .allow
                    .http
                    .iter()
                    .filter(|allowed| allowed.covers(grant));
                grant.private |= above.any(|allowed| allowed.private);
            }
            for entry in &mut step.grants.network {
                *entry = entry.held_to(&self.allow.network);
            }
        }

        stack.secrets.append(&mut self.secrets);
        stack.steps.append(&mut self.steps);
        stack.trust = Trust::under(self);
        Ok(())
    }

    fn check_module_source(&self, source: Option<&ModuleSource>) -> Result<()> {
        let checked = match source {
            Some(ModuleSource::Local { dir, package }) => package
                .iter()
                .chain([dir])
                .try_for_each(|dir| self.inside(dir).map(drop)),
            Some(ModuleSource::Remote(remote)) if self.coverage == Coverage::Everything => {
                self.check_use(Use::Module(&remote.address), None, &self.dir)
            }
            _ => Ok(()),
        };
        checked.map_err(|error| error.at("`source`"))
    }

    /// Checks the stack's choice of CLI and of workspaces, and how much it declares.
    fn check_choices(&self, stack: &Stack) -> Result<()> {
        if let Some(asked) = stack.cli
            && let Some(allowed) = self.cli.flavor
            && asked != allowed
        {
            let line = format!("name = \"{}\"", asked.name());
            return Err(refusal(format!("the CLI `{}`", asked.name()), "cli", line));
        }

        let steps = stack
            .steps
            .iter()
            .filter(|step| step.implied_by.is_none() || step.name == "var_files");
        check_count(
            steps
                .count()
                .max(stack.secrets.len())
                .max(stack.inputs.len()),
        )?;

        // Workspaces may be all that keeps tenants apart.
        if let Some(input) = stack
            .inputs
            .iter()
            .find(|input| input.stack().is_some() && input.workspace.is_some())
        {
            return Err(policy_denied(format!(
                "the input `{}` to choose a stack's workspace",
                input.name
            ))
            .with_help(
                "read that state with `backend`, which `remote_state` in the policy can allow",
            ));
        }
        Ok(())
    }

    pub fn check_secret(&self, secret: &SecretSpec) -> Result<()> {
        let sources = &self.sources;
        let (is_allowed, line) = match &secret.source {
            Source::Env(name) => (
                any_matches(&sources.secret_env, name),
                listing("secret_env", name),
            ),
            Source::Store(key) => (
                any_matches(&sources.secret_store, key),
                listing("secret_store", key),
            ),
            Source::File(path) => {
                let (is_allowed, glob) = self.among(&sources.secret_files, path)?;
                (is_allowed, listing("secret_files", &glob))
            }
            Source::Command(words) => {
                let pattern = sources
                    .secret_commands
                    .iter()
                    .find(|pattern| pattern.matches(words));
                if let Some(pattern) = pattern {
                    self.check_chosen_words(pattern, words, &secret.dir)?;
                }
                (
                    pattern.is_some(),
                    format!("secret_commands = [{}]", list(words)),
                )
            }
        };

        let name = &secret.name;
        if !is_allowed {
            let from = secret.source.describe(&self.dir);
            return Err(refusal(
                format!("the secret `{name}` from {from}"),
                "sources",
                line,
            ));
        }
        match &secret.to_env {
            Some(variable) => self.check_stack_variable(&format!("the secret `{name}`"), variable),
            None => Ok(()),
        }
    }

    /// A secret's command runs unconfined in `dir`, and any word that the stack chooses may be a
    /// path, so each must stay inside the root.
    fn check_chosen_words(
        &self,
        pattern: &CommandPattern,
        words: &[String],
        dir: &Path,
    ) -> Result<()> {
        for word in pattern.chosen(words) {
            let value = word.split_once('=').map_or(&**word, |(_, value)| value);
            for text in [&**word, value] {
                for path in self.readings(dir.join(text)) {
                    self.inside(&path)?;
                }
            }
        }
        Ok(())
    }

    /// Checks that `who` may set the environment variable for the CLI.
    pub fn check_stack_variable(&self, who: &str, variable: &str) -> Result<()> {
        let steers = STEERING.iter().any(|prefix| variable.starts_with(prefix))
            || variable.to_ascii_uppercase().ends_with("_PROXY");
        let allows =
            |pattern: &Pattern| pattern.text == variable || (!steers && pattern.matches(variable));
        if self.cli.stack_env.iter().any(allows) {
            return Ok(());
        }
        let what = format!("{who} to set {variable} for the CLI");
        Err(refusal(what, "cli", listing("stack_env", variable)))
    }

    pub fn check_source(&self, step: &StepSpec) -> Result<()> {
        let (is_allowed, shown) = match &step.source {
            StepSource::Builtin(..) => return Ok(()),
            StepSource::File(path) => {
                self.among(&self.sources.step_files, &disk::normalize(&self.dir, path))?
            }
            StepSource::Remote(remote) => {
                let address = remote.to_string();
                (any_matches(&self.sources.step_addresses, &address), address)
            }
        };
        if is_allowed {
            return Ok(());
        }
        let what = format!("step `{}` to come from {shown}", step.name);
        Err(refusal(what, "sources", listing("steps", &shown)))
    }

    /// Every grant of the step that is above the ceiling.
    pub fn excesses(&self, step: &StepSpec) -> Vec<Excess> {
        let Grants {
            read,
            write,
            terraform_code,
            exec,
            exec_unconfined,
            env,
            network,
            http,
            secrets,
            sensitive,
            plan_values,
            backend,
        } = &step.grants;

        let ceiling = &self.allow;
        let mut refused = Vec::new();
        let mut refuse = |grant, target: &str, value: String| {
            refused.push(Excess::above_ceiling(step, grant, target, &value));
        };

        let mut outside = Vec::new();
        for (grant, globs, above) in [
            ("read", read, &ceiling.read),
            ("write", write, &ceiling.write),
        ] {
            for glob in globs {
                if let Err(error) = self.inside(&glob.base) {
                    outside.push(Excess {
                        grant,
                        target: self.shown(&glob.base),
                        error,
                    });
                } else if !above.iter().any(|allowed| allowed.covers(glob)) {
                    refuse(
                        grant,
                        &glob.written(&self.dir),
                        list(&[glob.written(&self.root)]),
                    );
                }
            }
        }

        for entry in network
            .iter()
            .filter(|entry| !ceiling.network.iter().any(|allowed| allowed.covers(entry)))
        {
            refuse("network", &entry.text, list(&[&entry.text]));
        }

        // A program that may run unconfined may also run confined.
        let confined = [&ceiling.exec[..], &ceiling.exec_unconfined].concat();
        for (grant, patterns, above) in [
            ("exec", exec, &confined),
            ("exec_unconfined", exec_unconfined, &ceiling.exec_unconfined),
        ] {
            for pattern in patterns {
                if !above.iter().any(|allowed| allowed.covers(pattern)) {
                    let words = pattern.written();
                    refuse(grant, &words.join(" "), format!("[{}]", list(&words)));
                }
            }
        }

        for variable in env {
            // A value that the tenant chooses, as for `PATH`, could make an unconfined program run anything.
            let may_choose = exec_unconfined.is_empty();
            let mut allowed = ceiling.env.iter();
            if !allowed.any(|it| it == variable || (may_choose && it.covers(variable))) {
                refuse("env", &variable.name, list(&[variable.written()]));
            }
        }

        for grant in http {
            if !ceiling.http.iter().any(|allowed| allowed.covers(grant)) {
                refuse(
                    "http",
                    &grant.url.to_string(),
                    format!("[{}]", grant.written()),
                );
            }
        }

        for name in secrets {
            if !self
                .secret_names
                .iter()
                .any(|allowed| allowed.matches(name))
            {
                refuse("secrets", name, list(&[name]));
            }
        }
        for glob in sensitive {
            if !ceiling.sensitive.iter().any(|allowed| allowed.covers(glob)) {
                refuse("sensitive", &glob.text, list(&[&glob.text]));
            }
        }

        if *terraform_code && !ceiling.terraform_code {
            refuse("terraform_code", "", "true".to_owned());
        }
        if *plan_values && !ceiling.plan_values {
            refuse("plan_values", "", "true".to_owned());
        }
        if let Some(grant) = backend
            && let Err(error) = self.check_backend_grant(grant)
        {
            refused.push(Excess {
                grant: "backend",
                target: grant.r#type.clone(),
                error,
            });
        }

        outside.into_iter().chain(refused).collect()
    }

    /// Returns the step's limits. One that it sets above the ceiling is refused, and one that it
    /// does not set is lowered to the ceiling.
    fn limits_for(&self, step: &StepSpec) -> Result<Limits> {
        let written = step.written.iter().find(|(key, _)| *key == "limits");
        let check = |key: &str, is_above: bool, ceiling: String| {
            let asked = written.and_then(|(_, limits)| limits.node().member(key));
            let Some(asked) = asked.filter(|_| is_above) else {
                return Ok(());
            };
            let what = format!("step `{}` a `{key}` limit above {ceiling}", step.name);
            Err(refusal(what, "limits", format!("{key} = {asked}")))
        };

        let asked = step.limits;
        let ceiling = self.limits;
        let size = |key, asked: u64, ceiling: u64| {
            check(key, asked > ceiling, ByteSize(ceiling).to_string()).map(|()| asked.min(ceiling))
        };
        check(
            "time",
            asked.time > ceiling.time,
            humantime::format_duration(ceiling.time).to_string(),
        )?;
        let count = |key, asked: u64, ceiling: u64| {
            check(key, asked > ceiling, ceiling.to_string()).map(|()| asked.min(ceiling))
        };
        Ok(Limits {
            time: asked.time.min(ceiling.time),
            files: count("files", asked.files, ceiling.files)?,
            requests: count("requests", asked.requests, ceiling.requests)?,
            memory: size("memory", asked.memory, ceiling.memory)?,
            output: size("output", asked.output, ceiling.output)?,
            log: size("log", asked.log, ceiling.log)?,
            file_bytes: size("file_bytes", asked.file_bytes, ceiling.file_bytes)?,
        })
    }

    /// Whether one of `globs` matches where the normal `path` leads, and the glob that would.
    fn among(&self, globs: &[PathGlob], path: &Path) -> Result<(bool, String)> {
        let exact = PathGlob::exact(self.inside(path)?);
        Ok((
            globs.iter().any(|glob| glob.covers(&exact)),
            exact.written(&self.root),
        ))
    }
}

fn check_count(count: usize) -> Result<()> {
    if count > MAX_COUNT {
        Err(policy_denied("more than 100 steps, secrets or inputs"))
    } else {
        Ok(())
    }
}
