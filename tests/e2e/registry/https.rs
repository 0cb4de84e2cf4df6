//! A registry's blob is an ordinary file on an https server.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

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
        .says("SSL_CERT_FILE")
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

/// A SOCKS 5 proxy that knows `registry.test` as this machine, and no other name or address.
fn socks_proxy() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let serve = |mut client: TcpStream| {
        let read = |length: usize| {
            let mut bytes = vec![0; length];
            (&client).read_exact(&mut bytes).map(|()| bytes)
        };
        let methods = read(2)?[1];
        read(methods.into())?;
        (&client).write_all(&[5, 0])?;
        if read(18)? != b"\x05\x01\x00\x03\x0dregistry.test" {
            return Ok(0);
        }
        let port = u16::from_be_bytes(read(2)?.try_into().unwrap());

        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client)
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || serve(client));
        }
    });
    url
}

#[test]
fn a_socks_proxy_is_used_and_looks_up_the_name() {
    let registry = Registry::start(Door::Open, true);
    let stack = registry.client().with_env("HTTPS_PROXY", socks_proxy());
    let line = registry.push(&stack).succeeds().stdout;
    stack.configure(&using(&line.replace("localhost", "registry.test")));
    assert_eq!(stack.rendered("v"), 1);
}
