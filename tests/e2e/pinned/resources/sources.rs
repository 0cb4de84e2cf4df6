//! Where providers come from: directories, the plugin cache, and a mirror and a registry on loopback.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::publisher::Publisher;
use crate::support::resources::*;
use crate::support::web::{WebServer, reply};
use crate::support::*;

const SCHEMA: &str = "provider schema example.test/team/null/3.2.4";
const PACKAGE: &str = "example.test/team/null";

/// A stack beside `site/`, which a server gives out, and in which `null.zip` starts the real provider.
struct Site {
    stack: Stack,
    url: String,
    sha256: String,
}

impl Site {
    fn new() -> Self {
        let stack = Stack::new("", "")
            .with_own_cache()
            .with_env("TF_TOKEN_example_test", SECRET);
        let real = tool("mirror/registry.terraform.io/hashicorp/null/3.2.4")
            .join(platform())
            .join("terraform-provider-null_v3.2.4");
        let name = "terraform-provider-null_v3.2.4";
        stack
            .write(name, format!("#!/bin/sh\nexec {real:?}\n"))
            .make_executable(name)
            .write("../site/keep", "");
        Ran::of(stack.command(tool("servers/bin/python3")).args([
            "-m",
            "zipfile",
            "-c",
            "../site/null.zip",
            name,
        ]))
        .succeeds();
        let root = stack.dir.with_file_name("site");
        let sha256 = Sha256::digest(fs::read(root.join("null.zip")).unwrap())
            .iter()
            .map(|it| format!("{it:02x}"))
            .collect();
        let answer = async move |uri: Uri, headers: HeaderMap| {
            // Only the registry's own API may be sent the token.
            if uri.path().starts_with("/v1/")
                != headers
                    .get("authorization")
                    .is_some_and(|it| *it == format!("Bearer {SECRET}"))
            {
                return Err(StatusCode::UNAUTHORIZED);
            }
            fs::read(root.join(&uri.path()[1..])).map_err(|_| StatusCode::NOT_FOUND)
        };
        Self {
            url: serve_http(axum::Router::new().fallback(answer)),
            stack,
            sha256,
        }
    }

    fn configure(&self, method: &str) -> &Stack {
        let host = format!(
            "host \"example.test\" {{\n  services = {{ \"providers.v1\" = \"{}/v1/\" }}\n}}",
            self.url
        );
        self.stack.write(
            "../cli.tfrc",
            format!("{host}\nprovider_installation {{\n  {method}\n}}\n"),
        )
    }

    #[track_caller]
    fn refuses(&self, reason: &str) {
        self.stack.tfbox(SCHEMA).fails(reason).never_says(SECRET);
        assert!(
            !self
                .stack
                .files_holding("#!/bin/sh")
                .iter()
                .any(|it| it.starts_with("cache"))
        );
    }
}

#[test]
fn a_registrys_package_needs_its_signature_and_its_checksum_and_then_no_network() {
    for by_subkey in [false, true] {
        let (site, publisher, stranger) = (
            Site::new(),
            Publisher::new(by_subkey),
            Publisher::new(false),
        );
        let stack = site.configure("direct {}");
        site.refuses("is not in its registry");
        list_release(&site, &[&publisher.key]);
        let publish = |sums: &str, signature: Vec<u8>| {
            stack
                .write("../site/sums", sums)
                .write("../site/sums.sig", signature)
        };
        let (right, wrong) = (
            format!("{}  null.zip\n", site.sha256),
            format!("{}  null.zip\n", "0".repeat(64)),
        );
        for (sums, signature, reason) in [
            (&right, stranger.sign(&right), "not signed by"),
            (&right, publisher.sign(&wrong), "not signed by"),
            (&right, Vec::new(), "not signed by"),
            (
                &wrong,
                publisher.sign(&wrong),
                "does not match its checksum",
            ),
        ] {
            publish(sums, signature);
            site.refuses(reason);
        }
        publish(&right, publisher.sign(&right))
            .tfbox(SCHEMA)
            .succeeds()
            .says("Fetching provider")
            .says("null_resource");
        fs::remove_dir_all(stack.dir.join("../site")).unwrap();
        stack.tfbox(SCHEMA).succeeds().never_says("Fetching");
    }
}

/// Has the site list `null.zip` as a registry does, with these keys.
fn list_release(site: &Site, keys: &[&str]) {
    let keys = Vec::from_iter(keys.iter().map(|key| json!({ "ascii_armor": key })));
    let release = json!({
        "filename": "null.zip", "download_url": "/null.zip", "shasums_url": "/sums", "shasums_signature_url": "/sums.sig",
        "signing_keys": { "gpg_public_keys": keys },
    });
    let path = format!(
        "../site/v1/team/null/3.2.4/download/{}",
        platform().replace('_', "/")
    );
    site.stack.write(&path, release.to_string());
}

#[test]
fn any_key_of_a_block_may_sign_and_any_white_space_may_part_a_checksum_from_its_name() {
    let (site, former, present) = (Site::new(), Publisher::new(false), Publisher::new(false));
    list_release(&site, &[&former.keys_with(&present)]);
    let sums = format!("{}\tnull.zip\r\n", site.sha256);
    site.configure("direct {}")
        .write("../site/sums.sig", present.sign(&sums))
        .write("../site/sums", sums)
        .tfbox(SCHEMA)
        .succeeds();
}

#[test]
fn only_opentofus_own_registry_may_list_no_key() {
    let site = Site::new();
    list_release(&site, &[]);
    site.configure("direct {}")
        .write("../site/sums", format!("{}  null.zip\n", site.sha256));
    site.refuses("example.test lists no key");

    let at_opentofu = |text: &str| text.replace("example.test", "registry.opentofu.org");
    let stack = site
        .stack
        .with_env("TF_TOKEN_registry_opentofu_org", SECRET);
    stack.write("../cli.tfrc", at_opentofu(&stack.read("../cli.tfrc")));
    let mut enforcing = stack.tfbox_command(&at_opentofu(SCHEMA));
    Ran::of(enforcing.env("OPENTOFU_ENFORCE_GPG_VALIDATION", "true")).fails("lists no key");
    stack.tfbox(&at_opentofu(SCHEMA)).succeeds();
}

#[test]
fn a_download_is_tried_three_times_if_the_server_fails_or_hangs_up() {
    let site = Site::new();
    let zip = fs::read(site.stack.dir.join("../site/null.zip")).unwrap();
    let hashes = [format!("zh:{}", site.sha256)];
    let release = json!({ "archives": { platform(): { "url": "/null.zip", "hashes": hashes } } });
    let count = AtomicUsize::new(0);
    let server = WebServer::start(move |_| match count.fetch_add(1, Ordering::Relaxed) {
        0..4 => reply(502, "", ""),
        4 => Box::new(std::io::empty()),
        5 => reply(200, "", release.to_string()),
        _ => reply(200, "", &zip),
    });
    let stack = site.configure(&format!("network_mirror {{ url = \"{}/\" }}", server.url));
    site.refuses("answered 502");
    assert_eq!(server.take().len(), 3);
    stack.tfbox(SCHEMA).succeeds();
}

#[test]
fn a_mirrors_package_needs_a_hash_that_terraform_agrees_with() {
    let site = Site::new();
    let packed = format!(
        "../packed/{PACKAGE}/terraform-provider-null_3.2.4_{}.zip",
        platform()
    );
    site.stack.write(
        &packed,
        fs::read(site.stack.dir.join("../site/null.zip")).unwrap(),
    );
    let stack = site.configure(&format!(
        "filesystem_mirror {{ path = {:?} }}",
        site.stack.dir.with_file_name("packed")
    ));
    stack.write("main.tf", format!("terraform {{\n required_providers {{\n null = {{ source = \"{PACKAGE}\" }}\n }}\n}}")).plain("init").succeeds();
    let locked = stack.read(".terraform.lock.hcl");
    let hash = format!(
        "h1:{}",
        locked
            .split("h1:")
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap()
    );
    stack.tfbox(SCHEMA).succeeds();
    stack
        .write(".terraform.lock.hcl", locked.replace(&hash, "h1:other"))
        .tfbox(SCHEMA)
        .fails("none of the hashes");
    stack.write(".terraform.lock.hcl", locked);
    fs::remove_dir_all(stack.dir.join("../cache")).unwrap();

    site.configure(&format!("network_mirror {{ url = \"{}/\" }}", site.url));
    let list = |hashes: &[&str]| {
        let release =
            json!({ "archives": { platform(): { "url": "../../../null.zip", "hashes": hashes } } });
        stack.write(
            &format!("../site/{PACKAGE}/3.2.4.json"),
            release.to_string(),
        )
    };
    for (hashes, reason) in [
        (&[][..], "lists no hash"),
        (&["h1:other"], "does not match"),
        (&["zh:00"], "does not match"),
    ] {
        list(hashes);
        site.refuses(reason);
    }
    let both = [(); 2].map(|()| {
        list(&[&hash])
            .tfbox_command(SCHEMA)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert_eq!(both.map(|mut it| it.wait().unwrap().code()), [Some(0); 2]);
}

#[test]
fn the_configurations_patterns_and_the_plugin_cache_count() {
    let site = Site::new();
    site.configure("direct { exclude = [\"example.test/*/*\"] }");
    site.refuses("no source in the CLI's configuration includes it");
    let program = format!(
        "../plugins/{PACKAGE}/3.2.4/{}/terraform-provider-null_v3.2.4",
        platform()
    );
    site.configure("direct {}")
        .write(&program, site.stack.read("terraform-provider-null_v3.2.4"))
        .make_executable(&program);
    let cache = site.stack.dir.with_file_name("plugins");
    let stack = site.stack.with_env("TF_PLUGIN_CACHE_DIR", cache);
    stack.tfbox(SCHEMA).succeeds().never_says("Fetching");

    // Only in tfbox's own cache does a note beside a package vouch for it.
    let locked =
        format!("provider \"{PACKAGE}\" {{\n version = \"3.2.4\"\n hashes = [\"zh:00\"]\n}}");
    stack.write(
        &format!("../plugins/{PACKAGE}/3.2.4/{}.zh", platform()),
        "zh:00",
    );
    stack
        .write(".terraform.lock.hcl", locked)
        .tfbox(SCHEMA)
        .fails("none of the hashes");
}

#[test]
fn the_clis_configuration_is_found_and_read_in_each_of_its_forms() {
    let (site, publisher) = (Site::new(), Publisher::new(false));
    list_release(&site, &[&publisher.key]);
    let sums = format!("{}  null.zip\n", site.sha256);
    let api = format!("{}/v1/", site.url);
    let Site { mut stack, .. } = site;
    stack
        .write("../site/sums.sig", publisher.sign(&sums))
        .write("../site/sums", sums);
    stack.env.retain(|name, _| !name.starts_with("TF_"));
    let home = stack.dir.with_file_name("home");
    let stack = stack
        .with_env("XDG_CONFIG_HOME", home.join("xdg"))
        .with_env("HOME", home);

    let login = json!({ "credentials": { "example.test": { "token": SECRET } } }).to_string();
    let as_json =
        json!({ "host": { "example.test": { "services": { "providers.v1": api } } } }).to_string();
    let as_hcl_1 = format!(
        "disable_checkpoint = true, plugin_cache_dir = \"${{HOME}}\"\r\n\
         host = {{ \"Example.test\" {{ services {{ \"providers.v1\" = {api:?}, }} }} }}\r\n"
    );
    for (main_file, settings, dir) in [
        (".terraformrc", &as_json, ".terraform.d"),
        (".tofurc", &as_hcl_1, ".terraform.d"),
        (".terraform.d/hosts.tfrc", &as_hcl_1, ".terraform.d"),
        ("xdg/opentofu/tofurc", &as_json, "xdg/opentofu"),
    ] {
        stack.write(&format!("../home/{main_file}"), settings);
        stack.tfbox(SCHEMA).fails("401");
        stack.write(&format!("../home/{dir}/credentials.tfrc.json"), &login);
        stack.tfbox(SCHEMA).succeeds().says("Fetching");
        // The real CLI must accept the same files.
        Ran::of(stack.command("tofu").arg("version"))
            .succeeds()
            .never_says("rror");
        stack.remove("../home").remove("../cache");
    }
}

#[test]
fn a_pattern_with_no_host_is_for_the_registry_of_the_stacks_cli() {
    let stack = Stack::new("", "");
    let mirror = tool("mirror");
    stack.write(
        "../cli.tfrc",
        format!("provider_installation {{ filesystem_mirror {{ path = {mirror:?} include = [\"hashicorp/*\"] }} }}"),
    );
    let schema = "provider schema registry.opentofu.org/hashicorp/null/3.2.4";
    stack.tfbox(schema).succeeds();
    stack.configure("cli = \"tofu\"").tfbox(schema).succeeds();
    stack
        .configure("cli = \"terraform\"")
        .tfbox(schema)
        .fails("no source in the CLI's configuration");
}
