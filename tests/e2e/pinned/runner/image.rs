//! The image, with no container engine: its last stage is laid out as the Dockerfile says, and its
//! entry point runs there under bubblewrap, with what the controller gives a pod.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::flux::*;
use crate::support::*;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What follows each `keyword` in the last stage.
fn instructions(keyword: &str) -> Vec<String> {
    let text =
        std::fs::read_to_string(checkout().join("deploy/Dockerfile")).unwrap().replace("\\\n", " ");
    let lines = text.rsplit("\nFROM ").next().unwrap().lines();
    lines.filter_map(|it| Some(it.strip_prefix(keyword)?.strip_prefix(' ')?.to_owned())).collect()
}

/// `built` stands for `/opt`, and is writable only while the image is being built.
fn in_image(farm: &Farm, built: &Path, is_building: bool) -> Command {
    let copied = |stage: &str| {
        let copy = instructions("COPY")
            .into_iter()
            .find(|it| it.starts_with(&format!("--from={stage} ")))
            .unwrap();
        copy.rsplit(' ').next().unwrap().to_owned()
    };
    let mut command = Command::new(tool("servers/bin/bwrap"));
    command.env_clear().args([
        "--unshare-user",
        "--die-with-parent",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]);
    for dir in ["/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64"] {
        command.args(["--ro-bind-try", dir, dir]);
    }
    command.arg("--ro-bind").arg(env!("CARGO_BIN_EXE_tfbox")).arg(copied("build") + "tfbox");
    command.arg("--ro-bind").arg(tool("clis/bin/tofu")).arg(copied("cli") + "tofu");
    command.arg("--ro-bind").arg(tool("peers/bin/tini")).arg("/sbin/tini");
    command.arg(if is_building { "--bind" } else { "--ro-bind" }).arg(built).arg("/opt");
    command.args(["--tmpfs", "/tmp", "--tmpfs", "/home/runner", "--chdir", "/"]);
    for (file, name) in
        [("token", "token"), ("apiserver.crt", "ca.crt"), ("namespace", "namespace")]
    {
        command.arg("--ro-bind").arg(farm.scratch.dir.join(file)).arg(format!("{ACCOUNT}/{name}"));
    }
    let user = instructions("USER").pop().unwrap();
    let (user, group) = user.split_once(':').unwrap();
    command.args(["--remount-ro", "/", "--uid", user, "--gid", group, "--cap-drop", "ALL"]);
    command.env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    let settings = instructions("ENV").join(" ");
    command.envs(settings.split_whitespace().map(|it| it.split_once('=').unwrap()));
    command
}

#[test]
fn the_entry_point_serves_from_a_read_only_root_and_compiles_no_built_in_step() {
    let farm = Farm::with_cli(clis::NEWEST[1]);
    let built =
        farm.scratch.write("namespace", &farm.namespace).write("opt/keep", "").dir.join("opt");
    let filling = instructions("RUN").into_iter().find(|it| it.starts_with("tfbox ")).unwrap();
    Ran::of(in_image(&farm, &built, true).args(["sh", "-c", &filling])).succeeds();

    let entry: Vec<String> = serde_json::from_str(&instructions("ENTRYPOINT")[0]).unwrap();
    let mut command = in_image(&farm, &built, false);
    command.args(entry).args(["--grpc-port", "0", "--tls-secret-name", Farm::TLS_SECRET]);
    command.args(["--grpc-max-message-size", "4", "--bind", "127.0.0.1"]);
    command.env("POD_NAMESPACE", &farm.namespace).env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    command
        .env("KUBERNETES_SERVICE_PORT", farm.api_port().to_string())
        .env("CHECKPOINT_DISABLE", "1");
    let pod = Pod::start(&farm, command);

    let backend = format!(
        "backend \"kubernetes\" {{\nsecret_suffix = \"orchard\"\nin_cluster_config = true\nnamespace = {:?}\n}}",
        farm.namespace
    );
    let source = Source::new("")
        .file("main.tf.tpl", policy::running("test $(id -u) = {{ .user }} && ! touch /usr/local/a && test -f ~/.key"))
        .file("tfbox.toml", "[[step]]\nname = \"keep\"\nuse = \"builtin:guard\"\nconfig.deny = [{ actions = [\"delete\"] }]")
        .spec(json!({ "vars": [{ "name": "user", "value": 65532 }] }));
    let round =
        pod.reconcile(&farm, &source.mapping("a", "home", ".key").backend(&backend)).unwrap();
    assert_eq!(round.root, format!("/tmp/{}-orchard", farm.namespace));
    assert_eq!(farm.resources(), ["run"]);
    round.clean_up();
    let first = pod.wait_for(|it| it["type"] == "step_compiling" || it["rpc"] == "CleanupDir");
    assert_eq!(first["type"], "call");
}
