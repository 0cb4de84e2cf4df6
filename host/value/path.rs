//! A way into a value, such as `net.subnets[1]`.

use std::fmt;

use super::json::{Json, Node};

const MAX_STEPS: usize = 100;

/// Keys and indexes. It is written as in Terraform: `a.b`, `a[0]` and `a["any key"]`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ValuePath {
    text: String,
    steps: Vec<String>,
}

impl ValuePath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut steps = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() || steps.is_empty() {
            let (step, after) = next_step(rest, steps.is_empty())
                .filter(|_| steps.len() < MAX_STEPS)
                .ok_or(
                    r#"write a path such as `name`, `name.key`, `name[0]` or `name["any key"]`"#,
                )?;
            steps.push(step);
            rest = after;
        }
        Ok(Self {
            text: text.trim().to_owned(),
            steps,
        })
    }

    /// The key that the path begins with.
    pub fn first(&self) -> &str {
        &self.steps[0]
    }

    /// The part of `value` that the whole path leads to.
    pub fn find(&self, value: &Json) -> Option<Json> {
        follow(value.node(), &self.steps)
    }

    /// As [`find`](Self::find), for the value that the [first](Self::first) key has led to.
    pub fn find_after_first(&self, value: &Json) -> Option<Json> {
        follow(value.node(), &self.steps[1..])
    }
}

impl fmt::Display for ValuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Splits one key or index off the start of `text`.
fn next_step(text: &str, is_first: bool) -> Option<(String, &str)> {
    if let Some(quoted) = text.strip_prefix('[').filter(|rest| rest.starts_with('"')) {
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        let key = strings.next()?.ok()?;
        return Some((key, quoted[strings.byte_offset()..].strip_prefix(']')?));
    }
    if let Some(inside) = text.strip_prefix('[') {
        let (index, rest) = inside.split_once(']')?;
        return Some((index.parse::<usize>().ok()?.to_string(), rest));
    }
    let name = if is_first {
        text
    } else {
        text.strip_prefix('.')?
    };
    let (key, rest) = name.split_at(name.find(['.', '[', ']', '*']).unwrap_or(name.len()));
    (!key.is_empty()).then(|| (key.to_owned(), rest))
}

fn follow(value: Node<'_>, steps: &[String]) -> Option<Json> {
    let found = steps.iter().try_fold(value, |value, step| {
        if value.is_list() {
            value.items().get(step.parse::<usize>().ok()?).copied()
        } else {
            value.is_object().then(|| value.member(step))?
        }
    });
    found.map(Node::to_json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_leads_through_keys_and_indexes() {
        let value = Json::parse(r#"{"net":{"subnets":["a","b"],"a.b]":{"c-d":1.50}}}"#).unwrap();
        for (path, expected) in [
            ("net.subnets[1]", Some(r#""b""#)),
            ("net.subnets.0", Some(r#""a""#)),
            (r#"["net"]["a.b]"].c-d"#, Some("1.50")),
            ("net.subnets[2]", None),
            ("net.subnets[0].x", None),
            ("net.other", None),
        ] {
            let found = ValuePath::parse(path).unwrap().find(&value);
            assert_eq!(found.as_ref().map(Json::as_str), expected, "{path}");
        }
        for wrong in [
            "", "a.", ".a", "a..b", "a[", "a[-1]", "a[*]", "a.*", "a[0]b", r#"a["b"#,
        ] {
            assert!(ValuePath::parse(wrong).is_err(), "{wrong}");
        }
    }
}
