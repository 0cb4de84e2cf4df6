use serde_json::{Value, json};

use crate::support::registry::{Door, Registry, serve, using};
use crate::support::*;

fn oras(stack: &Stack, line: &str) -> Ran {
    Ran::of(
        stack
            .command(tool("peers/bin/oras"))
            .args(line.split(' '))
            .arg("--plain-http"),
    )
    .succeeds()
}

#[test]
fn a_pushed_step_runs_by_its_digest_and_then_offline() {
    for has_tls in [false, true] {
        let registry = Registry::start(Door::Open, has_tls);
        let stack = registry.client();
        let line = registry.push(&stack).succeeds().stdout;
        assert_eq!(registry.push(&stack).succeeds().stdout, line);
        stack
            .configure(&using(&line))
            .tfbox("render")
            .succeeds()
            .says("Downloading step mine from localhost:");
        drop(registry);
        stack.apply().succeeds().never_says("Downloading");
        assert_eq!(stack.output("v"), "1");
        std::fs::remove_dir_all(stack.dir.join("../cache/downloads")).unwrap();
        stack.tfbox("render").fails("cannot reach localhost");
    }
}

#[test]
fn a_tag_is_refused_with_the_line_that_pins_it() {
    let registry = Registry::start(Door::Open, false);
    let stack = registry.client();
    let line = registry.push(&stack).succeeds().stdout;
    let address = format!("oci://{}/team/step:v1", registry.host);
    stack
        .configure(&using(&format!("use = \"{address}\"")))
        .tfbox("render")
        .fails("it is not pinned")
        .says(line.trim());
    stack
        .tfbox(&format!("step inspect {address}"))
        .succeeds()
        .says(line.trim());
    drop(registry);
    stack
        .tfbox("render")
        .fails("it is not pinned")
        .says(&format!("use = \"{address}@sha256:DIGEST\""));
}

#[test]
fn other_tools_read_and_write_the_same_layout() {
    let registry = Registry::start(Door::Open, false);
    let (stack, name) = (registry.client(), format!("{}/team/step", registry.host));
    registry.push(&stack).succeeds();
    let manifest = oras(&stack, &format!("manifest fetch {name}:v1")).json();
    assert_eq!(
        manifest["config"]["mediaType"],
        "application/vnd.wasm.config.v0+json"
    );
    let config = oras(&stack, &format!("manifest fetch-config {name}:v1")).json();
    assert_eq!(
        (&config["architecture"], &config["os"]),
        (&json!("wasm"), &json!("wasip2"))
    );
    assert_eq!(
        config["layerDigests"],
        json!([manifest["layers"][0]["digest"]])
    );
    assert!(
        config["component"]["exports"]
            .as_array()
            .unwrap()
            .contains(&Value::from("tfbox:step/vars@1.0.0"))
    );
    oras(&stack, &format!("pull {name}:v1 -o pulled"));
    assert!(std::fs::read(stack.dir.join("pulled/step.wasm")).unwrap() == frozen_step());

    oras(
        &stack,
        &format!("push {name}:theirs step.wasm:application/wasm"),
    );
    stack
        .tfbox(&format!("step inspect oci://{name}:theirs"))
        .succeeds()
        .says("all five kinds");
    oras(&stack, &format!("push {name}:other main.tf:text/plain"));
    stack
        .tfbox(&format!("step inspect oci://{name}:other"))
        .fails("a layer of type \"text/plain\"");
}

#[test]
fn what_does_not_match_its_digest_is_never_run() {
    let registry = Registry::start(Door::Open, false);
    let stack = registry.client();
    let line = registry.push(&stack).succeeds().stdout;
    let (address, manifest) = line
        .trim()
        .trim_end_matches('"')
        .split_once("@sha256:")
        .unwrap();
    let layer = stack.tfbox("step inspect step.wasm --json").json()["sha256"]
        .as_str()
        .unwrap()
        .to_owned();
    stack
        .configure(&using(&format!("{address}@sha256:{}\"", "0".repeat(64))))
        .tfbox("render")
        .fails("has no manifest sha256:0000");

    stack.configure(&using(&line));
    for (digest, change) in [(manifest, "step.wasn"), (&layer, "All five")] {
        let (path, whole) = (
            registry.blob_path(digest),
            std::fs::read(registry.blob_path(digest)).unwrap(),
        );
        let at = whole
            .windows(change.len())
            .position(|it| it == b"step.wasm" || it == b"all five")
            .unwrap();
        std::fs::write(
            &path,
            [&whole[..at], change.as_bytes(), &whole[at + change.len()..]].concat(),
        )
        .unwrap();
        stack
            .tfbox("render")
            .fails("the server sent sha256:")
            .says(&format!("sha256:{digest} is pinned"));
        std::fs::write(path, whole).unwrap();
    }
    stack.tfbox("render").succeeds();
    stack
        .write(&format!("../cache/downloads/{layer}"), "damaged")
        .tfbox("render")
        .succeeds()
        .says("Downloading");
}

#[test]
fn a_password_comes_from_dockers_configuration_or_its_helper() {
    let registry = Registry::start(Door::Password, true);
    let stack = registry.client();
    registry
        .push(&stack)
        .fails("wants credentials")
        .says(&format!("docker login {}", registry.host));
    registry.log_in(&stack, "not-the-password");
    registry
        .push(&stack)
        .fails("refused the credentials")
        .never_says("not-the-password");
    registry.log_in(&stack, SECRET);
    let line = registry.push(&stack).succeeds().stdout;

    let other = registry.client();
    let path = format!("{}:/usr/bin:/bin", other.dir.display());
    let other = other.with_env("PATH", path);
    other
        .configure(&using(&line))
        .tfbox("render")
        .fails("wants credentials");
    let helper = format!(
        "#!/bin/sh\n[ \"$(cat)\" = {} ] && echo '{}'",
        registry.host,
        json!({ "Username": "me", "Secret": SECRET })
    );
    let stale = json!({ &registry.host: { "username": "me", "password": "stale" } });
    other.write(
        "../docker/config.json",
        json!({ "credsStore": "test", "auths": stale }).to_string(),
    );
    other
        .write("docker-credential-test", format!("{helper}; exit 1"))
        .make_executable("docker-credential-test");
    other
        .tfbox("render")
        .fails("docker-credential-test gave none")
        .never_says(SECRET);
    assert_eq!(
        other.write("docker-credential-test", helper).rendered("v"),
        1
    );
}

#[test]
fn a_token_is_fetched_with_a_password_or_with_none() {
    let registry = Registry::start(Door::Token, false);
    let stack = registry.client();
    registry.push(&stack).fails("wants credentials");
    registry.log_in(&stack, "not-the-password");
    registry.push(&stack).fails("refused the credentials");
    registry.log_in(&stack, SECRET);
    let line = registry.push(&stack).succeeds().stdout;
    assert_eq!(registry.client().configure(&using(&line)).rendered("v"), 1);
}

#[test]
fn a_server_can_neither_exhaust_the_host_nor_pass_on_a_password() {
    let store = serve(|head| match head {
        _ if head.contains("/one") => "302 -\r\nLocation: /two\r\n\r\n".to_owned(),
        _ if head.contains("Basic ") => "500 -\r\n\r\n".to_owned(),
        _ => "410 -\r\n\r\n".to_owned(),
    });
    let host = serve(move |head| match head {
        _ if head.contains("/huge/") => "200 -\r\nContent-Length: 9999999999\r\n\r\n".to_owned(),
        _ if head.contains("/page/") => "200 -\r\n\r\n<html>".to_owned(),
        _ if head.contains("/away/") && head.contains("Basic ") => {
            format!("307 -\r\nLocation: http://{store}/one\r\n\r\n")
        }
        _ if head.contains("/loop/") => "302 -\r\nLocation: latest\r\n\r\n".to_owned(),
        _ if head.contains("Basic ") => format!(
            "500 -\r\n\r\n{}",
            json!({ "errors": [{ "message": format!("\x1b[2Jbad {SECRET}") }] })
        ),
        _ => "401 -\r\nWWW-Authenticate: Basic realm=\"x\"\r\n\r\n".to_owned(),
    });
    let stack = Stack::new(DB, "").with_own_cache();
    stack.write(
        "../docker/config.json",
        json!({ "auths": { &host: { "username": "me", "password": SECRET } } }).to_string(),
    );
    let inspect = |name| stack.tfbox(&format!("step inspect oci://{host}/{name}"));
    inspect("huge").fails("more than 4.0 MiB");
    inspect("page").fails("something that is no manifest");
    inspect("away").fails("answered 410");
    inspect("loop").fails("redirects too often");
    inspect("echo").fails("bad (sensitive)").never_says("\x1b");
}

#[test]
fn the_registry_behind_a_gateway_is_answered_with_its_own_login() {
    for door in [Door::Token, Door::Password] {
        let registry = Registry::start(door, false);
        let (stack, behind) = (registry.client(), registry.host.clone());
        registry.log_in(&stack, SECRET);
        let line = registry.push(&stack).succeeds().stdout;
        let gateway = serve(move |head| {
            let path = head
                .split(' ')
                .nth(1)
                .unwrap()
                .replace("/alias/", "/team/step/");
            let path = path.replace("/other/manifests/latest", "/team/step/manifests/v1");
            format!("307 -\r\nLocation: http://{behind}{path}\r\n\r\n")
        });
        stack.configure(&using(&line.replace(
            &format!("{}/team/step", registry.host),
            &format!("{gateway}/alias"),
        )));

        if door == Door::Password {
            let login = stack.read("../docker/config.json");
            stack.write(
                "../docker/config.json",
                login.replace(&registry.host, &gateway),
            );
            stack
                .tfbox("render")
                .fails(&format!("{} wants credentials", registry.host));
            registry.log_in(&stack, SECRET);
        }
        assert_eq!(stack.rendered("v"), 1);
        stack
            .tfbox(&format!("step inspect oci://{gateway}/other"))
            .fails("answered 401");
    }
}
