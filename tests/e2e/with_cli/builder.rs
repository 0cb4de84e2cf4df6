//! Runtimes with settings of their own. They take nothing from this process, so they run in it.

use std::env;
use std::path::PathBuf;

use tfbox::{
    Control, Error, ErrorKind, Flavor, PlanOptions, Policy, RunOptions, Runtime, RuntimeBuilder,
    SaveOptions,
};

use crate::support::archive::Archive;
use crate::support::embedded::apply;
use crate::support::policy::running;
use crate::support::*;

const STEP: &str = "[[step]]\nname = \"mine\"\nuse = \"step.wasm\"\n";
const ANY_STEP: &str = "sources.steps = ['*']";

/// The directory `name` beside the stack's.
fn beside(stack: &Stack, name: &str) -> PathBuf {
    stack.dir.with_file_name(name)
}

/// The CLI that the command would choose for `stack`.
fn find_cli(stack: &Stack) -> (Flavor, PathBuf) {
    let find = |(flavor, name): (Flavor, &str)| {
        let mut paths = env::split_paths(&stack.env["PATH"]).map(|dir| dir.join(name));
        Some((flavor, paths.find(|path| path.is_file())?))
    };
    [(Flavor::Terraform, "terraform"), (Flavor::Tofu, "tofu")]
        .into_iter()
        .find_map(find)
        .unwrap()
}

/// A builder with a small environment, a named CLI, and directories beside the stack's.
fn own_settings(stack: &Stack) -> RuntimeBuilder {
    let home = beside(stack, "home");
    let environment = [
        ("PATH", "/usr/bin:/bin"),
        ("HOME", home.to_str().unwrap()),
        ("CHECKPOINT_DISABLE", "1"),
        ("TOKEN", SECRET),
        ("TF_VAR_region", "north"),
    ];
    stack.write("../home/keep", "").write("../temp/keep", "");

    let (flavor, cli) = find_cli(stack);
    Runtime::builder()
        .environment(environment)
        .cache_dir(beside(stack, "cache"))
        .state_dir(beside(stack, "state"))
        .temp_dir(beside(stack, "temp"))
        .cli_path(flavor, cli)
}

fn open_under(stack: &Stack, policy: &str) -> tfbox::Stack {
    let policy = Policy::parse(policy).unwrap();
    let builder = tfbox::Stack::from_dir(&stack.dir).policy(&policy);
    builder.open().unwrap()
}

fn count_compiled(stack: &Stack) -> usize {
    beside(stack, "cache/compiled").read_dir().unwrap().count()
}

#[tokio::test]
async fn a_run_has_only_the_runtimes_environment() {
    let module = [
        echo_sensitive("token"),
        echo("region").replace("any", "string"),
        echo("size"),
        running("env > seen"),
    ];
    let stack = Stack::new(&module.concat(), &format!("{TOKEN_TO_VAR}[vars]\nsize = 3"));
    let runtime = own_settings(&stack).build().unwrap();

    let opened = tfbox::Stack::open_trusted(&stack.dir).unwrap();
    let outputs = apply(&runtime, &opened, &Control::default()).await.unwrap();
    assert_eq!(outputs["token"].reveal().0.to_text(), SECRET);
    assert_eq!(outputs["region"].value().unwrap().to_text(), "north");
    assert_eq!(outputs["size"].value().unwrap().to_text(), "3");

    let seen = stack.read("seen");
    let has = |start: &str| seen.lines().any(|line| line.starts_with(start));
    assert!(has("TF_VAR_region=north"));
    assert!(has(&format!("HOME={}", beside(&stack, "home").display())));
    assert!(!has("CARGO_MANIFEST_DIR=") && !has("TFBOX_TEST_") && !has("TOKEN="));

    // `[vars]` is a built-in step.
    assert_eq!(count_compiled(&stack), 1);
    assert!(!stack.has("../home/.cache/tfbox"));
}

#[tokio::test]
async fn plans_and_archives_go_into_the_runtimes_directories() {
    let stack = Stack::new(DB, "");
    let runtime = own_settings(&stack).build().unwrap();
    let opened = open_under(&stack, "");

    let options = RunOptions::default();
    let control = Control::default();
    let run = runtime.start(&opened, &options, &control).await.unwrap();
    let planned = run.plan(&PlanOptions::default()).await.unwrap();
    let reviewed = planned.review().await.unwrap();
    let saved = reviewed.save(&SaveOptions::default()).await.unwrap();
    assert!(saved.path.starts_with(beside(&stack, "state")));
    runtime.open_plan(&opened, &saved.id, None).unwrap();

    let archive = Archive::new().file("main.tf", DB).bytes();
    let unpacked = runtime.unpack(&archive[..]).unwrap().open().unwrap();
    assert!(unpacked.dir().starts_with(beside(&stack, "temp")));
}

#[tokio::test]
async fn a_root_that_holds_the_runtimes_directories_is_refused() {
    let stack = Stack::new(DB, "");
    let builder = own_settings(&stack).state_dir(stack.dir.join("inside"));
    let runtime = builder.build().unwrap();
    let opened = open_under(&stack, "");

    let options = RunOptions::default();
    let control = Control::default();
    let errors = [
        runtime.start(&opened, &options, &control).await.err(),
        runtime.render(&opened, &options, &control).await.err(),
        runtime.load_step(&opened, "any", &control).await.err(),
    ];
    for error in errors {
        let message = error.unwrap().to_string();
        assert!(message.contains("since all runs share"), "{message}");
    }
}

#[tokio::test]
async fn a_helper_or_a_cli_that_a_tenant_could_replace_is_refused() {
    let stack = Stack::new(DB, "");
    let (flavor, _) = find_cli(&stack);
    stack.write("bin/cli", "");
    stack.link("../cli", stack.dir.join("bin/cli").to_str().unwrap());
    let linked = beside(&stack, "cli");
    let opened = open_under(&stack, "cli.programs = true");

    for builder in [
        own_settings(&stack).helper(stack.dir.join("helper")),
        own_settings(&stack).cli_path(flavor, linked),
    ] {
        let runtime = builder.build().unwrap();
        let error = apply(&runtime, &opened, &Control::default())
            .await
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains("could replace the host's program"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_policy_may_not_open_the_directory_where_archives_were_unpacked() {
    let stack = Stack::new(DB, "");
    let unpacking = own_settings(&stack).build().unwrap();
    let archive = Archive::new().file("main.tf", DB).bytes();
    let policy = Policy::parse(&format!("cli.read = [{:?}]", beside(&stack, "temp"))).unwrap();
    let unpacked = unpacking
        .unpack(&archive[..])
        .unwrap()
        .policy(&policy)
        .open()
        .unwrap();

    stack.write("../other-temp/keep", "");
    let running = own_settings(&stack)
        .temp_dir(beside(&stack, "other-temp"))
        .build()
        .unwrap();
    let error = apply(&running, &unpacked, &Control::default())
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("since all runs share"),
        "{error}"
    );
}

#[tokio::test]
async fn a_runtime_that_names_a_cli_looks_for_no_other() {
    let stack = Stack::new(DB, "");
    let (flavor, cli) = find_cli(&stack);
    stack.configure(match flavor {
        Flavor::Tofu => "cli = \"terraform\"",
        _ => "cli = \"tofu\"",
    });
    let builder = Runtime::builder().environment(&stack.env);
    let runtime = builder.cli_path(flavor, cli).build().unwrap();

    let opened = tfbox::Stack::open_trusted(&stack.dir).unwrap();
    let error = apply(&runtime, &opened, &Control::default())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Cli);
    assert!(error.to_string().contains("`cli_path`"), "{error}");
}

fn with_component() -> Stack {
    let stack = Stack::new(DB, STEP);
    stack.write("step.wasm", frozen_step());
    stack
}

async fn load(runtime: &Runtime, stack: &tfbox::Stack) -> Result<(), Error> {
    let control = Control::default();
    runtime.load_step(stack, "mine", &control).await.map(drop)
}

#[tokio::test]
async fn with_no_helper_a_tenants_component_is_refused_though_it_is_cached() {
    let stack = with_component();
    let tenants = open_under(&stack, ANY_STEP);
    let builder = own_settings(&stack);

    let helped = builder.clone().helper(env!("CARGO_BIN_EXE_tfbox"));
    load(&helped.build().unwrap(), &tenants).await.unwrap();
    assert_eq!(count_compiled(&stack), 1);

    // A trusted stack brings the same component into this runtime's memory too.
    let runtime = builder.build().unwrap();
    let trusted = tfbox::Stack::open_trusted(&stack.dir).unwrap();
    load(&runtime, &trusted).await.unwrap();

    let error = load(&runtime, &tenants).await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Step { .. }), "{error}");
    assert_eq!(
        error.help().unwrap(),
        "call `tfbox::helper_main()` at the start of `main`, \
         or name a program that does with `Runtime::builder().helper(PATH)`"
    );
}

#[tokio::test]
async fn with_no_helper_a_tenant_has_the_built_in_steps() {
    let stack = Stack::new(&echo("size"), "[vars]\nsize = 3");
    let runtime = own_settings(&stack).build().unwrap();

    let opened = open_under(&stack, "");
    let options = RunOptions::default();
    let control = Control::default();
    let rendered = runtime.render(&opened, &options, &control).await.unwrap();
    let size = rendered.variables["size"].value.as_ref().unwrap();
    assert_eq!(size.to_text(), "3");
}

#[tokio::test]
async fn a_program_that_is_no_helper_fails_and_nothing_is_cached() {
    let stack = with_component();
    let tenants = open_under(&stack, ANY_STEP);
    for (helper, problem) in [
        ("/bin/true", "/bin/true did not answer as a helper"),
        ("/bin/echo", "/bin/echo did not answer as a helper"),
        (
            "/nowhere/helper",
            "the helper /nowhere/helper did not start",
        ),
    ] {
        let runtime = own_settings(&stack).helper(helper).build().unwrap();
        let error = load(&runtime, &tenants).await.unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
        assert_eq!(count_compiled(&stack), 0);
    }
}

#[test]
fn a_helper_refuses_another_version() {
    Stack::new("", "")
        .tfbox("--tfbox-helper compile 0.0.0 1000000")
        .exits(64)
        .says("the program that started it has 0.0.0");
}
