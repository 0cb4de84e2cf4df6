//! The constraints of `semverCompare`, such as `>= 1.2, < 2 || 3.1 - 3.4`.

use super::Version;

const SPACE: [char; 5] = [' ', '\t', '\n', '\x0c', '\r'];

/// An operator comes before any other that it begins with.
const OPERATORS: [&str; 12] = [
    ">=", "=>", "<=", "=<", "!=", "~>", ">", "<", "=", "~", "^", "",
];

/// A version in a constraint.
struct Bound {
    /// Has zeros in place of the numbers that are missing or wildcards.
    version: Version,
    /// How many numbers come before the first of those.
    given: usize,
}

/// `None` if the constraint is not valid.
pub fn satisfies(version: &Version, constraint: &str) -> Option<bool> {
    constraint.split("||").try_fold(false, |so_far, terms| {
        Some(so_far | satisfies_all(version, terms)?)
    })
}

fn satisfies_all(version: &Version, mut rest: &str) -> Option<bool> {
    let mut holds = true;
    loop {
        rest = rest.trim_start_matches(SPACE);
        let operator = OPERATORS
            .into_iter()
            .find(|operator| rest.starts_with(operator))?;
        rest = &rest[operator.len()..];
        let bound = Bound::take(&mut rest)?;
        holds &= match rest.strip_prefix('-') {
            Some(after) if operator.is_empty() && after.starts_with(SPACE) => {
                rest = after;
                bound.admits(">=", version) & Bound::take(&mut rest)?.admits("<=", version)
            }
            _ => bound.admits(operator, version),
        };
        if rest.is_empty() {
            return Some(holds);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest);
    }
}

impl Bound {
    /// Takes a bound and the spaces around it from the start of `rest`.
    fn take(rest: &mut &str) -> Option<Self> {
        let text = rest.trim_start_matches(SPACE);
        let (text, after) = text.split_at(
            text.find(|c| c == ',' || SPACE.contains(&c))
                .unwrap_or(text.len()),
        );
        *rest = after.trim_start_matches(SPACE);

        let text = text.strip_prefix('v').unwrap_or(text);
        let (numbers, labels) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let mut numbers: Vec<_> = numbers.split('.').collect();
        let is_wildcard = |number: &&str| matches!(*number, "x" | "X" | "*");
        let is_number = |number: &&str| {
            !number.is_empty() && number.chars().all(|c| "0123456789xX*".contains(c))
        };
        if !numbers.iter().all(is_number) {
            return None;
        }
        let given = numbers
            .iter()
            .position(is_wildcard)
            .unwrap_or(numbers.len());
        numbers[given..].fill("0");
        let version = Version::parse(&(numbers.join(".") + labels))?;
        Some(Self { version, given })
    }

    fn admits(&self, operator: &str, version: &Version) -> bool {
        let Self {
            version: bound,
            given,
        } = self;
        let order = version.compare(bound);
        let order_of_first = |count: usize| version.numbers[..count].cmp(&bound.numbers[..count]);
        let is_within = |count| order.is_ge() && order_of_first(count).is_eq();

        match (operator, *given) {
            ("!=", 3) => order.is_ne(),
            // A prerelease is admitted only by a bound that is one too.
            _ if !version.prerelease.is_empty() && bound.prerelease.is_empty() => false,
            ("!=", 0) => order.is_ne(),
            ("!=", 1) => order_of_first(1).is_ne(),
            ("!=", _) => order_of_first(2).is_ne() || version.prerelease != bound.prerelease,
            (">", 0 | 3) => order.is_gt(),
            (">", count) => order_of_first(count).is_gt(),
            ("<", _) => order.is_lt(),
            (">=" | "=>", _) => order.is_ge(),
            ("<=" | "=<", 3) => order.is_le(),
            ("<=" | "=<", 1) => order_of_first(1).is_le(),
            ("<=" | "=<", _) => order_of_first(2).is_le(),
            ("" | "=", 3) => order.is_eq(),
            ("^", 1) => is_within(1),
            ("^", _) if bound.numbers[0] > 0 => is_within(1),
            ("^", count) if count == 2 || bound.numbers[1] > 0 => is_within(2),
            ("^", _) => is_within(3),
            // What is left is `~`, or `=` with a wildcard, which means the same.
            (_, 3) if bound.numbers == [0; 3] => order.is_ge(),
            (_, count) => is_within(count.min(2)),
        }
    }
}
