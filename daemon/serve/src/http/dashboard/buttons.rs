//! What a page offers to do. An address names the action exactly, for the page that shows it and for the
//! form that takes it.

use aws_lc_rs::digest::{SHA256, digest};
use lockstep_api::{
    Approval, ApprovalSubject, Label, NamespacedName, SetView, StepAction, Text, listed,
};
use lockstep_model::{Hold, ObjectKey};
use lockstep_specs::action::{self, Action, PauseScope, Refusal};
use lockstep_status::explain::{self, Tone};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{parts, visit::Visit};

/// How many objects of a held prune are listed before the rest is folded away.
const HELD_SHOWN: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub(super) enum Offer {
    Approve {
        wave: Label,
        release: Text,
    },
    Overrule {
        wave: Label,
        check: Label,
        release: Text,
    },
    Prune {
        id: Text,
    },
    Pause,
    Resume,
    Sync,
    RollBack {
        release: String,
    },
    Unpin,
    Promote {
        release: String,
        revision: String,
    },
    Trigger {
        plan: Label,
    },
}

impl Offer {
    /// What it does to `view`.
    pub(super) fn action(&self, view: &SetView) -> Result<Action, Refusal> {
        let approve = |subject, id| Action::Approve(vec![Approval { subject, id }]);
        let set = view
            .set
            .as_ref()
            .ok_or_else(|| Refusal::Invalid(format!("set {} is refused", view.key)))?;
        Ok(match self.clone() {
            Self::Approve { wave, release } => approve(ApprovalSubject::Wave(wave), release),
            Self::Overrule {
                wave,
                check,
                release,
            } => approve(ApprovalSubject::Check { wave, name: check }, release),
            Self::Prune { id } => approve(ApprovalSubject::Prune, id),
            Self::Pause => Action::Pause,
            Self::Resume => Action::Resume(PauseScope::default()),
            Self::Sync => Action::Sync,
            Self::RollBack { release } => Action::Pin(Some(release)),
            Self::Unpin => Action::Pin(None),
            Self::Promote { release, revision } => Action::Promote(action::promotion(
                set,
                &view.promotable,
                Some(&release),
                Some(&revision),
            )?),
            Self::Trigger { plan } => Action::Trigger(Action::trigger(plan, Vec::new())),
        })
    }

    /// What its page shows of `view` that the set's spec and status do not hold, and that must still be so.
    pub(super) fn shown(&self, view: &SetView) -> String {
        match self {
            Self::Unpin => view.source.polled.clone().unwrap_or_default(),
            Self::Trigger { .. } => {
                let clusters = view.targets.iter().filter(|it| !it.leaving);
                let names: Vec<_> = clusters.map(|it| it.cluster.to_string()).collect();
                hex::encode(digest(&SHA256, names.join(" ").as_bytes()))
            }
            _ => String::new(),
        }
    }

    /// Whether it is confirmed by the set's name.
    pub(super) fn deletes(&self, view: &SetView) -> bool {
        let Self::Trigger { plan } = self else {
            return matches!(self, Self::Prune { .. });
        };
        let plans = view.set.iter().flat_map(|it| &it.spec.plans);
        let phases = plans
            .filter(|it| it.name == *plan)
            .flat_map(|it| &it.phases);
        phases
            .flat_map(|it| &it.steps)
            .any(|it| it.action == StepAction::Delete)
    }

    /// Leads to the page that shows what it would do.
    pub(super) fn link(&self, visit: &Visit, set: &NamespacedName, label: &str) -> Markup {
        html! { a href=(visit.address_below(set, "act", self)) { (label) } }
    }

    /// The same for what the page is waiting for.
    pub(super) fn main_link(&self, visit: &Visit, set: &NamespacedName, label: &str) -> Markup {
        html! { a.button.primary href=(visit.address_below(set, "act", self)) { (label) } }
    }

    /// The form that takes it, as long as `view` is still true.
    pub(super) fn form(&self, visit: &Visit, view: &SetView, controls: &Markup) -> Markup {
        let action = self.action(view).ok().zip(view.set.as_ref());
        let premise = action.map(|(action, set)| action.premise(set, view.release.as_deref()));
        html! { @if let Some(premise) = premise {
            form.actions method="post" action=(visit.address_below(&view.key, "act", self)) {
                input type="hidden" name="premise" value=(premise);
                input type="hidden" name="shown" value=(self.shown(view));
                (controls)
            }
        } }
    }
}

/// The buttons that need no second look.
pub(super) fn of_set(visit: &Visit, view: &SetView) -> Markup {
    let spec = view.set.as_ref().map(|it| &it.spec);
    let is_paused = spec.is_some_and(|it| it.paused);
    let has_pauses = spec.is_some_and(|it| it.pauses.iter().any(|pause| pause.until > visit.now));
    let button = |offer: Offer, label| offer.form(visit, view, &html! { button { (label) } });
    html! {
        div.actions {
            @if !is_paused { (button(Offer::Sync, "Sync")) (button(Offer::Pause, "Pause")) }
            @if is_paused || has_pauses { (button(Offer::Resume, "Resume")) }
            @if view.is_pinned() { (Offer::Unpin.main_link(visit, &view.key, "Remove the pin…")) }
        }
    }
}

/// The objects of a held prune, and why it is held.
pub(super) fn held_objects(hold: &Hold, shown: usize) -> Markup {
    let (shown, folded) = hold.objects.split_at(hold.objects.len().min(shown));
    let list = |objects: &[ObjectKey]| html! { ul { @for object in objects { li { code { (object) } } } } };
    html! {
        p { "They are held because " (listed(&hold.causes, ", and ")) "." }
        (list(shown))
        @if !folded.is_empty() { details { summary { (folded.len()) " more" } (list(folded)) } }
    }
}

/// Deletions that wait on one cluster, with the ways to approve them.
pub(super) fn held_prune(
    visit: &Visit,
    set: &NamespacedName,
    cluster: &NamespacedName,
    hold: &Hold,
) -> Markup {
    let body = html! {
        (held_objects(hold, HELD_SHOWN))
        div.actions {
            @if let Ok(id) = hold.id.parse() { (Offer::Prune { id }.main_link(visit, set, "Review the deletions…")) }
            (visit.command(&explain::approve_prune(set, &hold.id)))
        }
    };
    parts::banner(
        Tone::Warning,
        &format!("Deletions on {} wait for approval", cluster.name),
        &body,
    )
}
