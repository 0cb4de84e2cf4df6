//! A real OCI registry on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use super::servers::{Server, free_port};
use super::{Ran, SECRET, Stack, frozen_step, provided, tool};

/// What a registry wants of its clients. The user is `me`, and the password [`SECRET`].
#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    Open,
    Password,
    /// As the public ones do, it sends clients to a token server.
    Token,
}

pub struct Registry {
    /// With the port.
    pub host: String,
    dir: TempDir,
    _server: Server,
}

impl Registry {
    pub fn start(door: Door, has_tls: bool) -> Self {
        let (dir, host) = (
            tempfile::tempdir().unwrap(),
            format!("localhost:{}", free_port()),
        );
        let run = |program: &str, args: &[&str]| {
            Ran::of(Command::new(tool(program)).args(args).current_dir(&dir))
                .succeeds()
                .stdout
        };
        let openssl = |line: &str| run("servers/bin/openssl", &line.split(' ').collect::<Vec<_>>());
        openssl(
            "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
                 -addext subjectAltName=DNS:localhost,DNS:registry.test -addext basicConstraints=critical,CA:TRUE",
        );
        let mut settings = json!({
            "version": "0.1",
            "storage": { "filesystem": { "rootdirectory": dir.path() } },
            "http": { "addr": host.replace("localhost", "127.0.0.1") },
        });
        if has_tls {
            settings["http"]["tls"] = json!({ "certificate": "cert.pem", "key": "key.pem" });
        }
        if door == Door::Password {
            let hash = format!(
                "import bcrypt; print('me:' + bcrypt.hashpw(b'{SECRET}', bcrypt.gensalt(4)).decode())"
            );
            fs::write(
                dir.path().join("users"),
                run("servers/bin/python3", &["-c", &hash]),
            )
            .unwrap();
            settings["auth"] = json!({ "htpasswd": { "realm": "test", "path": "users" } });
        }
        if door == Door::Token {
            let certificate: String = fs::read_to_string(dir.path().join("cert.pem"))
                .unwrap()
                .lines()
                .filter(|it| !it.starts_with('-'))
                .collect();
            let token = |actions: &[&str]| {
                let access =
                    json!([{ "type": "repository", "name": "team/step", "actions": actions }]);
                let parts = [
                    json!({ "alg": "RS256", "x5c": [certificate] }),
                    json!({ "iss": "test", "aud": "test", "exp": 9_000_000_000_u64, "access": access }),
                ];
                let signed = parts
                    .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
                    .join(".");
                fs::write(dir.path().join("signed"), &signed).unwrap();
                openssl("dgst -sha256 -sign key.pem -out signature signed");
                format!(
                    "{signed}.{}",
                    URL_SAFE_NO_PAD.encode(fs::read(dir.path().join("signature")).unwrap())
                )
            };
            let realm = serve_tokens(token(&["pull"]), token(&["pull", "push"]));
            settings["auth"] = json!({ "token": { "realm": realm, "service": "test", "issuer": "test", "rootcertbundle": "cert.pem" } });
        }
        fs::write(dir.path().join("settings.yml"), settings.to_string()).unwrap();
        let mut command = Command::new(provided("TFBOX_TEST_REGISTRY"));
        let server = Server::start(
            command.args(["serve", "settings.yml"]).current_dir(&dir),
            "listening on",
            Signal::KILL,
        );
        Self {
            host,
            dir,
            _server: server,
        }
    }

    /// A stack that trusts this registry's certificate, has an empty cache, and holds `step.wasm`.
    pub fn client(&self) -> Stack {
        let stack = Stack::new(&super::echo("v"), "").with_own_cache();
        stack.write("step.wasm", frozen_step());
        let trusted = stack.dir.join("../cert.pem");
        fs::copy(self.dir.path().join("cert.pem"), &trusted).unwrap();
        stack.with_env("SSL_CERT_FILE", trusted)
    }

    /// Pushes `step.wasm`.
    pub fn push(&self, stack: &Stack) -> Ran {
        stack.tfbox(&format!(
            "step push oci://{}/team/step:v1 --use step.wasm",
            self.host
        ))
    }

    /// As `docker login` leaves it.
    pub fn log_in(&self, stack: &Stack, password: &str) {
        let auths = json!({ "auths": { &self.host: { "auth": STANDARD.encode(format!("me:{password}")) } } });
        stack.write("../docker/config.json", auths.to_string());
    }

    pub fn blob_path(&self, digest: &str) -> PathBuf {
        self.dir.path().join(format!(
            "docker/registry/v2/blobs/sha256/{}/{digest}/data",
            &digest[..2]
        ))
    }
}

/// A `[[step]]` with the frozen probe, which sets `v` to 1. `lines` say where that is.
pub fn using(lines: &str) -> String {
    format!("[[step]]\nname = \"mine\"\nconfig = {{ vars = [{{ set = [\"v\", 1] }}] }}\n{lines}\n")
}

/// Answers each request with what `reply` makes of its head: a status, and all that follows that.
pub fn serve(reply: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            // It has no TLS, whose first byte is 22.
            let mut first = [0];
            if client.peek(&mut first).is_ok() && first != [22] {
                let lines = BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty());
                let _ = write!(
                    &client,
                    "HTTP/1.0 {}",
                    reply(&lines.collect::<Vec<_>>().join("\n"))
                );
                let _ = client.flush();
            }
        }
    });
    host
}

/// Anyone may pull, and `me` may push.
fn serve_tokens(to_pull: String, to_push: String) -> String {
    let host = serve(move |head| {
        let is_me = head.contains(&STANDARD.encode(format!("me:{SECRET}")));
        match head {
            _ if !head.contains("service=test&scope=repository%3Ateam%2Fstep%3Apull") => {
                "400 -\r\n\r\n".to_owned()
            }
            _ if head.contains("Basic ") && !is_me => "401 -\r\n\r\n".to_owned(),
            _ => format!(
                "200 -\r\n\r\n{}",
                json!({ "token": if is_me && head.contains("push") { &to_push } else { &to_pull } })
            ),
        }
    });
    format!("http://{host}/token")
}
