//! Begins each fault, gives the daemon work that runs into it, and waits until it has.

use std::time::Duration;

use axum::http::Method;

use super::{disk, trial::Trial};
use crate::{
    Fault as Outage, HttpServer,
    chaos::{Fault, Violation, proxy::Reach},
    scenario::{
        Tampering,
        story::{Kind, Source},
    },
};

/// A little more than it takes the daemon to notice a revision and sync it.
const ONE_SYNC: Duration = Duration::from_millis(1500);

impl Trial<'_> {
    pub(super) async fn inject(&mut self, fault: Fault) -> Result<(), Violation> {
        let spoke = self.rng.usize(..self.proxies.len());
        self.note(format_args!("{fault:?}, on spoke-{spoke}"));
        match fault {
            Fault::Throttling | Fault::CutConnections | Fault::ExpiredWatches => {
                self.cast(fault, spoke, 6).await
            }
            Fault::ServerErrors | Fault::LostReplies => self.cast(fault, spoke, 24).await,
            Fault::BlackHole => self.swallow(spoke).await,
            Fault::ServerRestart => self.restart_server(spoke).await,
            Fault::GitAway => self.take_away(fault, Source::Git).await,
            Fault::RegistryAway => self.take_away(fault, Source::Registry).await,
            Fault::CorruptCache => self.corrupt_cache().await,
            Fault::FullCache => self.fill_cache().await,
            Fault::Kill => self.kill_at_random().await,
            Fault::KillBeforeApply => self.kill_before_apply(spoke).await,
            Fault::KillAfterApply => self.kill_after_apply(spoke).await,
            Fault::KillInPrune => self.kill_in_prune(spoke).await,
            _ => panic!("{fault:?} needs a hub"),
        }?;
        for _ in 0..self.rng.usize(..2) {
            let how = if self.rng.bool() {
                Tampering::Edit
            } else {
                Tampering::Delete
            };
            self.scenario.tamper(spoke, how).await;
            self.scenario.story.wander();
            self.scenario.publish().await;
            self.linger(ONE_SYNC).await?;
        }
        Ok(())
    }

    /// Ends every fault.
    pub(super) async fn lift(&self) {
        for proxy in &self.proxies {
            proxy.lift();
        }
        self.front(Source::Git).set_fault(None);
        self.front(Source::Registry).set_fault(None);
        disk::set_full(&self.daemon, false).await;
    }

    async fn cast(
        &mut self,
        fault: Fault,
        spoke: usize,
        most_hits: usize,
    ) -> Result<(), Violation> {
        self.proxies[spoke].cast(fault, self.rng.usize(most_hits / 3..=most_hits));
        self.scenario.stir().await;
        self.until_fired(fault, spoke, 0).await
    }

    async fn swallow(&mut self, spoke: usize) -> Result<(), Violation> {
        let reach = if self.rng.bool() {
            Reach::All
        } else {
            Reach::Watches
        };
        self.scenario.stir().await;
        self.linger(ONE_SYNC).await?;
        // A daemon that has just started may have no such connection yet.
        self.until("a connection to swallow", async |trial, _| {
            trial.proxies[spoke].swallow(reach);
            trial.fired(Fault::BlackHole, spoke) > 0
        })
        .await
    }

    async fn restart_server(&mut self, spoke: usize) -> Result<(), Violation> {
        self.scenario.stir().await;
        self.linger(ONE_SYNC).await?;
        self.scenario.spokes[spoke].server.restart().await;
        self.count(Fault::ServerRestart, 1);
        Ok(())
    }

    async fn take_away(&mut self, fault: Fault, source: Source) -> Result<(), Violation> {
        let outage = if self.rng.bool() {
            Outage::Unavailable
        } else {
            Outage::Hang
        };
        let before = self.front(source).requests().len();
        self.front(source).set_fault(Some(outage));
        self.scenario.stir().await;
        let polls = |trial: &Self| trial.front(source).requests().len() - before;
        self.until("a poll", async |trial, _| polls(trial) > 0)
            .await?;
        self.count(fault, polls(self));
        Ok(())
    }

    async fn corrupt_cache(&mut self) -> Result<(), Violation> {
        let (mut rng, mut damaged) = (self.rng.fork(), 0);
        self.until("a file in the cache", async |trial, _| {
            damaged = disk::corrupt(&trial.daemon, &mut rng);
            damaged > 0
        })
        .await?;
        self.count(Fault::CorruptCache, damaged);
        self.scenario.stir().await;
        Ok(())
    }

    async fn fill_cache(&mut self) -> Result<(), Violation> {
        disk::set_full(&self.daemon, true).await;
        self.scenario.stir().await;
        self.until("a status that names the full disk", async |_, statuses| {
            statuses
                .iter()
                .any(|(_, status)| status.to_string().contains(disk::NO_ROOM))
        })
        .await?;
        self.count(Fault::FullCache, 1);
        Ok(())
    }

    async fn kill_at_random(&mut self) -> Result<(), Violation> {
        self.scenario.stir().await;
        self.linger(ONE_SYNC).await?;
        self.kill();
        self.count(Fault::Kill, 1);
        self.revive().await
    }

    async fn kill_before_apply(&mut self, spoke: usize) -> Result<(), Violation> {
        let story = &mut self.scenario.story;
        story.wander();
        let set = story.any_set();
        // Some of the release is then written already, and this object only recorded.
        let name = story.add(set, Kind::Service);
        self.kill_at(Fault::KillBeforeApply, spoke, Method::PATCH, &name)
            .await?;
        if self.rng.bool() {
            self.scenario.story.remove(&name);
        }
        self.revive().await
    }

    async fn kill_after_apply(&mut self, spoke: usize) -> Result<(), Violation> {
        let story = &mut self.scenario.story;
        if self.rng.bool() {
            story.wander();
        }
        let set = story.any_set();
        let name = if self.rng.bool() {
            story.any_member(set.source())
        } else {
            story.add(set, Kind::ConfigMap)
        };
        story.change(&name);
        self.kill_at(Fault::KillAfterApply, spoke, Method::PATCH, &name)
            .await?;
        // The source then asks for what the inventory remembers, and the cluster has something else.
        match self.rng.u8(..3) {
            0 => self.scenario.story.remove(&name),
            _ => self.scenario.story.undo(&name),
        }
        self.revive().await
    }

    async fn kill_in_prune(&mut self, spoke: usize) -> Result<(), Violation> {
        let story = &mut self.scenario.story;
        let set = story.any_set();
        // Pruning goes by stages, so one of these is gone when the next is due.
        let [last, first] = [Kind::ConfigMap, Kind::Service].map(|kind| story.add(set, kind));
        self.scenario.publish().await;
        self.until("objects to prune", async |trial, _| {
            trial
                .scenario
                .state(spoke)
                .await
                .objects
                .contains_key(&first)
        })
        .await?;
        self.scenario.story.remove(&first);
        self.scenario.story.remove(&last);
        self.kill_at(Fault::KillInPrune, spoke, Method::DELETE, &last)
            .await?;
        if self.rng.bool() {
            self.scenario.story.undo(&last);
        }
        self.revive().await
    }

    /// Publishes, and kills the daemon when that makes it write the object `name` with `method`.
    async fn kill_at(
        &mut self,
        kill: Fault,
        spoke: usize,
        method: Method,
        name: &str,
    ) -> Result<(), Violation> {
        let before = self.fired(kill, spoke);
        self.proxies[spoke].set_trap(kill, method, name);
        self.scenario.publish().await;
        self.until_fired(kill, spoke, before).await?;
        self.kill();
        self.proxies[spoke].clear_trap();
        Ok(())
    }

    /// Judges what a killed daemon left, and starts the next on sources that may have moved on.
    async fn revive(&mut self) -> Result<(), Violation> {
        self.inspect().await?;
        if self.rng.bool() {
            self.scenario.story.wander();
        }
        self.scenario.publish().await;
        match self.rng.u8(..4) {
            0 => self.daemon.restart_with_empty_cache().await,
            _ => self.daemon.restart().await,
        }
        Ok(())
    }

    async fn until_fired(
        &mut self,
        fault: Fault,
        spoke: usize,
        before: usize,
    ) -> Result<(), Violation> {
        let what = format!("a request that meets {fault:?}");
        self.until(&what, async |trial, _| trial.fired(fault, spoke) > before)
            .await
    }

    fn fired(&self, fault: Fault, spoke: usize) -> usize {
        self.proxies[spoke]
            .tally()
            .get(&fault)
            .copied()
            .unwrap_or_default()
    }

    fn front(&self, source: Source) -> &HttpServer {
        match source {
            Source::Git => self.scenario.sources.repository.http(),
            Source::Registry => self.scenario.sources.registry.http(),
        }
    }
}
