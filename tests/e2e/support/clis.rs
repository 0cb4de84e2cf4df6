//! The pinned CLIs.

use super::{Stack, tool};

#[derive(Clone, Copy)]
pub struct Cli {
    set: &'static str,
    pub name: &'static str,
}

pub const NEWEST: [Cli; 2] = [
    Cli {
        set: "clis",
        name: "terraform",
    },
    Cli {
        set: "clis",
        name: "tofu",
    },
];
pub const ALL: [Cli; 4] = [
    NEWEST[0],
    NEWEST[1],
    Cli {
        set: "oldest",
        name: "terraform",
    },
    Cli {
        set: "oldest",
        name: "tofu",
    },
];

impl Cli {
    pub fn stack(self, module: &str, configuration: &str) -> Stack {
        println!("with {} from {}", self.name, self.set);
        let stack = Stack::new(module, &self.chosen(configuration));
        let path = format!(
            "{}/bin:{}",
            tool(self.set).display(),
            stack.env["PATH"].display()
        );
        stack.with_env("PATH", path)
    }

    pub fn is_newest(self) -> bool {
        self.set == "clis"
    }

    pub fn chosen(self, configuration: &str) -> String {
        format!("cli = \"{}\"\n{configuration}", self.name)
    }
}
