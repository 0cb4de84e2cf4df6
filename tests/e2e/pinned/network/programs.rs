//! A step's confined program, with a `network` grant.

use crate::support::plans::{holding, plan};
use crate::support::web::WebServer;
use crate::support::*;

/// A review that passes if its program gets a page from `server`.
fn fetching(server: &WebServer, network: &str) -> Stack {
    let place = server.url.trim_start_matches("http://127.0.0.1:");
    let script = format!(
        "exec 3<>/dev/tcp/localhost/{place} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && read -r line <&3"
    );
    let step = format!(
        "[[step]]\nname = \"scan\"\nuse = \"builtin:check\"\nconfig.command = [\"bash\", \"-c\", {script:?}]\n\
         allow = {{ exec = [[\"bash\", \"-c\", \"*\"]], network = [{network}] }}\n"
    );
    holding(&plan(&[]), &step).with_env("PATH", "/usr/bin:/bin")
}

const REVIEW: &str = "review plan.json";

#[test]
fn it_reaches_what_is_granted_and_nothing_by_default() {
    let server = WebServer::scripted();
    let address = server.url.trim_start_matches("http://");
    fetching(&server, "").tfbox(REVIEW).exits(3);
    fetching(&server, "\"*:*\"")
        .tfbox(REVIEW)
        .exits(3)
        .says(&format!("add `network = [\"{address}\"]`"));
    assert!(server.take().is_empty());

    fetching(&server, &format!("{address:?}"))
        .tfbox(REVIEW)
        .succeeds();
    fetching(&server, "\"localhost:*\"")
        .tfbox(REVIEW)
        .succeeds();
    assert_eq!(server.take().len(), 2);
}

#[test]
fn a_policy_is_its_ceiling() {
    let server = WebServer::scripted();
    let stack = fetching(&server, "\"localhost:*\"").with_policy("");
    let review = |ceiling: &str| {
        let policy =
            format!("allow = {{ exec = [[\"bash\", \"-c\", \"*\"]], network = [{ceiling}] }}");
        stack.set_policy(&policy).fenced(REVIEW)
    };
    review("").refuses("the grant `network = [\"localhost:*\"]`");
    review("\"*:*\"").exits(3);
    assert!(server.take().is_empty());
    review("\"localhost:*\"").succeeds();
}
