//! Stacks under a policy.

use std::fs;

use super::{Ran, Stack, tool};

pub const LOCAL_EXEC: &str = "[terraform]\nprovisioners = [\"local-exec\"]\n";

/// A resource whose provisioner runs `command`.
pub fn running(command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"run\" {{\n  provisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    )
}

/// The table that allows these servers, each a URL or an entry.
pub fn allowing(servers: &[&str]) -> String {
    let entry = |server: &&str| {
        server
            .trim_start_matches("http://")
            .split('/')
            .next()
            .unwrap()
            .to_owned()
    };
    format!(
        "[network]\nallow = {:?}\n",
        Vec::from_iter(servers.iter().map(entry))
    )
}

/// A resource that is made by a request to `url`.
pub fn requesting(url: &str) -> String {
    format!(
        "terraform {{\n  required_providers {{\n    restapi = {{ source = \"hashicorp/restapi\" }}\n  }}\n}}\n\
         provider \"restapi\" {{ uri = {url:?} }}\n\
         resource \"restapi_object\" \"it\" {{\n  path = \"/things\"\n  data = jsonencode({{ id = \"1\" }})\n}}\n"
    )
}

/// The lines that let a provisioner run the pinned Python. More keys of `[cli]` can follow.
pub fn with_python() -> String {
    format!("{LOCAL_EXEC}[cli]\nread = [{:?}]\n", tool("servers"))
}

/// A resource whose provisioner runs `script.py` with these arguments.
pub fn running_python(arguments: &str) -> String {
    running(&format!(
        "{} script.py {arguments}",
        tool("servers/bin/python3").display()
    ))
}

impl Stack {
    /// Writes the policy beside the stack, and gives runs a temporary directory of their own.
    pub fn with_policy(self, policy: &str) -> Self {
        let temporary = self.dir.with_file_name("tmp");
        fs::create_dir_all(&temporary).unwrap();
        self.set_policy(policy);
        self.with_env("TMPDIR", temporary)
    }

    pub fn set_policy(&self, policy: &str) -> &Self {
        self.write("../policy.toml", policy)
    }

    pub fn fenced(&self, line: &str) -> Ran {
        self.tfbox(&format!("--policy ../policy.toml {line}"))
    }

    pub fn fenced_apply(&self) -> Ran {
        self.fenced("apply --auto-approve")
    }

    pub fn temporary_files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.env["TMPDIR"]).unwrap();
        entries
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect()
    }
}

impl Ran {
    #[track_caller]
    pub fn refuses(self, what: &str) -> Self {
        self.fails("the policy does not allow").says(what)
    }

    /// The policy that a refusal's help asks for.
    #[track_caller]
    pub fn remedy(&self) -> String {
        let help = self.stderr.lines().find_map(|line| {
            Some(
                line.strip_prefix("help: ")?
                    .split_once("to allow it, add `")?
                    .1,
            )
        });
        let help = help.unwrap_or_else(|| panic!("no line is named in:\n{}", self.text()));
        match help.split_once("` under `") {
            Some((line, rest)) => format!("{}\n{line}\n", rest.split('`').next().unwrap()),
            None => format!("{}\n", help.split('`').next().unwrap()),
        }
    }
}
