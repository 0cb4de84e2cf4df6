//! Parses one file, in either dialect.

use std::num::{NonZeroU32, NonZeroUsize};
use std::rc::Rc;

use regorus::unstable::{Module, Parser, Rule, RuleHead, Source, Span};

use super::{syntax, template_strings};
use crate::outcome::Place;
use crate::value::Value;

pub struct Policy {
    pub path: Rc<str>,
    pub module: Module,
    /// The package's path, without the leading `data`.
    pub package: Vec<Value>,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Policy {
    pub fn parse(path: &str, text: &str) -> Result<Self, String> {
        let mut text = template_strings::rewrite(text);
        let module = loop {
            let module = parse(&text);
            match module
                .as_ref()
                .err()
                .and_then(|error| repeat_head(&text, error))
            {
                Some(mended) => text = mended,
                None => break module,
            }
        };
        let module = module.map_err(|error| {
            let text = error.to_string();
            let reason = text.rsplit("error: ").next().unwrap_or(&text);
            format!("{path}:{}: {}", line(&error), reason.trim())
        })?;

        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1);
        Ok(Self {
            path: path.into(),
            package: syntax::path(&module.package.refr).unwrap_or_default(),
            module,
            line_starts: [0].into_iter().chain(line_starts).collect(),
            text,
        })
    }

    /// The line on which `span` begins. A span's own line is that of its last operator.
    pub fn place(&self, span: &Span) -> Place {
        Place {
            file: self.path.clone(),
            line: self
                .line_starts
                .partition_point(|&start| start <= span.start as usize),
        }
    }
}

fn parse(text: &str) -> anyhow::Result<Module> {
    parse_as(text, true).or_else(|new| {
        // If both fail, a rule in the old style or a later mistake tells which dialect was meant.
        let is_old = new.to_string().contains("keyword is required");
        parse_as(text, false).map_err(|old| {
            if is_old || line(&old) > line(&new) {
                old
            } else {
                new
            }
        })
    })
}

/// regorus refuses a second body under a set's head, as in `deny[m] { ... } { ... }`. If that is
/// the `error`, this returns the text with the head written again before that body.
fn repeat_head(text: &str, error: &anyhow::Error) -> Option<String> {
    error.to_string().find("cannot be used with set rules")?;
    let start: usize = text
        .split_inclusive('\n')
        .take(line(error) - 1)
        .map(str::len)
        .sum();
    text[start..]
        .lines()
        .next()?
        .match_indices('{')
        .find_map(|(column, _)| {
            let (before, after) = text.split_at(start + column);
            let module = parse(before).ok()?;
            let Rule::Spec {
                head: RuleHead::Set { .. },
                bodies,
                span,
            } = &**module.policy.last()?
            else {
                return None;
            };
            let head =
                text[span.start as usize..bodies.first()?.span.start as usize].replace('\n', " ");
            let keyword = if bodies[0].span.text().starts_with("if") {
                "if"
            } else {
                ""
            };
            Some(format!("{before} {head} {keyword} {after}"))
        })
}

/// The parser's limits on size are lifted, since the step's own limits bound a policy.
fn parse_as(text: &str, is_new_dialect: bool) -> anyhow::Result<Module> {
    let any_size = NonZeroUsize::MAX;
    let source =
        Source::from_contents_with_limits(String::new(), text.to_owned(), any_size, any_size)?;
    let mut parser = Parser::new(&source)?;
    parser.set_max_col(NonZeroU32::MAX);
    if is_new_dialect {
        parser.enable_rego_v1()?;
    }
    parser.parse()
}

/// Reads the line from an error of the parser, which has its place as `:LINE:COLUMN`.
fn line(error: &anyhow::Error) -> usize {
    let text = error.to_string();
    let number = |row: &str| {
        row.trim_start_matches("--> ")
            .strip_prefix(':')?
            .split(':')
            .next()?
            .parse()
            .ok()
    };
    text.lines().find_map(number).unwrap_or(1)
}
