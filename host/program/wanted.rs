//! Which releases of a CLI will do.

use std::fmt;

use regex_lite::Regex;

use super::release::{Constraint, OLDEST, Release};
use crate::report::Result;
use crate::{Error, Flavor};

#[derive(Clone)]
pub(crate) struct VersionDemands {
    pub flavor: Flavor,
    demands: Vec<Demand>,
}

#[derive(Clone)]
struct Demand {
    rule: Rule,
    /// The text and where it stands, for a person.
    origin: String,
    /// Whether it is a `required_version` that OpenTofu passes over from 1.12.
    is_terraforms: bool,
    /// Whether it comes from [`VersionDemands::choose`], and not from a `required_version`.
    is_choice: bool,
}

#[derive(Clone)]
enum Rule {
    Within(Constraint),
    Exactly(Release),
    Matching(Regex),
}

impl VersionDemands {
    pub fn any(flavor: Flavor) -> Self {
        Self {
            flavor,
            demands: Vec::new(),
        }
    }

    pub fn is_any(&self) -> bool {
        self.demands.is_empty()
    }

    /// Adds a module's `required_version`. One that cannot be parsed is left for the CLI to report.
    pub fn require(&mut self, required_version: &str, file: &str) {
        if let Some(constraint) = Constraint::parse(required_version) {
            self.demands.push(Demand {
                rule: Rule::Within(constraint),
                origin: format!("`{required_version:.100}` in {file}"),
                is_terraforms: !file.trim_end_matches(".json").ends_with(".tofu"),
                is_choice: false,
            });
        }
    }

    /// Adds what a `language` block asks of OpenTofu. Call it after every [`require`](Self::require):
    /// the releases that know the block pass over the `required_version` of a `.tf` file.
    pub fn require_by_language(&mut self, versions: &str, file: &str) {
        self.demands.retain(|demand| !demand.is_terraforms);
        if let Some(constraint) = Constraint::parse(versions) {
            self.demands.push(Demand {
                rule: Rule::Within(constraint),
                origin: format!("`{versions:.100}` for the `language` block in {file}"),
                is_terraforms: false,
                is_choice: false,
            });
        }
    }

    /// Adds what a version file holds. Call it after every [`require`](Self::require), since
    /// `min-required` depends on those.
    pub fn choose(&mut self, text: &str, origin: &str) -> Result<()> {
        let unfit = |problem: &str| {
            Error::invalid(format!("{origin} {problem}"))
                .with_help("write a version such as 1.11.5, a constraint, `latest`, `latest:REGEX`, `latest-allowed` or `min-required`")
        };
        let rule = match (&*text.to_ascii_lowercase(), text.split_once(':')) {
            ("latest" | "latest-allowed", _) => return Ok(()),
            ("min-required", _) => {
                let floors = self.demands.iter().filter_map(|demand| match &demand.rule {
                    Rule::Within(constraint) => constraint.floor(),
                    Rule::Exactly(_) | Rule::Matching(_) => None,
                });
                Rule::Exactly(floors.max().ok_or_else(|| {
                    unfit("asks for the least version, and no `required_version` names one")
                })?)
            }
            (_, Some(("latest", pattern))) => Rule::Matching(
                Regex::new(pattern).map_err(|_| unfit("has a pattern that is not valid"))?,
            ),
            (lower, _) => {
                // Whoever writes 1.11 here means its newest patch.
                let series = || Constraint::parse(&format!("~> {lower}.0"));
                let range = || {
                    series()
                        .or_else(|| Constraint::parse(lower))
                        .map(Rule::Within)
                };
                Release::parse(lower)
                    .map(Rule::Exactly)
                    .or_else(range)
                    .ok_or_else(|| unfit("is no version"))?
            }
        };

        self.demands.push(Demand {
            rule,
            origin: format!("`{text:.100}` in {origin}"),
            is_terraforms: false,
            is_choice: true,
        });
        Ok(())
    }

    /// Drops what a version file demands.
    pub fn without_choice(mut self) -> Self {
        self.demands.retain(|demand| !demand.is_choice);
        self
    }

    /// The release that a demand names exactly, if there is one.
    pub fn exact(&self) -> Option<&Release> {
        self.demands.iter().find_map(|demand| match &demand.rule {
            Rule::Exactly(release) => Some(release),
            Rule::Within(_) | Rule::Matching(_) => None,
        })
    }

    /// Whether tfbox may pick `release`. It picks a prerelease only if that is asked for.
    pub fn prefers(&self, release: &Release) -> bool {
        let is_named = self
            .demands
            .iter()
            .any(|demand| !matches!(demand.rule, Rule::Within(_)));
        (release.is_final || is_named)
            && release.numbers[..2] >= [OLDEST.0, OLDEST.1][..]
            && self.demands.iter().all(|demand| demand.admits(release))
    }

    /// Whether `release` will do for a CLI that the user has put on `PATH`.
    pub fn tolerates(&self, release: &Release) -> bool {
        let is_lenient = self.flavor == Flavor::Tofu && release.numbers >= [1, 12, 0];
        self.demands
            .iter()
            .all(|demand| demand.admits(release) || (is_lenient && demand.is_terraforms))
    }
}

impl Demand {
    fn admits(&self, release: &Release) -> bool {
        match &self.rule {
            Rule::Within(constraint) => constraint.admits(release),
            Rule::Exactly(wanted) => wanted == release,
            Rule::Matching(pattern) => pattern.is_match(&release.to_string()),
        }
    }
}

/// Lists the first ten demands.
impl fmt::Display for VersionDemands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origins: Vec<_> = self
            .demands
            .iter()
            .take(10)
            .map(|demand| &*demand.origin)
            .collect();
        f.write_str(&if origins.is_empty() {
            "this machine".to_owned()
        } else {
            origins.join(" and ")
        })
    }
}
