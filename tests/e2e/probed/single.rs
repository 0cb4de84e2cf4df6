//! One step by itself, through the library.

use serde_json::json;
use tfbox::{Control, ErrorKind, Output, Outputs, PlanFile, Runtime, StepKind};

use crate::support::embedded::embedded;
use crate::support::plans::*;
use crate::support::*;

#[test]
fn a_step_runs_with_no_cli_and_no_module() {
    let script = r#"
        vars = [{ secret = "token" }, { set = ["url", "<name>:<0>"] }, { set = ["seen", "<pin>"] }],
        backend = [{ type = "http" }, { set = ["address", "<context>"] }],
        files = [{ secret = "token" }, { write = ["a", "<0>"] }],
        outputs = [{ remove = "name" }]"#;
    let allow =
        r#"secrets = ["token"], write = ["a"], backend = { type = "http", keys = ["address"] }"#;
    let guard = "[[step]]\nname = \"keep\"\nuse = \"builtin:guard\"\nconfig.deny = [{ actions = [\"create\"] }]";
    let stack = || {
        Stack::new(
            "not = { a module",
            &format!("{TOKEN}{}{guard}", probe("p", script, allow)),
        )
        .with_env("PATH", "/nowhere")
    };
    let inner = async || {
        let (runtime, control) = (Runtime::new().unwrap(), Control::default());
        let stack = tfbox::Stack::open_trusted(".").unwrap();
        let step = runtime.load_step(&stack, "p", &control).await.unwrap();
        let given = Outputs::from([
            ("name".into(), Output::new("\"db\"".parse().unwrap(), false)),
            ("pin".into(), Output::new("7391".parse().unwrap(), true)),
        ]);
        let call = async |kind| step.call(kind, &given, &control).await.unwrap();

        let vars = call(StepKind::Vars).await;
        assert_eq!(
            (
                vars.values["url"].value(),
                &*vars.values["url"].reveal().0.to_text()
            ),
            (None, &*format!("db:{SECRET}"))
        );
        assert_eq!(vars.values["seen"].value().unwrap().to_text(), "null");
        let backend = call(StepKind::Backend).await;
        assert_eq!(
            (
                backend.backend.as_deref(),
                &*backend.values["address"].reveal().0.to_text()
            ),
            (Some("http"), "p stack default")
        );
        let files = call(StepKind::Files).await;
        assert_eq!(files.files["a"], SECRET.as_bytes());
        assert_eq!(call(StepKind::Outputs).await.removed, ["name"]);
        assert!(!format!("{vars:?} {files:?}").contains(SECRET));

        let plan = plan(&[created("terraform_data.db", json!({}))]).to_string();
        let plan = PlanFile::from_bytes("plan", plan.into_bytes(), None).unwrap();
        let guard = runtime.load_step(&stack, "keep", &control).await.unwrap();
        assert!(guard.review(&plan, &control).await.unwrap().is_denied());
        assert_eq!(
            step.review(&plan, &control).await.unwrap_err().to_string(),
            "step `p` is not a `review` step"
        );
        assert_eq!(
            runtime
                .load_step(&stack, "kep", &control)
                .await
                .err()
                .unwrap()
                .help(),
            Some("did you mean `keep`?")
        );

        let untrusted = tfbox::Stack::from_dir(".").open().unwrap_err();
        assert_eq!(untrusted.kind(), &ErrorKind::Policy);
    };
    embedded(stack, inner, |stack| {
        assert!(!stack.has("a") && !stack.has(".tfbox"))
    });
}
