//! Requests of the step that `scripted.rs` builds, with the SDK's client and the language's own.

use serde_json::json;

use crate::support::web::WebServer;
use crate::support::*;

/// More than the resources that a call may hold, if each request left two behind.
const MANY: usize = 600;

/// `stack` must have built `all/all.wasm`.
pub fn check(stack: &Stack) {
    let server = WebServer::scripted();
    let url = &server.url;
    stack.write("../url", format!("{url}/hidden"));

    for client in ["sdk", "standard"] {
        let with = |config: &str| {
            stack.configure(&format!(
                r#"
                secrets.token = {{ from.env = "TOKEN", to.http = ["{url}"] }}
                secrets.url = {{ from.file = "../url", to.http = ["{url}"] }}

                [[step]]
                name = "all"
                use = "all/all.wasm"
                config = {{ mode = "exchange", client = "{client}", {config} }}
                allow.http = ["{url}/echo", "{url}/fail", "{url}/hidden"]
                allow.secrets = ["token", "url"]
                allow.write = ["out/*"]
                allow.backend = {{ type = "local", keys = ["path"] }}
                "#
            ))
        };

        let long = with(&format!("url = '{url}/echo?a=b c', length = 300_000")).rendered("v");
        assert_eq!(
            long,
            json!([200, "Bearer (sensitive)", 300_000]),
            "{client}"
        );
        let sent = server.take().remove(0);
        assert_eq!((&*sent.method, &*sent.target), ("POST", "/echo?a=b%20c"));
        assert_eq!(sent.header("Authorization"), format!("Bearer {SECRET}"));

        assert_eq!(
            with(&format!("url = '{url}/echo', times = {MANY}")).rendered("v")[0],
            200
        );
        assert_eq!(server.take().len(), MANY);

        let caught = with(&format!(
            "url = '{url}/other', times = {MANY}, goes_on = true"
        ))
        .rendered("v");
        assert_eq!(caught, "denied");
        with(&format!("url = '{url}/other'"))
            .tfbox("render")
            .fails(&format!("may not send POST {url}/other"))
            .says(&format!("http = [\"{url}/other\"]"));
        assert!(server.take().is_empty());

        assert_eq!(with("times = 1").rendered("v")[0], 200);
        assert_eq!(server.take()[0].target, "/hidden");

        if client == "sdk" {
            with(&format!("url = '{url}/fail'"))
                .tfbox("render")
                .fails("the server answered 500: out of order");
            with("url = 'example.com'")
                .tfbox("render")
                .fails("`example.com` is no http or https URL");
            server.take();
        }
    }
}
