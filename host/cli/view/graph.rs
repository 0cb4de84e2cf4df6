//! The order of stacks. In a drawing, an arrow leads from a stack to those that have inputs from it.

use std::collections::BTreeMap;

use tfbox::repository::Member;

pub fn text(members: &[Member]) -> String {
    let width = members
        .iter()
        .map(|it| it.stack.chars().count())
        .max()
        .unwrap_or_default();
    let row = |Member {
                   stack,
                   needs,
                   level,
                   ..
               }: &Member| match &needs[..] {
        [] => format!("{level:>3}  {stack}\n"),
        _ => format!("{level:>3}  {stack:width$}  after {}\n", needs.join(", ")),
    };
    members.iter().map(row).collect()
}

pub fn mermaid(members: &[Member]) -> String {
    let escape = |it: char| {
        if it.is_alphanumeric() || "/-_. ".contains(it) {
            it.to_string()
        } else {
            format!("#{};", u32::from(it))
        }
    };
    draw(members, "flowchart LR\n", "-->", |name| {
        format!("[\"{}\"]", String::from_iter(name.chars().map(escape)))
    })
}

pub fn dot(members: &[Member]) -> String {
    let label = |name: &str| {
        format!(
            " [label=\"{}\"]",
            name.replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        )
    };
    draw(members, "digraph stacks {\n  rankdir=LR\n", "->", label) + "}\n"
}

fn draw(members: &[Member], opening: &str, arrow: &str, label: impl Fn(&str) -> String) -> String {
    let names = members
        .iter()
        .flat_map(|it| it.needs.iter().chain([&it.stack]));
    let mut ids: BTreeMap<_, _> = names.map(|it| (it, 0)).collect();
    ids.values_mut()
        .enumerate()
        .for_each(|(index, id)| *id = index);
    let nodes = ids
        .iter()
        .map(|(name, id)| format!("  s{id}{}\n", label(name)));
    let edges = members.iter().flat_map(|it| {
        it.needs
            .iter()
            .map(|need| format!("  s{} {arrow} s{}\n", ids[need], ids[&it.stack]))
    });
    [opening.to_owned()]
        .into_iter()
        .chain(nodes)
        .chain(edges)
        .collect()
}
