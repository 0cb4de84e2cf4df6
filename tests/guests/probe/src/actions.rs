//! What a script can do.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::Write;
use std::time::SystemTime;

use serde::Deserialize;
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
        script.mark("context", format!("{} {} {}", context.step, context.stack, context.workspace));
        for (name, described) in input {
            let value = &described["value"];
            script.mark(&name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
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
        let expand_text =
            |text: String| self.marks.iter().fold(text, |text, (mark, it)| text.replace(mark, it));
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
            Action::Ambient => return Ok(ambient()),
            Action::Chance => {
                let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?;
                return Ok(format!("{} {}", now.as_micros(), RandomState::new().hash_one(())));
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
            Action::Recurse => return Ok(recurse(0).to_string()),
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

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
