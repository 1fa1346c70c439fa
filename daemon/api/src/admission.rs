//! The rules of a hub that depend on who makes a change, which a CRD's own rules cannot see.

use serde_json::{Value, json};

use super::{ACTIONS, GROUP, ResourceSpec, RootSyncSetSpec};

/// The admission policy for changes to sets, and its binding.
pub fn policy() -> [Value; 2] {
    let (version, name) = (
        "admissionregistration.k8s.io/v1",
        format!("{}.{GROUP}", RootSyncSetSpec::PLURAL),
    );
    let rule = json!({
        "apiGroups": [GROUP], "apiVersions": ["*"], "resources": [RootSyncSetSpec::PLURAL], "operations": ["UPDATE"],
    });
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule]},
        "variables": variables(),
        "validations": validations(),
    });
    [
        json!({"apiVersion": version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec}),
        json!({
            "apiVersion": version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name},
            "spec": {"policyName": name, "validationActions": ["Deny"]},
        }),
    ]
}

fn variables() -> Value {
    let actions = |object: &str| {
        format!("{object}.metadata.?annotations[?'{ACTIONS}'].orValue('').split('\\n')")
    };
    let variables = [
        ("oldWaves", "oldObject.spec.?rollout.?waves.orValue([])".to_owned()),
        (
            "closedWaves",
            "variables.oldWaves.filter(w, size(w.?approvers.orValue([])) > 0 \
             && !w.approvers.exists(g, g in request.userInfo.groups)).map(w, string(w.name))"
                .to_owned(),
        ),
        (
            "newApprovals",
            "object.spec.?approvals.orValue([]).filter(a, !(a in oldObject.spec.?approvals.orValue([])))".to_owned(),
        ),
        ("oldActions", actions("oldObject")),
        ("actions", actions("object")),
        (
            "mayEscalate",
            format!(
                "authorizer.group('{GROUP}').resource('{}').namespace(request.namespace).name(request.name)\
                 .check('escalate').allowed()",
                RootSyncSetSpec::PLURAL
            ),
        ),
    ];
    let variables = variables.into_iter();
    variables
        .map(|(name, cel)| json!({"name": name, "expression": cel}))
        .collect()
}

fn validations() -> Value {
    let closed = "variables.closedWaves.join(', ')";
    json!([
        {
            "expression": "variables.closedWaves.all(w, variables.newApprovals.all(a, \
                a['for'] != 'wave/' + w && !a['for'].startsWith('check/' + w + '/')))",
            "messageExpression": format!("'only its approvers may approve a wave, and you are not among those of ' + {closed}"),
            "reason": "Forbidden",
        },
        {
            // Any change to the waves could lead a cluster round the one that is closed.
            "expression": "size(variables.closedWaves) == 0 \
                || object.spec.?rollout.?waves.orValue([]) == variables.oldWaves || variables.mayEscalate",
            "messageExpression": format!("'changing the waves needs the verb escalate, or to be among the approvers of ' + {closed}"),
            "reason": "Forbidden",
        },
        {
            "expression": "variables.actions.all(line, line == '' || line in variables.oldActions \
                || line.split('\\t')[?1] == optional.of(request.userInfo.username)) || variables.mayEscalate",
            "message": format!("a new line of the annotation {ACTIONS} must name the user who writes it"),
            "reason": "Forbidden",
        },
    ])
}
