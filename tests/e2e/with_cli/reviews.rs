use crate::support::plans::*;
use crate::support::*;

fn denying(actions: &str) -> String {
    guard(
        &format!("deny = [{{ actions = [{actions}], address = \"*.db\" }}]"),
        "",
    )
}

#[test]
fn no_command_applies_what_a_review_denies() {
    let stack = Stack::new(DB, "");
    stack.apply().succeeds();
    let state = stack.read("terraform.tfstate");
    stack.tfbox("plan --destroy --out earlier").succeeds();
    stack.plain("plan -destroy -out=bare").succeeds();
    stack.configure(&denying("\"delete\""));
    for line in [
        "plan --destroy",
        "plan --destroy --out denied",
        "plan --destroy --format markdown",
        "destroy --auto-approve",
        "destroy --auto-approve --json --no-refresh --target terraform_data.db",
        "apply --auto-approve --replace terraform_data.db",
        "apply earlier",
        "apply earlier --auto-approve",
        "review earlier",
        "review bare",
    ] {
        stack.tfbox(line).denies("terraform_data.db");
    }
    for line in [
        "apply bare",
        "tf -- destroy -auto-approve",
        "tf -- apply bare",
        "tf -- state rm terraform_data.db",
        "tf -- plan -destroy -out=denied",
    ] {
        stack.tfbox(line).exits(1);
    }
    stack
        .write("main.tf", "locals {}")
        .apply()
        .denies("the plan was denied by `rules`");
    stack.tfbox("drift").exits(2);
    assert_eq!(stack.read("terraform.tfstate"), state);
    assert!(!stack.has("denied") && !stack.has(".tfbox/plans"));
}

#[test]
fn a_later_step_does_not_lift_a_denial() {
    let lenient = guard("warn = [{}]", "").replace("\"rules\"", "\"lenient\"");
    let stack = Stack::new(DB, &(denying("\"create\"") + &lenient));
    let events = stack.tfbox("apply --auto-approve --json").exits(3).events();
    let [.., review, error] = &events[..] else {
        panic!()
    };
    assert_eq!(review["steps"], serde_json::json!(["rules", "lenient"]));
    assert_eq!(
        [
            &review["findings"][0]["severity"],
            &review["findings"][1]["severity"],
            &error["kind"]
        ],
        ["deny", "warn", "denied"]
    );
    assert!(stack.resources().is_empty());
    stack
        .configure(&lenient)
        .apply()
        .succeeds()
        .says("warn [lenient] terraform_data.db")
        .says("Review: passed, 1 warning.");
}

#[test]
fn the_clis_own_plans_are_shown_in_binary_and_as_json() {
    let stack = Stack::new(DB, "");
    stack.plain("plan -out=bare").succeeds();
    stack.write("plan.json", stack.plain("show -json bare").stdout);
    let [binary, json] = ["bare", "plan.json"].map(|file| {
        stack
            .tfbox(&format!("show {file} --json"))
            .succeeds()
            .json()
    });
    assert_eq!(binary, json);
    assert_eq!(binary["changes"][0]["address"], "terraform_data.db");
    stack.apply().succeeds();
    stack.write("state.json", stack.plain("show -json").stdout);
    for file in ["terraform.tfstate", "state.json"] {
        stack
            .tfbox(&format!("review {file}"))
            .fails("is a state, not a plan");
    }
    stack
        .write(
            "cut",
            &std::fs::read(stack.dir.join("bare")).unwrap()[..500],
        )
        .tfbox("show cut")
        .fails("cut is truncated");
}

#[test]
fn a_stacks_own_pattern_that_names_nothing_is_pointed_out() {
    let live = r#""terraform_data.db", "module.m", "module.m.terraform_data.db", "terraform_data.none", "*.absent""#;
    let rules = |patterns: &str| {
        guard(
            &format!("deny = [{{ actions = [\"delete\"], address = [{patterns}] }}]"),
            "",
        )
    };
    let module = format!(
        "{DB}module \"m\" {{ source = \"./m\" }}\nresource \"terraform_data\" \"none\" {{ count = 0 }}"
    );
    let stack = Stack::new(&module, &rules(live));
    stack.write("m/main.tf", DB);
    for command in ["plan", "doctor"] {
        stack
            .configure(&rules(live))
            .tfbox(command)
            .succeeds()
            .never_says("names nothing");
        for dead in [
            "terraform_data.bd",
            "module.n",
            "module.m.terraform_data.bd",
        ] {
            stack
                .configure(&rules(&format!("\"{dead}\"")))
                .tfbox(command)
                .says(&format!(
                    "`{dead}` in `deny[0].address`, which names nothing"
                ));
        }
        stack
            .write("../base.toml", rules("\"terraform_data.bd\""))
            .configure("extends = \"../base.toml\"");
        stack.tfbox(command).succeeds().never_says("names nothing");
    }
}

#[test]
fn a_check_sees_the_code_that_a_step_generates() {
    let steps = r#"
        [[step]]
        name = "generate"
        use = "builtin:template"
        config.files = { "more.tf" = "more.tmpl" }
        allow = { read = ["more.tmpl"], write = ["more.tf"], terraform_code = true }

        [[step]]
        name = "lint"
        use = "builtin:check"
        config.command = ["sh", "-c", "! grep -H TODO *.tf"]
        allow = { read = ["*.tf"], exec = [["sh", "-c", "*"]] }
    "#;
    Stack::new(DB, steps)
        .write("more.tmpl", "# TODO\n")
        .tfbox("plan")
        .denies("more.tf:# TODO");
}
