//! An apply through the relay is stopped, or loses one of its processes, while a provider is at work.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Stdio};
use std::sync::{Mutex, mpsc};

use rustix::process::Signal;

use crate::support::background::wait_until_free;
use crate::support::clis::{ALL, Cli};
use crate::support::http_backend::HttpBackend;
use crate::support::relay::*;
use crate::support::web::{WebServer, reply};
use crate::support::*;

/// An apply that has made `random_pet.a`. Its request for `restapi_object.slow` is not answered yet, and
/// that provider takes no notice of a stop. `time_sleep.long` ends only if a stop reaches its own.
struct Held {
    stack: Stack,
    backend: HttpBackend,
    run: Child,
    stderr: Lines<BufReader<ChildStderr>>,
    relay: u32,
    providers: Vec<u32>,
    /// Dropping it lets the API answer.
    release: mpsc::Sender<()>,
    _api: WebServer,
}

impl Held {
    fn start(cli: Cli) -> Self {
        let ((arriving, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
        let released = Mutex::new(released);
        let api = WebServer::start(move |request| {
            if request.method == "POST" {
                let _ = arriving.send(());
                let _ = released.lock().unwrap().recv();
            }
            reply(200, "", r#"{"id":"1"}"#)
        });
        let module = format!(
            r#"{PET}
terraform {{
  required_providers {{
    restapi = {{ source = "hashicorp/restapi" }}
  }}
}}
provider "restapi" {{ uri = "{}" }}
resource "restapi_object" "first" {{
  path = "/things"
  data = jsonencode({{ id = "1" }})
  depends_on = [random_pet.a]
}}
resource "restapi_object" "slow" {{
  path = "/things"
  data = jsonencode({{ id = "1" }})
  depends_on = [restapi_object.first]
}}
resource "time_sleep" "long" {{ create_duration = "1h" }}
"#,
            api.url
        );

        let backend = HttpBackend::start();
        let stack = cli.stack(&module, &backend.table());
        let mut command = stack.tfbox_command("apply --auto-approve");
        let mut run = command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stderr = BufReader::new(run.stderr.take().unwrap()).lines();
        stderr.find(|line| line.as_ref().unwrap().contains("time_sleep.long: creating"));
        // That line comes just before the provider is called, so a whole resource is made in between.
        arrived.recv().unwrap();
        release.send(()).unwrap();
        arrived.recv().unwrap();

        let [relay] = descendants_with(run.id(), "tfbox-relay")[..] else {
            panic!("the apply has no relay");
        };
        Self {
            providers: descendants_with(relay, "terraform-provider-"),
            relay,
            stack,
            backend,
            run,
            stderr,
            release,
            _api: api,
        }
    }

    /// Lets the API answer after the `mishap`. Returns what tfbox has printed and the state, once all the
    /// processes have ended, the first resource is saved, and nothing is left behind.
    fn after(mut self, mishap: impl FnOnce(&Self)) -> (Ran, String) {
        let ends: Vec<_> = [&self.providers[..], &[self.relay]]
            .concat()
            .into_iter()
            .map(end_of)
            .collect();
        mishap(&self);
        drop(self.release);
        let stderr: String = self.stderr.map(|line| line.unwrap() + "\n").collect();
        let code = self.run.wait().unwrap().code();
        wait_until_free(&self.stack);
        ends.into_iter().for_each(|ended| ended());

        let stored = self.backend.stored();
        assert!(
            stored.state.contains("random_pet") && stored.lock.is_none(),
            "{stderr}"
        );
        let left = self.stack.dir.parent().unwrap().read_dir().unwrap();
        let left: Vec<_> = left.map(|entry| entry.unwrap().file_name()).collect();
        assert!(!format!("{left:?}").contains("tfbox-run"), "{left:?}");
        let stdout = String::new();
        (
            Ran {
                code,
                stdout,
                stderr,
            },
            stored.state.clone(),
        )
    }
}

#[test]
fn a_stop_reaches_the_providers_and_lets_them_finish() {
    for cli in ALL {
        let (ran, state) = Held::start(cli).after(|held| send(Signal::TERM, held.run.id()));
        ran.fails("stopped by SIGTERM").never_says("crashed");
        assert!(state.contains("\"slow\""));
    }
}

#[test]
fn the_relay_outlasts_a_signal_to_all_of_tfboxs_processes() {
    let (ran, state) = Held::start(ALL[0]).after(|held| {
        send(Signal::TERM, held.relay);
        send(Signal::TERM, held.run.id());
    });
    ran.fails("stopped by SIGTERM")
        .never_says("did not respond");
    assert!(state.contains("\"slow\""));
}

#[test]
fn the_relay_outlasts_a_killed_tfbox() {
    for cli in ALL {
        let (ran, state) = Held::start(cli).after(|held| kill(Signal::KILL, &[held.run.id()]));
        assert_eq!(ran.code, None);
        assert!(state.contains("\"slow\""));
    }
}

#[test]
fn a_providers_crash_is_shown() {
    let (ran, _) = Held::start(ALL[0]).after(|held| kill(Signal::ABORT, &held.providers));
    ran.fails("the provider hashicorp/restapi has crashed")
        .says("SIGABRT")
        .says("goroutine");
}

#[test]
fn a_killed_relay_loses_nothing_and_leaves_no_provider_running() {
    for cli in ALL {
        let (ran, _) = Held::start(cli).after(|held| kill(Signal::KILL, &[held.relay]));
        ran.fails("relay has died").says("restapi_object.slow");
    }
}

/// Returns once the processes have ended.
fn kill(signal: Signal, processes: &[u32]) {
    for &process in processes {
        let ended = end_of(process);
        send(signal, process);
        ended();
    }
}
