//! The patterns of `allow.read` and `allow.write`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use crate::disk;

/// Matches absolute, normal paths.
#[derive(Debug, Clone)]
pub(crate) struct PathGlob {
    /// The part of the pattern before its first wildcard.
    pub(super) base: PathBuf,
    /// What must match below `base`; `None` if the pattern is `base` itself.
    rest: Option<GlobSet>,
    /// How far below `base` a match can lie.
    pub(super) depth: usize,
}

impl PathGlob {
    /// `*` stays within a directory and `**` crosses any number.
    pub fn parse(root: &Path, pattern: &str) -> Result<Self, String> {
        let Some(wildcard) = pattern.find(['*', '?', '[', '{', '\\']) else {
            return Ok(Self::exact(disk::normalize(root, pattern)));
        };
        let (base, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |it| it + 1));
        if rest.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err("`.`, `..` and empty parts cannot follow a wildcard".to_owned());
        }

        Ok(Self {
            base: disk::normalize(root, base),
            rest: Some(compile(rest)?),
            depth: if rest.contains("**") { usize::MAX } else { rest.split('/').count() },
        })
    }

    pub fn exact(path: PathBuf) -> Self {
        Self { base: path, rest: None, depth: 0 }
    }

    pub(super) fn matches(&self, path: &Path) -> bool {
        match (&self.rest, path.strip_prefix(&self.base)) {
            (None, _) => path == self.base,
            (Some(rest), Ok(below)) => below != Path::new("") && rest.is_match(below),
            (Some(_), Err(_)) => false,
        }
    }
}

/// A set of one, since a single glob panics if it is too large.
pub(in crate::sandbox) fn compile(pattern: &str) -> Result<GlobSet, String> {
    const MAX_BYTES: usize = 4096;
    if pattern.len() > MAX_BYTES {
        return Err(format!("it is longer than {MAX_BYTES} bytes"));
    }
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.and_then(|glob| GlobSet::new([glob])).map_err(|error| error.kind().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(glob.matches(&disk::normalize(root, path)), expected, "{pattern} {path}");
        }
        assert!(PathGlob::parse(root, "*/../a").is_err());
    }
}
