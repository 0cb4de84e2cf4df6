//! A provider with what none of the real ones at hand has: write-only and dynamic attributes, every
//! kind of block, timeouts, and failures on request. It lives in the test, and its "program" only
//! names its socket.

use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use rmpv::Value as Packed;
use serde_json::json;
use tokio::sync::watch;
use tonic::Status;

use crate::support::Stack;
use crate::support::flux::{Message, Plain};

pub const FAKE: &str = "hashicorp/fake/1.0.0";

#[derive(Clone, Default)]
pub struct Fake {
    /// Each with the name of its method.
    calls: Arc<Mutex<Vec<(String, Message)>>>,
    is_stopped: watch::Sender<bool>,
    /// The version of its identities' schema. With none, it knows nothing of identities.
    pub identity_version: Arc<Mutex<Option<u8>>>,
}

impl Fake {
    /// Makes it the only provider that tfbox and Terraform find from `stack`.
    pub fn install(stack: &mut Stack) -> Self {
        let (fake, socket, mirror) = (
            Self::default(),
            stack.dir.with_file_name("socket"),
            stack.dir.with_file_name("fakes"),
        );
        let program = format!(
            "../fakes/registry.terraform.io/{FAKE}/{}/terraform-provider-fake",
            super::platform()
        );
        let script = format!(
            "#!/bin/sh\necho '1|6|unix|{}|grpc|'\nexec /bin/sleep 600\n",
            socket.display()
        );
        stack.write(&program, script).make_executable(&program);
        stack.write(
            "../cli.tfrc",
            format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
        );
        let address = json!({ "Network": "unix", "String": socket });
        let running = json!({ "Protocol": "grpc", "ProtocolVersion": 6, "Pid": std::process::id(), "Test": true, "Addr": address });
        stack.env.insert(
            "TF_REATTACH_PROVIDERS".into(),
            json!({ "hashicorp/fake": running }).to_string().into(),
        );

        let (listener, served) = (UnixListener::bind(socket).unwrap(), fake.clone());
        listener.set_nonblocking(true).unwrap();
        let handle = async move |request: Request| {
            let method = request.uri().path().rsplit('/').next().unwrap().to_owned();
            let answer = move |request: tonic::Request<Message>| {
                served.clone().answer(method.clone(), request.into_inner())
            };
            tonic::server::Grpc::new(Plain)
                .unary(tower::service_fn(answer), request)
                .await
        };
        super::serve_forever(async || {
            axum::serve(
                tokio::net::UnixListener::from_std(listener).unwrap(),
                axum::Router::new().fallback(handle),
            )
            .await
            .unwrap()
        });
        fake
    }

    /// Forgets all calls so far.
    pub fn take(&self, method: &str) -> Vec<Message> {
        let calls = std::mem::take(&mut *self.calls.lock().unwrap());
        calls
            .into_iter()
            .filter(|(it, _)| it == method)
            .map(|(_, request)| request)
            .collect()
    }

    async fn answer(
        self,
        method: String,
        request: Message,
    ) -> Result<tonic::Response<Message>, Status> {
        self.calls
            .lock()
            .unwrap()
            .push((method.clone(), request.clone()));
        let nothing = Message::default();
        let version = *self.identity_version.lock().unwrap();
        // Each version has its own attribute.
        let identity = version.map(|version| {
            let attributes = Packed::Map(vec![(format!("v{version}").into(), "made".into())]);
            Message::of(pack(&attributes)).0
        });
        let identity = identity.unwrap_or_default();

        Ok(tonic::Response::new(match &*method {
            "GetResourceIdentitySchemas" if version.is_some() => {
                let schema = nothing.with_number(1, version.unwrap());
                Message::of(Message::of("fake_thing").with_item(2, &schema.0).0)
            }
            "UpgradeResourceIdentity" => Message::of(identity),
            "GetProviderSchema" => schemas(),
            "ValidateProviderConfig" | "ConfigureProvider" | "ValidateResourceConfig" => nothing,
            "UpgradeResourceState" => {
                nothing.with(1, Message::default().with(2, request.part(3).part(1).0).0)
            }
            "ReadResource" => nothing
                .with(1, request.part(2).0)
                .with(3, request.part(3).0)
                .with(5, identity),
            "PlanResourceChange" => {
                let name = Message::of(Message::of("name").0);
                let planned = settled(unpack(&request, 3), &Packed::Ext(0, vec![0]));
                nothing
                    .with(1, pack(&planned))
                    .with(2, name.0)
                    .with(3, "planned")
            }
            "ApplyResourceChange" => self.apply(&request).await.with(5, identity),
            "StopProvider" => {
                self.is_stopped.send_replace(true);
                nothing
            }
            _ => return Err(Status::unimplemented(method)),
        }))
    }

    async fn apply(&self, request: &Message) -> Message {
        let made = settled(unpack(request, 3), &"made".into());
        let answer = |made: &Packed| {
            Message::of(pack(made)).with(2, [request.part(5).0, b", applied".into()].concat())
        };
        let error = |detail: &str| {
            Message::default()
                .with_number(1, 1_u8)
                .with(2, "It broke")
                .with(3, detail)
                .0
        };
        match made["fails"].as_str() {
            Some("half way") => answer(&made).with(
                3,
                error(&format!("with {}", unpack(request, 4)["password"])),
            ),
            Some("at once") => answer(&Packed::Nil).with(3, error("at once")),
            Some("to end") => {
                let _ = self.is_stopped.subscribe().wait_for(|it| *it).await;
                answer(&made).with(3, error("when it was stopped"))
            }
            Some("to stop") => std::future::pending().await,
            Some("its plan") => {
                let members = made
                    .as_map()
                    .unwrap()
                    .iter()
                    .filter(|(key, _)| key.as_str() != Some("fails"));
                answer(&Packed::Map(
                    members
                        .cloned()
                        .chain([("fails".into(), "no more".into())])
                        .collect(),
                ))
            }
            _ => answer(&made),
        }
    }
}

/// The value in a field of a request.
pub fn unpack(request: &Message, field: u64) -> Packed {
    rmpv::decode::read_value(&mut &request.part(field).part(1).0[..]).unwrap()
}

fn pack(value: &Packed) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    Message::of(bytes).0
}

/// With `id` wherever an object has none yet, and without the password.
fn settled(value: Packed, id: &Packed) -> Packed {
    let member = |(key, it): (Packed, Packed)| match key.as_str() {
        Some("id") if it.is_nil() || it.is_ext() => (key, id.clone()),
        Some("password") => (key, Packed::Nil),
        _ => (key, settled(it, id)),
    };
    match value {
        Packed::Map(members) => Packed::Map(members.into_iter().map(member).collect()),
        Packed::Array(items) => items.into_iter().map(|it| settled(it, id)).collect(),
        other => other,
    }
}

fn schemas() -> Message {
    let [optional, computed, sensitive, write_only] = [5, 6, 7, 11];
    let flagged = |attribute: Message, flags: &[u64]| {
        flags
            .iter()
            .fold(attribute, |it, &flag| it.with_number(flag, 1_u8))
            .0
    };
    let plain =
        |name: &str, r#type: &str, flags: &[u64]| flagged(Message::of(name).with(2, r#type), flags);
    let all = |field, items: &[Vec<u8>]| {
        items
            .iter()
            .fold(Message::default(), |all, it| all.with(field, it))
    };
    let (id, text) = (plain("id", "\"string\"", &[computed]), |name| {
        plain(name, "\"string\"", &[optional])
    });
    let rule = [
        id.clone(),
        plain("port", "\"number\"", &[optional]),
        plain("key", "\"string\"", &[optional, sensitive]),
    ];
    let any = [plain("any", "\"dynamic\"", &[optional])];
    let [single, list, set, map] = [1_u8, 2, 3, 4];
    let nested = |name: &str, nesting| {
        flagged(
            Message::of(name).with(10, all(1, &rule).with_number(3, nesting).0),
            &[optional],
        )
    };
    let block = |name: &str, nesting, attributes: &[Vec<u8>]| {
        Message::of(name)
            .with(2, all(2, attributes).0)
            .with_number(3, nesting)
            .0
    };
    let attributes = [
        id.clone(),
        text("name"),
        text("fails"),
        any[0].clone(),
        plain("password", "\"string\"", &[optional, write_only]),
        plain("sizes", r#"["set","number"]"#, &[optional]),
        plain("tags", r#"["map","string"]"#, &[optional]),
        nested("main", single),
        nested("others", map),
    ];
    let blocks = [
        block("in_order", list, &rule[..2]),
        block("in_no_order", set, &rule[..2]),
        block("by_key", map, &rule),
        block("keys", list, &rule),
        block("loose", list, &any),
        block("timeouts", single, &[text("create"), text("delete")]),
    ];
    let body = blocks
        .iter()
        .fold(all(2, &attributes), |body, it| body.with(3, it));
    let thing = Message::of("fake_thing")
        .with(2, Message::default().with_number(1, 2_u8).with(2, body.0).0);
    let plans_deletes = Message::default().with_number(1, 1_u8);
    Message::of(Message::default().with_item(2, b"").0)
        .with(2, thing.0)
        .with(6, plans_deletes.0)
}
