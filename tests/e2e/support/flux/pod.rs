//! A runner's process, and a client of it.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use bytes::{Buf, BufMut};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};
use tonic::{Code, Status};

use super::{Farm, Message, block_on};

pub type Answer<T = Message> = Result<T, Status>;

/// Far longer than anything takes.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Pod {
    child: Child,
    /// What it has printed, and whether that is all.
    log: Arc<(Mutex<(String, bool)>, Condvar)>,
    pub port: u16,
    channel: Option<Channel>,
}

impl Pod {
    pub fn start(farm: &Farm, command: Command) -> Self {
        let mut pod = Self::spawn(command);
        let listening = pod.wait_for(|entry| entry["type"] == "listening");
        let port = listening["address"]
            .as_str()
            .unwrap()
            .rsplit(':')
            .next()
            .unwrap();
        pod.port = port.parse().unwrap();
        pod.connect(farm, Some(&farm.scratch.read("tls.crt")));
        pod
    }

    /// With no log, only the port shows that it is up, which is all that the controller sees too.
    pub fn start_silently(farm: &Farm) -> Self {
        let port = crate::support::servers::free_port();
        let line = format!("serve --bind 127.0.0.1 --grpc-port {port}");
        let mut pod = Self::spawn(farm.scratch.tfbox_command(&line));
        while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(pod.child.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        pod.port = port;
        pod.connect(farm, Some(&farm.scratch.read("tls.crt")));
        pod
    }

    fn spawn(mut command: Command) -> Self {
        let mut child = command
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (printed, log) = (BufReader::new(child.stderr.take().unwrap()), Arc::default());
        let pod = Self {
            child,
            log: Arc::clone(&log),
            port: 0,
            channel: None,
        };
        std::thread::spawn(move || {
            let (text, changed) = &*log;
            for line in printed.lines() {
                text.lock().unwrap().0.extend([&line.unwrap(), "\n"]);
                changed.notify_all();
            }
            text.lock().unwrap().1 = true;
            changed.notify_all();
        });
        pod
    }

    /// Later calls present this certificate.
    pub fn connect(&mut self, farm: &Farm, certificate: Option<&str>) {
        let authority = Certificate::from_pem(farm.scratch.read("ca.crt"));
        let tls = ClientTlsConfig::new()
            .ca_certificate(authority)
            .domain_name(farm.host());
        let identity = certificate.map(|it| Identity::from_pem(it, farm.scratch.read("tls.key")));
        let tls = identity.into_iter().fold(tls, ClientTlsConfig::identity);
        let endpoint = Channel::from_shared(format!("https://127.0.0.1:{}", self.port)).unwrap();
        self.channel = Some(block_on(async {
            endpoint.tls_config(tls).unwrap().connect_lazy()
        }));
    }

    pub fn call(&self, rpc: &str, request: Message) -> Answer {
        block_on(self.calling(rpc, request))
    }

    /// Aborting the task cancels the call.
    pub fn begin(&self, rpc: &str, request: Message) -> Pending {
        let calling = self.calling(rpc, request);
        Pending(block_on(async { Some(tokio::spawn(calling)) }).unwrap())
    }

    fn calling(&self, rpc: &str, request: Message) -> impl Future<Output = Answer> + use<> {
        let path = format!("/runner.Runner/{rpc}").parse().unwrap();
        let mut client = tonic::client::Grpc::new(self.channel.clone().unwrap())
            .max_decoding_message_size(64 << 20);
        async move {
            client
                .ready()
                .await
                .map_err(|cause| Status::unavailable(cause.to_string()))?;
            Ok(client
                .unary(tonic::Request::new(request), path, Plain)
                .await?
                .into_inner())
        }
    }

    /// Returns the first entry of the log that is `wanted`.
    pub fn wait_for(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let find = |text: &str| {
            text.lines()
                .filter_map(|it| serde_json::from_str(it).ok())
                .find(&wanted)
        };
        let (text, changed) = &*self.log;
        let is_pending = |(text, is_all): &mut (String, bool)| !*is_all && find(text).is_none();
        let text = changed
            .wait_timeout_while(text.lock().unwrap(), PATIENCE, is_pending)
            .unwrap()
            .0
            .0
            .clone();
        find(&text).unwrap_or_else(|| panic!("the entry is not in:\n{text}"))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn terminate(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Does what the controller does at the end of every reconciliation, whatever has become of the pod:
    /// it sends `CleanupDir` and waits with no deadline, hangs up, and deletes the pod.
    fn release(&mut self) -> Answer {
        let cleaned = match self.channel {
            Some(_) => self.call("CleanupDir", Message::default()),
            None => Ok(Message::default()),
        };
        self.hang_up();
        self.terminate();
        cleaned
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn hang_up(&mut self) {
        self.channel = None;
    }

    /// Releases it, and returns its whole log.
    pub fn end(mut self) -> String {
        self.release().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
        let (text, changed) = &*self.log;
        changed
            .wait_while(text.lock().unwrap(), |(_, is_all)| !*is_all)
            .unwrap()
            .0
            .clone()
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.release();
            let _ = self.child.wait();
        }
    }
}

pub struct Pending(tokio::task::JoinHandle<Answer>);

impl Pending {
    pub fn cancel(self) {
        self.0.abort();
    }

    pub fn is_answered(&self) -> bool {
        self.0.is_finished()
    }

    pub fn wait(self) -> Answer {
        block_on(self.0).unwrap()
    }
}

pub trait Outcome {
    /// Has failed with `code`, and with `text` in its message.
    fn fails(self, code: Code, text: &str) -> Status;
}

impl<T> Outcome for Answer<T> {
    #[track_caller]
    fn fails(self, code: Code, text: &str) -> Status {
        let Err(status) = self else {
            panic!("it did not fail with {text:?}")
        };
        assert!(
            status.code() == code && status.message().contains(text),
            "{code:?} {text:?}: {status:?}"
        );
        status
    }
}

pub struct Plain;

impl Codec for Plain {
    type Encode = Message;
    type Decode = Message;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Plain {
    type Item = Message;
    type Error = Status;

    fn encode(&mut self, message: Message, buffer: &mut EncodeBuf<'_>) -> Answer<()> {
        buffer.put_slice(&message.0);
        Ok(())
    }
}

impl Decoder for Plain {
    type Item = Message;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Answer<Option<Message>> {
        Ok(Some(Message(
            buffer.copy_to_bytes(buffer.remaining()).into(),
        )))
    }
}
