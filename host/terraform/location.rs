//! What a backend's settings say of where the state is, and what in them is only a login.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::Json;
use crate::os::disk;
use crate::secret::is_credential_name;
use crate::value::json::Node;

/// Whether a backend of this type is a service that may run the CLI itself.
pub(crate) fn is_remote_backend(r#type: &str) -> bool {
    matches!(r#type, "cloud" | "remote")
}

/// A backend, as it is configured.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct BackendConfig {
    pub r#type: String,
    pub settings: BTreeMap<String, Json>,
}

/// Where one workspace's state is. Two that are equal are one state.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    /// The resolved path of a local state.
    File(PathBuf),
    /// A digest of the settings that name it.
    Remote(String),
}

/// What names a state in one type of backend.
struct Naming {
    backend: &'static str,
    /// The setting without which the backend names no state.
    required: Option<&'static str>,
    /// The other settings that tell states apart.
    others: &'static [&'static str],
    /// The prefixes of the environment variables that tell states apart.
    variables: &'static [&'static str],
}

const NAMING: [Naming; 12] = [
    Naming {
        backend: "s3",
        required: Some("key"),
        others: &["bucket", "endpoint", "endpoints"],
        variables: &["AWS_ENDPOINT_URL", "AWS_S3_ENDPOINT"],
    },
    Naming {
        backend: "gcs",
        required: Some("bucket"),
        others: &["prefix", "storage_custom_endpoint"],
        variables: &[],
    },
    Naming {
        backend: "azurerm",
        required: Some("key"),
        others: &["storage_account_name", "container_name", "environment"],
        variables: &[],
    },
    Naming {
        backend: "http",
        required: None,
        others: &["address"],
        variables: &["TF_HTTP_ADDRESS"],
    },
    Naming {
        backend: "pg",
        required: None,
        others: &["conn_str", "schema_name", "table_name"],
        variables: &["PG_", "PGHOST", "PGPORT", "PGDATABASE"],
    },
    Naming {
        backend: "consul",
        required: Some("path"),
        others: &["address", "datacenter"],
        variables: &["CONSUL_HTTP_ADDR"],
    },
    Naming {
        backend: "kubernetes",
        required: Some("secret_suffix"),
        others: &[
            "namespace",
            "host",
            "config_path",
            "config_paths",
            "config_context",
            "config_context_cluster",
        ],
        variables: &["KUBE"],
    },
    Naming {
        backend: "cos",
        required: Some("bucket"),
        others: &["prefix", "key", "region"],
        variables: &[],
    },
    Naming {
        backend: "oss",
        required: Some("bucket"),
        others: &["prefix", "key", "endpoint"],
        variables: &[],
    },
    Naming {
        backend: "oci",
        required: Some("bucket"),
        others: &["namespace", "key", "region"],
        variables: &[],
    },
    Naming {
        backend: "remote",
        required: Some("workspaces"),
        others: &["hostname", "organization"],
        variables: &[],
    },
    Naming {
        backend: "cloud",
        required: Some("workspaces"),
        others: &["hostname", "organization"],
        variables: &["TF_CLOUD_"],
    },
];

impl BackendConfig {
    /// What a module with no `backend` block has.
    pub fn default_local() -> Self {
        Self {
            r#type: "local".to_owned(),
            settings: BTreeMap::new(),
        }
    }

    /// The settings, less what only logs in. Where these are equal, the state has not moved.
    pub fn without_credentials(&self) -> BTreeMap<&str, String> {
        let kept = self.settings.iter().filter(|(key, _)| !is_login(key));
        let texts = kept.map(|(key, value)| (&**key, canonical(value.node())));
        texts.filter(|(_, text)| !text.is_empty()).collect()
    }

    /// A digest of each setting that [`without_credentials`](Self::without_credentials) keeps.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let settings = self.without_credentials().into_iter();
        settings
            .map(|(key, text)| (key.to_owned(), disk::digest(text.as_bytes())))
            .collect()
    }

    /// Whether a setting is a login, or has one in it.
    pub fn has_credentials(&self) -> bool {
        self.settings.iter().any(|(key, value)| {
            (is_credential_name(key) && is_login(key))
                || value
                    .node()
                    .scalars()
                    .any(|scalar| without_login(&scalar.to_text()) != scalar.to_text())
        })
    }

    /// Whether the settings leave all of the state's address to the environment.
    pub fn lacks_address(&self) -> bool {
        match &*self.r#type {
            "http" => !self.settings.contains_key("address"),
            "pg" => !self.settings.contains_key("conn_str"),
            _ => false,
        }
    }

    /// Whether the two differ in nothing but a login.
    pub fn is_same_place_as(&self, other: &Self) -> bool {
        self.r#type == other.r#type && self.without_credentials() == other.without_credentials()
    }

    /// The state of `workspace`, for a stack in `dir`; `None` unless the backend is `local`.
    pub fn local_state(&self, dir: &Path, workspace: &str) -> Option<PathBuf> {
        const FILE: &str = "terraform.tfstate";
        let setting = |key: &str, default: &str| {
            let text = self.settings.get(key).map(Json::to_text);
            text.as_deref()
                .filter(|text| !text.is_empty())
                .unwrap_or(default)
                .to_owned()
        };
        (self.r#type == "local").then(|| match workspace {
            "default" => dir.join(setting("path", FILE)),
            // Here the CLI removes `..` before it looks at the disk.
            other => disk::normalize(dir, setting("workspace_dir", "terraform.tfstate.d"))
                .join(other)
                .join(FILE),
        })
    }

    /// Where the state of `workspace` is; `None` if the settings do not tell. `environment` has the
    /// variables that this stack alone is given.
    pub fn location(
        &self,
        dir: &Path,
        workspace: &str,
        environment: &BTreeMap<&str, &str>,
    ) -> Option<Location> {
        if let Some(path) = self.local_state(dir, workspace) {
            return disk::follow(&path).ok().map(Location::File);
        }

        let naming = NAMING.iter().find(|naming| naming.backend == self.r#type)?;
        let mut settings = self.without_credentials();
        if let Some(key) = naming.required {
            let text = settings.get(key)?;
            // Workspaces that are chosen by their tags are named only by the service.
            if key == "workspaces" && text.contains("tags=") {
                return None;
            }
        }

        settings.retain(|key, _| {
            Some(*key) == naming.required
                || naming.others.contains(key)
                || (*key == "workspace_key_prefix" && workspace != "default")
        });
        if let Some(path) = settings
            .get_mut("config_path")
            .filter(|path| !path.starts_with('~'))
        {
            *path = disk::locate(dir, &path).to_string_lossy().into_owned();
        }

        let steering = environment.iter().filter(|(name, _)| {
            naming
                .variables
                .iter()
                .any(|prefix| name.starts_with(prefix))
        });
        let steering: Vec<_> = steering
            .map(|(name, value)| (name, without_login(value)))
            .collect();
        let identity = format!("{:?}", (&self.r#type, settings, steering, workspace));
        Some(Location::Remote(disk::digest(identity.as_bytes())))
    }
}

/// Whether a setting says only who is asking. A key that encrypts the state is no such thing:
/// with another, the state must be copied.
pub(crate) fn is_login(key: &str) -> bool {
    let encrypts = ["encryption", "sse_", "kms"]
        .iter()
        .any(|word| key.contains(word));
    let names = [
        "username",
        "http_auth",
        "client_certificate",
        "client_certificate_pem",
    ];
    names.contains(&key) || (is_credential_name(key) && !encrypts && key != "conn_str")
}

/// A value as text that is the same however the CLI has converted it, less any login in it.
fn canonical(value: Node<'_>) -> String {
    let parts: Vec<_> = if value.is_object() {
        let members = value
            .members()
            .into_iter()
            .filter(|(key, _)| !is_login(key));
        let members: BTreeMap<_, _> = members
            .map(|(key, member)| (key, canonical(member)))
            .collect();
        members
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(key, text)| format!("{key}={text}"))
            .collect()
    } else if value.is_list() {
        value.items().into_iter().map(canonical).collect()
    } else if value.is_null() {
        Vec::new()
    } else {
        vec![without_login(&value.to_text())]
    };
    parts.join("\0")
}

/// An address or a PostgreSQL connection string, less its password, token and user. The user stays
/// where no path follows, since PostgreSQL then takes it for the database's name.
fn without_login(text: &str) -> String {
    static LOGIN: std::sync::LazyLock<[(Regex, &str); 3]> = std::sync::LazyLock::new(|| {
        [
            (r"^(\w+://)[^/?#]*@([^/?#@]*/[^?#])", "$1$2"),
            (r"^(\w+://[^/?#:]*):[^/?#]*@", "$1@"),
            (
                r"(?i)(^|[ ?&])(\w*(?:password|token))\s*=\s*('(?:\\.|[^'])*'|[^ &]*)",
                "$1$2=",
            ),
        ]
        .map(|(pattern, rest)| (Regex::new(pattern).expect("the patterns are valid"), rest))
    });

    if !text.contains(['@', '=']) {
        return text.to_owned();
    }
    LOGIN.iter().fold(text.to_owned(), |text, (login, rest)| {
        login.replace_all(&text, *rest).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backend(r#type: &str, settings: &str) -> BackendConfig {
        let settings = Json::parse(&settings.replace('`', "\"")).unwrap();
        let members = settings.node().members().into_iter();
        let settings = members
            .map(|(key, value)| (key.into_owned(), value.to_json()))
            .collect();
        BackendConfig {
            r#type: r#type.to_owned(),
            settings,
        }
    }

    #[test]
    fn only_a_login_may_differ_in_the_same_place() {
        for (first, second, expected) in [
            (
                "{`address`:`a`,`password`:`1`}",
                "{`address`:`a`,`password`:`2`}",
                true,
            ),
            (
                "{`address`:`a`,`password`:`1`}",
                "{`address`:`b`,`password`:`2`}",
                false,
            ),
            (
                "{`key`:`a`,`access_key`:`1`,`token`:`1`}",
                "{`key`:`a`,`access_key`:`2`}",
                true,
            ),
            ("{`key`:`a`}", "{`key`:`b`}", false),
            (
                "{`workspace_key_prefix`:`a`}",
                "{`workspace_key_prefix`:`b`}",
                false,
            ),
            ("{`secret_suffix`:`a`}", "{`secret_suffix`:`b`}", false),
            ("{`encryption_key`:`1`}", "{`encryption_key`:`2`}", false),
            (
                "{`retry_max`:`0`,`e`:{`s3`:`x`}}",
                "{`retry_max`:0,`e`:{`iam`:null,`s3`:`x`}}",
                true,
            ),
            (
                "{`conn_str`:`postgres://u:1@h/db`}",
                "{`conn_str`:`postgres://v:2@@h/db`}",
                true,
            ),
            (
                "{`conn_str`:`postgres://u:1@h/db`}",
                "{`conn_str`:`postgres://u:1@h/other`}",
                false,
            ),
            (
                "{`conn_str`:`postgres://u:1@h`}",
                "{`conn_str`:`postgres://u:2@h`}",
                true,
            ),
            (
                "{`conn_str`:`postgres://u:1@h`}",
                "{`conn_str`:`postgres://v:1@h`}",
                false,
            ),
            (
                "{`conn_str`:`host=h password='a b'`}",
                "{`conn_str`:`host=h password=c`}",
                true,
            ),
            (
                "{`conn_str`:`password=c host=h`}",
                "{`conn_str`:`password=c host=i`}",
                false,
            ),
            (
                "{`address`:`http://h/s?token=1&n=a`}",
                "{`address`:`http://h/s?token=2&n=a`}",
                true,
            ),
            (
                "{`address`:`http://h/a@b/c`}",
                "{`address`:`http://h/x@b/c`}",
                false,
            ),
        ] {
            assert_eq!(
                backend("t", first).is_same_place_as(&backend("t", second)),
                expected,
                "{first} {second}"
            );
        }
    }

    #[test]
    fn a_location_goes_by_what_names_the_state() {
        let at = |r#type, settings, dir: &str, workspace| {
            backend(r#type, settings).location(Path::new(dir), workspace, &BTreeMap::new())
        };
        let s3 = at(
            "s3",
            "{`bucket`:`b`,`key`:`k`,`region`:`x`}",
            "/a",
            "default",
        );
        assert!(s3.is_some());
        assert_eq!(
            s3,
            at(
                "s3",
                "{`bucket`:`b`,`key`:`k`,`profile`:`y`}",
                "/b",
                "default"
            )
        );
        assert_ne!(s3, at("s3", "{`bucket`:`b`,`key`:`l`}", "/a", "default"));
        assert_ne!(s3, at("s3", "{`bucket`:`b`,`key`:`k`}", "/a", "staging"));
        assert_eq!(at("s3", "{`bucket`:`b`}", "/a", "default"), None);
        assert_eq!(
            at("local", "{`path`:`../s`}", "/r/a", "default"),
            at("local", "{`path`:`s`}", "/r", "default")
        );
        assert_ne!(
            at("local", "{`path`:`s`}", "/r/a", "default"),
            at("local", "{`path`:`s`}", "/r", "default")
        );
    }
}
