//! Keeps reading a configuration folder, and publishes each state of it that is whole and valid.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use lockstep_api::{NamespacedName, RootSyncSet};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{ConfigFolder, ConfigProblems, files, files::Files, reload, with_kubeconfig_files};
use crate::{Rules, Specs, blocking::off_thread};

/// Network mounts send no events, so the folder is also read this often.
const POLL: Duration = Duration::from_secs(5);
/// How long the files must stay the same before they count as completely written.
const SETTLE: Duration = Duration::from_millis(50);
/// The same for a change that takes a set off a cluster. A folder that is being emptied and filled
/// again passes through such states, and acting on one could delete objects.
const SETTLE_WITHDRAWAL: Duration = Duration::from_secs(2);

/// A configuration folder that is read again whenever it changes, until this is dropped.
#[derive(Debug)]
pub struct ConfigWatch {
    specs: watch::Receiver<Arc<Specs>>,
    _task: AbortOnDropHandle<()>,
}

impl ConfigWatch {
    /// The last good configuration, with the problems of any newer one.
    pub fn specs(&self) -> watch::Receiver<Arc<Specs>> {
        self.specs.clone()
    }
}

impl ConfigFolder {
    /// Starts to follow the folder, under `rules`. Needs a Tokio runtime.
    ///
    /// A set that has left the folder stays in the specs for as long as it `is_at_work`.
    pub fn watch(
        self,
        rules: Rules,
        is_at_work: impl Fn(&NamespacedName) -> bool + Send + Sync + 'static,
    ) -> ConfigWatch {
        let (current, rules) = (self.specs.clone(), Arc::new(rules));
        let (published, specs) = watch::channel(Arc::new(current.clone().under(&rules)));
        let reloader = Reloader {
            good: self,
            seen: None,
            current,
            rules,
            published,
            is_at_work: Box::new(is_at_work),
        };
        ConfigWatch {
            specs,
            _task: AbortOnDropHandle::new(tokio::spawn(reloader.run())),
        }
    }
}

struct Reloader {
    good: ConfigFolder,
    /// The files that were last judged, good or not.
    seen: Option<Arc<Files>>,
    /// What was last published, before the rules took anything out.
    current: Specs,
    rules: Arc<Rules>,
    published: watch::Sender<Arc<Specs>>,
    is_at_work: Box<dyn Fn(&NamespacedName) -> bool + Send + Sync>,
}

impl Reloader {
    async fn run(mut self) {
        let mut events = Events::default();
        loop {
            // Watching starts before reading, so that no change falls between the two.
            events.follow(&self.good);
            self.reload_manifests().await;
            self.reload_kubeconfigs().await;
            self.forget_departed();
            if !events.follow(&self.good) {
                let _ = timeout(POLL, events.signal.notified()).await;
            }
            sleep(SETTLE).await;
        }
    }

    async fn reload_manifests(&mut self) {
        let files = self.read().await;
        if self.seen.as_ref() == Some(&files) {
            return;
        }
        let (root, to_parse) = (self.good.root.clone(), Arc::clone(&files));
        let parsed = off_thread(move || ConfigFolder::parse(&root, &to_parse)).await;
        let parsed = parsed.and_then(|new| reload::check(&self.good, &new, &files).map(|()| new));

        let removes_a_target =
            |new: &ConfigFolder| reload::removes_a_target(&self.good.specs, &new.specs);
        sleep(if parsed.as_ref().is_ok_and(removes_a_target) {
            SETTLE_WITHDRAWAL
        } else {
            SETTLE
        })
        .await;
        if self.read().await != files {
            return;
        }
        self.seen = Some(files);
        match parsed {
            Ok(new) => self.accept(new),
            Err(problems) => self.report(&problems),
        }
    }

    /// Credentials are rotated whether or not the manifests are valid at the time.
    async fn reload_kubeconfigs(&mut self) {
        if !self.current.kubeconfig_files.is_empty() {
            self.publish(with_kubeconfig_files(self.current.clone()).await);
        }
    }

    /// Drops the removed sets that have left their clusters, which ends their tasks. One that was
    /// removed just now may have yet to begin.
    fn forget_departed(&mut self) {
        let lately = Timestamp::now() - POLL;
        let has_departed = |key: &NamespacedName, set: &Arc<RootSyncSet>| {
            set.metadata
                .deletion_timestamp
                .is_some_and(|at| at < lately)
                && !(self.is_at_work)(key)
        };
        if self
            .current
            .sets
            .iter()
            .any(|(key, set)| has_departed(key, set))
        {
            let mut next = self.current.clone();
            for (key, _) in next.sets.extract_if(.., |key, set| has_departed(key, set)) {
                // If that fails, the set only leaves once more.
                let _ = fs::remove_file(files::generated_file(&self.good.root, &key));
            }
            self.publish(next);
        }
    }

    async fn read(&self) -> Arc<Files> {
        let root = self.good.root.clone();
        Arc::new(off_thread(move || files::read_all(&root)).await)
    }

    fn accept(&mut self, new: ConfigFolder) {
        for path in &new.superseded {
            if let Err(error) = fs::remove_file(path) {
                tracing::warn!(file = %path.display(), %error, "cannot remove a generated set that another has replaced");
            }
        }
        let next = reload::follow(&self.current, &new.specs, Timestamp::now());
        if self.publish(next) {
            let (sets, clusters) = (new.specs.sets.len(), new.specs.clusters.len());
            tracing::info!(sets, clusters, "reloaded the configuration");
        }
        self.good = new;
    }

    fn report(&mut self, problems: &ConfigProblems) {
        let next = Specs {
            problems: problems.lines(),
            ..self.current.clone()
        };
        if self.publish(next) {
            for problem in &problems.0 {
                tracing::error!(%problem, "keeping the last good configuration");
            }
        }
    }

    /// Returns whether `next` is news.
    fn publish(&mut self, next: Specs) -> bool {
        let changed = self.current != next;
        if changed {
            self.published
                .send_replace(Arc::new(next.clone().under(&self.rules)));
            self.current = next;
        }
        changed
    }
}

/// The operating system's word that something in the watched folders has changed.
#[derive(Default)]
struct Events {
    signal: Arc<Notify>,
    kubeconfig_folders: Option<BTreeSet<PathBuf>>,
    watcher: Option<RecommendedWatcher>,
}

impl Events {
    /// Watches the folder and those of its kubeconfigs. Returns whether these are new ones.
    fn follow(&mut self, folder: &ConfigFolder) -> bool {
        let kubeconfigs = folder.specs.kubeconfig_files.keys();
        let folders = kubeconfigs
            .filter_map(|file| file.parent())
            .map(Path::to_owned)
            .collect();
        if self.kubeconfig_folders.as_ref() == Some(&folders) {
            return false;
        }
        self.watcher = self
            .watcher_of(&folder.root, &folders)
            .inspect_err(|error| tracing::warn!(%error, "cannot watch the configuration; polling"))
            .ok();
        self.kubeconfig_folders = Some(folders);
        true
    }

    fn watcher_of(
        &self,
        root: &Path,
        others: &BTreeSet<PathBuf>,
    ) -> notify::Result<RecommendedWatcher> {
        let signal = Arc::clone(&self.signal);
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                // Our own reading of the files is an event too.
                if !event.is_ok_and(|event| event.kind.is_access()) {
                    signal.notify_one();
                }
            })?;
        // Files are replaced by renaming, which only a watch on their folder outlives.
        for folder in others.iter().filter(|folder| folder.is_dir()) {
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
        }
        let root = super::manifest::absolute(root);
        match root.parent().filter(|_| root.is_file()) {
            Some(folder) => watcher.watch(folder, RecursiveMode::NonRecursive)?,
            None => watcher.watch(&root, RecursiveMode::Recursive)?,
        }
        Ok(watcher)
    }
}
