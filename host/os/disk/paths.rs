//! Where a path leads.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

/// The kernel takes no longer path, and follows no more links in one.
pub(crate) const MAX_PATH_BYTES: usize = 4095;
pub(crate) const MAX_LINKS: usize = 40;

/// Links that wind about can make one path cost thousands of system calls.
const MAX_PARTS: usize = 256;

/// Stands for a place too deep to be named, from where links could lead anywhere. It cannot be opened.
const TOO_DEEP: &str = "/dev/null/too deep";

/// Joins `path` to `base` and removes `.` and `..`, without looking at the disk.
pub(crate) fn normalize(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in base.join(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Follows the links in a normal path as far as it exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    if let Ok(whole) = path.canonicalize() {
        return whole;
    }

    let mut resolved = PathBuf::new();
    let mut rest = path.components();
    for part in rest.by_ref() {
        resolved.push(part);
        match resolved.symlink_metadata() {
            Ok(metadata) if metadata.is_symlink() => match resolved.canonicalize() {
                Ok(target) => resolved = target,
                Err(cause) if cause.kind() == ErrorKind::InvalidFilename => return TOO_DEEP.into(),
                Err(_) => break,
            },
            Ok(_) => {}
            Err(_) => break,
        }
    }
    // macOS ignores letter case, and gives the true one of what exists. Without that, a new file could
    // pass for being outside a directory that it is in.
    if let Some((parent, name)) = resolved.parent().zip(resolved.file_name())
        && !cfg!(linux)
        && let Ok(parent) = parent.canonicalize()
    {
        resolved = parent.join(name);
    }
    resolved.extend(rest);
    resolved
}

/// Where `path` leads from `base`: [`normalize`], and then [`resolve`].
pub(crate) fn locate(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    resolve(&normalize(base, path))
}

/// Where the kernel would take any process for an absolute `path`, were all that is missing there:
/// `..` starts from where a link led, and a link to nothing is followed. The error completes "it is ...".
pub(crate) fn follow(path: &Path) -> Result<PathBuf, &'static str> {
    let mut walk = Walk::default();
    walk.along(path).map(|()| walk.reached)
}

/// The progress of [`follow`]: where it is, and how many parts and links it has passed.
#[derive(Default)]
struct Walk {
    reached: PathBuf,
    parts: usize,
    links: usize,
}

impl Walk {
    fn along(&mut self, path: &Path) -> Result<(), &'static str> {
        for part in path.components() {
            match part {
                Component::CurDir => continue,
                Component::ParentDir => drop(self.reached.pop()),
                other => self.reached.push(other),
            }
            self.parts += 1;
            if self.parts > MAX_PARTS || self.reached.as_os_str().len() > MAX_PATH_BYTES {
                return Err("too long a path");
            }
            // The links in `/proc` lead somewhere else in each process.
            if self.reached == Path::new("/proc") {
                return Err("a way into /proc");
            }

            let Ok(target) = self.reached.read_link() else {
                continue;
            };
            self.links += 1;
            if self.links > MAX_LINKS {
                return Err("a link in a loop");
            }
            self.reached.pop();
            self.along(&target)?;
        }
        Ok(())
    }
}

/// The way from `base` to `path`, both normal, as users write it.
pub(crate) fn relative(base: &Path, path: &Path) -> String {
    let nearby = base.ancestors().enumerate().find_map(|(ups, ancestor)| {
        let rest = path
            .strip_prefix(ancestor)
            .ok()
            .filter(|_| ancestor.parent().is_some())?;
        Some(Path::new(&"../".repeat(ups)).join(rest))
    });
    nearby
        .as_deref()
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_below_the_longest_path_is_not_taken_for_a_plain_name() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let half = PathBuf::from_iter(vec!["d".repeat(250); 9]);
        fs::create_dir_all(top.join(&half)).unwrap();
        symlink(&half, top.join("half")).unwrap();
        fs::create_dir_all(top.join("half").join(&half)).unwrap();
        symlink(Path::new("half").join(&half), top.join("deep")).unwrap();
        symlink("/etc", top.join("deep/out")).unwrap();

        let path = top.join("deep/out/passwd");
        assert!(path.exists());
        assert!(!resolve(&path).starts_with(&top) && !resolve(&path).exists());
        assert_eq!(follow(&path), Err("too long a path"));
    }
}
