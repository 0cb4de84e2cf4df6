//! `terraform.io/builtin/terraform`, which has no process and no configuration.

pub(super) mod data;
pub(super) mod remote_state;
mod through_cli;

use std::sync::LazyLock;

use super::{About, Attribute, Block, Content, Schema, Schemas, Type};

pub(super) static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
    let schema = |name: &str, attributes: &[(String, Attribute)]| {
        let block = Block {
            attributes: attributes.iter().cloned().collect(),
            ..Block::default()
        };
        [(name.to_owned(), Schema { version: 0, block })].into()
    };

    let data = [
        attribute("input", Type::Dynamic, "optional"),
        attribute("triggers_replace", Type::Dynamic, "optional"),
        attribute("output", Type::Dynamic, "computed"),
        attribute("id", Type::String, "computed"),
    ];
    let remote_state = [
        attribute("backend", Type::String, "required"),
        attribute("config", Type::Dynamic, "optional"),
        attribute("workspace", Type::String, "optional"),
        attribute("defaults", Type::Dynamic, "optional"),
        attribute("outputs", Type::Dynamic, "computed"),
    ];

    Schemas {
        provider: Schema::default(),
        resources: schema("terraform_data", &data),
        data_sources: schema("terraform_remote_state", &remote_state),
    }
});

/// A named attribute. `kind` is `required`, `optional` or `computed`.
pub(super) fn attribute(name: &str, r#type: Type, kind: &str) -> (String, Attribute) {
    let attribute = Attribute {
        content: Content::Plain(r#type),
        about: About::default(),
        required: kind == "required",
        optional: kind == "optional",
        computed: kind == "computed",
        sensitive: false,
        write_only: false,
    };
    (name.to_owned(), attribute)
}
