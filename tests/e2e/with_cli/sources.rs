//! Stacks whose root module comes from a `source`.

use std::fs;

use serde_json::json;

use crate::support::policy::running;
use crate::support::repository::APPLY_ALL;
use crate::support::web::*;
use crate::support::*;

const LABEL: &str =
    "variable \"name\" {}\noutput \"id\" { value = \"${path.module}:${var.name}\" }\n";
pub const APP: &str = r#"
variable "name" { default = "web" }
module "label" {
  source = "../label"
  name   = var.name
}
resource "terraform_data" "app" { input = file("${path.module}/../shared/size") }
output "id" { value = module.label.id }
"#;

/// A directory with the modules in `modules/`, and the stack `live/app` with `configuration`.
pub fn with_modules(configuration: &str) -> Stack {
    let top = Stack::repository(&[]).with_own_cache();
    top.write("modules/label/main.tf", LABEL)
        .write("modules/app/main.tf", APP)
        .write("modules/shared/size", "small");
    top.write(
        "live/app/tfbox.toml",
        configuration.replace("TOP", &top.dir.to_string_lossy()),
    );
    top
}

const LOCAL: &str = "source = \"../../modules/app\"\n";
pub const GIT: &str = "source = \"git::file://TOP//modules/app?ref=v1\"\n";
const APPLY: &str = "-C live/app apply --auto-approve";
const PLAN: &str = "-C live/app plan --detailed-exitcode";

pub fn tagged(top: Stack) -> Stack {
    top.commit().git("tag -f v1");
    top
}

#[test]
fn what_must_last_stays_in_the_stacks_directory() {
    for source in [LOCAL, "source = \"../../modules//app\"\n", GIT] {
        let top = tagged(with_modules(&format!(
            "{source}{}",
            export("json", "out.json", "")
        )));
        top.tfbox(APPLY).succeeds();
        assert!(top.is_live("live/app"));
        assert_eq!(top.mode("live/app/terraform.tfstate"), 0o600);
        assert!(top.read("live/app/out.json").contains("../label:web"));
        assert_eq!(top.git("status --porcelain --ignored modules").stdout, "");

        top.tfbox(&format!("{APPLY} --workspace other")).succeeds();
        assert!(top.has("live/app/terraform.tfstate.d/other/terraform.tfstate"));
        top.remove("live/app/.tfbox")
            .remove("live/app/.terraform")
            .remove("../cache");
        top.tfbox(PLAN).succeeds();
        top.tfbox("-C live/app tf -- state list")
            .succeeds()
            .says("terraform_data.app");
    }
}

#[test]
fn a_stack_keeps_its_state_when_it_gains_or_loses_a_source() {
    for backend in [
        "",
        "backend.type = \"local\"\n",
        "backend = { type = \"local\", config.path = \"../app.tfstate\" }\n",
    ] {
        let top = Stack::repository(&[("app", DB, backend)]);
        top.tfbox("-C app apply --auto-approve").succeeds();
        top.remove("app/main.tf")
            .write("db/main.tf", DB)
            .write("app/tfbox.toml", format!("source = \"../db\"\n{backend}"));
        top.tfbox("-C app plan --detailed-exitcode").succeeds();
        top.write("app/main.tf", DB)
            .write("app/tfbox.toml", backend);
        top.tfbox("-C app plan --detailed-exitcode").succeeds();
    }
}

#[test]
fn a_backend_does_not_start_afresh_beside_local_state() {
    let (top, server) = (
        with_modules(LOCAL),
        crate::support::http_backend::HttpBackend::start(),
    );
    top.tfbox(APPLY).succeeds();
    top.write("live/app/tfbox.toml", format!("{LOCAL}{}", server.table()));
    top.tfbox(PLAN).fails("the backend has changed");
    top.remove("live/app/.terraform")
        .remove("live/app/.tfbox")
        .tfbox(PLAN)
        .fails("the backend has changed");
    top.tfbox(&format!("{PLAN} --migrate-state")).succeeds();
    assert!(server.stored().state.contains("terraform_data"));
}

#[test]
fn state_in_terragrunts_cache_is_not_passed_over() {
    let top = with_modules(LOCAL);
    top.write("live/app/.terragrunt-cache/a/b/app/terraform.tfstate", "{}")
        .tfbox(APPLY)
        .fails("Terragrunt has one in .terragrunt-cache/a/b/app");
}

#[test]
fn edits_and_deletions_in_a_local_source_are_seen() {
    let top = with_modules(LOCAL);
    top.write("modules/app/db.tf", DB)
        .write(
            "live/other/tfbox.toml",
            "source = \"../../modules/label\"\nvars.name = \"a\"",
        )
        .commit();
    top.tfbox(APPLY).succeeds();

    top.write("modules/shared/size", "large")
        .tfbox(PLAN)
        .exits(2)
        .says("large");
    assert_eq!(top.selected("--changed-since HEAD"), ["live/app"]);
    top.write("modules/shared/size", "small")
        .remove("modules/app/db.tf")
        .tfbox(PLAN)
        .exits(2)
        .says("terraform_data.db will be deleted");
    assert_eq!(top.selected("--changed-since HEAD"), ["live/app"]);
    top.commit().write("modules/label/more.tf", "");
    assert_eq!(
        top.selected("--changed-since HEAD"),
        ["live/app", "live/other"]
    );
    top.commit()
        .remove("live/app/tfbox.toml")
        .tfbox("graph --changed-since HEAD")
        .fails("live/app was deleted");
}

#[test]
fn the_stacks_own_files_lie_over_the_source_and_steps_see_both() {
    let check = r#"
        [[step]]
        name = "look"
        use = "builtin:check"
        config = { command = ["sh", "-c", "grep -h ^output *.tf; false"], severity = "warn" }
        allow = { read = ["*.tf"], exec = [["sh", "-c", "*"]] }

        [[step]]
        name = "generate"
        use = "builtin:template"
        config.files = { "made.tf" = "made.tmpl" }
        allow = { read = ["made.tmpl"], write = ["made.tf"], terraform_code = true }
    "#;
    let top = with_modules(&format!("{LOCAL}{check}"));
    top.write(
        "modules/app/who.tf",
        "output \"who\" { value = \"source\" }",
    )
    .write(
        "modules/app/made.tmpl",
        "output \"made\" { value = \"{{ .name }}\" }",
    )
    .write("live/app/who.tf", "output \"who\" { value = \"stack\" }")
    .write("live/app/terraform.tfvars", "name = \"own\"");
    top.tfbox(APPLY)
        .succeeds()
        .says("output \"id\"")
        .says("value = \"stack\"")
        .never_says("value = \"source\"");
    let outputs = ["who", "made", "id"].map(|name| top.output_of("live/app", name));
    assert_eq!(outputs, ["stack", "own", "../label:own"]);

    top.remove("live/app/who.tf").tfbox(APPLY).succeeds();
    assert_eq!(top.output_of("live/app", "who"), "source");
}

#[test]
fn what_a_provisioner_writes_stays_in_the_copy_and_what_a_command_writes_comes_home() {
    let top = with_modules(LOCAL);
    top.write(
        "modules/app/run.tf",
        running("echo large > ../shared/size; echo > left"),
    );
    top.write(
        "modules/app/main.tf",
        APP.replace("file(\"${path.module}/../shared/size\")", "1"),
    );
    top.write(
        "modules/app/size.tf",
        "locals { size = \"../shared/size\" }",
    );
    top.tfbox(APPLY).succeeds();
    assert_eq!(top.read("modules/shared/size"), "small");
    top.tfbox("-C live/app tf --unreviewed -- plan -out=own.plan")
        .succeeds();
    assert!(top.has("live/app/own.plan") && !top.has("live/app/left"));
    assert!(top.has("live/app/.tfbox/source/files/app/left"));
    top.tfbox("-C live/app tf -- show own.plan").succeeds();
}

#[test]
fn a_checkout_stays_with_what_it_fetched_and_a_fresh_one_fetches_anew() {
    let top = tagged(with_modules(GIT));
    top.tfbox(APPLY).succeeds();
    top.write("modules/shared/size", "large");
    let top = tagged(top);
    top.tfbox(PLAN).succeeds();
    top.tfbox(&format!("{PLAN} --upgrade"))
        .exits(2)
        .says("large");

    top.write("modules/shared/size", "huge");
    let top = tagged(top);
    top.remove("live/app/.tfbox")
        .tfbox(PLAN)
        .exits(2)
        .says("huge");
}

#[test]
fn a_saved_plan_pins_what_was_fetched() {
    let top = tagged(with_modules(GIT));
    top.tfbox("-C live/app plan --out ../../../saved")
        .succeeds();
    top.write("modules/shared/size", "large");
    let top = tagged(top);
    let apply = "-C live/app apply ../../../saved";

    fs::rename(top.dir.join("../cache/sources"), top.dir.join("../away")).unwrap();
    top.remove("live/app/.tfbox")
        .tfbox(apply)
        .fails("is not what it was when the plan was made");
    fs::remove_dir_all(top.dir.join("../cache/sources")).unwrap();
    fs::rename(top.dir.join("../away"), top.dir.join("../cache/sources")).unwrap();
    top.tfbox(apply).succeeds();
    assert!(top.read("live/app/terraform.tfstate").contains("small"));
}

/// The directory `modules`, as a gzipped tar archive.
pub fn archived_modules(top: &Stack) -> Vec<u8> {
    top.command("tar")
        .args(["-cz", "modules"])
        .output()
        .unwrap()
        .stdout
}

/// Serves the modules as `/m.tar.gz`, below one directory. `/cut.tar.gz` ends half-way.
fn archive_server(top: &Stack) -> WebServer {
    let tar = archived_modules(top);
    WebServer::start(move |request| match &*request.target {
        "/m.tar.gz" => reply(200, "", &tar),
        "/cut.tar.gz" => reply(200, "", &tar[..tar.len() / 2]),
        _ => reply(404, "", ""),
    })
}

#[test]
fn one_fetch_serves_all_stacks_and_a_damaged_cache_is_not_trusted() {
    let top = with_modules("");
    let server = archive_server(&top);
    for (stack, module) in [
        ("app", "*/app"),
        ("b", "modules/app"),
        ("c", "modules/label"),
    ] {
        top.write(
            &format!("live/{stack}/tfbox.toml"),
            format!(
                "source = \"{}/m.tar.gz//{module}\"\nvars.name = \"a\"",
                server.url
            ),
        );
    }
    let fetches = || {
        server
            .take()
            .iter()
            .filter(|request| request.method == "GET")
            .count()
    };
    top.tfbox(APPLY_ALL).succeeds();
    assert_eq!(fetches(), 1);
    top.tfbox("plan --all --detailed-exitcode").succeeds();
    assert_eq!(fetches(), 0);

    let cached = top
        .dir
        .join("../cache/sources")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    fs::write(cached.path().join("modules/app/main.tf"), "").unwrap();
    top.tfbox("plan --all --detailed-exitcode").succeeds();
    assert_eq!(fetches(), 1);
}

#[test]
fn a_bad_source_names_its_cause_and_changes_nothing() {
    let top = with_modules("");
    let server = archive_server(&top);
    top.link("modules/out", "/etc");
    let top = tagged(top);
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let git = format!("git::file://{}", top.dir.display());
    for (source, cause) in [
        (format!("{git}//modules/app?ref=v9"), "v9"),
        (
            format!("{git}//modules/none?ref=v1"),
            "is not a directory that exists",
        ),
        (format!("{git}//modules/shared"), "has no Terraform files"),
        (format!("{git}//modules/../../x"), "leaves the package"),
        (
            format!("{git}//modules/out"),
            "a link that leaves its package",
        ),
        (
            format!("http://me:Xk29-pass@{closed}/m.tar.gz"),
            "connection refused",
        ),
        (
            format!("{}/cut.tar.gz//modules/app", server.url),
            "cannot fetch the source",
        ),
        (
            "../../modules/none".to_owned(),
            "../../modules/none is not a directory",
        ),
        ("modules/app".to_owned(), "begins with `./`"),
        (".".to_owned(), "own directory"),
    ] {
        top.write("live/app/tfbox.toml", format!("source = {source:?}"))
            .tfbox(APPLY)
            .fails(cause)
            .never_says("Xk29")
            .never_says("main.tf");
        assert_eq!(
            top.dir.join("live/app").read_dir().unwrap().count(),
            1,
            "{source}"
        );
    }

    top.write("live/app/tfbox.toml", LOCAL)
        .write("modules/app/data/a", "")
        .write("live/app/data", "");
    top.tfbox(APPLY)
        .fails("the file data, where its source has a directory");
    top.remove("live/app/data")
        .write("live/app/main.tf/a", "")
        .tfbox(APPLY)
        .fails("the directory main.tf, where its source has a file");
    assert!(!top.is_live("live/app"));
}

#[test]
fn a_policy_judges_the_source_and_its_code() {
    let top = with_modules("").with_policy("");
    let server = archive_server(&top);
    let apply = || top.fenced(&format!("--root . {APPLY}"));

    top.write(
        "live/app/tfbox.toml",
        format!("source = \"{}/m.tar.gz//modules/app\"", server.url),
    );
    let remedy = apply().refuses("the module `http://").remedy();
    assert!(server.take().is_empty());
    top.set_policy(&remedy);
    let connection = apply().fails("does not allow a connection").remedy();
    top.set_policy(&format!("{remedy}\n{connection}"));
    apply().succeeds();
    assert!(top.is_live("live/app"));
    assert_eq!(top.temporary_files(), [""; 0]);

    top.write("live/app/tfbox.toml", LOCAL);
    apply().succeeds().says("No changes");
    top.fenced(APPLY).refuses("outside the root");
    top.write("modules/label/run.tf", running("true"));
    apply().refuses("the provisioner `local-exec`");
    top.remove("modules/label/run.tf")
        .link("modules/app/host", "/etc/hostname");
    apply().refuses("leads outside the root");
}

#[test]
fn a_root_module_need_not_be_fit_for_a_child() {
    let top = Stack::repository(&[]).with_own_cache();
    let import = "import {\n  to = terraform_data.db\n  id = \"x\"\n}\n";
    top.write("main.tf", format!("{DB}{import}variable \"a\" {{}}"))
        .write("live/terraform.tfvars", "a = 1")
        .write(
            "live/tfbox.toml",
            format!("source = \"git::file://{}?ref=v1\"", top.dir.display()),
        );
    let top = tagged(top);
    top.tfbox("-C live plan")
        .succeeds()
        .says("import")
        .never_says("rror");
    assert_eq!(
        top.tfbox("-C live render --json").succeeds().json()["files"],
        json!([])
    );
    top.tfbox("-C live doctor")
        .succeeds()
        .says("its files can be read");
}

#[test]
fn state_is_migrated_or_the_migration_is_refused() {
    let own_path = "backend = { type = \"local\", config.path = \"../app.tfstate\" }\n";
    let server = crate::support::http_backend::HttpBackend::start();
    let migrate = format!("{PLAN} --migrate-state");
    let top = Stack::repository(&[("live/app", DB, own_path)]);
    top.write("modules/app/main.tf", DB).tfbox(APPLY).succeeds();
    let remote = format!("{LOCAL}{}", server.table());
    top.remove("live/app/main.tf")
        .write("live/app/tfbox.toml", &remote);
    top.tfbox(&migrate).fails("gains or loses its `source`");

    top.write("live/app/tfbox.toml", format!("{LOCAL}{own_path}"))
        .tfbox(PLAN)
        .succeeds();
    top.write("live/app/main.tf", DB)
        .write("live/app/tfbox.toml", server.table());
    top.tfbox(&migrate).fails("gains or loses its `source`");

    top.write("live/app/tfbox.toml", &remote)
        .remove("live/app/.tfbox/source");
    top.tfbox(&migrate).succeeds();
    assert!(server.stored().state.contains("terraform_data"));
}

/// A review that reads `read`, and shows what it finds.
fn showing(read: &str) -> String {
    format!(
        "[[step]]\nname = \"look\"\nuse = \"builtin:check\"\n\
         config.command = [\"sh\", \"-c\", \"! grep -r forbidde[n] .\"]\n\
         allow = {{ read = [{read:?}], exec = [[\"sh\", \"-c\", \"*\"]] }}\n"
    )
}

#[test]
fn a_review_does_not_pass_on_less_than_the_cli_loads() {
    let hiding: [fn(&Stack); 5] = [
        |top| _ = top.write("modules/app/tfplan.tf", "# forbidden"),
        |top| {
            _ = top
                .write("modules/app/terraform.tfstate-bucket.tf", "# forbidden")
                .write("modules/app/terraform.tfstate.tf", "")
        },
        |top| {
            _ = top
                .write("modules/app/bad.tf", "# forbidden")
                .link("live/app/bad.tf", "nothing")
        },
        |top| {
            _ = top
                .write("modules/app/c/main.tf", "# forbidden")
                .write("live/app/c/main.tf", "")
                .write("live/app/c/terragrunt.hcl", "")
        },
        |top| {
            top.remove("modules/app")
                .write("modules/app/main.tf", "module \"c\" { source = \"./c\" }");
            top.write("live/app/tfbox.toml", showing("**/*.tf"))
                .write("live/app/main.tf", top.read("modules/app/main.tf"));
            top.write("live/app/c/main.tf", "")
                .write("live/app/c/zz_tfbox_override.tf", "# forbidden");
        },
    ];
    for hide in hiding {
        let top = with_modules(&format!("{LOCAL}{}", showing("**/*.tf")));
        top.tfbox("-C live/app plan").succeeds();
        hide(&top);
        assert_ne!(
            top.tfbox_command("-C live/app plan")
                .output()
                .unwrap()
                .status
                .code(),
            Some(0)
        );
    }
    with_modules(&format!(
        "{LOCAL}providers.terraform = {{}}\n{}",
        showing("**")
    ))
    .tfbox("-C live/app plan")
    .succeeds();
}

#[test]
fn a_copy_is_no_more_within_a_steps_reach_than_its_original() {
    let secret =
        "secrets.token = { from.file = \"../../modules/app/token\", to.env = \"TOKEN\" }\n";
    let top = with_modules(&format!("{LOCAL}{secret}{}", showing("*")));
    top.write("modules/app/token", "forbidden-value")
        .tfbox("-C live/app plan")
        .succeeds();
    assert!(
        top.dir
            .join("live/app/.tfbox/source/files/app/token")
            .is_symlink()
    );

    top.write("outside.txt", "forbidden words")
        .link("modules/app/note.txt", "../../outside.txt");
    top.write(
        "live/app/tfbox.toml",
        format!("{LOCAL}{}", showing("*.txt")),
    );
    top.tfbox("-C live/app plan")
        .exits(3)
        .says("../../outside.txt")
        .never_says("forbidden words");
}

#[test]
fn a_step_writes_no_code_through_a_link_of_the_stack_or_its_source() {
    let step = "[[step]]\nname = \"write\"\nuse = \"builtin:template\"\nconfig.files = { \"body.txt\" = \"body.tmpl\" }\nallow = { read = [\"body.tmpl\"], write = [\"body.txt\"] }\n";
    for link in ["live/app/extra.tf", "modules/app/extra.tf"] {
        let top = with_modules(&format!("{GIT}{step}"));
        top.write("live/app/body.tmpl", DB)
            .write("modules/app/body.txt", "")
            .link(link, "body.txt");
        tagged(top).tfbox(PLAN).fails("terraform_code");
    }
}

#[test]
fn a_tenants_source_cannot_read_the_clis_record_of_the_backend() {
    let top = with_modules(LOCAL).with_policy("");
    top.write(
        "modules/app/main.tf",
        "output \"a\" { value = file(\"../../../terraform.tfstate\") }",
    );
    top.fenced(&format!("--root . {PLAN}"))
        .refuses("outside the root");
}
