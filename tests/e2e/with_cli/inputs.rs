//! `[inputs]`, in a run of one stack.

use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::repository::*;
use crate::support::*;

const SOURCE: &str = r#"
output "zones" { value = ["z1", "z2"] }
output "limits" { value = { cpu = 9007199254740993 } }
output "text" { value = "[\"z1\"] $${a}" }
output "ip" { value = null }
output "key" {
  value     = join("-", ["only", "in", "state"])
  sensitive = true
}
"#;

const VARS: &str =
    "vars = { zones = \"zones\", limits = \"limits\", text = \"text\", key = \"key\" }\n";

fn reader() -> String {
    let typed = |name, r#type| echo(name).replace("any", r#type);
    [
        typed("zones", "list(string)"),
        typed("limits", "map(number)"),
        echo("text"),
        echo("key"),
    ]
    .concat()
}

#[track_caller]
fn receives_all(top: &Stack) {
    let applied = top
        .tfbox("-C app apply --auto-approve --json")
        .succeeds()
        .never_says("only-in-state");
    assert_eq!(applied.count("input_reading"), 1);
    assert_eq!(
        applied.event("outputs")["outputs"]["key"]["sensitive"],
        true
    );
    assert_eq!(
        ["zones", "limits", "text", "key"].map(|name| top.output_of("app", name)),
        [
            json!(["z1", "z2"]),
            json!({ "cpu": 9007199254740993_u64 }),
            json!("[\"z1\"] ${a}"),
            json!("only-in-state")
        ]
    );
}

#[test]
fn a_stacks_outputs_keep_their_types_and_marks_and_are_read_once() {
    let inputs = format!(
        "[inputs.net]\nstack = \"../net\"\n{VARS}[inputs.again]\nstack = \"../net/\"\nvars.more = \"text\""
    );
    let top = Stack::repository(&[
        ("net", SOURCE, &export("json", "out.json", "")),
        ("app", &(reader() + &echo("more")), &inputs),
    ]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    std::fs::remove_file(top.dir.join("net/out.json")).unwrap();
    receives_all(&top);
    assert!(!top.has("net/out.json"));
    top.tfbox("-C app render")
        .succeeds()
        .says("input `net`, the output `zones` of the stack ../net");
}

#[test]
fn so_do_those_of_a_backend() {
    let server = HttpBackend::start();
    let table = |name| {
        format!(
            "[inputs.{name}]\nbackend = \"http\"\nconfig = {{ address = {:?}, username = \"me\" }}\nsecrets.password = \"token\"\n",
            server.url
        )
    };
    let inputs = [
        TOKEN,
        &table("net"),
        VARS,
        &table("again"),
        "vars.more = \"text\"",
    ]
    .concat();
    let top = Stack::repository(&[
        ("net", SOURCE, &server.table()),
        ("app", &(reader() + &echo("more")), &inputs),
    ]);
    top.tfbox("-C app plan")
        .fails("the `http` backend has no state, so there is no output `key`");
    top.tfbox("-C net apply --auto-approve").succeeds();
    receives_all(&top);
    assert_eq!(
        server.stored().authorization,
        "Basic bWU6dG9rLTU1MjEtZmFrZQ=="
    );

    let top = top.with_policy("sources.secret_env = [\"TOKEN\"]");
    top.fenced("-C app plan").refuses("remote state");
}

#[test]
fn a_null_or_missing_output_needs_optional() {
    let top = Stack::repository(&[
        ("net", SOURCE, ""),
        (
            "app",
            "variable \"ip\" {}\noutput \"got\" { value = [var.ip] }",
            "",
        ),
    ]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    let apply = |more: &str| {
        top.write(
            "app/tfbox.toml",
            format!("[inputs.net]\nstack = \"../net\"\nvars.ip = \"ip\"\n{more}"),
        )
        .tfbox("-C app apply --auto-approve")
    };
    for more in ["", "defaults.ip = 7"] {
        apply(more).fails("the stack ../net has no output `ip`");
    }
    for more in [
        "optional = [\"ip\"]",
        "optional = [\"ip\"]\ndefaults.ip = 7",
    ] {
        apply(more).succeeds();
        assert_eq!(top.output_of("app", "got"), json!([null]));
    }
}

#[test]
fn with_no_state_defaults_serve_only_a_plan_that_cannot_be_applied() {
    let top = Stack::repository(&[("net", LINK, ""), ("app", LINK, &after("net"))]);
    top.tfbox("-C app plan")
        .fails("the stack ../net has no state, so there is no output `id`");
    top.write("app/tfbox.toml", after("net") + "defaults.id = \"made-up\"");
    let planned = top.tfbox("-C app plan --json").succeeds().says("made-up");
    assert_eq!(
        (
            &planned.event("plan")["plan"]["assumed_inputs"],
            planned.count("saved")
        ),
        (&json!(["net"]), 0)
    );
    top.tfbox("-C app plan --format markdown")
        .succeeds()
        .says("cannot be applied");
    for line in [
        "plan --out p",
        "apply --auto-approve",
        "drift",
        "tf --unreviewed -- apply -auto-approve",
    ] {
        top.tfbox(&format!("-C app {line}")).fails("has no state");
    }
    assert!(!top.has("app/p") && !top.has("app/terraform.tfstate"));
}

#[test]
fn the_library_cannot_apply_or_save_such_a_plan_either() {
    let input = "[inputs.net]\nbackend = \"local\"\nconfig.path = \"none\"\nvars.from = \"id\"\ndefaults.id = 1";
    let inner = async || {
        let mut options = tfbox::RunOptions::default();
        options.without_state = tfbox::WithoutState::Defaults;
        let (runtime, stack) = (
            tfbox::Runtime::new().unwrap(),
            tfbox::Stack::open_trusted(".").unwrap(),
        );
        let reviewed = async || {
            let run = runtime
                .start(&stack, &options, &Default::default())
                .await
                .unwrap();
            run.plan(&Default::default())
                .await
                .unwrap()
                .review()
                .await
                .unwrap()
        };
        let saving = reviewed().await.save(&Default::default()).await.map(drop);
        for refused in [saving, reviewed().await.apply().await.map(drop)] {
            assert_eq!(*refused.unwrap_err().kind(), tfbox::ErrorKind::NoState);
        }
    };
    embedded::embedded(
        || Stack::new(LINK, input),
        inner,
        |stack| assert!(!stack.has("terraform.tfstate")),
    );
}

#[test]
fn a_saved_plan_is_refused_once_an_input_has_changed() {
    let top = Stack::repository(&[("net", LINK, ""), ("app", LINK, &after("net"))]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    top.tfbox("-C app plan --out p").succeeds();
    top.tfbox("-C net apply --auto-approve --replace terraform_data.db")
        .succeeds();
    top.tfbox("-C app apply p")
        .fails("changes `from`, which the saved plan has fixed");
    top.tfbox("-C app plan --out p").succeeds();
    top.tfbox("-C app apply p").succeeds();
}

#[test]
fn a_source_is_read_in_the_runs_workspace_unless_the_input_names_one() {
    let top = Stack::repository(&[
        ("net", "output \"id\" { value = terraform.workspace }", ""),
        ("app", &echo("from"), &after("net")),
    ]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    top.tfbox("-C app plan --workspace test")
        .fails("has no state");
    top.tfbox("apply --all --auto-approve --workspace test")
        .succeeds()
        .says("from = \"test\"");
    top.write("app/tfbox.toml", after("net") + "workspace = \"default\"");
    top.tfbox("apply --all --auto-approve --workspace test")
        .succeeds()
        .says("\"test\" -> \"default\"");

    let top = top.with_policy("");
    top.fenced("--root . -C app plan")
        .refuses("to choose a stack's workspace");
    top.plain("-chdir=app workspace select test").succeeds();
    top.write("app/tfbox.toml", after("net"))
        .tfbox("-C app plan")
        .fails("`default` selected, and this stack `test`");
}
