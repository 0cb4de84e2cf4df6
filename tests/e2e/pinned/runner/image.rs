//! The image, with no container engine: its last stage is laid out as the Dockerfile says, and its
//! entry point runs there under bubblewrap, with what the controller gives a pod.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::flux::*;
use crate::support::*;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The stages of the Dockerfile.
const BUILD: usize = 1;
const LAST: usize = 2;

/// What follows each `keyword` in a stage.
fn instructions(stage: usize, keyword: &str) -> Vec<String> {
    let text = std::fs::read_to_string(checkout().join("deploy/Dockerfile"))
        .unwrap()
        .replace("\\\n", " ");
    let lines = text.split("\nFROM ").nth(stage).unwrap().lines();
    lines
        .filter_map(|it| Some(it.strip_prefix(keyword)?.strip_prefix(' ')?.to_owned()))
        .collect()
}

/// The base has a shell, tini and OpenTofu, and a user whose home cannot be written. `built` stands for `/opt`, and is writable only while the image is being built.
fn in_image(farm: &Farm, built: &Path, is_building: bool) -> Command {
    let copied = instructions(LAST, "COPY")[0]
        .rsplit(' ')
        .next()
        .unwrap()
        .to_owned();
    let mut command = Command::new(tool("servers/bin/bwrap"));
    command.env_clear().args([
        "--unshare-user",
        // As in a container, nothing outlives the entry point.
        "--unshare-pid",
        "--as-pid-1",
        "--die-with-parent",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]);
    for dir in [
        "/bin",
        "/lib",
        "/lib64",
        "/usr/bin",
        "/usr/lib",
        "/usr/lib64",
    ] {
        command.args(["--ro-bind-try", dir, dir]);
    }
    command
        .arg("--ro-bind")
        .arg(env!("CARGO_BIN_EXE_tfbox"))
        .arg(copied + "tfbox");
    command
        .arg("--ro-bind")
        .arg(tool("clis/bin/tofu"))
        .arg("/usr/local/bin/tofu");
    command
        .arg("--ro-bind")
        .arg(tool("peers/bin/tini"))
        .arg("/sbin/tini");
    command
        .arg(if is_building { "--bind" } else { "--ro-bind" })
        .arg(built)
        .arg("/opt");
    for volume in ["/tmp", "/home/runner"] {
        command.args(["--perms", "0777", "--tmpfs", volume, "--chdir", "/"]);
    }
    for mirrored in [tool("mirror"), tool("clis/plugins")] {
        command.arg("--ro-bind").args([&mirrored; 2]);
    }
    for (file, name) in [
        ("token", "token"),
        ("apiserver.crt", "ca.crt"),
        ("namespace", "namespace"),
    ] {
        command
            .arg("--ro-bind")
            .arg(farm.scratch.dir.join(file))
            .arg(format!("{ACCOUNT}/{name}"));
    }
    assert_eq!(instructions(LAST, "USER"), [""; 0]);
    command.env("HOME", "/home/other");
    command.args([
        "--remount-ro",
        "/",
        "--uid",
        "1001",
        "--gid",
        "1001",
        "--cap-drop",
        "ALL",
    ]);
    command.env(
        "PATH",
        "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    );
    let settings = instructions(LAST, "ENV").join(" ");
    command.envs(
        settings
            .split_whitespace()
            .map(|it| it.split_once('=').unwrap()),
    );
    command
}

fn start(farm: &Farm, mut command: Command) -> Pod {
    let entry: Vec<String> = serde_json::from_str(&instructions(LAST, "ENTRYPOINT")[0]).unwrap();
    command
        .args(entry)
        .args(["--grpc-port", "0", "--tls-secret-name", Farm::TLS_SECRET]);
    command.args(["--grpc-max-message-size", "4", "--bind", "127.0.0.1"]);
    command
        .env("POD_NAMESPACE", &farm.namespace)
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    command
        .env("KUBERNETES_SERVICE_PORT", farm.api_port().to_string())
        .env("CHECKPOINT_DISABLE", "1");
    // This is for the module's providers, and its file may come later.
    command.env("KUBECONFIG", "/home/runner/.kube/config");
    Pod::start(farm, command)
}

fn in_cluster(farm: &Farm) -> String {
    let settings =
        "secret_suffix = \"orchard\"\nin_cluster_config = true\nconfig_path = \"\"\nlabels = {}";
    format!(
        "backend \"kubernetes\" {{\n{settings}\nnamespace = {:?}\n}}",
        farm.namespace
    )
}

#[test]
fn the_example_policy_works_in_a_pod() {
    let farm = Farm::new();
    let policy = std::fs::read(checkout().join("deploy/policy.toml")).unwrap();
    farm.scratch
        .write("namespace", &farm.namespace)
        .write("opt/policy.toml", policy);
    farm.scratch
        .write("opt/cli.tfrc", farm.scratch.read("../cli.tfrc"));
    let mut command = in_image(&farm, &farm.scratch.dir.join("opt"), false);
    command
        .env("TFBOX_POLICY", "/opt/policy.toml")
        .env("TF_CLI_CONFIG_FILE", "/opt/cli.tfrc");
    let source = Source::new("resource \"random_pet\" \"a\" {}").backend(&in_cluster(&farm));
    start(&farm, command).reconcile(&farm, &source).unwrap();
    assert_eq!(farm.resources(), ["a"]);
}

#[test]
fn the_entry_point_serves_from_a_read_only_root_and_compiles_no_built_in_step() {
    let farm = Farm::new();
    let built = farm
        .scratch
        .write("namespace", &farm.namespace)
        .write("opt/keep", "")
        .dir
        .join("opt");
    let filling = instructions(BUILD, "RUN")
        .into_iter()
        .find(|it| it.starts_with("tfbox "))
        .unwrap();
    Ran::of(in_image(&farm, &built, true).args(["sh", "-c", &filling])).succeeds();

    let pod = start(&farm, in_image(&farm, &built, false));

    let source = Source::new("")
        .file("main.tf.tpl", policy::running("test $(id -u) = {{ .user }} && ! touch /usr/local/a && test -f /home/runner/.key && test $HOME = /home/other"))
        .file("tfbox.toml", "[[step]]\nname = \"keep\"\nuse = \"builtin:guard\"\nconfig.deny = [{ actions = [\"delete\"] }]")
        .spec(json!({ "vars": [{ "name": "user", "value": 1001 }] }));
    let round = pod
        .reconcile(
            &farm,
            &source
                .mapping("a", "home", ".key")
                .backend(&in_cluster(&farm)),
        )
        .unwrap();
    assert_eq!(round.root, format!("/tmp/{}-orchard", farm.namespace));
    assert_eq!(farm.resources(), ["run"]);
    round.clean_up();
    let first = pod.wait_for(|it| it["type"] == "step_compiling" || it["rpc"] == "CleanupDir");
    assert_eq!(first["type"], "call");
}
