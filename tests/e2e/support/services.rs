//! Real services on loopback that steps talk to. Each stops when dropped.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::servers::{Server, free_port, unprivileged};
use super::{Ran, SECRET, tool};

pub struct Service {
    /// The origin, such as `http://127.0.0.1:4000`.
    pub url: String,
    /// A bearer token that may do anything.
    pub token: String,
    _server: Server,
    _dir: TempDir,
}

impl Service {
    /// Gitea, with the user `shop`.
    pub fn gitea() -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n\
             [log]\nMODE = console\n[log.console]\nSTDERR = true\n"
        );
        fs::write(dir.path().join("app.ini"), settings).unwrap();
        let gitea = |line: &str| {
            let mut command = unprivileged(&tool("hooks/bin/gitea"), dir.path());
            command
                .env("HOME", dir.path())
                .env("USER", "git")
                .env("GITEA_WORK_DIR", dir.path());
            command
                .args(line.split(' '))
                .arg("--config")
                .arg(dir.path().join("app.ini"));
            command
        };

        Ran::of(&mut gitea("migrate")).succeeds();
        Ran::of(&mut gitea("admin user create --username shop --email shop@example.com --random-password --must-change-password=false")).succeeds();
        let issued = Ran::of(&mut gitea(
            "admin user generate-access-token --username shop --scopes all --raw",
        ))
        .succeeds();

        // Its log speaks of the web server before that listens. Its notice to a service manager follows.
        let socket = dir.path().join("notices");
        let notices = UnixDatagram::bind(&socket).unwrap();
        notices
            .set_read_timeout(Some(Duration::from_secs(120)))
            .unwrap();
        let server = Server::start(
            gitea("web").env("NOTIFY_SOCKET", socket),
            "Starting new Web server",
            Signal::KILL,
        );
        let mut notice = [0; 256];
        while !notice.starts_with(b"READY=1") {
            notices.recv(&mut notice).unwrap();
        }
        Self {
            url: format!("http://127.0.0.1:{port}"),
            token: issued.stdout.trim().to_owned(),
            _server: server,
            _dir: dir,
        }
    }

    /// Vault in memory, with a versioned store at `secret/`.
    pub fn vault() -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
        // It says that it is ready on standard output.
        let mut vault = Command::new("sh");
        vault
            .args(["-c", "exec \"$@\" >&2", "-"])
            .arg(tool("hooks/bin/vault"));
        vault
            .args(["server", "-dev", "-dev-no-store-token"])
            .env("HOME", dir.path());
        vault
            .env("VAULT_DEV_ROOT_TOKEN_ID", SECRET)
            .env("VAULT_DEV_LISTEN_ADDRESS", format!("127.0.0.1:{port}"));
        Self {
            url: format!("http://127.0.0.1:{port}"),
            token: SECRET.to_owned(),
            _server: Server::start(&mut vault, "Root Token", Signal::KILL),
            _dir: dir,
        }
    }

    /// Sends `line`, such as `GET /v1/x`, and returns the JSON of a reply that must be a success.
    #[track_caller]
    pub fn ask(&self, line: &str, body: &Value) -> Value {
        let (address, token, body) = (
            self.url.trim_start_matches("http://"),
            &self.token,
            body.to_string(),
        );
        let mut connection = TcpStream::connect(address).unwrap();
        write!(
            connection,
            "{line} HTTP/1.0\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut reply = String::new();
        connection.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.0 2"), "{line}: {reply}");
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}
