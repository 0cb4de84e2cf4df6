//! Files that the CLI opens by path, and that on Linux are never on a disk.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;

use crate::Error;
use crate::os::HostSettings;
use crate::report::Result;

pub(crate) struct MemFile {
    file: File,
    path: String,
    /// Elsewhere the file is in this directory, which the next run removes if this one is killed.
    #[cfg(not(linux))]
    _scratch: crate::os::Scratch,
}

impl MemFile {
    /// An empty file for the CLI to write.
    pub fn empty(host: &HostSettings) -> Result<Arc<Self>> {
        Self::create(host).map(Arc::new).map_err(failed)
    }

    /// A sealed file with `content`, for the CLI to read.
    pub fn holding(host: &HostSettings, content: impl AsRef<[u8]>) -> Result<Arc<Self>> {
        let memory = Self::empty(host)?;
        (&memory.file).write_all(content.as_ref()).map_err(failed)?;
        memory.seal()?;
        Ok(memory)
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        std::fs::read(&self.path).map_err(failed)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The path for a confined CLI, which cannot look into this process and inherits the descriptor.
    pub fn inherited_path(&self) -> String {
        format!("/proc/self/fd/{}", self.file.as_raw_fd())
    }

    /// The path goes through this process instead of an inherited descriptor, which every program
    /// that a provider runs would inherit in turn.
    #[cfg(linux)]
    fn create(_: &HostSettings) -> io::Result<Self> {
        use rustix::fs::{MemfdFlags, Mode, fchmod, memfd_create};

        let file = File::from(memfd_create(
            "tfbox",
            MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
        )?);
        fchmod(&file, Mode::RUSR | Mode::WUSR)?;

        // In a container, `/proc` may know this process by another number than `getpid` does.
        let process = std::fs::read_link("/proc/self")?;
        let path = format!("/proc/{}/fd/{}", process.display(), file.as_raw_fd());
        Ok(Self { file, path })
    }

    #[cfg(not(linux))]
    fn create(host: &HostSettings) -> io::Result<Self> {
        let scratch = crate::os::Scratch::new_in(&host.temp_dir).map_err(io::Error::other)?;
        let (file, path) = tempfile::NamedTempFile::new_in(scratch.path())?.keep()?;
        Ok(Self {
            file,
            path: path.to_string_lossy().into_owned(),
            _scratch: scratch,
        })
    }

    /// Seals the file, so that on Linux nobody can change its content any more.
    pub fn seal(&self) -> Result<()> {
        #[cfg(linux)]
        {
            use rustix::fs::{SealFlags, fcntl_add_seals};

            let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
            fcntl_add_seals(&self.file, seals).map_err(|cause| failed(cause.into()))?;
        }
        Ok(())
    }
}

impl AsFd for MemFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

fn failed(cause: io::Error) -> Error {
    Error::system("keep a file in memory for the CLI", cause)
}
