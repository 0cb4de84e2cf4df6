//! Finds what a secret replaces. That is likely the previous secret, which the run no longer knows.
//!
//! Where one side of a change has a secret that the other lacks, each text that the other side alone
//! has in a like place is hidden, less what stands around the secret on both. If there is no like
//! place, the key may have been renamed, so the attribute's places that are gone count instead.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::raw::RawPlan;
use super::search::Search;
use super::sides::MAX_DEPTH;
use crate::Json;
use crate::report::Result;
use crate::secret::{MASK, Secrets, is_ordinary};
use crate::value::json::Node;

/// How many new secrets an old line is held against, for the text that they have around them.
const MAX_SURROUNDINGS: usize = 16;

/// Ends each name in a place.
const SEPARATOR: char = '\0';

/// The fields that name a member of a list, as in a container's `environment`.
const MEMBER_NAMES: [&str; 3] = ["name", "Name", "Sid"];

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

    /// Notes what `other` has in place of the secrets of `holder`. Both stand at the place `root`.
    fn learn(
        &mut self,
        search: &Search<'_>,
        root: &str,
        holder: Node<'_>,
        other: Node<'_>,
    ) -> Result<()> {
        if holder == other || !may_have_new_secret(search, holder, other) {
            return Ok(());
        }
        let ours = Leaves::of(search, root, holder);
        let theirs = Leaves::of(search, root, other);

        // The new secrets, by the places of `other` that they bear on, or else by their attribute.
        let mut by_place = HashMap::<_, Vec<_>>::new();
        let mut by_attribute = HashMap::<_, Vec<_>>::new();
        for (place, leaves) in &ours.0 {
            let former = theirs.0.get(place).map_or(&[][..], Vec::as_slice);
            let found = Surrounding::of_new_secrets(search, place, leaves, former);
            let note = |known: &mut Vec<_>| {
                known.extend(found.iter().take(MAX_SURROUNDINGS - known.len()).copied());
            };
            let mut like = theirs.like(place).filter(|_| !found.is_empty()).peekable();
            if like.peek().is_none() {
                note(by_attribute.entry(attribute_of(place)).or_default());
            }
            like.for_each(|place| note(by_place.entry(place).or_default()));
        }

        let kept: HashSet<_> = ours.0.values().flatten().flat_map(Leaf::lines).collect();
        let mut added = HashSet::new();
        for (place, leaves) in &theirs.0 {
            let renamed = by_attribute.get(attribute_of(place));
            let renamed = renamed.filter(|_| !ours.0.contains_key(place));
            let surroundings = by_place.get(&**place).into_iter().chain(renamed).flatten();
            let surroundings = surroundings.filter(|it| it.is_in_name || !is_member_name(place));
            for leaf in leaves {
                for line in leaf.lines().filter(|line| !kept.contains(line)) {
                    let splits = surroundings.clone().filter_map(|it| it.split(line));
                    if let Some(closest) = splits.min_by_key(|[_, middle, _]| middle.len()) {
                        self.add(leaf, line, closest, &mut added)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Hides the `middle` of one line of `leaf`.
    fn add(
        &mut self,
        leaf: &Leaf,
        line: &str,
        [start, middle, end]: [&str; 3],
        added: &mut HashSet<*const u8>,
    ) -> Result<()> {
        // As elsewhere, a value that is just an ordinary word would be hidden all over the plan.
        if ["", MASK].contains(&middle) || is_ordinary(&leaf.masked) {
            return Ok(());
        }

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
    let resources = plan.resource_changes.iter().chain(&plan.resource_drift);
    let resources = resources.map(|resource| ("", &resource.change));
    // An output is like one attribute.
    let outputs = plan
        .output_changes
        .values()
        .map(|change| ("value\0", change));

    let mut previous = PreviousSecrets::default();
    for (root, change) in resources.chain(outputs) {
        if let (Some(before), Some(after)) = (&change.before, &change.after) {
            previous.learn(search, root, after.node(), before.node())?;
        }
    }
    // Somebody else may have replaced a secret by one that the run does not know.
    for drifted in &plan.resource_drift {
        if let (Some(before), Some(after)) = (&drifted.change.before, &drifted.change.after) {
            previous.learn(search, "", before.node(), after.node())?;
        }
    }
    Ok(previous)
}

/// Searches only the members that differ, since most of a resource stays as it is.
fn may_have_new_secret(search: &Search<'_>, holder: Node<'_>, other: Node<'_>) -> bool {
    if holder.is_object() && other.is_object() {
        search.is_one(holder) || holder.parts_unlike(other).any(|part| search.finds(part))
    } else {
        search.finds(holder)
    }
}

fn attribute_of(place: &str) -> &str {
    place.split(SEPARATOR).next().unwrap_or_default()
}

fn is_member_name(place: &str) -> bool {
    let last = place.rsplit(SEPARATOR).nth(1);
    last.is_some_and(|name| MEMBER_NAMES.contains(&name))
}

/// The text before and after the secrets in one line.
#[derive(Clone, Copy)]
struct Surrounding<'a> {
    start: &'a str,
    end: &'a str,
    /// Whether those secrets already stood in this place, on another line. Then the line more likely
    /// changes for another reason, and only one with the same ends and no secret is held against it.
    is_repeated: bool,
    /// Whether the secret is in a name. Only then may another name be a previous secret.
    is_in_name: bool,
}

impl<'a> Surrounding<'a> {
    /// One for each line of `leaves` that has a secret, and that the `former` leaves of their place lack.
    fn of_new_secrets(
        search: &Search<'_>,
        place: &str,
        leaves: &'a [Leaf],
        former: &[Leaf],
    ) -> Vec<Self> {
        let secrets_of = |leaf: &Leaf| match search.found_in(leaf.value.node()) {
            found if found.is_empty() => vec![leaf.value.to_string()],
            found => found,
        };
        let former = former.iter().filter(|leaf| leaf.has_secret);
        let former_secrets: HashSet<_> = former.clone().flat_map(secrets_of).collect();
        let mut former_lines = HashMap::<_, usize>::new();
        for line in former.flat_map(Leaf::lines) {
            *former_lines.entry(line).or_default() += 1;
        }

        let mut surroundings = Vec::new();
        for leaf in leaves.iter().filter(|leaf| leaf.has_secret) {
            let is_repeated = secrets_of(leaf)
                .iter()
                .all(|secret| former_secrets.contains(secret));
            for line in leaf.lines() {
                let unclaimed = former_lines.get_mut(line).filter(|count| **count > 0);
                if let Some(count) = unclaimed.filter(|_| is_repeated) {
                    *count -= 1;
                } else if let (Some((start, _)), Some((_, end))) =
                    (line.split_once(MASK), line.rsplit_once(MASK))
                {
                    surroundings.push(Self {
                        start,
                        end,
                        is_repeated,
                        is_in_name: is_member_name(place),
                    });
                }
            }
        }
        surroundings
    }

    /// What `line` shares of the start, what may be a previous secret, and what it shares of the end.
    fn split<'b>(&self, line: &'b str) -> Option<[&'b str; 3]> {
        let rest = line.strip_prefix(self.start).unwrap_or(line);
        let middle = rest.strip_suffix(self.end).unwrap_or(rest);
        let has_same_ends = middle.len() + self.start.len() + self.end.len() == line.len();
        let parts = [
            &line[..line.len() - rest.len()],
            middle,
            &rest[middle.len()..],
        ];
        (!self.is_repeated || (has_same_ends && !middle.contains(MASK))).then_some(parts)
    }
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

/// The leaves of one side by their places. A place is the names on the way there. A member of a
/// list adds its own name if it has one, and never its index, since it may shift.
struct Leaves(BTreeMap<String, Vec<Leaf>>);

impl Leaves {
    fn of(search: &Search<'_>, root: &str, value: Node<'_>) -> Self {
        let mut leaves = Self(BTreeMap::new());
        leaves.add(search, value, root, &[], 0);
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
                let name = MEMBER_NAMES.iter().find_map(|field| item.member(field));
                let place = match name.filter(|&name| name.is_string() && !search.finds(name)) {
                    Some(name) => &format!("{place}{name}{SEPARATOR}"),
                    None => place,
                };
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

    /// `place`, and in case a value has changed its shape, the places above and below it, as far as they have leaves.
    fn like<'a>(&'a self, place: &'a str) -> impl Iterator<Item = &'a str> {
        let above = place
            .match_indices(SEPARATOR)
            .map(|(end, _)| &place[..=end]);
        let above = [""]
            .into_iter()
            .chain(above)
            .filter(move |&above| above != place && self.0.contains_key(above));
        let from_here = self.0.range(place.to_owned()..).map(|(below, _)| &**below);
        above.chain(from_here.take_while(move |below| below.starts_with(place)))
    }
}
