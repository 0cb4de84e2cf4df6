//! What a stack's configuration may ask for.

use serde_json::json;

use super::configuration::documented_in;
use crate::support::*;

fn step(rest: &str) -> String {
    format!("[[step]]\nname = \"s\"\nuse = \"builtin:vars\"\n{rest}\n")
}

#[test]
fn an_empty_policy_permits_inline_variables_and_steps_with_no_grants() {
    let stack = Stack::new(
        &echo("v"),
        &format!("[vars]\nv = 1\n[backend]\ntype = \"local\"\n{}", step("")),
    );
    stack
        .with_policy("")
        .fenced("render")
        .succeeds()
        .says("v = 1");
}

#[test]
fn each_refusal_names_the_line_that_allows_it() {
    let secret = |from: &str| format!("[secrets.s]\nfrom = {{ {from} }}");
    for (configuration, what) in [
        (
            "var_files = [\"v.json\"]".to_owned(),
            "`var_files` the grant `read = [\"v.json\"]`",
        ),
        (
            step("allow.read = [\"data/*.json\"]"),
            "step `s` the grant `read = [\"data/*.json\"]`",
        ),
        (step("allow.write = [\"**\"]"), "`write = [\"**\"]`"),
        (
            step("allow.exec = [[\"date\", \"**\"]]"),
            "`exec = [[\"date\", \"**\"]]`",
        ),
        (
            step("allow.exec_unconfined = [[\"git\", \"*\"]]"),
            "`exec_unconfined = ",
        ),
        (
            step("allow.sensitive = [\"db_*\"]"),
            "`sensitive = [\"db_*\"]`",
        ),
        (
            step("allow.terraform_code = true"),
            "`terraform_code = true`",
        ),
        (step("allow.plan_values = true"), "`plan_values = true`"),
        (
            step("allow.backend = { type = \"s3\" }"),
            "the `s3` backend",
        ),
        (step("limits.time = \"1m\""), "a `time` limit above 30s"),
        (
            step("limits.memory = \"1GiB\""),
            "a `memory` limit above 512.0 MiB",
        ),
        (step("limits.files = 1001"), "a `files` limit above 1000"),
        (
            "[[step]]\nname = \"s\"\nuse = \"./s.wasm\"".to_owned(),
            "step `s` to come from s.wasm",
        ),
        (
            "[backend]\ntype = \"http\"\nconfig.address = \"a\"".to_owned(),
            "`address` in the `http` backend",
        ),
        (
            secret("env = \"TOKEN\""),
            "the secret `s` from the environment variable TOKEN",
        ),
        (
            secret("file = \"v.json\""),
            "the secret `s` from the file v.json",
        ),
        (
            secret("command = [\"touch\", \"ran\"]"),
            "the secret `s` from the command `touch`",
        ),
        (secret("store = \"db\""), "the secret `s` from the key `db`"),
    ] {
        let stack = Stack::new(DB, &configuration).with_policy("");
        let refused = stack
            .write("v.json", "{}")
            .write("s.wasm", frozen_step())
            .fenced("render")
            .refuses(what);
        stack
            .set_policy(&refused.remedy())
            .fenced("render")
            .succeeds();
    }
}

#[test]
fn a_ceiling_covers_only_narrower_grants() {
    let policy = "[allow]\nread = [\"data/**\"]\nexec_unconfined = [[\"git\", \"show\", \"*\"]]\nsensitive = [\"db_*\"]";
    let render = |allow: &str| {
        Stack::new(DB, &step(&format!("allow = {{ {allow} }}")))
            .with_policy(policy)
            .fenced("render")
    };
    render(r#"read = ["data/a/*.json"], exec = [["git", "show", "HEAD"]], sensitive = ["db_url"]"#)
        .succeeds();
    for allow in [
        r#"read = ["**"]"#,
        r#"read = ["data/../main.tf"]"#,
        r#"write = ["data/a"]"#,
        r#"exec_unconfined = [["git", "show", "**"]]"#,
        r#"exec_unconfined = [["git", "show", "--output=x"]]"#,
        r#"sensitive = ["*"]"#,
    ] {
        render(allow).refuses("the grant");
    }
}

#[test]
fn no_policy_lets_a_path_leave_the_root() {
    let policy = "[allow]\nread = [\"/**\"]\n[sources]\nsteps = [\"/**\"]\nsecret_files = [\"/**\"]\n\
                  secret_commands = [[\"cat\", \"**\"]]";
    for path in ["../other/v.json", "deep/link.json"] {
        for configuration in [
            format!("var_files = [{path:?}]"),
            step(&format!("allow.read = [{path:?}]")),
            format!("[[step]]\nname = \"s\"\nuse = {path:?}"),
            format!("[secrets.s]\nfrom.file = {path:?}"),
            format!("[secrets.s]\nfrom.command = [\"cat\", {path:?}]"),
            format!("[secrets.s]\nfrom.command = [\"cat\", \"--from={path}\"]"),
        ] {
            let stack = Stack::new(&echo("v"), &configuration).with_policy(policy);
            stack
                .write("../other/v.json", json!({ "v": SECRET }).to_string())
                .write("deep/keep", "");
            let ran = stack
                .link("deep/link.json", "../../other/v.json")
                .fenced("render");
            ran.refuses("outside the root").never_says(SECRET);
        }
    }
}

#[test]
fn dots_after_a_link_lead_nowhere_else() {
    let run = |configuration: &str| {
        let policy = "[sources]\nsteps = [\"**\"]\nsecret_commands = [[\"cat\", \"*\"]]";
        let stack = Stack::new(DB, configuration).with_policy(policy);
        stack
            .write("../other/a/keep", "")
            .write("../other/s.wasm", frozen_step());
        stack
            .write("deep/keep", "")
            .link("deep/link", "../../other/a")
            .fenced("render")
    };
    run("[secrets.s]\nfrom.command = [\"cat\", \"deep/link/../s.wasm\"]")
        .refuses("outside the root");
    run("[[step]]\nname = \"s\"\nuse = \"deep/link/../s.wasm\"").fails("No such file");
}

#[test]
fn steps_and_secrets_are_counted() {
    let secrets = (0..101)
        .map(|it| format!("secrets.s{it}.from.env = \"A\"\n"))
        .collect();
    for configuration in [secrets, format!("var_files = {:?}", ["a"; 101])] {
        Stack::new(DB, &configuration)
            .with_policy("")
            .fenced("render")
            .refuses("more than 100");
    }
}

#[test]
fn the_policies_in_the_docs_and_examples_are_accepted() {
    for page in ["docs/policy.md", "docs/network.md"] {
        let examples = documented_in(&checkout().join(page), "toml");
        assert!(!examples.is_empty());
        for example in examples {
            tfbox::Policy::parse(&example).unwrap();
        }
    }
    for file in ["examples/platform/policy.toml", "deploy/policy.toml"] {
        tfbox::Policy::open(checkout().join(file)).unwrap();
    }
}

#[test]
fn a_link_that_leaves_the_source_or_loops_is_refused_by_name() {
    for name in [
        "terraform.tfvars",
        "other.tf",
        "tfbox.toml",
        ".terraform.lock.hcl",
    ] {
        let stack = Stack::new(&echo("v"), "").with_policy("");
        std::fs::remove_file(stack.dir.join("tfbox.toml")).unwrap();
        stack
            .write("../theirs", format!("v = {SECRET:?}"))
            .link(name, "../theirs");
        stack
            .fenced("render")
            .refuses(&format!("{name}, which is a link that leads outside"))
            .never_says(SECRET);
    }
    let stack = Stack::new(DB, "").with_policy("");
    stack
        .link("a.tf", "a.tf")
        .fenced("render")
        .refuses("a.tf, which is a link in a loop");
    let stack = Stack::new(DB, "").with_policy("");
    stack
        .link("a.tf", &"b/../".repeat(200))
        .fenced("render")
        .refuses("a.tf, which is too long");
    let stack = Stack::new(DB, "").with_policy("");
    stack.write("deep/keep", "").link("deep/out", "../..");
    stack
        .fenced("render --record deep/out/recordings")
        .refuses("outside the root");
    stack
        .fenced("render --var-file deep/out/policy.toml")
        .refuses("outside the root");
}

#[test]
fn a_secret_reaches_the_clis_environment_only_under_a_listed_name() {
    let sent_to = |name: &str, listed: &str| {
        let policy = format!("[sources]\nsecret_env = [\"TOK*\"]\n[cli]\nstack_env = [{listed:?}]");
        Stack::new(DB, &format!("{TOKEN}to.env = {name:?}"))
            .with_policy(&policy)
            .fenced("render")
    };
    sent_to("API_KEY", "API_*").succeeds();
    sent_to("TF_VAR_a", "TF_VAR_a").succeeds();
    sent_to("OTHER", "API_*")
        .refuses("to set OTHER")
        .says("stack_env = [\"OTHER\"]");
    for name in ["TF_CLI_ARGS", "LD_PRELOAD", "PATH", "https_proxy"] {
        sent_to(name, "*").refuses(name);
    }
}

#[test]
fn the_policys_steps_run_last_and_cannot_be_displaced() {
    let policy =
        "[[step]]\nname = \"owner\"\nuse = \"builtin:vars\"\nconfig.values.v = \"operator\"";
    let stack = Stack::new(&echo("v"), &step("config.values.v = \"tenant\"")).with_policy(policy);
    stack
        .fenced("render --var v=flag")
        .succeeds()
        .says("v = \"operator\"");
    stack
        .configure(&step("").replace("\"s\"", "\"owner\""))
        .fenced("render")
        .refuses("a step called `owner`");
}

#[test]
fn the_policys_own_paths_are_not_the_tenants() {
    let mandatory = |read: &str| {
        format!(
            "[[step]]\nname = \"m\"\nuse = \"m.wasm\"\nconfig.vars = [{{ set = [\"v\", 1] }}]\nallow.read = [{read:?}]"
        )
    };
    let stack = Stack::new(&echo("v"), "").with_policy(&mandatory("./owner.txt"));
    stack
        .write("m.wasm", "the tenant's")
        .write("../m.wasm", frozen_step());
    stack.fenced("render").succeeds().says("v = 1");
    stack
        .set_policy(&mandatory("rules/*.rego"))
        .fenced("render")
        .fails("which is in the tenant's stack");
    stack
        .set_policy("")
        .write("policy.toml", "[allow]\nplan_values = true")
        .configure(&step("allow.plan_values = true"));
    let mut from_above = stack.tfbox_command("-C stack --policy policy.toml render");
    Ran::of(from_above.current_dir(stack.dir.join(".."))).refuses("plan_values");
}

#[test]
fn a_limit_that_a_step_leaves_out_is_lowered_to_the_ceiling() {
    let stack = Stack::new(&echo("v"), "[vars]\nv = \"a value that is too long\"");
    stack
        .with_policy("[limits]\noutput = \"10B\"")
        .fenced("render")
        .fails("`output` limit of 10 B");
}

#[test]
fn a_root_that_holds_what_runs_share_is_refused() {
    let stack = Stack::new(DB, "").with_policy("");
    stack
        .fenced("--root .. render")
        .refuses("since all runs share");
    stack
        .write("../elsewhere/keep", "")
        .fenced("--root ../elsewhere render")
        .fails("is outside the root");
    stack
        .write("own.toml", policy::LOCAL_EXEC)
        .tfbox("--policy own.toml render")
        .refuses("could rewrite the policy");
    stack.tfbox("--root . render").fails("only for `--policy`");
    stack
        .fenced("step inspect builtin:vars")
        .fails("no policy bounds them");
}

#[test]
fn a_mistake_in_a_policy_is_named_with_its_place() {
    for (policy, message) in [
        (
            "[source]",
            "../policy.toml:1:2: unknown key `source`\nhelp: did you mean `sources`?",
        ),
        ("[sources]\nproviders = [\"random\"]", "needs a namespace"),
        ("[allow]\nbackend = { type = \"s3\" }", "[backends.TYPE]"),
        (
            "[backends.s3]\nbucket = [\"a\"]",
            "a pattern or a plain value",
        ),
        ("[cli]\nread = [\"/data/**\"]", "is a path, not a glob"),
    ] {
        Stack::new(DB, "")
            .with_policy(policy)
            .fenced("render")
            .fails(message);
    }
    let stack =
        Stack::new(DB, "cli = \"terraform\"").with_policy("\u{feff}[cli]\r\nname = \"tofu\"\r\n");
    stack.fenced("render").refuses("the CLI `terraform`");
    stack
        .tfbox("--policy missing.toml render")
        .fails("cannot read missing.toml");

    let in_code = tfbox::Policy::from_value(&json!({ "limits": { "tim": "1s" } })).unwrap_err();
    assert_eq!(in_code.to_string(), "the policy: unknown key `limits.tim`");
    assert!(tfbox::Policy::from_value(&json!({ "cli": null })).is_err());
}

#[test]
fn compiling_a_tenants_component_is_bounded() {
    let configuration = "[[step]]\nname = \"s\"\nuse = \"s.wasm\"";
    let stack = Stack::new(DB, configuration)
        .with_policy("")
        .with_own_cache();
    stack.write("s.wasm", frozen_step());
    let limited = |limit: &str| {
        stack
            .set_policy(&format!(
                "[sources]\nsteps = [\"*.wasm\"]\n[limits]\n{limit}"
            ))
            .fenced("render")
    };
    limited("compile_time = \"1ms\"").fails("compiling it took longer than 1ms");
    limited("compile_memory = \"4MiB\"").fails("compiling it took more than 4.0 MiB of memory");
    limited("").succeeds();
}

#[test]
fn a_tenants_errored_state_is_not_taken_for_a_rescued_one() {
    let stack = Stack::new(DB, "").with_policy("");
    stack
        .write("errored.tfstate", "{}")
        .fenced_apply()
        .fails("the source's errored.tfstate");
    assert!(stack.has("errored.tfstate") && !stack.has("../kept"));
}
