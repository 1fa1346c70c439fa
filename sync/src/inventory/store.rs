//! Reads and writes inventories. The head's resource version keeps two writers apart.

use futures::future::{join_all, try_join_all};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Inventory, Stored, Unsaved,
    entries::Entries,
    format::{self, CHUNK_OF, Head, Notices, Room, Row},
    secrets::{list, secrets},
};
use crate::{
    Error, ObjectKey, Reason, Result, SetId,
    blocking::on_blocking_thread,
    client::{ApiError, Client, Priority, Request},
    escape::escape,
};

/// With more changes than this in the head, the chunks are written anew.
const JOURNAL_LIMIT: usize = 500;
/// Fits the 1 MiB of a Secret even with the longest names.
const CHUNK_ENTRIES: usize = 1500;
/// Far more than the largest build needs. Whoever controls the cluster can name any number.
const MAX_CHUNKS: usize = 200;
const PARALLEL_READS: usize = 8;

impl Inventory {
    /// Reads a set's inventory. One that does not exist is empty, and one that lacks a chunk has
    /// the entries of the others.
    pub(crate) async fn load(client: &Client, set: &SetId, namespace: &str) -> Result<Self> {
        let mut inventory = Self::empty(set.clone(), namespace);
        let name = set.inventory_name();
        let mut tried = None;
        while let Some(secret) = inventory.read(client, &name).await? {
            let version = secret["metadata"]["resourceVersion"].clone();
            let missing = inventory.fill(client, secret, &mut Room::default()).await?;
            // Another writer may have replaced the chunks since we read the head.
            if missing.is_none() || tried.as_ref() == Some(&version) {
                break;
            }
            (tried, inventory) = (Some(version), Self::empty(set.clone(), namespace));
        }
        Ok(inventory)
    }

    /// Takes in the head `secret` and its chunks. Returns the name of a chunk that is missing.
    pub(super) async fn fill(
        &mut self,
        client: &Client,
        secret: Value,
        room: &mut Room,
    ) -> Result<Option<String>> {
        let (metadata, is_restored) = (secret["metadata"].clone(), format::is_restored(&secret));
        let head: Head = unpack(secret, room).await?;
        if head.chunks.len() > MAX_CHUNKS {
            let problem = format!("it names more than {MAX_CHUNKS} chunks");
            return Err(format::damaged(
                &self.namespace,
                &self.set.inventory_name(),
                &problem,
            ));
        }
        let (mut chunks, mut missing) = (Vec::new(), None);
        for names in head.chunks.chunks(PARALLEL_READS) {
            let reads: Vec<_> = names.iter().map(|name| self.read(client, name)).collect();
            for (name, chunk) in names.iter().zip(try_join_all(reads).await?) {
                match chunk.filter(|it| it["metadata"]["labels"][CHUNK_OF] == *self.label) {
                    Some(chunk) => chunks.push(unpack(chunk, room).await?),
                    None => missing = Some(name.clone()),
                }
            }
        }
        (self.stored, self.serial) = (
            Some(Stored::new(&metadata, head.chunks.clone())),
            head.serial,
        );
        self.assemble(head, chunks, missing.is_none())?;
        self.is_suspect = is_restored || missing.is_some();
        Ok(missing)
    }

    pub(super) async fn read(&self, client: &Client, name: &str) -> Result<Option<Value>> {
        client
            .get(self.path(name))
            .await
            .map_err(|error| self.failure("read", &error))
    }

    /// Writes what changed, if anything did.
    pub(crate) async fn save(&mut self, client: &Client) -> Result<()> {
        if self.unsaved == Unsaved::Nothing {
            return Ok(());
        }
        let mut result = self.commit(client).await;
        if self.stored.is_some() && result.as_ref().is_err_and(ApiError::is_object_missing) {
            let (namespace, name) = (&self.namespace, self.set.inventory_name());
            let message = format!("write inventory {namespace}/{name}: it has been deleted");
            return Err(Error::new(Reason::InventoryConflict, message));
        }
        if result.as_ref().is_err_and(ApiError::is_object_missing) {
            // It goes ahead of the other sets' first saves, which would all fail as this one did.
            let urgent = client.with_priority(Priority::Urgent);
            Box::pin(create_namespace(&urgent, &self.namespace)).await?;
            result = self.commit(client).await;
        }
        result.map_err(|error| self.failure("write", &error))
    }

    async fn commit(&mut self, client: &Client) -> Result<(), ApiError> {
        let serial = self.serial.saturating_add(1);
        let old_chunks = self
            .stored
            .as_ref()
            .map(|stored| stored.chunks.clone())
            .unwrap_or_default();
        let mut head = Head {
            serial,
            objects: self.entries.len(),
            baseline: self.baseline,
            record: self.record.clone(),
            chunks: Vec::new(),
            entries: Vec::new(),
            removed: Vec::new(),
        };
        if self.entries.len() <= JOURNAL_LIMIT {
            head.entries = self.rows(self.entries.keys());
        } else if self.journal.len() > JOURNAL_LIMIT {
            head.chunks = Box::pin(self.write_chunks(client, serial)).await?;
        } else {
            head.chunks.clone_from(&old_chunks);
            head.entries = self.rows(self.journal.iter());
            head.removed = self
                .journal
                .iter()
                .filter(|key| self.get(key).is_none())
                .cloned()
                .collect();
        }
        let journal = head
            .entries
            .iter()
            .map(|row| &row.key)
            .chain(&head.removed)
            .cloned()
            .collect();
        let chunks = head.chunks.clone();
        let metadata = format::head_metadata(self);
        let (namespace, path) = (
            secrets(&self.namespace),
            self.path(&self.set.inventory_name()),
        );
        let version = self.stored.as_ref().map(|it| it.resource_version.clone());
        let is_small = head.is_small();
        let pack = move || {
            let mut secret = format::pack(&metadata, &head);
            let Some(version) = version else {
                return Request::create(namespace, &secret);
            };
            secret["metadata"]["resourceVersion"] = version.into();
            Request::update(path, &secret)
        };
        let request = if is_small {
            pack()
        } else {
            Box::pin(on_blocking_thread(pack)).await
        };
        let written: Value = client.send(&request).await?.json()?;
        let stale_chunks = chunks != old_chunks;
        (self.stored, self.serial) = (Some(Stored::new(&written["metadata"], chunks)), serial);
        (self.journal, self.unsaved) = (journal, Unsaved::Nothing);
        if stale_chunks && let Err(error) = Box::pin(self.sweep(client)).await {
            tracing::debug!(set = %self.set, %error, "old inventory chunks stay until the next sweep");
        }
        Ok(())
    }

    pub(super) fn rows<'a>(&self, keys: impl Iterator<Item = &'a ObjectKey>) -> Vec<Row> {
        keys.filter_map(|key| {
            Some(Row {
                key: key.clone(),
                entry: self.get(key)?.clone(),
            })
        })
        .collect()
    }

    async fn write_chunks(&self, client: &Client, serial: u64) -> Result<Vec<String>, ApiError> {
        let mut writes = Vec::new();
        for keys in self
            .entries
            .keys()
            .collect::<Vec<_>>()
            .chunks(CHUNK_ENTRIES)
        {
            let (metadata, rows) = (
                format::chunk_metadata(self, serial),
                self.rows(keys.iter().copied()),
            );
            writes.push(async move {
                let name = metadata["name"].as_str().unwrap_or_default().to_owned();
                let chunk = on_blocking_thread(move || format::pack(&metadata, &rows)).await;
                match client
                    .send(&Request::create(secrets(&self.namespace), &chunk))
                    .await
                {
                    // The name is ours alone, so a conflict is our own write whose answer was lost.
                    Err(error) if error.code() != Some(409) => Err(error),
                    _ => Ok(name),
                }
            });
        }
        try_join_all(writes).await
    }

    /// Deletes the chunks that no head can name any more: ours of old, and those of writers that
    /// lost or died. One with a higher serial may belong to a write in progress.
    async fn sweep(&self, client: &Client) -> Result<()> {
        let mut chunks = self.list_chunks(client).await?;
        chunks.retain(|chunk| {
            self.stored.as_ref().is_some_and(|stored| {
                format::serial_of(chunk) <= Some(self.serial)
                    && !stored
                        .chunks
                        .iter()
                        .any(|kept| chunk["metadata"]["name"] == **kept)
            })
        });
        self.delete_chunks(client, &chunks).await
    }

    /// Deletes the inventory from the cluster, unless someone else has written it since. The
    /// head goes last, as only a head has a later daemon look for what is left.
    pub(crate) async fn delete(&mut self, client: &Client) -> Result<()> {
        if self.stored.is_none() {
            return Ok(());
        }
        let chunks = Box::pin(self.list_chunks(client)).await?;
        if !chunks.is_empty() {
            // This fails if they are another writer's. If not, no head names any, whatever its serial.
            self.entries = Entries::default();
            self.rewrite();
            Box::pin(self.save(client)).await?;
            Box::pin(self.delete_chunks(client, &chunks)).await?;
        }
        let stored = self.stored.as_ref();
        let unchanged =
            json!(stored.map(|it| json!({"uid": it.uid, "resourceVersion": it.resource_version})));
        self.delete_secret(client, &self.set.inventory_name(), unchanged)
            .await?;
        *self = Self {
            shrunk: true,
            notices: self.notices,
            ..Self::empty(self.set.clone(), &self.namespace)
        };
        Ok(())
    }

    async fn list_chunks(&self, client: &Client) -> Result<Vec<Value>> {
        list(
            client,
            &self.namespace,
            &format!("{CHUNK_OF}={}", self.label),
        )
        .await
    }

    async fn delete_chunks(&self, client: &Client, chunks: &[Value]) -> Result<()> {
        let names = chunks
            .iter()
            .filter_map(|it| it["metadata"]["name"].as_str());
        let deletions: Vec<_> = names
            .map(|name| self.delete_secret(client, name, json!({})))
            .collect();
        join_all(deletions).await.into_iter().collect()
    }

    async fn delete_secret(&self, client: &Client, name: &str, preconditions: Value) -> Result<()> {
        match client
            .send(&Request::delete(self.path(name), &preconditions))
            .await
        {
            Err(error) if error.code() != Some(404) => Err(self.failure("delete", &error)),
            _ => Ok(()),
        }
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{}", secrets(&self.namespace), escape(name))
    }

    fn failure(&self, action: &str, error: &ApiError) -> Error {
        let action = format!(
            "{action} inventory {}/{}",
            self.namespace,
            self.set.inventory_name()
        );
        match error.code() {
            Some(409) => Error::new(
                Reason::InventoryConflict,
                format!("{action}: someone else wrote it meanwhile"),
            ),
            _ => error.during(action),
        }
    }
}

async fn unpack<T: DeserializeOwned + Send + 'static>(secret: Value, room: &mut Room) -> Result<T> {
    let mut left = *room;
    let (content, left) =
        on_blocking_thread(move || (format::unpack(&secret, &mut left), left)).await;
    *room = left;
    content
}

impl Stored {
    fn new(metadata: &Value, chunks: Vec<String>) -> Self {
        let text = |field: &str| metadata[field].as_str().unwrap_or_default().to_owned();
        Self {
            uid: text("uid"),
            resource_version: text("resourceVersion"),
            chunks,
            notices: Notices::of(metadata),
        }
    }
}

/// Creates a namespace that is no member, unless it exists.
pub(crate) async fn create_namespace(client: &Client, name: &str) -> Result<()> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    match client
        .send(&Request::create(
            "/api/v1/namespaces".to_owned(),
            &namespace,
        ))
        .await
    {
        Err(error) if error.code() != Some(409) => {
            Err(error.during(format_args!("create namespace {name}")))
        }
        _ => Ok(()),
    }
}
