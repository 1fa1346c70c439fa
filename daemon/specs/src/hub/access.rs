//! Asks the hub who someone is, and what they may do there.

use k8s_openapi::api::{
    authentication::v1::{SelfSubjectReview, TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, api::PostParams};
use lockstep_api::{GROUP, Person};

use super::client::{Hub, HubError, request};

/// The API server puts every user into it, those who are impersonated too.
const EVERYONE: &str = "system:authenticated";

/// Something that RBAC can allow on one of Lockstep's kinds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Permission {
    /// Such as `get`.
    pub verb: &'static str,
    /// The kind's plural.
    pub resource: &'static str,
    /// A part of it, such as `log`.
    pub subresource: Option<&'static str>,
    /// Without one, in all.
    pub namespace: Option<String>,
    /// Without one, on all objects.
    pub name: Option<String>,
}

impl Hub {
    /// The user whom the hub takes this connection for.
    pub async fn own_user(&self) -> Result<Person, HubError> {
        let (api, params, review) = (
            Api::all(self.client.clone()),
            PostParams::default(),
            SelfSubjectReview::default(),
        );
        let review = request("ask the hub who you are", api.create(&params, &review)).await?;
        Ok(person(
            review
                .status
                .and_then(|it| it.user_info)
                .unwrap_or_default(),
        ))
    }

    /// The user whose `token` this is, if the hub accepts it.
    pub async fn user_of(&self, token: &str) -> Result<Option<Person>, HubError> {
        let review = TokenReview {
            spec: TokenReviewSpec {
                token: Some(token.to_owned()),
                audiences: None,
            },
            ..TokenReview::default()
        };
        let (api, params) = (Api::all(self.client.clone()), PostParams::default());
        let review = request("have the hub review a token", api.create(&params, &review)).await?;
        let status = review.status.filter(|it| it.authenticated == Some(true));
        Ok(status.and_then(|it| it.user).map(person))
    }

    /// Whether the hub's RBAC gives `person` this permission.
    pub async fn allows(&self, person: &Person, permission: &Permission) -> Result<bool, HubError> {
        let attributes = ResourceAttributes {
            group: Some(GROUP.to_owned()),
            verb: Some(permission.verb.to_owned()),
            resource: Some(permission.resource.to_owned()),
            subresource: permission.subresource.map(str::to_owned),
            namespace: permission.namespace.clone(),
            name: permission.name.clone(),
            ..ResourceAttributes::default()
        };
        let review = SubjectAccessReview {
            spec: SubjectAccessReviewSpec {
                user: Some(person.name.clone()),
                groups: Some([&person.groups[..], &[EVERYONE.to_owned()]].concat()),
                resource_attributes: Some(attributes),
                ..SubjectAccessReviewSpec::default()
            },
            ..SubjectAccessReview::default()
        };
        let (api, params) = (Api::all(self.client.clone()), PostParams::default());
        let review = request(
            "ask the hub what a person may do",
            api.create(&params, &review),
        )
        .await?;
        Ok(review.status.is_some_and(|it| it.allowed))
    }

    /// A connection whose requests impersonate `person`.
    pub(crate) fn as_person(&self, person: &Person) -> Self {
        let mut config = kube::Config::clone(&self.as_target.0);
        config.auth_info.impersonate = Some(person.name.clone());
        config.auth_info.impersonate_groups = Some(person.groups.clone());
        Self::new(config)
    }
}

fn person(user: UserInfo) -> Person {
    Person {
        name: user.username.unwrap_or_default(),
        groups: user.groups.unwrap_or_default(),
    }
}
