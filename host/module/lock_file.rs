//! Reads `.terraform.lock.hcl`, and adds hashes to it.

use std::collections::BTreeMap;
use std::path::Path;

use super::flavor::Flavor;
use super::provider_address::Provider;
use crate::literal::hcl::{self, Item, Tokens};
use crate::literal::source::Mistake;
use crate::os::disk;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Error, Json};

pub(crate) const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Default)]
pub(crate) struct LockFile {
    text: String,
    pub providers: BTreeMap<Provider, Locked>,
}

#[derive(Clone, Default)]
pub(crate) struct Locked {
    /// The version, which is safe as the name of a file.
    pub version: String,
    pub hashes: Vec<String>,
    /// The offset in the file of the bracket that opens `hashes`.
    offset: usize,
}

impl LockFile {
    pub fn read(dir: &Path, flavor: Flavor) -> Result<Self> {
        if !dir.join(LOCK_FILE).exists() {
            return Ok(Self::default());
        }
        let text = disk::read_lossy(dir, LOCK_FILE)?;
        let providers = parse(&text, flavor)
            .map_err(|mistake| Error::invalid(mistake.describe(LOCK_FILE, &text)))?;
        Ok(Self { text, providers })
    }

    /// A lock file from another platform knows this one's package only by the hash of its zip
    /// (`zh:`), and the cache holds it unpacked. Where the file trusts every zip of the release that
    /// `verified` was checked against, this adds the hash of the content (`h1:`), as `init` does
    /// after a download. Returns the new text, if there is any to add.
    pub fn with_hashes(&self, verified: &[(&Provider, &[String])]) -> Option<String> {
        let addition = |&(provider, hashes): &(&Provider, &[String])| {
            let locked = self.providers.get(provider)?;
            let (zips, contents): (Vec<_>, Vec<_>) =
                hashes.iter().partition(|hash| hash.starts_with("zh:"));
            let is_known = |hash: &&String| locked.hashes.contains(hash);
            let new = contents.into_iter().filter(|hash| !is_known(hash));
            let lines: String = new
                .map(|hash| format!("\n    {},", hcl_text::string(hash)))
                .collect();
            (!zips.is_empty() && zips.iter().all(is_known) && !lines.is_empty())
                .then_some((locked.offset + 1, lines))
        };
        let additions: BTreeMap<_, _> = verified.iter().filter_map(addition).collect();

        // Insert from the end, so that the earlier offsets stay right.
        let mut text = self.text.clone();
        for (&offset, lines) in additions.iter().rev() {
            text.insert_str(offset, lines);
        }
        (!additions.is_empty()).then_some(text)
    }
}

pub(crate) fn is_version(text: &str) -> bool {
    text.len() <= 100
        && text.starts_with(|first: char| first.is_ascii_digit())
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || ".+-".contains(character))
}

fn parse(text: &str, flavor: Flavor) -> Result<BTreeMap<Provider, Locked>, Mistake> {
    let tokens = hcl::lex(text)?;
    let mut providers = BTreeMap::new();
    for block in hcl::items(Tokens(&tokens))? {
        let ("provider", Some([source])) = (block.name.text, block.labels.as_deref()) else {
            continue;
        };

        let mut locked = Locked::default();
        for Item { name, content, .. } in hcl::items(block.content)? {
            let value = Json::from_compact(hcl::to_json(content)?);
            match (name.text, content.first()) {
                ("version", _) => locked.version = value.to_text().into_owned(),
                ("hashes", Some(bracket)) if bracket.is("[") => {
                    locked.hashes = value
                        .node()
                        .scalars()
                        .map(|hash| hash.to_text().into())
                        .collect();
                    locked.offset = bracket.mistake("").offset;
                }
                _ => {}
            }
        }

        let provider = Provider::parse(source, flavor).filter(|_| is_version(&locked.version));
        let malformed = || {
            block
                .name
                .mistake("this needs a provider's address and a `version`")
        };
        providers.insert(provider.ok_or_else(malformed)?, locked);
    }
    Ok(providers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contents_hash_is_added_only_for_a_release_that_the_file_trusts() {
        let text = "provider \"h/a/b\" {\n  version = \"1.0.0\"\n  hashes = [\n    \"h1:mac\",\n    \"zh:1\",\n    \"zh:2\",\n  ]\n}\n";
        let file = LockFile {
            text: text.into(),
            providers: parse(text, Flavor::Tofu).unwrap(),
        };
        let provider = Provider::parse("h/a/b", Flavor::Tofu).unwrap();
        let with = |hashes: &[&str]| {
            let hashes: Vec<_> = hashes.iter().map(|&hash| hash.to_owned()).collect();
            file.with_hashes(&[(&provider, &hashes)])
        };
        let added = text.replace("[\n", "[\n    \"h1:linux\",\n");
        assert_eq!(with(&["h1:linux", "zh:1", "zh:2"]), Some(added));
        assert_eq!(with(&["h1:linux", "zh:1", "zh:3"]), None);
        assert_eq!(with(&["h1:linux"]), None);
        assert_eq!(with(&["h1:mac", "zh:1"]), None);
    }
}
