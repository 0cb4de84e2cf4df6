//! `TF_CLI_ARGS` and `TF_CLI_ARGS_COMMAND`, whose words the CLI adds to its command line.

use std::num::NonZeroU32;

use crate::os::Environment;

/// These flags change how a command runs or looks, and not what it does.
const HARMLESS: [&str; 11] = [
    "no-color",
    "input",
    "auto-approve",
    "compact-warnings",
    "concise",
    "consolidate-warnings",
    "consolidate-errors",
    "json",
    "lock",
    "lock-timeout",
    "parallelism",
];

/// A flag that bears on what a command does.
#[derive(Debug, PartialEq)]
pub(crate) struct ExtraFlag {
    /// The environment variable that has it.
    pub origin: String,
    /// The flag's name, with no dashes. It is empty for a word that is no flag.
    pub name: String,
    /// The flag's value, which may be a secret.
    pub value: Option<String>,
}

impl ExtraFlag {
    /// The flags that `environment` has for `command`, in the CLI's order.
    pub fn all_for(environment: &Environment, command: &str) -> Vec<Self> {
        let mut flags = Self::with_harmless(environment, command);
        flags.retain(|flag| !HARMLESS.contains(&&*flag.name));
        flags
    }

    /// The `-parallelism` that `environment` gives to a plan or an apply; the lesser if both have one.
    pub fn parallelism(environment: &Environment) -> Option<NonZeroU32> {
        let flags = ["plan", "apply"].map(|command| Self::with_harmless(environment, command));
        let given = flags
            .into_iter()
            .flatten()
            .filter(|flag| flag.name == "parallelism");
        given.filter_map(|flag| flag.value?.parse().ok()).min()
    }

    fn with_harmless(environment: &Environment, command: &str) -> Vec<Self> {
        let origins = [format!("TF_CLI_ARGS_{command}"), "TF_CLI_ARGS".to_owned()];
        let read =
            |origin: &String| Self::parse(origin, environment.text(origin).unwrap_or_default());
        origins.iter().flat_map(read).collect()
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.value == other.value
    }

    fn parse(origin: &str, line: &str) -> Vec<Self> {
        // The CLI refuses a line that cannot be split, so that is kept as one word.
        let words = shlex::split(line).unwrap_or_else(|| vec![line.to_owned()]);
        let mut words = words.into_iter().peekable();

        let mut flags = Vec::new();
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            let (name, value) = match flag.split_once('=') {
                _ if !word.starts_with('-') => ("", Some(word.clone())),
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (flag, words.next_if(|next| !next.starts_with('-'))),
            };
            flags.push(Self {
                origin: origin.to_owned(),
                name: name.to_owned(),
                value,
            });
        }
        flags
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_read_in_each_of_their_spellings() {
        let line =
            r#"-no-color -var 'a=b c' --target=x.y -parallelism 3 -destroy -var-file="p q" stray"#;
        let environment = Environment::new([("TF_CLI_ARGS".into(), line.into())].into());
        assert_eq!(ExtraFlag::parallelism(&environment), NonZeroU32::new(3));
        let flags = ExtraFlag::all_for(&environment, "plan");
        let read: Vec<_> = flags
            .iter()
            .map(|flag| (&*flag.name, flag.value.as_deref()))
            .collect();
        let expected = [
            ("var", Some("a=b c")),
            ("target", Some("x.y")),
            ("destroy", None),
            ("var-file", Some("p q")),
            ("", Some("stray")),
        ];
        assert_eq!(read, expected);
    }
}
