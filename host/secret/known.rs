//! The secrets that a run has met so far.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytesize::ByteSize;

use super::exact::{ExactValues, is_keyword};
use super::matcher::{MIN_LENGTH, Matcher, Pattern, significant};
use super::{Redactor, forms};
use crate::literal::address;
use crate::report::Result;
use crate::value::json::Node;
use crate::{Error, ErrorKind, Json, printable};

const MIN_LINE_LENGTH: usize = 6;

/// A longer text is searched for only as it stands, whole and line by line.
const MAX_ENCODED_LENGTH: usize = 1 << 20;

/// The most that a run searches for. With its encodings, a private key takes some 14 times its size.
const MAX_TOTAL_BYTES: usize = 256 << 20;

/// Whether `text` is long enough to search for. A shorter text is found in nearly everything, so
/// masking it would only give it away.
pub(crate) fn is_searchable(text: &str) -> bool {
    significant(text.as_bytes()).len() >= MIN_LENGTH
}

/// Whether `text` is a word or a number that turns up by chance, as `admin` and `5432` do.
pub(crate) fn is_ordinary(text: &str) -> bool {
    const MAX_LETTERS: usize = 8;
    const MAX_DIGITS: usize = 5;

    let is_all = |text: &[u8], class: fn(&u8) -> bool| text.iter().all(class);
    let text = text.as_bytes();
    let uncapitalised = match text {
        [b'A'..=b'Z', rest @ ..] => rest,
        _ => text,
    };
    let is_word =
        is_all(uncapitalised, u8::is_ascii_lowercase) || is_all(text, u8::is_ascii_uppercase);
    (text.len() <= MAX_LETTERS && is_word)
        || (text.len() <= MAX_DIGITS && is_all(text, u8::is_ascii_digit))
}

/// The strings and numbers in `value` that are not ordinary.
fn telling_parts(value: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    value
        .scalars()
        .filter(|scalar| !is_ordinary(&scalar.to_text()))
}

/// The secrets of a run. Clones share one set.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Mutex<SecretSet>>);

#[derive(Clone, Default)]
struct SecretSet {
    /// Whole secrets in all their forms. A value that holds one is itself a secret.
    finder: Arc<Matcher>,
    /// The patterns of `finder`, and each secret's single lines. A line is masked but makes nothing
    /// secret, since most certificates share their first.
    masker: Arc<Matcher>,
    /// The patterns of `finder` that are only the middle of a secret.
    samples: Arc<Matcher>,
    exact: ExactValues,
    /// The size of the patterns, to compare with `MAX_TOTAL_BYTES`.
    bytes: usize,
}

impl Secrets {
    /// Adds every string and number of a declared secret or a credential. Keys are left out: they
    /// are words like `password`.
    pub fn add_declared(&self, value: Node<'_>) -> Result<()> {
        self.lock().exact.insert(value);
        value.scalars().try_for_each(|scalar| self.add_part(scalar))
    }

    /// Adds a value that the module calls sensitive, less its ordinary words and numbers. The CLI's
    /// marks hide those where they belong, and a search would hide them where they do not.
    pub fn add(&self, value: Node<'_>) -> Result<()> {
        self.add_whole(value);
        telling_parts(value).try_for_each(|scalar| self.add_part(scalar))
    }

    /// As [`add`](Self::add), for a value that a provider marks, which is often a short setting or a
    /// large document. A short text counts only as a whole value, and a long one is known by its middle.
    pub fn add_marked(&self, value: Node<'_>) -> Result<()> {
        const MIN_PART_LENGTH: usize = 8;
        const SAMPLE_LENGTH: usize = 128;
        let is_long_enough = |text: &str| significant(text.as_bytes()).len() >= MIN_PART_LENGTH;

        self.add_whole(value);
        for scalar in telling_parts(value) {
            let text = scalar.to_text();
            let start = text.floor_char_boundary(text.len().saturating_sub(SAMPLE_LENGTH) / 2);
            let sample = &text[start..text.floor_char_boundary(start + SAMPLE_LENGTH)];
            if !is_long_enough(&text) {
                self.lock().exact.insert_part(scalar);
            } else if sample == text || !is_long_enough(sample) {
                self.add_text(&text)?;
            } else {
                self.add_sample(sample)?;
            }
        }
        Ok(())
    }

    /// Adds a value that counts only where another is equal to it.
    pub fn add_exact(&self, value: Node<'_>) {
        self.lock().exact.insert(value);
    }

    /// As [`add_exact`](Self::add_exact), and likewise each string and number in `value`.
    pub fn add_exact_with_parts(&self, value: Node<'_>) {
        let exact = &mut self.lock().exact;
        exact.insert(value);
        value.scalars().for_each(|scalar| exact.insert_part(scalar));
    }

    /// Adds `value` as a whole, unless all that it has is one ordinary word or number.
    fn add_whole(&self, value: Node<'_>) {
        let mut texts = value.texts();
        if texts.next().is_some_and(|(text, _)| !is_ordinary(&text)) || texts.next().is_some() {
            self.add_exact(value);
        }
    }

    fn add_part(&self, scalar: Node<'_>) -> Result<()> {
        match scalar.to_text() {
            _ if is_keyword(scalar) => {}
            text if is_searchable(&text) => self.add_text(&text)?,
            _ => self.lock().exact.insert_part(scalar),
        }
        Ok(())
    }

    fn add_sample(&self, sample: &str) -> Result<()> {
        self.add_text(sample)?;

        let samples = &mut self.lock().samples;
        for form in forms::encoded(sample)
            .iter()
            .map(String::as_str)
            .chain([sample])
        {
            let pattern = significant(form.as_bytes());
            if pattern.len() >= MIN_LENGTH {
                Arc::make_mut(samples).insert(pattern.into());
            }
        }
        Ok(())
    }

    pub fn add_text(&self, text: &str) -> Result<()> {
        if !is_searchable(text) {
            return Ok(());
        }
        let mut whole = vec![text.to_owned()];
        let mut base64_lines = Vec::new();
        if text.len() <= MAX_ENCODED_LENGTH {
            whole.extend(forms::encoded(text));
            base64_lines = forms::base64_lines(text);
        }

        let mut set = self.lock();
        for form in whole {
            set.insert(&form, MIN_LENGTH, true)?;
        }
        for line in text.lines().chain(base64_lines.iter().map(String::as_str)) {
            set.insert(line, MIN_LINE_LENGTH, false)?;
        }
        Ok(())
    }

    /// Returns a new set with these secrets and the texts that `others` searches for.
    pub fn with_texts_of(&self, others: &Self) -> Self {
        let all = Self(Arc::new(Mutex::new(self.lock().clone())));
        all.add_texts_of(others);
        all
    }

    pub fn add_texts_of(&self, others: &Self) {
        let theirs = others.lock().clone();
        let SecretSet {
            finder,
            masker,
            samples,
            bytes,
            ..
        } = &mut *self.lock();
        *bytes += theirs.bytes;
        for (ours, theirs) in [
            (finder, theirs.finder),
            (masker, theirs.masker),
            (samples, theirs.samples),
        ] {
            if ours.is_empty() {
                *ours = theirs;
            } else {
                for pattern in theirs.patterns() {
                    Arc::make_mut(ours).insert(pattern.clone());
                }
            }
        }
    }

    /// Whether `value` is a secret, or any string, number or key in it holds one. A string that holds
    /// JSON counts as that JSON too, where a secret is escaped once more and a short one stands alone.
    pub fn are_in(&self, value: Node<'_>) -> bool {
        if self.is_empty() {
            return false;
        }
        let finder = self.finder();
        let is_within = |text: &str| {
            text.trim_ascii_start().starts_with(['{', '['])
                && Json::parse(text).is_ok_and(|document| self.are_in(document.node()))
        };
        let is_exact = self.lock().exact.is_within(value);
        is_exact
            || value
                .texts()
                .any(|(text, _)| finder.is_in(text.as_bytes()) || is_within(&text))
    }

    /// Whether `value`, as a whole, is a secret.
    pub fn is_one(&self, value: Node<'_>) -> bool {
        self.lock().exact.contains(value.as_str())
    }

    /// The secrets in `value`, each in the form that it has there.
    pub fn found_in(&self, value: Node<'_>) -> Vec<String> {
        self.finder().found_in(value.texts().map(|(text, _)| text))
    }

    pub fn is_empty(&self) -> bool {
        let set = self.lock();
        set.bytes == 0 && set.exact.is_empty()
    }

    pub fn are_in_bytes(&self, bytes: &[u8]) -> bool {
        self.finder().is_in(bytes)
    }

    /// Returns a redactor for one stream. It does not see secrets that are added later.
    pub fn redactor(&self) -> Redactor {
        Redactor::new(self.lock().masker.clone())
    }

    /// Returns `text` without secrets or terminal escapes.
    pub fn clean(&self, text: &str) -> String {
        self.redactor().whole(text)
    }

    /// As [`clean`](Self::clean), for a resource's address. Only its keys are data: a name is written
    /// in the module, so masking one would hide nothing, and tell what the secret is.
    pub fn clean_address(&self, address: &str) -> String {
        let parts = address::parts(address);
        parts
            .flat_map(|(names, key)| [printable(names), self.clean(key)])
            .collect()
    }

    /// Returns `text` without secrets, for a file that must keep all else exactly.
    pub fn mask(&self, text: &str) -> String {
        self.redactor().mask_only(text)
    }

    /// Whether [`mask`](Self::mask) would leave a part of a secret in `text`, since only that
    /// secret's middle is known.
    pub fn has_sample_in(&self, text: &str) -> bool {
        let samples = self.lock().samples.clone();
        samples.is_in(text.as_bytes())
    }

    fn finder(&self) -> Arc<Matcher> {
        self.lock().finder.clone()
    }

    fn lock(&self) -> MutexGuard<'_, SecretSet> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SecretSet {
    /// A `text` with fewer significant bytes than `shortest` is left out.
    fn insert(&mut self, text: &str, shortest: usize, is_whole: bool) -> Result<()> {
        let pattern = significant(text.as_bytes());
        let present = if is_whole { &self.finder } else { &self.masker };
        if pattern.len() < shortest || present.contains(&pattern) {
            return Ok(());
        }

        // The place that a pattern takes in the sets counts too, so that short ones are not free.
        let bytes = pattern.len() + 64;
        if self.bytes + bytes > MAX_TOTAL_BYTES {
            let limit = ByteSize(MAX_TOTAL_BYTES as u64);
            let message = format!("the run's secrets, with their encodings, exceed {limit}");
            return Err(Error::new(ErrorKind::Secret, message)
                .with_help("have the module read large sensitive data from a file"));
        }

        self.bytes += bytes;
        let pattern = Pattern::from(pattern);
        if is_whole {
            Arc::make_mut(&mut self.finder).insert(pattern.clone());
        }
        Arc::make_mut(&mut self.masker).insert(pattern);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use super::*;
    use crate::Json;

    fn knowing(text: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.add_text(text).unwrap();
        secrets
    }

    #[test]
    fn encodings_are_masked() {
        let secrets = knowing("a\"b <c> ${d}/e\u{301}");
        for form in [
            "a\\\"b <c> ${d}/e\u{301}",
            "a\\\"b \\u003cc\\u003e ${d}/e\u{301}",
            "a\\\"b <c> $${d}/e\u{301}",
            "a\\u0022b <c> \\u0024{d}/e\u{301}",
            "a\\\"b <c> ${d}/e\\xcc\\x81",
            "a\\\"b <c> ${d}/\\xc3\\xa9",
            "a%22b+%3Cc%3E+%24%7Bd%7D%2Fe%CC%81",
            "a\"b <c> ${d}/\u{e9}",
        ] {
            assert_eq!(
                secrets.clean(&format!("[{form}]")),
                "[(sensitive)]",
                "{form}"
            );
        }
    }

    #[test]
    fn base64_of_a_longer_text_is_found_at_every_alignment() {
        let secrets = knowing("correct-horse");
        for prefix in ["", "u", "u:", "us:"] {
            let encoded = STANDARD.encode(format!("{prefix}correct-horse@host"));
            assert!(secrets.are_in(Json::string(&encoded).node()), "{prefix}");
        }
        assert!(!secrets.are_in(Json::string(&STANDARD.encode("correct-house")).node()));
    }

    #[test]
    fn a_line_of_a_secret_is_masked_but_makes_nothing_secret() {
        let secrets = knowing("-----BEGIN KEY-----\nMIIEvQIBADAN\n}\n");
        assert_eq!(secrets.clean("out: MIIEvQIBADAN }"), "out: (sensitive) }");
        assert!(!secrets.are_in(Json::string("-----BEGIN KEY-----\npublic").node()));
    }

    #[test]
    fn keys_and_keywords_of_a_sensitive_value_are_not_secrets() {
        let secrets = Secrets::default();
        secrets
            .add_declared(
                Json::parse(r#"{"password":["s3cret",true,73914]}"#)
                    .unwrap()
                    .node(),
            )
            .unwrap();
        assert_eq!(
            secrets.clean("password true s3cret 73914"),
            "password true (sensitive) (sensitive)"
        );
    }

    #[test]
    fn a_short_part_of_a_secret_is_known_as_a_string_or_a_number() {
        let secrets = Secrets::default();
        secrets
            .add_declared(Json::parse(r#"{"pin":"739","replicas":1}"#).unwrap().node())
            .unwrap();
        let holds = |json| secrets.are_in(Json::parse(json).unwrap().node());
        assert!(holds(r#""739""#) && holds(r#"{"a":[739]}"#));
        assert!(!holds("1") && !holds("[7390]"));
    }

    #[test]
    fn an_ordinary_word_or_number_is_searched_for_only_if_it_is_declared() {
        let is_found = |add: fn(&Secrets, Node<'_>) -> Result<()>, text: &str| {
            let secrets = Secrets::default();
            add(&secrets, Json::string(text).node()).unwrap();
            secrets.are_in(Json::string(text).node())
        };
        for ordinary in ["admin", "Postgres", "PROD", "5432", "65535", "a"] {
            assert!(is_found(Secrets::add_declared, ordinary), "{ordinary}");
            assert!(!is_found(Secrets::add, ordinary), "{ordinary}");
            assert!(!is_found(Secrets::add_marked, ordinary), "{ordinary}");
        }
        for telling in ["hunter2", "xKqPzw", "swordfish", "739146", "a-b"] {
            assert!(is_found(Secrets::add, telling), "{telling}");
            assert!(is_found(Secrets::add_marked, telling), "{telling}");
        }
    }

    #[test]
    fn a_secret_is_found_once_however_it_overlaps() {
        let secrets = knowing(&"a".repeat(1000));
        secrets.add_text(&"a".repeat(2000)).unwrap();
        let text = "a".repeat(30_000);
        let found = secrets.found_in(Json::string(&text).node());
        assert!(found.concat().len() < 2 * text.len());

        let restored = Secrets::default();
        for secret in &found {
            restored.add_text(secret).unwrap();
        }
        assert_eq!(restored.clean(&text).replace("(sensitive)", ""), "");
    }

    #[test]
    fn too_much_secret_text_is_refused() {
        let secrets = Secrets::default();
        secrets.lock().bytes = MAX_TOTAL_BYTES - 1000;
        let error = secrets.add_text(&"x".repeat(1001)).unwrap_err();
        assert!(error.to_string().contains("256.0 MiB"), "{error}");
    }

    #[test]
    fn the_lines_of_a_very_long_secret_are_masked() {
        let text = "line-of-a-bundle\n".to_owned() + &"x".repeat(MAX_ENCODED_LENGTH);
        assert_eq!(knowing(&text).clean("[line-of-a-bundle]"), "[(sensitive)]");
    }
}
