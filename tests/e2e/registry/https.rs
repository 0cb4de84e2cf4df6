//! A registry's blob is an ordinary file on an https server.

use crate::support::registry::{Door, Registry, using};
use crate::support::*;

#[test]
fn a_download_needs_its_digest_and_a_trusted_certificate_and_then_no_network() {
    let registry = Registry::start(Door::Open, true);
    let stack = registry.client();
    registry.push(&stack).succeeds();
    let digest = stack.tfbox("step inspect step.wasm --json").json()["sha256"]
        .as_str()
        .unwrap()
        .to_owned();
    let address = format!(
        "use = \"https://{}/v2/team/step/blobs/sha256:{digest}?key={SECRET}\"",
        registry.host
    );
    let pinned = |digest: &str| using(&format!("{address}\nsha256 = \"{digest}\""));

    let render = |configuration: &str| {
        registry
            .client()
            .configure(configuration)
            .tfbox("render")
            .never_says(SECRET)
    };
    render(&using(&address))
        .fails("it is not pinned")
        .says(&format!("sha256 = \"{digest}\""));
    render(&pinned(&"a".repeat(64)))
        .fails(&format!("the server sent sha256:{digest}, and sha256:aaaa"));
    render(&pinned(&digest).replace("/team/", "/nobody/")).fails("answered 404");
    let stranger = Registry::start(Door::Open, true).client();
    stranger
        .configure(&pinned(&digest))
        .tfbox("render")
        .fails("cannot reach localhost")
        .never_says(SECRET);

    assert_eq!(
        stack
            .configure(&pinned(&digest.to_uppercase()))
            .rendered("v"),
        1
    );
    drop(registry);
    assert_eq!(stack.rendered("v"), 1);
}
