//! Specs, and what tfbox makes of them.

pub mod fake;
pub mod rest_api;
pub mod twins;

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Ran, Stack};

pub const BUILT_IN: &str = "terraform.io/builtin/terraform";
pub const LOCAL: &str = "hashicorp/local/2.5.3";
pub const RANDOM: &str = "hashicorp/random/3.7.2";
pub const TIME: &str = "hashicorp/time/0.13.1";

pub const APPLY: &str = "resource apply -f spec.yaml --auto-approve";
pub const DELETE: &str = "resource delete -f spec.yaml --auto-approve";
pub const PLAN: &str = "resource plan -f spec.yaml";

/// For `TYPE.NAME`.
pub fn id(address: &str) -> String {
    format!("test:test:{}", address.replace('.', ":"))
}

/// For `TYPE.NAME.PATH`.
pub fn reference(path: &str) -> String {
    format!("$kusion_path.test:test:{}", path.replacen('.', ":", 1))
}

pub fn resource(provider: &str, address: &str, attributes: Value) -> Value {
    let extensions = json!({ "provider": provider, "resourceType": address.split('.').next() });
    json!({ "id": id(address), "type": "Terraform", "attributes": attributes, "extensions": extensions })
}

pub fn data(name: &str, input: impl Into<Value>) -> Value {
    resource(
        BUILT_IN,
        &format!("terraform_data.{name}"),
        json!({ "input": input.into() }),
    )
}

pub fn file(name: &str, content: &str) -> Value {
    resource(
        LOCAL,
        &format!("local_file.{name}"),
        json!({ "filename": name, "content": content }),
    )
}

pub trait Listed {
    fn with(self, extension: &str, value: Value) -> Self;
    fn after(self, address: &str) -> Self;
}

impl Listed for Value {
    fn with(mut self, extension: &str, value: Value) -> Self {
        self["extensions"][extension] = value;
        self
    }

    fn after(mut self, address: &str) -> Self {
        self["dependsOn"] = json!([id(address)]);
        self
    }
}

impl Stack {
    /// With no module, and no CLI on its `PATH`.
    pub fn listing(configuration: &str, resources: &[Value]) -> Self {
        let stack = Self::new("", configuration).with_env("PATH", "/nowhere");
        std::fs::remove_file(stack.dir.join("main.tf")).unwrap();
        stack.list(resources);
        stack
    }

    pub fn list(&self, resources: &[Value]) -> &Self {
        self.write("spec.yaml", json!({ "resources": resources }).to_string())
    }

    /// As `resource read` gives them, in the clear.
    #[track_caller]
    pub fn attributes(&self, address: &str) -> Value {
        let read = self
            .tfbox("resource read -f spec.yaml --json --show-sensitive")
            .succeeds()
            .json();
        let found = read["resources"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["id"] == id(address));
        found.unwrap()["attributes"].clone()
    }

    pub fn record_files(&self) -> Vec<PathBuf> {
        let files = self
            .dir
            .join(".tfbox/resources")
            .read_dir()
            .into_iter()
            .flatten();
        let mut paths: Vec<_> = files
            .map(|it| it.unwrap().path())
            .filter(|it| it.extension().is_some())
            .collect();
        paths.sort();
        paths
    }

    /// In the order of their names.
    pub fn records(&self) -> Vec<Value> {
        self.record_files()
            .iter()
            .map(|it| serde_json::from_slice(&std::fs::read(it).unwrap()).unwrap())
            .collect()
    }

    /// The names of the resources in the state.
    pub fn recorded(&self) -> Vec<String> {
        self.records()
            .iter()
            .map(|it| {
                it["id"]
                    .as_str()
                    .unwrap()
                    .rsplit(':')
                    .next()
                    .unwrap()
                    .to_owned()
            })
            .collect()
    }

    /// Each as `ACTION ADDRESS`.
    #[track_caller]
    pub fn planned(&self) -> Vec<String> {
        let plan = self
            .tfbox(&format!("{PLAN} --json"))
            .succeeds()
            .event("plan");
        plan["plan"]["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(heading)
            .collect()
    }
}

impl Ran {
    #[track_caller]
    pub fn event(&self, r#type: &str) -> Value {
        self.events()
            .into_iter()
            .find(|it| it["type"] == r#type)
            .unwrap_or_else(|| panic!("no {type} in:\n{}", self.text()))
    }

    /// What was begun, in order, each as `ACTION ADDRESS`.
    pub fn begun(&self) -> Vec<String> {
        self.events()
            .iter()
            .filter(|it| it["type"] == "resource_started")
            .map(heading)
            .collect()
    }
}

fn heading(change: &Value) -> String {
    format!(
        "{} {}",
        change["action"].as_str().unwrap(),
        change["address"].as_str().unwrap()
    )
}

/// In a thread of its own, which ends with the tests.
pub(super) fn serve_forever<F: Future<Output = ()>>(server: impl FnOnce() -> F + Send + 'static) {
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(async { server().await })
    });
}

/// Returns the server's address.
pub fn serve_http(router: axum::Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    serve_forever(async || {
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router)
            .await
            .unwrap()
    });
    address
}

/// In Go's words.
pub fn platform() -> String {
    format!(
        "linux_{}",
        if cfg!(target_arch = "aarch64") {
            "arm64"
        } else {
            "amd64"
        }
    )
}
