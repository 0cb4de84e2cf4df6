//! One reconciliation, in the calls that the controller makes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Answer, Farm, Message, Pod};
use crate::support::archive::Archive;

pub const NAME: &str = "orchard";
pub const UID: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";
pub const REVISION: &str = "trunk/9f8e7d6c5b4a39281706";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    /// Controller 0.9.
    Old,
    /// Controller 0.13.
    Middle,
    /// Controller 0.16.
    New,
}

impl Version {
    pub const BOTH: [Self; 2] = [Self::Old, Self::New];

    /// That of [`REVISION`].
    pub fn plan_id(self) -> &'static str {
        match self {
            Self::Old | Self::Middle => "plan-trunk-9f8e7d6c5b4a39281706",
            Self::New => "plan-trunk-9f8e7d6c5b",
        }
    }
}

/// A `Terraform` resource with its artifact.
#[derive(Clone)]
pub struct Source {
    pub version: Version,
    pub name: String,
    pub files: BTreeMap<String, Vec<u8>>,
    pub spec: Value,
    /// With `destroyResourcesOnDeletion`, unless `spec` sets that.
    pub is_deleted: bool,
    /// In place of the text for the `kubernetes` backend.
    pub backend: Option<String>,
    /// Content, location and path.
    pub mappings: Vec<[String; 3]>,
    pub env: Vec<(&'static str, &'static str)>,
}

impl Source {
    pub fn new(module: &str) -> Self {
        let (files, mappings, env) = Default::default();
        Self {
            version: Version::New,
            name: NAME.into(),
            spec: json!({}),
            backend: None,
            is_deleted: false,
            files,
            mappings,
            env,
        }
        .file("main.tf", module)
    }

    pub fn file(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.files
            .insert(path.to_owned(), content.as_ref().to_vec());
        self
    }

    pub fn spec(mut self, more: Value) -> Self {
        self.spec
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        self
    }

    pub fn by(self, version: Version) -> Self {
        Self { version, ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..self
        }
    }

    /// `inside` goes into a `terraform` block.
    pub fn backend(self, inside: &str) -> Self {
        Self {
            backend: Some(format!("terraform {{\n{inside}\n}}\n")),
            ..self
        }
    }

    pub fn without_backend(self) -> Self {
        self.spec(json!({ "backendConfig": { "disable": true } }))
    }

    pub fn mapping(mut self, content: &str, location: &str, path: &str) -> Self {
        self.mappings
            .push([content, location, path].map(str::to_owned));
        self
    }

    pub fn archive(&self) -> Vec<u8> {
        self.files
            .iter()
            .fold(Archive::new(), |all, (path, it)| all.file(path, it))
            .bytes()
    }

    pub fn resource(&self, farm: &Farm) -> String {
        let version = if self.version == Version::New {
            "v1alpha2"
        } else {
            "v1alpha1"
        };
        let mut spec = self.spec.clone();
        let mut metadata = json!({ "name": self.name, "namespace": farm.namespace, "uid": UID });
        if self.is_deleted {
            metadata["deletionTimestamp"] = "2026-01-02T03:04:05Z".into();
            spec["destroyResourcesOnDeletion"] = self.is_destroyed().into();
        }
        let api = format!("infra.contrib.fluxcd.io/{version}");
        json!({ "apiVersion": api, "kind": "Terraform", "metadata": metadata, "spec": spec, "status": {} }).to_string()
    }

    pub fn backend_text(&self, farm: &Farm) -> String {
        let (suffix, namespace, config) = (
            &self.name,
            &farm.namespace,
            farm.scratch.dir.join("kubeconfig"),
        );
        let labels = if self.version == Version::New {
            "labels = {\n}"
        } else {
            ""
        };
        let settings = format!(
            "secret_suffix = {suffix:?}\nin_cluster_config = false\nconfig_path = {config:?}\nnamespace = {namespace:?}\n{labels}"
        );
        self.backend.clone().unwrap_or_else(|| {
            format!("terraform {{\nbackend \"kubernetes\" {{\n{settings}\n}}\n}}\n")
        })
    }

    /// Approves the plan of [`REVISION`].
    pub fn approved(self) -> Self {
        let id = self.version.plan_id();
        self.spec(json!({ "approvePlan": id }))
    }

    fn is_destroyed(&self) -> bool {
        self.spec["destroy"] == true
            || (self.is_deleted && self.spec["destroyResourcesOnDeletion"] != false)
    }

    fn is_disabled(&self) -> bool {
        self.spec["backendConfig"]["disable"] == true
    }

    /// The controller then asks for no plan files.
    fn keeps_no_plans(&self) -> bool {
        self.is_disabled() || self.spec["cloud"].is_object()
    }
}

pub struct Round<'a> {
    pub pod: &'a Pod,
    farm: &'a Farm,
    source: Source,
    pub id: String,
    pub dir: String,
    pub root: String,
}

impl Pod {
    /// The set-up as far as `NewTerraform`.
    pub fn instance<'a>(&'a self, farm: &'a Farm, source: &Source) -> Answer<Round<'a>> {
        let upload = Message::of(&farm.namespace)
            .with(2, &source.name)
            .with(3, source.archive());
        let made = self.call(
            "UploadAndExtract",
            upload.with(4, source.spec["path"].as_str().unwrap_or("")),
        )?;
        let (dir, root, mut env) = (made.text(1), made.text(2), source.env.clone());
        if !source.is_disabled() {
            self.call(
                "WriteBackendConfig",
                Message::of(&dir).with(2, source.backend_text(farm)),
            )?;
        }
        let config = source.spec["cliConfigSecretRef"]["name"].as_str();
        let config = config.map(|it| {
            self.call(
                "ProcessCliConfig",
                Message::of(&dir).with(2, &farm.namespace).with(3, it),
            )
        });
        let config = config.transpose()?.map(|it| it.text(1));
        let names = Message::of("terraform").with(
            1,
            if source.version == Version::New {
                "tofu"
            } else {
                ""
            },
        );
        let mut request = Message::of(&dir).with(2, self.call("LookPath", names)?.text(1));
        if source.version != Version::Old {
            request = request.with(3, source.resource(farm)).with(4, "r-1");
        }
        let id = self.call("NewTerraform", request)?.text(1);
        if source.version != Version::Old || config.is_some() {
            env.push(("DISABLE_TF_LOGS", "1"));
            let config = Vec::from_iter(config.as_deref().map(|it| ("TF_CLI_CONFIG_FILE", it)));
            self.call(
                "SetEnv",
                Message::of(&id).with_map(2, &env).with_map(2, &config),
            )?;
        }
        Ok(Round {
            pod: self,
            farm,
            source: source.clone(),
            id,
            dir,
            root,
        })
    }

    pub fn set_up<'a>(&'a self, farm: &'a Farm, source: &Source) -> Answer<Round<'a>> {
        let round = self.instance(farm, source)?;
        if source.version == Version::Old {
            round.init()?;
            self.call(
                "GenerateVarsForTF",
                Message::of(source.resource(farm)).with(2, &round.dir),
            )?;
            return Ok(round);
        }
        let mapping = |[content, location, path]: &[String; 3]| {
            Message::of(content).with(2, location).with(3, path)
        };
        if !source.mappings.is_empty() {
            let request = source
                .mappings
                .iter()
                .fold(Message::of(&round.dir), |all, it| {
                    all.with(2, mapping(it).0)
                });
            self.call("CreateFileMappings", request)?;
        }
        self.call("GenerateVarsForTF", Message::of(&round.dir))?;
        self.call("GenerateTemplate", Message::of(&round.dir))?;
        round.init()?;
        round.ask("SelectWorkspace").map(|_| round)
    }

    /// Sets up, plans, saves, loads and applies. Controller 0.16 skips a destroy that has created no
    /// plan, and plans again before it applies one that a person has approved.
    pub fn reconcile<'a>(&'a self, farm: &'a Farm, source: &Source) -> Answer<Round<'a>> {
        let round = self.set_up(farm, source)?;
        let is_new = source.version == Version::New;
        let is_created = round.plan_to("tfplan")?.flag(4);
        if is_new && source.is_destroyed() && !is_created {
            return Ok(round);
        }
        round.save(REVISION)?;
        if is_new && source.spec["approvePlan"] == source.version.plan_id() {
            round.plan_and_save()?;
        }
        round.load_and_apply().map(|_| round)
    }

    /// `output_secret` may be empty.
    pub fn finalize(&self, farm: &Farm, source: &Source, output_secret: &str) -> Answer {
        let (request, has_one) = (
            Message::of(&farm.namespace).with(2, &source.name),
            !output_secret.is_empty(),
        );
        let workspace = source.spec["workspace"].as_str().unwrap_or("default");
        self.call(
            "FinalizeSecrets",
            match source.version {
                Version::Old => request.with_number(3, has_one).with(4, output_secret),
                Version::Middle | Version::New => request
                    .with(3, workspace)
                    .with_number(4, has_one)
                    .with(5, output_secret),
            },
        )
    }
}

impl Round<'_> {
    /// For a request that has only the instance.
    pub fn ask(&self, rpc: &str) -> Answer {
        self.pod.call(rpc, Message::of(&self.id))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        PathBuf::from(&self.dir).join(name)
    }

    pub fn init(&self) -> Answer {
        let request = Message::of(&self.id)
            .with_number(2, true)
            .with_number(3, !self.source.keeps_no_plans());
        self.pod.call("Init", request)
    }

    /// The reply has `drifted` as 1, and `planCreated` as 4.
    pub fn plan_to(&self, out: &str) -> Answer {
        let mut request = Message::of(&self.id)
            .with(2, self.file(out))
            .with_number(3, true);
        request = request.with_number(4, self.source.is_destroyed());
        if self.source.version == Version::New {
            let timeout = self.source.spec["tfstate"]["lockTimeout"]
                .as_str()
                .unwrap_or("");
            request = self
                .with_targets(request, 5)
                .with(6, timeout)
                .with(7, &self.root);
        }
        self.pod.call("Plan", request)
    }

    pub fn plan_and_save(&self) -> Answer {
        let planned = self.plan_to("tfplan")?;
        self.save(REVISION).map(|_| planned)
    }

    pub fn show(&self, rpc: &str, file: &str) -> Answer<String> {
        Ok(self
            .pod
            .call(rpc, Message::of(&self.id).with(2, file))?
            .text(1))
    }

    pub fn save(&self, revision: &str) -> Answer {
        self.pod.call(
            "SaveTFPlan",
            self.about_plan().with(5, UID).with(6, revision),
        )
    }

    pub fn load(&self, pending: &str) -> Answer {
        self.pod
            .call("LoadTFPlan", self.about_plan().with(5, pending))
    }

    pub fn apply_request(&self, file: &str) -> Message {
        let request = Message::of(&self.id).with(2, self.file(file));
        let request = request.with_number(3, self.source.spec["refreshBeforeApply"] == true);
        self.with_targets(request, 4)
            .with_number(5, self.source.spec["parallelism"].as_u64().unwrap_or(0))
    }

    pub fn load_and_apply(&self) -> Answer {
        self.load(self.source.version.plan_id())?;
        if self.source.keeps_no_plans() && self.source.spec["destroy"] == true {
            return self
                .pod
                .call("Destroy", self.with_targets(Message::of(&self.id), 2));
        }
        self.pod.call("Apply", self.apply_request("tfplan"))
    }

    /// Each with `sensitive` as 1, `type` as 2 and `value` as 3.
    pub fn outputs(&self) -> BTreeMap<String, Message> {
        self.ask("Output")
            .unwrap()
            .all(1)
            .iter()
            .map(|it| (it.text(1), it.part(2)))
            .collect()
    }

    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        serde_json::from_str(&self.outputs()[name].text(3)).unwrap()
    }

    /// Converts the outputs as controller 0.16 does. The reply has `changed` as 2.
    pub fn write_outputs(&self, secret: &str) -> Answer {
        let mut data = Vec::new();
        for (name, output) in self.outputs() {
            match serde_json::from_str::<String>(&output.text(3)) {
                Ok(text) => data.push((name, text)),
                Err(_) => data.extend([
                    (format!("{name}__type"), output.text(2)),
                    (name, output.text(3)),
                ]),
            }
        }
        self.write_data(
            secret,
            &Vec::from_iter(data.iter().map(|(key, it)| (&**key, &**it))),
            &[],
        )
    }

    pub fn write_data(
        &self,
        secret: &str,
        data: &[(&str, &str)],
        labels: &[(&str, &str)],
    ) -> Answer {
        let request = Message::of(&self.farm.namespace)
            .with(2, &self.source.name)
            .with(3, secret)
            .with(4, UID);
        self.pod.call(
            "WriteOutputs",
            request
                .with_map(5, data)
                .with_map(6, labels)
                .with_map(7, labels),
        )
    }

    pub fn clean_up(self) {
        self.pod
            .call("CleanupDir", Message::of(&self.root))
            .unwrap();
    }

    fn file<'f>(&self, name: &'f str) -> &'f str {
        if self.source.keeps_no_plans() {
            ""
        } else {
            name
        }
    }

    fn about_plan(&self) -> Message {
        let request = Message::of(&self.id).with_number(2, self.source.keeps_no_plans());
        request
            .with(3, &self.source.name)
            .with(4, &self.farm.namespace)
    }

    fn with_targets(&self, request: Message, field: u64) -> Message {
        let targets = self.source.spec["targets"].as_array().into_iter().flatten();
        targets.fold(request, |all, it| all.with(field, it.as_str().unwrap()))
    }
}
