//! Reads and writes Secrets and ConfigMaps, as the pod's service account.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::{ByteString, NamespaceResourceScope};
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::version::Version;
use crate::network::Destination;
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::{Error, ErrorKind};

/// The API server notes this name in each object that it is given, so people can tell which runner wrote it.
const MANAGER: &str = concat!("tfbox/", env!("CARGO_PKG_VERSION"));

const ANSWER_TIME: Duration = Duration::from_secs(60);

/// How the controller begins the name of each TLS Secret. They hold its authority's private key.
const TLS_PREFIX: &str = "terraform-runner.tls";

/// How the names of the `kubernetes` backend's Secrets begin, and those of rescued states and journals.
const STATE_PREFIXES: [&str; 2] = ["tfstate-", "tfbox-journal-"];

pub(super) type Data = BTreeMap<String, Vec<u8>>;

/// A Secret or a ConfigMap.
pub(super) trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
{
    fn with_data(metadata: ObjectMeta, data: Data) -> Self;
    fn take_data(&mut self) -> Data;
}

impl Object for Secret {
    fn with_data(metadata: ObjectMeta, data: Data) -> Self {
        let data = Some(
            data.into_iter()
                .map(|(key, bytes)| (key, ByteString(bytes)))
                .collect(),
        );
        Self {
            metadata,
            data,
            type_: Some("Opaque".to_owned()),
            ..Self::default()
        }
    }

    fn take_data(&mut self) -> Data {
        let data = self.data.take().unwrap_or_default();
        data.into_iter()
            .map(|(key, bytes)| (key, bytes.0))
            .collect()
    }
}

impl Object for ConfigMap {
    fn with_data(metadata: ObjectMeta, data: Data) -> Self {
        let text = |(key, bytes): (_, Vec<u8>)| (key, String::from_utf8_lossy(&bytes).into_owned());
        Self {
            metadata,
            data: Some(data.into_iter().map(text).collect()),
            ..Self::default()
        }
    }

    fn take_data(&mut self) -> Data {
        let texts = self.data.take().unwrap_or_default();
        let binaries = self.binary_data.take().unwrap_or_default();

        let texts = texts
            .into_iter()
            .map(|(key, text)| (key, text.into_bytes()));
        let binaries = binaries.into_iter().map(|(key, bytes)| (key, bytes.0));
        texts.chain(binaries).collect()
    }
}

/// The `Terraform` resource that objects are written for.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub version: Version,
    /// Whether it may write objects that have no owner: ones made beforehand, or restored from a backup.
    pub adopts: bool,
}

impl Owner<'_> {
    pub const KIND: &'static str = "Terraform";

    pub fn reference(self, uid: &str) -> OwnerReference {
        OwnerReference {
            api_version: self.version.api_version().to_owned(),
            kind: Self::KIND.to_owned(),
            name: self.name.to_owned(),
            uid: uid.to_owned(),
            ..OwnerReference::default()
        }
    }

    /// Ownership goes by the name and not the UID, so that a resource which was created again takes
    /// over what is left. State has no owner either, and is never adopted.
    pub fn may_write(self, object: &impl Object) -> bool {
        let name = object.name_any();
        let holds_state = STATE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || object.labels().contains_key("tfstate");
        match object.owner_references() {
            [] => self.adopts && !holds_state,
            owners => owners
                .iter()
                .any(|owner| owner.kind == Self::KIND && owner.name == self.name),
        }
    }

    pub fn refuse<K: Object>(self, object: &K) -> Error {
        let kind = K::kind(&());
        let name = object.name_any();
        Error::invalid(format!(
            "the {kind} `{name}` belongs to something else, so it was left alone"
        ))
        .with_help(format!(
            "delete it if `{}` is to have that name for itself",
            self.name
        ))
    }
}

pub(super) struct Cluster {
    client: Client,
    /// Whether this process runs in a pod of the cluster.
    pub is_inside: bool,
    /// Where its API listens.
    pub api: Option<Destination>,
    tls_namespace: String,
    tls_secret: String,
}

impl Cluster {
    pub async fn connect(
        environment: &Environment,
        namespace: &str,
        tls_secret: &str,
    ) -> Result<Self> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::system("reach Kubernetes", cause).with_help("outside a cluster, set KUBECONFIG")
        };
        // In a pod, `KUBECONFIG` is for the module's providers.
        let own_account = Config::incluster();
        let is_inside = own_account.is_ok();
        let mut config = if is_inside || environment.non_empty("KUBECONFIG").is_none() {
            own_account.map_err(|cause| failed(&cause))?
        } else {
            Config::from_kubeconfig(&Default::default())
                .await
                .map_err(|cause| failed(&cause))?
        };
        config.read_timeout = Some(ANSWER_TIME);

        let url = &config.cluster_url;
        let api = format!(
            "{}:{}",
            url.host().unwrap_or_default(),
            url.port_u16().unwrap_or(443)
        );

        let client = Client::try_from(config).map_err(|cause| failed(&cause))?;
        Ok(Self {
            client,
            is_inside,
            api: Destination::parse(&api).ok(),
            tls_namespace: namespace.to_owned(),
            tls_secret: tls_secret.to_owned(),
        })
    }

    pub async fn tls_data(&self) -> Result<Data> {
        check_name(&self.tls_secret)?;
        let secret = self
            .api::<Secret>(&self.tls_namespace)?
            .get(&self.tls_secret)
            .await;
        Ok(secret
            .map_err(|cause| failure(cause).at("cannot read the TLS Secret"))?
            .take_data())
    }

    pub async fn find<K: Object>(&self, namespace: &str, name: &str) -> Result<Option<K>> {
        check_name(name)?;
        if K::kind(&()) == "Secret" && (name.starts_with(TLS_PREFIX) || name == self.tls_secret) {
            return Err(Error::invalid(format!(
                "the Secret `{name}` holds the controller's keys, so no run may use it"
            )));
        }

        self.api(namespace)?.get_opt(name).await.map_err(failure)
    }

    pub async fn read<K: Object>(&self, namespace: &str, name: &str) -> Result<Data> {
        let object = self.find::<K>(namespace, name).await?;
        Ok(object.ok_or_else(|| not_found::<K>(name))?.take_data())
    }

    /// Lists the objects that have all of `labels`, each of whose values must come from [`label`].
    pub async fn list<K: Object>(
        &self,
        namespace: &str,
        labels: &BTreeMap<String, String>,
    ) -> Result<Vec<K>> {
        let selector = labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>();
        let params = ListParams::default().labels(&selector.join(","));
        Ok(self
            .api(namespace)?
            .list(&params)
            .await
            .map_err(failure)?
            .items)
    }

    /// Creates the object. If it has a resource version, replaces just that version in one step
    /// instead.
    pub async fn put<K: Object>(&self, namespace: &str, object: &K) -> Result<()> {
        let api = self.api(namespace)?;
        let params = PostParams {
            field_manager: Some(MANAGER.to_owned()),
            ..PostParams::default()
        };
        let written = match object.resource_version() {
            Some(_) => api.replace(&object.name_any(), &params, object).await,
            None => api.create(&params, object).await,
        };
        written.map(drop).map_err(failure)
    }

    /// Deletes the object. It is no error if the object is already gone.
    pub async fn delete<K: Object>(&self, namespace: &str, object: &K) -> Result<()> {
        let same = Preconditions {
            uid: object.uid(),
            resource_version: None,
        };
        let params = DeleteParams::default().preconditions(same);
        match self
            .api::<K>(namespace)?
            .delete(&object.name_any(), &params)
            .await
        {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted.map(drop).map_err(failure),
        }
    }

    fn api<K: Object>(&self, namespace: &str) -> Result<Api<K>> {
        check_name(namespace).map(|()| Api::namespaced(self.client.clone(), namespace))
    }
}

/// Refuses a name that Kubernetes would not allow, since names go into paths, on disk and in the
/// API.
pub(super) fn check_name(name: &str) -> Result<()> {
    let is_allowed =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    if name.len() <= 253 && name.starts_with(char::is_alphanumeric) && name.bytes().all(is_allowed)
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{name:.300}` is not a name that Kubernetes allows"
    )))
}

/// Returns a name as the value of a label, which has at most 63 bytes.
pub(super) fn label(name: &str) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if !name.bytes().all(is_allowed) {
        return Err(Error::invalid(format!(
            "`{name:.300}` cannot be the value of a label"
        )));
    }

    match name.len() {
        ..=63 => Ok(name.to_owned()),
        _ => Ok(format!("{name:.46}-{:.16}", disk::digest(name.as_bytes()))),
    }
}

/// Says that an object is missing, in the API's own words.
pub(super) fn not_found<K: Object>(name: &str) -> Error {
    Error::invalid(format!("{} \"{name}\" not found", K::plural(&())))
}

fn failure(cause: kube::Error) -> Error {
    match cause {
        kube::Error::Api(status) => Error::new(ErrorKind::System, status.message),
        // The cause is not quoted, since the answer may hold a Secret.
        kube::Error::SerdeError(_) => {
            Error::system("reach Kubernetes", "its answer cannot be read")
        }
        other => Error::system("reach Kubernetes", other),
    }
}
