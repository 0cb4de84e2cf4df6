//! Where a secret lands on the disk, only its owner finds it.

use rustix::process::Signal;

use crate::support::background::{HeldApply, SLOW};
use crate::support::http_backend::HttpBackend;
use crate::support::policy::{LOCAL_EXEC, running};
use crate::support::*;

const EXPORTED: &str = "sensitive = [\"token\"]";

/// What `git add -A` would commit of the files that hold the secret.
fn staged_secrets(stack: &Stack) -> String {
    stack.git("add --all");
    Ran::of(
        stack
            .command("git")
            .args(["grep", "--cached", "-l", SECRET]),
    )
    .stdout
}

#[test]
fn state_is_private_from_its_first_byte_and_providers_files_are_as_ever() {
    let stack = Stack::new(
        &running("stat -c %a terraform.tfstate >seen; umask >>seen"),
        "",
    );
    let mut command = stack.command("sh");
    command.args([
        "-c",
        "umask 022; exec \"$0\" apply --auto-approve",
        env!("CARGO_BIN_EXE_tfbox"),
    ]);
    Ran::of(&mut command).succeeds();
    assert_eq!(stack.read("seen"), "600\n0022\n");
    assert!(!stack.has("terraform.tfstate.backup"));

    stack
        .write("db.tf", DB)
        .plain("apply -auto-approve")
        .succeeds();
    stack
        .tfbox("tf --unreviewed -- state rm terraform_data.db")
        .succeeds();
    let names = stack
        .dir
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let modes: Vec<_> = names
        .filter(|name| name.starts_with("terraform.tfstate"))
        .map(|name| stack.mode(&name))
        .collect();
    assert_eq!(modes, [0o600; 3]);
}

#[test]
fn the_clis_copy_of_a_backends_secret_is_private_and_out_of_git() {
    let server = HttpBackend::start();
    let stack = Stack::new(
        DB,
        &format!(
            "{TOKEN}{}secrets = {{ password = \"token\" }}",
            server.table()
        ),
    );
    stack.git("init");
    stack.tfbox("plan").succeeds();
    assert!(stack.read(".terraform/terraform.tfstate").contains(SECRET));
    assert_eq!(stack.mode(".terraform/terraform.tfstate"), 0o600);
    assert_eq!(staged_secrets(&stack), "");
}

#[test]
fn no_file_with_a_secret_is_added_to_git() {
    let configuration = format!("{TOKEN_TO_VAR}{}", export("json", "out/a b.json", EXPORTED));
    let policy =
        "allow = { write = [\"out/*\"], sensitive = [\"*\"] }\nsources.secret_env = [\"TOKEN\"]";
    for place in ["", "--policy ../policy.toml"] {
        let stack = Stack::new(&echo_sensitive("token"), &configuration).with_policy(policy);
        stack.git("init");
        if place.is_empty() {
            stack.tfbox("plan --out change.plan").succeeds();
        }
        stack
            .tfbox(&format!("{place} apply --auto-approve"))
            .succeeds()
            .says("git now ignores out/a b.json");
        assert!(
            stack.read("out/a b.json").contains(SECRET)
                && stack.read("terraform.tfstate").contains(SECRET)
        );
        assert_eq!(staged_secrets(&stack), "");
        stack
            .tfbox(&format!("{place} output"))
            .succeeds()
            .never_says("git now ignores");
    }
}

#[test]
fn a_tracked_file_gets_no_secret_and_a_plain_state_can_be_committed() {
    let stack = Stack::new(DB, "");
    stack.write("out.json", "{}").git("init");
    stack.apply().succeeds();
    stack.git("add --all");
    stack.git("commit -m first");
    stack.git("ls-files").says("terraform.tfstate");

    stack
        .write("token.tf", echo_sensitive("token"))
        .configure(&format!(
            "{TOKEN_TO_VAR}{}",
            export("json", "out.json", EXPORTED)
        ));
    stack
        .apply()
        .exits(4)
        .says("out.json was not written")
        .says("git rm --cached");
    assert_eq!(stack.read("out.json"), "{}");
}

#[test]
fn the_next_run_removes_what_a_killed_one_left() {
    let stack = Stack::new(SLOW, "").with_policy(LOCAL_EXEC);
    let run =
        HeldApply::of(stack.tfbox_command("--policy ../policy.toml apply --auto-approve --json"));
    stack.fenced("render").succeeds();
    assert_eq!(
        stack.temporary_files().len(),
        1,
        "a live run keeps its directory"
    );
    run.signal(Signal::KILL);
    run.wait();

    let left = stack.dir.join("../tmp").join(&stack.temporary_files()[0]);
    let claim = std::fs::File::open(left).unwrap();
    claim.lock().and_then(|()| claim.unlock()).unwrap();
    stack.fenced("render").succeeds();
    assert_eq!(stack.temporary_files(), [""; 0]);
}

#[test]
fn a_wildcard_never_yields_a_file_that_holds_a_secret() {
    let bundling = |allowed: &str| {
        format!(
            "{TOKEN}[[step]]\nname = \"bundle\"\nuse = \"builtin:template\"\nconfig = {{ files = {{ \"out/all\" = \".env\" }} }}\n\
             allow = {{ read = [\"{allowed}\"], write = [\"out/*\"] }}\n"
        )
    };
    let stack = Stack::new(DB, &bundling("**"));
    stack.write(".env", format!("TOKEN={SECRET}"));
    for command in ["plan", "render"] {
        stack
            .tfbox(command)
            .fails("may not read `.env` by a wildcard")
            .says("`read = [\".env\"]`")
            .never_says(SECRET);
    }
    assert!(!stack.has("out"));
    stack.configure(&bundling(".env")).tfbox("plan").succeeds();
}

#[test]
fn a_secret_that_the_clis_quote_cuts_is_masked() {
    let module = running("echo token $KEY; yes installing | head -c 8181; exit 1");
    let stack = Stack::new(&module, &format!("{TOKEN}to = {{ env = \"KEY\" }}"));
    for line in [
        "apply --auto-approve",
        "apply --auto-approve --json",
        "tf --unreviewed -- apply -auto-approve",
    ] {
        stack.tfbox(line).fails("Output:").never_says("5521-fake");
    }
}

#[test]
fn megabytes_of_keys_are_an_ordinary_stack() {
    use sha2::{Digest, Sha256};
    let line = |key: usize, line: usize| {
        String::from_iter(
            Sha256::digest(format!("{key} {line}"))
                .iter()
                .map(|byte| format!("{byte:02x}")),
        )
    };
    let keys: Vec<_> = (0..400)
        .map(|key| Vec::from_iter((0..50).map(|number| line(key, number))).join("\n"))
        .collect();
    let module = "output \"url\" { value = \"plain\" }\noutput \"keys\" {\n  value = jsondecode(file(\"keys.json\"))\n  sensitive = true\n}\n\
                  output \"copy\" { value = jsondecode(file(\"keys.json\"))[399] }";
    let stack = Stack::new(module, "");
    stack.write("keys.json", serde_json::to_string(&keys).unwrap());
    stack
        .apply()
        .succeeds()
        .says("url  = \"plain\"")
        .never_says(&line(399, 7));
}

#[test]
fn a_state_is_out_of_git_before_the_cli_can_write_a_secret_to_it() {
    let module = format!(
        "variable \"token\" {{}}\nresource \"terraform_data\" \"kept\" {{ input = var.token }}\n{SLOW}"
    );
    let stack = Stack::new(&module, TOKEN_TO_VAR);
    stack.git("init");
    let run = HeldApply::start(&stack);
    stack.git("check-ignore terraform.tfstate");
    run.signal(Signal::TERM);
    run.wait();
    assert_eq!(staged_secrets(&stack), "");
}

#[test]
fn a_preview_learns_a_commands_secret_before_a_wildcard_can_read_it() {
    let stack = Stack::new(
        DB,
        "[secrets.token]\nfrom.command = [\"printenv\", \"TOKEN\"]\n\
         [[step]]\nname = \"bundle\"\nuse = \"builtin:template\"\nconfig.files = { all = \".env\" }\n\
         allow = { read = [\".*\"], write = [\"all\"] }\n",
    );
    stack
        .write(".env", format!("TOKEN={SECRET}"))
        .tfbox("render")
        .fails("by a wildcard")
        .never_says(SECRET);
}
