//! Calls of the functions that read files or evaluate templates.

use std::path::{Path, PathBuf};

use super::syntax::is_template;
use crate::literal::hcl::{self, Kind, Token, Tokens};
use crate::literal::source::Mistake;
use crate::module::literals;
use crate::os::disk;
use crate::value::json::{Node, token_text};

pub(super) struct Call {
    pub function: String,
    /// The path from the stack's directory, or `None` if it is computed.
    pub path: Option<PathBuf>,
    pub offset: Option<usize>,
}

/// A bracket, a template or an interpolation that is open at some token.
struct OpenGroup {
    /// The index after its last token.
    end: usize,
    kind: Kind,
    /// Whether `path` has its usual meaning here. A `for` can give it another.
    is_path_intact: bool,
}

/// Finds the calls in native syntax. `module` is what `path.module` stands for, if anything does.
pub(super) fn in_tokens(tokens: &[Token<'_>], module: Option<&Path>) -> Vec<Call> {
    let mut calls = Vec::new();
    let mut groups: Vec<OpenGroup> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        while groups.pop_if(|group| group.end == index).is_some() {}
        if binds_path(&tokens[index..]) {
            // A `%{ for }` reaches to the end of its template, at most.
            let is_directive = groups
                .last()
                .is_some_and(|group| group.kind == Kind::Interpolation);
            for group in groups.iter_mut().rev().take(1 + usize::from(is_directive)) {
                group.is_path_intact = false;
            }
        }

        let is_path_intact = groups.last().is_none_or(|group| group.is_path_intact);
        let Some(group) = Tokens(&tokens[index..]).next() else {
            continue;
        };
        if group.0.len() > 1 {
            groups.push(OpenGroup {
                end: index + group.0.len(),
                kind: token.kind,
                is_path_intact,
            });
        }

        if let Some(call) = call_at(tokens, index, module.filter(|_| is_path_intact)) {
            calls.push(call);
        }
    }
    calls
}

/// The call that begins at `tokens[index]`, if it is of a function that reads a file or a template.
fn call_at(tokens: &[Token<'_>], index: usize, module: Option<&Path>) -> Option<Call> {
    let token = &tokens[index];
    // Functions are told by their first word, so that one of a later release is not missed.
    let reads = ["file", "template"]
        .iter()
        .any(|prefix| token.text.starts_with(prefix));
    let is_attribute = index > 0 && tokens[index - 1].is(".");
    if token.kind != Kind::Name || !reads || is_attribute {
        return None;
    }

    let group = Tokens(&tokens[index + 1..]).skip_newlines().next();
    let mut arguments = group.filter(|group| group.0[0].is("("))?.inside();
    let first = arguments.until(|token| token.is(","));
    arguments.next();
    let path = match token.text {
        "fileset" if may_climb(arguments.until(|token| token.is(","))) => None,
        name if name.starts_with("file") || name == "templatefile" => path(first, module),
        _ => None,
    };
    Some(Call {
        function: token.text.to_owned(),
        path,
        offset: Some(token.mistake("").offset),
    })
}

/// Each string that is a known path with `..` in it, from the stack's directory, less modules' sources.
pub(super) fn climbing_paths(tokens: &[Token<'_>], module: &Path) -> impl Iterator<Item = PathBuf> {
    let is_source = |index: usize| index >= 2 && tokens[index - 2].text == "source";
    let starts = (0..tokens.len()).filter(|&index| tokens[index].kind == Kind::Quote);
    starts.filter_map(move |index| {
        let string = Tokens(&tokens[index..]).next()?;
        // A module's source is a plain literal, and a provisioner's or an object's may be one too.
        let is_plain = string.0.len() <= 3;
        let climbs = string
            .0
            .iter()
            .take(9)
            .any(|token| token.text.contains("../"));
        let path = path(Some(string).filter(|_| climbs)?, Some(module))?;
        (!(is_plain && is_source(index) && module.join(&path).is_dir())).then_some(path)
    })
}

pub(super) fn in_template(text: &str, module: Option<&Path>) -> Result<Vec<Call>, String> {
    if !is_template(text) {
        return Ok(Vec::new());
    }
    // A template is the inside of a heredoc, and no text holds its own digest.
    let marker = disk::digest(text.as_bytes());
    in_code(&format!("<<T{marker}\n{text}\nT{marker}\n"), module).map_err(|mistake| mistake.message)
}

/// In JSON any string or key may be a template, and a few attributes hold bare expressions.
pub(super) fn in_json(document: Node<'_>, module: &Path) -> Result<Vec<Call>, String> {
    const BARE: [&str; 6] = [
        "to",
        "from",
        "provider",
        "providers",
        "replace_triggered_by",
        "type",
    ];

    let mut calls = Vec::new();
    // `keys` has the latest key of each open bracket.
    let mut keys = Vec::new();
    let mut tokens = document.tokens().peekable();
    while let Some(token) = tokens.next() {
        match token {
            "{" | "[" => keys.push(""),
            "}" | "]" => {
                keys.pop();
            }
            _ if token.starts_with('"') => {
                let text = token_text(token);
                if let (Some(&":"), Some(key)) = (tokens.peek(), keys.last_mut()) {
                    *key = token.trim_matches('"');
                }
                match in_template(&text, Some(module)) {
                    Err(_) if is_plain_text(&keys) => {}
                    parsed => calls.extend(parsed?),
                }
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
    Ok(calls
        .into_iter()
        .map(|call| Call {
            offset: None,
            ..call
        })
        .collect())
}

/// Whether the CLI takes the strings below these JSON keys as they are.
fn is_plain_text(keys: &[&str]) -> bool {
    let named: Vec<_> = keys
        .iter()
        .copied()
        .filter(|key| !key.is_empty())
        .take(3)
        .collect();
    matches!(
        named[..],
        ["//", ..]
            | ["variable", _, "default" | "description" | "//"]
            | ["output", _, "description" | "//"]
    )
}

/// Whether these tokens begin a `for` that gives `path` another meaning. A `dynamic` block can too,
/// but its iterator has no `module`, `root` or `cwd`.
fn binds_path(tokens: &[Token<'_>]) -> bool {
    let Some((first, rest)) = tokens.split_first() else {
        return false;
    };
    let mut names = rest
        .iter()
        .filter(|token| token.kind != Kind::Newline)
        .take(3);
    first.kind == Kind::Name && first.text == "for" && names.any(|token| token.text == "path")
}

/// Whether a pattern of `fileset` could match something above its directory.
fn may_climb(pattern: Tokens<'_>) -> bool {
    literals::literal(pattern).is_none_or(|pattern| {
        // Alternatives can put two dots together, as `.{.,}` does, but not one beside a letter.
        let is_bare =
            |three: &&[u8]| three[1] == b'.' && three.iter().all(|byte| b"./\\{},".contains(byte));
        format!("/{}/", pattern.to_text())
            .as_bytes()
            .windows(3)
            .filter(is_bare)
            .count()
            > 1
    })
}

/// The path that `argument` names, if it is a literal, or `path.module`, `path.root` or `path.cwd`
/// with at most a literal after it.
fn path(argument: Tokens<'_>, module: Option<&Path>) -> Option<PathBuf> {
    if let Some(literal) = literals::literal(argument) {
        let text = literal.to_text();
        return (literal.node().is_string() && !text.starts_with('~')).then(|| (*text).into());
    }

    let tokens = argument
        .0
        .iter()
        .filter(|token| token.kind != Kind::Newline)
        .take(9);
    let texts: Vec<_> = tokens.map(|token| token.text).collect();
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
