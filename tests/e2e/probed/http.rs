//! Requests: what the grant allows, where secrets go, and what a reply may hold.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::web::*;
use crate::support::*;

/// A stack whose probe does `actions` and sets `v` to what the last yields. `URL` stands for the
/// server's origin, and `to` is the inside of the secret's `to`.
pub fn asking(server: &WebServer, actions: &[&str], allow: &str, to: &str) -> Stack {
    let script = format!(
        "vars = [{}, {{ set = [\"v\", \"<{}>\"] }}]",
        actions.join(", "),
        actions.len() - 1
    );
    let configuration = format!("{TOKEN}to = {{ {to} }}\n{}", probe("p", &script, allow));
    Stack::new(&echo("v"), &configuration.replace("URL", &server.url))
}

pub const GET_TOKEN: &str = r#"{ secret = "token" }"#;
pub const WITH_BEARER: &str = r#"{ send = ["GET URL/a", { authorization = "Bearer <0>" }, ""] }"#;
pub const ALLOW_TOKEN: &str = r#"http = ["URL"], secrets = ["token"]"#;
pub const TO_SERVER: &str = r#"http = ["URL"]"#;

#[test]
fn a_request_needs_a_grant_of_its_url_and_method() {
    let server = WebServer::scripted();
    let post = r#"{ send = ["POST URL/items/7?x=é 1", { x-a = "b" }, "text"] }"#;
    for allow in [
        "",
        r#"http = ["URL/items"]"#,
        r#"http = [{ url = "URL", methods = ["get"] }]"#,
    ] {
        asking(&server, &[post], allow, "")
            .tfbox("render")
            .fails(&format!("may not send POST {}/items/7", server.url))
            .says(&format!("`http = [\"{}/items/7\"]`", server.url));
    }
    let overriding = r#"{ send = ["GET URL", { x-http-method-override = "DELETE" }, ""] }"#;
    asking(
        &server,
        &[overriding],
        r#"http = [{ url = "URL", methods = ["GET"] }]"#,
        "",
    )
    .tfbox("render")
    .fails("may not send");
    assert!(server.take().is_empty());

    let yielded = asking(&server, &[post], r#"http = ["URL/items/*"]"#, "").rendered("v");
    assert!(
        yielded
            .as_str()
            .unwrap()
            .ends_with("/items/7?x=%C3%A9%201  text"),
        "{yielded}"
    );
    assert_eq!(server.take()[0].header("x-a"), "b");
}

#[test]
fn a_redirect_is_judged_again_and_takes_no_secret_along() {
    let (server, other) = (WebServer::scripted(), WebServer::scripted());
    let away = format!(
        r#"{{ send = ["GET URL/to?{}/b", {{ x-key = "<0>", x-a = "b" }}, ""] }}"#,
        other.url
    );
    asking(&server, &[GET_TOKEN, &away], ALLOW_TOKEN, TO_SERVER)
        .tfbox("render")
        .fails(&format!(
            "may not send GET {}/b, on a redirect from",
            other.url
        ));
    assert!(other.take().is_empty());

    let both = format!(r#"http = ["URL", "{}"], secrets = ["token"]"#, other.url);
    asking(&server, &[GET_TOKEN, &away], &both, TO_SERVER)
        .tfbox("render")
        .succeeds();
    let followed = &other.take()[0];
    assert_eq!(
        [followed.header("x-key"), followed.header("x-a")],
        ["", "b"]
    );

    let circle = WebServer::start(|_| reply(302, "Location: /again\r\n", ""));
    asking(&circle, &[r#"{ get = "URL" }"#], TO_SERVER, "")
        .tfbox("render")
        .fails("redirects too often");
}

#[test]
fn a_secret_reaches_its_origin_and_its_echo_does_not_reach_the_step() {
    let server = WebServer::scripted();
    // What the step reverses, no later masking could find.
    let stack = asking(
        &server,
        &[GET_TOKEN, WITH_BEARER, r#"{ reverse = "<1>" }"#],
        ALLOW_TOKEN,
        TO_SERVER,
    );
    let seen: String = stack
        .rendered("v")
        .as_str()
        .unwrap()
        .chars()
        .rev()
        .collect();
    assert_eq!(
        server.take()[0].header("authorization"),
        format!("Bearer {SECRET}")
    );
    assert_eq!(seen.matches("Bearer (sensitive)").count(), 2, "{seen}");
    assert!(!seen.contains(SECRET));
}

#[test]
fn an_encoded_or_compressed_echo_is_masked_too() {
    let server = WebServer::start(|request| {
        let given = request.header("authorization");
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        write!(gzip, "{given} {} end", STANDARD.encode(given)).unwrap();
        reply(200, "Content-Encoding: gzip\r\n", gzip.finish().unwrap())
    });
    let stack = asking(
        &server,
        &[GET_TOKEN, WITH_BEARER, r#"{ reverse = "<1>" }"#],
        ALLOW_TOKEN,
        TO_SERVER,
    );
    let seen: String = stack
        .rendered("v")
        .as_str()
        .unwrap()
        .chars()
        .rev()
        .collect();
    assert_eq!(seen.matches("(sensitive)").count(), 2, "{seen}");
    assert!(seen.ends_with("end"), "{seen}");
}

#[test]
fn a_secret_goes_only_where_its_to_says() {
    let server = WebServer::scripted();
    let in_url = r#"{ get = "URL/a?key=<0>" }"#;
    let in_body = r#"{ send = ["POST URL/a", {}, "{\"key\": \"<0>\"}"] }"#;
    let line = format!(
        "add `http = [\"{}\"]` to the `to` of `[secrets.token]`",
        server.url
    );
    for (action, to, remedy) in [
        (WITH_BEARER, "", &*line),
        (WITH_BEARER, r#"http = ["https://chat.example.com"]"#, &line),
        (in_url, r#"http = ["URL"], body = true"#, "add `url = true`"),
        (
            in_body,
            r#"http = ["URL"], url = true"#,
            "add `body = true`",
        ),
    ] {
        asking(&server, &[GET_TOKEN, action], ALLOW_TOKEN, to)
            .tfbox("render")
            .fails("may not send the secret `token`")
            .says(remedy);
    }
    assert!(server.take().is_empty());

    let awkward = "a\"b&c=d/e f-5521";
    asking(
        &server,
        &[GET_TOKEN, in_url, in_body],
        ALLOW_TOKEN,
        r#"http = ["URL"], url = true, body = true"#,
    )
    .with_env("TOKEN", awkward)
    .tfbox("render")
    .succeeds()
    .never_says("5521");
    let sent = server.take();
    assert_eq!(sent[0].target, "/a?key=a%22b%26c%3Dd%2Fe%20f-5521");
    assert_eq!(sent[1].json()["key"], awkward);

    asking(
        &server,
        &[GET_TOKEN],
        "",
        r#"http = ["http://chat.example.com"]"#,
    )
    .tfbox("render")
    .fails("must use https");
}

#[test]
fn a_whole_url_can_be_a_secret() {
    let server = WebServer::scripted();
    let url = format!("{}/services/T01/Xk29aaaabbbb", server.url);
    let actions = [GET_TOKEN, r#"{ get = "<0>" }"#, r#"{ upper = "<1>" }"#];
    let stack = asking(&server, &actions, ALLOW_TOKEN, TO_SERVER).with_env("TOKEN", &url);
    stack
        .tfbox("render --json --verbose")
        .succeeds()
        .says("(SENSITIVE)")
        .never_says("XK29")
        .never_says("Xk29");
    assert_eq!(server.take()[0].target, "/services/T01/Xk29aaaabbbb");

    asking(&server, &actions, r#"secrets = ["token"]"#, TO_SERVER)
        .with_env("TOKEN", &url)
        .tfbox("render")
        .fails("may not send GET")
        .never_says("Xk29");
}

#[test]
fn requests_have_limits() {
    let server = WebServer::scripted();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let to_silent = format!(r#"{{ get = "http://{}" }}"#, silent.local_addr().unwrap());
    for (action, limit, reason) in [
        (
            r#"{ get = "URL/endless" }"#,
            r#"output = "1MiB""#,
            "`output` limit",
        ),
        (
            r#"{ times = [4, { try = { get = "URL" } }] }"#,
            "requests = 3",
            "`requests` limit",
        ),
        (&to_silent, r#"time = "300ms""#, "`time` limit"),
    ] {
        let stack = asking(&server, &[action], r#"http = ["http://127.0.0.1:*"]"#, "");
        stack
            .configure(&format!("{}limits.{limit}", stack.read("tfbox.toml")))
            .tfbox("render")
            .fails(reason);
    }
    assert_eq!(server.take().len(), 1 + 3);
}

#[test]
fn a_request_goes_through_the_hosts_proxy() {
    let proxy = WebServer::scripted();
    asking(
        &proxy,
        &[r#"{ get = "http://api.test/a" }"#],
        r#"http = ["http://api.test"]"#,
        "",
    )
    .with_env("http_proxy", &proxy.url)
    .tfbox("render")
    .succeeds();
    assert_eq!(proxy.take()[0].target, "http://api.test/a");
}

#[test]
fn a_policy_is_the_ceiling() {
    let server = WebServer::scripted();
    let stack = asking(
        &server,
        &[r#"{ get = "URL/a" }"#],
        r#"http = ["URL/a"]"#,
        "",
    );
    let configuration = stack
        .read("tfbox.toml")
        .replace(&*guest("probe").to_string_lossy(), "p.wasm");
    stack
        .configure(&configuration)
        .write("p.wasm", std::fs::read(guest("probe")).unwrap());
    let base = "[sources]\nsteps = [\"p.wasm\"]\nsecret_env = [\"TOKEN\"]\n";
    let stack = stack.with_policy(base);

    // A wildcard is for the internet, even where a stack spells out an address.
    stack
        .set_policy(&format!("{base}[allow]\nhttp = [\"http://*:*\"]"))
        .fenced("render")
        .refuses(&server.url);
    let remedy = stack
        .set_policy(base)
        .fenced("render")
        .refuses(&server.url)
        .remedy();
    assert!(server.take().is_empty());
    stack
        .set_policy(&format!("{base}{remedy}"))
        .fenced("render")
        .succeeds();
    assert_eq!(server.take().len(), 1);

    let wide = configuration.replace(
        &format!("http = [\"{}/a\"]", server.url),
        "http = [\"http://*:*\"]",
    );
    let wide = wide.replace("127.0.0.1", "localhost");
    stack
        .configure(&wide)
        .set_policy(&format!("{base}[allow]\nhttp = [\"http://*:*\"]"));
    stack.fenced("render").fails("whose address is not public");
    assert!(server.take().is_empty());
    stack.set_policy(&format!(
        "{base}[allow]\nhttp = [{{ url = \"http://*:*\", private = true }}]"
    ));
    stack.fenced("render").succeeds();
}

#[test]
fn a_case_answers_requests_and_expects_them() {
    let case = r#"
        kind = "notify"
        config.notify = [{ send = ["POST https://chat.test/hook", {}, "<outcome>"] }, { log = "<0>" }]
        allow.http = ["https://chat.test"]
        input.notice.outcome = "denied"
        call = [{ send = "POST https://chat.test/hook", status = 201, headers = ["x-id: 7"], body = "ok" }]

        [expected]
        log = ['info: 201 [("x-id", "7")] ok']
        requests = [{ send = "POST https://chat.test/hook", body = "denied" }]
    "#;
    let stack = Stack::new("", "");
    let line = format!("step test case.toml --use {}", guest("probe").display());
    stack.write("case.toml", case).tfbox(&line).succeeds();
    stack
        .write("case.toml", case.replacen("denied", "failed", 1))
        .tfbox(&line)
        .fails("failed");
    stack
        .write(
            "case.toml",
            case.replacen("https://chat.test\"", "https://b.test\"", 1),
        )
        .tfbox(&line)
        .fails("may not send");
}

#[test]
fn a_step_cannot_make_an_echo_unrecognisable() {
    let server = WebServer::scripted();
    let to = r#"http = ["URL"], url = true"#;
    for escape in ["%", "%4", "%25%"] {
        let action = format!(r#"{{ get = "URL/a?{escape}<0>" }}"#);
        asking(&server, &[GET_TOKEN, &action], ALLOW_TOKEN, to)
            .tfbox("render")
            .fails("right after `%`");
    }
    assert!(server.take().is_empty());

    let encoding =
        WebServer::start(|request| reply(200, "", STANDARD.encode(request.header("x-key"))));
    let send = r#"{ send = ["GET URL", { x-key = "<1>" }, ""] }"#;
    let actions = [GET_TOKEN, r#"{ encode = ["<0>", "base64"] }"#, send];
    let seen = asking(&encoding, &actions, ALLOW_TOKEN, to).rendered("v");
    assert!(seen.as_str().unwrap().contains("(sensitive)"), "{seen}");
}

#[test]
fn a_step_cannot_climb_out_of_a_secret_url() {
    let server = WebServer::scripted();
    asking(
        &server,
        &[GET_TOKEN, r#"{ get = "<0>/%2e%2e/admin" }"#],
        ALLOW_TOKEN,
        TO_SERVER,
    )
    .with_env("TOKEN", format!("{}/hook/Xk29aaaabbbb", server.url))
    .tfbox("render")
    .fails("would leave the path");
}
