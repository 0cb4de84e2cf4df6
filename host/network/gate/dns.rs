//! Takes a program's queries to the host's name servers. A name that could not be allowed goes
//! nowhere, since a query carries its name to that name's owner.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use simple_dns::rdata::{OPT, RData};
use simple_dns::{CLASS, Name, Packet, PacketFlag, QTYPE, Question, RCODE, ResourceRecord, TYPE};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use super::address::canonical;
use super::judge::Judge;
use crate::network::Refusal;
use crate::network::destination::is_name;

const PORT: u16 = 53;

/// How long a name server may take. A resolver asks again after five seconds.
const PATIENCE: Duration = Duration::from_secs(10);

/// The same for a name that can be left to the proxy, where there is often no name server at all.
const PATIENCE_BESIDE_PROXY: Duration = Duration::from_secs(2);

pub(super) const MAX_MESSAGE_BYTES: usize = u16::MAX as usize;

/// What `/etc/resolv.conf` says.
pub(super) struct Dns {
    judge: Rc<Judge>,
    servers: Vec<IpAddr>,
    /// The domains that a resolver adds to a name, each with a dot before it.
    search: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Transport {
    Udp,
    Tcp,
}

impl Dns {
    pub fn new(judge: Rc<Judge>) -> Self {
        let text = std::fs::read("/etc/resolv.conf").unwrap_or_default();
        let (settings, _) = resolv_conf::Config::parse_with_errors(&text);
        let domain = |name: &String| format!(".{}", name.trim_matches('.').to_ascii_lowercase());
        Self {
            judge,
            servers: settings
                .get_nameservers_or_local()
                .into_iter()
                .map(Into::into)
                .collect(),
            search: settings.get_last_search_or_domain().map(domain).collect(),
        }
    }

    pub fn is_server(&self, address: SocketAddr) -> bool {
        address.port() == PORT && self.servers.contains(&address.ip().to_canonical())
    }

    /// Answers each query on a stream that a program takes for one to `server`.
    pub async fn serve(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        server: SocketAddr,
        is_itself: bool,
    ) -> io::Result<()> {
        loop {
            let query = timeout(PATIENCE, read_message(&mut stream)).await??;
            let reply = self.answer(&query, server, Transport::Tcp, is_itself).await;
            write_message(&mut stream, &reply.ok_or(io::ErrorKind::InvalidData)?).await?;
        }
    }

    /// The reply to `query`, which was sent to `server`. `None` if it is no query.
    pub async fn answer(
        &self,
        query: &[u8],
        server: SocketAddr,
        transport: Transport,
        is_itself: bool,
    ) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let [question] = &query.questions[..] else {
            return None;
        };
        let reply =
            |code, address: Option<Ipv4Addr>| own_reply(query.id(), question, code, address);
        let Some(name) = name_in(question) else {
            return reply(RCODE::NameError, None);
        };

        // The program may have meant the name without a domain of the search list.
        let shortened = self
            .search
            .iter()
            .filter_map(|domain| name.strip_suffix(domain));
        let readings: Vec<_> = shortened.chain([&*name]).collect();
        let is_bare = readings.len() == 1 || readings.iter().any(|reading| !reading.contains('.'));
        let judge = &self.judge;
        let refuse = || {
            if is_bare && !name.ends_with(".arpa") {
                judge.refuse(Refusal::Network {
                    entry: format!("{name}:*"),
                    name: None,
                });
            }
            reply(RCODE::NameError, None)
        };
        if !readings
            .iter()
            .any(|reading| judge.may_look_up(reading, is_itself))
        {
            return refuse();
        }

        let has_proxy = readings.iter().any(|reading| judge.has_proxy_for(reading));
        let patience = if has_proxy {
            PATIENCE_BESIDE_PROXY
        } else {
            PATIENCE
        };
        let asked = timeout(
            patience,
            ask(&rebuilt(&query, &name)?, canonical(server), transport),
        )
        .await;
        let answer = asked.ok().and_then(Result::ok);
        let parsed = answer
            .as_deref()
            .and_then(|answer| Packet::parse(answer).ok());
        for record in parsed.iter().flat_map(|parsed| &parsed.answers) {
            let address = match &record.rdata {
                RData::A(a) => IpAddr::from(Ipv4Addr::from_bits(a.address)),
                RData::AAAA(aaaa) => Ipv6Addr::from_bits(aaaa.address).into(),
                _ => continue,
            };
            readings
                .iter()
                .rev()
                .for_each(|reading| judge.learn(address, reading));
        }

        let is_found = parsed.is_some_and(|parsed| parsed.rcode() == RCODE::NoError);
        match answer {
            Some(answer) if is_found || !has_proxy => Some(answer),
            None if !has_proxy => reply(RCODE::ServerFailure, None),
            _ if is_bare && judge.leaves_to_proxy(&name, is_itself) => {
                let wants_address = question.qtype == QTYPE::TYPE(TYPE::A);
                let address = wants_address.then(|| judge.stand_in(&name));
                reply(RCODE::NoError, address.flatten())
            }
            _ => refuse(),
        }
    }
}

/// The host's name that `question` is about, in lower case. `None` if it is no such name.
fn name_in(question: &Question<'_>) -> Option<String> {
    let labels: Vec<_> = question
        .qname
        .as_bytes()
        .map(String::from_utf8_lossy)
        .collect();
    let name = labels.join(".").to_ascii_lowercase();
    (is_name(&name) && !labels.iter().any(|label| label.contains('.'))).then_some(name)
}

/// The same question and nothing else, so that the name server gets no more than was judged.
fn rebuilt(query: &Packet<'_>, name: &str) -> Option<Vec<u8>> {
    let mut plain = Packet::new_query(query.id());
    plain.set_flags(PacketFlag::RECURSION_DESIRED);
    plain.questions.push(Question::new(
        Name::new_unchecked(name),
        query.questions.first()?.qtype,
        CLASS::IN.into(),
        false,
    ));
    *plain.opt_mut() = query.opt().map(|options| OPT {
        opt_codes: Vec::new(),
        udp_packet_size: options.udp_packet_size,
        version: 0,
    });
    plain.build_bytes_vec().ok()
}

fn own_reply(
    id: u16,
    question: &Question<'_>,
    code: RCODE,
    address: Option<Ipv4Addr>,
) -> Option<Vec<u8>> {
    const SECONDS_TO_LIVE: u32 = 60;

    let mut reply = Packet::new_reply(id);
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    *reply.rcode_mut() = code;
    reply.questions.push(question.clone());
    let record = |address: Ipv4Addr| {
        ResourceRecord::new(
            question.qname.clone(),
            CLASS::IN,
            SECONDS_TO_LIVE,
            RData::A(address.into()),
        )
    };
    reply.answers.extend(address.map(record));
    reply.build_bytes_vec().ok()
}

async fn ask(query: &[u8], server: SocketAddr, transport: Transport) -> io::Result<Vec<u8>> {
    if let Transport::Tcp = transport {
        let mut stream = TcpStream::connect(server).await?;
        write_message(&mut stream, query).await?;
        return read_message(&mut stream).await;
    }

    let socket = connected_to(server)?;
    socket.send(query).await?;
    let mut answer = Vec::with_capacity(MAX_MESSAGE_BYTES);
    socket.recv_buf(&mut answer).await?;
    Ok(answer)
}

/// A real socket for UDP, which hears only from `peer`. Connecting one sends nothing.
pub(super) fn connected_to(peer: SocketAddr) -> io::Result<UdpSocket> {
    let any = if peer.is_ipv4() {
        IpAddr::from(Ipv4Addr::UNSPECIFIED)
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let socket = std::net::UdpSocket::bind((any, 0))?;
    socket.connect(peer)?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}

async fn read_message(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut message).await.map(|_| message)
}

async fn write_message(stream: &mut (impl AsyncWrite + Unpin), message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream
        .write_all(&[&length.to_be_bytes(), message].concat())
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_dns_messages() {
        let query = b"\0\x01\x01\0\0\x01\0\0\0\0\0\x01\x01A\x07example\0\0\x01\0\x01\
                      \0\0\x29\x04\xd0\0\0\0\0\0\x06\0\x0a\0\x02ab";
        let answer = b"\0\x01\x81\x80\0\x01\0\x02\0\0\0\0\x01a\x07example\0\0\x01\0\x01\
                       \xc0\x0c\0\x05\0\x01\0\0\0\x3c\0\x04\x01b\xc0\x0e\
                       \xc0\x27\0\x01\0\x01\0\0\0\x3c\0\x04\x7f\0\0\x01";
        crate::fuzz::run(&[&query[..], answer], |bytes| {
            let Ok(message) = Packet::parse(bytes) else {
                return false;
            };
            let [question] = &message.questions[..] else {
                return false;
            };
            let reply = own_reply(1, question, RCODE::NoError, Some(Ipv4Addr::LOCALHOST));
            assert_eq!(Packet::parse(&reply.unwrap()).unwrap().answers.len(), 1);
            let Some(name) = name_in(question) else {
                return false;
            };

            let passed_on = rebuilt(&message, &name).unwrap();
            let passed_on = Packet::parse(&passed_on).unwrap();
            assert_eq!(passed_on.questions[0].qname.to_string(), name);
            assert!(passed_on.answers.is_empty() && passed_on.additional_records.is_empty());
            assert!(passed_on.opt().is_none_or(|it| it.opt_codes.is_empty()));
            true
        });
    }
}
