//! The `backend` steps, each of which adds to the last one's choice or replaces it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::setting::Setting;
use crate::config::ChosenBackend;
use crate::module::Module;
use crate::os::HostSettings;
use crate::report::Result;
use crate::sandbox::BackendChoice;
use crate::secret::Secrets;
use crate::step::{ReadyStep, Steps, protected_paths};
use crate::terraform::{self, BackendConfig, ExtraFlag};
use crate::{Json, Stack, StepKind};

/// What steps chose.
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
        let is_imposed = |name: &String| self.imposed.as_ref().is_some_and(|it| it.contains(name));
        let requested = self.settings.iter().filter(|(name, _)| !is_imposed(name));
        let plain = |(name, it): (&String, &Setting)| {
            let is_known = !it.offer(name, secrets).sensitive && it.value.node().is_composed();
            (name.clone(), is_known.then(|| it.value.clone()))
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
    let own = module.backend.as_ref().filter(|it| it.r#type == "local");
    let is_default = effective_type(chosen, module).is_none_or(|it| it == "local")
        && chosen.is_none_or(|it| it.settings.is_empty())
        && own.is_none_or(|it| it.settings.is_empty());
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

/// `None` leaves the module its own backend. `supplied` goes over all but the policy's steps.
pub(crate) async fn choose(
    steps: &mut Steps,
    module: &Module,
    supplied: &[(String, Setting)],
) -> Result<Option<Backend>> {
    let (mandatory, own) = steps
        .of_kind(StepKind::Backend)
        .into_iter()
        .partition(|it| it.spec.is_mandatory);
    let mut chosen = call(steps, module, own, None).await?;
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
    call(steps, module, mandatory, chosen).await
}

async fn call(
    steps: &mut Steps,
    module: &Module,
    called: Vec<ReadyStep>,
    mut chosen: Option<Backend>,
) -> Result<Option<Backend>> {
    for loaded in called {
        let r#type = effective_type(chosen.as_ref(), module);
        let settings = chosen.iter().flat_map(|backend| &backend.settings);
        let so_far: Vec<_> = settings
            .map(|(name, it)| it.offer(name, &steps.reporter.secrets))
            .collect();
        let Some(BackendChoice { r#type, settings }) =
            steps.backend(&loaded, r#type, &so_far).await?
        else {
            continue;
        };

        let same_type = chosen.take().filter(|earlier| earlier.r#type == r#type);
        let backend = chosen.insert(same_type.unwrap_or_else(|| Backend::new(r#type)));
        if loaded.spec.is_mandatory {
            backend
                .imposed
                .get_or_insert_default()
                .extend(settings.iter().map(|it| it.name.clone()));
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
                origin: loaded.origin(),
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
            Some((key, text)) => drop(settings.insert(key.to_owned(), Some(Json::string(text)))),
            None => {
                stack.check_given(&given).ok()?;
                settings.extend(terraform::read_assignments(&stack.dir, &given, |_| false).ok()?);
            }
        }
    }
    let set = chosen.iter().flat_map(|chosen| &chosen.settings);
    settings.extend(set.map(|(key, setting)| (key.clone(), Some(setting.value.clone()))));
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
        .map(|it| &*it.r#type)
        .or(module.backend.as_ref().map(|it| &*it.r#type))
}
