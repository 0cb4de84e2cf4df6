//! How an embedder gives a runtime the host's settings.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::helper::own_helper;
use crate::os::{Environment, HostSettings};
use crate::report::Result;
use crate::sandbox::Services;
use crate::{Error, Flavor, Runtime, Service, Terminal};

/// The settings of a [`Runtime`] that is not built yet. Begin with [`Runtime::builder`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RuntimeBuilder {
    environment: Option<Environment>,
    cache_dir: Option<PathBuf>,
    state_dir: Option<PathBuf>,
    temp_dir: Option<PathBuf>,
    provider_cache_bytes: Option<u64>,
    cli_paths: BTreeMap<&'static str, PathBuf>,
    helper: Option<PathBuf>,
    terminal: Option<Terminal>,
    services: Services,
}

impl RuntimeBuilder {
    /// Takes these variables in place of the process's. tfbox reads its own settings and `env`
    /// secrets from them, and the CLI and other programs inherit them. The default directories
    /// follow them too, with `HOME` as the home directory.
    ///
    /// The default is the process's environment, as it is when [`build`](Self::build) is called.
    pub fn environment(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        self.environment = Some(Environment::new(variables.collect()));
        self
    }

    /// Keeps compiled steps, downloads, providers and installed CLIs in `dir`.
    ///
    /// The default is `TFBOX_CACHE_DIR`, or else `tfbox` in `XDG_CACHE_HOME` or `~/.cache`.
    pub fn cache_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(dir.into());
        self
    }

    /// Drops the longest unused providers from the cache once they take more than `bytes`. Those that a
    /// run is using stay.
    ///
    /// The default is `TFBOX_PROVIDER_CACHE_SIZE`, or else 20 GiB.
    pub fn provider_cache_size(mut self, bytes: u64) -> Self {
        self.provider_cache_bytes = Some(bytes);
        self
    }

    /// Keeps in `dir` what must outlast an archive or be out of a tenant's reach: saved plans,
    /// journals and rescued state. One stack's local state has its own setting,
    /// [`StackBuilder::state_dir`](crate::StackBuilder::state_dir).
    ///
    /// The default is `TFBOX_STATE_DIR`, or else `tfbox` in `XDG_STATE_HOME` or `~/.local/state`.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(dir.into());
        self
    }

    /// Makes tfbox's temporary directories in `dir`, which must exist. A trusted stack's CLI still
    /// follows the environment's `TMPDIR`.
    ///
    /// The default is `TMPDIR`, or else `/tmp`.
    pub fn temp_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.temp_dir = Some(dir.into());
        self
    }

    /// Names the program of one flavor of CLI. Once any is named, runs use only the named ones, and
    /// a stack that needs another flavor or version fails.
    ///
    /// By default a run looks on `PATH`, then in the cache, and may then install a CLI.
    pub fn cli_path(mut self, flavor: Flavor, path: impl Into<PathBuf>) -> Self {
        self.cli_paths.insert(flavor.name(), path.into());
        self
    }

    /// Names the program that compiles components, runs providers and bounds a tenant's network: one that calls
    /// [`helper_main`](crate::helper_main) and has this version of tfbox, such as the `tfbox` command.
    ///
    /// The default is this program, if it has made that call. With no helper, built-in and trusted
    /// components are compiled on a thread, and a tenant's are refused.
    pub fn helper(mut self, path: impl Into<PathBuf>) -> Self {
        self.helper = Some(path.into());
        self
    }

    /// Lets the programs of trusted stacks ask questions on `terminal`, and makes the CLI's `console`
    /// interactive there if this process's standard input and output are terminals.
    ///
    /// By default the library leaves the terminal alone, and a program that needs one fails.
    pub fn terminal(mut self, terminal: Terminal) -> Self {
        self.terminal = Some(terminal);
        self
    }

    /// Has `service` answer the requests that steps send to `https://NAME.tfbox.internal`. A step needs
    /// that under `allow.http`, as for any server. A name has lower-case letters, digits and `-`.
    pub fn service(mut self, name: impl Into<String>, service: impl Service) -> Self {
        self.services.insert(name.into(), service);
        self
    }

    /// Builds the runtime. Relative paths are taken from the current directory, as it is now.
    ///
    /// It removes the temporary directories that killed runs have left.
    pub fn build(self) -> Result<Runtime> {
        if let Some(name) = self.services.unusable_name() {
            return Err(
                Error::invalid(format!("a service cannot be called {name:?}"))
                    .with_help("a name has up to 63 lower-case letters, digits and `-`"),
            );
        }

        let mut host = HostSettings::new(self.environment.unwrap_or_else(Environment::of_process));
        if let Some(dir) = self.cache_dir {
            host.cache_dir = Some(absolute("cache_dir", dir)?);
        }
        if let Some(dir) = self.state_dir {
            host.state_dir = Some(absolute("state_dir", dir)?);
        }
        if let Some(dir) = self.temp_dir {
            host.temp_dir = absolute("temp_dir", dir)?;
        }
        if let Some(bytes) = self.provider_cache_bytes {
            host.provider_cache_bytes = bytes;
        } else if let Some(text) = host.environment.non_empty("TFBOX_PROVIDER_CACHE_SIZE") {
            let size = text.to_string_lossy().trim().parse::<bytesize::ByteSize>();
            let unreadable =
                |_| Error::invalid("TFBOX_PROVIDER_CACHE_SIZE must be a size, such as 20GiB");
            host.provider_cache_bytes = size.map_err(unreadable)?.as_u64();
        }
        for (name, path) in self.cli_paths {
            host.cli_paths.insert(name, absolute("cli_path", path)?);
        }
        host.helper = match self.helper {
            Some(path) => Some(absolute("helper", path)?),
            None => own_helper(),
        };
        host.terminal = self.terminal;

        Runtime::with_settings(host, self.services)
    }
}

impl Runtime {
    /// Builds a runtime with the default settings: short for [`builder`](Self::builder) and
    /// [`build`](RuntimeBuilder::build).
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Begins a runtime with an environment, directories or programs of your choice.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }
}

/// Makes `path` absolute. `setting` is the builder's method that was given the path.
fn absolute(setting: &str, path: PathBuf) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|cause| Error::invalid(format!("the runtime's `{setting}` is unusable: {cause}")))
}
