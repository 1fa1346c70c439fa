//! From a provider's claims to a person.

use lockstep_api::Person;
use serde_json::{Map, Value};

use crate::{OidcArgs, SignInError};

/// Kubernetes keeps such names for itself, and its most powerful group has one.
const RESERVED: &str = "system:";

/// Which claims name a person, and how.
#[derive(Debug)]
pub(crate) struct Naming {
    username_claim: String,
    groups_claim: String,
    username_prefix: String,
    groups_prefix: String,
}

impl Naming {
    /// On a hub, a prefix keeps the provider's names apart from those that RBAC knows already.
    pub(crate) fn new(args: &OidcArgs, is_on_hub: bool) -> Self {
        let usual = if is_on_hub { "oidc:" } else { "" };
        let prefix = |given: &Option<String>| given.as_deref().unwrap_or(usual).to_owned();
        Self {
            username_claim: args.oidc_username_claim.clone(),
            groups_claim: args.oidc_groups_claim.clone(),
            username_prefix: prefix(&args.oidc_username_prefix),
            groups_prefix: prefix(&args.oidc_groups_prefix),
        }
    }

    /// Whether `claims` has all that it looks for.
    pub(crate) fn is_met_by(&self, claims: &Map<String, Value>) -> bool {
        claims.contains_key(&self.username_claim) && claims.contains_key(&self.groups_claim)
    }

    pub(crate) fn person(&self, claims: &Map<String, Value>) -> Result<Person, SignInError> {
        let (claim, refuse) = (&self.username_claim, |why| Err(SignInError::Claims(why)));
        let Some(name) = claims
            .get(claim)
            .and_then(Value::as_str)
            .filter(|it| !it.is_empty())
        else {
            return refuse(format!(
                "the provider has sent no claim {claim}: see --oidc-username-claim and --oidc-scope"
            ));
        };
        if claim == "email" && claims.get("email_verified") == Some(&Value::Bool(false)) {
            return refuse(format!("the provider has not verified the address {name}"));
        }
        // A header loses the white space at its ends, which would make one name of two.
        let is_usable = |name: &String| {
            !name.starts_with(RESERVED) && name.trim() == name && !name.contains(char::is_control)
        };
        let name = format!("{}{name}", self.username_prefix);
        if !is_usable(&name) {
            return refuse(format!("nobody can sign in as {name:?}"));
        }
        let groups = match claims.get(&self.groups_claim) {
            Some(Value::Array(groups)) => groups,
            one => one.map_or(&[][..], std::slice::from_ref),
        };
        let groups = groups.iter().filter_map(Value::as_str);
        let groups = groups.map(|it| format!("{}{it}", self.groups_prefix));
        Ok(Person {
            name,
            groups: groups.filter(is_usable).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn person(claims: &Value) -> Result<Person, String> {
        let naming = Naming {
            username_claim: "email".into(),
            groups_claim: "groups".into(),
            username_prefix: String::new(),
            groups_prefix: String::new(),
        };
        naming
            .person(claims.as_object().unwrap())
            .map_err(|it| it.to_string())
    }

    #[test]
    fn no_claim_gives_a_name_that_kubernetes_keeps_for_itself() {
        let groups = json!(["shop", "system:masters", " system:masters", 7]);
        assert_eq!(
            person(&json!({"email": "a@example.com", "groups": groups}))
                .unwrap()
                .groups,
            ["shop"]
        );
        assert_eq!(
            person(&json!({"email": "system:admin"})).unwrap_err(),
            r#"nobody can sign in as "system:admin""#
        );
    }

    #[test]
    fn one_group_needs_no_list_and_an_address_must_not_be_unverified() {
        assert_eq!(
            person(&json!({"email": "a@example.com", "groups": "shop"}))
                .unwrap()
                .groups,
            ["shop"]
        );
        let unverified = person(&json!({"email": "a@example.com", "email_verified": false}));
        assert_eq!(
            unverified.unwrap_err(),
            "the provider has not verified the address a@example.com"
        );
        assert!(
            person(&json!({"sub": "1"}))
                .unwrap_err()
                .contains("no claim email")
        );
    }
}
