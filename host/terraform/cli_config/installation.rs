//! What the CLI's configuration says of where providers come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::literal::hcl::{self, Item, Tokens};
use crate::literal::source::Mistake;
use crate::module::Provider;
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::{Error, Flavor, Json};

#[derive(Default)]
pub(crate) struct CliConfig {
    /// The host's environment, which has tokens and proxies.
    pub environment: Environment,
    /// `None` unless there is a `provider_installation` block.
    methods: Option<Vec<Rule>>,
    /// The names of the blocks there that tfbox does not use.
    pub unknown_methods: Vec<String>,
    pub plugin_cache: Option<PathBuf>,
    /// The address of `providers.v1`, by host.
    pub services: BTreeMap<String, String>,
    tokens: BTreeMap<String, String>,
}

pub(crate) enum Method {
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
    /// `module_dir` is given if the stack may bring providers of its own.
    pub fn read(environment: &Environment, module_dir: Option<&Path>) -> Result<Self> {
        let mut config = Self {
            environment: environment.clone(),
            ..Self::default()
        };
        if let Some(file) = super::files::file(environment) {
            let name = file.to_string_lossy();
            let text = disk::read_lossy(Path::new(""), &name)?;
            config
                .parse(&text)
                .map_err(|mistake| Error::invalid(mistake.describe(&name, &text)))?;
        }

        config.plugin_cache = environment
            .path("TF_PLUGIN_CACHE_DIR")
            .or(config.plugin_cache);
        config
            .methods
            .get_or_insert_with(|| default_rules(environment, module_dir));
        Ok(config)
    }

    /// The methods that may supply `provider`, in the order in which to try them.
    pub fn methods_for(&self, provider: &Provider) -> impl Iterator<Item = &Method> {
        let any_matches =
            |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, provider));
        let rules = self.methods.as_deref().unwrap_or_default();
        rules
            .iter()
            .filter(move |rule| {
                (rule.include.is_empty() || any_matches(&rule.include))
                    && !any_matches(&rule.exclude)
            })
            .map(|rule| &rule.method)
    }

    /// The mirrors on the disk and the plugin cache, where `provider` may lie unpacked.
    pub fn dirs_for(&self, provider: &Provider) -> impl Iterator<Item = &PathBuf> {
        let mirrors = self
            .methods_for(provider)
            .filter_map(|method| match method {
                Method::Directory(dir) => Some(dir),
                Method::Mirror(_) | Method::Registry => None,
            });
        mirrors.chain(&self.plugin_cache)
    }

    pub fn token_for(&self, host: &str) -> Option<String> {
        let name = format!("TF_TOKEN_{}", host.replace('.', "_"));
        let variable = self
            .environment
            .text(&name.replace('-', "__"))
            .or_else(|| self.environment.text(&name));
        variable
            .map(str::to_owned)
            .or_else(|| self.tokens.get(host).cloned())
    }

    fn parse(&mut self, text: &str) -> Result<(), Mistake> {
        let tokens = hcl::lex(text)?;
        for item in hcl::items(Tokens(&tokens))? {
            match (item.name.text, item.labels.as_deref()) {
                ("plugin_cache_dir", None) => {
                    self.plugin_cache = Some(expand(&self.environment, &item))
                }
                ("credentials", Some([host])) => {
                    if let Some(token) = text_of(&item, "token")? {
                        self.tokens.insert(host.clone(), token);
                    }
                }
                ("host", Some([host])) => {
                    if let Some(services) = literal(&item, "services")?
                        && let Some(address) = services.node().member("providers.v1")
                    {
                        self.services
                            .insert(host.clone(), address.to_text().into_owned());
                    }
                }
                ("provider_installation", Some([])) => {
                    let mut rules = Vec::new();
                    for block in hcl::items(item.content)? {
                        match read_rule(&block)? {
                            Some(rule) => rules.push(rule),
                            None => self.unknown_methods.push(block.name.text.to_owned()),
                        }
                    }
                    self.methods = Some(rules);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Method {
    /// Names the method for messages. A mirror's address may hold a password, so only its origin
    /// and path are given.
    pub fn describe(&self) -> String {
        match self {
            Self::Directory(path) => path.display().to_string(),
            Self::Mirror(url) => match reqwest::Url::parse(url) {
                Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
                Err(_) => "the mirror".to_owned(),
            },
            Self::Registry => "its registry".to_owned(),
        }
    }
}

/// The rules when there is no `provider_installation` block: the usual local directories that
/// exist, then the registry.
fn default_rules(environment: &Environment, module_dir: Option<&Path>) -> Vec<Rule> {
    let mut dirs = Vec::from_iter(module_dir.map(|dir| dir.join("terraform.d/plugins")));
    let home_dirs = [".terraform.d/plugins", ".local/share/terraform/plugins"];
    dirs.extend(
        home_dirs
            .into_iter()
            .filter_map(|name| environment.in_home(name)),
    );

    dirs.into_iter()
        .filter(|dir| dir.is_dir())
        .map(Method::Directory)
        .chain([Method::Registry])
        .map(|method| Rule {
            method,
            include: Vec::new(),
            exclude: Vec::new(),
        })
        .collect()
}

/// Reads one block of `provider_installation`. `None` if tfbox does not use that method.
fn read_rule(block: &Item<'_>) -> Result<Option<Rule>, Mistake> {
    let required = |key| {
        text_of(block, key)?.ok_or_else(|| block.name.mistake(&format!("this needs a `{key}`")))
    };
    let method = match block.name.text {
        "filesystem_mirror" => Method::Directory(required("path")?.into()),
        "network_mirror" => Method::Mirror(required("url")?),
        "direct" => Method::Registry,
        _ => return Ok(None),
    };

    let patterns = |key| {
        let Some(list) = literal(block, key)? else {
            return Ok(Vec::new());
        };
        Ok(list
            .node()
            .scalars()
            .map(|pattern| pattern.to_text().to_lowercase())
            .collect())
    };
    Ok(Some(Rule {
        method,
        include: patterns("include")?,
        exclude: patterns("exclude")?,
    }))
}

fn literal(block: &Item<'_>, key: &str) -> Result<Option<Json>, Mistake> {
    let attribute = hcl::items(block.content)?
        .into_iter()
        .find(|item| item.name.text == key && item.labels.is_none());
    match attribute {
        Some(attribute) => Ok(Some(Json::from_compact(hcl::to_json(attribute.content)?))),
        None => Ok(None),
    }
}

fn text_of(block: &Item<'_>, key: &str) -> Result<Option<String>, Mistake> {
    Ok(literal(block, key)?.map(|value| value.to_text().into_owned()))
}

/// Reads `plugin_cache_dir`. The CLI expands any variable in that path; tfbox expands `$HOME`,
/// which is the one that people use.
fn expand(environment: &Environment, item: &Item<'_>) -> PathBuf {
    let written: String = item
        .content
        .inside()
        .0
        .iter()
        .map(|token| token.text)
        .collect();
    let home = environment.home().unwrap_or(Path::new(""));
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
            .all(|(wanted, part)| wanted == "*" || wanted == part)
}
