//! `[retry]`.

use crate::support::plans::guard;
use crate::support::web::*;
use crate::support::*;

pub const RETRY: &str = "[retry]\non = [\"connection reset\", \"503\"]\ndelay = \"1ms\"\n";

/// A resource whose provisioner fails with `text` that many times, and counts its tries in the file `name`.
fn flaky(name: &str, failures: usize, text: &str) -> String {
    let command = format!(
        "echo >>{name}; [ $(wc -l <{name}) -gt {failures} ] || {{ echo {text} | tr _ ' '; exit 1; }}"
    );
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n  provisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    )
}

#[test]
fn an_apply_is_tried_again_as_often_as_allowed_and_repeats_nothing_that_is_done() {
    let stack = Stack::new(
        &(flaky("a", 2, "connection_reset") + &flaky("b", 0, "")),
        RETRY,
    );
    stack.apply().succeeds().says("attempt 3 of 3");
    assert_eq!([stack.read("a").len(), stack.read("b").len()], [3, 1]);

    let stack = Stack::new(
        &(flaky("a", 9, "connection_reset") + &flaky("b", 0, "")),
        RETRY,
    );
    let error = stack
        .tfbox("apply --auto-approve --json")
        .exits(1)
        .last_event();
    assert_eq!(stack.read("a").len(), 3);
    assert_eq!(error["progress"]["resources"].as_array().unwrap().len(), 2);
}

#[test]
fn another_error_beside_a_transient_one_ends_the_run() {
    let stack = Stack::new(
        &(flaky("a", 1, "connection_reset") + &flaky("b", 1, "access_denied")),
        RETRY,
    );
    stack.apply().exits(1).never_says("trying again");
}

#[test]
fn a_new_plan_is_reviewed_and_may_do_nothing_beyond_the_approved_one() {
    let module = flaky("a", 1, "connection_reset");
    let stack = Stack::new(
        &module,
        &format!(
            "{RETRY}{}",
            guard("deny = [{ actions = [\"replace\"] }]", "")
        ),
    );
    stack.apply().fails("it was not tried again").says("denied");

    let always = "resource \"terraform_data\" \"always\" { triggers_replace = timestamp() }\n";
    let stack = Stack::new(&format!("{module}{always}"), RETRY);
    stack
        .apply()
        .fails("it would change again terraform_data.always");
    assert_eq!(stack.read("a").len(), 1);
}

#[test]
fn init_and_plan_are_tried_again() {
    let readings = std::sync::atomic::AtomicUsize::new(0);
    let server = WebServer::start(move |_| {
        match readings.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            0 => reply(403, "", ""),
            _ => reply(404, "", ""),
        }
    });
    let backend = format!(
        "backend = {{ type = \"http\", config = {{ address = \"{}\", retry_max = 0 }} }}\n",
        server.url
    );
    let stack = Stack::new(
        DB,
        &format!("{backend}{}", RETRY.replace("503", "invalid auth")),
    );
    stack
        .tfbox("plan")
        .succeeds()
        .says("init` failed")
        .says("attempt 2 of 3");

    let failing = "locals { a = 1 }\noutput \"a\" {\n value = 1\n precondition {\n condition = local.a == 2\n error_message = \"It gave 503.\"\n }\n}";
    Stack::new(failing, RETRY)
        .tfbox("plan")
        .exits(1)
        .says("attempt 3 of 3");
}
