//! The order of stacks. In a drawing, an arrow leads from a stack to those that have inputs from it.

use std::collections::BTreeMap;

use tfbox::repository::Member;

pub fn text(members: &[Member]) -> String {
    let width = members
        .iter()
        .map(|member| member.stack.chars().count())
        .max()
        .unwrap_or_default();
    let row = |member: &Member| {
        let Member {
            stack,
            needs,
            level,
            ..
        } = member;
        match &needs[..] {
            [] => format!("{level:>3}  {stack}\n"),
            _ => format!("{level:>3}  {stack:width$}  after {}\n", needs.join(", ")),
        }
    };
    members.iter().map(row).collect()
}

pub fn mermaid(members: &[Member]) -> String {
    let escape = |character: char| {
        if character.is_alphanumeric() || "/-_. ".contains(character) {
            character.to_string()
        } else {
            format!("#{};", u32::from(character))
        }
    };
    draw(members, "flowchart LR\n", "-->", |name| {
        format!("[\"{}\"]", name.chars().map(escape).collect::<String>())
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
        .flat_map(|member| member.needs.iter().chain([&member.stack]));
    let mut ids: BTreeMap<_, _> = names.map(|name| (name, 0)).collect();
    for (index, id) in ids.values_mut().enumerate() {
        *id = index;
    }

    let nodes = ids
        .iter()
        .map(|(name, id)| format!("  s{id}{}\n", label(name)));
    let edges = members.iter().flat_map(|member| {
        member
            .needs
            .iter()
            .map(|need| format!("  s{} {arrow} s{}\n", ids[need], ids[&member.stack]))
    });
    [opening.to_owned()]
        .into_iter()
        .chain(nodes)
        .chain(edges)
        .collect()
}
