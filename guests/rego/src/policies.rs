//! Finds and parses the policy files.

use std::num::{NonZeroU32, NonZeroUsize};

use regorus::unstable::{Expr, Module, Ref, Rule, RuleHead, Span};
use regorus::{Engine, PolicyLengthConfig};
use tfbox_sdk::{Result, fs};

use crate::failure::Failure;
use crate::{source, syntax};

pub struct Policy {
    pub path: String,
    pub module: Ref<Module>,
    /// The parts of the package's path, without the leading `data`.
    pub package: Vec<String>,
    line_starts: Vec<usize>,
}

pub fn load(paths: &[String]) -> Result<Vec<Policy>> {
    let is_rego = |path: &str| path.to_ascii_lowercase().ends_with(".rego");
    let mut files = Vec::new();
    for path in paths {
        let mut listed = if is_rego(path) {
            vec![path.clone()]
        } else {
            fs::list(path)?
        };
        listed.retain(|file| file == path || (is_rego(file) && !file.ends_with("_test.rego")));
        if listed.is_empty() {
            return Err(
                format!("there is no `.rego` file in `{path}` that `allow.read` matches").into(),
            );
        }
        files.extend(listed);
    }

    files.sort();
    files.dedup();
    files
        .into_iter()
        .map(|path| parse(source::decode(&path, &fs::read(&path)?)?, path))
        .collect()
}

/// Returns an engine with no limit on a policy's size. The step's own limits bound a policy, which
/// grows when it is lowered.
pub fn new_engine() -> Engine {
    let mut engine = Engine::new();
    engine.set_policy_length_config(PolicyLengthConfig {
        max_col: NonZeroU32::MAX,
        max_file_bytes: NonZeroUsize::MAX,
        max_lines: NonZeroUsize::MAX,
    });
    engine
}

fn parse(text: String, path: String) -> Result<Policy> {
    let parse_as = |is_v0| {
        let mut engine = new_engine();
        engine.set_rego_v0(is_v0);
        let added = engine.add_policy(path.clone(), text.clone());
        added
            .map(|_| engine.get_modules()[0].clone())
            .map_err(|error| Failure::parse(&error))
    };
    // If both fail, a rule in the old style tells which dialect was meant.
    let module = parse_as(false).or_else(|v1| {
        parse_as(true).map_err(|v0| {
            if v1.cause.contains("keyword is required") {
                v0
            } else {
                v1
            }
        })
    });
    let module = module.map_err(|failure| failure.describe(|_, line| line))?;

    let package = syntax::parts(&module.package.refr)
        .unwrap_or_default()
        .into_iter()
        .map(str::to_owned)
        .collect();
    let line_starts = [0]
        .into_iter()
        .chain(text.match_indices('\n').map(|(at, _)| at + 1))
        .collect();
    Ok(Policy {
        path,
        module,
        package,
        line_starts,
    })
}

impl Policy {
    /// The name of each rule, and whether it is a function.
    pub fn rules(&self) -> impl Iterator<Item = (&Expr, bool)> {
        self.module.policy.iter().map(|rule| match &**rule {
            Rule::Spec {
                head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. },
                ..
            } => (&**refr, false),
            Rule::Spec {
                head: RuleHead::Func { refr, .. },
                ..
            } => (&**refr, true),
            Rule::Default { refr, args, .. } => (&**refr, !args.is_empty()),
        })
    }

    /// Writes out a name that begins with one of the file's imports.
    pub fn imported(&self, name: &str) -> Option<String> {
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        self.module.imports.iter().find_map(|import| {
            let path = syntax::path(&import.refr)?;
            let alias = import
                .r#as
                .as_ref()
                .map(|alias| alias.text())
                .or(path.rsplit('.').next());
            (alias == Some(first)).then(|| format!("{path}{rest}"))
        })
    }

    pub fn line_of(&self, span: &Span) -> usize {
        self.line_starts
            .partition_point(|&start| start <= span.start as usize)
    }
}

/// The first part of a rule's name.
pub fn root(name: &Expr) -> Option<&str> {
    syntax::step(name).map_or_else(|| syntax::variable(name), |(parent, _)| root(parent))
}
