//! Calls of the functions that read files or evaluate templates.

use std::path::{Path, PathBuf};

use crate::disk;
use crate::json::{Node, token_text};
use crate::literal::hcl::{self, Kind, Token, Tokens};
use crate::literal::source::Mistake;
use crate::terraform::module::native_syntax;

use super::syntax::is_template;

pub(super) struct Call {
    pub function: String,
    /// From the stack's directory. `None` if it is computed.
    pub path: Option<PathBuf>,
    pub offset: Option<usize>,
}

/// `module` is what `path.module` stands for, if anything does.
pub(super) fn in_tokens(tokens: &[Token<'_>], module: Option<&Path>) -> Vec<Call> {
    let module = module.filter(|_| !rebinds_path(tokens));
    let call = |(index, token): (usize, &Token<'_>)| {
        // By their first word, so that a function of a later release is not missed.
        let reads = ["file", "template"].iter().any(|it| token.text.starts_with(it));
        let is_attribute = index > 0 && tokens[index - 1].is(".");
        if token.kind != Kind::Name || !reads || is_attribute {
            return None;
        }
        let group = Tokens(&tokens[index + 1..]).skip_newlines().next();
        let mut arguments = group.filter(|it| it.0[0].is("("))?.inside();
        let first = arguments.until(|it| it.is(","));
        arguments.next();
        let path = match token.text {
            "fileset" if may_climb(arguments.until(|it| it.is(","))) => None,
            name if name.starts_with("file") || name == "templatefile" => path(first, module),
            _ => None,
        };
        Some(Call { function: token.text.to_owned(), path, offset: Some(token.mistake("").offset) })
    };
    tokens.iter().enumerate().filter_map(call).collect()
}

pub(super) fn in_template(text: &str, module: Option<&Path>) -> Result<Vec<Call>, String> {
    if !is_template(text) {
        return Ok(Vec::new());
    }
    // A template is the inside of a heredoc, and no text holds its own digest.
    let marker = disk::digest(text.as_bytes());
    in_code(&format!("<<T{marker}\n{text}\nT{marker}\n"), module).map_err(|it| it.message)
}

/// In JSON any string or key may be a template, and a few attributes hold bare expressions.
pub(super) fn in_json(document: Node<'_>, module: &Path) -> Result<Vec<Call>, String> {
    const BARE: [&str; 6] = ["to", "from", "provider", "providers", "replace_triggered_by", "type"];
    let has = |word: &str| document.texts().any(|(text, _)| text.trim() == word);
    let module = Some(module).filter(|_| !(has("dynamic") && has("path")));
    // `keys` has the latest key of each open bracket.
    let (mut calls, mut keys) = (Vec::new(), Vec::new());
    let mut tokens = document.tokens().peekable();
    while let Some(token) = tokens.next() {
        match token {
            "{" | "[" => keys.push(""),
            "}" | "]" => drop(keys.pop()),
            _ if token.starts_with('"') => {
                let text = token_text(token);
                if let (Some(&":"), Some(key)) = (tokens.peek(), keys.last_mut()) {
                    *key = token.trim_matches('"');
                }
                calls.extend(in_template(&text, module)?);
                if keys.iter().rev().take(2).any(|key| BARE.contains(key)) {
                    calls.extend(in_code(&text, None).unwrap_or_default());
                }
            }
            _ => {}
        }
    }
    Ok(calls)
}

fn in_code(text: &str, module: Option<&Path>) -> Result<Vec<Call>, Mistake> {
    let calls = in_tokens(&hcl::lex(text)?, module);
    Ok(calls.into_iter().map(|call| Call { offset: None, ..call }).collect())
}

/// A `for` or a `dynamic` block can give `path` another meaning.
fn rebinds_path(tokens: &[Token<'_>]) -> bool {
    let words: Vec<_> =
        tokens.iter().filter(|it| matches!(it.kind, Kind::Name | Kind::Text)).collect();
    words.windows(3).any(|three| {
        let binds =
            three[0].kind == Kind::Name && matches!(three[0].text, "for" | "dynamic" | "iterator");
        binds && three[1..].iter().any(|it| it.text == "path" || it.text.contains('\\'))
    })
}

/// Whether a pattern of `fileset` could match something above its directory.
fn may_climb(pattern: Tokens<'_>) -> bool {
    native_syntax::literal(pattern).is_none_or(|pattern| {
        // Alternatives can put two dots together, as `.{.,}` does.
        let climbs = |part: &str| {
            part.matches('.').count() > 1
                && (part.contains("..") || part.contains(['{', '}', '\\']))
        };
        pattern.to_text().split('/').any(climbs)
    })
}

/// Knows a literal, and a directory of `path` that a literal may follow.
fn path(argument: Tokens<'_>, module: Option<&Path>) -> Option<PathBuf> {
    if let Some(literal) = native_syntax::literal(argument) {
        let text = literal.to_text();
        return (literal.node().is_string() && !text.starts_with('~')).then(|| (*text).into());
    }
    let tokens = argument.0.iter().filter(|it| it.kind != Kind::Newline).take(9);
    let texts: Vec<_> = tokens.map(|it| it.text).collect();
    let (which, below) = match texts[..] {
        ["path", ".", which] | ["\"", "${", "path", ".", which, "}", "\""] => (which, ""),
        ["\"", "${", "path", ".", which, "}", text, "\""] if !text.contains(['\\', '{']) => {
            (which, text.strip_prefix('/')?)
        }
        _ => return None,
    };
    let dir = match which {
        "module" => module?,
        "root" | "cwd" => module.map(|_| Path::new("."))?,
        _ => return None,
    };
    Some(dir.join(below.trim_start_matches('/')))
}
