//! What a provider says of itself before it is configured. A large one spends seconds on that, so its
//! answers are kept, by the digest of its package.

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::handshake::Protocol;
use super::package::Package;
use super::protobuf::{self, Field};
use crate::os::{CachePart, HostSettings, disk};

/// The CLI takes no larger answer.
const MAX_BYTES: u64 = 256 << 20;

/// Above this, it is worth finding out which types a run needs.
const LARGE_BYTES: usize = 512 << 10;

/// The fields of the two answers, which are the same in both protocols.
const PROVIDER: u64 = 1;
const DIAGNOSTICS: u64 = 4;
const CAPABILITIES: u64 = 6;
const IDENTITY_DIAGNOSTICS: u64 = 2;

/// The maps with thousands of entries: resources, data sources and lists, and then identities.
const LARGE_MAPS: [u64; 3] = [2, 3, 9];
const IDENTITY_MAPS: [u64; 1] = [1];

/// The capability by which a provider does without being asked for its schemas.
const SCHEMA_IS_OPTIONAL: u64 = 2;

/// The way from a schema to whether each of its attributes is required.
const BLOCK: u64 = 2;
const ATTRIBUTES: u64 = 2;
const IS_REQUIRED: u64 = 4;

/// A provider's answers, as it has encoded them.
pub(crate) struct Description {
    pub protocol: Protocol,
    pub schemas: Bytes,
    /// This is empty if the provider has no identities.
    pub identities: Bytes,
}

impl Description {
    /// Where the description of `package` is kept. Only tfbox writes there.
    pub fn path(host: &HostSettings, package: &Package) -> Option<PathBuf> {
        let cache = host.open_cache(CachePart::Providers).ok()?;
        Some(cache.join("schemas").join(package.name()))
    }

    /// `None` if the file is missing or damaged.
    pub fn read(path: &Path) -> Option<Self> {
        let file = Bytes::from(disk::read(path, MAX_BYTES).ok()?);
        let (checksum, rest) = file.split_first_chunk()?;
        let (&[protocol, a, b, c, d], answers) = rest.split_first_chunk()?;
        let (schemas, identities) =
            answers.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)?;
        let protocol = [Protocol::Five, Protocol::Six]
            .into_iter()
            .find(|&known| known as u8 == protocol)?;
        (crc32fast::hash(rest) == u32::from_be_bytes(*checksum)).then(|| Self {
            protocol,
            schemas: file.slice_ref(schemas),
            identities: file.slice_ref(identities),
        })
    }

    /// Writes a checksum, the protocol, the length of the first answer, and both answers. Those with a
    /// warning or an error are refused, since that may not hold for another run.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let has = |message, number| protobuf::value_of(message, number).is_some();
        if !has(&self.schemas, PROVIDER)
            || has(&self.schemas, DIAGNOSTICS)
            || has(&self.identities, IDENTITY_DIAGNOSTICS)
        {
            return Err(io::Error::other("its schemas come with a diagnostic"));
        }

        let length = u32::try_from(self.schemas.len()).map_err(io::Error::other)?;
        let rest = [
            &[self.protocol as u8][..],
            &length.to_be_bytes(),
            &self.schemas,
            &self.identities,
        ]
        .concat();
        let checksum = crc32fast::hash(&rest).to_be_bytes();
        disk::create_private_dir(path.parent().unwrap_or(path))?;
        disk::copy_private(path, io::Read::chain(&checksum[..], &rest[..]))
    }

    pub fn is_large(&self) -> bool {
        self.schemas.len() > LARGE_BYTES
    }

    /// Whether a module may be validated against it, in any environment. The older SDK calls a required
    /// argument optional while a variable gives its default, as is usual for a token. A small provider
    /// is asked rather than trusted, which costs next to nothing.
    pub fn holds_anywhere(&self) -> bool {
        let block = protobuf::value_of(&self.schemas, PROVIDER)
            .and_then(|schema| protobuf::value_of(schema, BLOCK));
        let is_required = |field: &Field<'_>| {
            field.number == ATTRIBUTES && protobuf::value_of(field.value, IS_REQUIRED) == Some(&[1])
        };
        self.is_large()
            && protobuf::fields(block.unwrap_or_default())
                .is_some_and(|fields| !fields.iter().any(is_required))
    }

    /// Whether each of the provider's processes must be asked for its schemas before any other call.
    pub fn must_be_asked(&self) -> bool {
        protobuf::value_of(&self.schemas, CAPABILITIES)
            .and_then(|capabilities| protobuf::value_of(capabilities, SCHEMA_IS_OPTIONAL))
            != Some(&[1])
    }

    /// The same description, with only the types that `is_needed` picks.
    pub fn cut_down(&self, is_needed: impl Fn(&str) -> bool) -> Self {
        Self {
            protocol: self.protocol,
            schemas: cut_down(&self.schemas, &LARGE_MAPS, &is_needed),
            identities: cut_down(&self.identities, &IDENTITY_MAPS, &is_needed),
        }
    }
}

/// Takes entries out of the fields `maps`. What cannot be read stays.
fn cut_down(message: &Bytes, maps: &[u64], is_needed: &dyn Fn(&str) -> bool) -> Bytes {
    let Some(fields) = protobuf::fields(message) else {
        return message.clone();
    };
    let stays = |field: &&Field<'_>| {
        !maps.contains(&field.number)
            || protobuf::value_of(field.value, 1)
                .and_then(|key| str::from_utf8(key).ok())
                .is_none_or(is_needed)
    };
    let kept: Vec<_> = fields
        .iter()
        .filter(stays)
        .map(|field| field.whole)
        .collect();
    kept.concat().into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn field(number: u8, value: &[u8]) -> Vec<u8> {
        [&[number << 3 | 2, value.len() as u8], value].concat()
    }

    fn entry(number: u8, key: &str) -> Vec<u8> {
        field(number, &[field(1, key.as_bytes()), field(2, b"")].concat())
    }

    fn described(schemas: &[Vec<u8>]) -> Description {
        Description {
            protocol: Protocol::Six,
            schemas: schemas.concat().into(),
            identities: [entry(1, "a"), entry(1, "b")].concat().into(),
        }
    }

    #[test]
    fn only_types_that_are_not_needed_are_cut() {
        let (function, unknown) = (entry(7, "b"), vec![15 << 3, 0x80, 1]);
        let kept = [field(1, b""), entry(2, "a"), function, unknown];
        let whole = described(&[&[entry(2, "b"), entry(3, "b")], &kept[..]].concat());
        let cut = whole.cut_down(|name| name == "a");
        assert_eq!(cut.schemas, kept.concat());
        assert_eq!(cut.identities, entry(1, "a"));
    }

    #[test]
    fn a_provider_is_asked_unless_it_says_that_it_need_not_be() {
        let with = |capabilities: &[u8]| described(&[field(6, capabilities)]).must_be_asked();
        assert!(!with(&[1 << 3, 1, 2 << 3, 1]));
        assert!(with(&[1 << 3, 1]) && described(&[]).must_be_asked());
    }

    #[test]
    fn only_a_large_provider_that_requires_no_argument_goes_unasked() {
        let holds = |attribute: &[u8], types: usize| {
            let provider = field(1, &field(2, &field(2, attribute)));
            described(&[provider, entry(2, "type").repeat(types)]).holds_anywhere()
        };
        let (required, optional) = ([4 << 3, 1], [5 << 3, 1]);
        assert!(holds(&optional, LARGE_BYTES / 8));
        assert!(!holds(&required, LARGE_BYTES / 8) && !holds(&optional, 1));
    }

    #[test]
    fn a_damaged_file_is_no_description() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a");
        let description = described(&[field(1, b"provider")]);
        description.write(&path).unwrap();
        assert_eq!(
            Description::read(&path).unwrap().schemas,
            description.schemas
        );

        let whole = std::fs::read(&path).unwrap();
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 3;
            for damaged in [&flipped[..], &whole[..index]] {
                std::fs::write(&path, damaged).unwrap();
                assert!(Description::read(&path).is_none(), "{index}");
            }
        }
        assert!(
            described(&[field(1, b""), field(4, b"")])
                .write(&path)
                .is_err()
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_stay_whole_if_every_type_is_needed(bytes: Vec<u8>) {
            let description = described(&[bytes]);
            prop_assert_eq!(description.cut_down(|_| true).schemas, description.schemas);
        }
    }

    #[test]
    fn fuzz_descriptions() {
        let seeds = [b"\x0a\x06\x12\x04\x12\x02\x20\x01\x12\x05\x0a\x03a_b\x32\x02\x10\x01"];
        crate::fuzz::run(&seeds, |bytes| {
            let description = Description {
                protocol: Protocol::Six,
                schemas: Bytes::copy_from_slice(bytes),
                identities: Bytes::copy_from_slice(bytes),
            };
            assert_eq!(description.cut_down(|_| true).schemas, bytes);
            assert!(description.cut_down(|_| false).schemas.len() <= bytes.len());
            !description.holds_anywhere() && !description.must_be_asked()
        });
    }
}
