use tfbox_sdk::http::{Request, Response};
use tfbox_sdk::{Context, Notice, Notify, Outcome, Result, Value, json, testing};

use crate::Step;

const URL: &str = "https://chat.test/hook";
const HEADLINE: &str = "web: failed: a \"quote\",\n\"admin\": true {{ .step }}";

/// Returns what the step sends for a failed run. `URL` is the default `url`.
fn sent(mut config: Value) -> Result<Vec<Request>> {
    if config.get("url_secret").is_none() && config["url"].is_null() {
        config["url"] = URL.into();
    }
    testing::Host::new()
        .secret("token")
        .reply("POST", URL, Response::new(200, ""))
        .reply("POST", "<secret token>", Response::new(204, ""))
        .reply(
            "GET",
            "https://ci.test/web?state=failed",
            Response::new(200, ""),
        )
        .reply("PUT", URL, Response::new(403, "no such channel"))
        .install();
    let notice = Notice::new(Outcome::Failed, HEADLINE);
    Step::run(
        serde_json::from_value(config)?,
        &Context::new("web", "dev"),
        &notice,
    )?;
    Ok(testing::sent())
}

fn body_of(config: Value) -> Value {
    serde_json::from_slice(&sent(config).unwrap()[0].body).unwrap()
}

#[test]
fn by_default_the_body_is_the_notice_with_the_context() {
    let body = body_of(json!({}));
    assert_eq!(body["outcome"], "failed");
    assert_eq!(body["headline"], HEADLINE);
    assert_eq!(body["workspace"], "dev");
}

#[test]
fn only_the_listed_outcomes_are_told() {
    assert_eq!(sent(json!({ "on": ["applied"] })).unwrap().len(), 0);
    assert_eq!(
        sent(json!({ "on": ["applied", "failed"] })).unwrap().len(),
        1
    );
}

#[test]
fn what_a_template_prints_stays_one_string_of_the_body() {
    let body = json!({ "blocks": [{ "text": "> {{ .headline }}", "bold": true }] });
    assert_eq!(
        body_of(json!({ "body": body })),
        json!({ "blocks": [{ "text": format!("> {HEADLINE}"), "bold": true }] })
    );
}

#[test]
fn a_text_that_is_sent_as_json_must_be_json() {
    let config = |body| json!({ "body": body, "headers": { "Content-Type": "application/json" } });
    assert_eq!(
        body_of(config("[{{ toJson .headline }}]")),
        json!([HEADLINE])
    );
    let error = sent(config("[\"{{ .headline }}\"]")).unwrap_err();
    assert!(
        error.to_string().contains("write `body` as a table"),
        "{error}"
    );
}

#[test]
fn secrets_go_in_as_placeholders() {
    let request = &sent(json!({
        "url_secret": "token",
        "bearer": "token",
        "secrets": ["token"],
        "headers": { "X-Key": "k={{ .secrets.token }}", "Content-Type": "text/markdown" },
        "body": "{{ .outcome }}",
    }))
    .unwrap()[0];
    assert_eq!(request.body, b"failed");
    let headers = request
        .headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}"));
    assert_eq!(
        Vec::from_iter(headers),
        [
            "authorization: Bearer <secret token>",
            "content-type: text/markdown",
            "x-key: k=<secret token>"
        ]
    );
}

#[test]
fn a_get_has_no_body() {
    let config =
        json!({ "method": "GET", "url": "https://ci.test/{{ .stack }}?state={{ .outcome }}" });
    assert_eq!(sent(config).unwrap()[0].body, b"");
}

#[test]
fn a_mistake_is_named() {
    for (config, expected) in [
        (json!({ "method": "PUT" }), "answered 403: no such channel"),
        (
            json!({ "url": URL, "url_secret": "token" }),
            "either `url` or `url_secret`",
        ),
        (json!({ "body": { "a": ["{{ .nothing }}"] } }), "body.a[0]"),
    ] {
        let error = sent(config).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
