//! A folder of a bucket as a source. Its revision is the hash of its content.

mod store;
mod transport;

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use futures::{
    AsyncRead, AsyncReadExt as _, TryStreamExt as _,
    executor::{block_on, block_on_stream},
};
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore, path::Path};
use sha2::{Digest, Sha256};

use self::transport::{Transport, unsettled, unwrapped};
use crate::{
    Bucket, Credentials, Limits, Options, Reason, Result, Snapshot,
    http::ClientPool,
    remote::{Query, Remote},
    request::Service,
    tree::TreeBuilder,
};

const DOWNLOADS_AT_ONCE: usize = 8;
/// How long a bucket that has changed must stay as it is.
const QUIET: Duration = Duration::from_secs(1);

/// The objects, by their path below the prefix.
type Listing = BTreeMap<String, ObjectMeta>;

pub(crate) struct Folder {
    bucket: Bucket,
    credentials: Credentials,
    transport: Transport,
    options: Arc<Options>,
    last: Option<(Listing, Snapshot)>,
}

impl Folder {
    pub(crate) fn new(
        bucket: Bucket,
        credentials: Credentials,
        clients: &ClientPool,
        options: Arc<Options>,
    ) -> Result<Self> {
        Ok(Self {
            transport: Transport(clients.get(&credentials)?),
            bucket,
            credentials,
            options,
            last: None,
        })
    }

    fn read(&mut self) -> Result<Snapshot> {
        let issuer = self.credentials.issuer(&self.options.identities);
        let login = issuer.for_bucket(&self.bucket.endpoint, &self.bucket.region)?;
        let store = store::open(
            &self.bucket,
            &self.credentials,
            login,
            self.transport.clone(),
        )?;
        let grant = match self.bucket.service {
            Service::S3 => "s3:ListBucket and s3:GetObject",
            Service::Gcs => "roles/storage.objectViewer",
            Service::Azure { .. } => "the role Storage Blob Data Reader",
        };
        let explain = |error| issuer.explain(error, grant);
        let listing = self.list(&*store).map_err(explain)?;
        if let Some((_, snapshot)) = self.last.as_ref().filter(|(last, _)| *last == listing) {
            return Ok(snapshot.clone());
        }
        if listing.is_empty() {
            return Err(Reason::SourceNotFound.because("it holds no object"));
        }
        let listed_at = Instant::now();
        let snapshot = self.download(&*store, &listing).map_err(explain)?;
        // A bucket has no commits. An upload that is under way shows only as a change.
        thread::sleep(QUIET.saturating_sub(listed_at.elapsed()));
        if self.list(&*store)? != listing {
            return Err(unsettled());
        }
        self.last = Some((listing, snapshot.clone()));
        Ok(snapshot)
    }

    /// All of its pages, or an error.
    fn list(&self, store: &dyn ObjectStore) -> Result<Listing> {
        let prefix =
            Path::parse(&self.bucket.prefix).map_err(|it| Reason::InvalidSource.caused_by(&it))?;
        let (limits, mut listing, mut bytes) = (self.options.limits, Listing::new(), 0_u64);
        for (count, object) in block_on_stream(store.list(Some(&prefix))).enumerate() {
            let object = object.map_err(|it| unwrapped(&it).during("list the objects"))?;
            bytes = bytes.saturating_add(object.size);
            if bytes > limits.bytes {
                return Err(Limits::too_large(limits.bytes));
            }
            if count >= limits.files {
                return Err(limits.too_many_files());
            }
            let parts = object.location.prefix_match(&prefix).into_iter().flatten();
            let path = parts.collect::<Path>().to_string();
            if !path.is_empty() {
                listing.insert(path, object);
            }
        }
        Ok(listing)
    }

    fn download(&self, store: &dyn ObjectStore, listing: &Listing) -> Result<Snapshot> {
        let mut tree = TreeBuilder::new(
            &self.options,
            self.last.as_ref().map(|(_, last)| &last.tree),
        )?;
        let mut wanted = Vec::new();
        for (path, object) in listing {
            let node = match tree.reuse(path, &key_of(object)) {
                Some(known) => known,
                None if object.size > 0 => {
                    wanted.push((path, object));
                    continue;
                }
                None if is_folder_marker(path, listing) => continue,
                None => tree.store(io::empty(), None)?,
            };
            tree.insert(path, node)?;
        }
        for batch in wanted.chunks(DOWNLOADS_AT_ONCE) {
            let answers = thread::scope(|scope| {
                let requests: Vec<_> = batch
                    .iter()
                    .map(|(_, object)| scope.spawn(|| request(store, object)))
                    .collect();
                let answers = requests.into_iter().map(thread::ScopedJoinHandle::join);
                answers
                    .map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                    .collect::<Vec<_>>()
            });
            for ((path, object), answer) in batch.iter().zip(answers) {
                let node = answer.and_then(|it| tree.store(reader(it), Some(key_of(object))));
                tree.insert(
                    path,
                    node.map_err(|it| it.during(format_args!("download {path:?}")))?,
                )?;
            }
        }
        Ok(Snapshot::of_tree(tree.finish()))
    }
}

impl Remote for Folder {
    fn poll(&mut self, queries: &[Query]) -> Vec<Result<Snapshot>> {
        vec![self.read(); queries.len()]
    }
}

/// Consoles make a folder by storing an empty object under its name.
fn is_folder_marker(path: &str, listing: &Listing) -> bool {
    let folder = format!("{path}/");
    let next = listing.range(folder.clone()..).next();
    next.is_some_and(|(below, _)| below.starts_with(&folder))
}

fn key_of(object: &ObjectMeta) -> [u8; 20] {
    let ObjectMeta {
        location,
        last_modified,
        size,
        e_tag,
        ..
    } = object;
    let hash = Sha256::digest(format!("{location} {last_modified} {size} {e_tag:?}"));
    std::array::from_fn(|index| hash[index])
}

/// Asks for the object as it was listed.
fn request(store: &dyn ObjectStore, object: &ObjectMeta) -> Result<GetResult> {
    let options = GetOptions::new().with_if_match(object.e_tag.clone());
    match block_on(store.get_opts(&object.location, options)).map_err(|it| unwrapped(&it)) {
        Ok(answer) if answer.meta.size != object.size => Err(unsettled()),
        Err(error) if error.kind() == Reason::SourceNotFound => Err(unsettled()),
        answer => answer,
    }
}

fn reader(answer: GetResult) -> impl io::Read {
    let chunks = answer
        .into_stream()
        .map_err(|it| io::Error::from(unwrapped(&it)));
    BlockingReader(chunks.into_async_read())
}

struct BlockingReader<R>(R);

impl<R: AsyncRead + Unpin> io::Read for BlockingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        block_on(self.0.read(buffer))
    }
}
