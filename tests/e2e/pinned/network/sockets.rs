//! A program that goes for the network by itself gets no further than the policy allows.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::mpsc;

use crate::support::policy::*;
use crate::support::*;

#[test]
fn each_kind_of_socket_is_judged_or_refused() {
    let [tcp4, tcp6] =
        ["127.0.0.1:0", "[::1]:0"].map(|address| TcpListener::bind(address).unwrap());
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let addresses = [tcp4.local_addr(), tcp6.local_addr(), udp.local_addr()].map(Result::unwrap);
    let (sender, datagrams) = mpsc::channel();
    std::thread::spawn(move || {
        let mut datagram = [0; 16];
        while let Ok((length, source)) = udp.recv_from(&mut datagram) {
            let _ = sender.send(datagram[..length].to_vec());
            let _ = udp.send_to(b"heard", source);
        }
    });

    let attempts = |policy: &dyn Fn(&str) -> String| {
        let stack = Stack::new("", "");
        let outside = stack
            .dir
            .with_file_name("outside.socket")
            .display()
            .to_string();
        let _servers = [
            SocketAddr::from_pathname(&outside),
            SocketAddr::from_abstract_name(&outside),
        ]
        .map(|address| UnixListener::bind_addr(&address.unwrap()).unwrap());
        let [a, b, c] = addresses.map(|address| address.port());
        let module = running_python(&format!("{a} {b} {c} {outside}")).replace(
            "command = \"",
            &format!("command = \"ln -s {outside} linked.socket; "),
        );
        stack
            .write("main.tf", module)
            .write("script.py", include_str!("sockets.py"));
        stack
            .with_policy(&policy(&outside))
            .fenced_apply()
            .succeeds()
    };

    attempts(&|_| with_python())
        .says("worked: write own-unix and no more")
        .says("under `[cli]`");
    tcp4.set_nonblocking(true).unwrap();
    assert!(tcp4.accept().is_err() && datagrams.try_recv().is_err());

    let entries = addresses.map(|address| address.to_string());
    let allowing_all = |outside: &str| {
        format!(
            "{}write = [{outside:?}]\n[network]\nallow = {entries:?}\n",
            with_python()
        )
    };
    attempts(&allowing_all).says(
        "worked: tcp mapped ipv6 write udp mapped-udp late unix linked-unix own-unix and no more",
    );
    let mut heard: Vec<_> = datagrams
        .try_iter()
        .map(|datagram| String::from_utf8(datagram).unwrap())
        .collect();
    heard.sort();
    assert_eq!(heard, ["sent", "sent", "written"]);
}
