//! Matches the members of two lists by their content, so that an insertion shifts nothing.
//!
//! A plan does not say whether a list is a set. The CLI writes every set in one order, so where both
//! sides are in that order, their order tells nothing, and members are matched wherever they stand.

use std::collections::{HashMap, HashSet, VecDeque};

use similar::{Algorithm, DiffTag};

use super::sides::has_flag;
use crate::Json;
use crate::value::json::Node;

/// An object with the same value in one of these is the same member, however much else has changed.
const IDENTIFIERS: [&str; 5] = ["name", "Name", "Sid", "id", "key"];

/// How many of the added members a removed one is compared with.
const MAX_CANDIDATES: usize = 16;

/// One member of a list.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub value: Option<Node<'a>>,
    /// Its part of `after_unknown`.
    pub unknown: Option<Node<'a>>,
}

/// What becomes of one member, by its indices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Match {
    Removed(usize),
    Added(usize),
    /// The member is equal on both sides, or alike.
    Both(usize, usize),
}

/// Accounts for every member of both lists. With `is_exact`, as within a document, order always
/// counts, and so does the difference between null and empty.
pub(super) fn align(before: &[Member<'_>], after: &[Member<'_>], is_exact: bool) -> Vec<Match> {
    match (before.len(), after.len()) {
        (0, added) => return (0..added).map(Match::Added).collect(),
        (removed, 0) => return (0..removed).map(Match::Removed).collect(),
        // A list of one is how a plan writes a nested block.
        (1, 1) => return vec![Match::Both(0, 0)],
        _ => {}
    }

    // Each distinct content gets a number.
    let mut numbers = HashMap::new();
    let mut number = |member: &Member<'_>| {
        let next = numbers.len();
        *numbers.entry(member.content(is_exact)).or_insert(next)
    };
    let old: Vec<_> = before.iter().map(&mut number).collect();
    let new: Vec<_> = after.iter().map(&mut number).collect();

    let lists = Lists { before, after };
    if !is_exact && is_in_set_order(before) && is_in_set_order(after) {
        lists.align_unordered(&old, &new)
    } else {
        lists.align_ordered(&old, &new)
    }
}

struct Lists<'a> {
    before: &'a [Member<'a>],
    after: &'a [Member<'a>],
}

impl Lists<'_> {
    fn align_ordered(&self, old: &[usize], new: &[usize]) -> Vec<Match> {
        let operations = similar::capture_diff_slices(Algorithm::Myers, old, new);
        let mut matches = Vec::new();
        let mut removed = Vec::new();
        let mut added = Vec::new();
        for operation in operations {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                matches.extend(self.pair_alike(&removed, &added, true));
                removed.clear();
                added.clear();
                matches.extend(
                    old_range
                        .zip(new_range)
                        .map(|(old, new)| Match::Both(old, new)),
                );
            } else {
                removed.extend(old_range);
                added.extend(new_range);
            }
        }
        matches.extend(self.pair_alike(&removed, &added, true));
        matches
    }

    fn align_unordered(&self, old: &[usize], new: &[usize]) -> Vec<Match> {
        let mut unmatched = HashMap::<_, VecDeque<_>>::new();
        for (index, content) in new.iter().enumerate() {
            unmatched.entry(content).or_default().push_back(index);
        }

        let mut matches = Vec::new();
        let mut removed = Vec::new();
        for (index, content) in old.iter().enumerate() {
            match unmatched.get_mut(content).and_then(VecDeque::pop_front) {
                Some(equal) => matches.push(Match::Both(index, equal)),
                None => removed.push(index),
            }
        }

        let mut added: Vec<_> = unmatched.into_values().flatten().collect();
        added.sort_unstable();
        matches.extend(self.pair_alike(&removed, &added, false));
        matches
    }

    /// Takes a removed object and an added one that are alike for one that changes. With
    /// `keeps_order`, no two such pairs cross.
    fn pair_alike(&self, removed: &[usize], added: &[usize], keeps_order: bool) -> Vec<Match> {
        let mut unpaired = HashMap::new();
        let mut holders = HashMap::<_, VecDeque<_>>::new();
        for &index in added.iter().filter(|_| !removed.is_empty()) {
            let fields = Fields::of(self.after[index]);
            for field in &fields.known {
                let field = (field.0.clone(), field.1.clone());
                holders.entry(field).or_default().push_back(index);
            }
            unpaired.insert(index, fields);
        }

        let mut matches = Vec::new();
        let mut previous_indices = HashMap::new();
        let mut earliest = 0;
        for &index in removed {
            let fields = Fields::of(self.before[index]);
            let mut candidates = Vec::new();
            for field in &fields.known {
                let Some(queue) = holders.get_mut(&(field.0.clone(), field.1.clone())) else {
                    continue;
                };
                let is_free = |index: &usize| *index >= earliest && unpaired.contains_key(index);
                while queue.pop_front_if(|index| !is_free(index)).is_some() {}
                let free = queue
                    .iter()
                    .take(MAX_CANDIDATES)
                    .filter(|index| is_free(index));
                candidates.extend(free.map(|&index| (queue.len(), index)));
            }
            // The members that share the rarest fields are the likeliest.
            candidates.sort_unstable();
            candidates.truncate(MAX_CANDIDATES);

            let best = candidates
                .into_iter()
                .rev()
                .filter_map(|(_, other)| Some((fields.likeness(&unpaired[&other])?, other)))
                .max_by_key(|&(likeness, _)| likeness);
            match best {
                Some((_, other)) => {
                    unpaired.remove(&other);
                    previous_indices.insert(other, index);
                    earliest = if keeps_order { other + 1 } else { 0 };
                }
                None => matches.push(Match::Removed(index)),
            }
        }

        matches.extend(
            added
                .iter()
                .map(|&index| match previous_indices.get(&index) {
                    Some(&previous) => Match::Both(previous, index),
                    None => Match::Added(index),
                }),
        );
        matches
    }
}

/// The fields of a member that is an object.
#[derive(Default)]
struct Fields {
    /// The content of each field that is not empty, by its name.
    known: HashMap<String, String>,
    unknown: HashSet<String>,
}

impl Fields {
    fn of(member: Member<'_>) -> Self {
        let mut fields = Self::default();
        for (name, value) in member.value.map(Node::members).unwrap_or_default() {
            if !is_empty(value) {
                fields
                    .known
                    .insert(name.into_owned(), without_empty_fields(value));
            }
        }
        for (name, flags) in member.unknown.map(Node::members).unwrap_or_default() {
            if has_flag(flags) {
                fields.known.remove(&*name);
                fields.unknown.insert(name.into_owned());
            }
        }
        fields
    }

    /// Ranks `after` as what this member becomes. It must share an identifier, or two thirds of its fields.
    fn likeness(&self, after: &Self) -> Option<(bool, usize)> {
        let is_same = |name: &str| {
            let own = self.known.get(name);
            own.is_some() && own == after.known.get(name)
        };
        let same = self.known.keys().filter(|name| is_same(name)).count();
        // Older providers store a zero for a field that the module leaves out.
        let undecided = self.known.iter().filter(|&(name, content)| {
            let is_unset = matches!(&**content, "0" | "false") && !after.known.contains_key(name);
            is_unset || after.unknown.contains(name)
        });
        let undecided = undecided.count();
        let all = after.known.len().max(self.known.len() - undecided);

        let is_identified = IDENTIFIERS.into_iter().any(is_same);
        (is_identified || 3 * same >= 2 * all).then_some((is_identified, same))
    }
}

impl Member<'_> {
    /// A text that is equal for members that are.
    fn content(&self, is_exact: bool) -> String {
        let mut content = match self.value {
            Some(value) if is_exact => with_sorted_keys(value),
            Some(value) => without_empty_fields(value),
            None => "null".to_owned(),
        };
        if let Some(flags) = self.unknown.filter(|&flags| has_flag(flags)) {
            content.extend(["?", flags.as_str()]);
        }
        content
    }
}

/// Whether a value is null, or an empty string or collection.
pub(super) fn is_empty(value: Node<'_>) -> bool {
    matches!(value.as_str(), "null" | "\"\"" | "[]" | "{}")
}

/// The text of `value`, whatever the order in which a document has its keys.
fn with_sorted_keys(value: Node<'_>) -> String {
    if value.is_object() {
        let mut members = value.members();
        members.sort_by(|(one, _), (other, _)| one.cmp(other));
        let members = members.into_iter();
        Json::object(members.map(|(key, member)| (key, with_sorted_keys(member)))).to_string()
    } else if value.is_list() {
        let items: Vec<_> = value.items().into_iter().map(with_sorted_keys).collect();
        format!("[{}]", items.join(","))
    } else {
        value.to_string()
    }
}

/// The tokens of `value`, less each field that is null or empty. The result is not JSON.
fn without_empty_fields(value: Node<'_>) -> String {
    let mut kept = Vec::new();
    for token in value.tokens().filter(|&token| token != ",") {
        kept.push(token);
        let dropped = match kept[..] {
            [.., _, ":", "null" | "\"\""] => 3,
            [.., _, ":", "[" | "{", "]" | "}"] => 4,
            _ => 0,
        };
        kept.truncate(kept.len() - dropped);
    }
    kept.join(" ")
}

/// Whether these are objects in the order of a set. The CLI's value library, cty, sorts those by a
/// text of their fields' values, which is rebuilt here as far as it decides that order.
fn is_in_set_order(members: &[Member<'_>]) -> bool {
    let sort_key = |member: &Member<'_>| {
        let mut tokens = member
            .value
            .filter(|value| value.is_object())?
            .tokens()
            .peekable();
        let mut key = String::new();
        while let Some(token) = tokens.next() {
            key.push_str(match token {
                _ if tokens.next_if_eq(&":").is_some() => "",
                "[" if tokens.next_if_eq(&"]").is_some() => "[]",
                "{" if tokens.next_if_eq(&"}").is_some() => "{}",
                "null" => "~",
                "true" => "T",
                "false" => "F",
                "," => ";",
                "{" => "<",
                "}" => ";>",
                "]" => ";]",
                other => other,
            });
        }
        Some(key)
    };
    let keys: Option<Vec<_>> = members.iter().map(sort_key).collect();
    keys.is_some_and(|keys| keys.is_sorted())
}

#[cfg(test)]
mod tests {
    use super::Match::*;
    use super::*;

    /// The matches, less those of equal members.
    fn changes(before: &str, after: &str) -> Vec<Match> {
        fn members(list: &Json) -> Vec<Member<'_>> {
            let member = |item| Member {
                value: Some(item),
                unknown: None,
            };
            list.node().items().into_iter().map(member).collect()
        }
        let lists = [before, after].map(|list| Json::parse(list).unwrap());
        let [before, after] = lists.each_ref().map(members);

        let mut matches = align(&before, &after, false);
        matches.retain(|found| {
            !matches!(*found, Both(old, new) if before[old].content(false) == after[new].content(false))
        });
        matches
    }

    #[test]
    fn an_inserted_member_is_one_addition() {
        assert_eq!(changes("[1,2,3]", "[0,1,2,3]"), [Added(0)]);
        assert_eq!(changes("[1,2,3]", "[1,4,3]"), [Removed(1), Added(1)]);
    }

    #[test]
    fn a_member_of_a_set_stays_when_null_for_empty_moves_it() {
        let before = r#"[{"d":"","port":443},{"d":"","port":80}]"#;
        let after = r#"[{"d":"","port":90},{"d":null,"port":443},{"d":null,"port":80}]"#;
        assert_eq!(changes(before, after), [Added(0)]);

        let after = r#"[{"d":"","port":80},{"d":null,"port":443}]"#;
        assert_eq!(changes(before, after), []);
    }

    #[test]
    fn a_new_order_of_a_list_is_a_change() {
        let before = r#"[{"d":"","path":"/a"},{"d":"","path":"/b"}]"#;
        let after = r#"[{"d":null,"path":"/b"},{"d":null,"path":"/a"}]"#;
        assert_eq!(changes(before, after).len(), 2);
    }

    #[test]
    fn only_members_that_are_alike_are_taken_for_one() {
        let rule = |port, cidr| {
            format!(r#"{{"cidr":"{cidr}","from":{port},"protocol":"tcp","to":{port}}}"#)
        };
        let list = |last: String| format!("[{},{last}]", rule(1, "a"));
        let before = list(rule(443, "a"));
        assert_eq!(changes(&before, &list(rule(443, "b"))), [Both(1, 1)]);
        assert_eq!(
            changes(&before, &list(rule(22, "a"))),
            [Removed(1), Added(1)]
        );

        let before = r#"[{"name":"z","value":1},{"name":"b","value":2}]"#;
        let after = r#"[{"name":"z","value":1},{"name":"a","value":2},{"name":"b","value":3}]"#;
        assert_eq!(changes(before, after), [Added(1), Both(1, 2)]);
    }
}
