//! Which source of a variable wins, for every pair of sources, as the CLI itself sees it.

use crate::support::clis::NEWEST;
use crate::support::*;

/// Lowest first. Each gives its own name as the value, and the secret gives [`SECRET`].
const SOURCES: [&str; 12] = [
    "environment",
    "tfvars",
    "auto_tfvars",
    "var_files",
    "vars_table",
    "input",
    "step",
    "secret",
    "extra_flag",
    "var_file_flag",
    "var_flag",
    "policy",
];

const POLICY: &str = r#"
allow.read = ["**"]
sources.secret_env = ["TOKEN"]
cli.inherit = ["TF_VAR_*", "TF_CLI_ARGS_*"]
"#;

/// A variable for each pair of sources, with the lower and the higher.
fn pairs() -> impl Iterator<Item = (String, &'static str, &'static str)> {
    SOURCES.iter().enumerate().flat_map(|(index, &lower)| {
        let higher = SOURCES[index + 1..].iter();
        higher.map(move |&higher| (format!("{lower}__{higher}"), lower, higher))
    })
}

/// One `line` for each variable that `source` sets.
fn lines(source: &str, line: impl Fn(&str) -> String) -> String {
    let own = pairs().filter(|&(_, lower, higher)| source == lower || source == higher);
    own.map(|(name, ..)| line(&name) + "\n").collect()
}

fn assignments(source: &str) -> String {
    lines(source, |name| format!("{name} = \"{source}\""))
}

fn vars_step(source: &str) -> String {
    let values = assignments(source);
    format!("[[step]]\nname = \"{source}\"\nuse = \"builtin:vars\"\n[step.config.values]\n{values}")
}

#[test]
fn a_flag_that_the_policy_overrides_stays_overridden_in_a_saved_plan() {
    // The step's file makes the run read the module, and gather its variables, a second time.
    let step = "[[step]]\nname = \"note\"\nuse = \"builtin:template\"\n\
        config.files = { \"note.txt\" = \"note.in\" }\n\
        allow = { read = [\"note.in\"], write = [\"note.txt\"] }";
    let policy = "allow = { read = [\"**\"], write = [\"**\"] }\n\
        [[step]]\nname = \"fixed\"\nuse = \"builtin:vars\"\nconfig.values.v = \"policy\"";
    let stack = Stack::new(&echo("v"), step).with_policy(policy);
    stack.write("note.in", "text");

    stack
        .fenced("plan --var v=flag --out ../saved.plan")
        .succeeds();
    stack.fenced("apply ../saved.plan --var v=flag").succeeds();
    assert_eq!(stack.output("v"), "\"policy\"");
}

#[test]
fn of_any_two_sources_the_higher_wins() {
    let module: String = pairs()
        .map(|(name, ..)| echo(&name).replace("any", "string"))
        .collect();
    let configuration = [
        "var_files = [\"listed.tfvars\"]\n".to_owned(),
        format!("[vars]\n{}", assignments("vars_table")),
        "[inputs.source]\nstack = \"../source\"\n[inputs.source.vars]\n".to_owned(),
        lines("input", |name| format!("{name} = \"given\"")),
        lines("secret", |name| {
            format!("[secrets.{name}]\nfrom.env = \"TOKEN\"\nto.var = \"{name}\"")
        }),
        vars_step("step"),
    ];
    let flags = lines("var_flag", |name| format!("--var {name}=var_flag"));
    let extra_flags =
        lines("extra_flag", |name| format!("-var={name}=extra_flag")).replace('\n', " ");

    for cli in NEWEST {
        let mut stack = cli.stack(&module, "").with_policy(POLICY);
        stack.remove("main.tf").remove("tfbox.toml");
        stack.write("source/main.tf", "output \"given\" { value = \"input\" }");
        stack.write("source/tfbox.toml", cli.chosen(""));
        stack.fenced("-C source apply --auto-approve").succeeds();

        stack.set_policy(&format!("{POLICY}{}", vars_step("policy")));
        stack.write("app/main.tf", &module);
        stack.write("app/tfbox.toml", cli.chosen(&configuration.concat()));
        stack.write("app/terraform.tfvars", assignments("tfvars"));
        stack.write("app/a.auto.tfvars", assignments("auto_tfvars"));
        stack.write("app/listed.tfvars", assignments("var_files"));
        stack.write("app/flag.tfvars", assignments("var_file_flag"));
        for variable in lines("environment", |name| format!("TF_VAR_{name}")).lines() {
            stack = stack.with_env(variable, "environment");
        }
        stack = stack.with_env("TF_CLI_ARGS_plan", &extra_flags);
        // OpenTofu holds a saved plan against the variables that it finds when it applies.
        if cli.name == "tofu" {
            stack = stack.with_env("TF_CLI_ARGS_apply", &extra_flags);
        }
        let apply = format!("--root . -C app apply --auto-approve --var-file flag.tfvars {flags}");
        stack.fenced(&apply).succeeds();

        let state: serde_json::Value =
            serde_json::from_str(&stack.read("app/terraform.tfstate")).unwrap();
        for (name, _, higher) in pairs() {
            let expected = if higher == "secret" { SECRET } else { higher };
            assert_eq!(state["outputs"][&name]["value"], expected, "{name}");
        }
    }
}
