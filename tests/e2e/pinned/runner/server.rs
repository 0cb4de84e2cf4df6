//! Starting, TLS, the size of messages, and the log.

use serde_json::json;
use tonic::Code;

use crate::support::flux::*;
use crate::support::*;

use sha2::{Digest, Sha256};

fn look(pod: &Pod) -> Answer {
    pod.call("LookPath", Message::of("terraform"))
}

#[test]
fn it_says_why_it_cannot_start() {
    let farm = Farm::new();
    let (certificate, authority) = (farm.scratch.read("tls.crt"), farm.scratch.read("ca.crt"));
    farm.secret("partial", &[("tls.crt", &certificate)]);
    farm.secret(
        "keyless",
        &[
            ("tls.crt", &certificate),
            ("ca.crt", &authority),
            ("tls.key", "none"),
        ],
    );
    for (flags, text) in [
        (
            "--tls-secret-name gone",
            "cannot read the TLS Secret: secrets \"gone\" not found",
        ),
        ("--tls-secret-name partial", "the TLS Secret has no ca.crt"),
        ("--tls-secret-name keyless", "the TLS Secret cannot be used"),
        ("--grpc-max-message-size 0", "1..2048"),
        ("--policy gone.toml", "cannot read gone.toml"),
    ] {
        Ran::of(&mut farm.command(flags)).fails(text);
    }
    Ran::of(farm.command("").env_remove("POD_NAMESPACE")).fails("POD_NAMESPACE is not set");
    Ran::of(farm.command("").env_remove("KUBECONFIG")).fails("outside a cluster, set KUBECONFIG");
    let pod = farm.pod();
    Ran::of(
        &mut farm
            .scratch
            .tfbox_command(&format!("serve --bind 127.0.0.1 --grpc-port {}", pod.port)),
    )
    .fails("cannot listen on port");
}

#[test]
fn only_a_certificate_for_its_namespace_is_let_in() {
    let farm = Farm::new();
    let mut pod = farm.pod();
    for certificate in [None, Some(farm.issue(&farm.namespace, false))] {
        pod.connect(&farm, certificate.as_deref());
        assert!(look(&pod).is_err());
    }
    pod.connect(&farm, Some(&farm.issue("other", true)));
    look(&pod).fails(
        Code::PermissionDenied,
        "the certificate is for another namespace",
    );

    // Neither a client that says nothing nor one that speaks no TLS holds up the next.
    let _silent = std::net::TcpStream::connect(("127.0.0.1", pod.port)).unwrap();
    std::io::Write::write_all(
        &mut std::net::TcpStream::connect(("127.0.0.1", pod.port)).unwrap(),
        b"GET /\r\n\r\n",
    )
    .unwrap();
    pod.connect(&farm, Some(&farm.issue(&farm.namespace, true)));
    look(&pod).unwrap();
    assert_eq!(pod.end().matches("\"code\":0").count(), 2);
}

#[test]
fn a_message_over_the_limit_is_told_how_to_raise_it() {
    let noise: Vec<_> = (0_u32..)
        .flat_map(|it| Sha256::digest(it.to_le_bytes()))
        .take(18 << 20)
        .collect();
    let (farm, archive) = (Farm::new(), Source::new(DB).file("noise", noise).archive());
    let request = Message::of(&farm.namespace).with(2, NAME).with(3, archive);
    let pod = farm.pod();
    let text = format!(
        "the request has {} bytes, and the limit is 4 MiB; raise the controller's `--runner-grpc-max-message-size`",
        request.0.len()
    );
    pod.call("UploadAndExtract", request.clone())
        .fails(Code::ResourceExhausted, &text);
    look(&pod).unwrap();
    farm.pod_with("--grpc-max-message-size 20")
        .call("UploadAndExtract", request)
        .unwrap();

    let pod = farm.pod_with("--grpc-max-message-size 1");
    let large = Source::new("output \"a\" { value = format(\"%1000000s%1000000s\", \"\", \"\") }")
        .without_backend();
    pod.reconcile(&farm, &large)
        .unwrap()
        .ask("Output")
        .fails(Code::ResourceExhausted, "the reply has 20000");
}

#[test]
fn the_log_has_every_failure_unless_it_is_turned_off() {
    let farm = Farm::new();
    let pod = farm.pod();
    pod.call("Destroy", Message::of("r-\x1b[2J\n7"))
        .unwrap_err();
    let entry = pod.wait_for(|it| it["rpc"] == "Destroy");
    assert_eq!(
        (&entry["code"], &entry["error"]),
        (
            &json!(2),
            &json!("terraform session error: instance id is empty, expected 'r-\n7'")
        )
    );

    let farm = farm.with_env("DISABLE_TF_LOGS", "1");
    let pod = Pod::start_silently(&farm);
    pod.set_up(&farm, &Source::new(DB))
        .unwrap()
        .load("none")
        .unwrap_err();
    assert_eq!(pod.end(), "");
}
