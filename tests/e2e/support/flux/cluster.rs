//! One API server and one certificate authority for all tests.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use super::block_on;
use crate::support::servers::api_server;
use crate::support::{Ran, SECRET, tool};

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);

pub struct Cluster {
    pub dir: PathBuf,
    pub port: u16,
    client: kube::Client,
    /// Ends the servers when this process does, since a static is never dropped.
    _reaper: Mutex<Child>,
}

impl Cluster {
    fn start() -> Self {
        let dir = tempfile::tempdir().unwrap().keep();
        let (port, servers) = api_server(&dir);
        let mut reaper = Command::new("sh");
        reaper
            .args(["-c", "read -r _; kill -9 \"$@\"; rm -rf \"$0\""])
            .arg(&dir);
        reaper.args(servers.iter().map(|it| it.child.id().to_string()));
        let reaper = reaper
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        std::mem::forget(servers);

        let config = serde_json::from_value(kubeconfig(&dir, port, SECRET)).unwrap();
        let client = block_on(async {
            let config = kube::Config::from_custom_kubeconfig(config, &Default::default()).await;
            kube::Client::try_from(config.unwrap()).unwrap()
        });
        let cluster = Self {
            dir,
            port,
            client,
            _reaper: Mutex::new(reaper.unwrap()),
        };
        let verbs = [
            "get", "list", "watch", "create", "update", "patch", "delete",
        ];
        let rules = json!([
            { "apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": verbs },
            { "apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs },
        ]);
        let role = json!({ "metadata": { "name": "tf-runner" }, "rules": rules });
        cluster
            .send(
                "POST",
                "/apis/rbac.authorization.k8s.io/v1/clusterroles",
                &role,
            )
            .unwrap();

        // As the controller makes them: keys in PKCS#1, and an authority whose serial is 0.
        cluster.openssl("genrsa -traditional -out ca.key 2048");
        cluster.openssl("genrsa -traditional -out tls.key 2048");
        for name in ["ca", "other"] {
            let key = if name == "ca" { "ca" } else { "tls" };
            cluster.openssl(&format!("req -x509 -key {key}.key -subj /CN=tf-controller/O=weaveworks -set_serial 0 -out {name}.crt"));
        }
        cluster
    }

    /// Returns a certificate for `tls.key`, signed by the authority or else by another.
    pub fn issue(&self, namespace: &str, is_genuine: bool) -> String {
        let authority = if is_genuine {
            "ca.crt -CAkey ca.key"
        } else {
            "other.crt -CAkey tls.key"
        };
        self.openssl(&format!(
            "req -x509 -key tls.key -subj /CN=tf-controller -set_serial 1 -CA {authority} \
             -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
             -addext subjectAltName=DNS:*.{namespace}.pod.cluster.local,DNS:localhost"
        ))
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.join(name)).unwrap()
    }

    /// As the administrator.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value, kube::Error> {
        let request = http::Request::builder().method(method).uri(path);
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into()
        };
        block_on(
            self.client.request(
                request
                    .header("content-type", "application/json")
                    .body(body)
                    .unwrap(),
            ),
        )
    }

    fn openssl(&self, line: &str) -> String {
        let mut command = Command::new(tool("servers/bin/openssl"));
        Ran::of(command.args(line.split_whitespace()).current_dir(&self.dir))
            .succeeds()
            .stdout
    }
}

pub fn kubeconfig(dir: &std::path::Path, port: u16, token: &str) -> Value {
    let server = json!({ "server": format!("https://127.0.0.1:{port}"), "certificate-authority": dir.join("certs/apiserver.crt") });
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "u" } }],
        "clusters": [{ "name": "c", "cluster": server }],
        "users": [{ "name": "u", "user": { "token": token } }],
    })
}
