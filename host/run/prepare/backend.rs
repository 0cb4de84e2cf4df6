//! The `backend` steps, each of which adds to the last one's choice or replaces it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Setting;
use crate::config::ChosenBackend;
use crate::module::Module;
use crate::os::HostSettings;
use crate::report::Result;
use crate::sandbox::BackendChoice;
use crate::secret::Secrets;
use crate::step::{ReadyStep, Steps, protected_paths};
use crate::terraform::{self, BackendConfig, ExtraFlag};
use crate::{Json, Stack, StepKind};

/// The backend that steps chose.
pub(crate) struct Backend {
    pub r#type: String,
    pub settings: BTreeMap<String, Setting>,
    /// The keys that the operator set, if the operator chose the type.
    imposed: Option<BTreeSet<String>>,
}

impl Backend {
    fn new(r#type: String) -> Self {
        Self {
            r#type,
            settings: BTreeMap::new(),
            imposed: None,
        }
    }

    pub fn for_policy(&self, secrets: &Secrets) -> ChosenBackend {
        let is_imposed = |name: &String| {
            self.imposed
                .as_ref()
                .is_some_and(|keys| keys.contains(name))
        };
        let requested = self.settings.iter().filter(|(name, _)| !is_imposed(name));
        let plain = |(name, setting): (&String, &Setting)| {
            let is_known =
                !setting.offer(name, secrets).sensitive && setting.value.node().is_composed();
            (name.clone(), is_known.then(|| setting.value.clone()))
        };
        ChosenBackend {
            r#type: self.r#type.clone(),
            requested: requested.map(plain).collect(),
            imposed: self.imposed.clone(),
        }
    }
}

/// Returns the backend that keeps state in `dir`, if the stack would have default local state.
pub(crate) fn in_state_dir(
    dir: &Path,
    chosen: Option<&Backend>,
    module: &Module,
) -> Option<Backend> {
    let own = module
        .backend
        .as_ref()
        .filter(|block| block.r#type == "local");
    let is_default = effective_type(chosen, module).is_none_or(|r#type| r#type == "local")
        && chosen.is_none_or(|backend| backend.settings.is_empty())
        && own.is_none_or(|block| block.settings.is_empty());

    let setting = |(key, name): (&str, &str)| {
        let value = Json::string(&dir.join(name).to_string_lossy());
        (
            key.to_owned(),
            Setting {
                value,
                origin: "the state directory".to_owned(),
                marked: false,
            },
        )
    };
    let paths = [
        ("path", "terraform.tfstate"),
        ("workspace_dir", "terraform.tfstate.d"),
    ];
    let settings = BTreeMap::from(paths.map(setting));
    let imposed = Some(settings.keys().cloned().collect());
    is_default.then(|| Backend {
        r#type: "local".to_owned(),
        settings,
        imposed,
    })
}

/// Calls the `backend` steps. `None` leaves the module its own backend. The `supplied` settings
/// override all but those of the policy's steps.
pub(crate) async fn choose(
    steps: &mut Steps,
    module: &Module,
    supplied: &[(String, Setting)],
) -> Result<Option<Backend>> {
    let (mandatory, own) = steps
        .of_kind(StepKind::Backend)
        .into_iter()
        .partition(|ready| ready.spec.is_from_policy);
    let mut chosen = call_steps(steps, module, own, None).await?;

    match effective_type(chosen.as_ref(), module).map(str::to_owned) {
        _ if supplied.is_empty() => {}
        Some(r#type) => {
            for (key, setting) in supplied {
                protected_paths::add_setting(
                    &mut steps.scope_mut().protected_paths,
                    &r#type,
                    key,
                    &setting.value,
                );
            }
            chosen
                .get_or_insert(Backend::new(r#type))
                .settings
                .extend(supplied.to_vec());
        }
        None => steps
            .reporter
            .warn("there are settings for a backend, but no backend", None),
    }

    call_steps(steps, module, mandatory, chosen).await
}

async fn call_steps(
    steps: &mut Steps,
    module: &Module,
    called: Vec<ReadyStep>,
    mut chosen: Option<Backend>,
) -> Result<Option<Backend>> {
    for ready in called {
        let r#type = effective_type(chosen.as_ref(), module);
        let so_far: Vec<_> = match &chosen {
            Some(backend) => backend
                .settings
                .iter()
                .map(|(name, setting)| setting.offer(name, &steps.reporter.secrets))
                .collect(),
            None => Vec::new(),
        };
        let Some(BackendChoice { r#type, settings }) =
            steps.backend(&ready, r#type, &so_far).await?
        else {
            continue;
        };

        let same_type = chosen.take().filter(|earlier| earlier.r#type == r#type);
        let backend = chosen.insert(same_type.unwrap_or_else(|| Backend::new(r#type)));
        if ready.spec.is_from_policy {
            backend
                .imposed
                .get_or_insert_default()
                .extend(settings.iter().map(|setting| setting.name.clone()));
        }
        for set in settings {
            protected_paths::add_setting(
                &mut steps.scope_mut().protected_paths,
                &backend.r#type,
                &set.name,
                &set.value,
            );
            let setting = Setting {
                value: set.value,
                origin: ready.origin(),
                marked: set.has_placeholder,
            };
            backend.settings.insert(set.name, setting);
        }
    }
    Ok(chosen)
}

/// The module's own block, with the flags of `TF_CLI_ARGS_init` and what steps chose. `None` if only
/// the CLI can tell where the state is.
pub(crate) fn effective(
    host: &HostSettings,
    stack: &Stack,
    chosen: Option<&Backend>,
    module: &Module,
) -> Option<BackendConfig> {
    let Some(r#type) = effective_type(chosen, module) else {
        return Some(BackendConfig::default_local());
    };

    // Later ones win, and `None` stands for a value that is computed.
    let mut settings = BTreeMap::new();
    if let Some(own) = module.backend.as_ref().filter(|own| own.r#type == r#type) {
        settings.extend(
            own.settings
                .iter()
                .map(|(key, value)| (key.clone(), Some(value.clone()))),
        );
        settings.extend(own.computed.iter().map(|key| (key.clone(), None)));
    }

    for flag in ExtraFlag::all_for(&host.environment, "init") {
        let Some(given) = flag
            .value
            .filter(|_| flag.name == "backend-config" && stack.passes_on(&flag.origin))
        else {
            continue;
        };
        match given.split_once('=') {
            Some((key, text)) => {
                settings.insert(key.to_owned(), Some(Json::string(text)));
            }
            None => {
                stack.check_given(&given).ok()?;
                let written = terraform::read_assignments(stack.module_dir(), &given).ok()?;
                settings.extend(
                    written
                        .into_iter()
                        .map(|(key, value)| (key, value.literal())),
                );
            }
        }
    }
    if let Some(chosen) = chosen {
        for (key, setting) in &chosen.settings {
            settings.insert(key.clone(), Some(setting.value.clone()));
        }
    }
    settings.retain(|_, value| value.as_ref().is_none_or(|value| !value.node().is_null()));

    // A computed login moves no state, and is taken to be new on each run.
    let known = settings.into_iter().map(|(key, value)| {
        let value =
            value.or_else(|| terraform::is_login(&key).then(|| Json::string("(computed)")))?;
        Some((key, value))
    });
    Some(BackendConfig {
        r#type: r#type.to_owned(),
        settings: known.collect::<Option<_>>()?,
    })
}

/// Whether `wanted` is the backend that the CLI has recorded in `data_dir`, with another login. The
/// CLI would take that for a move. Unless tfbox `passes_settings`, it keeps those that it recorded.
pub(crate) fn has_new_login(
    data_dir: &Path,
    wanted: &BackendConfig,
    passes_settings: bool,
) -> bool {
    let Ok(recorded) = terraform::initialised_backend(data_dir) else {
        return false;
    };

    let differs = |key: &String| {
        let [ours, theirs] =
            [wanted, &recorded].map(|backend| backend.settings.get(key).map(Json::to_text));
        ours != theirs
    };
    let has_all = recorded
        .settings
        .keys()
        .all(|key| wanted.settings.contains_key(key));
    wanted.is_same_place_as(&recorded)
        && (wanted.has_credentials() || recorded.has_credentials())
        && (passes_settings || has_all)
        && wanted
            .settings
            .keys()
            .chain(recorded.settings.keys())
            .any(differs)
}

pub(crate) fn effective_type<'a>(
    chosen: Option<&'a Backend>,
    module: &'a Module,
) -> Option<&'a str> {
    chosen
        .map(|backend| &*backend.r#type)
        .or(module.backend.as_ref().map(|block| &*block.r#type))
}
