//! What the CLI's configuration says of where providers come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex_lite::{Captures, Regex};

use super::{files, syntax};
use crate::module::Provider;
use crate::module::json_syntax::{bodies, members};
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::value::json::Node;
use crate::{Error, Flavor};

#[derive(Default)]
pub(crate) struct CliConfig {
    /// The host's environment, which has tokens and proxies.
    pub environment: Environment,
    /// The CLI whose configuration it is; `None` if either may be meant.
    flavor: Option<Flavor>,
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
    pub fn read(
        environment: &Environment,
        flavor: Option<Flavor>,
        module_dir: Option<&Path>,
    ) -> Result<Self> {
        let mut config = Self {
            environment: environment.clone(),
            flavor,
            plugin_cache: environment.path("TF_PLUGIN_CACHE_DIR"),
            ..Self::default()
        };
        for file in files::all(environment, flavor) {
            let name = file.to_string_lossy();
            let document = syntax::parse(&name, &disk::read_lossy(Path::new(""), &name)?)?;
            config
                .add(document.node())
                .map_err(|error| error.at(&name))?;
        }

        config
            .methods
            .get_or_insert_with(|| default_rules(environment, flavor, module_dir));
        Ok(config)
    }

    /// The methods that may supply `provider`, in the order in which to try them.
    pub fn methods_for(&self, provider: &Provider) -> impl Iterator<Item = &Method> {
        let any_matches = |patterns: &[String]| {
            patterns
                .iter()
                .any(|pattern| matches(pattern, provider, self.flavor))
        };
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

    /// Takes in one file. As in the CLI, the first plugin cache counts, and a host's last token.
    fn add(&mut self, file: Node<'_>) -> Result<()> {
        for (name, content) in members(file) {
            match &*name {
                "plugin_cache_dir" if self.plugin_cache.is_none() => {
                    let path = expand(&self.environment, &content.to_text());
                    self.plugin_cache = Some(path).filter(|path| !path.is_empty()).map(Into::into);
                }
                "credentials" => {
                    for (host, body) in members(content) {
                        let token = text_at(body, &["token"]);
                        self.tokens
                            .extend(token.map(|token| (host.to_lowercase(), token)));
                    }
                }
                "host" => {
                    for (host, body) in members(content) {
                        let address = text_at(body, &["services", "providers.v1"]);
                        self.services
                            .extend(address.map(|address| (host.to_lowercase(), address)));
                    }
                }
                "provider_installation" => {
                    let rules = self.methods.get_or_insert_default();
                    for (method, blocks) in members(content) {
                        for body in bodies(blocks) {
                            match read_rule(&method, body)? {
                                Some(rule) => rules.push(rule),
                                None => self.unknown_methods.push(method.to_string()),
                            }
                        }
                    }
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
fn default_rules(
    environment: &Environment,
    flavor: Option<Flavor>,
    module_dir: Option<&Path>,
) -> Vec<Rule> {
    let mut dirs = Vec::from_iter(module_dir.map(|dir| dir.join("terraform.d/plugins")));
    dirs.extend(files::implied_mirrors(environment, flavor));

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
fn read_rule(method: &str, body: Node<'_>) -> Result<Option<Rule>> {
    let required = |key| {
        text_at(body, &[key]).ok_or_else(|| Error::invalid(format!("`{method}` needs a `{key}`")))
    };
    let method = match method {
        "filesystem_mirror" => Method::Directory(required("path")?.into()),
        "network_mirror" => Method::Mirror(required("url")?),
        "direct" => Method::Registry,
        _ => return Ok(None),
    };

    let patterns = |key| {
        let scalars = body.member(key).into_iter().flat_map(Node::scalars);
        scalars
            .map(|pattern| pattern.to_text().to_lowercase())
            .collect()
    };
    Ok(Some(Rule {
        method,
        include: patterns("include"),
        exclude: patterns("exclude"),
    }))
}

fn text_at(body: Node<'_>, keys: &[&str]) -> Option<String> {
    let found = keys.iter().try_fold(body, |node, key| {
        Some(members(node).into_iter().rfind(|(name, _)| name == key)?.1)
    });
    Some(found?.to_text().into_owned())
}

/// Replaces `$NAME` and `${NAME}`, as the CLI does in `plugin_cache_dir`.
fn expand(environment: &Environment, path: &str) -> String {
    let variable = Regex::new(r"\$(?:(\w+)|\{(\w+)\})").expect("the pattern is valid");
    let value = |found: &Captures<'_>| {
        let name = found
            .get(1)
            .or(found.get(2))
            .map_or("", |name| name.as_str());
        environment.text(name).unwrap_or_default()
    };
    variable.replace_all(path, value).into_owned()
}

/// A pattern with no host is for the registry of `flavor`, or with none, for that of either CLI.
fn matches(pattern: &str, provider: &Provider, flavor: Option<Flavor>) -> bool {
    let is_match = |pattern: &str| {
        let wanted: Vec<_> = pattern.split('/').collect();
        let mut pairs = wanted.iter().zip(provider.as_str().split('/'));
        wanted.len() == 3 && pairs.all(|(&wanted, part)| wanted == "*" || wanted == part)
    };
    let mut flavors = Flavor::ALL
        .into_iter()
        .filter(|&other| flavor.is_none_or(|own| own == other));
    is_match(pattern) || flavors.any(|flavor| is_match(&format!("{}/{pattern}", flavor.registry())))
}
