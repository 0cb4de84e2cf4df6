//! A stored identity follows its provider from one version of its schema to the next.

use serde_json::json;

use crate::support::resources::fake::{FAKE, Fake, unpack};
use crate::support::resources::*;
use crate::support::*;

#[test]
fn an_identity_is_upgraded_before_it_is_sent_and_never_downgraded() {
    let mut stack = Stack::listing("", &[resource(FAKE, "fake_thing.a", json!({}))]);
    let fake = Fake::install(&mut stack);
    let at_version = |version| *fake.identity_version.lock().unwrap() = Some(version);
    at_version(1);
    stack.tfbox(APPLY).succeeds();
    stack.tfbox(PLAN).succeeds();
    assert!(fake.take("UpgradeResourceIdentity").is_empty());

    at_version(0);
    stack
        .tfbox(PLAN)
        .fails("stored in version 1 of its identity's schema");

    at_version(2);
    stack.tfbox(PLAN).succeeds();
    let upgrade = fake.take("UpgradeResourceIdentity").remove(0);
    assert_eq!(
        (upgrade.part(2).0, upgrade.part(3).text(1)),
        (vec![1], r#"{"v1":"made"}"#.to_owned())
    );
    stack.tfbox(DELETE).succeeds();
    let read = fake.take("ReadResource").remove(0);
    assert_eq!(unpack(&read.part(6), 1).to_string(), r#"{"v2": "made"}"#);
}

#[test]
fn aws_takes_a_record_from_before_its_identitys_version_was_raised() {
    use base64::prelude::{BASE64_STANDARD, Engine};

    let moto = servers::s3();
    let attributes = json!({ "name": "jobs" });
    let queue = resource("hashicorp/aws/6.46.0", "aws_sqs_queue.jobs", attributes);
    let stack = Stack::listing("", &[queue])
        .with_aws(&moto)
        .with_env("AWS_REGION", "us-east-1");
    stack.tfbox(APPLY).succeeds();
    let mut record = stack.records().remove(0);
    assert_eq!(record["object"]["identity_version"], 1);

    // Version 0 had the account and the region beside the address.
    let url = record["object"]["attributes"]["url"].as_str().unwrap();
    let members = [
        ("account_id", "123456789012"),
        ("region", "us-east-1"),
        ("url", url),
    ];
    let earlier = rmpv::Value::Map(members.map(|(key, it)| (key.into(), it.into())).into());
    let mut packed = Vec::new();
    rmpv::encode::write_value(&mut packed, &earlier).unwrap();
    record["object"]["identity"] = BASE64_STANDARD.encode(packed).into();

    for version in [json!(0), json!(null)] {
        record["object"]["identity_version"] = version;
        std::fs::write(&stack.record_files()[0], record.to_string()).unwrap();
        stack.tfbox(PLAN).succeeds().says("No changes");
    }
}
