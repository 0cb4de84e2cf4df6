//! Archives, also such as no tool would write.

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

pub struct Archive(tar::Builder<GzEncoder<Vec<u8>>>);

impl Archive {
    pub fn new() -> Self {
        Self(tar::Builder::new(GzEncoder::new(
            Vec::new(),
            Compression::default(),
        )))
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.file_with_mode(path, 0o644, content)
    }

    pub fn file_with_mode(self, path: &str, mode: u32, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        self.entry(EntryType::Regular, path, content, |header| {
            header.set_mode(mode)
        })
    }

    pub fn link(self, path: &str, target: &str) -> Self {
        self.linking(EntryType::Symlink, path, target)
    }

    pub fn linking(self, kind: EntryType, path: &str, target: &str) -> Self {
        self.entry(kind, path, &[], |header| {
            header.set_link_name_literal(target).unwrap()
        })
    }

    /// The path goes in unchecked, and `change` comes last.
    pub fn entry(
        mut self,
        kind: EntryType,
        path: &str,
        content: &[u8],
        change: impl FnOnce(&mut Header),
    ) -> Self {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        change(&mut header);
        header.set_cksum();
        self.0.append(&header, content).unwrap();
        self
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.into_inner().unwrap().finish().unwrap()
    }

    pub fn stack(self) -> Result<tfbox::StackBuilder, tfbox::Error> {
        tfbox::Stack::from_archive(&self.bytes()[..])
    }
}
