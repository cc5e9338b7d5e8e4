//! The keys of a problem file, as a JSON schema.

use serde_json::{Map, Value as Json, json};

use super::keys::{Kind, TOP};

/// A JSON schema with which an editor can complete a problem file, and check its keys and types.
pub fn schema() -> String {
    let mut schema = describe(Kind::Table(TOP));
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("A problem file of fem-solve");
    format!("{schema:#}\n")
}

fn describe(kind: Kind) -> Json {
    let list = |items| json!({ "type": "array", "items": items });
    match kind {
        Kind::Text => json!({ "type": "string" }),
        Kind::Switch => json!({ "type": "boolean" }),
        Kind::Value => json!({ "type": ["number", "string"] }),
        Kind::Tensor => {
            let value = describe(Kind::Value);
            json!({ "anyOf": [value, list(value.clone()), describe(Kind::Points)] })
        }
        Kind::Points => list(list(describe(Kind::Value))),
        Kind::Table(keys) => {
            let properties = Map::from_iter(keys.iter().map(|key| {
                let mut property = describe(key.kind);
                property["description"] = json!(key.meaning);
                (key.name.to_owned(), property)
            }));
            let required = keys.iter().filter(|key| key.is_required).map(|key| key.name);
            json!({
                "type": "object",
                "properties": properties,
                "required": Vec::from_iter(required),
                "additionalProperties": false,
            })
        }
        Kind::Tables(keys) => {
            let table = describe(Kind::Table(keys));
            json!({ "anyOf": [list(table.clone()), table] })
        }
        Kind::Named(&kind) => json!({ "type": "object", "additionalProperties": describe(kind) }),
    }
}
