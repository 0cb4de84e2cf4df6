//! Reads TOML by hand, so that each error has a position and a fix, and never quotes a value.

use toml::Spanned;
use toml::de::DeValue;

use crate::literal::source::Mistake;
use crate::report::suggest;
use crate::value::ValuePath;
use crate::{Error, Json, StepKind, literal, remote};

/// A mistake in a document, perhaps with its remedy. It does not know its file yet.
pub(crate) struct Problem {
    pub mistake: Mistake,
    pub help: Option<String>,
}

impl From<Mistake> for Problem {
    fn from(mistake: Mistake) -> Self {
        Self {
            mistake,
            help: None,
        }
    }
}

impl Problem {
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub(super) fn in_file(self, name: &str, text: &str) -> Error {
        Error::invalid(self.mistake.describe(name, text)).with_help(self.help)
    }
}

type Result<T> = std::result::Result<T, Problem>;

/// Parses `text`, and gives any problem its position in the file `name`.
pub(crate) fn read<T>(
    name: &str,
    text: &str,
    read: impl FnOnce(&Entry<'_>) -> Result<T>,
) -> crate::report::Result<T> {
    let parsed = literal::toml::parse(text).map_err(Problem::from);
    parsed
        .and_then(|root| read(&Entry::root(&root)))
        .map_err(|problem| problem.in_file(name, text))
}

/// A value, with the key that leads to it.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    /// The last part of `path`.
    pub key: &'a str,
    path: String,
    key_offset: usize,
    value: &'a Spanned<DeValue<'a>>,
}

/// A table whose keys have been checked.
pub(crate) struct Table<'a> {
    pub entry: Entry<'a>,
    members: Vec<Entry<'a>>,
}

impl<'a> Entry<'a> {
    pub fn root(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self {
            key: "",
            path: String::new(),
            key_offset: 0,
            value,
        }
    }

    /// A mistake in this entry. The message is the entry's name and then `problem`.
    pub fn problem(&self, problem: &str) -> Problem {
        Mistake::at(
            self.value.span().start,
            format!("`{}` {problem}", self.path),
        )
        .into()
    }

    pub fn string(&self) -> Result<&'a str> {
        match self.value.get_ref().as_str() {
            Some("") => Err(self.problem("is empty")),
            Some(text) if text.contains('\0') => Err(self.problem("holds a NUL character")),
            Some(text) => Ok(text),
            None => Err(self.expected("a string")),
        }
    }

    /// As [`string`](Self::string), but the text may be empty or hold a NUL.
    pub fn any_string(&self) -> Result<String> {
        self.value
            .get_ref()
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| self.expected("a string"))
    }

    pub fn pattern<T>(
        &self,
        parse: impl FnOnce(&str) -> std::result::Result<T, String>,
    ) -> Result<T> {
        parse(self.string()?).map_err(|cause| self.unfit(&cause))
    }

    /// The problem for a pattern that does not parse.
    pub fn unfit(&self, cause: &str) -> Problem {
        self.problem(&format!("is not a valid pattern: {cause}"))
    }

    pub fn value_path(&self) -> Result<ValuePath> {
        ValuePath::parse(self.string()?)
            .map_err(|help| self.problem("is not a valid path").with_help(help))
    }

    /// Returns a SHA-256 in lower-case hexadecimal.
    pub fn digest(&self) -> Result<String> {
        remote::parse_digest(self.string()?)
            .ok_or_else(|| self.problem("must be 64 hexadecimal digits"))
    }

    pub fn step_kind(&self) -> Result<StepKind> {
        let names = StepKind::ALL.map(|kind| kind.to_string());
        Ok(StepKind::ALL[self.one_of(&names.each_ref().map(String::as_str))?])
    }

    /// Checks the file's `format`. Call it first, since a later format may change the other keys.
    pub fn check_format(&self, known: u64) -> Result<()> {
        match self
            .members()?
            .into_iter()
            .find(|member| member.key == "format")
        {
            Some(format) if format.count()? != known => Err(format
                .problem(&format!("must be {known} for this tfbox"))
                .with_help("upgrade tfbox")),
            _ => Ok(()),
        }
    }

    /// The offset at which the file first mentions this entry, or a key within it.
    pub fn first_offset(&self) -> usize {
        self.members()
            .unwrap_or_default()
            .iter()
            .map(|member| member.first_offset())
            .fold(self.key_offset, usize::min)
    }

    pub fn boolean(&self) -> Result<bool> {
        self.value
            .get_ref()
            .as_bool()
            .ok_or_else(|| self.expected("`true` or `false`"))
    }

    pub fn count(&self) -> Result<u64> {
        let integer = self.value.get_ref().as_integer();
        let count =
            integer.and_then(|integer| u64::from_str_radix(integer.as_str(), integer.radix()).ok());
        count.ok_or_else(|| self.problem("must be a whole number that is not negative"))
    }

    /// Returns the index of the choice.
    pub fn one_of(&self, choices: &[&str]) -> Result<usize> {
        let text = self.string()?;
        let index = choices.iter().position(|&choice| choice == text);
        index.ok_or_else(|| {
            self.problem("has an unknown value")
                .with_help(suggest::one_of(text, choices))
        })
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let items = self
            .value
            .get_ref()
            .as_array()
            .ok_or_else(|| self.expected("a list"))?;
        let entry = |(index, value)| Self {
            path: format!("{}[{index}]", self.path),
            value,
            ..self.clone()
        };
        Ok(items.iter().enumerate().map(entry).collect())
    }

    pub fn strings(&self) -> Result<Vec<String>> {
        self.items()?
            .iter()
            .map(|item| item.string().map(str::to_owned))
            .collect()
    }

    /// A program and its arguments, which may be empty strings.
    pub fn command(&self) -> Result<Vec<String>> {
        let example =
            "write the program and each argument apart, as in [\"git\", \"rev-parse\", \"HEAD\"]";
        let words = self.items().map_err(|problem| problem.with_help(example))?;
        words
            .first()
            .ok_or_else(|| self.problem("is empty").with_help(example))?
            .string()?;

        let word = |item: &Self| match item.value.get_ref().as_str() {
            Some("") => Ok(String::new()),
            _ => item.string().map(str::to_owned),
        };
        words.iter().map(word).collect()
    }

    /// The entries of a table whose keys the user chooses, in the file's order.
    pub fn members(&self) -> Result<Vec<Self>> {
        let table = self
            .value
            .get_ref()
            .as_table()
            .ok_or_else(|| self.expected("a table"))?;
        let dot = if self.path.is_empty() { "" } else { "." };
        let mut members: Vec<_> = (table.iter())
            .map(|(key, value)| Self {
                key: key.get_ref(),
                path: format!("{}{dot}{}", self.path, key.get_ref().escape_debug()),
                key_offset: key.span().start,
                value,
            })
            .collect();
        members.sort_by_key(|member| member.key_offset);
        Ok(members)
    }

    /// A table with none but the `known` keys.
    pub fn table(&self, known: &[&str]) -> Result<Table<'a>> {
        let members = self.members()?;
        if let Some(stray) = members.iter().find(|member| !known.contains(&member.key)) {
            let mistake = Mistake::at(stray.key_offset, format!("unknown key `{}`", stray.path));
            return Err(Problem::from(mistake).with_help(suggest::one_of(stray.key, known)));
        }
        Ok(Table {
            entry: self.clone(),
            members,
        })
    }

    /// A table with any content.
    pub fn json_object(&self) -> Result<Json> {
        self.members()?;
        self.json()
    }

    pub fn json(&self) -> Result<Json> {
        Json::parse(&literal::toml::to_json(self.value)?)
            .map_err(|cause| self.problem(&format!("cannot be used: {cause}")))
    }

    fn expected(&self, wanted: &str) -> Problem {
        let found = match self.value.get_ref() {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.problem(&format!("must be {wanted}, not {found}"))
    }
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<Entry<'a>> {
        self.members
            .iter()
            .find(|member| member.key == key)
            .cloned()
    }

    pub fn require(&self, key: &str) -> Result<Entry<'a>> {
        self.get(key).ok_or_else(|| match &*self.entry.path {
            "" => Mistake::at(0, format!("the file needs `{key}`")).into(),
            _ => self.entry.problem(&format!("needs `{key}`")),
        })
    }

    /// Reads a boolean, which is `false` if the key is missing.
    pub fn flag(&self, key: &str) -> Result<bool> {
        self.get(key).map_or(Ok(false), |entry| entry.boolean())
    }

    /// Reads a table within this one, which is empty if the key is missing.
    pub fn section(&self, key: &str, known: &[&str]) -> Result<Self> {
        match self.get(key) {
            Some(entry) => entry.table(known),
            None => Ok(Self {
                entry: self.entry.clone(),
                members: Vec::new(),
            }),
        }
    }

    /// The entries of a table that may be missing, and whose keys the user chooses.
    pub fn members_of(&self, key: &str) -> Result<Vec<Entry<'a>>> {
        self.get(key)
            .map_or(Ok(Vec::new()), |entry| entry.members())
    }

    /// Reads each item of a list that may be missing.
    pub fn each<T>(&self, key: &str, read: impl Fn(&Entry<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).map_or(Ok(Vec::new()), |list| {
            list.items()?.iter().map(read).collect()
        })
    }
}
