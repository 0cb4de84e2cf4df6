//! Someone who signs releases with GnuPG.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::{Ran, tool};

pub struct Publisher {
    /// Public, and armoured.
    pub key: String,
    pub fingerprint: String,
    home: TempDir,
}

impl Publisher {
    /// As HashiCorp's, a key that signs `by_subkey` is one of RSA.
    pub fn new(by_subkey: bool) -> Self {
        let mut publisher = Self {
            key: String::new(),
            fingerprint: String::new(),
            home: tempfile::tempdir().unwrap(),
        };
        publisher.gpg(if by_subkey {
            "--quick-generate-key Test rsa2048 cert"
        } else {
            "--quick-generate-key Test ed25519 sign"
        });
        let listed = publisher.gpg("--list-keys --with-colons");
        publisher.fingerprint = listed
            .lines()
            .find_map(|line| line.strip_prefix("fpr:"))
            .unwrap()
            .trim_matches(':')
            .to_owned();
        if by_subkey {
            publisher.gpg(&format!(
                "--quick-add-key {} rsa2048 sign",
                publisher.fingerprint
            ));
        }
        publisher.key = publisher.gpg("--armor --export");
        publisher
    }

    /// One armoured block with this publisher's key, and then `other`'s.
    pub fn keys_with(&self, other: &Self) -> String {
        fs::write(self.home.path().join("other"), &other.key).unwrap();
        self.gpg("--import other");
        self.gpg("--armor --export")
    }

    /// Detached, and binary.
    pub fn sign(&self, text: &str) -> Vec<u8> {
        fs::write(self.home.path().join("text"), text).unwrap();
        self.gpg("--yes --detach-sign text");
        fs::read(self.home.path().join("text.sig")).unwrap()
    }

    fn gpg(&self, line: &str) -> String {
        Ran::of(
            self.command("gpg")
                .args(["--batch", "--passphrase", ""])
                .args(line.split(' ')),
        )
        .succeeds()
        .stdout
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(tool("servers/bin").join(program));
        command
            .env_clear()
            .env("GNUPGHOME", self.home.path())
            .current_dir(&self.home);
        command
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        let _ = self
            .command("gpgconf")
            .args(["--kill", "gpg-agent"])
            .status();
    }
}
