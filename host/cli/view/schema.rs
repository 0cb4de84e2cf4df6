//! A provider's schemas.

use console::style;
use tfbox::provider::{About, Block, Content, Nesting, Schemas, Type};

use super::visible;

/// Without `in_full`, the provider's own configuration and only the names of its types.
pub fn describe(schemas: &Schemas, in_full: bool) -> String {
    let mut sections = Vec::new();
    let own = block(&schemas.provider.block, "  ");
    if !in_full && !own.is_empty() {
        sections.push(format!("{}\n{own}", style("Configuration").bold()));
    }
    for (one, many, all) in [
        ("Resource", "Resources", &schemas.resources),
        ("Data source", "Data sources", &schemas.data_sources),
    ] {
        if in_full {
            sections.extend(all.iter().map(|(name, it)| {
                let heading = style(format!("{one} {}", visible(name))).bold();
                format!(
                    "{heading}\n{}{}",
                    about(&it.block.about, ""),
                    block(&it.block, "  ")
                )
            }));
        } else if !all.is_empty() {
            let names: String = all
                .keys()
                .map(|name| format!("  {}\n", visible(name)))
                .collect();
            sections.push(format!("{}\n{names}", style(many).bold()));
        }
    }
    sections.join("\n")
}

fn block(body: &Block, indent: &str) -> String {
    let (mut text, deeper) = (String::new(), format!("{indent}    "));
    let mut line =
        |name: &str, kind: String, flags: &[(bool, &str)], said: &About, inner: Option<&Block>| {
            let flags = flags
                .iter()
                .copied()
                .chain([(said.deprecated, "deprecated")])
                .filter_map(|(is_set, it)| is_set.then_some(it));
            let notes = [&*kind]
                .into_iter()
                .chain(flags)
                .collect::<Vec<_>>()
                .join(", ");
            text += &format!(
                "{indent}{} ({notes})\n{}",
                style(visible(name)).cyan(),
                about(said, &deeper)
            );
            text.extend(inner.map(|it| block(it, &deeper)));
        };
    for (name, it) in &body.attributes {
        let flags = [
            (it.required, "required"),
            (it.optional, "optional"),
            (it.computed, "computed"),
            (it.sensitive, "sensitive"),
            (it.write_only, "write-only"),
        ];
        match &it.content {
            Content::Plain(r#type) => line(name, type_text(r#type), &flags, &it.about, None),
            Content::Nested(nesting, inner) => line(
                name,
                held(*nesting, "object"),
                &flags,
                &it.about,
                Some(inner),
            ),
        }
    }
    for (name, it) in &body.blocks {
        line(
            name,
            held(it.nesting, "block"),
            &[(it.min_items > 0, "required")],
            &it.block.about,
            Some(&it.block),
        );
    }
    text
}

fn about(about: &About, indent: &str) -> String {
    about
        .description
        .lines()
        .filter(|it| !it.trim().is_empty())
        .map(|line| format!("{indent}{}\n", style(visible(line)).dim()))
        .collect()
}

fn held(nesting: Nesting, noun: &str) -> String {
    match nesting {
        Nesting::Single | Nesting::Group => noun.to_owned(),
        Nesting::List => format!("list of {noun}s"),
        Nesting::Set => format!("set of {noun}s"),
        Nesting::Map => format!("map of {noun}s"),
    }
}

/// As a module would write it.
fn type_text(r#type: &Type) -> String {
    match r#type {
        Type::String => "string".to_owned(),
        Type::Number => "number".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::Dynamic => "any".to_owned(),
        Type::List(it) => format!("list({})", type_text(it)),
        Type::Set(it) => format!("set({})", type_text(it)),
        Type::Map(it) => format!("map({})", type_text(it)),
        Type::Tuple(all) => {
            format!(
                "tuple([{}])",
                all.iter().map(type_text).collect::<Vec<_>>().join(", ")
            )
        }
        Type::Object(all) => {
            let members = all
                .iter()
                .map(|(name, it)| format!("{} = {}", visible(name), type_text(it)));
            format!("object({{{}}})", members.collect::<Vec<_>>().join(", "))
        }
    }
}
