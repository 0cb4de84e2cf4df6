//! Which parts of a value are sensitive or unknown. The wire carries neither mark.

use super::{Block, Path, Step, Value};
use crate::Json;
use crate::report::Result;
use crate::secret::{MASK, Secrets};

impl Block {
    /// The places in `object` that the schema calls sensitive or write-only, and that have a value.
    pub fn sensitive_paths(&self, object: &Value) -> Vec<Path> {
        let mut paths = Vec::new();
        for (name, attribute) in &self.attributes {
            if (attribute.sensitive || attribute.write_only) && !object.get(name).is_null() {
                paths.push(Path(vec![Step::Key(name.clone())]));
            }
        }

        for (name, nesting, block) in self.nested() {
            let value = object.get(name);
            let top = Step::Key(name.to_owned());
            let inner_objects: Vec<(Vec<Step>, &Value)> = if nesting.is_one() {
                vec![(vec![top], value)]
            } else {
                value
                    .parts_with_steps()
                    .map(|(step, inner)| (vec![top.clone(), step], inner))
                    .collect()
            };

            for (above, inner) in inner_objects {
                if inner.is_null() {
                    continue;
                }
                for below in block.sensitive_paths(inner) {
                    paths.push(Path(above.iter().cloned().chain(below.0).collect()));
                }
            }
        }
        paths
    }
}

impl Value {
    /// Makes what is at `paths` known to `secrets`.
    pub(crate) fn add_secrets_to(&self, paths: &[Path], secrets: &Secrets) -> Result<()> {
        for value in paths.iter().filter_map(|path| self.at(path)) {
            if !value.is_null() && *value.bare() != Self::Unknown {
                secrets.add_marked(value.to_json().node())?;
            }
        }
        Ok(())
    }

    /// A copy with the mask at `paths`, and in place of whatever holds one of `secrets`.
    pub(crate) fn masked(&self, paths: &[Path], secrets: &Secrets) -> Self {
        let mut masked = self.clone();
        masked.set_all(
            &[paths, &self.paths_holding(secrets)].concat(),
            &MASK.into(),
        );
        masked
    }

    /// The paths of the strings and numbers that hold one of `secrets`, and of the maps that have
    /// one in a key.
    pub(crate) fn paths_holding(&self, secrets: &Secrets) -> Vec<Path> {
        self.paths_where(&|_, part| match part.bare() {
            Self::String(_) | Self::Number(_) => secrets.are_in(part.to_json().node()),
            Self::Map(members) => members
                .keys()
                .any(|key| secrets.are_in_bytes(key.as_bytes())),
            _ => false,
        })
    }

    /// The paths of the outermost parts that match. The value itself is not tested.
    pub(crate) fn paths_where(&self, matches: &impl Fn(&Path, &Self) -> bool) -> Vec<Path> {
        let mut found = Vec::new();
        self.search(&mut Path::default(), matches, &mut found);
        found
    }

    /// The items or the members, each with the step that leads to it.
    fn parts_with_steps(&self) -> impl Iterator<Item = (Step, &Self)> {
        let items = self
            .items()
            .iter()
            .enumerate()
            .map(|(index, item)| (Step::Index(index), item));
        let members = self
            .members()
            .into_iter()
            .flatten()
            .map(|(key, member)| (Step::Key(key.clone()), member));
        items.chain(members)
    }

    fn search(
        &self,
        path: &mut Path,
        matches: &impl Fn(&Path, &Self) -> bool,
        found: &mut Vec<Path>,
    ) {
        for (step, part) in self.parts_with_steps() {
            path.0.push(step);
            if matches(path, part) {
                found.push(path.clone())
            } else {
                part.search(path, matches, found)
            }
            path.0.pop();
        }
    }

    /// The value's shape with `true` at `paths`, as `before_sensitive` has it in a plan's JSON.
    pub(crate) fn marks(&self, paths: &[Path]) -> Json {
        let mut marks = self.flags(&|_| false);
        marks.set_all(paths, &Self::Bool(true));
        marks.to_json()
    }

    /// The value's shape with `true` for each unknown, as `after_unknown` has it in a plan's JSON.
    pub(crate) fn unknowns(&self) -> Json {
        self.flags(&|scalar| *scalar == Self::Unknown).to_json()
    }

    fn flags(&self, is_set: &impl Fn(&Self) -> bool) -> Self {
        match self.bare() {
            Self::List(items) => Self::List(items.iter().map(|item| item.flags(is_set)).collect()),
            Self::Map(members) => members
                .iter()
                .map(|(key, member)| (key, member.flags(is_set)))
                .collect(),
            scalar => Self::Bool(is_set(scalar)),
        }
    }

    /// Replaces the part at each of `paths`, unless it is missing or unknown.
    fn set_all(&mut self, paths: &[Path], to: &Self) {
        for path in paths {
            if let Some(part) = path
                .0
                .iter()
                .try_fold(&mut *self, Self::part_mut)
                .filter(|part| *part.bare() != Self::Unknown)
            {
                *part = to.clone();
            }
        }
    }
}
