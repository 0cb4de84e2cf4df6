//! Finds and parses the policy files.

use std::num::NonZeroU32;

use regorus::unstable::{Expr, Module, Ref, Rule, RuleHead};
use regorus::{Engine, PolicyLengthConfig};
use tfbox_sdk::{Result, fs};

use crate::{source, syntax};

pub struct Policy {
    pub path: String,
    pub text: String,
    /// Whether it is in the dialect from before OPA 1.0.
    pub is_v0: bool,
    pub module: Ref<Module>,
    /// Without `data.`.
    pub package: String,
}

pub fn load(paths: &[String]) -> Result<Vec<Policy>> {
    let is_rego = |path: &str| path.to_ascii_lowercase().ends_with(".rego");
    let mut files = Vec::new();
    for path in paths {
        let mut found = if is_rego(path) { vec![path.clone()] } else { fs::list(path)? };
        found.retain(|file| file == path || (is_rego(file) && !file.ends_with("_test.rego")));
        if found.is_empty() {
            return Err(
                format!("there is no `.rego` file in `{path}` that `allow.read` matches").into()
            );
        }
        files.extend(found);
    }
    files.sort();
    files.dedup();
    files.into_iter().map(|path| parse(source::decode(&path, &fs::read(&path)?)?, path)).collect()
}

pub fn new_engine() -> Engine {
    let mut engine = Engine::new();
    engine.set_policy_length_config(PolicyLengthConfig {
        max_col: NonZeroU32::MAX,
        ..Default::default()
    });
    engine
}

fn parse(text: String, path: String) -> Result<Policy> {
    let parse_as = |is_v0| {
        let mut engine = new_engine();
        engine.set_rego_v0(is_v0);
        engine
            .add_policy(path.clone(), text.clone())
            .map(|_| (is_v0, engine.get_modules()[0].clone()))
    };
    // The dialect that reads further is the likelier one.
    let (is_v0, module) = parse_as(false).or_else(|v1| {
        parse_as(true).map_err(|v0| {
            [v0, v1]
                .map(|it| Failure::of(&it))
                .into_iter()
                .max_by_key(|it| it.place)
                .map(|it| it.message)
                .unwrap_or_default()
        })
    })?;
    let package = syntax::path(&module.package.refr).unwrap_or_default();
    Ok(Policy { path, text, is_v0, module, package })
}

impl Policy {
    /// The name of each rule, and whether it is a function.
    pub fn rules(&self) -> impl Iterator<Item = (&Expr, bool)> {
        self.module.policy.iter().map(|rule| match &**rule {
            Rule::Spec {
                head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. }, ..
            } => (&**refr, false),
            Rule::Spec { head: RuleHead::Func { refr, .. }, .. } => (&**refr, true),
            Rule::Default { refr, args, .. } => (&**refr, !args.is_empty()),
        })
    }

    /// Writes out a name that begins with one of the file's imports.
    pub fn imported(&self, name: &str) -> Option<String> {
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        self.module.imports.iter().find_map(|import| {
            let path = syntax::path(&import.refr)?;
            let alias = import.r#as.as_ref().map(|alias| alias.text()).or(path.rsplit('.').next());
            (alias == Some(first)).then(|| format!("{path}{rest}"))
        })
    }

    pub fn place(&self, expr: &Expr) -> String {
        format!(
            "{}:{}",
            self.path,
            self.text[..expr.span().start as usize].matches('\n').count() + 1
        )
    }
}

/// One of the interpreter's errors, less its drawing of the source.
pub struct Failure {
    place: Option<(u32, u32)>,
    pub message: String,
}

impl Failure {
    pub fn of(error: &anyhow::Error) -> Self {
        let text = format!("{error:#}");
        let cause = text.rsplit("error: ").next().unwrap_or(&text).trim();
        let located = text.lines().rev().find_map(|line| {
            let mut parts = line.split_once("--> ")?.1.rsplitn(3, ':');
            let (column, line) = (parts.next()?.trim().parse().ok()?, parts.next()?.parse().ok()?);
            Some((parts.next()?, (line, column)))
        });
        match located {
            Some((file, place)) => {
                Self { place: Some(place), message: format!("{file}:{}: {cause}", place.0) }
            }
            None => Self { place: None, message: cause.to_owned() },
        }
    }
}
