//! Renders a draft again until the cluster has answered all that its charts look up.
//!
//! Helm never waits for a cluster, so a slow one holds up nobody else.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt as _, stream};
use lockstep_api::Reason;
use lockstep_model::ChartRevision;
use lockstep_render::{ClusterState, Lookup, Question, ReleaseName, Revision};
use lockstep_sync::Reader;

use super::placements::{self, Placements};
use crate::{
    build_spec::BuildSpec,
    builder::BuiltRelease,
    error::BuildError,
    objects::{BuiltObjects, Charge, NotRendered},
};

/// A round brings the answers to all lookups that do not depend on another's.
const MOST_ROUNDS: usize = 32;
/// All the answers for one rendering.
const MOST_MIB: usize = 32;
const READS_AT_ONCE: usize = 8;

/// The renderings of one draft for one target, and what that has answered so far.
pub(super) struct ChartRenderer<'a> {
    reader: &'a Reader,
    release: &'a BuiltRelease,
    spec: &'a BuildSpec,
    draft: &'a Arc<BuiltObjects>,
    state: ClusterState,
    placements: Placements,
    hides_objects: bool,
    memory: Charge,
}

impl<'a> ChartRenderer<'a> {
    /// `draft` is what `spec` gives for the files of `release`.
    pub(super) fn new(
        reader: &'a Reader,
        release: &'a BuiltRelease,
        spec: &'a BuildSpec,
        draft: &'a Arc<BuiltObjects>,
    ) -> Self {
        let mut placements = Placements::default();
        placements.learn(draft);
        Self {
            reader,
            release,
            spec,
            draft,
            state: ClusterState::default(),
            placements,
            hides_objects: false,
            memory: draft.charge(),
        }
    }

    pub(super) fn draft(&self) -> &'a Arc<BuiltObjects> {
        self.draft
    }

    pub(super) fn placements(&self) -> &Placements {
        &self.placements
    }

    /// Whether a chart was told that an object is not there which is, and so drew its values anew.
    pub(super) fn hides_objects(&self) -> bool {
        self.hides_objects
    }

    /// Until then, every chart is being installed.
    pub(super) fn set_revisions(&mut self, charts: &[ChartRevision]) {
        for chart in charts {
            let (namespace, name) = (chart.namespace.clone(), chart.name.clone());
            let (number, is_install) = (chart.revision, chart.is_install);
            let revisions = &mut self.state.revisions;
            revisions.insert(
                ReleaseName { namespace, name },
                Revision { number, is_install },
            );
        }
    }

    /// Each call draws random values anew.
    pub(super) async fn render(&mut self) -> Result<Arc<BuiltObjects>, BuildError> {
        let objects = self.render_with_answers().await?;
        // A chart may print an object only until it finds it. A kustomization could then no longer
        // give its new name to those that use it.
        let mut omitted = self.state.answers.clone();
        omitted.retain(|lookup, answer| {
            answer.is_some()
                && self.placements.of(lookup).is_ok_and(|it| it != *lookup)
                && !placements::has(&objects, lookup)
        });
        if omitted.is_empty() {
            return Ok(objects);
        }
        let hidden = omitted.keys().map(|it| (it.clone(), None));
        self.state.answers.extend(hidden);
        let again = self.render_with_answers().await?;
        if omitted.keys().any(|it| placements::has(&again, it)) {
            self.hides_objects = true;
            return Ok(again);
        }
        self.state.answers.extend(omitted);
        Ok(objects)
    }

    async fn render_with_answers(&mut self) -> Result<Arc<BuiltObjects>, BuildError> {
        let draft = self.draft;
        if !draft.vary() {
            return Ok(draft.clone());
        }
        // The draft's lookups are the likely ones. One that fails may not be needed here.
        let likely = draft.charts().iter().flat_map(|chart| &chart.lookups);
        let likely = likely.filter(|it| !self.state.answers.contains_key(it));
        self.ask(likely.cloned().collect(), false).await?;
        let input = (&self.release.snapshot, self.spec);
        for _ in 0..MOST_ROUNDS {
            let (builder, cluster) = (&self.release.builder, self.reader.cluster());
            match builder
                .render(draft, input, cluster, self.state.clone())
                .await
            {
                Ok(objects) if self.forget_misplaced(&objects) => {}
                Ok(objects) => return Ok(objects),
                Err(NotRendered::Asks(Question::Lookups(open))) => self.ask(open, true).await?,
                Err(NotRendered::Asks(Question::Capabilities)) => {}
                Err(NotRendered::Failed(error)) => {
                    // What the chart misses may come.
                    return Err(error.transient_if(draft.charts().iter().any(|it| it.looks_up)));
                }
            }
        }
        let message = format!(
            "the chart still looks up other objects after {MOST_ROUNDS} renderings: their names must not be random"
        );
        Err(BuildError::new(Reason::HelmFailed, message))
    }

    /// Drops the answers that are from another place than `objects` go to, and tells whether there
    /// were any. The draft may lack an object, or have it under another name.
    fn forget_misplaced(&mut self, objects: &BuiltObjects) -> bool {
        let Self {
            state, placements, ..
        } = self;
        let asked = state.answers.keys();
        let asked = asked.map(|it| (it.clone(), placements.of(it).ok()));
        let mut asked: Vec<_> = asked.collect();
        placements.learn(objects);
        asked.retain(|(lookup, place)| placements.of(lookup).ok() != *place);
        for (lookup, _) in &asked {
            state.answers.remove(lookup);
        }
        !asked.is_empty()
    }

    /// Only "not found" is an empty answer. Any failure leaves its lookup open, and that of the first
    /// fails the build if it `is_needed`.
    async fn ask(&mut self, lookups: Vec<Lookup>, is_needed: bool) -> Result<(), BuildError> {
        let (reader, placements) = (self.reader, &self.placements);
        let read = |lookup: Lookup| async move {
            let answer = look_up(reader, placements, &lookup).await;
            (lookup, answer)
        };
        let mut answers = stream::iter(lookups)
            .map(read)
            .buffered(READS_AT_ONCE)
            .enumerate();
        while let Some((index, (lookup, answer))) = answers.next().await {
            let answer = match answer {
                Ok(answer) => answer,
                Err(error) if is_needed && index == 0 => {
                    // Its name may be from a Secret.
                    let mut secrets = self.draft.secrets.clone();
                    self.state
                        .add_secrets(self.state.answers.keys(), &mut secrets);
                    return Err(error.within(&lookup).redacted(&secrets));
                }
                Err(_) => continue,
            };
            self.memory.add(answer.as_ref().map_or(0, Bytes::len))?;
            if self.memory.bytes() >> 20 >= MOST_MIB {
                let message =
                    format!("what the chart looks up is more than the limit of {MOST_MIB} MiB");
                return Err(BuildError::new(Reason::HelmFailed, message).transient_if(true));
            }
            self.state.answers.insert(lookup, answer);
        }
        Ok(())
    }
}

async fn look_up(
    reader: &Reader,
    placements: &Placements,
    lookup: &Lookup,
) -> Result<Option<Bytes>, BuildError> {
    let place = placements.of(lookup)?;
    let kind = (&*place.api_version, &*place.kind);
    let (namespace, name) = (place.namespace.as_deref(), place.name.as_deref());
    Ok(match reader.read(kind, namespace, name).await? {
        Some(answer) if place != *lookup => Some(placements::named_as(lookup, answer)),
        answer => answer,
    })
}
