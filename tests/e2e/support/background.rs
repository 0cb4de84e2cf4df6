//! An apply that is held in the middle of a resource.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use super::{Ran, Stack};

/// `db` is created, and then `slow` prints its process's id until it is stopped.
pub const SLOW: &str = r#"
resource "terraform_data" "db" {}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.db]
  provisioner "local-exec" {
    command = "for _ in $(seq 3000); do echo $$; sleep 0.1; done"
  }
}
"#;

pub struct HeldApply {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    /// The provisioner's shell.
    pub provisioner: u32,
}

impl HeldApply {
    /// `stack` must have the module [`SLOW`].
    pub fn start(stack: &Stack) -> Self {
        Self::of(stack.tfbox_command("apply --auto-approve --json"))
    }

    pub fn of(mut command: Command) -> Self {
        let mut child = command
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let stdout = child.stdout.take().map(BufReader::new);
        let mut held = Self {
            child,
            stdout,
            provisioner: 0,
        };
        held.provisioner = held.wait_for(|event| event["message"].as_str()?.parse().ok());
        held
    }

    /// Reads events until `found` makes something of one.
    pub fn wait_for<T>(&mut self, found: impl Fn(&Value) -> Option<T>) -> T {
        let mut seen = String::new();
        for line in self.stdout.as_mut().unwrap().lines().map(Result::unwrap) {
            if let Some(it) = found(&serde_json::from_str(&line).unwrap()) {
                return it;
            }
            seen.extend([&line, "\n"]);
        }
        panic!("the run ended early:\n{seen}");
    }

    /// To the whole group, as a terminal or a CI system sends it.
    pub fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    /// The result has the events that were not read yet.
    pub fn wait(mut self) -> Ran {
        let mut stdout = String::new();
        if let Some(mut pipe) = self.stdout.take() {
            pipe.read_to_string(&mut stdout).unwrap();
        }
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr: String::new(),
        }
    }
}

impl Drop for HeldApply {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            let _ = self.child.wait();
        }
    }
}

/// Blocks until no process holds the stack's lock, which outlasts a killed tfbox.
pub fn wait_until_free(stack: &Stack) {
    let lock = std::fs::File::open(stack.dir.join(".tfbox/lock")).unwrap();
    lock.lock().and_then(|()| lock.unlock()).unwrap();
}

pub fn is_running(process: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat"))
        .is_ok_and(|stat| !stat.contains(") Z "))
}
