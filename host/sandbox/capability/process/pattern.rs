//! The patterns of `allow.exec` and `allow.exec_unconfined`.

/// A program and its arguments. `*` stands for one argument that is not an option, and a final
/// `**` for any that remain.
#[derive(Debug, Clone)]
pub(crate) struct CommandPattern {
    words: Vec<String>,
    open_ended: bool,
}

impl CommandPattern {
    pub fn parse(mut words: Vec<String>) -> Result<Self, String> {
        let open_ended = words.pop_if(|last| last == "**").is_some();
        if words.first().is_none_or(|program| program == "*") {
            return Err("a command must begin with the name of its program".to_owned());
        }
        if words.iter().any(|word| word == "**") {
            return Err("`**` may only come last".to_owned());
        }
        Ok(Self { words, open_ended })
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The words as they are written, with the final `**`.
    pub fn written(&self) -> Vec<String> {
        self.words
            .iter()
            .cloned()
            .chain(self.open_ended.then(|| "**".to_owned()))
            .collect()
    }

    /// Whether this pattern matches every command that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        (self.open_ended || !other.open_ended) && self.matches(&other.words)
    }

    /// The words of a matching `command` that wildcards stand for.
    pub fn chosen<'a>(&self, command: &'a [String]) -> impl Iterator<Item = &'a String> {
        let is_free = |index: usize| self.words.get(index).is_none_or(|word| word == "*");
        command
            .iter()
            .enumerate()
            .filter(move |&(index, _)| is_free(index))
            .map(|(_, word)| word)
    }

    pub fn matches(&self, command: &[String]) -> bool {
        let fits = |(wanted, word): (&String, &String)| {
            if wanted == "*" {
                !word.starts_with('-')
            } else {
                wanted == word
            }
        };
        let length = self.words.len();
        (command.len() == length || (self.open_ended && command.len() > length))
            && self.words.iter().zip(command).all(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn wildcards_match_as_documented() {
        for (pattern, command, expected) in [
            ("date +%Y", "date +%Y", true),
            ("date +%Y", "date +%Y -u", false),
            ("date +%Y", "date", false),
            ("date", "/bin/date", false),
            ("git show *", "git show HEAD", true),
            ("git show *", "git show --output=x", false),
            ("git show *", "git show", false),
            ("git show a*", "git show ab", false),
            ("jq **", "jq", true),
            ("jq -r **", "jq -r --arg a b", true),
            ("jq -r **", "jq -n", false),
        ] {
            let parsed = CommandPattern::parse(words(pattern)).unwrap();
            assert_eq!(
                parsed.matches(&words(command)),
                expected,
                "{pattern}: {command}"
            );
        }
    }

    #[test]
    fn a_pattern_covers_only_narrower_ones() {
        let parse = |text| CommandPattern::parse(words(text)).unwrap();
        for (ceiling, asked, expected) in [
            ("git show *", "git show HEAD", true),
            ("git show *", "git show *", true),
            ("git **", "git show **", true),
            ("git show HEAD", "git show *", false),
            ("git show *", "git show * **", false),
            ("git show **", "git **", false),
        ] {
            assert_eq!(
                parse(ceiling).covers(&parse(asked)),
                expected,
                "{ceiling}: {asked}"
            );
        }
    }

    #[test]
    fn the_program_must_be_named() {
        for pattern in ["", "*", "**", "* x", "a ** b"] {
            assert!(CommandPattern::parse(words(pattern)).is_err(), "{pattern}");
        }
    }
}
