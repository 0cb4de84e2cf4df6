//! Writes template strings, which regorus cannot parse, as calls. No line moves.
//!
//! `$"a {b}"` becomes `internal.template_string(["a ", (b), ""])`.

/// The function that is called. Its texts and expressions alternate.
pub const FUNCTION: &str = "internal.template_string";

/// The parser allows no deeper expression.
const MAX_DEPTH: usize = 32;

/// What is not well formed is left for the parser to report.
pub fn rewrite(text: &str) -> String {
    let mut rewriter = Rewriter {
        rest: text,
        written: String::new(),
    };
    match rewriter.code(0) {
        Some(()) if rewriter.rest.is_empty() => rewriter.written,
        _ => text.to_owned(),
    }
}

struct Rewriter<'a> {
    rest: &'a str,
    written: String,
}

impl Rewriter<'_> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// Copies code up to the end of the text, or up to a `}` that closes nothing.
    fn code(&mut self, depth: usize) -> Option<()> {
        let mut open_braces = 0_usize;
        while !(self.rest.is_empty() || open_braces == 0 && self.rest.starts_with('}')) {
            let character = self.next()?;
            if character == '$' && self.rest.starts_with(['"', '`']) && depth < MAX_DEPTH {
                self.template(depth + 1)?;
                continue;
            }
            self.written.push(character);
            match character {
                '{' => open_braces += 1,
                '}' => open_braces -= 1,
                '#' => self.copy_through('\n').unwrap_or_default(),
                '"' | '`' => self.copy_through(character)?,
                _ => {}
            }
        }
        Some(())
    }

    fn copy_through(&mut self, end: char) -> Option<()> {
        loop {
            let character = self.next()?;
            self.written.push(character);
            if character == end {
                return Some(());
            }
            if character == '\\' && end == '"' {
                let escaped = self.next()?;
                self.written.push(escaped);
            }
        }
    }

    /// Reads what follows a `$`.
    fn template(&mut self, depth: usize) -> Option<()> {
        let quote = self.next()?;
        self.written += &format!("{FUNCTION}([{quote}");
        loop {
            match self.next()? {
                '\\' if self.rest.starts_with('{') || quote == '"' => {
                    let escaped = self.next()?;
                    self.written.extend(
                        (escaped != '{')
                            .then_some('\\')
                            .into_iter()
                            .chain([escaped]),
                    );
                }
                '{' => {
                    self.written += &format!("{quote}, (");
                    self.code(depth)?;
                    self.next()?;
                    self.written += &format!("), {quote}");
                }
                character if character == quote => break,
                character => self.written.push(character),
            }
        }
        self.written += &format!("{quote}])");
        Some(())
    }
}
