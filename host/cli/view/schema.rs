//! A provider's schemas.

use console::style;
use tfbox::provider::{About, Block, Content, Nesting, Schemas, Type};

use super::visible;

/// Describes each type in full, or else the provider's own configuration and only the names of its
/// types.
pub fn describe(schemas: &Schemas, in_full: bool) -> String {
    let mut sections = Vec::new();
    let own = block(&schemas.provider.block, "  ");
    if !in_full && !own.is_empty() {
        sections.push(format!("{}\n{own}", style("Configuration").bold()));
    }

    for (singular, plural, types) in [
        ("Resource", "Resources", &schemas.resources),
        ("Data source", "Data sources", &schemas.data_sources),
    ] {
        if in_full {
            sections.extend(types.iter().map(|(name, schema)| {
                let heading = style(format!("{singular} {}", visible(name))).bold();
                format!(
                    "{heading}\n{}{}",
                    about(&schema.block.about, ""),
                    block(&schema.block, "  ")
                )
            }));
        } else if !types.is_empty() {
            let names: String = types
                .keys()
                .map(|name| format!("  {}\n", visible(name)))
                .collect();
            sections.push(format!("{}\n{names}", style(plural).bold()));
        }
    }
    sections.join("\n")
}

fn block(body: &Block, indent: &str) -> String {
    let mut text = String::new();
    let deeper = format!("{indent}    ");
    let mut line = |name: &str,
                    kind: String,
                    flags: &[(bool, &str)],
                    details: &About,
                    inner: Option<&Block>| {
        let flags = flags
            .iter()
            .copied()
            .chain([(details.deprecated, "deprecated")])
            .filter_map(|(is_set, flag)| is_set.then_some(flag));
        let notes = [&*kind]
            .into_iter()
            .chain(flags)
            .collect::<Vec<_>>()
            .join(", ");
        text += &format!(
            "{indent}{} ({notes})\n{}",
            style(visible(name)).cyan(),
            about(details, &deeper)
        );
        if let Some(inner) = inner {
            text += &block(inner, &deeper);
        }
    };

    for (name, attribute) in &body.attributes {
        let flags = [
            (attribute.required, "required"),
            (attribute.optional, "optional"),
            (attribute.computed, "computed"),
            (attribute.sensitive, "sensitive"),
            (attribute.write_only, "write-only"),
        ];
        match &attribute.content {
            Content::Plain(r#type) => line(name, type_text(r#type), &flags, &attribute.about, None),
            Content::Nested(nesting, inner) => line(
                name,
                nesting_text(*nesting, "object"),
                &flags,
                &attribute.about,
                Some(inner),
            ),
        }
    }

    for (name, nested) in &body.blocks {
        line(
            name,
            nesting_text(nested.nesting, "block"),
            &[(nested.min_items > 0, "required")],
            &nested.block.about,
            Some(&nested.block),
        );
    }
    text
}

fn about(about: &About, indent: &str) -> String {
    about
        .description
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| format!("{indent}{}\n", style(visible(line)).dim()))
        .collect()
}

fn nesting_text(nesting: Nesting, noun: &str) -> String {
    match nesting {
        Nesting::Single | Nesting::Group => noun.to_owned(),
        Nesting::List => format!("list of {noun}s"),
        Nesting::Set => format!("set of {noun}s"),
        Nesting::Map => format!("map of {noun}s"),
    }
}

/// Writes a type as a module would.
fn type_text(r#type: &Type) -> String {
    match r#type {
        Type::String => "string".to_owned(),
        Type::Number => "number".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::Dynamic => "any".to_owned(),
        Type::List(element) => format!("list({})", type_text(element)),
        Type::Set(element) => format!("set({})", type_text(element)),
        Type::Map(element) => format!("map({})", type_text(element)),
        Type::Tuple(elements) => {
            format!(
                "tuple([{}])",
                elements
                    .iter()
                    .map(type_text)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Type::Object(attributes) => {
            let members = attributes
                .iter()
                .map(|(name, member)| format!("{} = {}", visible(name), type_text(member)));
            format!("object({{{}}})", members.collect::<Vec<_>>().join(", "))
        }
    }
}
