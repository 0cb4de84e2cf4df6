//! The values of HCL expressions that need no evaluation.

use crate::Json;
use crate::literal::hcl::{self, Tokens};

pub(super) fn literal(expression: Tokens<'_>) -> Option<Json> {
    Json::parse(&hcl::to_json(expression).ok()?).ok()
}

pub(crate) fn parse_literal(text: &str) -> Option<Json> {
    literal(Tokens(&hcl::lex(text).ok()?))
}
