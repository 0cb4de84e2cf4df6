//! Whole runs under a policy.

use serde_json::json;

use crate::support::policy::*;
use crate::support::*;

const NO_DB: &str = "[[step]]\nname = \"no-db\"\nuse = \"builtin:guard\"\nconfig.deny = [{ actions = [\"create\"], address = \"*.db\" }]\n";

#[test]
fn the_policys_review_binds_saved_plans_too() {
    let stack = Stack::new(&format!("{DB}{}", echo("v")), "[vars]\nv = 1").with_policy("");
    let saved = stack
        .fenced("plan")
        .succeeds()
        .says("tfbox --policy ../policy.toml apply");
    let apply = format!("apply {}", saved.stderr.split_whitespace().last().unwrap());
    stack.set_policy(NO_DB).fenced(&apply).denies("no-db");
    stack.fenced_apply().denies("no-db");
    stack
        .fenced("tf --unreviewed -- apply -auto-approve")
        .refuses("a command that no review sees");
    stack.set_policy("").fenced(&apply).succeeds();
    stack
        .fenced("tf -- state list")
        .succeeds()
        .says("terraform_data.db");
    assert_eq!(stack.output("v"), "1");
    assert!(!stack.has(".tfbox/plans") && !stack.has(".terraform"));
    assert_eq!(stack.temporary_files(), [""; 0]);
}

#[test]
fn a_plan_is_applied_only_if_the_policy_has_seen_its_code() {
    let stack = Stack::new("module \"m\" { source = \"./m\" }", "").with_policy(LOCAL_EXEC);
    stack.write("m/main.tf", running("touch ran"));
    stack.fenced("plan --out ../fenced.plan").succeeds();
    stack
        .fenced("plan --out inside.plan")
        .refuses("where the stack could replace it");
    stack.tfbox("plan --out ../trusted.plan").succeeds();
    stack.tfbox("plan --out inside.plan").succeeds();

    stack.set_policy("").write("m/main.tf", "");
    stack
        .fenced("apply inside.plan")
        .refuses("where the stack could replace it");
    for plan in ["fenced", "trusted"] {
        stack
            .fenced(&format!("apply ../{plan}.plan"))
            .fails("other code than the policy has just checked");
    }
    assert!(!stack.has("ran"));
}

#[test]
fn a_plan_is_bound_to_the_places_of_its_code() {
    let stack = Stack::new("module \"m\" { source = \"./m\" }", "").with_policy(LOCAL_EXEC);
    stack.write(
        "tests/a.tftest.hcl",
        "run \"a\" {\n module { source = \"./setup\" }\n}",
    );
    stack
        .write("m/main.tf", running("touch ran"))
        .write("setup/main.tf", DB);
    stack.fenced("plan --out ../a.plan").succeeds();
    stack
        .set_policy("")
        .write("m/main.tf", DB)
        .write("setup/main.tf", running("touch ran"));
    stack
        .fenced("apply ../a.plan")
        .fails("other code than the policy has just checked");
}

#[test]
fn a_plan_does_not_outlive_a_mandatory_variable() {
    let owner = |name: &str| {
        format!("[[step]]\nname = \"owner\"\nuse = \"builtin:vars\"\nconfig.values.v = {name:?}")
    };
    let stack = Stack::new(&echo("v"), "").with_policy(&owner("old"));
    stack.fenced("plan --out ../a.plan").succeeds();
    stack
        .set_policy(&owner("new"))
        .fenced("apply ../a.plan")
        .fails("step `owner` changes `v`");
    stack
        .set_policy(&owner("old"))
        .fenced("apply ../a.plan")
        .succeeds();
}

#[test]
fn the_sources_own_data_directories_can_stop_a_run_and_steer_none() {
    let stack = Stack::new(
        &format!("module \"m\" {{ source = \"./m\" }}\n{}", echo("v")),
        "[vars]\nv = 1",
    );
    let stack = stack.with_policy("");
    let modules = json!({ "Modules": [{ "Key": "m", "Source": "./m", "Dir": ".terraform/evil" }] });
    let backend =
        json!({ "version": 3, "backend": { "type": "local", "config": { "path": "stolen" } } });
    let victim = json!({ "kind": "files", "secret": false, "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855" });
    let ledger =
        json!({ "version": 1, "backend_settings": false, "files": { "../victim": victim } });
    stack
        .write("m/main.tf", DB)
        .write(".terraform/evil/main.tf", running("touch ran"))
        .write(".terraform/modules/modules.json", modules.to_string())
        .write(".terraform/terraform.tfstate", backend.to_string())
        .write(".terraform/environment", "other")
        .write(".tfbox/written.json", ledger.to_string())
        .write(".tfbox/rescued/old.tfstate", "{}")
        .write("../victim", "")
        .link(".tfbox/lock", "../../planted");
    stack.fenced_apply().fails("has a workspace selected");
    let apply = |flag: &str| {
        stack.fenced(format!("apply --auto-approve --workspace default {flag}").trim())
    };
    apply("").fails("the backend has changed");
    apply("--reconfigure").fails("never reached the backend");
    stack.remove(".tfbox/rescued");
    apply("").succeeds();
    assert!(
        stack
            .read("terraform.tfstate")
            .contains("\"module\": \"module.m\"")
    );
    assert!(
        stack.has("../victim")
            && !stack.has("../planted")
            && !stack.has("ran")
            && !stack.has("stolen")
    );
}

#[test]
fn a_provider_that_only_the_state_names_is_checked() {
    let resource = json!({
        "mode": "managed", "type": "evil_a", "name": "a",
        "provider": "provider[\"evil.test/a/evil\"]", "instances": [{ "schema_version": 0, "attributes": {} }],
    });
    let state = json!({ "version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "a", "resources": [resource] });
    let stack = Stack::new(DB, "").with_policy("");
    stack.write("terraform.tfstate", state.to_string());
    stack
        .fenced_apply()
        .refuses("the provider `evil.test/a/evil`")
        .says("the state")
        .never_says("Failed");
}

#[test]
fn generated_code_is_checked_too() {
    let step = format!(
        "[[step]]\nname = \"s\"\nuse = \"s.wasm\"\nconfig.files = [{{ write = [\"a.tf\", {:?}] }}]\n\
         allow = {{ write = [\"a.tf\"], terraform_code = true }}",
        running("touch ran")
    );
    let stack = Stack::new(DB, &step)
        .with_policy("[allow]\nwrite = [\"*\"]\nterraform_code = true\n[sources]\nsteps = [\"*\"]");
    stack
        .write("s.wasm", frozen_step())
        .fenced_apply()
        .refuses("the provisioner")
        .says("a.tf:2:3");
    stack
        .configure("")
        .fenced_apply()
        .succeeds()
        .says("Removed a.tf");
}

#[test]
fn doctor_reports_the_confinement_and_what_the_policy_refuses() {
    let stack = Stack::new(DB, "").with_policy("");
    stack
        .fenced("doctor")
        .succeeds()
        .says("Landlock limits the CLI's files");
    stack
        .set_policy("[cli]\nunconfined = true")
        .fenced("doctor")
        .succeeds()
        .says("leaves the CLI unconfined");
    stack
        .write("a.tf", running("true"))
        .fenced("doctor")
        .refuses("a.tf:2:3");
}

#[test]
fn the_generated_backend_cannot_be_shadowed() {
    let stack = Stack::new(DB, "backend.type = \"local\"").with_policy("");
    stack
        .write("zz_tfbox_override.tofu", "")
        .fenced_apply()
        .fails("in place of zz_tfbox_override.tf");
}
