//! Takes the action of a button, as the person who pressed it.

use axum::{
    Form,
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::Redirect,
};
use lockstep_api::NamespacedName;
use lockstep_model::causes;
use lockstep_specs::{
    EditError,
    action::{self, ActionRequest, Actor},
};
use serde::Deserialize;

use super::{buttons::Offer, frame::Refusal, query::Parsed, visit::Visit};
use crate::http::rights::Right;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    premise: String,
    shown: String,
    /// The set's name, as the person has typed it to confirm deletions.
    name: String,
}

pub(super) async fn take(
    visit: Visit,
    Path(key): Path<NamespacedName>,
    Parsed(offer): Parsed<Offer>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Redirect, Refusal> {
    let (site, view) = (&visit.app.site, visit.set(&key).await?);
    let may_act = site.rights.allow(&visit.viewer, Right::Act(&key)).await?;
    let Some(person) = visit.viewer.person().filter(|_| may_act) else {
        return Err(not_done(
            StatusCode::FORBIDDEN,
            format!("you may not change set {key}"),
        ));
    };
    // Every browser says where a form is from, and no page can make it say otherwise.
    let origin = headers.get(header::ORIGIN).and_then(|it| it.to_str().ok());
    if origin.is_none() || origin != site.origin.as_deref() {
        return Err(not_done(
            StatusCode::FORBIDDEN,
            "the request does not come from a page at --dashboard-url",
        ));
    }
    if fields.shown != offer.shown(&view) {
        return Err(not_done(
            StatusCode::CONFLICT,
            format!("set {key} has changed since this was shown"),
        ));
    }
    if offer.deletes(&view) && fields.name.trim() != key.name {
        let why = format!("deletions are confirmed by the set's name, {}", key.name);
        return Err(not_done(StatusCode::UNPROCESSABLE_ENTITY, why));
    }
    let request = ActionRequest {
        action: offer.action(&view)?,
        actor: Actor::Person(person.clone()),
        status: Some(view.status()),
        premise: Some(fields.premise),
    };
    let location = visit.app.backend()?.location.as_person(person);
    if location.act(&key, request).await?? {
        Ok(Redirect::to(&visit.set_address(&key)))
    } else {
        Err(not_done(StatusCode::CONFLICT, "that has been done already"))
    }
}

fn not_done(status: StatusCode, why: impl Into<String>) -> Refusal {
    Refusal {
        status,
        title: "Nothing was done",
        why: why.into(),
    }
}

impl From<action::Refusal> for Refusal {
    fn from(refusal: action::Refusal) -> Self {
        match refusal {
            action::Refusal::Invalid(why) => not_done(StatusCode::UNPROCESSABLE_ENTITY, why),
            action::Refusal::Outdated(why) => not_done(StatusCode::CONFLICT, why),
            action::Refusal::Forbidden(why) => not_done(StatusCode::FORBIDDEN, why),
        }
    }
}

impl From<EditError> for Refusal {
    fn from(error: EditError) -> Self {
        let why = causes::chain(&error);
        match error {
            // The write may have arrived, and only its answer have been lost.
            EditError::Hub(error) if error.code().is_none() => Self {
                status: StatusCode::BAD_GATEWAY,
                title: "It is unknown whether this was done",
                why,
            },
            EditError::Hub(error) if error.code() == Some(403) => {
                not_done(StatusCode::FORBIDDEN, why)
            }
            _ => not_done(StatusCode::UNPROCESSABLE_ENTITY, why),
        }
    }
}
