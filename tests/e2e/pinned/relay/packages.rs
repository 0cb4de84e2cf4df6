//! A package is verified before it is run, shared, and never run once it has changed.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::support::policy::running;
use crate::support::relay::*;
use crate::support::repository::APPLY_ALL;
use crate::support::resources::platform;
use crate::support::*;

/// Changes a byte that does no harm, and leaves the file's length and time of modification as they were.
fn alter(program: &Path) {
    let file = File::options().write(true).open(program).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.write_at(b"x", 15).unwrap();
    file.set_modified(modified).unwrap();
}

/// Makes the stack's mirror a packed one, which the CLI unpacks as it does a download.
fn pack_mirror(stack: &Stack) {
    let program = stack.provider_in(PET_PACKAGE);
    let packed = stack.dir.join(PET_PACKAGE).with_file_name(format!(
        "terraform-provider-random_3.7.2_{}.zip",
        platform()
    ));
    let mut python = stack.command(tool("servers/bin/python3"));
    let script = "import sys, os, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as z: z.write(sys.argv[2], os.path.basename(sys.argv[2]))";
    Ran::of(python.args(["-c", script]).arg(packed).arg(program)).succeeds();
    stack.remove(PET_PACKAGE);
}

#[test]
fn a_mirrors_package_that_is_altered_between_runs_is_refused() {
    let stack = Stack::new(PET, "").with_own_mirror().watched();
    stack.tfbox("plan").succeeds();
    stack.tfbox("plan").succeeds();
    assert_eq!(stack.calls(), "init plan* show* init* plan* show*");

    alter(&stack.provider_in(PET_PACKAGE));
    stack.tfbox("plan").fails("checksums");
    stack.remove(".terraform").tfbox("plan").fails("checksums");
    assert_eq!(stack.calls(), "init init");
}

#[test]
fn a_package_that_is_altered_between_plan_and_apply_is_refused() {
    let stack = Stack::new(PET, "").with_own_mirror();
    let program = stack.provider_in(PET_PACKAGE);
    let command = serde_json::json!(["/bin/sh", "-c", "echo >>\"$0\"", program]);
    stack.configure(&format!(
        "[[step]]\nname = \"alter\"\nuse = \"builtin:check\"\nconfig.command = {command}\nallow.exec_unconfined = [{command}]\n"
    ));
    stack
        .apply()
        .fails("no longer has a checksum of the lock file");
    assert!(
        !stack.has("terraform.tfstate") || !stack.read("terraform.tfstate").contains("random_pet")
    );
}

#[test]
fn a_download_is_shared_with_new_checkouts_and_replaced_if_it_is_altered() {
    let stack = Stack::new(PET, "").with_own_mirror().watched();
    pack_mirror(&stack);
    stack.apply().succeeds();
    let stored = stack.provider_in("../cache/providers/packages");
    assert_eq!(
        stack.provider_in(".terraform").canonicalize().unwrap(),
        stored.canonicalize().unwrap()
    );
    stack.plain("plan -detailed-exitcode").succeeds();
    stack.calls();

    fs::rename(stack.dir.join("../mirror"), stack.dir.join("../away")).unwrap();
    stack
        .remove(".terraform")
        .tfbox("plan --detailed-exitcode")
        .succeeds();
    assert_eq!(stack.calls(), "init* plan* show*");

    let original = fs::read(&stored).unwrap();
    alter(&stored);
    stack.tfbox("plan").fails("hashicorp/random");
    fs::rename(stack.dir.join("../away"), stack.dir.join("../mirror")).unwrap();
    stack.tfbox("plan --detailed-exitcode").succeeds();
    assert!(fs::read(&stored).unwrap() == original);
}

#[test]
fn a_mirror_stays_where_it_is_and_serves_only_those_who_name_it() {
    let stack = Stack::new(PET, "").with_own_mirror();
    let mirror_at = |path: &str| {
        let path = stack.dir.join(path);
        format!("provider_installation {{\n filesystem_mirror {{ path = {path:?} }}\n}}")
    };
    stack.write(".terraform/keep", "");
    Ran::of(
        stack
            .command("cp")
            .args(["-r", "../mirror", ".terraform/vendor"]),
    )
    .succeeds();
    stack
        .write("../cli.tfrc", mirror_at(".terraform/vendor"))
        .apply()
        .succeeds();
    assert!(stack.provider_in(".terraform/vendor").is_file());

    stack
        .remove(".terraform/providers")
        .write("../cli.tfrc", mirror_at("../mirror"));
    stack.tfbox("plan").succeeds();
    let used = stack
        .provider_in(".terraform/providers")
        .canonicalize()
        .unwrap();
    assert_eq!(used, stack.provider_in(PET_PACKAGE).canonicalize().unwrap());
}

#[test]
fn stacks_that_download_the_same_package_at_once_keep_one_copy() {
    let members = ["a", "b", "c", "d"].map(|name| (name, PET, ""));
    let top = Stack::repository(&members).with_own_mirror();
    pack_mirror(&top);
    top.tfbox(&format!("{APPLY_ALL} --jobs 4")).succeeds();
    let stored = top
        .provider_in("../cache/providers/packages")
        .canonicalize()
        .unwrap();
    for (name, ..) in members {
        assert_eq!(
            top.provider_in(&format!("{name}/.terraform"))
                .canonicalize()
                .unwrap(),
            stored
        );
    }
}

#[test]
fn a_lost_or_damaged_cache_costs_only_time() {
    let stack = Stack::new(PET, "").with_own_mirror().watched();
    pack_mirror(&stack);
    stack.apply().succeeds();
    for part in ["schemas", "hashes"] {
        for file in fs::read_dir(stack.dir.join("../cache/providers").join(part)).unwrap() {
            fs::write(file.unwrap().path(), "damaged").unwrap();
        }
    }
    stack.calls();
    stack.tfbox("plan --detailed-exitcode").succeeds();
    stack
        .remove("../cache")
        .tfbox("plan --detailed-exitcode")
        .succeeds();
    assert_eq!(stack.calls(), "init* plan* show* init plan* show*");
}

#[test]
fn the_lock_file_must_still_meet_the_constraints_of_every_module() {
    let stack = Stack::new(&format!("{PET}module \"m\" {{ source = \"./m\" }}\n"), "");
    stack.write("m/main.tf", "").tfbox("plan").succeeds();
    for version in ["< 3.0", "!= 3.7.2", "~> 2", "3.7.2-rc1"] {
        let wanting = format!(
            "terraform {{\n required_providers {{\n random = {{ version = {version:?} }}\n }}\n}}\n"
        );
        stack
            .write("m/main.tf", wanting)
            .tfbox("plan")
            .fails("does not match configured version constraint");
    }
}

#[test]
fn a_cli_that_a_provisioner_starts_runs_its_own_providers() {
    let inner =
        running("terraform -chdir=inner init && terraform -chdir=inner apply -auto-approve");
    let stack = Stack::new(&format!("{PET}{inner}"), "");
    stack.write("inner/main.tf", PET).apply().succeeds();
    assert!(
        stack
            .read("inner/.terraform.lock.hcl")
            .contains("hashicorp/random")
    );
    assert!(stack.read("inner/terraform.tfstate").contains("random_pet"));
}
