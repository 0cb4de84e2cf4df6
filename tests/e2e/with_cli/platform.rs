//! The programs in `examples/` that embed the library.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::archive::Archive;
use crate::support::policy::running;
use crate::support::*;

/// `cargo test` builds them.
fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_tfbox"))
        .with_file_name("examples")
        .join(name)
}

struct Service {
    child: Child,
    address: String,
}

impl Service {
    fn start(host: &Stack) -> Self {
        let mut command = host.command(example("platform"));
        command
            .arg("data")
            .arg(checkout().join("examples/platform/policy.toml"))
            .arg("127.0.0.1:0");
        let log = std::fs::File::create(host.dir.join("log")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            child,
            address: line.rsplit('/').next().unwrap().to_owned(),
        }
    }

    fn ask(&self, token: &str, request: &str, body: &[u8]) -> (u16, Value) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!(
            "{request} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nAuthorization: Bearer {token}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(!reply.contains(SECRET), "{reply}");
        (
            reply[9..12].parse().unwrap(),
            serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap(),
        )
    }

    fn upload(&self, token: &str, module: &str, configuration: &str) -> (u16, Value) {
        let archive = Archive::new()
            .file("main.tf", module)
            .file("tfbox.toml", configuration);
        self.ask(
            token,
            "POST /plans",
            &archive.file("v.json", "{\"v\": 1}").bytes(),
        )
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        let _ = self.child.wait();
    }
}

#[test]
fn tenants_upload_read_and_approve_their_own_plans() {
    let host = Stack::new("", "").with_policy("");
    host.write("data/shop/token", "shop-key\n")
        .write("data/shop/secrets/token", SECRET);
    let service = Service::start(host.write("data/bank/token", "bank-key\n"));
    let module = format!("{DB}{}{}", echo("v"), echo_sensitive("token"));
    let asking = |key: &str| {
        format!("var_files = [\"v.json\"]\n[secrets.a]\nfrom.store = {key:?}\nto.var = \"token\"")
    };

    let (status, planned) = service.upload("shop-key", &module, &asking("token"));
    assert_eq!(
        (status, &planned["plan"]["changes"][0]["address"]),
        (200, &json!("terraform_data.db")),
        "{planned}"
    );
    let id = planned["id"].as_str().unwrap();
    let (read, approve) = (
        format!("GET /plans/{id}"),
        format!("POST /plans/{id}/approve"),
    );
    let stale = service
        .upload(
            "shop-key",
            &format!("{module}{}", DB.replace("db", "web")),
            &asking("token"),
        )
        .1;
    assert_eq!(service.ask("shop-key", &read, &[]), (200, planned.clone()));
    assert_eq!(service.ask("wrong", &read, &[]).0, 401);
    for request in [
        &read,
        &approve,
        &format!("GET /plans/..%2F..%2Fshop%2Fplans%2F{id}"),
    ] {
        assert_eq!(service.ask("bank-key", request, &[]).0, 404);
    }
    assert!(
        !host.has("data/shop/state/terraform.tfstate")
            || !host
                .read("data/shop/state/terraform.tfstate")
                .contains("db")
    );
    assert_eq!(
        service.ask("shop-key", &approve, &[]),
        (200, json!({ "outputs": { "v": 1, "token": null } }))
    );
    assert_eq!(service.ask("shop-key", &approve, &[]).0, 404);
    assert_eq!(
        service
            .ask(
                "shop-key",
                &format!("POST /plans/{}/approve", stale["id"].as_str().unwrap()),
                &[]
            )
            .0,
        409
    );

    let kind = |(status, error): (u16, Value)| (status, error["kind"].as_str().unwrap().to_owned());
    assert_eq!(
        kind(service.upload("shop-key", &echo("v"), "vars.v = 1")),
        (403, "denied".into())
    );
    assert_eq!(
        kind(service.upload("bank-key", &running("id"), "")),
        (403, "policy".into())
    );
    assert_eq!(
        kind(service.upload("bank-key", &module, &asking("token"))),
        (422, "secret".into())
    );
    assert_eq!(
        kind(service.ask("bank-key", "POST /plans", b"no archive")),
        (422, "invalid".into())
    );
    assert_eq!(
        service.upload("bank-key", DB, "").1["plan"]["changes"][0]["action"],
        "create"
    );

    drop(service);
    assert!(
        host.read("log").contains("\"target\":\"v.json\"") && !host.read("log").contains(SECRET)
    );
    assert_eq!(host.temporary_files(), [""; 0]);
}

#[test]
fn the_first_program_applies_a_stack() {
    let stack = Stack::new(DB, "").with_policy("");
    Ran::of(stack.command(example("first")).arg("."))
        .succeeds()
        .says("Create terraform_data.db");
    assert_eq!(stack.resources(), ["terraform_data.db"]);
}
