//! A compiled component in a file: wasmtime's output, and then its CRC-32. wasmtime runs whatever
//! code it is given, so damage must be found first.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::os::disk;

/// Replaces the file in one step, so that a mapped one never changes.
pub(super) fn write(path: &Path, code: &[u8]) -> io::Result<()> {
    let checksum = crc32fast::hash(code).to_le_bytes();
    disk::copy_private(path, code.chain(&checksum[..]))
}

/// `None` if the file is missing, damaged, or of another version of wasmtime.
///
/// # Safety
///
/// Only trusted users may be able to write the file, since its code is run as it is.
#[expect(unsafe_code, reason = "wasmtime cannot check native code")]
pub(super) unsafe fn load(engine: &Engine, path: &Path) -> Option<Component> {
    if !File::open(path).and_then(|file| is_intact(&file)).ok()? {
        return None;
    }

    // SAFETY: the caller vouches for whoever wrote it, and it is as they wrote it.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

fn is_intact(file: &File) -> io::Result<bool> {
    /// The CRC-32 of any bytes that are followed by their own CRC-32.
    const RESIDUE: u32 = 0x2144_df1c;

    let mut reader = BufReader::with_capacity(128 << 10, file);
    let mut hasher = crc32fast::Hasher::new();
    loop {
        let bytes = reader.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return Ok(hasher.finalize() == RESIDUE);
        }
        hasher.update(bytes);
        reader.consume(length);
    }
}
