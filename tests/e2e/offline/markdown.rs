use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use crate::support::plans::*;

#[test]
fn a_plan_from_elsewhere_has_the_findings_and_the_changes_but_no_values() {
    let changes = [
        created("aws_vpc.a", json!({ "cidr": "private-value" })),
        change(
            "aws_db.b",
            &["delete", "create"],
            json!({ "size": 1, "tags": { "a": 1 } }),
            json!({ "size": 2, "tags": { "a": 2 } }),
        ),
    ];
    let stack = holding(
        &plan(&changes),
        &guard(r#"deny = [{ actions = ["delete"] }]"#, ""),
    );
    let expected = "### Plan: 1 to create, 1 to replace\n\n#### Review: denied, 1 denial\n\n\
                    - **Deny** by `rules` on `aws_db.b`: `the plan would replace it (rule deny[0])`\n\n\
                    #### Changes\n\n- **replace** `aws_db.b`: `size, tags`\n- create `aws_vpc.a`\n\n\
                    Values are left out, since tfbox may not know every secret in this plan.\n";
    assert_eq!(
        stack
            .tfbox("show plan.json --format markdown")
            .succeeds()
            .stdout,
        expected
    );
    assert_eq!(
        stack
            .tfbox("review plan.json --format markdown")
            .exits(3)
            .stdout,
        expected
    );
}

#[test]
fn users_text_stays_text() {
    let text = "` <img src=x> ``[a](http://b) @everyone **c** |\n\n# d\n```";
    let changes = [
        created(&format!("aws_vpc.a[{}]", json!(text)), json!({})),
        created("aws_vpc.`", json!({})),
    ];
    let stack = holding(
        &plan(&changes),
        &guard(&format!("warn = [{{ message = {text:?} }}]"), ""),
    );
    let markdown = stack
        .tfbox("show plan.json --format markdown-names")
        .succeeds()
        .stdout;
    let (mut outside, mut inside) = (String::new(), String::new());
    for event in Parser::new_ext(&markdown, Options::all()) {
        match event {
            Event::Text(text) => outside += &text,
            Event::Code(code) => inside += &code,
            Event::Start(Tag::Heading { .. } | Tag::List(_) | Tag::Item | Tag::Strong)
            | Event::End(_) => {}
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    assert_eq!(
        outside,
        "Plan: 2 to createReview: passed, 2 warningsWarn by  on : Warn by  on : Changescreate create "
    );
    assert!(inside.contains(&text.replace('\n', " ")));
}

#[test]
fn a_large_plan_fits_in_a_comment_and_keeps_its_deletions() {
    let mut changes: Vec<_> = (0..3000)
        .map(|index| created(&format!("aws_vpc.a[{index}]"), json!({})))
        .collect();
    changes.push(change("aws_db.last", &["delete"], json!({}), json!(null)));
    let ran = holding(&plan(&changes), &guard("warn = [{}]", ""))
        .tfbox("show plan.json --format markdown");
    assert!(
        ran.says("**delete** `aws_db.last`")
            .says(" more\n")
            .stdout
            .len()
            < 65_536
    );
}

#[test]
fn values_stay_text() {
    let text = "</details></code> <img src=x> [a](http://b) @everyone\n```\n\n# d\n`````";
    let address = format!("aws_vpc.a[{}]", json!(text));
    let updated = change(
        &address,
        &["update"],
        json!({}),
        json!({ text: text, "a": [text] }),
    );
    let stack = holding(
        &plan(&[with(updated, "previous_address", json!(address + "x"))]),
        "",
    );
    let markdown = stack
        .tfbox("show plan.json --format markdown-values")
        .succeeds()
        .stdout;

    let (mut html, mut outside, mut block) = (String::new(), String::new(), String::new());
    let mut is_in_block = false;
    for event in Parser::new_ext(&markdown, Options::all()) {
        match event {
            Event::Html(text) => html += &text,
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(_) => is_in_block = false,
            Event::Text(text) if is_in_block => block += &text,
            Event::Text(text) => outside += &text,
            Event::Code(_)
            | Event::Start(Tag::Heading { .. } | Tag::HtmlBlock | Tag::Paragraph) => {}
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    let tags: Vec<_> = html
        .split('<')
        .filter_map(|rest| Some(rest.split_once('>')?.0))
        .collect();
    assert_eq!(
        tags.join(" "),
        "details summary code /code code /code code /code /summary /details"
    );
    assert_eq!(
        outside,
        "Plan: 1 to update, 1 to moveChangesIt moves here from ."
    );
    assert!(block.contains("<img src=x>") && block.contains("`````"));
}

#[test]
fn values_are_cut_before_any_change_is() {
    let large = |index| json!({ "lines": (0..500).map(|line| format!("{index}-{line}")).collect::<Vec<_>>() });
    let mut changes: Vec<_> = (0..200)
        .map(|index| created(&format!("aws_vpc.a[{index}]"), large(index)))
        .collect();
    changes.push(change(
        "aws_db.last",
        &["update"],
        json!({ "size": 1 }),
        json!({ "size": 2 }),
    ));
    let ran = holding(&plan(&changes), "")
        .tfbox("show plan.json --format markdown-values")
        .says("size = 1 -> 2")
        .says("aws_vpc.a[199]")
        .says(" more lines\n")
        .says("There is no room for the values of");
    assert!(ran.stdout.len() < 65_536);
}

#[test]
fn a_long_line_is_whole_while_there_is_room_and_a_deposed_object_is_named() {
    let ending_in = |range: &str| json!({ "text": "a".repeat(3000) + range });
    let updated = change(
        "aws_db.a",
        &["update"],
        ending_in("10.0.0.0/8"),
        ending_in("0.0.0.0/0"),
    );
    let deposed = with(
        change("aws_db.b", &["delete"], json!({}), json!(null)),
        "deposed",
        json!("1a"),
    );
    holding(&plan(&[updated, deposed]), "")
        .tfbox("show plan.json --format markdown-values")
        .says("a0.0.0.0/0")
        .says("**delete** the deposed object of `aws_db.b`");
}
