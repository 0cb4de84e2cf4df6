//! Stacks under a policy.

use std::fs;

use super::{Ran, Stack};

pub const LOCAL_EXEC: &str = "[terraform]\nprovisioners = [\"local-exec\"]\n";

/// A resource whose provisioner runs `command`.
pub fn running(command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"run\" {{\n  provisioner \"local-exec\" {{ command = {command:?} }}\n}}\n"
    )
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
        let help = self
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix("help: to allow it, add `"));
        let help = help.unwrap_or_else(|| panic!("no line is named in:\n{}", self.text()));
        match help.split_once("` under `") {
            Some((line, rest)) => format!("{}\n{line}\n", rest.split('`').next().unwrap()),
            None => format!("{}\n", help.split('`').next().unwrap()),
        }
    }
}
