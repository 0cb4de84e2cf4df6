//! The one interface to a provider, wherever it runs.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::plugin::{Call, Plugin};
use super::{
    Block, Data, Launch, Object, Pool, Private, Schema, Schemas, Source, StoredObject, Value,
    builtin, failed, install,
};
use crate::Error;
use crate::report::{Result, suggest};
use crate::secret::{Secrets, is_credential_name};

/// A provider that is running, or the built-in one. Clones share it, and may call it at once.
///
/// Each configuration is held against the schema and converted as Terraform would. Warnings go to
/// the [`Control`](crate::Control) that it was started with, which also stops it.
#[derive(Clone)]
pub struct Provider {
    shared: Arc<Shared>,
    /// Secrets that the caller has put into the objects that it asks about.
    known_secrets: Secrets,
}

/// What the clones of a [`Provider`] share.
struct Shared {
    /// `None` for the built-in provider. This field is first so that it is dropped first: the
    /// process is then back in the pool before `launch` lets the runtime become idle.
    plugin: Option<Plugin>,
    launch: Launch,
    is_configured: AtomicBool,
}

impl Provider {
    pub(crate) async fn start(launch: &Launch, source: &Source) -> Result<Self> {
        if let Some(policy) = launch.stack.trust.module_policy() {
            policy.check_provider(&source.address)?;
        }

        let mut plugin = None;
        if !source.address.is_built_in() {
            let (program, cached) = install::find(launch, source).await?;
            let launch = &Launch {
                environment: launch.environment.of_provider(&source.address),
                ..launch.clone()
            };
            plugin = Some(Plugin::start(launch, &program, cached).await?);
        }
        Ok(Self::new(plugin, launch, false))
    }

    /// Takes a warm process if the pool has one, and leaves its own there afterwards.
    pub(crate) async fn configured(
        launch: &Launch,
        source: &Source,
        config: &Value,
        pool: &Arc<Pool>,
    ) -> Result<Self> {
        let key = Pool::key(launch, source, config);
        let provider = match key.as_ref().and_then(|key| pool.take(key)) {
            Some(process) => {
                let provider = Self::new(Some(Plugin::using(process, launch).await?), launch, true);
                // The process is configured already, but this run has yet to learn its credentials.
                provider.conform_own(config)?;
                provider
            }
            None => {
                let provider = Self::start(launch, source).await?;
                provider.configure(config).await?;
                provider
            }
        };

        if let (Some(plugin), Some(key)) = (&provider.shared.plugin, key) {
            let _ = plugin.home.set((pool.clone(), key));
        }
        Ok(provider)
    }

    fn new(plugin: Option<Plugin>, launch: &Launch, is_configured: bool) -> Self {
        let shared = Shared {
            plugin,
            launch: launch.clone(),
            is_configured: is_configured.into(),
        };
        Self {
            shared: Arc::new(shared),
            known_secrets: Secrets::default(),
        }
    }

    /// Returns a handle for calls about an object that may hold `secrets` where its schema does not
    /// say so.
    pub(crate) fn with_known_secrets(self, secrets: &Secrets) -> Self {
        Self {
            shared: self.shared,
            known_secrets: secrets.clone(),
        }
    }

    /// Prepares a call about `values`, which are objects of `block`. `None` for the built-in
    /// provider.
    pub(super) fn call<'a>(&'a self, block: &'a Block, values: &[&'a Value]) -> Option<Call<'a>> {
        Some(Call {
            plugin: self.shared.plugin.as_ref()?,
            block,
            values: values.to_vec(),
            given: &self.known_secrets,
        })
    }

    /// The schemas of its configuration, its resources and its data sources.
    pub fn schemas(&self) -> &Schemas {
        self.shared
            .plugin
            .as_ref()
            .map_or(&builtin::SCHEMAS, Plugin::schemas)
    }

    /// Checks a configuration of the provider itself.
    pub async fn validate_config(&self, config: &Value) -> Result<()> {
        self.clean(self.prepare(config).await.map(drop))
    }

    /// Validates the configuration and takes it up, once. All calls below
    /// [`validate_data`](Self::validate_data) need this first.
    pub async fn configure(&self, config: &Value) -> Result<()> {
        let configuring = async {
            if self.shared.is_configured.load(Ordering::SeqCst) {
                return Err(Error::invalid("the provider is configured already"));
            }

            let prepared = self.prepare(config).await?;
            if let Some(call) = self.call(&self.schemas().provider.block, &[&prepared]) {
                call.configure(&prepared).await?;
            }
            self.shared.is_configured.store(true, Ordering::SeqCst);
            Ok(())
        };
        self.clean(configuring.await)
    }

    /// Checks the configuration of a resource, which may have unknowns.
    pub async fn validate(&self, r#type: &str, config: &Value) -> Result<()> {
        self.clean(self.validated(r#type, config, false).await.map(drop))
    }

    /// Checks the configuration of a data source, which may have unknowns.
    pub async fn validate_data(&self, r#type: &str, config: &Value) -> Result<()> {
        self.clean(self.validated(r#type, config, true).await.map(drop))
    }

    /// Brings a stored object into the present schema. One from a later schema is refused.
    pub async fn upgrade(&self, stored: &StoredObject) -> Result<Object> {
        let upgrading = async {
            let (schema, blank) = self.resource(&stored.r#type)?;
            require_not_later("its schema", stored.schema_version, schema.version)?;

            let known = Value::from_json(&stored.attributes).unwrap_or_default();
            let (attributes, identity) = match self.call(&schema.block, &[&known]) {
                Some(call) => (
                    call.upgrade(stored).await?,
                    present_identity(&call, stored, blank.identity_version).await?,
                ),
                None => (
                    Value::from_state(stored.attributes.node(), &schema.block.r#type())?,
                    Private::default(),
                ),
            };

            let object = self.received(Object {
                attributes,
                identity,
                private: stored.private.clone(),
                tainted: stored.tainted,
                ..blank
            })?;
            object.ok_or_else(|| failed("the provider upgraded the object to nothing"))
        };
        self.clean(upgrading.await)
    }

    /// Returns the object as it is now; `None` if it is gone.
    pub async fn read(&self, object: &Object, timeout: Option<Duration>) -> Result<Option<Object>> {
        let reading = async {
            match self.call(
                &self.resource(&object.r#type)?.0.block,
                &[&object.attributes],
            ) {
                Some(call) => self.received(call.read(object, timeout).await?),
                None => Ok(Some(object.clone())),
            }
        };
        self.clean(reading.await)
    }

    /// Finds an object by the provider's id for it, and reads it; `None` if there is none.
    pub async fn import(
        &self,
        r#type: &str,
        id: &str,
        timeout: Option<Duration>,
    ) -> Result<Option<Object>> {
        let importing = async {
            let (schema, blank) = self.resource(r#type)?;
            let imported = match self.call(&schema.block, &[]) {
                Some(call) => call.import(&blank, id, timeout).await?,
                None => vec![Object {
                    attributes: builtin::data::imported(id),
                    ..blank
                }],
            };

            match &imported[..] {
                [] => Ok(None),
                [object] => self.read(object, timeout).await,
                _ => Err(failed("the id names more than one object")),
            }
        };
        self.clean(importing.await)
    }

    /// Reads a data source.
    pub async fn read_data(&self, r#type: &str, config: &Value) -> Result<Data> {
        let reading = async {
            self.require_configured()?;
            let (block, config) = self.validated(r#type, config, true).await?;
            if !config.is_known() {
                return Err(Error::invalid(
                    "a data source cannot be read until its configuration is known",
                ));
            }

            let data = match self.call(block, &[&config]) {
                Some(call) => {
                    let value = call.read_data(r#type, &config).await?;
                    Data {
                        sensitive: block.sensitive_paths(&value),
                        value,
                    }
                }
                None => builtin::remote_state::read(&self.shared.launch, config).await?,
            };

            data.value
                .add_secrets_to(&data.sensitive, &self.shared.launch.reporter.secrets)?;
            Ok(data)
        };
        self.clean(reading.await)
    }

    /// Cancels all calls in flight, which then return. The provider takes no more.
    pub async fn stop(&self) {
        if let Some(plugin) = &self.shared.plugin {
            plugin.stop().await;
        }
    }

    /// Masks the run's secrets in an error.
    pub(super) fn clean<T>(&self, result: Result<T>) -> Result<T> {
        self.shared.launch.reporter.clean(result)
    }

    /// The schema of a type, and an object of it with nothing in it. An unknown name would crash an
    /// old provider.
    pub(super) fn resource(&self, r#type: &str) -> Result<(&Schema, Object)> {
        self.require_configured()?;
        let schema = self.schema(r#type, false)?;
        let plugin = self.shared.plugin.as_ref();
        Ok((
            schema,
            Object {
                r#type: r#type.to_owned(),
                schema_version: schema.version,
                identity_version: plugin.and_then(|plugin| plugin.identity_version(r#type)),
                ..Object::default()
            },
        ))
    }

    /// Makes an object from the provider fit to store, and makes its secrets known to the run.
    /// `None` if the provider says that there is no object.
    pub(super) fn received(&self, mut object: Object) -> Result<Option<Object>> {
        let block = &self.schema(&object.r#type, false)?.block;
        object.attributes.null_unknowns();
        block.tidy(&mut object.attributes);
        self.learn(block, &object.attributes);
        Ok(Some(object).filter(|object| !object.attributes.is_null()))
    }

    /// Makes the sensitive values of `object` known to the run, so that calls about other objects
    /// mask them too. If the run can search for no more secrets, the object is still kept: its own
    /// calls and its marks do not depend on this.
    pub(super) fn learn(&self, block: &Block, object: &Value) {
        let _ = object.add_secrets_to(
            &block.sensitive_paths(object),
            &self.shared.launch.reporter.secrets,
        );
    }

    /// Converts `config` to the schema `block`, and makes its secrets known to the run.
    pub(super) fn conform(&self, block: &Block, config: &Value) -> Result<Value> {
        let config = block.configured(config)?;
        if config == Value::Unknown {
            return Err(Error::invalid("a whole configuration cannot be unknown"));
        }
        self.learn(block, &config);
        Ok(config)
    }

    /// [`Self::conform`] for the provider's own configuration. Any later call may quote the
    /// provider's credentials, and many providers do not mark them, so they are also found by name.
    fn conform_own(&self, config: &Value) -> Result<Value> {
        const MIN_CREDENTIAL_LENGTH: usize = 8;
        let block = &self.schemas().provider.block;
        let config = self.conform(block, config)?;

        let named = config.paths_where(&|path, part| {
            part.as_str()
                .is_some_and(|text| text.len() >= MIN_CREDENTIAL_LENGTH)
                && path
                    .0
                    .last()
                    .is_some_and(|step| is_credential_name(&step.to_string()))
        });

        for part in block
            .sensitive_paths(&config)
            .iter()
            .chain(&named)
            .filter_map(|path| config.at(path))
        {
            self.shared
                .launch
                .reporter
                .secrets
                .add_declared(part.to_json().node())?;
        }
        Ok(config)
    }

    /// Returns the type's schema and the converted configuration, once the provider accepts it.
    pub(super) async fn validated(
        &self,
        r#type: &str,
        config: &Value,
        is_data: bool,
    ) -> Result<(&Block, Value)> {
        let block = &self.schema(r#type, is_data)?.block;
        let config = self.conform(block, config)?;
        match self.call(block, &[&config]) {
            Some(call) => call.validate(r#type, &config, is_data).await?,
            None if is_data => builtin::remote_state::validate(&config)?,
            None => {}
        }
        Ok((block, config))
    }

    fn schema(&self, r#type: &str, is_data: bool) -> Result<&Schema> {
        let Schemas {
            resources,
            data_sources,
            ..
        } = self.schemas();
        let (schemas, kind) = if is_data {
            (data_sources, "data source")
        } else {
            (resources, "resource type")
        };

        schemas.get(r#type).ok_or_else(|| {
            Error::invalid(format!("the provider has no {kind} `{type:.200}`")).with_help(
                suggest::did_you_mean(r#type, schemas.keys().map(String::as_str)),
            )
        })
    }

    /// Validates the provider's own configuration, and returns it with the provider's defaults.
    async fn prepare(&self, config: &Value) -> Result<Value> {
        let config = self.conform_own(config)?;
        match self.call(&self.schemas().provider.block, &[&config]) {
            Some(call) => call.validate_config(&config).await,
            None => Ok(config),
        }
    }

    fn require_configured(&self) -> Result<()> {
        if self.shared.plugin.is_some() && !self.shared.is_configured.load(Ordering::SeqCst) {
            return Err(Error::invalid("the provider is not configured yet"));
        }
        Ok(())
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider").finish_non_exhaustive()
    }
}

/// The stored identity in the `present` version of its schema. One whose version was not kept is left
/// out unless it can only be the first: providers do without, and the next read brings a new one.
async fn present_identity(
    call: &Call<'_>,
    stored: &StoredObject,
    present: Option<i64>,
) -> Result<Private> {
    match (stored.identity_version, present) {
        _ if stored.identity.0.is_empty() => Ok(Private::default()),
        (version, Some(present)) if version.unwrap_or(0) == present => Ok(stored.identity.clone()),
        (Some(version), Some(present)) => {
            require_not_later("its identity's schema", version, present)?;
            call.upgrade_identity(stored, version).await
        }
        (None, _) | (_, None) => Ok(Private::default()),
    }
}

fn require_not_later(schema: &str, stored: i64, present: i64) -> Result<()> {
    if stored <= present {
        return Ok(());
    }
    let message =
        format!("it was stored in version {stored} of {schema}, and this provider has {present}");
    Err(Error::invalid(message).with_help("use the later version of the provider again"))
}
