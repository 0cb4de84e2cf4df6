//! The platform that programs are downloaded for.

/// This machine's, in Go's words.
pub(crate) fn platform() -> String {
    use std::env::consts::{ARCH, OS};
    let arch = [("x86_64", "amd64"), ("aarch64", "arm64"), ("x86", "386")]
        .into_iter()
        .find(|(it, _)| *it == ARCH);
    format!(
        "{}_{}",
        if OS == "macos" { "darwin" } else { OS },
        arch.map_or(ARCH, |(_, it)| it)
    )
}
