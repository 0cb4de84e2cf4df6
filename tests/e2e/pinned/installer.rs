//! Installing a CLI from a mirror on loopback, which has the real programs in each publisher's layout.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::LazyLock;
use std::{fs, thread};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::publisher::Publisher;
use crate::support::resources::platform;
use crate::support::*;

struct Release {
    cli: &'static str,
    version: &'static str,
    archive: Vec<u8>,
    sums: String,
}

static TERRAFORM: LazyLock<Release> = LazyLock::new(|| Release::of("oldest", "terraform", "1.5.7"));
static TOFU: LazyLock<Release> = LazyLock::new(|| Release::of("oldest", "tofu", "1.9.1"));

impl Release {
    /// Nothing is compressed, which would take an unoptimised test minutes.
    fn of(set: &str, cli: &'static str, version: &'static str) -> Self {
        let (program, mut archive) = (tool(set).join("bin").join(cli), Vec::new());
        if cli == "tofu" {
            let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
                &mut archive,
                flate2::Compression::none(),
            ));
            tar.append_path_with_name(checkout().join("LICENSE"), "LICENSE")
                .unwrap();
            tar.append_path_with_name(program, cli).unwrap();
        } else {
            let mut zip = zip::ZipWriter::new(std::io::Cursor::new(&mut archive));
            let stored = zip::write::SimpleFileOptions::default()
                .compression_method(zip::CompressionMethod::Stored);
            zip.start_file(cli, stored).unwrap();
            zip.write_all(&fs::read(program).unwrap()).unwrap();
            zip.finish().unwrap();
        }
        let digest = String::from_iter(
            Sha256::digest(&archive)
                .iter()
                .map(|it| format!("{it:02x}")),
        );
        let mut release = Self {
            cli,
            version,
            archive,
            sums: String::new(),
        };
        release.sums = format!("{digest}  {}\n", release.name(version));
        release
    }

    fn name(&self, version: &str) -> String {
        format!(
            "{}_{version}_{}.{}",
            self.cli,
            platform(),
            if self.cli == "tofu" { "tar.gz" } else { "zip" }
        )
    }

    /// Of its sums, their signature and its archive.
    fn paths(&self) -> [String; 3] {
        let Self { cli, version, .. } = self;
        let (prefix, ending) = if *cli == "tofu" {
            ("v", "gpgsig")
        } else {
            ("", "sig")
        };
        let sums = format!("{cli}_{version}_SHA256SUMS");
        [sums.clone(), format!("{sums}.{ending}"), self.name(version)]
            .map(|it| format!("../site/{cli}/{prefix}{version}/{it}"))
    }

    /// The index also has an older release, a prerelease, and a later one for another platform.
    fn index(&self) -> (&'static str, serde_json::Value) {
        let all = ["1.5.0", self.version, "1.99.0-rc1"].map(|it| (it, self.name(it)));
        let all = all
            .into_iter()
            .chain([("1.98.0", format!("{}_1.98.0_plan9_mips.zip", self.cli))]);
        if self.cli == "tofu" {
            (
                "api.json",
                all.map(|(id, name)| json!({ "id": id, "files": [name] }))
                    .collect(),
            )
        } else {
            (
                "index.json",
                all.map(|(id, name)| (id, json!({ "builds": [{ "filename": name }] })))
                    .collect(),
            )
        }
    }
}

/// A stack with no CLI, whose mirror has `release`. A file beside one named `NAME.cut` is sent only in part.
fn mirrored(release: &Release, publisher: &Publisher) -> Stack {
    let stack = Stack::new(DB, "")
        .with_own_cache()
        .with_env("PATH", "/nowhere")
        .with_env("TFBOX_OFFLINE", "0");
    let ([sums, signature, archive], (index, versions)) = (release.paths(), release.index());
    stack
        .write(&sums, &release.sums)
        .write(&signature, publisher.sign(&release.sums))
        .write(&archive, &release.archive);
    stack.write(
        &format!("../site/{}/{index}", release.cli),
        json!({ "versions": versions }).to_string(),
    );
    let key = stack
        .write("../key.asc", &publisher.key)
        .dir
        .with_file_name("key.asc");

    let (listener, site) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        stack.dir.with_file_name("site"),
    );
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n")
                && (&client).take(1).read_to_end(&mut head).unwrap() == 1
            {}
            let path = site.join(&str::from_utf8(&head).unwrap().split(' ').nth(1).unwrap()[1..]);
            let (status, body) = fs::read(&path).map_or((404, Vec::new()), |it| (200, it));
            let sent = if path.with_added_extension("cut").exists() {
                body.len() / 2
            } else {
                body.len()
            };
            let head = format!(
                "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = client
                .write_all(head.as_bytes())
                .and_then(|()| client.write_all(&body[..sent]));
        }
    });
    ["terraform", "tofu"].into_iter().fold(stack, |stack, cli| {
        let name = |what| format!("TFBOX_{}_{what}", cli.to_uppercase());
        stack
            .with_env(&name("MIRROR"), format!("{url}/{cli}"))
            .with_env(&name("KEY"), &key)
    })
}

fn shelved(stack: &Stack, cli: &str) -> Vec<String> {
    let entries = stack
        .dir
        .with_file_name("cache")
        .join("clis")
        .join(cli)
        .read_dir()
        .into_iter()
        .flatten();
    entries
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn a_run_installs_opentofu_once_unless_that_is_turned_off() {
    let stack = mirrored(&TOFU, &Publisher::new(false)).with_policy("");
    stack
        .fenced_apply()
        .fails("`install = true` under `[cli]` in the policy");
    Ran::of(stack.tfbox_command("plan").env("TFBOX_OFFLINE", "1")).fails("TFBOX_OFFLINE");
    assert_eq!(shelved(&stack, "tofu"), [""; 0]);

    stack
        .set_policy("cli.install = true")
        .fenced_apply()
        .succeeds()
        .says("Installing tofu 1.9.1")
        .says("1 created");
    fs::remove_dir_all(stack.dir.with_file_name("site")).unwrap();
    stack
        .with_env("TFBOX_OFFLINE", "1")
        .apply()
        .succeeds()
        .never_says("Installing")
        .says("No changes");
}

#[test]
fn two_installs_at_once_both_succeed_with_a_release_that_a_subkey_signed() {
    let stack = mirrored(&TERRAFORM, &Publisher::new(true));
    let start = |()| {
        stack
            .tfbox_command("install --cli terraform")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let [one, other] = [(); 2]
        .map(start)
        .map(|it| Ran::from(it.wait_with_output().unwrap()).succeeds());
    assert_eq!(
        (&one.stdout, shelved(&stack, "terraform")),
        (&other.stdout, vec!["1.5.7".to_owned()])
    );
    Ran::of(stack.command(one.stdout.trim()).arg("version"))
        .succeeds()
        .says("Terraform v1.5.7");
}

#[test]
fn what_cannot_be_verified_or_fetched_leaves_nothing() {
    let (publisher, stranger) = (Publisher::new(false), Publisher::new(false));
    for release in [&*TERRAFORM, &*TOFU] {
        let (stack, [sums, signature, archive]) = (mirrored(release, &publisher), release.paths());
        let refuses = |more: &str, reason: &str| {
            stack
                .tfbox(&format!("install --cli {} {more}", release.cli))
                .fails(reason);
            assert_eq!(shelved(&stack, release.cli), [""; 0]);
        };
        let closed = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        refuses(&format!("--mirror http://{closed}"), "cannot install");
        refuses("--key main.tf", "is no OpenPGP public key");
        refuses("~>2.0", "no release suits `~>2.0`");
        refuses("1.7.0", "404");
        refuses("newest", "is no version");

        // The mirror alone does not change whose key counts.
        let key = format!("TFBOX_{}_KEY", release.cli.to_uppercase());
        let pinned = if release.cli == "tofu" {
            "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80"
        } else {
            "C874011F0AB405110D02105534365D9472D7468F"
        };
        Ran::of(
            stack
                .tfbox_command(&format!("install --cli {}", release.cli))
                .env_remove(key),
        )
        .fails(pinned);

        stack.write(&format!("{archive}.cut"), "");
        refuses("", "cannot install");
        fs::remove_file(stack.dir.join(format!("{archive}.cut"))).unwrap();
        stack.write(&archive, "another program");
        refuses("", "does not match its checksum");
        stack.write(&signature, stranger.sign(&release.sums));
        refuses(
            "",
            &format!("not signed by the key {}", publisher.fingerprint),
        );
        let of_another = release.sums.replace(release.version, "1.5.0");
        stack
            .write(&sums, &of_another)
            .write(&signature, publisher.sign(&of_another));
        refuses("", "do not list");
    }
}

#[test]
fn the_module_and_the_version_files_choose_the_cli() {
    let stack = mirrored(&TERRAFORM, &Publisher::new(false)).with_env("PATH", tool("clis/bin"));
    let version = || stack.tfbox("tf -- version").succeeds();
    let require = |text| {
        stack.write(
            "versions.tf",
            format!("terraform {{ required_version = \"{text}\" }}"),
        )
    };
    require(">= 1.5");
    version().says("Terraform v1.15.5");
    require("~> 1.11.0");
    version().says("OpenTofu v1.11.5");

    stack.write(
        ".terraform.lock.hcl",
        "provider \"registry.terraform.io/hashicorp/null\" {}",
    );
    stack.tfbox("plan").fails("cannot install terraform");
    fs::remove_file(stack.dir.join(".terraform.lock.hcl")).unwrap();

    require("< 1.9").configure("cli = \"terraform\"");
    version()
        .says("Installed terraform 1.5.7")
        .says("Terraform v1.5.7");
    require(">= 1.5.7").configure("");
    for text in [
        "\u{feff}\r\nv1.5.7\r\n",
        "1.5",
        "latest:^1\\.5",
        "MIN-REQUIRED # the oldest",
    ] {
        stack.write("../.terraform-version", text);
        version().says("Terraform v1.5.7").never_says("Installing");
    }
    require(">= 1.6").write("../.terraform-version", "1.5.7");
    stack
        .tfbox("plan")
        .fails("no release suits `>= 1.6` in versions.tf and `1.5.7` in ../.terraform-version");
    stack
        .write("../.terraform-version", "1.5.7\n1.6.0")
        .tfbox("plan")
        .fails("more than one line");
}
