//! Follows the paths in the server's messages, such as `spec.ports[1].name`.

use serde_json::Value;

use super::node::pointer_token;

/// The JSON pointer to as much of `path` as `object` has, and whether that is all of it.
///
/// A name may hold dots and brackets, so the path can only be split by looking at the object.
pub fn resolve(object: &Value, path: &str) -> (String, bool) {
    let (mut value, mut rest, mut pointer) = (object, path, String::new());
    while let Some((token, next, after)) = step(value, rest).filter(|_| !rest.is_empty()) {
        pointer = format!("{pointer}/{token}");
        (value, rest) = (next, after);
    }
    (pointer, rest.is_empty())
}

fn step<'v, 'p>(value: &'v Value, path: &'p str) -> Option<(String, &'v Value, &'p str)> {
    match value {
        Value::Object(fields) => {
            let named = fields.iter().filter_map(|(name, field)| {
                let rest = match path.strip_prefix('[') {
                    Some(inner) => inner.strip_prefix(name.as_str())?.strip_prefix(']')?,
                    None => path.trim_start_matches('.').strip_prefix(name.as_str())?,
                };
                let ends = rest.is_empty() || rest.starts_with(['.', '[']);
                ends.then(|| (pointer_token(name), field, rest))
            });
            named.min_by_key(|(_, _, rest)| rest.len())
        }
        Value::Array(items) => {
            let (selector, rest) = path.strip_prefix('[')?.split_once(']')?;
            let by_keys = || items.iter().position(|item| has_keys(item, selector));
            let index = selector.parse().ok().or_else(by_keys)?;
            Some((index.to_string(), items.get(index)?, rest))
        }
        _ => None,
    }
}

/// Whether `item` fits a selector such as `port=80,protocol="TCP"`. It may lack a defaulted key.
fn has_keys(item: &Value, selector: &str) -> bool {
    selector.split(',').all(|key| {
        key.split_once('=').is_some_and(|(name, text)| {
            let wanted = serde_json::from_str::<Value>(text).ok();
            item.get(name)
                .is_none_or(|own| Some(own) == wanted.as_ref())
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn follows_each_spelling_of_a_path() {
        let object = json!({"spec": {
            "ports": [{"port": 80, "name": "a"}, {"port": 81, "name": "b"}],
            "tags": {"a": 1, "a.io/b": 2},
        }});
        for (path, pointer, whole) in [
            ("spec.ports[1].name", "/spec/ports/1/name", true),
            (
                r#".spec.ports[port=81,protocol="TCP"].name"#,
                "/spec/ports/1/name",
                true,
            ),
            ("spec.tags.a.io/b", "/spec/tags/a.io~1b", true),
            ("spec.tags[a.io/b]", "/spec/tags/a.io~1b", true),
            ("spec.ports[2].name", "/spec/ports", false),
            ("spec.port", "/spec", false),
            ("<nil>", "", false),
        ] {
            assert_eq!(
                resolve(&object, path),
                (pointer.to_owned(), whole),
                "{path}"
            );
        }
    }
}
