//! What each kind of block reaches for. A kind that is not known here is reported as such.

use super::reader::Reader;
use super::syntax::{Block, Member, Syntax};
use super::uses::{Settings, Use};
use crate::module::files::is_override;
use crate::module::provider_address::Provider;
use crate::report::Result;

/// This limit is far above what any real module uses.
const MAX_PROVIDER_NAMES: usize = 256;

impl Reader<'_, '_> {
    pub(super) fn configuration(&mut self, file: Syntax<'_>) -> Result<()> {
        for member in self.members(file)? {
            match &*member.name {
                "variable" | "output" | "locals" | "moved" | "import" | "language" => {}
                "resource" | "data" | "ephemeral" | "action" => self.resources(&member)?,
                "module" => self.module_calls::<1>(&member)?,
                "terraform" => {
                    for inner in self.inside::<0>(&member)? {
                        self.setting(&inner)?;
                    }
                }
                "provider" => {
                    for ([name], body) in self.blocks(&member)? {
                        self.use_provider(&member, &name)?;
                        let version = find(&self.members(body)?, "version").and_then(Member::text);
                        if self.is_loaded
                            && let Some(version) = version
                        {
                            self.names.versions.push((name.to_string(), version));
                        }
                    }
                }
                "check" => {
                    for inner in self.inside::<1>(&member)? {
                        match &*inner.name {
                            "assert" => {}
                            "data" => self.resources(&inner)?,
                            other => self.report(&inner, Use::Block(&format!("check.{other}")))?,
                        }
                    }
                }
                "removed" => self.provisioners(&self.inside::<0>(&member)?)?,
                other => self.report(&member, Use::Block(other))?,
            }
        }
        Ok(())
    }

    /// Reads a test file, since `init` fetches the modules that tests name.
    pub(super) fn test(&mut self, file: Syntax<'_>) -> Result<()> {
        for run in self
            .members(file)?
            .iter()
            .filter(|member| member.name == "run")
        {
            for call in self
                .inside::<1>(run)?
                .iter()
                .filter(|member| member.name == "module")
            {
                self.module_calls::<0>(call)?;
            }
        }
        Ok(())
    }

    fn module_calls<const N: usize>(&mut self, call: &Member<'_>) -> Result<()> {
        for source in self
            .inside::<N>(call)?
            .iter()
            .filter(|member| member.name == "source")
        {
            self.add_module(source)?;
        }
        Ok(())
    }

    /// Reads one member of a `terraform` block.
    fn setting(&mut self, member: &Member<'_>) -> Result<()> {
        match &*member.name {
            "required_version" | "provider_meta" => {}
            "required_providers" => {
                for entry in &self.inside::<0>(member)? {
                    self.declare_provider(entry)?;
                }
            }
            // The CLI passes over a child module's backend.
            "backend" | "cloud" if !self.is_root() => {}
            "backend" => {
                for ([r#type], body) in self.blocks(member)? {
                    self.backend(member, &r#type, body)?;
                }
            }
            "cloud" => {
                for ([], body) in self.blocks(member)? {
                    self.backend(member, "cloud", body)?;
                }
            }
            other => self.report(member, Use::Block(&format!("terraform.{other}")))?,
        }
        Ok(())
    }

    fn backend(&mut self, member: &Member<'_>, r#type: &str, body: Syntax<'_>) -> Result<()> {
        self.report(
            member,
            Use::Backend(r#type, &settings(&self.members(body)?)),
        )?;
        if self.is_loaded && !self.is_test {
            self.survey.surveyed.backends.insert(r#type.to_owned());
        }
        Ok(())
    }

    fn declare_provider(&mut self, member: &Member<'_>) -> Result<()> {
        let entries = member.entries().unwrap_or_default();
        let flavor = self.survey.flavor;
        let provider = match find(&entries, "source") {
            Some(source) => source
                .text()
                .and_then(|source| Provider::parse(&source, flavor)),
            None => Provider::implied(&member.name, flavor),
        };
        let Some(provider) = provider else {
            return self.report(member, Use::Unknowable("this provider's `source`"));
        };
        self.report(member, Use::Provider(&provider))?;

        let version = find(&entries, "version").unwrap_or(member).text();
        if self.is_loaded {
            self.names
                .declared
                .insert(member.name.to_string(), (provider, version));
        }
        Ok(())
    }

    fn use_provider(&mut self, member: &Member<'_>, name: &str) -> Result<()> {
        if self.names.used.len() == MAX_PROVIDER_NAMES {
            return self.report(member, Use::TooMuch("256 providers in one module"));
        }
        if self.is_loaded && !self.names.used.contains_key(name) {
            self.names
                .used
                .insert(name.to_owned(), self.place(member.offset));
        }
        Ok(())
    }

    fn resources(&mut self, member: &Member<'_>) -> Result<()> {
        for ([r#type, _], body) in self.blocks(member)? {
            let body = self.members(body)?;
            // An override keeps the provider of the block that it changes.
            let implied = r#type.split('_').next().filter(|_| !is_override(self.file));
            let named = find(&body, "provider").and_then(Member::reference);
            if let Some(name) = named.as_deref().or(implied) {
                self.use_provider(member, name)?;
            }

            match &*r#type {
                "terraform_data" => {}
                "terraform_remote_state" => self.remote_state(member, &body)?,
                other if other.starts_with("terraform_") => {
                    self.report(member, Use::Block(other))?
                }
                _ => {}
            }
            self.provisioners(&body)?;
        }
        Ok(())
    }

    fn provisioners(&self, body: &[Member<'_>]) -> Result<()> {
        for member in body.iter().filter(|member| member.name == "provisioner") {
            for ([name], _) in self.blocks(member)? {
                self.report(member, Use::Provisioner(&name))?;
            }
        }
        Ok(())
    }

    fn remote_state(&self, member: &Member<'_>, body: &[Member<'_>]) -> Result<()> {
        // An override, or the `_` block, could pair the type with settings that are not seen here.
        let is_whole = !is_override(self.file)
            && find(body, "_").is_none()
            && ["backend", "config", "workspace"]
                .iter()
                .all(|name| count(body, name) <= 1);
        let r#type = find(body, "backend")
            .and_then(Member::text)
            .filter(|_| is_whole);
        let config = find(body, "config").map_or(Some(Vec::new()), Member::entries);

        match r#type.zip(config) {
            Some((r#type, config)) => {
                // The workspace chooses among a backend's states as much as any setting does.
                let workspace = find(body, "workspace")
                    .map(|workspace| ("workspace".into(), workspace.literal()));
                let settings = settings(&config).into_iter().chain(workspace).collect();
                self.report(member, Use::RemoteState(&r#type, &settings))
            }
            None => self.report(member, Use::ComputedRemoteState),
        }
    }

    /// The members of all the blocks that `member` stands for.
    fn inside<'s, const N: usize>(&self, member: &Member<'s>) -> Result<Vec<Member<'s>>> {
        let mut members = Vec::new();
        for (_, body) in self.blocks::<N>(member)? {
            members.extend(self.members(body)?);
        }
        Ok(members)
    }

    fn members<'s>(&self, body: Syntax<'s>) -> Result<Vec<Member<'s>>> {
        body.members().map_err(|mistake| self.malformed(&mistake))
    }

    fn blocks<'s, const N: usize>(&self, member: &Member<'s>) -> Result<Vec<Block<'s, N>>> {
        member.blocks().map_err(|mistake| self.malformed(&mistake))
    }
}

/// The last member of this name, since that one wins in an object.
fn find<'m, 's>(members: &'m [Member<'s>], name: &str) -> Option<&'m Member<'s>> {
    members.iter().rfind(|member| member.name == name)
}

fn count(members: &[Member<'_>], name: &str) -> usize {
    members.iter().filter(|member| member.name == name).count()
}

fn settings(members: &[Member<'_>]) -> Settings {
    members
        .iter()
        .map(|member| (member.name.to_string(), member.literal()))
        .collect()
}
