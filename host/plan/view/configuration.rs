//! The sections `configuration` and `variables`.
//!
//! The CLI marks nothing in these, and they have values that reach no resource, such as a provider's
//! password. So a constant is also hidden for where it is written: in a sensitive variable or output,
//! in an attribute that the plan marks, or under a name like a credential's.

use std::collections::{HashMap, HashSet};

use super::members::{Members, is_sensitive, map_items, map_members, rebuild};
use super::secrecy::Secrecy;
use crate::Json;
use crate::literal::address;
use crate::plan::mask::Mask;
use crate::plan::raw::RawPlan;
use crate::plan::sides::{MARKS, Sides, has_flag};
use crate::secret::{MASK, is_credential_name};
use crate::value::json::Node;

/// Says of an argument's name whether its constant is hidden.
type IsSecret<'a> = &'a dyn Fn(&str) -> bool;

struct Configuration<'a> {
    plan: &'a RawPlan,
    mask: &'a Mask,
    /// The names that the plan marks, at any depth, in each resource that has a new value.
    marked_names: HashMap<String, HashSet<String>>,
}

pub(super) fn variables(plan: &RawPlan, secrecy: &Secrecy, section: Node<'_>) -> Json {
    let root = plan
        .configuration
        .as_ref()
        .map(|configuration| &configuration.root_module);
    map_members(section, |name, variable| {
        let declaration = root.and_then(|root| root.variables.get(name));
        let is_declared_sensitive = declaration.is_some_and(|declaration| declaration.is_secret());
        rebuild(variable, |members, key, value| {
            if key == "value" {
                let is_hidden = is_declared_sensitive || holds_credential(name, value);
                members.add_value(&secrecy.mask, (key, value), is_hidden);
            }
        })
    })
}

pub(super) fn masked(plan: &RawPlan, secrecy: &Secrecy, section: Node<'_>) -> Json {
    let mut marked_names = HashMap::<_, HashSet<_>>::new();
    for resource in &plan.resource_changes {
        let change = &resource.change;
        if change.after.is_some() && change.after_sensitive.is_some() {
            let names = marked_names
                .entry(address::without_keys(&resource.address))
                .or_default();
            for marks in MARKS
                .iter()
                .filter_map(|&index| Sides::from_change(change).0[index])
            {
                add_marked_names(marks, names);
            }
        }
    }

    let configuration = Configuration {
        plan,
        mask: &secrecy.mask,
        marked_names,
    };
    rebuild(section, |members, key, value| match key {
        "provider_config" => members.add(
            key,
            map_members(value, |_, provider| configuration.provider(provider)),
        ),
        "root_module" => members.add(key, configuration.module(value, "")),
        _ => members.withhold(key, value),
    })
}

impl Configuration<'_> {
    fn provider(&self, provider: Node<'_>) -> Json {
        rebuild(provider, |members, key, value| match key {
            "name" | "full_name" | "alias" | "version_constraint" | "module_address" => {
                members.add(key, value.to_json())
            }
            "expressions" => members.add(key, self.arguments(value, &|_| false, true)),
            _ => members.withhold(key, value),
        })
    }

    /// `prefix` is the start of its resources' addresses.
    fn module(&self, module: Node<'_>, prefix: &str) -> Json {
        let is_root = prefix.is_empty();
        rebuild(module, |members, key, value| {
            let masked = match key {
                "resources" => map_items(value, |resource| self.resource(resource, prefix)),
                "module_calls" => map_members(value, |name, call| {
                    self.call(call, &format!("{prefix}module.{name}."))
                }),
                "variables" => map_members(value, |name, variable| {
                    let is_unmarked = is_root && self.plan.added_marks.variables.contains(name);
                    self.variable(name, variable, is_unmarked)
                }),
                "outputs" => map_members(value, |name, output| {
                    self.output(
                        output,
                        is_root && self.plan.added_marks.outputs.contains(name),
                    )
                }),
                _ => return members.withhold(key, value),
            };
            members.add(key, masked);
        })
    }

    fn resource(&self, resource: Node<'_>, prefix: &str) -> Json {
        let address = resource
            .member("address")
            .map(Node::to_text)
            .unwrap_or_default();
        let marked = self.marked_names.get(&format!("{prefix}{address}"));
        // A write-only argument has no value in the plan, and so no mark.
        let is_secret =
            |name: &str| name.ends_with("_wo") || marked.is_some_and(|names| names.contains(name));

        rebuild(resource, |members, key, value| match key {
            "address" | "mode" | "type" | "name" | "provider_config_key" | "schema_version" => {
                members.add(key, value.to_json());
            }
            "expressions" => members.add(key, self.arguments(value, &is_secret, marked.is_none())),
            "provisioners" => members.add(
                key,
                map_items(value, |provisioner| self.provisioner(provisioner)),
            ),
            _ => self.add_meta_argument(members, key, value),
        })
    }

    fn provisioner(&self, provisioner: Node<'_>) -> Json {
        rebuild(provisioner, |members, key, value| match key {
            "type" => members.add(key, value.to_json()),
            "expressions" => members.add(key, self.arguments(value, &|_| false, true)),
            _ => members.withhold(key, value),
        })
    }

    fn call(&self, call: Node<'_>, prefix: &str) -> Json {
        let variables = call
            .member("module")
            .and_then(|module| module.member("variables"));
        let declared = variables.map(Node::members).unwrap_or_default().into_iter();
        let sensitive: HashSet<_> = declared
            .filter(|&(_, declared)| is_sensitive(declared))
            .map(|(name, _)| name)
            .collect();

        rebuild(call, |members, key, value| match key {
            "source" => members.add_value(self.mask, (key, value), has_login(&value.to_text())),
            "version_constraint" => members.add(key, value.to_json()),
            "expressions" => members.add(
                key,
                self.arguments(value, &|name| sensitive.contains(name), true),
            ),
            "module" => members.add(key, self.module(value, prefix)),
            _ => self.add_meta_argument(members, key, value),
        })
    }

    /// With `is_unmarked`, the mark is tfbox's. It is left out, since a policy judges what the author wrote.
    fn variable(&self, name: &str, variable: Node<'_>, is_unmarked: bool) -> Json {
        rebuild(variable, |members, key, value| match key {
            "sensitive" if is_unmarked => {}
            "sensitive" | "ephemeral" | "required" | "type" => members.add(key, value.to_json()),
            "description" | "deprecated" => members.add(key, self.text(value)),
            "default" => {
                let is_ephemeral = variable.member("ephemeral").is_some_and(Node::is_true);
                let is_hidden =
                    is_sensitive(variable) || is_ephemeral || holds_credential(name, value);
                members.add_value(self.mask, (key, value), is_hidden);
            }
            _ => members.withhold(key, value),
        })
    }

    fn output(&self, output: Node<'_>, is_unmarked: bool) -> Json {
        rebuild(output, |members, key, value| match key {
            "sensitive" if is_unmarked => {}
            "sensitive" | "ephemeral" => members.add(key, value.to_json()),
            "description" | "deprecated" => members.add(key, self.text(value)),
            "expression" => members.add(key, self.expression(value, |_| is_sensitive(output))),
            _ => self.add_meta_argument(members, key, value),
        })
    }

    fn add_meta_argument(&self, members: &mut Members, key: &str, value: Node<'_>) {
        match key {
            "count_expression" | "for_each_expression" => {
                members.add(key, self.expression(value, |_| false))
            }
            "depends_on" => members.add(key, self.references(value)),
            _ => members.withhold(key, value),
        }
    }

    /// The arguments and nested blocks of one block. With `goes_by_names`, nothing has marked its
    /// credentials, so they are told by their names.
    fn arguments(&self, block: Node<'_>, is_secret: IsSecret<'_>, goes_by_names: bool) -> Json {
        map_members(block, |name, argument| {
            let is_secret_within = |inner: &str| is_secret(name) || is_secret(inner);
            let nested = |block| self.arguments(block, &is_secret_within, goes_by_names);
            if argument.is_list() {
                map_items(argument, nested)
            } else if is_expression(argument) {
                self.expression(argument, |constant| {
                    is_secret(name)
                        || constant
                            .texts()
                            .any(|(key, is_key)| is_key && is_secret(&key))
                        || (goes_by_names && holds_credential(name, constant))
                })
            } else {
                nested(argument)
            }
        })
    }

    fn expression(&self, expression: Node<'_>, is_hidden: impl Fn(Node<'_>) -> bool) -> Json {
        rebuild(expression, |members, key, value| match key {
            "constant_value" => members.add_value(self.mask, (key, value), is_hidden(value)),
            "references" => members.add(key, self.references(value)),
            _ => members.withhold(key, value),
        })
    }

    fn references(&self, list: Node<'_>) -> Json {
        map_items(list, |reference| {
            Json::string(&self.mask.address(&reference.to_text()))
        })
    }

    fn text(&self, text: Node<'_>) -> Json {
        if self.mask.hides(text) {
            Json::string(MASK)
        } else {
            text.to_json()
        }
    }
}

/// Whether an argument is an expression, and not a nested block.
fn is_expression(argument: Node<'_>) -> bool {
    argument.member("constant_value").is_some()
        || argument.member("references").is_some_and(|references| {
            references.items().iter().all(|item| item.is_string()) && references.is_list()
        })
}

/// Adds the name of each attribute that is marked, or is a list with a marked member.
fn add_marked_names(marks: Node<'_>, names: &mut HashSet<String>) {
    if !has_flag(marks) {
        return;
    }
    for (name, within) in marks.members() {
        if within.is_true() || within.items().into_iter().any(Node::is_true) {
            names.insert(name.into_owned());
        }
        add_marked_names(within, names);
    }
    for item in marks.items() {
        add_marked_names(item, names);
    }
}

/// Whether `value` has a string, and it or a key within it is named like a credential.
fn holds_credential(name: &str, value: Node<'_>) -> bool {
    // Such a name refers to a key, as `kms_key_id` does.
    let is_credential = |name: &str| {
        is_credential_name(name)
            && !["_id", "_ids", "_arn", "_arns"]
                .iter()
                .any(|ending| name.ends_with(ending))
    };
    let has_credential_key = || {
        value
            .texts()
            .any(|(key, is_key)| is_key && is_credential(&key))
    };
    value.scalars().any(Node::is_string) && (is_credential(name) || has_credential_key())
}

/// Whether a module's source has a password, a token or a key in it. `git@` is only a user's name.
fn has_login(source: &str) -> bool {
    let (address, query) = source.split_once('?').unwrap_or((source, ""));
    let authority = address
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    let user = authority.and_then(|authority| Some(authority.rsplit_once('@')?.0));
    let mut parameters = query
        .split('&')
        .filter_map(|parameter| parameter.split('=').next());
    user.is_some_and(|user| user != "git")
        || parameters
            .any(|name| !["", "ref", "depth", "archive", "version", "checksum"].contains(&name))
}
