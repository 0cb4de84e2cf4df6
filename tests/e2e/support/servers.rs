//! Real state stores on loopback. Each gives the `tfbox.toml` that uses it, and stops when dropped.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{Ran, SECRET, Stack, TOKEN, tool};

pub struct Store {
    configuration: String,
    /// Where it listens, if it speaks plain HTTP.
    pub url: String,
    /// What the plain CLI needs in its environment, and tfbox does not.
    pub credentials: Vec<(&'static str, &'static str)>,
    _servers: Vec<Server>,
    _dir: TempDir,
}

pub(super) struct Server {
    pub child: Child,
    stop: Signal,
}

impl Server {
    /// Returns once its log has a line with `ready` in it.
    pub(super) fn start(command: &mut Command, ready: &str, stop: Signal) -> Self {
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut server = Self { child, stop };
        let mut log = BufReader::new(server.child.stderr.take().unwrap());
        let mut seen = String::new();
        while !seen.contains(ready) {
            assert!(
                log.read_line(&mut seen).unwrap() > 0,
                "{command:?} ended:\n{seen}"
            );
        }
        std::thread::spawn(move || std::io::copy(&mut log, &mut std::io::sink()));
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.child), self.stop);
        let _ = self.child.wait();
    }
}

pub(super) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// Sends a request with no body, which must succeed.
fn ask(url: &str, line: &str) {
    let address = url.trim_start_matches("http://");
    let (mut connection, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(connection, "{line} HTTP/1.0\r\nHost: {address}\r\n\r\n").unwrap();
    connection.read_to_string(&mut reply).unwrap();
    assert!(reply.contains(" 200 "), "{reply}");
}

impl Store {
    /// Makes moto forget all but an empty bucket `state`.
    pub fn reset(&self) {
        ask(&self.url, "POST /moto-api/reset");
        ask(&self.url, "PUT /state");
    }
}

impl Stack {
    /// Leads AWS's provider to `moto`.
    pub fn with_aws(self, moto: &Store) -> Self {
        self.with_env("AWS_ENDPOINT_URL", &moto.url)
            .with_env("AWS_ACCESS_KEY_ID", "test-key-id")
            .with_env("AWS_SECRET_ACCESS_KEY", SECRET)
            .with_env("AWS_EC2_METADATA_DISABLED", "true")
            .with_env("AWS_CONFIG_FILE", "/dev/null")
            .with_env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
    }
}

/// moto, which serves the rest of AWS too. The credentials take the `to.env` route.
pub fn s3() -> Store {
    let port = free_port();
    let mut moto = Command::new(tool("servers/bin/python3"));
    moto.args(["-c", include_str!("moto_server.py"), &port.to_string()])
        .env("AWS_EC2_METADATA_DISABLED", "true");
    let server = Server::start(&mut moto, "Running on", Signal::KILL);
    let url = format!("http://127.0.0.1:{port}");
    ask(&url, "PUT /state");
    let configuration = format!(
        r#"{TOKEN}to = {{ env = "AWS_SECRET_ACCESS_KEY" }}
[secrets.key_id]
from = {{ command = ["echo", "test-key-id"] }}
to = {{ env = "AWS_ACCESS_KEY_ID" }}
[backend]
type = "s3"
[backend.config]
bucket = "state"
key = "@NAME@.tfstate"
region = "us-east-1"
endpoints = {{ s3 = "{url}", sts = "{url}", iam = "{url}", dynamodb = "{url}" }}
shared_config_files = ["/dev/null"]
shared_credentials_files = ["/dev/null"]
skip_credentials_validation = true
skip_metadata_api_check = true
skip_region_validation = true
skip_requesting_account_id = true
use_lockfile = true
use_path_style = true
"#
    );
    let credentials = vec![
        ("AWS_ACCESS_KEY_ID", "test-key-id"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ];
    Store {
        url,
        configuration,
        credentials,
        _servers: vec![server],
        _dir: tempfile::tempdir().unwrap(),
    }
}

/// The connection string, which the server checks, takes the `[backend] secrets` route.
pub fn postgres() -> Store {
    let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
    fs::write(dir.path().join("password"), SECRET).unwrap();
    let mut initdb = unprivileged(&tool("servers/bin/initdb"), dir.path());
    Ran::of(initdb.args("-D data -U tf -A scram-sha-256 --pwfile password --no-sync".split(' ')))
        .succeeds();
    let mut postgres = unprivileged(&tool("servers/bin/postgres"), dir.path());
    postgres.args([
        "-D",
        "data",
        "-F",
        "-h",
        "127.0.0.1",
        "-k",
        "",
        "-p",
        &port.to_string(),
    ]);
    let server = Server::start(&mut postgres, "ready to accept connections", Signal::QUIT);
    let source = dir.path().join("connection");
    fs::write(
        &source,
        format!("postgres://tf:{SECRET}@127.0.0.1:{port}/postgres?sslmode=disable\n"),
    )
    .unwrap();
    let configuration = format!(
        "[secrets.connection]\nfrom = {{ file = {source:?} }}\n[backend]\ntype = \"pg\"\n\
         config = {{ schema_name = \"@NAME@\" }}\nsecrets = {{ conn_str = \"connection\" }}\n"
    );
    Store {
        url: String::new(),
        configuration,
        credentials: Vec::new(),
        _servers: vec![server],
        _dir: dir,
    }
}

/// PostgreSQL and Gitea will not run as root. The program keeps root's way into directories, where the checkout may be.
pub(super) fn unprivileged(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    if geteuid().is_root() {
        command = Command::new("setpriv");
        command.args([
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "--securebits=+no_setuid_fixup",
        ]);
        command
            .args(["--inh-caps=+dac_override", "--ambient-caps=+dac_override"])
            .arg(program);
    }
    command.current_dir(dir).env("LC_ALL", "C");
    command
}

/// Returns its port, and the servers. [`SECRET`] is the administrator's token, and `dir` gets
/// `certs/apiserver.crt`.
pub(super) fn api_server(dir: &Path) -> (u16, Vec<Server>) {
    let in_dir = |program: &str, args: &str| {
        let mut command = Command::new(tool(program));
        command.args(args.split_whitespace()).current_dir(dir);
        command
    };
    Ran::of(&mut in_dir(
        "servers/bin/openssl",
        "genrsa -out accounts.key 2048",
    ))
    .succeeds();
    fs::write(
        dir.join("tokens.csv"),
        format!("{SECRET},admin,admin,system:masters\n"),
    )
    .unwrap();
    let [clients, peers] =
        [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let etcd = format!(
        "--data-dir etcd --listen-client-urls {clients} --advertise-client-urls {clients} \
         --listen-peer-urls {peers} --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
    );
    let etcd = Server::start(
        &mut in_dir("kubernetes/bin/etcd", &etcd),
        "ready to serve client requests",
        Signal::KILL,
    );
    let port = free_port();
    // With no namespace admission, state can be stored before `default` exists.
    let api = format!(
        "--etcd-servers {clients} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port} \
         --endpoint-reconciler-type none --cert-dir certs --service-cluster-ip-range 10.0.0.0/24 \
         --token-auth-file tokens.csv --authorization-mode RBAC --service-account-issuer https://127.0.0.1:{port} \
         --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
         --disable-admission-plugins ServiceAccount,NamespaceLifecycle"
    );
    let api = Server::start(
        &mut in_dir("kubernetes/bin/kube-apiserver", &api),
        "all system priority classes are created",
        Signal::KILL,
    );
    (port, vec![api, etcd])
}

/// The bearer token, which the server checks, takes the `to.env` route.
pub fn kubernetes() -> Store {
    let dir = tempfile::tempdir().unwrap();
    let (port, servers) = api_server(dir.path());
    let kubeconfig = dir.path().join("kubeconfig");
    let content = format!(
        "{{apiVersion: v1, kind: Config, current-context: c, contexts: [{{name: c, context: {{cluster: c}}}}], \
         clusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:{port}', certificate-authority: certs/apiserver.crt}}}}]}}"
    );
    fs::write(&kubeconfig, content).unwrap();
    let configuration = format!(
        "{TOKEN}to = {{ env = \"KUBE_TOKEN\" }}\n[backend]\ntype = \"kubernetes\"\n\
         config = {{ config_path = {kubeconfig:?}, secret_suffix = \"@NAME@\" }}\n"
    );
    Store {
        url: String::new(),
        configuration,
        credentials: vec![("KUBE_TOKEN", SECRET)],
        _servers: servers,
        _dir: dir,
    }
}

impl Store {
    /// For a state of its own, called `name`.
    pub fn configuration_for(&self, name: &str) -> String {
        self.configuration.replace("@NAME@", name)
    }
}
