//! Providers under a policy.

use crate::support::clis::*;
use crate::support::policy::*;
use crate::support::relay::{PET, PET_PACKAGE};
use crate::support::*;

const RANDOM: &str = "[sources]\nproviders = [\"hashicorp/random\"]\n";

#[test]
fn every_cli_runs_confined_with_the_providers_that_it_was_allowed() {
    for cli in ALL {
        let module = format!(
            "module \"m\" {{ source = \"./m\" }}\n{}",
            echo_sensitive("token")
        );
        let policy = format!("{RANDOM}secret_env = [\"TOKEN\"]");
        let stack = cli.stack(&module, TOKEN_TO_VAR).with_policy(&policy);
        stack
            .write("m/main.tf", PET)
            .fenced("plan --out ../p")
            .succeeds();
        stack.fenced("apply ../p").succeeds().says("1 created");

        // Now only the state names the provider.
        std::fs::remove_file(stack.dir.join(".terraform.lock.hcl")).unwrap();
        stack
            .write("m/main.tf", "")
            .set_policy("[sources]\nsecret_env = [\"TOKEN\"]");
        assert_eq!(stack.fenced_apply().refuses("the state").remedy(), RANDOM);
        stack
            .set_policy(&policy)
            .fenced_apply()
            .succeeds()
            .says("1 deleted")
            .never_says("Error");
        assert_eq!(stack.temporary_files(), [""; 0]);
    }
}

#[test]
fn the_cache_is_filled_once_and_no_tenant_can_change_it() {
    for cli in NEWEST {
        let attempt = "d=$(readlink -f \"$TF_DATA_DIR\"/providers/*/hashicorp/random/*/linux_*64) && ls \"$d\" && \
                       ! touch \"$d/a\" && ! rm \"$d\"/* && ! mv \"$d\" \"$d.old\"";
        let stack = cli
            .stack(&format!("{PET}{}", running(attempt)), "")
            .with_own_cache();
        let stack = stack.with_policy(&format!("{RANDOM}{LOCAL_EXEC}"));
        stack
            .write("terraform.d/plugins/keep", "")
            .fenced_apply()
            .succeeds()
            .says("terraform-provider-random");
        stack.write(
            "../cli.tfrc",
            "provider_installation {\n filesystem_mirror { path = \"/nowhere\" }\n}",
        );
        stack.fenced("plan").succeeds();
        std::fs::remove_file(stack.dir.join(".terraform.lock.hcl")).unwrap();
        stack.fenced("plan").succeeds();
        stack.fenced("plan --upgrade").fails("hashicorp/random");
    }
}

#[test]
fn the_cache_keeps_to_its_size_but_for_what_a_run_is_using() {
    let stack = Stack::new(PET, "")
        .with_own_cache()
        .with_env("TFBOX_PROVIDER_CACHE_SIZE", "1MiB");
    let stack = stack.with_policy("sources.providers = [\"hashicorp/*\"]");
    let cached = || {
        let found =
            Ran::of(
                stack
                    .command("find")
                    .args(["../cache", "-name", "terraform-provider-*"]),
            );
        ["random", "time", "null"].map(|name| found.stdout.contains(&format!("provider-{name}")))
    };
    stack
        .write("time.tf", "resource \"time_static\" \"a\" {}\n")
        .fenced("plan")
        .succeeds();
    assert_eq!(cached(), [true, true, false]);
    stack
        .remove("time.tf")
        .write("main.tf", "resource \"null_resource\" \"a\" {}\n")
        .fenced("plan")
        .succeeds();
    assert_eq!(cached(), [false, false, true]);
    stack
        .with_env("TFBOX_PROVIDER_CACHE_SIZE", "much")
        .fenced("plan")
        .fails("must be a size");
}

#[test]
fn the_stacks_lock_file_and_constraints_still_hold() {
    let wanting = |version: &str| {
        format!(
            "terraform {{\n required_providers {{\n random = {{ version = {version:?} }}\n }}\n}}\n{PET}"
        )
    };
    let stack = NEWEST[0].stack(&wanting("< 1.0"), "").with_policy(RANDOM);
    stack.fenced("plan").fails("no available releases match");
    stack
        .write("a_override.tf", wanting("~> 3.7").replace(PET, ""))
        .fenced("plan")
        .succeeds();
    let locked = stack.read(".terraform.lock.hcl");
    let hash = locked
        .split("h1:")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    stack.write(
        ".terraform.lock.hcl",
        locked.replace(hash, &"A".repeat(hash.len())),
    );
    stack.fenced("plan").fails("checksums");
    stack
        .write(".terraform.lock.hcl", locked.replace("3.7.2", "../../a"))
        .fenced("plan")
        .fails("needs a provider's address");
}

#[test]
fn a_providers_package_cannot_widen_the_confinement() {
    let module = format!("{PET}variable \"path\" {{}}\noutput \"o\" {{ value = file(var.path) }}");
    let stack = Stack::new(&module, "").with_own_mirror();
    let stack = stack.with_policy(&format!("{RANDOM}[terraform]\ncomputed_paths = true"));
    let other = stack.dir.with_file_name("other");
    let program = stack.provider_in(PET_PACKAGE);
    for (name, target) in [("NOTES", "../../other"), ("MORE", "../../other/state")] {
        let loader = stack.dir.join("ld-x").join(target);
        std::fs::write(program.with_file_name(name), loader.to_str().unwrap()).unwrap();
    }
    stack.write("ld-x/keep", "").write("../other/state", SECRET);
    let line = format!("apply --auto-approve --var path={}/state", other.display());
    stack
        .fenced(&line)
        .fails("permission denied")
        .never_says(SECRET);
}

#[test]
fn opentofu_keeps_the_version_that_terraform_has_locked() {
    let [terraform, tofu] = NEWEST;
    let stack = terraform.stack(PET, "").with_own_cache();
    stack.plain("init").succeeds();
    let version = PET_PACKAGE.rsplit('/').next().unwrap();

    // This mirror has the same package under a later version too.
    let real = tool("mirror/registry.opentofu.org/hashicorp/random").join(version);
    let mirror = stack.dir.with_file_name("mirror");
    let releases = mirror.join("registry.opentofu.org/hashicorp/random");
    let platform = real.read_dir().unwrap().next().unwrap().unwrap();
    let program = platform.path().read_dir().unwrap().next().unwrap().unwrap();
    for version in [version, "9.0.0"] {
        let dir = releases.join(version).join(platform.file_name());
        std::fs::create_dir_all(&dir).unwrap();
        std::fs::copy(program.path(), dir.join("terraform-provider-random")).unwrap();
    }
    stack.write(
        "../cli.tfrc",
        format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}"),
    );
    let stack = stack.with_policy(RANDOM);
    stack.configure(&tofu.chosen("")).fenced("plan").succeeds();
    let locked = stack.read(".terraform.lock.hcl");
    assert!(
        locked.contains("opentofu.org") && locked.contains(version),
        "{locked}"
    );
}
