//! Which variables OpenTofu's `encryption` block depends on, directly or through locals.

use std::collections::{BTreeMap, BTreeSet};

/// The code of the `encryption` block and of each local. It is searched only when that is needed.
#[derive(Debug, Default)]
pub(super) struct EncryptionInputs {
    blocks: String,
    locals: BTreeMap<String, String>,
}

impl EncryptionInputs {
    pub fn add_block(&mut self, code: &str) {
        self.blocks.extend([code, "\n"]);
    }

    pub fn add_local(&mut self, name: &str, code: &str) {
        self.locals.insert(name.to_owned(), code.to_owned());
    }

    /// The names of the variables that the block needs, together with `more_code` for it. A name in a
    /// comment counts too, which does no harm.
    pub fn variables<'a>(&'a self, more_code: &'a str) -> BTreeSet<&'a str> {
        let mut pending = vec![&*self.blocks, more_code];
        let (mut variables, mut locals) = (BTreeSet::new(), BTreeSet::new());
        while let Some(code) = pending.pop() {
            variables.extend(names_after("var.", code));
            let unseen = names_after("local.", code).filter(|name| locals.insert(*name));
            pending.extend(unseen.filter_map(|name| Some(&**self.locals.get(name)?)));
        }
        variables
    }
}

fn names_after<'a>(prefix: &'a str, code: &'a str) -> impl Iterator<Item = &'a str> {
    let ends_name = |character: char| !character.is_alphanumeric() && !"_-".contains(character);
    code.split(prefix)
        .skip(1)
        .filter_map(move |rest| rest.split(ends_name).next())
}
