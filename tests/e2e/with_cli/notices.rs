//! `notify` steps hear once of each run's end, on every front.

use rustix::process::Signal;
use tfbox::{Control, Operation, PlanOptions, RunOptions, Runtime};

use crate::support::background::*;
use crate::support::embedded::*;
use crate::support::plans::guard;
use crate::support::policy::running;
use crate::support::web::*;
use crate::support::*;

#[test]
fn each_command_tells_its_outcome_once() {
    let chat = WebServer::scripted();
    let stack = Stack::new(DB, &chat.webhook(""));
    for (line, expected) in [
        ("render", None),
        ("plan --out ../saved", Some("plan planned")),
        ("show ../saved", None),
        ("review ../saved", None),
        ("apply ../saved --auto-approve", Some("apply applied")),
        ("output", None),
        ("tf -- state list", None),
        ("plan", Some("plan unchanged")),
        ("apply --auto-approve", Some("apply unchanged")),
        ("drift", Some("drift unchanged")),
        ("plan --destroy", Some("plan planned")),
        ("destroy --auto-approve", Some("destroy destroyed")),
        ("drift", Some("drift drifted")),
    ] {
        let ran = stack.tfbox(line);
        let expected = Vec::from_iter(expected.map(|it| format!("stack {it}")));
        assert_eq!(chat.take_notices(), expected, "{line}: {}", ran.text());
    }
}

#[test]
fn a_failure_at_any_stage_is_told_once() {
    let chat = WebServer::scripted();
    let no_step = "[[step]]\nname = \"gone\"\nuse = \"./gone.wasm\"\n";
    for (module, configuration, error) in [
        (DB, no_step, "gone.wasm"),
        (
            DB,
            "[secrets.s]\nfrom = { env = \"UNSET\" }\nto = { env = \"S\" }\n",
            "UNSET",
        ),
        (DB, "var_files = [\"none.tfvars\"]\n", "none.tfvars"),
        ("module \"m\" { source = \"./none\" }", "", "init"),
        ("output \"a\" { value = local.none }", "", "plan"),
        (&running("exit 7"), "", "apply"),
    ] {
        Stack::new(module, &format!("{configuration}{}", chat.webhook("")))
            .apply()
            .exits(1);
        let [notice] = &chat.take()[..] else {
            panic!("not one notice for {error}")
        };
        let notice = notice.json();
        assert_eq!(
            [&notice["operation"], &notice["outcome"]],
            ["apply", "failed"]
        );
        assert!(
            notice["error"].as_str().unwrap().contains(error),
            "{notice}"
        );
    }
}

#[test]
fn a_notice_has_the_findings_and_the_masked_plan_and_values_only_by_grant() {
    let chat = WebServer::scripted();
    let module = "variable \"token\" {}\nresource \"terraform_data\" \"db\" { triggers_replace = [\"plain-value\", var.token] }";
    let denying = guard(
        r#"deny = [{ actions = ["create"], message = "not today" }]"#,
        "",
    );
    for (allow, has_values) in [("", false), ("plan_values = true", true)] {
        Stack::new(
            module,
            &format!("{TOKEN_TO_VAR}{denying}{}", chat.webhook(allow)),
        )
        .apply()
        .exits(3);
        let [request] = &chat.take()[..] else {
            panic!("not one notice")
        };
        let notice = request.json();
        assert_eq!(notice["outcome"], "denied");
        assert_eq!(notice["findings"][0]["severity"], "deny");
        assert_eq!(
            notice["summary"]["changes"][0]["address"],
            "terraform_data.db"
        );
        let markdown = notice["markdown"].as_str().unwrap();
        assert!(
            markdown.contains("terraform_data.db") && markdown.contains("not today"),
            "{markdown}"
        );
        assert_eq!(
            [markdown, &request.body].map(|text| text.contains("plain-value")),
            [has_values; 2]
        );
        assert!(!request.body.contains(SECRET));
    }
}

#[test]
fn a_failing_notify_step_changes_no_result_and_stops_no_other() {
    let chat = WebServer::scripted();
    let failing = chat
        .webhook("")
        .replace("/hook", "/fail")
        .replace("\"tell\"", "\"first\"");
    Stack::new(DB, &format!("{failing}{}", chat.webhook("")))
        .apply()
        .succeeds()
        .says("warning")
        .says("answered 500: out of order");
    assert_eq!(chat.take_notices(), ["stack apply applied"; 2]);
}

#[test]
fn a_stopped_run_is_told_as_failed() {
    let chat = WebServer::scripted();
    let stack = Stack::new(SLOW, &chat.webhook(""));
    let held = HeldApply::start(&stack);
    held.signal(Signal::TERM);
    held.wait();
    assert_eq!(chat.take_notices(), ["stack apply failed"]);
}

#[test]
fn each_of_many_stacks_tells_and_one_that_is_only_read_does_not() {
    let chat = WebServer::scripted();
    let hook = chat.webhook("");
    let top = Stack::repository(&[
        ("a", DB, &hook),
        ("b", DB, &format!("inputs.a.stack = \"../a\"\n{hook}")),
    ]);
    top.tfbox("apply --all --auto-approve").succeeds();
    let notices: Vec<_> = chat.take().iter().map(Received::json).collect();
    assert_eq!(
        Vec::from_iter(notices.iter().map(|it| &it["headline"])),
        ["a: applied: 1 created", "b: applied: 1 created"]
    );
    assert!(notices[0]["run_id"].is_string() && notices[0]["run_id"] == notices[1]["run_id"]);

    top.tfbox("-C b plan").succeeds();
    assert_eq!(chat.take_notices(), ["b plan unchanged"]);
    top.tfbox("output --all").succeeds();
    assert_eq!(chat.take_notices(), [""; 0]);
    top.tfbox("destroy --all --auto-approve").succeeds();
    assert_eq!(
        chat.take_notices(),
        ["b destroy destroyed", "a destroy destroyed"]
    );
}

#[test]
fn the_context_comes_from_git_or_the_caller_and_never_from_a_tenant() {
    let chat = WebServer::scripted();
    let stack = Stack::new(DB, &chat.webhook("")).with_env("USER", "sam");
    stack.commit().git("checkout -q -b feature/x").succeeds();
    let commit = stack.git("rev-parse HEAD").stdout;
    let context = |ran: Ran| {
        ran.succeeds();
        let notice = chat.take()[0].json();
        ["commit", "branch", "actor"].map(|key| notice[key].as_str().unwrap_or("-").to_owned())
    };
    assert_eq!(
        context(stack.tfbox("plan")),
        [commit.trim(), "feature/x", "sam"]
    );

    let stack = stack.with_policy(&format!("allow.http = [{:?}]", chat.url));
    assert_eq!(context(stack.fenced("plan")), ["-"; 3]);
    let stack = stack
        .with_env("TFBOX_BRANCH", "main")
        .with_env("GITHUB_ACTOR", "kim");
    assert_eq!(context(stack.fenced("plan")), ["-", "main", "kim"]);
}

#[test]
fn the_library_tells_of_a_run_that_is_finished_applied_or_dropped() {
    let inner = async || {
        let chat = WebServer::scripted();
        std::fs::write("tfbox.toml", chat.webhook("")).unwrap();
        let (runtime, stack) = (
            Runtime::new().unwrap(),
            tfbox::Stack::open_trusted(".").unwrap(),
        );
        let start = async |operation| {
            let mut options = RunOptions::default();
            options.context.operation = operation;
            runtime
                .start(&stack, &options, &Control::default())
                .await
                .unwrap()
        };
        let reviewed = async || {
            let planned = start(None).await.plan(&PlanOptions::default()).await;
            planned.unwrap().review().await.unwrap()
        };

        reviewed().await.finish(None).await;
        assert_eq!(chat.take_notices(), ["stack plan planned"]);
        drop(reviewed().await);
        runtime.idle().await;
        assert_eq!(chat.take_notices(), ["stack plan planned"]);
        drop(start(Some(Operation::Apply)).await);
        runtime.idle().await;
        assert_eq!(chat.take_notices(), ["stack apply failed"]);
        reviewed().await.apply().await.unwrap();
        start(None).await.outputs().await.unwrap();
        runtime.idle().await;
        assert_eq!(chat.take_notices(), ["stack apply applied"]);
    };
    embedded(
        || Stack::new(DB, ""),
        inner,
        |stack| assert_eq!(stack.resources(), ["terraform_data.db"]),
    );
}

#[test]
fn a_notice_of_a_failed_start_runs_no_secrets_command_again() {
    let chat = WebServer::scripted();
    let secret = format!(
        "[secrets.lease]\nfrom.command = [\"sh\", \"-c\", \"echo >>calls; echo Xk29-lease\"]\nto.http = [{:?}]\n",
        chat.url
    );
    let step = chat.webhook("secrets = [\"lease\"]") + "config.bearer = \"lease\"";
    let stack = Stack::new("module \"m\" { source = \"./none\" }", &(secret + &step));
    stack.tfbox("plan").fails("init");
    assert_eq!(chat.take()[0].header("authorization"), "Bearer Xk29-lease");
    assert_eq!(stack.read("calls"), "\n");
}

#[test]
fn a_stack_is_read_without_the_secret_that_only_its_notices_need() {
    use crate::support::repository::{LINK, after};
    let top = Stack::repository(&[
        ("net", LINK, "vars.from = \"a\""),
        ("app", LINK, &after("net")),
    ]);
    top.tfbox("-C net apply --auto-approve").succeeds();
    top.write(
        "net/tfbox.toml",
        r#"
        vars.from = "a"
        secrets.chat = { from.env = "NOT_SET", to.http = ["http://127.0.0.1:9"] }

        [[step]]
        name = "tell"
        use = "builtin:webhook"
        config = { url = "http://127.0.0.1:9/", bearer = "chat" }
        allow = { http = ["http://127.0.0.1:9"], secrets = ["chat"] }
    "#,
    );
    top.tfbox("-C app plan").succeeds();
    top.tfbox("-C net output").succeeds();
    let ran = top
        .tfbox("-C net plan")
        .fails("NOT_SET")
        .says("has not fetched it")
        .never_says("to allow it");
    assert_eq!(ran.text().matches("NOT_SET").count(), 1, "{}", ran.text());
}
