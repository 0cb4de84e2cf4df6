//! Fuzz targets for the host's parsers. Those of private items are beside the items.

mod driver;

use std::fs;
use std::path::Path;

pub use driver::{run, run_on_text};
use tempfile::tempdir;

use crate::case::Case;
use crate::config::references;
use crate::http::UrlPattern;
use crate::literal::{address, hcl};
use crate::module::survey::{Use, survey};
use crate::module::{LOCK_FILE, LockFile, Module, Provider};
use crate::network::Destination;
use crate::os::archive::{self, Metadata};
use crate::os::{Environment, HostSettings, JOURNAL, RecordDirs};
use crate::plan::Content;
use crate::present::markdown::{self, Report, Values};
use crate::program::{Constraint, Release};
use crate::remote::Reference;
use crate::run::Journal;
use crate::sandbox::{PathGlob, kinds_of};
use crate::secret::Secrets;
use crate::terraform::cli_config::{CliConfig, syntax};
use crate::terraform::{ExtraFlag, Written, hcl_assignments};
use crate::value::{ValuePath, hcl_text};
use crate::{Flavor, Json, PlanFile, Policy, Stack};

/// The content of files of the checkout.
fn files<const N: usize>(paths: [&str; N]) -> [Vec<u8>; N] {
    paths.map(|path| fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap())
}

#[test]
fn fuzz_variables_in_hcl() {
    let seeds = [
        "a = [1, -0.5e3, null]\nb = { c = \"$${d}\\u00e9\", 2 : (true) }\n",
        "a = <<-E\n  x %%{y}\n  E\nb = [for x in [1] : \"${x}\"] # z\n",
    ];
    run_on_text(&seeds, |text| {
        let Ok(assignments) = hcl_assignments("a.tfvars", text) else {
            return false;
        };
        for value in assignments
            .into_iter()
            .filter_map(|(_, written)| Written::literal(written))
        {
            let again = hcl_text::expression(&value);
            let again = hcl::to_json(hcl::Tokens(&hcl::lex(&again).unwrap())).unwrap();
            assert_eq!(Json::parse(&again).unwrap(), value);
        }
        true
    });
}

#[test]
#[cfg(feature = "providers")]
fn fuzz_yaml_and_specs() {
    let [spec] = files(["examples/resources/spec.yaml"]);
    let plain = b"a: &b {c: [1.50, 0x1f, no, !!str 2], ? d : ~}\ne:\n  <<: *b\n  f: |\n    g\n";
    run_on_text(&[&spec[..], plain], |text| {
        let document = crate::provider::Value::from_yaml(text);
        document
            .map(|document| crate::resource::Spec::new("a", &document))
            .is_ok()
    });
}

#[test]
fn fuzz_the_clis_configuration() {
    let seeds = [
        "plugin_cache_dir = \"${HOME}/a\", credentials \"b\" { token = \"c\" }\n\
         provider_installation { direct { exclude = [\"d/*\"] } network_mirror { url = \"e\" } }",
        r#"{"host": {"a": {"services": {"providers.v1": "b"}}}, "provider_installation": [{"direct": [{}]}]}"#,
    ];
    let dir = tempdir().unwrap();
    let file = dir.path().join("a.tfrc");
    let environment = Environment::new([("TF_CLI_CONFIG_FILE".into(), file.clone().into())].into());
    run_on_text(&seeds, |text| {
        if let Ok(document) = syntax::parse("a.tfrc", text) {
            assert!(Json::parse_any_depth(document.as_str()).is_some());
        }
        fs::write(&file, text).unwrap();
        CliConfig::read(&environment, None, None).is_ok()
    });
}

#[test]
fn fuzz_configuration() {
    let [hello] = files(["examples/hello/tfbox.toml"]);
    let others = br#"
        source = "git::https://git.example.com/m.git//vpc?ref=v1"
        extends = []
        vars = { a = "{var.b}-{env.C}", b = [1_0, 0x1f, 1979-05-27] }
        backend = { type = "s3", config = { key = "{stack}/a" } }
        env = { A = "b" }
        retry = { on = ["reset$"], attempts = 3, delay = "10s" }
        inputs.net = { stack = "../net", vars = { c = "net.subnets[1]" } }
        secrets.key = { from = { command = ["a"], field = "b.c" }, to = { env = "K", http = ["https://a.example.com"] } }
        [[step]]
        name = "a"
        use = "builtin:check"
        allow = { read = ["**/*.tf"], exec = [["a", "*"]], http = ["https://*.example.com:8443/a/*"] }
        limits = { time = "3m", memory = "2GiB" }
    "#;
    let dir = tempdir().unwrap();
    run(&[&hello[..], others], |bytes| {
        fs::write(dir.path().join("tfbox.toml"), bytes).unwrap();
        Stack::from_dir(dir.path()).trusted().open().is_ok()
    });
}

#[test]
fn fuzz_policies() {
    let [platform] = files(["deploy/policy.toml"]);
    let others = br#"
        network.allow = ["*.example.com:443", "10.0.3.0/24:5432", "[::1]:80"]
        cli = { memory = "4GiB", time = "2h" }
        backends.s3 = { bucket = "a-*", endpoints = { s3 = "https://s3.example.com" } }
        sources = { providers = ["hashicorp/*"], modules = ["git::https://git.example.com/*"] }
        allow = { read = ["*.tf"], exec = [["a", "*"]] }
    "#;
    run_on_text(&[&platform[..], others], |text| Policy::parse(text).is_ok());
}

#[test]
fn fuzz_modules() {
    let native = r#"
        terraform {
          required_version = ">= 1.5"
          required_providers { a = { source = "b/c", version = "~> 1" } }
          backend "s3" { key = var.d }
          encryption { e = local.f }
        }
        language {
          compatible_with { opentofu = "< 3" }
        }
        locals { f = templatefile("${path.module}/g", { h = file("i") }) }
        variable "d" { type = list(string) }
        data "terraform_remote_state" "j" { backend = "local" }
        resource "a_b" "c" {
          provisioner "local-exec" {}
        }
        output "k" { value = 1 }
    "#;
    let json = r#"{"variable": {"a": {"default": 1}}, "terraform": [{"cloud": {}}], "resource": {"a_b": {"c": [{}]}}}"#;
    let lock_file =
        "provider \"registry.terraform.io/a/b\" {\n version = \"1.0.0\"\n hashes = [\"h1:c\"]\n}";
    let dirs = [tempdir().unwrap(), tempdir().unwrap()];
    run(&[native, json, lock_file], |bytes| {
        let (dir, name) = match bytes.first() {
            Some(b'{') => (dirs[0].path(), "main.tf.json"),
            _ => (dirs[1].path(), "main.tf"),
        };
        for name in [name, LOCK_FILE] {
            fs::write(dir.join(name), bytes).unwrap();
        }
        let _ = LockFile::read(dir, Flavor::Tofu);
        // A module's calls could lead the survey all over the disk, so every directory is refused.
        let judge = |used: Use<'_>| match used {
            Use::Code(other) if other != dir => Err(crate::Error::invalid("it is outside")),
            _ => Ok(()),
        };
        let _ = survey(dir, Flavor::Tofu, Vec::new(), &judge);
        Module::read(dir, Flavor::Tofu, &[])
            .inspect(|module| drop(module.variables_of_encryption("")))
            .is_ok()
    });
}

#[test]
fn fuzz_plans() {
    let [first, second, legacy] = files([
        "tests/formats/saved-1.plan",
        "tests/formats/saved-2.plan",
        "tests/fixtures/legacy-plans/update-replace/plan.bin",
    ]);
    let json = br#"{"format_version":"1.2","terraform_version":"1.9.0","resource_changes":[{"address":"a.b[0]",
        "mode":"managed","type":"a","name":"b","change":{"actions":["delete","create"],"replace_paths":[["l",0]],
        "before":{"l":[1,{"m":2}],"p":"{\"q\":[1,2]}","t":"x\ny"},"after":{"l":[{"m":3},1],"p":"{\"q\":[2]}","t":"x\nz"},
        "after_unknown":{"id":true},"before_sensitive":{"l":[true]},"after_sensitive":{}}}],
        "output_changes":{"o":{"actions":["update"],"before":1,"after":2}}}"#;
    run(&[&first[..], &second, &legacy, json], |bytes| {
        let Ok(file) = PlanFile::from_bytes("a", bytes.to_vec(), None) else {
            return false;
        };
        if let Content::Saved(_, raw) | Content::Described(raw) = file.content {
            let plan = raw.summary(&Secrets::default(), &[]);
            let report = Report {
                plan: Some(&plan),
                ..Report::default()
            };
            assert!(markdown::describe(report, Values::Shown, 4000).len() <= 4000);
        }
        true
    });
}

#[test]
fn fuzz_cases_and_journals() {
    let seeds = files([
        "tests/formats/recordings-1/probe.vars.toml",
        "tests/formats/recordings-1/probe.outputs.toml",
        "tests/formats/requests-1/probe.notify.toml",
        "tests/formats/journal-1.jsonl",
    ]);
    let dir = tempdir().unwrap();
    let records = RecordDirs::only(
        &HostSettings::new(Environment::default()),
        dir.path().into(),
    );
    run_on_text(&seeds, |text| {
        if !text.starts_with('{') {
            return Case::parse("a.toml", text, dir.path()).is_ok();
        }
        fs::write(dir.path().join(JOURNAL), text).unwrap();
        let journal = Journal::from_records(dir.path(), &records);
        journal
            .inspect(|journal| drop(journal.require_empty("default")))
            .is_ok()
    });
}

/// Every parser gets each input.
#[test]
fn fuzz_names_and_patterns() {
    let seeds = [
        "1.11.5-rc1",
        ">= 1.5, != 1.6.0, ~> 1.7",
        "example.com/team/name",
        "*.example.com:443",
        "[2001:db8::/32]:1-80",
        "https://*.example.com:8443/a/%2e/*",
        "oci://example.com:5000/a/b:v1",
        "module.a[\"b.c\"].d[0]",
        "../a/**/{b,c}[!d].tf",
        "-var 'a={var.b}-{env.C:-d}' -target=e",
    ];
    let (release, value) = (
        Release::parse("1.7.0").unwrap(),
        Json::parse(r#"{"a":[{"b":1}]}"#).unwrap(),
    );
    let url = "https://a.example.com:8443/a/b".parse().unwrap();
    run_on_text(&seeds, |text| {
        let environment = Environment::new([("TF_CLI_ARGS".into(), text.into())].into());
        let _ = ExtraFlag::all_for(&environment, "plan");
        let _ = references::expand(&Json::string(text), |_| Ok(Json::string("a")));
        assert!(address::without_keys(text).len() <= text.len());
        if let Some(release) = Release::parse(text) {
            assert!(Release::parse(&release.to_string()).is_some());
        }
        [
            Constraint::parse(text)
                .map(|it| (it.admits(&release), it.floor()))
                .is_some(),
            Provider::parse(text, Flavor::Tofu).is_some(),
            Destination::parse(text).is_ok(),
            UrlPattern::parse(text).map(|it| it.matches(&url)).is_ok(),
            Reference::parse(text).is_ok(),
            ValuePath::parse(text).map(|it| it.find(&value)).is_ok(),
            PathGlob::parse("/stack".as_ref(), text)
                .map(|it| it.matches("/stack/a.tf".as_ref()))
                .is_ok(),
        ]
        .contains(&true)
    });
}

#[test]
fn fuzz_redaction() {
    const SECRET: &str = "tok-5521-é";
    let secrets = Secrets::default();
    secrets.add_text(SECRET).unwrap();
    let seeds = [
        "\x05a tok-\x1b[0m5521-é b",
        "\x09│ Error: x\n│   3: 521-é\"\r\n\x1b[2K\r> tok-5521-é",
    ];
    run(&seeds, |bytes| {
        let Some((&size, stream)) = bytes.split_first() else {
            return false;
        };
        for mut redactor in [
            secrets.redactor().masking_cut_quotes(),
            secrets.redactor().for_line_editor(),
        ] {
            let pieces = stream.chunks(usize::from(size).max(1));
            let shown =
                pieces.map(|piece| redactor.push(piece)).collect::<String>() + &redactor.finish();
            assert!(
                !shown.contains(SECRET) && !shown.contains("\x1b]"),
                "{shown:?}"
            );
        }
        true
    });
}

/// The fuzzer changes the plain archive, whose headers are then given their checksums.
#[test]
fn fuzz_archives() {
    let mut seed = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_mtime(0);
    header.set_size(1);
    seed.append_data(&mut header, "a/b.tf", &b"c"[..]).unwrap();
    header.set_size(0);
    header.set_entry_type(tar::EntryType::Symlink);
    seed.append_link(&mut header, "d", "a/b.tf").unwrap();

    run(&[seed.into_inner().unwrap()], |bytes| {
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        for block in bytes.as_chunks::<512>().0 {
            let mut header = tar::Header::from_byte_slice(block).clone();
            if block[257..].starts_with(b"ustar") {
                header.set_cksum();
            }
            std::io::Write::write_all(&mut zipped, header.as_bytes()).unwrap();
        }
        let top = crate::os::Scratch::new_in(&std::env::temp_dir()).unwrap();
        let into = top.path().join("into");
        fs::create_dir(&into).unwrap();
        let unpacked = archive::unpack(&zipped.finish().unwrap()[..], &into, Metadata::Dropped);
        assert_eq!(top.path().read_dir().unwrap().count(), 1);
        unpacked.is_ok()
    });
}

#[test]
fn fuzz_components() {
    let component = wat::parse_str(r#"(component (core module (memory 1)) (instance) (export "tfbox:step/vars@1.0.0" (instance 0)))"#).unwrap();
    let script = wat::parse_bytes(&files(["tests/formats/script-1.wat"])[0])
        .unwrap()
        .into_owned();
    run(&[component, script], |bytes| !kinds_of(bytes).is_empty());
}
