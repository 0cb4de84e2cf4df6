//! A namespace of one test's own, with a service account that has only the stock role.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::Pod;
use super::cluster::{CLUSTER, kubeconfig};
use crate::support::Stack;
use crate::support::clis::{Cli, NEWEST};

pub struct Farm {
    pub namespace: String,
    /// Its environment is the pods', and its directory has their credentials.
    pub scratch: Stack,
}

impl Farm {
    pub const TLS_SECRET: &str = "terraform-runner.tls-1893456000";

    pub fn new() -> Self {
        Self::with_cli(NEWEST[0])
    }

    pub fn with_cli(cli: Cli) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let namespace = format!("farm{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let mut scratch = cli
            .stack("", "")
            .with_policy("")
            .with_env("POD_NAMESPACE", &namespace);
        let (config, home) = (
            scratch.dir.join("kubeconfig"),
            scratch.dir.with_file_name("home"),
        );
        std::fs::create_dir(&home).unwrap();
        scratch = scratch
            .with_env("KUBECONFIG", config)
            .with_env("HOME", home);
        // The controller asks for `terraform` first, so that is how an image offers either.
        let set = std::env::split_paths(&scratch.env["PATH"]).next().unwrap();
        scratch
            .write("links/keep", "")
            .link("links/terraform", set.join(cli.name).to_str().unwrap());
        let path = format!(
            "{}/links:{}",
            scratch.dir.display(),
            scratch.env["PATH"].display()
        );
        scratch = scratch.with_env("PATH", path);
        let farm = Self { namespace, scratch };

        let named = |name: &str| json!({ "metadata": { "name": name } });
        CLUSTER
            .send("POST", "/api/v1/namespaces", &named(&farm.namespace))
            .unwrap();
        farm.create("serviceaccounts", &named("tf-runner"));
        let token =
            farm.create("serviceaccounts/tf-runner/token", &json!({}))["status"]["token"].take();
        farm.scratch.write("token", token.as_str().unwrap());
        farm.scratch.write(
            "kubeconfig",
            kubeconfig(&CLUSTER.dir, CLUSTER.port, token.as_str().unwrap()).to_string(),
        );

        let [authority, own_key, key] = ["ca.crt", "ca.key", "tls.key"].map(|it| CLUSTER.read(it));
        let certificate = CLUSTER.issue(&farm.namespace, true);
        let keys = [
            ("ca.crt", &*authority),
            ("ca.key", &own_key),
            ("tls.crt", &certificate),
            ("tls.key", &key),
        ];
        farm.secret(Self::TLS_SECRET, &keys)
            .secret("terraform-runner.tls", &keys);
        for (name, text) in keys
            .into_iter()
            .chain([("apiserver.crt", &*CLUSTER.read("certs/apiserver.crt"))])
        {
            farm.scratch.write(name, text);
        }
        farm.grant_role();
        farm
    }

    pub fn with_env(mut self, name: &str, value: impl Into<std::ffi::OsString>) -> Self {
        self.scratch.env.insert(name.to_owned(), value.into());
        self
    }

    pub fn with_policy(self, policy: &str) -> Self {
        let file = self
            .scratch
            .set_policy(policy)
            .dir
            .with_file_name("policy.toml");
        self.with_env("TFBOX_POLICY", file)
    }

    /// Started as controller 0.16 starts it.
    pub fn pod(&self) -> Pod {
        self.pod_with(&format!(
            "--tls-secret-name {} --grpc-max-message-size 4",
            Self::TLS_SECRET
        ))
    }

    pub fn pod_with(&self, flags: &str) -> Pod {
        Pod::start(self, self.command(flags))
    }

    pub fn command(&self, flags: &str) -> Command {
        self.scratch
            .tfbox_command(&format!("serve --bind 127.0.0.1 --grpc-port 0 {flags}"))
    }

    /// A name of the pod that its certificate is for.
    pub fn host(&self) -> String {
        format!("127-0-0-1.{}.pod.cluster.local", self.namespace)
    }

    pub fn api_port(&self) -> u16 {
        CLUSTER.port
    }

    /// A certificate for `tls.key`, signed by the controller's authority or else by another.
    pub fn issue(&self, namespace: &str, is_genuine: bool) -> String {
        CLUSTER.issue(namespace, is_genuine)
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.env["HOME"].clone().into()
    }

    pub fn secret(&self, name: &str, data: &[(&str, &str)]) -> &Self {
        let data: BTreeMap<_, _> = data.iter().copied().collect();
        self.create(
            "secrets",
            &json!({ "metadata": { "name": name }, "stringData": data }),
        );
        self
    }

    pub fn create(&self, kind: &str, object: &Value) -> Value {
        CLUSTER.send("POST", &self.path(kind), object).unwrap()
    }

    /// `path` is such as `secrets/NAME`.
    pub fn get(&self, path: &str) -> Option<Value> {
        match CLUSTER.send("GET", &self.path(path), &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            found => Some(found.unwrap()),
        }
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        let mut object = self.get(path).unwrap();
        change(&mut object);
        CLUSTER.send("PUT", &self.path(path), &object).unwrap();
    }

    pub fn delete(&self, path: &str) {
        CLUSTER
            .send("DELETE", &self.path(path), &Value::Null)
            .unwrap();
    }

    pub fn names(&self, kind: &str, prefix: &str) -> Vec<String> {
        let all = self.get(kind).unwrap()["items"].take();
        let names = all
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["metadata"]["name"].as_str().unwrap());
        names
            .filter(|it| it.starts_with(prefix))
            .map(str::to_owned)
            .collect()
    }

    pub fn data(&self, secret: &str) -> BTreeMap<String, Vec<u8>> {
        let data = self.get(&format!("secrets/{secret}")).expect(secret)["data"].take();
        let decode = |(key, it): (&String, &Value)| {
            (key.clone(), STANDARD.decode(it.as_str().unwrap()).unwrap())
        };
        data.as_object().into_iter().flatten().map(decode).collect()
    }

    /// The text that `tfctl show plan` would print.
    pub fn readable_plan(&self) -> String {
        let stored = self.get("configmaps/tfplan-default-orchard").unwrap();
        stored["data"]["tfplan"].as_str().unwrap().to_owned()
    }

    /// What the chunks in these Secrets hold.
    pub fn unzipped(&self, secrets: &[impl AsRef<str>]) -> Vec<u8> {
        let chunks = secrets
            .iter()
            .flat_map(|it| self.data(it.as_ref()).into_values().flatten());
        let mut content = Vec::new();
        std::io::copy(
            &mut flate2::read::GzDecoder::new(&Vec::from_iter(chunks)[..]),
            &mut content,
        )
        .unwrap();
        content
    }

    /// The resources in the `kubernetes` backend's state for a workspace, by name.
    pub fn resources_in(&self, workspace: &str) -> Vec<String> {
        let content = self.unzipped(&self.names("secrets", &format!("tfstate-{workspace}-")));
        let state: Value = serde_json::from_slice(&content).unwrap();
        state["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn resources(&self) -> Vec<String> {
        self.resources_in("default")
    }

    /// Takes the state's lock as another CLI would.
    pub fn hold_lock(&self, id: &str) {
        let info = json!({ "ID": id, "Operation": "OperationTypeApply", "Who": "other@pod", "Version": "1.15.5", "Created": "2026-01-02T03:04:05Z" });
        self.edit("leases/lock-tfstate-default-orchard", |lease| {
            lease["spec"]["holderIdentity"] = id.into();
            lease["metadata"]["annotations"]["app.terraform.io/lock-info"] =
                info.to_string().into();
        });
    }

    pub fn is_locked(&self) -> bool {
        self.get("leases/lock-tfstate-default-orchard").unwrap()["spec"]["holderIdentity"]
            .is_string()
    }

    pub fn grant_role(&self) {
        let binding = json!({
            "metadata": { "name": "tf-runner" },
            "roleRef": { "kind": "ClusterRole", "name": "tf-runner" },
            "subjects": [{ "kind": "ServiceAccount", "name": "tf-runner" }],
        });
        self.create("rolebindings", &binding);
        self.await_role(true);
    }

    pub fn revoke_role(&self) {
        self.delete("rolebindings/tf-runner");
        self.await_role(false);
    }

    /// The server's authoriser learns of a binding a moment after it is stored, and has no watch.
    fn await_role(&self, is_bound: bool) {
        let user = format!("system:serviceaccount:{}:tf-runner", self.namespace);
        let asked = json!({ "namespace": self.namespace, "verb": "get", "resource": "secrets" });
        let review = json!({ "spec": { "user": user, "resourceAttributes": asked } });
        let ask = || {
            CLUSTER.send(
                "POST",
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                &review,
            )
        };
        while ask().unwrap()["status"]["allowed"] != is_bound {}
    }

    fn path(&self, path: &str) -> String {
        let group = match path.split('/').next() {
            Some("rolebindings") => "apis/rbac.authorization.k8s.io",
            Some("leases") => "apis/coordination.k8s.io",
            _ => "api",
        };
        format!("/{group}/v1/namespaces/{}/{path}", self.namespace)
    }
}
