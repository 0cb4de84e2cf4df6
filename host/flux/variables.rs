//! The resource's variables and the source's `main.tf.tpl`, both through built-in steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;

use super::inputs::Veil;
use super::instance::Generated;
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
        let (template, rendered) = (
            session.source.dir.join(TEMPLATE),
            session.source.dir.join(RENDERED),
        );
        if !template.exists() {
            return Ok(wire::Text::ok());
        }
        session.instance.forget_run();
        let variables = session.instance.variables.as_ref();
        let variables = variables
            .ok_or_else(|| unknown("GenerateVarsForTF must come before GenerateTemplate"))?;
        let mut veil = Veil::default();
        let mut by_name: BTreeMap<_, _> =
            variables.iter().map(|(name, it)| (&**name, it)).collect();
        by_name.extend(variables.get("values").map(|it| ("Values", it)));
        let data = Json::object(by_name.into_iter().map(|(name, it)| {
            (
                name,
                veil.over(
                    &[Json::string(name)],
                    it.setting.value.node(),
                    it.plain.node(),
                ),
            )
        }));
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
        // A step replaces no link and no executable.
        disk::remove(&rendered)?;
        let config = [
            ("files", Json::object([(RENDERED, Json::string(TEMPLATE))])),
            ("data", data),
        ];
        let files = session
            .template(TEMPLATE, &config, grants, veil)
            .await?
            .files()
            .await?;
        StagedFiles::new(&files)?.commit()?;
        if is_hidden || files.iter().any(|it| it.has_secret) {
            session.source.hidden.push(rendered);
        }
        Ok(wire::Text::ok())
    }
}

impl Session<'_> {
    /// Lowest first: `values`, `vars`, `varsFrom`.
    async fn generate(&self) -> Result<BTreeMap<String, Generated>> {
        let (spec, mut layer) = (&self.instance.resource.spec, Layer::new());
        let plain = |value: Json, origin: &str| Setting {
            value,
            origin: origin.to_owned(),
            marked: false,
        };
        let (mut veil, mut inputs) = (Veil::default(), BTreeMap::new());
        for input in &spec.read_inputs_from_secrets {
            inputs.insert(
                &input.r#as,
                (
                    &input.name,
                    self.cluster
                        .read::<Secret>(self.namespace(), &input.name)
                        .await?,
                ),
            );
        }
        let mut data = Vec::new();
        for (alias, (name, found)) in inputs {
            data.push((
                alias,
                veil.inputs(
                    &[Json::string(alias)],
                    name,
                    &found,
                    &self.source.reporter.secrets,
                )?,
            ));
        }
        let mut generated = BTreeMap::new();
        match &spec.values {
            Some(values) if values.as_str().contains("${{") => {
                let config = [
                    (
                        "json",
                        Json::object([("values", Json::string(values.as_str()))]),
                    ),
                    ("delimiters", Json::list(&["${{", "}}"].map(Json::string))),
                    ("data", Json::object(data)),
                ];
                let set = self
                    .template("spec.values", &config, Grants::default(), veil)
                    .await?
                    .vars()
                    .await?;
                generated.extend(set.into_iter().map(|it| Generated::of(it, "spec.values")));
            }
            values => layer.extend(
                values
                    .clone()
                    .map(|it| ("values".to_owned(), plain(it, "spec.values"))),
            ),
        }
        let listed = spec
            .vars
            .iter()
            .map(|it| (it.name.clone(), it.value.clone().unwrap_or_else(Json::null)));
        layer.extend(listed.map(|(name, value)| (name, plain(value, "spec.vars"))));
        layer.extend(
            self.read_all(&spec.vars_from, self.instance.version == Version::V0_16)
                .await?,
        );
        generated.extend(self.assign(layer.into_iter().collect()).await?);
        Ok(generated)
    }

    async fn assign(&self, wanted: BTreeMap<String, Setting>) -> Result<Vec<(String, Generated)>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        // An empty text is no secret, and a template must find it false.
        let (secret, plain): (Vec<_>, Vec<_>) = wanted
            .iter()
            .partition(|(_, it)| it.marked && !it.value.to_text().is_empty());
        let config = Json::object([
            (
                "values",
                Json::object(plain.iter().map(|(name, it)| (name, &it.value))),
            ),
            (
                "secrets",
                Json::object(secret.iter().map(|(name, _)| (name, Json::string(name)))),
            ),
        ]);
        let secrets = secret
            .into_iter()
            .map(|(name, it)| (name.clone(), it.value.clone()))
            .collect();
        let spec = StepSpec::implied("spec.vars", builtin::VARS, config, Grants::default());
        let set = self.load(spec, secrets).await?.vars().await?;
        let with_origin = |it: Assigned| Some((&wanted.get(&it.name)?.origin, it));
        Ok(set
            .into_iter()
            .filter_map(with_origin)
            .map(|(origin, it)| Generated::of(it, origin))
            .collect())
    }

    async fn template(
        &self,
        name: &str,
        config: &[(&str, Json)],
        grants: Grants,
        veil: Veil,
    ) -> Result<StandaloneStep> {
        let common = [
            ("secrets", Json::list(&veil.places)),
            ("missing", Json::string("print")),
        ];
        let config = Json::object(config.iter().cloned().chain(common));
        self.load(
            StepSpec::implied(name, builtin::TEMPLATE, config, grants),
            veil.secrets,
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

impl Generated {
    fn of(
        Assigned {
            name,
            value,
            unfilled,
            has_placeholder,
        }: Assigned,
        origin: &str,
    ) -> (String, Self) {
        let setting = Setting {
            value,
            origin: origin.to_owned(),
            marked: has_placeholder,
        };
        (
            name,
            Self {
                setting,
                plain: unfilled,
            },
        )
    }
}
