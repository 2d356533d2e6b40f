//! A JSON Schema from the tables of keys.

use hardloop_core::keys::KeyTable;
use serde_json::{Map, Value, json};

/// The types that stand for others. Editors see `inf` as null.
const ALIASES: [(&str, &str); 9] = [
    ("number", "json-number | text | json-null"),
    ("flag", "json-boolean | json-integer | text"),
    ("time", "text"),
    ("formula", "text | json-number | json-boolean"),
    ("parameter", "json-number | json-boolean | text | PARAMETER"),
    ("texts", "text | [text]"),
    ("vector", "[number]"),
    ("rotation", "number | [number]"),
    ("point", "text | [number]"),
];

/// The schema of a type in the notation of [`hardloop_core::keys`], or else what is wrong with it.
///
/// It has no references, which not every editor understands.
pub(super) fn schema(notation: &str, tables: &[&KeyTable]) -> Result<Value, String> {
    let notation = notation.trim();
    let mut depth = 0;
    let options = notation.split(|c| {
        depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
        c == '|' && depth == 0
    });
    let options: Vec<&str> = options.collect();
    let between = |open, close| notation.strip_prefix(open)?.strip_suffix(close);
    Ok(if options.len() > 1 {
        let options = options.iter().map(|option| schema(option, tables));
        any_of(options.collect::<Result<_, _>>()?)
    } else if let Some(item) = between('[', ']') {
        json!({ "type": "array", "items": schema(item, tables)? })
    } else if let Some(value) = between('{', '}') {
        json!({ "type": "object", "additionalProperties": schema(value, tables)? })
    } else if let Some(words) = between('\'', '\'') {
        let words: Vec<&str> = words.split(' ').collect();
        json!({ "anyOf": [{ "enum": words }, { "type": "string", "pattern": "\\{" }] })
    } else if let Some(name) = notation.strip_prefix("json-") {
        json!({ "type": name })
    } else if let Some((_, meaning)) = ALIASES.iter().find(|(name, _)| *name == notation) {
        schema(meaning, tables)?
    } else if let Some(table) = tables.iter().find(|table| table.name == notation) {
        closed_table(table, tables)?
    } else {
        match notation {
            "text" => json!({ "type": "string" }),
            "table" => json!({ "type": "object" }),
            "any" => json!({}),
            "version" => json!({ "enum": [1] }),
            _ => return Err(format!("there is no type `{notation}`")),
        }
    })
}

/// One schema of several types where that says the same, as editors report its errors best.
fn any_of(options: Vec<Value>) -> Value {
    let mut merged = json!({});
    let mut types = Vec::new();
    for option in &options {
        let own = match &option["type"] {
            Value::Array(own) => own.clone(),
            other => vec![other.clone()],
        };
        if own.iter().any(|it| it.is_null() || types.contains(it)) {
            return json!({ "anyOf": options });
        }
        types.extend(own);
        for (keyword, value) in option.as_object().into_iter().flatten() {
            merged[keyword] = value.clone();
        }
    }
    merged["type"] = json!(types);
    merged
}

fn closed_table(table: &KeyTable, tables: &[&KeyTable]) -> Result<Value, String> {
    let mut properties = Map::new();
    for key in table.all() {
        let malformed = || format!("`{}.{}` has no type", table.name, key.name);
        let (notation, description) = key.definition.split_once(": ").ok_or_else(malformed)?;
        let mut property = schema(notation, tables)?;
        property["description"] = json!(description);
        // Editors show the description of the option that they complete.
        let options = property.get_mut("anyOf").and_then(Value::as_array_mut);
        for option in options.into_iter().flatten() {
            option["description"] = json!(description);
        }
        properties.insert(key.name.to_owned(), property);
    }
    Ok(json!({ "type": "object", "properties": properties, "additionalProperties": false }))
}
