//! The calls that lay out files and the environment, and what they refuse.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

use std::os::unix::fs::MetadataExt;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use sha2::{Digest, Sha256};
use tar::EntryType;

use crate::support::archive::Archive;

fn upload(pod: &Pod, farm: &Farm, archive: Vec<u8>, path: &str) -> Answer {
    pod.call(
        "UploadAndExtract",
        Message::of(&farm.namespace)
            .with(2, NAME)
            .with(3, archive)
            .with(4, path),
    )
}

#[test]
fn an_archive_replaces_the_last_one_and_keeps_modes_and_times() {
    let farm = Farm::new();
    let pod = farm.pod();
    let root = std::path::PathBuf::from(&farm.scratch.env["TMPDIR"])
        .join(format!("{}-orchard", farm.namespace));
    let earlier = Archive::new().file("app/stale.tf", "");
    upload(&pod, &farm, earlier.bytes(), "").unwrap();
    let archive = || {
        let dated = |time| {
            move |header: &mut tar::Header| [header.set_mode(0o4640), header.set_mtime(time)][0]
        };
        Archive::new()
            .entry(EntryType::Regular, "app/old", b"", dated(1000))
            .entry(EntryType::Regular, "app/new", b"", dated(1 << 33))
    };
    for path in ["app", "./app/", "/app", "../../app"] {
        let reply = upload(&pod, &farm, archive().bytes(), path).unwrap();
        assert_eq!(
            [reply.text(1), reply.text(2)],
            [root.join("app"), root.clone()].map(|it| it.display().to_string())
        );
    }
    let [old, new] = ["app/old", "app/new"].map(|it| root.join(it).metadata().unwrap());
    assert_eq!(
        (
            old.mode() & 0o7777,
            old.mtime(),
            root.metadata().unwrap().mode() & 0o777
        ),
        (0o640, 1000, 0o700)
    );
    assert!(new.modified().unwrap().elapsed().is_ok() && !root.join("app/stale.tf").exists());
}

#[test]
fn what_an_init_container_has_put_there_stays_and_no_upload_does() {
    let farm = Farm::new();
    let root = std::path::PathBuf::from(&farm.scratch.env["TMPDIR"])
        .join(format!("{}-orchard", farm.namespace));
    for name in ["app/seeded.tf", "app/both.tf"] {
        farm.scratch
            .write(&format!("{}/{name}", root.display()), "seeded");
    }
    let files = || {
        ["seeded.tf", "both.tf", "first/a.tf", "second.tf"]
            .map(|it| std::fs::read_to_string(root.join("app").join(it)).unwrap_or_default())
    };

    // The container is killed, and its successor finds the files.
    let first = Archive::new()
        .file("app/both.tf", "1")
        .file("app/first/a.tf", "1");
    let pod = farm.pod();
    upload(&pod, &farm, first.bytes(), "app").unwrap();
    assert_eq!(files(), ["seeded", "1", "1", ""]);
    pod.kill();

    let pod = farm.pod();
    upload(
        &pod,
        &farm,
        Archive::new().file("app/second.tf", "2").bytes(),
        "app",
    )
    .unwrap();
    assert_eq!(files(), ["seeded", "", "", "2"]);
    pod.call("CleanupDir", Message::of(root.to_str().unwrap()))
        .unwrap();
    assert_eq!(files(), ["seeded", "", "", ""]);
    assert!(!root.join("app/first").exists());
}

#[test]
fn a_bad_archive_is_refused_and_leaves_nothing() {
    let farm = Farm::new();
    let pod = farm.pod();
    let whole = Source::new(&DB.repeat(100)).archive();
    let huge = Archive::new().entry(EntryType::Regular, "a", &[], |it| it.set_size(1 << 30));
    for (archive, text) in [
        (
            DB.into(),
            "requires gzip-compressed body: gzip: invalid header",
        ),
        (
            whole[..whole.len() / 2].to_vec(),
            "the archive cannot be unpacked",
        ),
        (
            huge.bytes(),
            "the archive cannot be unpacked: its files hold more than 512 MiB",
        ),
        (
            Archive::new().file("../a", "").bytes(),
            "the archive cannot be unpacked: `../a`",
        ),
        (
            Archive::new().link("a", "/etc").bytes(),
            "the archive cannot be unpacked: `a`",
        ),
    ] {
        upload(&pod, &farm, archive, "").fails(
            Code::Unknown,
            &format!("failed to untar artifact, error: {text}"),
        );
    }
    upload(&pod, &farm, whole.clone(), "../../etc")
        .fails(Code::Unknown, "terraform path not found: ");
    let climbing = Message::of("..").with(2, "/../x").with(3, &whole);
    pod.call("UploadAndExtract", climbing)
        .fails(Code::Unknown, "is not a name that Kubernetes allows");
    assert_eq!(farm.scratch.temporary_files(), [""; 0]);
    upload(&pod, &farm, whole, "").unwrap();
}

#[test]
fn a_call_out_of_order_or_for_another_instance_is_refused() {
    let farm = Farm::new();
    let pod = farm.pod();
    let exactly =
        |answer: Answer, text: &str| assert_eq!(answer.fails(Code::Unknown, "").message(), text);
    let named = [
        "SetEnv",
        "Init",
        "SelectWorkspace",
        "Plan",
        "ShowPlanFileRaw",
        "ShowPlanFile",
        "SaveTFPlan",
        "LoadTFPlan",
        "Apply",
        "Destroy",
        "Output",
        "GetInventory",
        "CreateWorkspaceBlob",
    ];
    for rpc in named {
        exactly(
            pod.call(rpc, Message::of("r-7")),
            "terraform session error: instance id is empty, expected 'r-7'",
        );
        exactly(pod.call(rpc, Message::of("1")), "no TF instance found");
    }
    exactly(
        pod.call("ForceUnlock", Message::of("a")),
        "no TF instance found",
    );
    for rpc in [
        "GenerateVarsForTF",
        "GenerateTemplate",
        "NewTerraform",
        "WriteBackendConfig",
        "CreateFileMappings",
        "ProcessCliConfig",
    ] {
        pod.call(rpc, Message::default()).fails(
            Code::Unknown,
            "is not the directory that UploadAndExtract gave",
        );
    }

    let source = Source::new(DB).spec(json!({ "workspace": "blue", "vars": [{ "name": "a" }] }));
    let round = pod.instance(&farm, &source).unwrap();
    for rpc in named {
        let text = "terraform session mismatch: requested instance id 'r-0' does not match the current instance 'r-1'";
        exactly(pod.call(rpc, Message::of("r-0")), text);
    }
    for rpc in [
        "SelectWorkspace",
        "Plan",
        "Apply",
        "Destroy",
        "Output",
        "GetInventory",
    ] {
        round.ask(rpc).fails(Code::Unknown, "Init must come first");
    }
    round.init().unwrap();
    round
        .ask("Apply")
        .fails(Code::Unknown, "GenerateVarsForTF must come first");
    pod.call("GenerateVarsForTF", Message::of(&round.dir))
        .unwrap();
    round
        .ask("Apply")
        .fails(Code::Unknown, "SelectWorkspace must come first");
    round.ask("SelectWorkspace").unwrap();
    round
        .show("ShowPlanFile", "")
        .fails(Code::Unknown, "no plan `` was made or loaded");
    round.plan_to("tfplan").unwrap();

    pod.instance(&farm, &source.by(Version::Old)).unwrap();
    exactly(pod.call("Init", Message::of("2")), "no TF instance found");
    pod.call("Init", Message(vec![0xff; 3]))
        .fails(Code::Internal, "failed to decode");
    pod.call("Upload", Message::of("a"))
        .fails(Code::Unimplemented, "method Upload not implemented");
}

#[test]
fn no_path_leaves_the_run() {
    let farm = Farm::new();
    let (pod, outside) = (farm.pod(), farm.scratch.dir.to_str().unwrap());
    let round = pod.set_up(&farm, &Source::new(DB)).unwrap();
    for dir in [outside, &format!("{}/..", round.dir)] {
        for rpc in [
            "CleanupDir",
            "WriteBackendConfig",
            "ProcessCliConfig",
            "GenerateVarsForTF",
            "GenerateTemplate",
            "NewTerraform",
        ] {
            pod.call(rpc, Message::of(dir))
                .fails(Code::Unknown, "is not the directory");
        }
        pod.call("CreateWorkspaceBlob", Message::of(&round.id).with(2, dir))
            .fails(Code::Unknown, "is not the directory");
        pod.call("Plan", Message::of(&round.id).with(7, dir))
            .fails(Code::Unknown, "is not the directory");
    }
    for name in ["../plan", "-destroy", &format!("{outside}/plan")] {
        round
            .plan_to(name)
            .fails(Code::Unknown, "is not a plain name");
        round
            .show("ShowPlanFileRaw", name)
            .fails(Code::Unknown, "was made or loaded");
        pod.call("Apply", round.apply_request(name))
            .fails(Code::Unknown, "was made or loaded");
    }
    pod.call("CleanupDir", Message::of(format!("{outside}/gone")))
        .unwrap();
    pod.call("LookPath", Message::of("sh")).fails(
        Code::Unknown,
        "none of the specified binaries were found in the runners PATH",
    );
    assert!(
        pod.call("LookPath", Message::of("gone").with(1, "tofu"))
            .unwrap()
            .text(1)
            .ends_with("/tofu")
    );
    pod.call("NewTerraform", Message::of(&round.dir).with(2, "/bin/sh"))
        .fails(Code::Unknown, "is not a CLI");
    assert!(farm.scratch.has("kubeconfig"));
}

#[test]
fn mapped_files_are_private_and_go_with_the_run() {
    let farm = Farm::new();
    std::fs::write(farm.home().join("kept"), "before").unwrap();
    let source = Source::new(DB)
        .mapping(
            "output \"extra\" { value = [file(\"~/.cloud/key\"), file(\"up\")] }",
            "workspace",
            "extra.tf",
        )
        .mapping(SECRET, "home", ".cloud/key")
        .mapping("during", "home", "kept")
        .mapping("clamped", "workspace", "../../up");
    let pod = farm.pod();
    let round = pod.reconcile(&farm, &source).unwrap();
    assert_eq!(round.output("extra"), json!([SECRET, "clamped"]));
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().mode() & 0o777;
    let files = [
        round.path("extra.tf"),
        round.path("backend_override.tf"),
        round.path("tfplan"),
        farm.home().join(".cloud/key"),
    ];
    assert_eq!(
        (files.map(mode), mode(farm.home().join(".cloud"))),
        ([0o600; 4], 0o700)
    );
    round.clean_up();
    assert_eq!(farm.scratch.files_holding(SECRET), [""; 0]);
    assert_eq!(farm.scratch.read("../home/kept"), "before");

    pod.set_up(&farm, &Source::new(DB).mapping("a", "attic", "a"))
        .fails(Code::Unknown, "unknown file mapping location");
    std::os::unix::fs::symlink(&farm.scratch.dir, farm.home().join("out")).unwrap();
    pod.set_up(&farm, &Source::new(DB).mapping("a", "home", "out/a"))
        .fails(Code::Unknown, "`out/a` leads out of");
}

#[test]
fn the_cli_uses_the_configuration_from_a_secret() {
    let farm = Farm::new().with_env("TF_CLI_CONFIG_FILE", "/dev/null");
    farm.secret("corp", &[("corp.tfrc", &farm.scratch.read("../cli.tfrc"))]);
    farm.secret("two", &[("a.tfrc", ""), ("b.tfrc", "")])
        .secret("plain", &[("corp", "")]);
    let pod = farm.pod();
    let naming = |name: &str| {
        Source::new("resource \"random_pet\" \"a\" {}")
            .spec(json!({ "cliConfigSecretRef": { "name": name } }))
    };
    for version in Version::BOTH {
        let round = pod.set_up(&farm, &naming("corp").by(version)).unwrap();
        assert!(
            round
                .path(".terraform/providers/registry.terraform.io/hashicorp/random")
                .exists()
        );
        let request = Message::of(&round.dir)
            .with(2, &farm.namespace)
            .with(3, "corp");
        assert_eq!(
            pod.call("ProcessCliConfig", request).unwrap().text(1),
            format!("{}/corp.tfrc", round.dir)
        );
        assert_eq!(
            round.path("corp.tfrc").metadata().unwrap().mode() & 0o777,
            0o600
        );
    }
    pod.instance(&farm, &naming("two"))
        .fails(Code::Unknown, "expect the secret to contain 1 data");
    pod.instance(&farm, &naming("plain"))
        .fails(Code::Unknown, "expect the secret key to end with .tfrc");
}

#[test]
fn the_environment_reaches_the_cli_and_its_secrets_reach_no_log() {
    let farm = Farm::new()
        .with_env("OWN", "from-the-pod")
        .with_env("CLOUD_TOKEN", "pod-7731-fake")
        .with_env("DSN", "all-3307-fake");
    farm.secret("all", &[("DSN", "all-3307-fake")]);
    let mut source = Source::new(&policy::running(
        "echo \"$OWN $REGION $DSN $LOGIN $CLOUD_TOKEN $TF_IN_AUTOMATION $TF_APPEND_USER_AGENT\"; false",
    ));
    let login =
        json!({ "name": "LOGIN", "valueFrom": { "secretKeyRef": { "name": "a", "key": "b" } } });
    source = source.spec(json!({ "runnerPodTemplate": { "spec": { "env": [login], "envFrom": [{ "secretRef": { "name": "all" } }] } } }));
    source.env = vec![("REGION", "north"), ("LOGIN", "set-9920-fake")];
    let pod = farm.pod();
    let failure = pod.reconcile(&farm, &source).fails(
        Code::Internal,
        "from-the-pod north (sensitive) (sensitive) (sensitive) 1 tfbox/",
    );
    assert!(failure.message().contains("HashiCorp-terraform-exec/"));
    for name in ["TF_LOG", "TF_VAR_a", "TF_CLI_ARGS_plan"] {
        source.env = vec![(name, "refused-fake")];
        pod.instance(&farm, &source).fails(
            Code::Unknown,
            &format!("manual setting of env var \"{name}\" detected"),
        );
    }
    assert!(!pod.end().contains("-fake"));

    let farm = Farm::new()
        .with_env("TF_VAR_v", "inherited")
        .with_env("TF_WORKSPACE", "other");
    let (pod, source) = (farm.pod(), Source::new(&echo("v").replace("any", "string")));
    pod.instance(&farm, &source)
        .fails(Code::Unknown, "manual setting of env var");
    assert_eq!(
        pod.reconcile(&farm, &source.by(Version::Old))
            .unwrap()
            .output("v"),
        "inherited"
    );
    assert_eq!(
        farm.names("secrets", "tfstate"),
        ["tfstate-default-orchard"]
    );
}

#[test]
fn the_workspace_blob_opens_with_the_token() {
    let (farm, token) = (Farm::new(), "0123456789abcdef0123456789abcdef and more");
    farm.secret("tf-runner.cache-encryption", &[("token", token)]);
    let pod = farm.pod();
    let round = pod
        .instance(&farm, &Source::new(DB).file(".terraform/note.txt", "ripe"))
        .unwrap();
    let create = || {
        pod.call(
            "CreateWorkspaceBlob",
            Message::of(&round.id)
                .with(2, &round.dir)
                .with(3, &farm.namespace),
        )
    };
    let reply = create().unwrap();
    let mut blob = reply.part(2).0;
    assert_eq!(reply.part(3).0, Sha256::digest(&blob).to_vec());
    let (nonce, sealed) = blob.split_at_mut(12);
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &token.as_bytes()[..32]).unwrap());
    let opened = key
        .open_in_place(
            Nonce::try_assume_unique_for_key(nonce).unwrap(),
            Aad::empty(),
            sealed,
        )
        .unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(&*opened))
        .unpack(farm.home())
        .unwrap();
    assert_eq!(farm.scratch.read("../home/.terraform/note.txt"), "ripe");

    farm.edit("secrets/tf-runner.cache-encryption", |it| {
        it["data"]["token"] = "YQ==".into()
    });
    create().fails(Code::Unknown, "must have 32 bytes or more");
}
