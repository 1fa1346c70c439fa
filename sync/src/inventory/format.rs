//! How an inventory is laid out in Secrets. `docs/pruning.md` describes it for users.

use std::{collections::BTreeSet, sync::Arc};

use base64::{Engine as _, engine::general_purpose::STANDARD};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Entry, Inventory, gzip};
use crate::{Error, ObjectKey, Reason, Record, Result, SetId, fields::managers};

/// Raised only for a change that an older version would misread. Added fields do not raise it.
const FORMAT: u32 = 1;
/// Whoever controls the cluster can write the Secret, and must not exhaust our memory with it.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;
/// The same for all the Secrets of one inventory, or of one listing.
const MAX_UNPACKED_BYTES_IN_ALL: u64 = 128 << 20;
/// The server allows 256 KiB for all annotations.
const MAX_HINT_BYTES: usize = 100_000;
/// The server dates a new object's fields before it admits the object, and the object itself after.
const ADMISSION: SignedDuration = SignedDuration::from_secs(10);

pub(super) const SECRET_TYPE: &str = "lockstep.dev/inventory";
pub(super) const ID: &str = "applyset.kubernetes.io/id";
pub(super) const CHUNK_OF: &str = "lockstep.dev/chunk-of";
const SERIAL: &str = "lockstep.dev/serial";
const SET: &str = "lockstep.dev/set";
const NOTICES: &str = "lockstep.dev/daemon";

/// What a daemon's set tells the other daemons on its cluster, in an annotation of its head.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Notices {
    /// It asks them to poll their sources, and to say what they want of its members.
    pub(crate) is_about_to_prune: bool,
    /// Its record lists objects that it wants from them.
    pub(crate) wants_objects: bool,
}

impl Notices {
    pub(super) fn of(metadata: &Value) -> Option<Self> {
        serde_json::from_str(metadata["annotations"][NOTICES].as_str()?).ok()
    }
}

/// How many more bytes may be unpacked.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room(u64);

impl Default for Room {
    fn default() -> Self {
        Self(MAX_UNPACKED_BYTES_IN_ALL)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    /// Counts the writes of the head.
    pub(super) serial: u64,
    pub(super) objects: usize,
    pub(super) baseline: usize,
    pub(super) record: Arc<Record>,
    pub(super) chunks: Vec<String>,
    /// Entries that the chunks lack, or have in an older state.
    pub(super) entries: Vec<Row>,
    /// Entries of the chunks that are gone.
    pub(super) removed: Vec<ObjectKey>,
}

impl Head {
    /// Whether it is packed sooner than another thread could be woken for it.
    pub(super) fn is_small(&self) -> bool {
        let releases = self.record.releases.iter();
        let recipes = releases.filter_map(|old| old.release.sealed_blueprint.as_ref());
        self.entries.len() + self.removed.len() <= 16
            && recipes.map(String::len).sum::<usize>() <= 16 << 10
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    #[serde(flatten)]
    pub(super) key: ObjectKey,
    #[serde(flatten)]
    pub(super) entry: Entry,
}

pub(super) fn head_metadata(inventory: &Inventory) -> Value {
    let keys = inventory.entries.samples();
    let kinds: BTreeSet<_> = keys.iter().map(|key| key.kind.to_string()).collect();
    let namespaces = keys.iter().filter_map(|key| key.namespace.as_deref());
    let mut namespaces: BTreeSet<_> = namespaces.collect();
    namespaces.remove(inventory.namespace.as_str());
    let mut annotations = json!({
        SET: inventory.set.to_string(),
        "applyset.kubernetes.io/tooling": concat!("lockstep/v", env!("CARGO_PKG_VERSION")),
    });
    if let Some(notices) = inventory.notices {
        let wants_objects = !inventory.record.wanted.is_empty();
        annotations[NOTICES] = json!(Notices {
            wants_objects,
            ..notices
        })
        .to_string()
        .into();
    }
    let hints = [
        (
            "applyset.kubernetes.io/contains-group-kinds",
            Vec::from_iter(kinds).join(","),
        ),
        (
            "applyset.kubernetes.io/additional-namespaces",
            Vec::from_iter(namespaces).join(","),
        ),
    ];
    for (name, hint) in hints
        .into_iter()
        .filter(|(_, hint)| hint.len() < MAX_HINT_BYTES)
    {
        annotations[name] = hint.into();
    }
    json!({"name": inventory.set.inventory_name(), "labels": {ID: inventory.label}, "annotations": annotations})
}

/// A chunk for the head with this serial. The random part keeps two writers' chunks apart.
pub(super) fn chunk_metadata(inventory: &Inventory, serial: u64) -> Value {
    json!({
        "name": format!("{}.{serial}-{:016x}", inventory.set.inventory_name(), fastrand::u64(..)),
        "labels": {CHUNK_OF: inventory.label},
        "annotations": {SERIAL: serial.to_string()},
    })
}

pub(super) fn serial_of(chunk: &Value) -> Option<u64> {
    chunk["metadata"]["annotations"][SERIAL]
        .as_str()?
        .parse()
        .ok()
}

/// By the head's annotation, or where that is gone by its name.
pub(super) fn set_of(head: &Value) -> Option<SetId> {
    let metadata = &head["metadata"];
    let annotated = metadata["annotations"][SET]
        .as_str()
        .and_then(|set| set.split_once('/'));
    let named = || {
        metadata["name"]
            .as_str()?
            .strip_prefix("lockstep.")?
            .split_once('.')
    };
    let (namespace, name) = annotated.or_else(named)?;
    Some(SetId::new(namespace, name))
}

/// Whether someone else has put the head's content there. A backup tool may put our name back on
/// the fields, but not a time after the Secret's creation.
pub(super) fn is_restored(head: &Value) -> bool {
    let time = |text: &Value| text.as_str()?.parse::<Timestamp>().ok();
    let created = time(&head["metadata"]["creationTimestamp"]);
    managers::entries(head).any(|entry| {
        let age = created.zip(time(&entry["time"]));
        let is_older =
            age.is_some_and(|(created, written)| created.duration_since(written) > ADMISSION);
        entry["fieldsV1"]["f:data"]["f:inventory.json.gz"].is_object()
            && (entry["manager"] != managers::MANAGER || is_older)
    })
}

pub(super) fn pack(metadata: &Value, content: &impl Serialize) -> Value {
    let json = serde_json::to_vec(content).expect("an inventory is plain data");
    let packed = gzip::compress(&json);
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": SECRET_TYPE,
        "metadata": metadata,
        "data": {"format": STANDARD.encode(FORMAT.to_string()), "inventory.json.gz": STANDARD.encode(packed)},
    })
}

pub(super) fn unpack<T: DeserializeOwned>(secret: &Value, room: &mut Room) -> Result<T> {
    let text = |field: &str| secret["metadata"][field].as_str().unwrap_or_default();
    let (namespace, name) = (text("namespace"), text("name"));
    let fail = |problem: &str| damaged(namespace, name, problem);
    let data = |key: &str| {
        let decoded = secret["data"][key]
            .as_str()
            .and_then(|text| STANDARD.decode(text).ok());
        decoded.ok_or_else(|| fail(&format!("it has no key {key}")))
    };
    let format: u32 = String::from_utf8_lossy(&data("format")?)
        .parse()
        .map_err(|_| fail("its format is no number"))?;
    if format > FORMAT {
        let message = format!(
            "inventory {namespace}/{name} has format {format}, and this version reads format {FORMAT}: upgrade Lockstep"
        );
        return Err(Error::new(Reason::InventoryTooNew, message));
    }
    let json = gzip::decompress(data("inventory.json.gz")?, MAX_UNPACKED_BYTES.min(room.0))
        .map_err(|error| fail(&error.to_string()))?;
    room.0 = room.0.saturating_sub(json.len() as u64);
    serde_json::from_slice(&json)
        .map_err(|error| fail(&format!("its JSON is invalid at column {}", error.column())))
}

pub(super) fn damaged(namespace: &str, name: &str, problem: &str) -> Error {
    let message = format!(
        "inventory {namespace}/{name} is damaged: {problem}. Restore the Secret, or delete the \
         inventory to start afresh: its members are then found by their label"
    );
    Error::new(Reason::InventoryDamaged, message)
}
