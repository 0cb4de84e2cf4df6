//! Cuts a template into text and the tokens of its actions.

use super::literal;
use super::tree::Problem;
use crate::result::Result;
use crate::value::Value;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub struct Token<'a> {
    pub at: usize,
    pub kind: Kind<'a>,
    pub follows_space: bool,
}

#[derive(Clone)]
pub enum Kind<'a> {
    Text(&'a str),
    Open,
    Close,
    /// A keyword, a function's name or punctuation.
    Word(&'a str),
    /// A field's name, without its dot.
    Field(&'a str),
    Variable(&'a str),
    Constant(Value),
    End,
}

/// The last token is always [`Kind::End`].
pub fn split<'a>(source: &'a str, [open, close]: [&str; 2]) -> Result<Vec<Token<'a>>, Problem> {
    let mut lexer = Lexer {
        source,
        rest: source,
        close,
        tokens: Vec::new(),
    };
    while let Some((mut text, inside)) = lexer.rest.split_once(open) {
        let trimmed = inside
            .strip_prefix('-')
            .and_then(|rest| rest.strip_prefix(SPACE));
        let start = lexer.at() + text.len();
        if trimmed.is_some() {
            text = text.trim_end_matches(SPACE);
        }
        lexer.push(lexer.at(), Kind::Text(text));
        lexer.rest = trimmed.unwrap_or(inside);
        match lexer.rest.strip_prefix("/*") {
            Some(comment) => lexer.comment(start, comment)?,
            None => lexer.action(start)?,
        }
    }
    lexer.push(lexer.at(), Kind::Text(lexer.rest));
    lexer.push(source.len(), Kind::End);
    Ok(lexer.tokens)
}

struct Lexer<'a, 'd> {
    source: &'a str,
    rest: &'a str,
    close: &'d str,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a, '_> {
    fn at(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    fn push(&mut self, at: usize, kind: Kind<'a>) {
        self.tokens.push(Token {
            at,
            kind,
            follows_space: self.source[..at].ends_with(SPACE),
        });
    }

    fn comment(&mut self, start: usize, comment: &'a str) -> Result<(), Problem> {
        self.rest = comment.split_once("*/").map_or("", |(_, rest)| rest);
        if self.skip_close() {
            return Ok(());
        }
        Err(Problem::new(
            start,
            format!("a comment must end with `*/{}`", self.close),
        ))
    }

    fn action(&mut self, start: usize) -> Result<(), Problem> {
        self.push(start, Kind::Open);
        loop {
            let at = self.at();
            if self.skip_close() {
                self.push(at, Kind::Close);
                return Ok(());
            } else if let Some(rest) = self.rest.strip_prefix(SPACE) {
                self.rest = rest;
            } else if self.rest.is_empty() {
                return Err(Problem::new(
                    start,
                    format!("this action has no `{}`", self.close),
                ));
            } else {
                let (kind, length) = self.token().map_err(|message| Problem::new(at, message))?;
                self.push(at, kind);
                self.rest = &self.rest[length..];
            }
        }
    }

    /// Skips the closing delimiter if it is next, and says whether it was. With ` -` before it, the
    /// spaces after it are skipped too.
    fn skip_close(&mut self) -> bool {
        let marked = self
            .rest
            .strip_prefix(SPACE)
            .and_then(|rest| rest.strip_prefix('-'));
        let trimmed =
            marked.and_then(|rest| Some(rest.strip_prefix(self.close)?.trim_start_matches(SPACE)));
        let Some(rest) = trimmed.or(self.rest.strip_prefix(self.close)) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn token(&self) -> Result<(Kind<'a>, usize)> {
        let rest = self.rest;
        match rest.as_bytes() {
            [b':', b'=', ..] => Ok((Kind::Word(":="), 2)),
            [b'=' | b'|' | b'(' | b')' | b',', ..] => Ok((Kind::Word(&rest[..1]), 1)),
            [b'"' | b'`' | b'\'' | b'+' | b'-' | b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                literal::read(rest).map(|(value, length)| (Kind::Constant(value), length))
            }
            _ => {
                let name = self.name()?;
                let kind = match name {
                    "true" | "false" => Kind::Constant(Value::Bool(name == "true")),
                    "nil" => Kind::Constant(Value::Missing),
                    "." => Kind::Word(name),
                    _ if name.starts_with('$') => Kind::Variable(name),
                    _ => name.strip_prefix('.').map_or(Kind::Word(name), Kind::Field),
                };
                Ok((kind, name.len()))
            }
        }
    }

    fn name(&self) -> Result<&'a str> {
        let body = self.rest.strip_prefix(['.', '$']).unwrap_or(self.rest);
        let after = body.trim_start_matches(|c: char| c == '_' || c.is_alphanumeric());
        let name = &self.rest[..self.rest.len() - after.len()];
        let ends = |c| SPACE.contains(&c) || ".,|:()".contains(c) || after.starts_with(self.close);
        match after.chars().next() {
            Some('-') if name.starts_with('.') && !ends('-') => {
                Err("a field's name cannot hold `-`; use `index` for such a key".into())
            }
            Some(c) if name.is_empty() || !ends(c) => {
                Err(format!("unexpected `{}` in an action", c.escape_debug()))
            }
            _ => Ok(name),
        }
    }
}
