//! What a viewer may see and do.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use futures::{StreamExt as _, TryStreamExt as _, stream};
use lockstep_api::{NamespacedName, Person, ResourceSpec, RootSyncSetSpec};
use lockstep_model::causes;
use lockstep_specs::hub::{Hub, Permission};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::guard::{Unanswered, Viewer};

/// How long the hub's answer stands.
const FRESH: Duration = Duration::from_secs(15);
/// How long it stands while the hub gives no other. Nobody can take a right away then.
const KEPT: Duration = Duration::from_hours(1);
/// How long a page waits for the hub, where it has an older answer.
const PATIENCE: Duration = Duration::from_secs(2);
const QUESTIONS_AT_ONCE: usize = 16;

/// The flags that give rights where there is no hub to.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Sign-in")]
#[group(requires = "oidc_issuer", conflicts_with = "hub")]
#[expect(clippy::struct_field_names, reason = "each is the name of a flag")]
pub(super) struct GroupArgs {
    /// With --config, a group that may see everything; may be repeated
    #[arg(long, value_name = "GROUP")]
    read_group: Vec<String>,

    /// With --config, a group that may also press the buttons; may be repeated
    #[arg(long, value_name = "GROUP")]
    act_group: Vec<String>,

    /// With --config, a group that may also read containers' logs; may be repeated
    #[arg(long, value_name = "GROUP")]
    log_group: Vec<String>,
}

impl GroupArgs {
    pub(super) fn is_empty(&self) -> bool {
        self.read_group.is_empty() && self.act_group.is_empty() && self.log_group.is_empty()
    }
}

/// Something that a viewer may be allowed.
#[derive(Debug, Clone, Copy)]
pub(super) enum Right<'a> {
    /// To list the objects with this plural, in one namespace or in all.
    List(&'static str, Option<&'a str>),
    /// To see a set, with its diffs and its pods.
    See(&'a NamespacedName),
    /// To change a set, and to have a revision of one's choice built with its Secrets.
    Act(&'a NamespacedName),
    /// To read the logs of a set's containers.
    ReadLogs(&'a NamespacedName),
}

impl Right<'_> {
    /// To see what is about all namespaces.
    pub(super) const SEE_ALL: Self = Self::List(RootSyncSetSpec::PLURAL, None);

    fn permission(self) -> Permission {
        let on_set = |verb, subresource, key: &NamespacedName| Permission {
            verb,
            resource: RootSyncSetSpec::PLURAL,
            subresource,
            namespace: Some(key.namespace.clone()),
            name: Some(key.name.clone()),
        };
        match self {
            Self::List(resource, namespace) => Permission {
                verb: "list",
                resource,
                namespace: namespace.map(str::to_owned),
                ..Permission::default()
            },
            Self::See(set) => on_set("get", None, set),
            Self::Act(set) => on_set("patch", None, set),
            Self::ReadLogs(set) => on_set("get", Some("log"), set),
        }
    }
}

/// Who decides about persons.
#[derive(Debug)]
pub(super) enum Rights {
    Groups(GroupArgs),
    Hub(Box<Hub>, Mutex<Answers>),
}

/// What the hub has last said, and when.
#[derive(Debug, Default)]
pub(super) struct Answers {
    by_person: HashMap<Person, HashMap<Permission, (bool, Instant)>>,
    /// When it last gave none. A page asks several times, and must not wait for each.
    silent_at: Option<Instant>,
}

impl Default for Rights {
    fn default() -> Self {
        Self::Groups(GroupArgs::default())
    }
}

impl Rights {
    pub(super) async fn allow(
        &self,
        viewer: &Viewer,
        right: Right<'_>,
    ) -> Result<bool, Unanswered> {
        let Viewer::Person(person) = viewer else {
            return Ok(matches!(right, Right::List(..) | Right::See(_)));
        };
        Ok(match (self, right) {
            (Self::Hub(hub, answers), _) => ask(hub, answers, person, right.permission()).await?,
            (Self::Groups(flags), Right::Act(_)) => person.is_in(&flags.act_group),
            (Self::Groups(flags), Right::ReadLogs(_)) => person.is_in(&flags.log_group),
            (Self::Groups(flags), Right::List(..) | Right::See(_)) => {
                [&flags.read_group, &flags.act_group, &flags.log_group]
                    .iter()
                    .any(|it| person.is_in(it))
            }
        })
    }

    /// Those of `objects`, which are of the kind `S`, that `viewer` may list.
    pub(super) async fn listed<S: ResourceSpec, T: Sync>(
        &self,
        viewer: &Viewer,
        mut objects: Vec<T>,
        namespace: fn(&T) -> &str,
    ) -> Result<Vec<T>, Unanswered> {
        if let Some(open) = self
            .namespaces::<S>(viewer, || objects.iter().map(namespace).collect())
            .await?
        {
            objects.retain(|it| open.contains(namespace(it)));
        }
        Ok(objects)
    }

    /// Those of `all` namespaces in which `viewer` may list the kind `S`, unless they may in every one.
    pub(super) async fn namespaces<'a, S: ResourceSpec>(
        &self,
        viewer: &Viewer,
        all: impl FnOnce() -> BTreeSet<&'a str>,
    ) -> Result<Option<BTreeSet<String>>, Unanswered> {
        if self.allow(viewer, Right::List(S::PLURAL, None)).await? {
            return Ok(None);
        }
        let namespaces: Vec<_> = all().into_iter().map(str::to_owned).collect();
        let check = |namespace: String| async {
            let is_allowed = self
                .allow(viewer, Right::List(S::PLURAL, Some(&namespace)))
                .await?;
            Ok(is_allowed.then_some(namespace))
        };
        let checks = stream::iter(namespaces)
            .map(check)
            .buffer_unordered(QUESTIONS_AT_ONCE);
        let answers: Vec<_> = checks.try_collect().await?;
        Ok(Some(answers.into_iter().flatten().collect()))
    }
}

async fn ask(
    hub: &Hub,
    answers: &Mutex<Answers>,
    person: &Person,
    permission: Permission,
) -> Result<bool, Unanswered> {
    let (known, is_silent) = {
        let Answers {
            by_person,
            silent_at,
        } = &*answers.lock();
        let known = by_person
            .get(person)
            .and_then(|it| it.get(&permission).copied());
        (
            known.filter(|(_, at)| at.elapsed() < KEPT),
            silent_at.is_some_and(|at| at.elapsed() < FRESH),
        )
    };
    if let Some((is_allowed, _)) = known.filter(|(_, at)| is_silent || at.elapsed() < FRESH) {
        return Ok(is_allowed);
    }
    let patience = if known.is_some() || is_silent {
        PATIENCE
    } else {
        Duration::MAX
    };
    let is_allowed = match timeout(patience, hub.allows(person, &permission)).await {
        Ok(Ok(is_allowed)) => is_allowed,
        failure => {
            let error = failure
                .ok()
                .and_then(Result::err)
                .map(|it| causes::chain(&it));
            tracing::warn!(error, "the hub does not say what a person may do");
            answers.lock().silent_at = Some(Instant::now());
            return known.map(|(is_allowed, _)| is_allowed).ok_or(Unanswered);
        }
    };
    let Answers {
        by_person: answers,
        silent_at,
    } = &mut *answers.lock();
    *silent_at = None;
    if !answers.contains_key(person) {
        answers.retain(|_, own| {
            own.retain(|_, (_, at)| at.elapsed() < KEPT);
            !own.is_empty()
        });
    }
    answers
        .entry(person.clone())
        .or_default()
        .insert(permission, (is_allowed, Instant::now()));
    Ok(is_allowed)
}
