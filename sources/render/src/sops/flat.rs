//! Encrypted dotenv and INI files, whose metadata is flattened into keys.

use std::fmt::Write;

use serde_json::Value;

use super::{
    Keys,
    cipher::{Cipher, EncryptedValue, Metadata},
};
use crate::{Result, Secrets};

/// How deep a flattened key may lead, and how many items its lists may have.
const MAX_STEPS: usize = 8;
const MAX_ITEMS: usize = 256;

/// A `key = value` line. A dotenv file has no sections.
struct Pair<'a> {
    section: Option<&'a str>,
    key: &'a str,
    value: String,
}

pub(super) fn is_dotenv(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("sops_mac="))
}

pub(super) fn is_ini(text: &str) -> bool {
    text.lines().any(|line| line.trim_end() == "[sops]")
}

pub(super) fn decrypt_dotenv(text: &str, keys: &Keys, secrets: &mut Secrets) -> Result<String> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let pairs = lines
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| Pair {
            section: key.starts_with("sops_").then_some("sops"),
            key: key.strip_prefix("sops_").unwrap_or(key),
            value: value.replace("\\n", "\n"),
        });
    let mut plain = String::new();
    for Pair { key, value, .. } in decrypt(pairs.collect(), keys, secrets)? {
        let _ = writeln!(plain, "{key}={}", value.replace('\n', "\\n"));
    }
    Ok(plain)
}

pub(super) fn decrypt_ini(text: &str, keys: &Keys, secrets: &mut Secrets) -> Result<String> {
    let (mut plain, mut current) = (String::new(), "DEFAULT");
    for Pair {
        section,
        key,
        value,
    } in decrypt(ini_pairs(text), keys, secrets)?
    {
        if let Some(section) = section.filter(|section| *section != current) {
            let _ = writeln!(
                plain,
                "{}[{section}]",
                if plain.is_empty() { "" } else { "\n" }
            );
            current = section;
        }
        let quotes = match value.as_str() {
            value if value.contains(['\n', '`']) => "\"\"\"",
            value if value.contains(['#', ';']) => "`",
            value if value.trim() != value => "\"",
            _ => "",
        };
        let _ = writeln!(plain, "{key} = {quotes}{value}{quotes}");
    }
    Ok(plain)
}

fn ini_pairs(text: &str) -> Vec<Pair<'_>> {
    let (mut pairs, mut section) = (Vec::new(), "DEFAULT");
    let mut lines = text.lines().map(str::trim);
    while let Some(line) = lines.next() {
        if let Some(name) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = name;
        } else if let Some((key, value)) = line
            .split_once('=')
            .filter(|_| !line.starts_with([';', '#']))
        {
            let mut value = value.trim().to_owned();
            while value.matches("\"\"\"").count() == 1
                && let Some(more) = lines.next()
            {
                value.extend(["\n", more]);
            }
            let unquoted = ["\"\"\"", "`", "\""]
                .iter()
                .find_map(|quotes| value.strip_prefix(quotes)?.strip_suffix(quotes));
            pairs.push(Pair {
                section: Some(section),
                key: key.trim(),
                value: unquoted.unwrap_or(&value).to_owned(),
            });
        }
    }
    pairs
}

fn decrypt<'a>(
    mut pairs: Vec<Pair<'a>>,
    keys: &Keys,
    secrets: &mut Secrets,
) -> Result<Vec<Pair<'a>>> {
    let mut section = Value::Null;
    for Pair { key, value, .. } in pairs.extract_if(.., |pair| pair.section == Some("sops")) {
        if let Some(place) = key.splitn(MAX_STEPS, "__").try_fold(&mut section, step) {
            *place = value.replace("\\n", "\n").into();
        }
    }
    let mut cipher = Cipher::new(Metadata(section), keys)?;
    for pair in &mut pairs {
        let Some(encrypted) = EncryptedValue::parse(&pair.value) else {
            cipher.add_unencrypted(&pair.value);
            continue;
        };
        let path: String = pair
            .section
            .into_iter()
            .chain([pair.key])
            .flat_map(|name| [name, ":"])
            .collect();
        pair.value = String::from_utf8_lossy(&cipher.open(&encrypted, &path)?).into_owned();
        secrets.add(&pair.value);
    }
    cipher.verify().map(|()| pairs)
}

/// One step of a flattened key such as `age__list_0__map_enc`. It makes what is not there yet.
fn step<'a>(node: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    let index = name.strip_prefix("list_").and_then(|it| it.parse().ok());
    if node.is_null() {
        *node = index.map_or_else(
            || Value::Object(serde_json::Map::new()),
            |_: usize| Value::Array(Vec::new()),
        );
    }
    let Some(index) = index else {
        let name = name.strip_prefix("map_").unwrap_or(name);
        return Some(node.as_object_mut()?.entry(name).or_insert(Value::Null));
    };
    let items = node.as_array_mut().filter(|_| index < MAX_ITEMS)?;
    items.resize(items.len().max(index + 1), Value::Null);
    items.get_mut(index)
}
