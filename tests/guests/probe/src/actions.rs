//! What a script can do.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::Write;
use std::time::SystemTime;

use serde::Deserialize;
use tfbox_sdk::http::Request;
use tfbox_sdk::secrets::{self, Encoding};
use tfbox_sdk::{Context, Placeholder, Result, Value, Values, fs, json, log, process};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Read(String),
    List(String),
    Write(String, String),
    Run(Vec<String>),
    Pipe(String, Vec<String>),
    /// Sends a request with a line such as `GET URL`, headers and a body. Yields the reply as text.
    Send(String, BTreeMap<String, String>, String),
    Get(String),
    Secret(String),
    Encode(String, String),
    Log(String),
    Print(String),
    Set(String, Value),
    Remove(String),
    Type(String),
    Repeat(String, usize),
    Upper(String),
    Reverse(String),
    /// Yields the action's error instead of failing.
    Try(Box<Action>),
    /// Does an action that often, with `<n>` for the round. Yields what the last one does.
    Times(usize, Value),
    /// Logs a line of that many bytes, that often.
    Flood(usize, usize),
    /// Passes the host a list of that many strings of that many bytes, which are all the same memory.
    Alias(usize, usize),
    /// Takes WASI resources for ever.
    Hoard,
    /// Asks WASI for that many random bytes.
    Random(u64),
    /// Has WASI make a link, and open what it leads to.
    Link(String, String),
    /// Reports what WASI itself offers.
    Ambient,
    /// Yields the time, and a number from the source of randomness.
    Chance,
    Fail(String),
    Panic(String),
    Exit,
    Spin,
    Sleep,
    Allocate,
    Recurse,
    /// Recurses with frames that are too large for the stack in its own memory.
    Sprawl,
}

#[derive(Default)]
pub struct Script {
    pub set: Values,
    pub remove: Vec<String>,
    pub backend: Option<String>,
    marks: Vec<(String, String)>,
}

impl Script {
    pub fn run(actions: Vec<Value>, context: &Context, input: Values) -> Result<Self> {
        let mut script = Self::default();
        script.mark("in", json!(input).to_string());
        script.mark(
            "context",
            format!("{} {} {}", context.step, context.stack, context.workspace),
        );
        script.mark("whole context", json!(context).to_string());
        for (name, described) in input {
            let value = &described["value"];
            script.mark(
                &name,
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            );
        }
        for (index, action) in actions.into_iter().enumerate() {
            let action = serde_json::from_str(&script.expand(action).to_string())?;
            let yielded = script.act(action)?;
            script.mark(&index.to_string(), yielded);
        }
        Ok(script)
    }

    fn mark(&mut self, name: &str, text: String) {
        self.marks.push((format!("<{name}>"), text));
    }

    fn expand(&self, value: Value) -> Value {
        let expand_text = |text: String| {
            self.marks
                .iter()
                .fold(text, |text, (mark, it)| text.replace(mark, it))
        };
        match value {
            Value::String(text) => expand_text(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.expand(item)).collect(),
            Value::Object(members) => members
                .into_iter()
                .map(|(key, member)| (expand_text(key), self.expand(member)))
                .collect(),
            other => other,
        }
    }

    fn act(&mut self, action: Action) -> Result<String> {
        match action {
            Action::Read(path) => return Ok(String::from_utf8_lossy(&fs::read(&path)?).into()),
            Action::List(directory) => return Ok(fs::list(&directory)?.join(" ")),
            Action::Run(command) => return run(&command, ""),
            Action::Pipe(input, command) => return run(&command, &input),
            Action::Send(line, headers, body) => return send(&line, &headers, body),
            Action::Get(url) => return Ok(Request::get(url).send()?.require_success()?.text()),
            Action::Secret(name) => return Ok(secrets::get(&name)?.to_string()),
            Action::Encode(placeholder, name) => {
                return Ok(Placeholder::from_text(placeholder)
                    .encode(encoding(&name))?
                    .to_string());
            }
            Action::Repeat(text, times) => return Ok(text.repeat(times)),
            Action::Upper(text) => return Ok(text.to_uppercase()),
            Action::Reverse(text) => return Ok(text.chars().rev().collect()),
            Action::Try(action) => return self.act(*action).or_else(|error| Ok(error.to_string())),
            Action::Times(times, action) => {
                let action = action.to_string();
                return (0..times).try_fold(String::new(), |_, round| {
                    self.act(serde_json::from_str(
                        &action.replace("<n>", &round.to_string()),
                    )?)
                });
            }
            Action::Flood(bytes, times) => {
                let line = "x".repeat(bytes);
                (0..times).for_each(|_| log::info(&line));
            }
            Action::Alias(count, bytes) => alias(count, bytes),
            Action::Hoard => loop {
                std::mem::forget(wasip2::clocks::monotonic_clock::subscribe_duration(1 << 40));
            },
            Action::Random(bytes) => drop(wasip2::random::random::get_random_bytes(bytes)),
            Action::Link(path, target) => {
                let roots = wasip2::filesystem::preopens::get_directories();
                let (root, _) = roots.first().ok_or("WASI has no directory")?;
                root.symlink_at(&target, &path)?;
            }
            Action::Ambient => return Ok(ambient()),
            Action::Chance => {
                let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?;
                return Ok(format!(
                    "{} {}",
                    now.as_micros(),
                    RandomState::new().hash_one(())
                ));
            }
            Action::Fail(message) => return Err(message.into()),
            Action::Write(path, content) => fs::write(&path, content)?,
            Action::Log(message) => log::info(&message),
            Action::Print(text) => {
                print!("{text}");
                std::io::stdout().flush()?;
            }
            Action::Set(name, value) => drop(self.set.insert(name, value)),
            Action::Remove(name) => self.remove.push(name),
            Action::Type(name) => self.backend = Some(name),
            Action::Panic(message) => panic!("{message}"),
            Action::Exit => std::process::exit(0),
            Action::Spin => loop {
                black_box(());
            },
            Action::Sleep => std::thread::sleep(std::time::Duration::from_secs(3600)),
            Action::Allocate => loop {
                black_box(vec![1_u8; 1 << 20].leak());
            },
            Action::Recurse => return Ok(recurse::<1>(0).to_string()),
            Action::Sprawl => return Ok(recurse::<100_000>(0).to_string()),
        }
        Ok(String::new())
    }
}

fn run(command: &[String], input: &str) -> Result<String> {
    let finished = process::run(command, input.as_bytes())?;
    match finished.status {
        0 => Ok(String::from_utf8_lossy(&finished.stdout).into()),
        status => Err(format!("status {status}: {}", finished.stderr.escape_ascii()).into()),
    }
}

fn send(line: &str, headers: &BTreeMap<String, String>, body: String) -> Result<String> {
    let (method, url) = line
        .split_once(' ')
        .ok_or("the line needs a method and a URL")?;
    let request = Request::new(method, url).body(body);
    let request = headers.iter().fold(request, |request, (name, value)| {
        request.header(name, value)
    });
    let response = request.send()?;
    Ok(format!(
        "{} {:?} {}",
        response.status,
        response.headers,
        response.text()
    ))
}

fn encoding(name: &str) -> Encoding {
    match name {
        "json" => Encoding::Json,
        "base64" => Encoding::Base64,
        "url" => Encoding::Url,
        "shell" => Encoding::Shell,
        "dotenv" => Encoding::Dotenv,
        other => panic!("no encoding {other}"),
    }
}

fn ambient() -> String {
    format!(
        "env={} args={} dir={} file={} tcp={} udp={}",
        std::env::vars_os().count(),
        std::env::args_os().count(),
        std::fs::read_dir("/").is_ok() || std::fs::read_dir(".").is_ok(),
        std::fs::read("main.tf").is_ok(),
        std::net::TcpListener::bind("127.0.0.1:0").is_ok(),
        std::net::UdpSocket::bind("127.0.0.1:0").is_ok(),
    )
}

fn recurse<const BYTES: usize>(depth: u64) -> u64 {
    let frame = (BYTES > 1).then(|| black_box([0_u8; BYTES]));
    let below = if black_box(depth) == u64::MAX {
        0
    } else {
        recurse::<BYTES>(depth + 1)
    };
    black_box(below) + frame.map_or(1, |frame| u64::from(black_box(frame)[0]))
}

/// The SDK would copy each string, so this calls `process.run` as the canonical ABI lays it out.
fn alias(count: usize, bytes: usize) {
    #[link(wasm_import_module = "tfbox:step/process@1.2.0")]
    unsafe extern "C" {
        #[link_name = "run"]
        fn raw_run(words: *const u8, count: usize, input: *const u8, bytes: usize, result: *mut u8);
    }
    let word = "x".repeat(bytes);
    let (words, mut result) = (vec![(word.as_ptr(), word.len()); count], [0_u64; 8]);
    // SAFETY: the list is of valid strings, and the result has room.
    unsafe {
        raw_run(
            words.as_ptr().cast(),
            count,
            word.as_ptr(),
            0,
            result.as_mut_ptr().cast(),
        )
    }
}
