//! Terraform's types, as `terraform output -json` writes them.

use super::json::Node;
use crate::Json;

/// The type that Terraform gives to a literal.
pub(crate) fn type_of(value: Node<'_>) -> Json {
    let composite = |kind, parts| Json::list(&[Json::string(kind), parts]);
    if value.is_object() {
        let members = value
            .members()
            .into_iter()
            .map(|(name, value)| (name, type_of(value)));
        return composite("object", Json::object(members));
    }
    if value.is_list() {
        return composite(
            "tuple",
            Json::list(&value.items().into_iter().map(type_of).collect::<Vec<_>>()),
        );
    }
    Json::string(match value.as_str() {
        "null" => "dynamic",
        "true" | "false" => "bool",
        _ if value.is_string() => "string",
        _ => "number",
    })
}
