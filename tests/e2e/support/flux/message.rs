//! Protocol buffers by field number, so that the tests share no definition with the server.

use prost::encoding::{decode_varint, encode_varint};

#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    /// With a text as field 1, which most requests begin with.
    pub fn of(first: impl AsRef<[u8]>) -> Self {
        Self::default().with(1, first)
    }

    pub fn with(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        if bytes.as_ref().is_empty() {
            self
        } else {
            self.with_item(field, bytes.as_ref())
        }
    }

    pub fn with_item(mut self, field: u64, bytes: &[u8]) -> Self {
        encode_varint(field << 3 | 2, &mut self.0);
        encode_varint(bytes.len() as u64, &mut self.0);
        self.0.extend(bytes);
        self
    }

    pub fn with_number(mut self, field: u64, number: impl Into<u64>) -> Self {
        if let number @ 1.. = number.into() {
            encode_varint(field << 3, &mut self.0);
            encode_varint(number, &mut self.0);
        }
        self
    }

    pub fn with_map(self, field: u64, entries: &[(&str, &str)]) -> Self {
        entries.iter().fold(self, |all, (key, it)| {
            all.with_item(field, &Self::of(key).with(2, it).0)
        })
    }

    /// A number comes as its one lowest byte.
    pub fn all(&self, field: u64) -> Vec<Self> {
        let (mut rest, mut found) = (&self.0[..], Vec::new());
        while !rest.is_empty() {
            let (key, number) = (
                decode_varint(&mut rest).unwrap(),
                decode_varint(&mut rest).unwrap(),
            );
            let bytes = match key & 7 {
                0 => vec![number as u8],
                _ => rest.split_off(..number as usize).unwrap().to_vec(),
            };
            found.extend((key >> 3 == field).then_some(Self(bytes)));
        }
        found
    }

    pub fn part(&self, field: u64) -> Self {
        self.all(field).pop().unwrap_or_default()
    }

    pub fn text(&self, field: u64) -> String {
        String::from_utf8(self.part(field).0).unwrap()
    }

    pub fn flag(&self, field: u64) -> bool {
        self.part(field).0 == [1]
    }
}

impl std::fmt::Debug for Message {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2000}", self.0.escape_ascii().to_string())
    }
}
