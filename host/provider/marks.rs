//! Which parts of a value are sensitive or unknown. The wire carries neither mark.

use super::{Block, Path, Step, Value};
use crate::Json;
use crate::report::Result;
use crate::secret::{MASK, Secrets};

impl Block {
    /// The places in `object` that the schema calls sensitive or write-only, and that have a value.
    pub fn sensitive_paths(&self, object: &Value) -> Vec<Path> {
        let hidden = self
            .attributes
            .iter()
            .filter(|(name, it)| (it.sensitive || it.write_only) && !object.get(name).is_null());
        let mut paths: Vec<_> = hidden
            .map(|(name, _)| Path(vec![Step::Key(name.clone())]))
            .collect();
        for (name, nesting, block) in self.nested() {
            let (all, top) = (object.get(name), Step::Key(name.to_owned()));
            let each: Vec<(Option<Step>, &Value)> = match all.members() {
                _ if nesting.is_one() => vec![(None, all)],
                Some(members) => members
                    .iter()
                    .map(|(key, it)| (Some(Step::Key(key.clone())), it))
                    .collect(),
                None => all
                    .items()
                    .iter()
                    .enumerate()
                    .map(|(index, it)| (Some(Step::Index(index)), it))
                    .collect(),
            };
            for (step, inner) in each.into_iter().filter(|(_, it)| !it.is_null()) {
                let above = || [top.clone()].into_iter().chain(step.clone());
                paths.extend(
                    block
                        .sensitive_paths(inner)
                        .into_iter()
                        .map(|it| Path(above().chain(it.0).collect())),
                );
            }
        }
        paths
    }
}

impl Value {
    /// Makes what is at `paths` known to `secrets`.
    pub(crate) fn teach(&self, paths: &[Path], secrets: &Secrets) -> Result<()> {
        let mut values = paths
            .iter()
            .filter_map(|path| self.at(path))
            .filter(|it| !it.is_null() && *it.bare() != Self::Unknown);
        values.try_for_each(|it| secrets.add_marked(it.to_json().node()))
    }

    /// With the mask at `paths`, and in place of whatever holds one of `secrets`.
    pub(crate) fn masked(&self, paths: &[Path], secrets: &Secrets) -> Self {
        let mut masked = self.clone();
        masked.set_all(
            &[paths, &self.paths_holding(secrets)].concat(),
            &MASK.into(),
        );
        masked
    }

    /// Its strings and numbers that hold one of `secrets`, and its maps that have one in a key.
    pub(crate) fn paths_holding(&self, secrets: &Secrets) -> Vec<Path> {
        self.paths_where(&|_, part| match part.bare() {
            Self::String(_) | Self::Number(_) => secrets.are_in(part.to_json().node()),
            Self::Map(members) => members
                .keys()
                .any(|key| secrets.are_in_bytes(key.as_bytes())),
            _ => false,
        })
    }

    /// The outermost of its parts that match. It is not itself one of them.
    pub(crate) fn paths_where(&self, matches: &impl Fn(&Path, &Self) -> bool) -> Vec<Path> {
        let mut found = Vec::new();
        self.search(&mut Path::default(), matches, &mut found);
        found
    }

    fn search(
        &self,
        path: &mut Path,
        matches: &impl Fn(&Path, &Self) -> bool,
        found: &mut Vec<Path>,
    ) {
        let items = self
            .items()
            .iter()
            .enumerate()
            .map(|(index, it)| (Step::Index(index), it));
        let members = self
            .members()
            .into_iter()
            .flatten()
            .map(|(key, it)| (Step::Key(key.clone()), it));
        for (step, part) in items.chain(members) {
            path.0.push(step);
            if matches(path, part) {
                found.push(path.clone())
            } else {
                part.search(path, matches, found)
            }
            path.0.pop();
        }
    }

    /// As `before_sensitive` in a plan's JSON.
    pub(crate) fn marks(&self, paths: &[Path]) -> Json {
        let mut marks = self.flags(&|_| false);
        marks.set_all(paths, &Self::Bool(true));
        marks.to_json()
    }

    /// As `after_unknown` in a plan's JSON.
    pub(crate) fn unknowns(&self) -> Json {
        self.flags(&|it| *it == Self::Unknown).to_json()
    }

    fn flags(&self, is_set: &impl Fn(&Self) -> bool) -> Self {
        match self.bare() {
            Self::List(items) => Self::List(items.iter().map(|it| it.flags(is_set)).collect()),
            Self::Map(members) => members
                .iter()
                .map(|(key, it)| (key, it.flags(is_set)))
                .collect(),
            scalar => Self::Bool(is_set(scalar)),
        }
    }

    fn set_all(&mut self, paths: &[Path], to: &Self) {
        for path in paths {
            if let Some(part) = path
                .0
                .iter()
                .try_fold(&mut *self, Self::part_mut)
                .filter(|it| *it.bare() != Self::Unknown)
            {
                *part = to.clone();
            }
        }
    }
}
