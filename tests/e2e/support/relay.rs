//! Ways to tell who runs a stack's providers, and to get at their processes.

use std::path::PathBuf;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};

use super::{Ran, Stack, tool};

pub const PET: &str = "resource \"random_pet\" \"a\" {}\n";

/// The release of `hashicorp/random` in the mirror that [`Stack::with_own_mirror`] makes.
pub const PET_PACKAGE: &str = "../mirror/registry.terraform.io/hashicorp/random/3.7.2";

impl Stack {
    /// Puts a script before each CLI that notes its calls, and keeps what `show` prints in `../shown`.
    pub fn watched(self) -> Self {
        let top = self.dir.parent().unwrap().display();
        for name in ["terraform", "tofu"] {
            let mut programs = env::split_paths(&self.env["PATH"]).map(|dir| dir.join(name));
            let real = programs.find(|path| path.is_file()).unwrap();
            let script = format!(
                "#!/bin/sh\necho \"$1${{TF_REATTACH_PROVIDERS:+*}}\" >>'{top}/calls'\n\
                 [ \"$1\" = show ] || exec {real:?} \"$@\"\n\
                 {real:?} \"$@\" >'{top}/shown' && cat '{top}/shown'\n"
            );
            let path = format!("../watching/{name}");
            self.write(&path, script).make_executable(&path);
        }
        let path = format!("{top}/watching:{}", self.env["PATH"].display());
        self.with_env("PATH", path)
    }

    /// The subcommands since this was last called. Each that had providers attached has a `*`.
    pub fn calls(&self) -> String {
        let calls = self.read("../calls");
        self.remove("../calls");
        let calls: Vec<_> = calls
            .lines()
            .filter(|call| !call.starts_with("version"))
            .collect();
        calls.join(" ")
    }

    /// Gives the stack a cache of its own, and a mirror with a copy of `hashicorp/random`.
    pub fn with_own_mirror(self) -> Self {
        let original = tool("mirror/registry.terraform.io/hashicorp/random/3.7.2");
        let copy = self.dir.join(PET_PACKAGE);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        Ran::of(self.command("cp").arg("-rL").arg(original).arg(copy)).succeeds();

        let mirror = self.dir.with_file_name("mirror");
        let configuration =
            format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}");
        self.write("../cli.tfrc", configuration);
        self.with_own_cache()
    }

    /// The one program below `dir` that is a provider's.
    #[track_caller]
    pub fn provider_in(&self, dir: &str) -> PathBuf {
        let found =
            Ran::of(
                self.command("find")
                    .args(["-L", dir, "-name", "terraform-provider-*"]),
            );
        let [path] = found.stdout.lines().collect::<Vec<_>>()[..] else {
            panic!("{dir} has:\n{}", found.text());
        };
        self.dir.join(path)
    }
}

pub fn descendants(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let children = lists.split_whitespace().map(|id| id.parse().unwrap());
    children
        .flat_map(|child| [child].into_iter().chain(descendants(child)))
        .collect()
}

/// The descendants of `process` whose command line has `text`.
pub fn descendants_with(process: u32, text: &str) -> Vec<u32> {
    let has_text = |id: &u32| {
        fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.contains(text))
    };
    descendants(process).into_iter().filter(has_text).collect()
}

pub fn send(signal: Signal, process: u32) {
    let _ = kill_process(Pid::from_raw(process.cast_signed()).unwrap(), signal);
}

/// Returns a function that blocks until `process` has ended.
pub fn end_of(process: u32) -> impl FnOnce() {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let id = Pid::from_raw(process.cast_signed()).unwrap();
    let descriptor = rustix::process::pidfd_open(id, rustix::process::PidfdFlags::empty()).unwrap();
    move || {
        let patience = Timespec {
            tv_sec: 120,
            tv_nsec: 0,
        };
        let ended = poll(
            &mut [PollFd::new(&descriptor, PollFlags::IN)],
            Some(&patience),
        );
        assert_eq!(ended, Ok(1), "{process} is still running");
    }
}
