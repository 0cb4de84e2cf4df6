//! The resource's variables and the source's `main.tf.tpl`, both through built-in steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;

use super::inputs::Placeholders;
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
use crate::run::{Layer, Setting};
use crate::sandbox::{Assigned, Grants, PathGlob, StagedFiles};
use crate::step::StandaloneStep;
use crate::{Json, builtin};

const TEMPLATE: &str = "main.tf.tpl";
const RENDERED: &str = "main.tf";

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
        let template = session.source.dir.join(TEMPLATE);
        let rendered = session.source.dir.join(RENDERED);
        if !template.exists() {
            return Ok(wire::Text::ok());
        }

        session.instance.forget_run();
        let variables = session.instance.variables.as_ref();
        let variables = variables
            .ok_or_else(|| unknown("GenerateVarsForTF must come before GenerateTemplate"))?;
        let mut placeholders = Placeholders::default();
        let data = template_data(variables, &mut placeholders);

        let read = [
            clamp(
                session.source.root(),
                &disk::relative(session.source.root(), &template),
            )?,
            template,
        ];
        let is_hidden = session.source.hidden.contains(&read[0]);
        let grants = Grants {
            read: read.map(PathGlob::exact).into(),
            write: vec![PathGlob::exact(rendered.clone())],
            terraform_code: true,
            ..Grants::default()
        };

        // The old file is removed first, since a step replaces no link and no executable.
        disk::remove(&rendered)?;
        let config = [
            ("files", Json::object([(RENDERED, Json::string(TEMPLATE))])),
            ("data", data),
        ];
        let files = session
            .template(TEMPLATE, &config, grants, placeholders)
            .await?
            .files()
            .await?;
        StagedFiles::new(&files)?.commit()?;
        if is_hidden || files.iter().any(|file| file.has_secret) {
            session.source.hidden.push(rendered);
        }
        Ok(wire::Text::ok())
    }
}

impl Session<'_> {
    /// Works out the variables. In rising precedence their sources are `values`, `vars` and
    /// `varsFrom`.
    async fn generate(&self) -> Result<BTreeMap<String, GeneratedVariable>> {
        let spec = &self.instance.resource.spec;
        let mut layer = Layer::new();
        let plain = |value: Json, origin: &str| Setting {
            value,
            origin: origin.to_owned(),
            marked: false,
        };
        let mut placeholders = Placeholders::default();
        let data = self.read_inputs(&mut placeholders).await?;

        let mut generated = BTreeMap::new();
        match &spec.values {
            Some(values) if values.as_str().contains("${{") => {
                let config = [
                    (
                        "json",
                        Json::object([("values", Json::string(values.as_str()))]),
                    ),
                    ("delimiters", Json::list(&["${{", "}}"].map(Json::string))),
                    ("data", data),
                ];
                let set = self
                    .template("spec.values", &config, Grants::default(), placeholders)
                    .await?
                    .vars()
                    .await?;
                generated.extend(
                    set.into_iter()
                        .map(|assigned| named_variable(assigned, "spec.values")),
                );
            }
            Some(values) => layer.push(("values".to_owned(), plain(values.clone(), "spec.values"))),
            None => {}
        }

        let listed = spec.vars.iter().map(|variable| {
            (
                variable.name.clone(),
                variable.value.clone().unwrap_or_else(Json::null),
            )
        });
        layer.extend(listed.map(|(name, value)| (name, plain(value, "spec.vars"))));
        layer.extend(
            self.read_all(&spec.vars_from, self.instance.version == Version::V0_16)
                .await?,
        );
        generated.extend(self.assign(layer.into_iter().collect()).await?);
        Ok(generated)
    }

    /// Reads `readInputsFromSecrets`, as the data for the template in `values`.
    async fn read_inputs(&self, placeholders: &mut Placeholders) -> Result<Json> {
        let mut inputs = BTreeMap::new();
        for input in &self.instance.resource.spec.read_inputs_from_secrets {
            let data = self
                .cluster
                .read::<Secret>(self.namespace(), &input.name)
                .await?;
            inputs.insert(&input.r#as, (&input.name, data));
        }

        let secrets = &self.source.reporter.secrets;
        let mut members = Vec::new();
        for (alias, (name, data)) in inputs {
            let value = placeholders.hide_inputs(&[Json::string(alias)], name, &data, secrets)?;
            members.push((alias, value));
        }
        Ok(Json::object(members))
    }

    /// Sets the variables through the built-in `vars` step.
    async fn assign(
        &self,
        wanted: BTreeMap<String, Setting>,
    ) -> Result<Vec<(String, GeneratedVariable)>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }

        // An empty text is no secret, and a template must find it false.
        let (secret, plain): (Vec<_>, Vec<_>) = wanted
            .iter()
            .partition(|(_, setting)| setting.marked && !setting.value.to_text().is_empty());
        let config = Json::object([
            (
                "values",
                Json::object(plain.iter().map(|(name, setting)| (name, &setting.value))),
            ),
            (
                "secrets",
                Json::object(secret.iter().map(|(name, _)| (name, Json::string(name)))),
            ),
        ]);
        let secrets = secret
            .into_iter()
            .map(|(name, setting)| (name.clone(), setting.value.clone()))
            .collect();

        let spec = StepSpec::implied("spec.vars", builtin::VARS, config, Grants::default());
        let set = self.load(spec, secrets).await?.vars().await?;
        let with_origin =
            |assigned: Assigned| Some((&wanted.get(&assigned.name)?.origin, assigned));
        Ok(set
            .into_iter()
            .filter_map(with_origin)
            .map(|(origin, assigned)| named_variable(assigned, origin))
            .collect())
    }

    async fn template(
        &self,
        name: &str,
        config: &[(&str, Json)],
        grants: Grants,
        placeholders: Placeholders,
    ) -> Result<StandaloneStep> {
        let common = [
            ("secrets", Json::list(&placeholders.places)),
            ("missing", Json::string("print")),
        ];
        let config = Json::object(config.iter().cloned().chain(common));
        self.load(
            StepSpec::implied(name, builtin::TEMPLATE, config, grants),
            placeholders.secrets,
        )
        .await
    }

    async fn load(
        &self,
        spec: StepSpec,
        secrets: BTreeMap<String, Json>,
    ) -> Result<StandaloneStep> {
        self.runtime
            .load_standalone(&self.source.dir, spec, secrets, &self.source.reporter)
            .await
    }
}

/// Returns the data for `main.tf.tpl`: each variable by its name, and `values` as `Values` too.
fn template_data(
    variables: &BTreeMap<String, GeneratedVariable>,
    placeholders: &mut Placeholders,
) -> Json {
    let mut by_name: BTreeMap<_, _> = variables
        .iter()
        .map(|(name, variable)| (name.as_str(), variable))
        .collect();
    if let Some(values) = variables.get("values") {
        by_name.insert("Values", values);
    }

    Json::object(by_name.into_iter().map(|(name, variable)| {
        let filled = variable.setting.value.node();
        let value =
            placeholders.hide_differences(&[Json::string(name)], filled, variable.plain.node());
        (name, value)
    }))
}

/// Turns what a step assigned into a variable and its name.
fn named_variable(assigned: Assigned, origin: &str) -> (String, GeneratedVariable) {
    let setting = Setting {
        value: assigned.value,
        origin: origin.to_owned(),
        marked: assigned.has_placeholder,
    };
    let variable = GeneratedVariable {
        setting,
        plain: assigned.unfilled,
    };
    (assigned.name, variable)
}
