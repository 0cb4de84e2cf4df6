//! Finds what a secret replaces. That is likely the previous secret, which the run no longer knows.
//!
//! Where one side of a change has a secret that the other lacks, each text that the other side alone
//! has in a like place is hidden, less what stands around the secret on both.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::raw::RawPlan;
use super::search::Search;
use super::sides::MAX_DEPTH;
use crate::Json;
use crate::report::Result;
use crate::secret::{MASK, Secrets};
use crate::value::json::Node;

/// How many new secrets an old line is held against, for the text that they have around them.
const MAX_SURROUNDINGS: usize = 16;

/// Ends each name in a place.
const SEPARATOR: char = '\0';

#[derive(Default)]
pub(super) struct PreviousSecrets {
    /// The previous secrets, and as whole values, the strings that hold them.
    pub secrets: Secrets,
    /// Each line that holds one, and what may be shown of it.
    lines: HashMap<String, String>,
}

impl PreviousSecrets {
    /// Masks the previous secrets in `text`, in which the present ones are masked already.
    pub fn mask(&self, text: &str) -> String {
        let lines = text.split('\n');
        let lines = lines.map(|line| self.lines.get(line).map_or(line, String::as_str));
        let text = lines.collect::<Vec<_>>().join("\n");
        if self.secrets.has_sample_in(&text) {
            MASK.to_owned()
        } else if self.secrets.are_in_bytes(text.as_bytes()) {
            self.secrets.mask(&text)
        } else {
            text
        }
    }

    /// Notes what `other` has in place of the secrets of `holder`.
    fn learn(&mut self, search: &Search<'_>, holder: Node<'_>, other: Node<'_>) -> Result<()> {
        if holder == other || !search.finds(holder) {
            return Ok(());
        }
        let ours = Leaves::of(search, holder);
        let theirs = Leaves::of(search, other);

        let mut added = HashSet::new();
        for (place, leaves) in &ours.0 {
            if !leaves.iter().any(|leaf| leaf.has_secret) {
                continue;
            }
            let counterparts: Vec<_> = theirs.like(place).collect();
            let surroundings = surroundings_of_new_secrets(search, leaves, &counterparts);
            if surroundings.is_empty() {
                continue;
            }

            let kept: HashSet<_> = leaves.iter().flat_map(Leaf::lines).collect();
            for leaf in counterparts {
                for line in leaf.lines().filter(|line| !kept.contains(line)) {
                    self.add(leaf, line, &surroundings, &mut added)?;
                }
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        leaf: &Leaf,
        line: &str,
        surroundings: &[(&str, &str)],
        added: &mut HashSet<*const u8>,
    ) -> Result<()> {
        let split = |&(start, end): &(&str, &str)| {
            let rest = line.strip_prefix(start).unwrap_or(line);
            let middle = rest.strip_suffix(end).unwrap_or(rest);
            (
                &line[..line.len() - rest.len()],
                middle,
                &rest[middle.len()..],
            )
        };
        let closest = surroundings
            .iter()
            .map(split)
            .min_by_key(|(_, middle, _)| middle.len());
        let Some((start, middle, end)) =
            closest.filter(|(_, middle, _)| !["", MASK].contains(middle))
        else {
            return Ok(());
        };

        self.lines
            .insert(line.to_owned(), [start, MASK, end].concat());
        for string in leaf.documents.iter().chain([&leaf.value]) {
            // A long string is added once, however many of its lines or values are hidden.
            if added.insert(string.as_str().as_ptr()) {
                self.secrets.add_exact(string.node());
            }
        }
        self.secrets.add_marked(Json::string(middle).node())
    }
}

/// Fails if there are too many previous secrets to look for.
pub(super) fn find(plan: &RawPlan, search: &Search<'_>) -> Result<PreviousSecrets> {
    let mut previous = PreviousSecrets::default();
    for change in plan.changes() {
        if let (Some(before), Some(after)) = (&change.before, &change.after) {
            previous.learn(search, after.node(), before.node())?;
        }
    }
    // Somebody else may have replaced a secret by one that the run does not know.
    for drifted in &plan.resource_drift {
        if let (Some(before), Some(after)) = (&drifted.change.before, &drifted.change.after) {
            previous.learn(search, before.node(), after.node())?;
        }
    }
    Ok(previous)
}

/// The text before and after the secrets in each line of `leaves` that has one which `others` lack.
fn surroundings_of_new_secrets<'a>(
    search: &Search<'_>,
    leaves: &'a [Leaf],
    others: &[&Leaf],
) -> Vec<(&'a str, &'a str)> {
    let secrets_of = |leaf: &Leaf| match search.found_in(leaf.value.node()) {
        found if found.is_empty() => vec![leaf.value.to_string()],
        found => found,
    };
    let others = others.iter().filter(|leaf| leaf.has_secret);
    let old: HashSet<_> = others.flat_map(|leaf| secrets_of(leaf)).collect();
    leaves
        .iter()
        .filter(|leaf| leaf.has_secret)
        .filter(|leaf| secrets_of(leaf).iter().any(|secret| !old.contains(secret)))
        .flat_map(Leaf::lines)
        .filter_map(|line| Some((line.split_once(MASK)?.0, line.rsplit_once(MASK)?.1)))
        .take(MAX_SURROUNDINGS)
        .collect()
}

/// A string or a number.
struct Leaf {
    value: Json,
    /// Its text, with the present secrets masked.
    masked: String,
    has_secret: bool,
    /// The strings that hold it within their JSON.
    documents: Vec<Json>,
}

impl Leaf {
    fn lines(&self) -> impl Iterator<Item = &str> {
        self.masked.split('\n')
    }
}

/// The leaves of one side by their places. A place is the names on the way there, without any index,
/// so that it is the same wherever in a list a member stands.
struct Leaves(BTreeMap<String, Vec<Leaf>>);

impl Leaves {
    fn of(search: &Search<'_>, value: Node<'_>) -> Self {
        let mut leaves = Self(BTreeMap::new());
        leaves.add(search, value, "", &[], 0);
        leaves
    }

    fn add(
        &mut self,
        search: &Search<'_>,
        value: Node<'_>,
        place: &str,
        documents: &[Json],
        depth: usize,
    ) {
        let can_split = depth < 2 * MAX_DEPTH && !search.is_one(value);
        if can_split && (value.is_list() || value.is_object()) {
            for item in value.items() {
                self.add(search, item, place, documents, depth + 1);
            }
            for (name, member) in value.members() {
                let place = format!("{place}{name}{SEPARATOR}");
                self.add(search, member, &place, documents, depth + 1);
            }
        } else if can_split && let Some(document) = search.document(value) {
            let documents = [documents, &[value.to_json()]].concat();
            self.add(search, document.node(), place, &documents, depth + 1);
        } else if !matches!(value.as_str(), "null" | "true" | "false") {
            self.0.entry(place.to_owned()).or_default().push(Leaf {
                value: value.to_json(),
                masked: search.mask(value),
                has_secret: search.finds(value),
                documents: documents.to_vec(),
            });
        }
    }

    /// The leaves at `place`, and in case a value has changed its shape, those above and below it.
    fn like<'a>(&'a self, place: &'a str) -> impl Iterator<Item = &'a Leaf> {
        let above = place
            .match_indices(SEPARATOR)
            .map(|(end, _)| &place[..=end]);
        let above = [""]
            .into_iter()
            .chain(above)
            .filter(move |&above| above != place);
        let from_here = self.0.range(place.to_owned()..);
        let from_here = from_here.take_while(move |(below, _)| below.starts_with(place));
        above
            .filter_map(|above| self.0.get(above))
            .chain(from_here.map(|(_, leaves)| leaves))
            .flatten()
    }
}
