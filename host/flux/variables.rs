//! The resource's variables and the source's `main.tf.tpl`. Both templates are rendered by the built-in
//! step, which is given the values of the resource's Secrets, and can send them nowhere.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::derived::{PlainWords, TemplateData, decoy_of};
use super::instance::GeneratedVariable;
use super::resource::Resource;
use super::runner::{Runner, Session};
use super::source::clamp;
use super::status::{Reply, unknown};
use super::version::Version;
use super::wire;
use crate::config::StepSpec;
use crate::os::disk;
use crate::report::Result;
use crate::run::Setting;
use crate::sandbox::{Grants, PathGlob};
use crate::secret::is_searchable;
use crate::step::StandaloneStep;
use crate::{Error, Json, builtin};

const TEMPLATE: &str = "main.tf.tpl";
const RENDERED: &str = "main.tf";
const VALUES: &str = "spec.values";

impl Runner {
    pub async fn generate_vars(&mut self, request: wire::GenerateVars) -> Reply<wire::Text> {
        let mut session = if request.second.is_empty() {
            self.session_in(&String::from_utf8_lossy(&request.first))?
        } else {
            let session = self.session_in(&request.second)?;
            session.instance.resource = Arc::new(Resource::parse(&request.first)?);
            session
        };

        session.instance.forget_run();
        // If generating fails, the earlier variables must not stay in force.
        session.instance.variables = None;
        session.instance.variables = Some(session.generate().await?);

        // Controller 0.9 has called Init already, which knew of no variables.
        if session.instance.init.is_some() {
            session.start().await?;
        }
        Ok(wire::Text::ok())
    }

    pub async fn generate_template(
        &mut self,
        wire::Text { text: dir }: wire::Text,
    ) -> Reply<wire::Text> {
        let session = self.session_in(&dir)?;
        if !session.source.dir.join(TEMPLATE).exists() {
            return Ok(wire::Text::ok());
        }

        session.instance.forget_run();
        let variables = session.instance.variables.as_ref();
        let variables = variables
            .ok_or_else(|| unknown("GenerateVarsForTF must come before GenerateTemplate"))?;
        let data = template_data(variables);

        let root = session.source.root();
        let within_root = disk::relative(root, &session.source.dir.join(TEMPLATE));
        let template = clamp(root, &within_root)?;
        let rendered = session.source.dir.join(RENDERED);
        // The old file is removed first, since a step replaces no link and no executable.
        disk::remove(&rendered)?;
        let code = session.render_code(&template, &data.real).await?;

        let mut has_secret = session.source.hidden.contains(&template);
        if data.decoy != data.real {
            let mut plain = PlainWords::default();
            plain.add(&disk::read_lossy(root, &within_root)?);
            plain.add_all(data.decoy.node());
            // A template may well fail on a decoy, which only leaves fewer words plain.
            let from_decoy = session.render_code(&template, &data.decoy).await;
            plain.add(&from_decoy.unwrap_or_default());
            has_secret |= plain.learn_others(&code, &session.source.reporter.secrets)?;
        }

        if has_secret {
            session.source.write_hidden(&rendered, code.as_bytes())?;
        } else {
            disk::replace_entry(&rendered, code.as_bytes())
                .map_err(|cause| Error::file("write", &rendered, cause))?;
        }
        Ok(wire::Text::ok())
    }
}

impl Session<'_> {
    /// Works out the variables. In rising precedence their sources are `values`, `vars` and
    /// `varsFrom`.
    async fn generate(&self) -> Result<BTreeMap<String, GeneratedVariable>> {
        let spec = &self.instance.resource.spec;
        let inputs = self.read_inputs().await?;

        let mut generated = BTreeMap::new();
        if let Some(values) = &spec.values {
            generated.insert("values".to_owned(), self.values(values, &inputs).await?);
        }
        for variable in &spec.vars {
            let value = variable.value.clone().unwrap_or_else(Json::null);
            generated.insert(variable.name.clone(), plain(value, "spec.vars"));
        }

        let renames = self.instance.version == Version::V0_16;
        for (name, setting) in self.read_all(&spec.vars_from, renames).await? {
            if setting.marked {
                let secrets = &self.source.reporter.secrets;
                secrets.add_declared(setting.value.node())?;
            }
            let decoy = decoy_of(setting.value.node(), |_| setting.marked);
            generated.insert(name, GeneratedVariable { setting, decoy });
        }
        Ok(generated)
    }

    /// Renders `spec.values`, and learns the secrets in the result.
    async fn values(&self, template: &Json, inputs: &TemplateData) -> Result<GeneratedVariable> {
        if !template.as_str().contains("${{") {
            return Ok(plain(template.clone(), VALUES));
        }
        let value = self.render_values(template, &inputs.real).await?;
        if inputs.decoy == inputs.real {
            return Ok(plain(value, VALUES));
        }

        let mut plain_words = PlainWords::default();
        plain_words.add_all(template.node());
        plain_words.add_all(inputs.decoy.node());
        if let Ok(from_decoy) = self.render_values(template, &inputs.decoy).await {
            plain_words.add_all(from_decoy.node());
        }

        let secrets = &self.source.reporter.secrets;
        let (mut secret, mut has_plain) = (HashSet::new(), false);
        for (text, is_key) in value.node().texts() {
            if plain_words.learn_others(&text, secrets)? {
                secret.insert(text);
            } else {
                has_plain |= !is_key;
            }
        }
        // A search cannot find a short secret, but it can find the text that holds it.
        for text in secret.iter().filter(|text| secrets.mask(text) == **text) {
            secrets.add_declared(Json::string(text).node())?;
        }

        // The CLI can mark only a whole variable, and this one may have all of a module's settings.
        let is_too_short = secret.iter().any(|text| !is_searchable(text));
        let marked = !secret.is_empty() && (!has_plain || is_too_short);
        let decoy = decoy_of(value.node(), |part| secret.contains(&part.to_text()));
        let setting = Setting {
            value: value.clone(),
            origin: VALUES.to_owned(),
            marked,
        };
        Ok(GeneratedVariable { setting, decoy })
    }

    /// The template is the JSON of `values`, so each of its actions stands in a string.
    async fn render_values(&self, template: &Json, data: &Json) -> Result<Json> {
        let config = [
            (
                "json",
                Json::object([("values", Json::string(template.as_str()))]),
            ),
            ("delimiters", Json::list(&["${{", "}}"].map(Json::string))),
            ("escape", Json::string("json-string")),
        ];
        let step = self.template(VALUES, &config, data, Grants::default());
        let assigned = step.await?.vars().await?.pop();
        Ok(assigned.map_or_else(Json::null, |assigned| assigned.value))
    }

    /// Renders `main.tf.tpl`, which leads to the file `template`. Nothing is written yet.
    async fn render_code(&self, template: &Path, data: &Json) -> Result<String> {
        let dir = &self.source.dir;
        let grants = Grants {
            read: [template.to_owned(), dir.join(TEMPLATE)]
                .map(PathGlob::exact)
                .into(),
            write: vec![PathGlob::exact(dir.join(RENDERED))],
            terraform_code: true,
            ..Grants::default()
        };
        let config = [("files", Json::object([(RENDERED, Json::string(TEMPLATE))]))];
        let step = self.template(TEMPLATE, &config, data, grants);
        let content = step.await?.files().await?.pop().map(|file| file.content);
        Ok(String::from_utf8_lossy(&content.unwrap_or_default()).into_owned())
    }

    async fn template(
        &self,
        name: &str,
        config: &[(&str, Json)],
        data: &Json,
        grants: Grants,
    ) -> Result<StandaloneStep> {
        let common = [("data", data.clone()), ("missing", Json::string("print"))];
        let config = Json::object(config.iter().cloned().chain(common));
        let spec = StepSpec::implied(name, builtin::TEMPLATE, config, grants);
        self.runtime
            .load_standalone(&self.source.dir, &spec, &self.source.reporter)
            .await
    }
}

/// Returns the data for `main.tf.tpl`: each variable by its name, and `values` as `Values` too.
fn template_data(variables: &BTreeMap<String, GeneratedVariable>) -> TemplateData {
    let mut by_name: BTreeMap<_, _> = variables
        .iter()
        .map(|(name, variable)| (name.as_str(), variable))
        .collect();
    if let Some(values) = variables.get("values") {
        by_name.insert("Values", values);
    }

    let all = || by_name.iter();
    TemplateData {
        real: Json::object(all().map(|(name, variable)| (name, &variable.setting.value))),
        decoy: Json::object(all().map(|(name, variable)| (name, &variable.decoy))),
    }
}

/// A variable that holds no secret.
fn plain(value: Json, origin: &str) -> GeneratedVariable {
    GeneratedVariable {
        decoy: value.clone(),
        setting: Setting {
            value,
            origin: origin.to_owned(),
            marked: false,
        },
    }
}
