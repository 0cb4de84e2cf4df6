//! Cuts HCL into tokens, and pairs its brackets and quotes.

use std::ops::Range;

use super::super::source::Mistake;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    Newline,
    /// An operator, or a bracket that opens a group.
    Symbol,
    /// Opens a quoted string, which holds `Text` and `Interpolation`.
    Quote,
    /// Opens a heredoc, which holds the same as a quoted string. The token runs from `<<` to the
    /// end of its line.
    Heredoc,
    /// Part of a string, with its escapes as written.
    Text,
    /// `${` or `%{`.
    Interpolation,
    /// Closes any group.
    End,
}

#[derive(Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    offset: usize,
    /// If the token opens a group, how many tokens the group has, both ends included; else 1.
    length: usize,
}

impl Token<'_> {
    pub fn is(&self, symbol: &str) -> bool {
        self.kind == Kind::Symbol && self.text == symbol
    }

    pub fn mistake(&self, message: &str) -> Mistake {
        Mistake::at(self.offset, message)
    }
}

/// A run of tokens with no group cut in two. It iterates over single tokens and whole groups.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tokens<'a>(pub &'a [Token<'a>]);

impl<'a> Iterator for Tokens<'a> {
    type Item = Self;

    fn next(&mut self) -> Option<Self> {
        Some(Self(self.0.split_off(..self.first()?.length)?))
    }
}

impl<'a> Tokens<'a> {
    pub fn first(&self) -> Option<&'a Token<'a>> {
        self.0.first()
    }

    /// Where the tokens lie in the text that they were cut from.
    pub fn span(self) -> Range<usize> {
        let ends = self.0.first().zip(self.0.last());
        ends.map_or(0..0, |(first, last)| {
            first.offset..last.offset + last.text.len()
        })
    }

    /// What a group holds.
    pub fn inside(self) -> Self {
        Self(
            self.0
                .get(1..self.0.len().saturating_sub(1))
                .unwrap_or_default(),
        )
    }

    pub fn skip_newlines(&mut self) -> &mut Self {
        self.until(|token| token.kind != Kind::Newline);
        self
    }

    /// Takes all that comes before the first token outside a group for which `stops` holds.
    pub fn until(&mut self, stops: impl Fn(&Token<'_>) -> bool) -> Self {
        let all = self.0;
        while self.first().is_some_and(|token| !stops(token)) {
            self.next();
        }
        Self(&all[..all.len() - self.0.len()])
    }
}

/// Cuts `text` into tokens. Comments and spaces are dropped.
pub(crate) fn lex(text: &str) -> Result<Vec<Token<'_>>, Mistake> {
    let mut tokens = Vec::<Token<'_>>::new();
    // The index of the first token of each group that is not closed yet.
    let mut open = Vec::<usize>::new();
    let mut offset = 0;
    while offset < text.len() {
        let rest = &text[offset..];
        let opener = open.last().map(|&index| &tokens[index]);
        let scanned = match opener {
            Some(quote) if quote.kind == Kind::Quote => in_quotes(rest),
            Some(heredoc) if heredoc.kind == Kind::Heredoc => {
                Ok(in_heredoc(rest, heredoc, text[..offset].ends_with('\n')))
            }
            _ => in_code(rest, opener),
        };
        let (kind, length) = scanned.map_err(|message| Mistake::at(offset, message))?;

        if let Some(kind) = kind {
            let token = Token {
                kind,
                text: &rest[..length],
                offset,
                length: 1,
            };
            if matches!(kind, Kind::Quote | Kind::Heredoc | Kind::Interpolation)
                || ["{", "[", "("].iter().any(|bracket| token.is(bracket))
            {
                open.push(tokens.len());
            }
            tokens.push(token);
            if let Some(start) = open.pop_if(|_| kind == Kind::End) {
                tokens[start].length = tokens.len() - start;
            }
        }
        offset += length;
    }

    match open.pop() {
        Some(index) => Err(tokens[index].mistake("this is never closed")),
        None => Ok(tokens),
    }
}

const LONE_CR: &str = "lines end with CR alone; save the file with LF or CRLF";

/// A token's kind, or `None` for what is dropped, and its length.
type Scanned = (Option<Kind>, usize);

/// Scans the next token outside a string. `opener` began the innermost group that is open.
fn in_code(rest: &str, opener: Option<&Token<'_>>) -> Result<Scanned, &'static str> {
    let bytes = rest.as_bytes();
    let (kind, length) = match bytes {
        [b' ' | b'\t', ..] | [b'\r', b'\n', ..] => return Ok((None, 1)),
        [b'\r', ..] => return Err(LONE_CR),
        [b'#', ..] | [b'/', b'/', ..] => {
            return match rest.find('\n') {
                None if rest.trim_end().contains('\r') => Err(LONE_CR),
                end => Ok((None, end.unwrap_or(rest.len()))),
            };
        }
        [b'/', b'*', ..] => {
            return Ok((
                None,
                rest[2..].find("*/").ok_or("this comment is never closed")? + 4,
            ));
        }
        [b'\n', ..] => (Kind::Newline, 1),
        [b'"', ..] => (Kind::Quote, 1),
        [b'<', b'<', ..] => {
            let marker = rest[2..].strip_prefix('-').unwrap_or(&rest[2..]);
            let after = marker[name_length(marker)..].trim_start_matches('\r');
            if after.len() == marker.len() || !after.starts_with('\n') {
                return Err("expected a word, and then a new line, after `<<`");
            }
            (Kind::Heredoc, rest.len() - after.len() + 1)
        }
        [closer @ (b'}' | b']' | b')'), ..] => {
            match (opener.and_then(|token| token.text.bytes().last()), closer) {
                (Some(b'{'), b'}') | (Some(b'['), b']') | (Some(b'('), b')') => (Kind::End, 1),
                _ => return Err("this bracket closes nothing; is another missing before it?"),
            }
        }
        [b'0'..=b'9', ..] => (Kind::Number, number_length(bytes)),
        [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'=', b'>', ..] => (Kind::Symbol, 2),
        [b'-', ..] => (Kind::Symbol, 1),
        _ => match name_length(rest) {
            0 => (Kind::Symbol, 1),
            length => (Kind::Name, length),
        },
    };
    Ok((Some(kind), length))
}

fn name_length(text: &str) -> usize {
    text.bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-".contains(byte))
        .count()
}

/// A number may have dots anywhere but at its end, so `0.e0` is one.
fn number_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    loop {
        let dots = bytes[length..]
            .iter()
            .take_while(|byte| **byte == b'.')
            .count();
        length += match bytes[length + dots..] {
            [b'0'..=b'9', ..] => dots + 1,
            [b'e' | b'E', b'0'..=b'9', ..] => dots + 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => dots + 3,
            _ => return length,
        };
    }
}

/// Scans the next token of a quoted string.
fn in_quotes(rest: &str) -> Result<Scanned, &'static str> {
    let bytes = rest.as_bytes();
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'\\', b'\\' | b'"', ..] => 2,
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
            [] | [b'"' | b'\n', ..] | [b'$' | b'%', b'{', ..] => break,
            _ => 1,
        };
    }
    Ok(match bytes[0] {
        _ if length > 0 => (Some(Kind::Text), length),
        b'"' => (Some(Kind::End), 1),
        b'\n' => return Err("a quoted string must end on its line; is a `\"` missing?"),
        _ => (Some(Kind::Interpolation), 2),
    })
}

/// Scans the next token of a heredoc, whose text comes a line at a time.
fn in_heredoc(rest: &str, opener: &Token<'_>, starts_line: bool) -> Scanned {
    let line = || rest.split('\n').next().unwrap_or(rest);
    if starts_line && line().trim() == opener.text.trim_start_matches(['<', '-']).trim_end() {
        return (Some(Kind::End), line().len());
    }
    let bytes = rest.as_bytes();
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
            [b'$' | b'%', b'{', ..] if length == 0 => return (Some(Kind::Interpolation), 2),
            [] | [b'$' | b'%', b'{', ..] => return (Some(Kind::Text), length),
            [b'\n', ..] => return (Some(Kind::Text), length + 1),
            _ => 1,
        };
    }
}
