//! The patterns of `allow.read` and `allow.write`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use crate::os::disk;

pub(in crate::sandbox) const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Matches absolute, normal paths.
#[derive(Debug, Clone)]
pub(crate) struct PathGlob {
    /// The part of the pattern before its first wildcard.
    pub base: PathBuf,
    /// What must match below `base`; `None` if the pattern is `base` itself.
    rest: Option<(String, GlobSet)>,
    /// How far below `base` a match can lie.
    pub(super) depth: usize,
    /// Whether the pattern was written from `/`.
    pub is_absolute: bool,
}

impl PathGlob {
    /// `*` stays within a directory and `**` crosses any number.
    pub fn parse(root: &Path, pattern: &str) -> Result<Self, String> {
        let is_absolute = pattern.starts_with('/');
        let Some(wildcard) = pattern.find(WILDCARDS) else {
            return Ok(Self {
                is_absolute,
                ..Self::exact(disk::normalize(root, pattern))
            });
        };
        let (base, rest) =
            pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        if rest.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err("`.`, `..` and empty parts cannot follow a wildcard".to_owned());
        }

        Ok(Self {
            base: disk::normalize(root, base),
            rest: Some((rest.to_owned(), compile(rest)?)),
            depth: if rest.contains("**") {
                usize::MAX
            } else {
                rest.split('/').count()
            },
            is_absolute,
        })
    }

    pub fn exact(path: PathBuf) -> Self {
        Self {
            base: path,
            rest: None,
            depth: 0,
            is_absolute: false,
        }
    }

    /// Whether this pattern surely matches every path that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match (&self.rest, &other.rest) {
            (_, None) => self.matches(&other.base),
            (Some((ours, _)), Some((theirs, _))) => {
                // `**` and `**/*.json` match alike however far below their base a match begins.
                let ending = ours.strip_prefix("**/");
                let is_alike =
                    ours == "**" || ending.is_some_and(|ending| theirs == ending || theirs == ours);
                (is_alike && other.base.starts_with(&self.base))
                    || (ours == theirs && self.base == other.base)
            }
            (None, Some(_)) => false,
        }
    }

    /// The pattern, as it would be written in `dir`.
    pub fn written(&self, dir: &Path) -> String {
        let base = globset::escape(&disk::relative(dir, &self.base));
        let parts = [
            base.trim_end_matches('/'),
            self.rest.as_ref().map_or("", |(rest, _)| rest),
        ];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("/")
    }

    pub fn has_wildcard(&self) -> bool {
        self.rest.is_some()
    }

    /// Whether the pattern names `path`, with no wildcard.
    pub(super) fn is_exactly(&self, path: &Path) -> bool {
        self.rest.is_none() && self.base == path
    }

    /// Whether `dir` is the pattern's base or lies below it, and a match can lie in it or further down.
    pub(super) fn may_match_below(&self, dir: &Path) -> bool {
        let (Some((rest, _)), Ok(below)) = (&self.rest, dir.strip_prefix(&self.base)) else {
            return false;
        };
        // The parts before `**`, or before a group that may hold a `/`, each match one name.
        let parts = rest.split('/').take_while(|part| !part.contains("**"));
        let mut pairs = parts.map_while(|part| compile(part).ok()).zip(below);
        below.iter().count() < self.depth && pairs.all(|(part, name)| part.is_match(name))
    }

    pub fn matches(&self, path: &Path) -> bool {
        match (&self.rest, path.strip_prefix(&self.base)) {
            (None, _) => path == self.base,
            (Some((_, rest)), Ok(below)) => below != Path::new("") && rest.is_match(below),
            (Some(_), Err(_)) => false,
        }
    }
}

/// Compiles `pattern` as a set of one glob, since a single glob panics if it is too large.
pub(in crate::sandbox) fn compile(pattern: &str) -> Result<GlobSet, String> {
    const MAX_BYTES: usize = 4096;
    if pattern.len() > MAX_BYTES {
        return Err(format!("it is longer than {MAX_BYTES} bytes"));
    }
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.and_then(|glob| GlobSet::new([glob]))
        .map_err(|error| error.kind().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_only_what_it_surely_matches() {
        let parse = |pattern| PathGlob::parse(Path::new("/r"), pattern).unwrap();
        for (ceiling, asked, expected) in [
            ("**", "a/*.json", true),
            ("**", "../*", false),
            ("a/**", "ab/*", false),
            ("a/*.json", "a/b.json", true),
            ("a/*.json", "a/*.json", true),
            ("a/*.json", "a/b/*.json", false),
            ("a/?", "a/*", false),
            ("**/*.json", "a/b/*.json", true),
            ("**/*.json", "a/**", false),
            ("a", "a/**", false),
        ] {
            assert_eq!(
                parse(ceiling).covers(&parse(asked)),
                expected,
                "{ceiling} {asked}"
            );
        }
    }

    #[test]
    fn a_pattern_knows_which_directories_can_hold_a_match() {
        for (pattern, dir, expected) in [
            ("*.tf", "/r", true),
            ("*.tf", "/r/a", false),
            ("env-*/*.tf", "/r/env-a", true),
            ("env-*/*.tf", "/r/other", false),
            ("env-*/**/*.tf", "/r/env-a/b/c", true),
            ("{a/b,c}/*.tf", "/r/a/b", true),
            ("**", "/elsewhere", false),
            ("a", "/r/a", false),
        ] {
            let glob = PathGlob::parse(Path::new("/r"), pattern).unwrap();
            assert_eq!(
                glob.may_match_below(Path::new(dir)),
                expected,
                "{pattern} {dir}"
            );
        }
    }

    #[test]
    fn patterns_match_what_they_name_and_no_more() {
        let root = Path::new("/r/[s]tack");
        for (pattern, path, expected) in [
            ("data/*.json", "data/a.json", true),
            ("data/*.json", "data/../data/a.json", true),
            ("data/*.json", "data/deep/a.json", false),
            ("data/*.json", "database/a.json", false),
            ("data/**", "data/deep/a", true),
            ("data/**", "data", false),
            ("data/**", "data/../main.tf", false),
            ("**", "../other/a", false),
            ("*/a", "../a", false),
            ("../common.yaml", "/r/common.yaml", true),
            ("./out", "out/a", false),
        ] {
            let glob = PathGlob::parse(root, pattern).unwrap();
            assert_eq!(
                glob.matches(&disk::normalize(root, path)),
                expected,
                "{pattern} {path}"
            );
        }
        assert!(PathGlob::parse(root, "*/../a").is_err());
    }
}
