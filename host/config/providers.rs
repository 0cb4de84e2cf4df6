//! `[providers.NAME]`, from which the host writes `provider` blocks.

use std::collections::BTreeMap;

use super::entry::{Entry, Problem};
use crate::Json;
use crate::value::hcl_text;

/// The arguments of each block, by its provider's name and its alias.
pub(crate) type ProviderBlocks = BTreeMap<(String, Option<String>), BTreeMap<String, Json>>;

/// Merges one file's tables into `blocks`, argument by argument.
pub(super) fn add(providers: &Entry<'_>, blocks: &mut ProviderBlocks) -> Result<(), Problem> {
    for provider in providers.members()? {
        if !hcl_text::is_identifier(provider.key) {
            return Err(provider
                .problem("must have the name that the module gives the provider, such as `aws`"));
        }

        for table in provider.items().unwrap_or_else(|_| vec![provider.clone()]) {
            let arguments = table.members()?;
            let alias = arguments.iter().find(|argument| argument.key == "alias");
            let alias = alias
                .map(|alias| alias.string().map(str::to_owned))
                .transpose()?;
            let block = blocks.entry((provider.key.to_owned(), alias)).or_default();
            for argument in arguments {
                if !hcl_text::is_identifier(argument.key) {
                    return Err(argument.problem("is not the name of an argument"));
                }
                block.insert(argument.key.to_owned(), argument.json()?);
            }
        }
    }
    Ok(())
}
