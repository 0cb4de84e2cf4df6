//! Many stacks below one directory.

use super::{Ran, Stack};

pub const APPLY_ALL: &str = "apply --all --auto-approve";

/// A resource, and its id as the output `id`. It takes the variable `from`.
pub const LINK: &str = "variable \"from\" { default = \"\" }\n\
                        resource \"terraform_data\" \"db\" { input = var.from }\n\
                        output \"id\" { value = terraform_data.db.id }\n";

/// The table that makes a [`LINK`] follow the one in `../NAME`. More keys can follow.
pub fn after(name: &str) -> String {
    format!("[inputs.{name}]\nstack = \"../{name}\"\nvars = {{ from = \"id\" }}\n")
}

impl Stack {
    /// A directory that is no stack itself. Each member has a path, a module and a configuration.
    pub fn repository(members: &[(&str, &str, &str)]) -> Self {
        let top = Self::new("", "");
        for name in ["main.tf", "tfbox.toml"] {
            std::fs::remove_file(top.dir.join(name)).unwrap();
        }
        for (path, module, configuration) in members {
            top.write(&format!("{path}/main.tf"), module);
            top.write(&format!("{path}/tfbox.toml"), configuration);
        }
        top
    }

    #[track_caller]
    pub fn output_of(&self, member: &str, name: &str) -> serde_json::Value {
        self.tfbox(&format!(
            "-C {member} output {name} --json --show-sensitive"
        ))
        .succeeds()
        .json()
    }

    /// `line` is split at spaces.
    #[track_caller]
    pub fn git(&self, line: &str) -> Ran {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"];
        Ran::of(
            self.command("git")
                .env("HOME", "/nowhere")
                .args(identity)
                .args(line.split(' ')),
        )
        .succeeds()
    }

    /// Commits all that is there, less what runs leave, in a repository that is made if need be.
    pub fn commit(&self) -> &Self {
        self.write(".gitignore", ".terraform/\n*.tfstate*\nzz_*\n");
        for line in ["init", "add --all", "commit -m change"] {
            self.git(line);
        }
        self
    }

    /// Whether the default local state of `member` has a resource.
    pub fn is_live(&self, member: &str) -> bool {
        let path = format!("{member}/terraform.tfstate");
        self.has(&path) && self.read(&path).contains("instances")
    }

    /// The stacks that `graph` lists with `flags`.
    #[track_caller]
    pub fn selected(&self, flags: &str) -> Vec<String> {
        let graph = self
            .tfbox(&format!("graph --json {flags}"))
            .succeeds()
            .json();
        graph["stacks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["stack"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Ran {
    /// The closing table of `--all --json`, each row as `STACK STATUS`.
    #[track_caller]
    pub fn statuses(&self) -> Vec<String> {
        let row = |it: &serde_json::Value| {
            format!(
                "{} {}",
                it["stack"].as_str().unwrap(),
                it["status"].as_str().unwrap()
            )
        };
        self.event("stacks")["stacks"]
            .as_array()
            .unwrap()
            .iter()
            .map(row)
            .collect()
    }

    pub fn count(&self, r#type: &str) -> usize {
        self.events()
            .iter()
            .filter(|it| it["type"] == r#type)
            .count()
    }
}
