//! Translates a regular expression of Go for the `regex` crate.
//!
//! The two differ in small ways that would change what matches: in Go `\d` is ASCII, `{` and `\<`
//! can be plain characters, and `[` or `&&` mean nothing in a class. So the pattern is parsed as Go
//! does, and every literal is written as an escape.

const MAX_REPEAT: u32 = 1000;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

pub struct Translation {
    pub pattern: String,
    /// The name of each capturing group, which may be empty. Go allows more names than the crate.
    pub names: Vec<String>,
}

/// What came last, which decides whether a repetition may follow.
#[derive(PartialEq)]
enum Last {
    Nothing,
    Item,
    Repetition,
}

/// Returns `None` if Go rejects the pattern.
pub fn translate(pattern: &str) -> Option<Translation> {
    let mut parser = Parser {
        rest: pattern,
        names: Vec::new(),
        depth: 0,
    };
    let mut translated = String::new();
    let mut last = Last::Nothing;
    while !parser.rest.is_empty() {
        let piece;
        (piece, last) = match parser.repetition()? {
            Some(repetition) => (last == Last::Item).then_some((repetition, Last::Repetition))?,
            None => parser.item()?,
        };
        translated += &piece;
    }
    (parser.depth == 0).then_some(Translation {
        pattern: translated,
        names: parser.names,
    })
}

/// Writes a character so that it stands for itself, in a class or outside one.
pub fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

/// Each method returns `None` if Go rejects what it reads.
struct Parser<'a> {
    rest: &'a str,
    names: Vec<String>,
    /// How many groups are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, wanted: &str) -> bool {
        let rest = self.rest.strip_prefix(wanted);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end)?;
        Some(taken)
    }

    /// Reads `*`, `+`, `?` or a count in braces, if one is next.
    fn repetition(&mut self) -> Option<Option<String>> {
        let length = match bounds(self.rest) {
            Some((least, most, length)) => {
                (least <= most && most <= MAX_REPEAT).then_some(length)?
            }
            None if self.rest.starts_with(['*', '+', '?']) => 1,
            None => return Some(None),
        };
        let repetition;
        (repetition, self.rest) = self.rest.split_at(length);
        Some(Some(
            [repetition, if self.take("?") { "?" } else { "" }].concat(),
        ))
    }

    fn item(&mut self) -> Option<(String, Last)> {
        if let Some(class) = self.named_class()? {
            return Some((class, Last::Item));
        }
        let item = match self.next()? {
            '(' => return Some((self.group()?, Last::Nothing)),
            '|' => return Some(("|".to_owned(), Last::Nothing)),
            ')' => {
                self.depth = self.depth.checked_sub(1)?;
                ")".to_owned()
            }
            '[' => self.class()?,
            '\\' if self.take("Q") => {
                let quoted = self.take_until(r"\E");
                let quoted = quoted.unwrap_or_else(|| std::mem::take(&mut self.rest));
                quoted.chars().map(literal).collect()
            }
            '\\' if self.rest.starts_with(['A', 'z', 'b', 'B']) => {
                format!(r"(?-u:\{})", self.next()?)
            }
            '\\' => literal(self.escape()?),
            special @ ('.' | '^' | '$') => special.to_string(),
            plain => literal(plain),
        };
        Some((item, Last::Item))
    }

    /// Reads what follows a `(`.
    fn group(&mut self) -> Option<String> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let name = if self.take("?P<") || self.take("?<") {
            self.take_until(">")
                .filter(|name| !name.is_empty() && name.chars().all(is_word))?
        } else if self.take("?") {
            return self.flags();
        } else {
            ""
        };
        self.names.push(name.to_owned());
        self.depth += 1;
        Some("(".to_owned())
    }

    /// Reads what follows `(?` in `(?i)` or `(?i-s:`.
    fn flags(&mut self) -> Option<String> {
        let flags;
        (flags, self.rest) = self.rest.split_at(self.rest.find([':', ')'])?);
        let (set, cleared) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-')
            || !set
                .chars()
                .chain(cleared.chars())
                .all(|it| "imsU".contains(it))
        {
            return None;
        }
        let end = self.next()?;
        self.depth += usize::from(end == ':');
        Some(match (flags, end) {
            ("", ')') => String::new(),
            _ => format!("(?{flags}{end}"),
        })
    }

    /// Reads a class such as `\d` or `\p{Greek}`, if one is next.
    fn named_class(&mut self) -> Option<Option<String>> {
        let Some(letter) = self
            .rest
            .strip_prefix('\\')
            .and_then(|rest| rest.chars().next())
        else {
            return Some(None);
        };
        if !"dswpDSWP".contains(letter) {
            return Some(None);
        }

        self.rest = &self.rest[2..];
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ if self.take("{^") => format!(r"\P{{{}}}", self.take_until("}")?),
            _ if self.take("{") => format!(r"\p{{{}}}", self.take_until("}")?),
            _ => format!(r"\p{}", self.next()?),
        };
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        Some(Some(format!("[{negation}{members}]")))
    }

    /// Reads what follows a `[`.
    fn class(&mut self) -> Option<String> {
        let negation = if self.take("^") { "^" } else { "" };
        let mut members = String::new();
        while members.is_empty() || !self.take("]") {
            members += &if self.rest.contains(":]") && self.take("[:") {
                let name = self.take_until(":]")?;
                let is_known = POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name));
                is_known.then(|| format!("[:{name}:]"))?
            } else if let Some(class) = self.named_class()? {
                class
            } else {
                self.range()?
            };
        }
        Some(format!("[{negation}{members}]"))
    }

    fn range(&mut self) -> Option<String> {
        let first = self.character()?;
        let is_range = !self.rest.starts_with("-]") && self.take("-");
        let last = if is_range { self.character()? } else { first };
        (first <= last).then(|| format!("{}-{}", literal(first), literal(last)))
    }

    fn character(&mut self) -> Option<char> {
        if self.take("\\") {
            self.escape()
        } else {
            self.next()
        }
    }

    /// Reads what follows a `\` that stands for one character.
    fn escape(&mut self) -> Option<char> {
        let octal = self
            .rest
            .bytes()
            .take(3)
            .take_while(|digit| (b'0'..=b'7').contains(digit));
        let octal = octal.count();
        // A single digit would refer to a group, which Go does not support.
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.take_bytes(octal)?, 8)
        } else if self.take("x{") {
            (self.take_until("}")?, 16)
        } else if self.take("x") {
            (self.take_bytes(2)?, 16)
        } else {
            return match self.next()? {
                plain if plain.is_ascii() && !plain.is_ascii_alphanumeric() => Some(plain),
                letter => "afnrtv"
                    .find(letter)
                    .and_then(|at| "\x07\x0c\n\r\t\x0b".chars().nth(at)),
            };
        };
        char::from_u32(
            u32::from_str_radix(digits, radix)
                .ok()
                .filter(|_| !digits.starts_with('+'))?,
        )
    }

    fn take_bytes(&mut self, count: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(count)?;
        Some(taken)
    }
}

/// If `text` begins with `{1}`, `{1,}` or `{1,2}`: the least and the most that it names, and its
/// length.
fn bounds(text: &str) -> Option<(u32, u32, usize)> {
    let number = |digits: &str| {
        let is_plain = digits == "0" || digits.starts_with(|c| ('1'..='9').contains(&c));
        (is_plain && digits.bytes().all(|digit| digit.is_ascii_digit()))
            .then(|| digits.parse().unwrap_or(u32::MAX))
    };
    let (inside, _) = text.strip_prefix('{')?.split_once('}')?;
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    let most = if most.is_empty() { least } else { most };
    Some((number(least)?, number(most)?, inside.len() + 2))
}
