//! Reads a pattern in Go's syntax. Each function returns `None` where Go refuses it.

use std::mem;

use super::class::Class;
use super::named;

/// Go's limit on a repetition's count, and on the product of those within each other.
const MAX_COUNT: u32 = 1000;

/// The longest result, in bytes. One class such as `\pL` takes some 12 kB.
const MAX_OUTPUT: usize = 4 << 20;

/// The name of each group that has one, and its index. Groups may share a name.
pub type Names<'a> = Vec<(&'a str, usize)>;

pub enum Refusal {
    Invalid,
    TooLarge,
}

/// Returns the pattern for `regex_lite`, and the names of its groups.
pub fn rewrite(source: &str) -> Result<(String, Names<'_>), Refusal> {
    let mut rewriter = Rewriter {
        rest: source,
        ..Rewriter::default()
    };
    let mut follows_repetition = false;
    while !rewriter.rest.is_empty() {
        let repetition = rewriter.repetition();
        match repetition {
            Some(_) if follows_repetition => None,
            Some((least, most)) => rewriter.repeat(least, most),
            None => rewriter.piece(),
        }
        .ok_or(Refusal::Invalid)?;
        if rewriter.out.len() > MAX_OUTPUT {
            return Err(Refusal::TooLarge);
        }
        follows_repetition = repetition.is_some();
    }
    if !rewriter.outer.is_empty() {
        return Err(Refusal::Invalid);
    }
    Ok((rewriter.out, rewriter.names))
}

#[derive(Default)]
struct Rewriter<'a> {
    rest: &'a str,
    out: String,
    group: Group,
    outer: Vec<Group>,
    /// What a repetition would apply to.
    last: Option<Atom>,
    captures: usize,
    names: Names<'a>,
}

/// A group that is not yet closed, or the whole pattern.
#[derive(Clone, Copy, Default)]
struct Group {
    flags: Flags,
    /// Its offset in the output.
    start: usize,
    /// The most [`Atom::copies`] of anything in it.
    copies: u32,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    folds_case: bool,
    is_multiline: bool,
    dot_takes_newline: bool,
    is_lazy: bool,
}

struct Atom {
    /// Its offset in the output.
    start: usize,
    /// The product of the counts of the repetitions within each other in it.
    copies: u32,
    is_repeated: bool,
}

impl Rewriter<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// Skips `text` if it is next, and says whether it was.
    fn skip(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn atom(&mut self, text: &str) {
        self.last = Some(Atom {
            start: self.out.len(),
            copies: 1,
            is_repeated: false,
        });
        self.out += text;
    }

    fn literal(&mut self, code: u32) {
        self.atom(&self.cased(Class::range(code, code), false).to_string());
    }

    fn cased(&self, class: Class, is_negated: bool) -> Class {
        let class = if self.group.flags.folds_case {
            class.folded()
        } else {
            class
        };
        if is_negated { class.negated() } else { class }
    }

    /// Takes a repetition's least and most counts, if one is next. Any other `{` is a literal.
    fn repetition(&mut self) -> Option<(u32, Option<u32>)> {
        for (sign, counts) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.skip(sign) {
                return Some(counts);
            }
        }
        let count = |digits: &str| {
            let is_count = digits == "0"
                || digits.starts_with(|c| c != '0')
                    && digits.bytes().all(|byte| byte.is_ascii_digit());
            is_count.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let (inside, rest) = self.rest.strip_prefix('{')?.split_once('}')?;
        let counts = match inside.split_once(',').unwrap_or((inside, inside)) {
            (least, "") => (count(least)?, None),
            (least, most) => (count(least)?, Some(count(most)?)),
        };
        self.rest = rest;
        Some(counts)
    }

    fn repeat(&mut self, least: u32, most: Option<u32>) -> Option<()> {
        let Atom {
            start,
            copies,
            is_repeated,
        } = self.last.take()?;
        let count = most.unwrap_or(least.max(1));
        let copies = copies.saturating_mul(count).max(1);
        if least > count || copies > MAX_COUNT {
            return None;
        }
        if is_repeated {
            self.out.insert_str(start, "(?:");
            self.out.push(')');
        }
        let most = most.map(|most| most.to_string()).unwrap_or_default();
        self.out += &format!("{{{least},{most}}}");
        if self.skip("?") != self.group.flags.is_lazy {
            self.out.push('?');
        }
        self.group.copies = self.group.copies.max(copies);
        self.last = Some(Atom {
            start,
            copies,
            is_repeated: true,
        });
        Some(())
    }

    fn piece(&mut self) -> Option<()> {
        let flags = self.group.flags;
        match self.next()? {
            '(' => self.open()?,
            ')' => {
                let Group { start, copies, .. } = mem::replace(&mut self.group, self.outer.pop()?);
                self.group.copies = self.group.copies.max(copies);
                self.last = Some(Atom {
                    start,
                    copies: copies.max(1),
                    is_repeated: false,
                });
                self.out.push(')');
            }
            '|' => {
                self.last = None;
                self.out.push('|');
            }
            '^' => self.atom(if flags.is_multiline { "(?m:^)" } else { "^" }),
            '$' => self.atom(if flags.is_multiline { "(?m:$)" } else { "$" }),
            '.' => self.atom(if flags.dot_takes_newline {
                "(?s:.)"
            } else {
                "."
            }),
            '[' => {
                let class = self.class()?;
                self.atom(&class.to_string());
            }
            '\\' => self.escape()?,
            c => self.literal(c.into()),
        }
        Some(())
    }

    /// Reads what follows a `(`, which may only set flags.
    fn open(&mut self) -> Option<()> {
        let mut flags = self.group.flags;
        let is_named = self.skip("?P<") || self.skip("?<");
        let captures = is_named || !self.skip("?");
        if is_named {
            let name;
            (name, self.rest) = self.rest.split_once('>')?;
            let is_word = name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
            (is_word && !name.is_empty()).then_some(())?;
            self.names.push((name, self.captures + 1));
        } else if !captures {
            let letters;
            (letters, self.rest) = self.rest.split_at(self.rest.find([':', ')'])?);
            flags.set(letters)?;
            if self.next()? == ')' {
                self.group.flags = flags;
                return Some(());
            }
        }

        let inner = Group {
            flags,
            start: self.out.len(),
            copies: 1,
        };
        self.outer.push(mem::replace(&mut self.group, inner));
        self.last = None;
        self.captures += usize::from(captures);
        self.out += if captures { "(" } else { "(?:" };
        Some(())
    }

    /// Reads what follows a backslash outside brackets.
    fn escape(&mut self) -> Option<()> {
        if let Some(letter) = ["A", "z", "b", "B"]
            .into_iter()
            .find(|letter| self.skip(letter))
        {
            self.atom(&format!(r"(?:\{letter})"));
        } else if self.skip("Q") {
            let quoted;
            (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|c| self.literal(c.into()));
        } else if self.rest.starts_with(CLASS_LETTERS) {
            let class = self.escaped_class()?;
            self.atom(&class.to_string());
        } else {
            let code = self.escaped_code()?;
            self.literal(code);
        }
        Some(())
    }

    /// Reads one of [`CLASS_LETTERS`], and the name after a `p`.
    fn escaped_class(&mut self) -> Option<Class> {
        let letter = self.next()?;
        let is_negated = letter.is_ascii_uppercase();
        if !letter.eq_ignore_ascii_case(&'p') {
            let class = named::ascii(&format!(r"\{}", letter.to_ascii_lowercase()))?;
            return Some(self.cased(class, is_negated));
        }
        let name;
        (name, self.rest) = match self.rest.strip_prefix('{') {
            Some(rest) => rest.split_once('}')?,
            None => self.rest.split_at_checked(1)?,
        };
        let class = named::unicode(name.strip_prefix('^').unwrap_or(name))?;
        Some(self.cased(class, is_negated != name.starts_with('^')))
    }

    /// Reads what follows a backslash that stands for one character.
    fn escaped_code(&mut self) -> Option<u32> {
        let octals = self
            .rest
            .chars()
            .take(3)
            .take_while(|c| c.is_digit(8))
            .count();
        let (radix, (digits, rest)) = match self.rest.strip_prefix('x') {
            Some(rest) if rest.starts_with('{') => (16, rest[1..].split_once('}')?),
            Some(rest) => (16, rest.split_at_checked(2)?),
            // One digit other than 0 would be a backreference.
            None if octals > 1 || self.rest.starts_with('0') => (8, self.rest.split_at(octals)),
            None => {
                let c = self.next()?;
                let is_sign = c.is_ascii() && !c.is_ascii_alphanumeric();
                // These letters stand for the codes from 7, where `\b` would be 8.
                return if is_sign {
                    Some(c.into())
                } else {
                    "a tnvfr".find(c).map(|at| at as u32 + 7)
                };
            }
        };
        self.rest = rest;
        let code = u32::from_str_radix(digits, radix).ok();
        code.filter(|&code| code <= char::MAX.into() && !digits.starts_with('+'))
    }

    /// Reads what follows a `[`. A `]` that comes first is a member.
    fn class(&mut self) -> Option<Class> {
        let is_negated = self.skip("^");
        let mut class = self.member()?;
        while !self.skip("]") {
            class.add(self.member()?);
        }
        Some(if is_negated { class.negated() } else { class })
    }

    fn member(&mut self) -> Option<Class> {
        if let Some((name, rest)) = self
            .rest
            .strip_prefix("[:")
            .and_then(|rest| rest.split_once(":]"))
        {
            self.rest = rest;
            let class = named::ascii(name.strip_prefix('^').unwrap_or(name));
            return Some(self.cased(
                class.filter(|_| !name.contains('\\'))?,
                name.starts_with('^'),
            ));
        }
        if let Some(rest) = self
            .rest
            .strip_prefix('\\')
            .filter(|rest| rest.starts_with(CLASS_LETTERS))
        {
            self.rest = rest;
            return self.escaped_class();
        }

        let first = self.member_code()?;
        let is_range = !self.rest.starts_with("-]") && self.skip("-");
        let last = if is_range { self.member_code()? } else { first };
        (first <= last).then(|| self.cased(Class::range(first, last), false))
    }

    fn member_code(&mut self) -> Option<u32> {
        match self.next()? {
            '\\' => self.escaped_code(),
            c => Some(c.into()),
        }
    }
}

/// The letters that, after a backslash, stand for a class.
const CLASS_LETTERS: [char; 8] = ['d', 'D', 's', 'S', 'w', 'W', 'p', 'P'];

impl Flags {
    /// `letters` is a text such as `i-s`.
    fn set(&mut self, letters: &str) -> Option<()> {
        let mut is_on = true;
        for letter in letters.chars() {
            match letter {
                'i' => self.folds_case = is_on,
                'm' => self.is_multiline = is_on,
                's' => self.dot_takes_newline = is_on,
                'U' => self.is_lazy = is_on,
                '-' if is_on && !letters.ends_with('-') => is_on = false,
                _ => return None,
            }
        }
        Some(())
    }
}
