//! What the CLI's configuration says of where providers come from. It is the host's own, also
//! under a policy.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use crate::literal::hcl::{self, Item, Tokens};
use crate::literal::source::Mistake;
use crate::module::Provider;
use crate::os::disk;
use crate::provider::Launch;
use crate::report::Result;
use crate::terraform::cli_config::{self, in_home, path_variable};
use crate::{Error, Flavor, Json};

#[derive(Default)]
pub(super) struct CliConfig {
    /// `None` unless there is a `provider_installation` block.
    methods: Option<Vec<Rule>>,
    pub plugin_cache: Option<PathBuf>,
    /// The address of `providers.v1`, by host.
    pub services: BTreeMap<String, String>,
    tokens: BTreeMap<String, String>,
}

pub(super) enum Method {
    Directory(PathBuf),
    Mirror(String),
    Registry,
}

struct Rule {
    method: Method,
    include: Vec<String>,
    exclude: Vec<String>,
}

impl CliConfig {
    pub fn read(launch: &Launch) -> Result<Self> {
        let mut config = Self::default();
        if let Some(file) = cli_config::file() {
            let name = file.to_string_lossy();
            let text = disk::read_lossy(Path::new(""), &name)?;
            config
                .parse(&text, launch)
                .map_err(|it| Error::invalid(it.describe(&name, &text)))?;
        }
        config.plugin_cache = path_variable("TF_PLUGIN_CACHE_DIR").or(config.plugin_cache);
        config.methods.get_or_insert_with(|| {
            let own = launch
                .stack
                .trust
                .is_full()
                .then(|| launch.stack.dir.join("terraform.d/plugins"));
            let dirs = own.into_iter().chain(
                [".terraform.d/plugins", ".local/share/terraform/plugins"]
                    .into_iter()
                    .filter_map(in_home),
            );
            let methods = dirs
                .filter(|it| it.is_dir())
                .map(Method::Directory)
                .chain([Method::Registry]);
            methods
                .map(|method| Rule {
                    method,
                    include: Vec::new(),
                    exclude: Vec::new(),
                })
                .collect()
        });
        Ok(config)
    }

    pub fn methods_for(&self, provider: &Provider) -> impl Iterator<Item = &Method> {
        let any = |patterns: &[String]| patterns.iter().any(|it| matches(it, provider));
        let rules = self.methods.iter().flatten();
        rules
            .filter(move |it| (it.include.is_empty() || any(&it.include)) && !any(&it.exclude))
            .map(|it| &it.method)
    }

    pub fn token_for(&self, host: &str) -> Option<String> {
        let name = format!("TF_TOKEN_{}", host.replace('.', "_"));
        let variable = env::var(name.replace('-', "__")).or_else(|_| env::var(name));
        variable.ok().or_else(|| self.tokens.get(host).cloned())
    }

    fn parse(&mut self, text: &str, launch: &Launch) -> Result<(), Mistake> {
        let tokens = hcl::lex(text)?;
        for item in hcl::items(Tokens(&tokens))? {
            match (item.name.text, item.labels.as_deref()) {
                ("plugin_cache_dir", None) => self.plugin_cache = Some(expand(&item)),
                ("credentials", Some([host])) => self
                    .tokens
                    .extend(text_of(&item, "token")?.map(|it| (host.clone(), it))),
                ("host", Some([host])) => {
                    let services = literal(&item, "services")?;
                    let address = services.and_then(|it| {
                        Some(it.node().member("providers.v1")?.to_text().into_owned())
                    });
                    self.services.extend(address.map(|it| (host.clone(), it)));
                }
                ("provider_installation", Some([])) => {
                    let rules = hcl::items(item.content)?
                        .into_iter()
                        .filter_map(|it| rule(&it, launch).transpose());
                    self.methods = Some(rules.collect::<Result<_, _>>()?);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Method {
    /// An address may hold a password, so only its host is named.
    pub fn describe(&self) -> String {
        match self {
            Self::Directory(path) => path.display().to_string(),
            Self::Mirror(url) => {
                let url = reqwest::Url::parse(url).ok();
                let place =
                    url.map(|it| format!("{}{}", it.origin().ascii_serialization(), it.path()));
                place.unwrap_or_else(|| "the mirror".to_owned())
            }
            Self::Registry => "its registry".to_owned(),
        }
    }
}

fn rule(block: &Item<'_>, launch: &Launch) -> Result<Option<Rule>, Mistake> {
    let required = |key| {
        text_of(block, key)?.ok_or_else(|| block.name.mistake(&format!("this needs a `{key}`")))
    };
    let method = match block.name.text {
        "filesystem_mirror" => Method::Directory(required("path")?.into()),
        "network_mirror" => Method::Mirror(required("url")?),
        "direct" => Method::Registry,
        other => {
            launch.reporter.warn(
                format!("`{other}` in the CLI's configuration is not used for single resources"),
                None,
            );
            return Ok(None);
        }
    };
    let patterns = |key| {
        Ok(literal(block, key)?
            .iter()
            .flat_map(|it| it.node().scalars())
            .map(|it| it.to_text().to_lowercase())
            .collect())
    };
    Ok(Some(Rule {
        method,
        include: patterns("include")?,
        exclude: patterns("exclude")?,
    }))
}

fn literal(block: &Item<'_>, key: &str) -> Result<Option<Json>, Mistake> {
    let found = hcl::items(block.content)?
        .into_iter()
        .find(|it| it.name.text == key && it.labels.is_none());
    found
        .map(|it| hcl::to_json(it.content).map(Json::from_compact))
        .transpose()
}

fn text_of(block: &Item<'_>, key: &str) -> Result<Option<String>, Mistake> {
    Ok(literal(block, key)?.map(|it| it.to_text().into_owned()))
}

/// The CLI expands variables in this path, of which people use the one for their home.
fn expand(item: &Item<'_>) -> PathBuf {
    let written: String = item.content.inside().0.iter().map(|it| it.text).collect();
    let home = env::home_dir().unwrap_or_default();
    written
        .replace("${HOME}", "$HOME")
        .replace("$HOME", &home.to_string_lossy())
        .into()
}

/// A pattern with no host is for Terraform's registry.
fn matches(pattern: &str, provider: &Provider) -> bool {
    let mut parts: Vec<_> = pattern.split('/').collect();
    if parts.len() == 2 {
        parts.insert(0, Flavor::Terraform.registry());
    }
    parts.len() == 3
        && parts
            .into_iter()
            .zip(provider.as_str().split('/'))
            .all(|(wanted, it)| wanted == "*" || wanted == it)
}
