//! Templates, and the sets that items make of them.

use super::*;
use crate::Label;

fn parsed(items: &Value, spec: &Value) -> Result<SetGeneratorSpec, String> {
    let mut all = items.clone();
    all["source"] = json!({"type": "Git", "git": {"url": "https://example.com/team/shop.git", "branch": "main"}});
    all["template"] = json!({"metadata": {"name": "app-${item.name}"}, "spec": spec});
    all["template"]["spec"]["clusters"] = json!({"selector": {}});
    let manifest = json!({"apiVersion": API_VERSION, "kind": "SetGenerator", "metadata": {"name": "apps"}, "spec": all});
    SetGenerator::from_json(&manifest)
        .map(|it| it.spec)
        .map_err(|it| it.to_string())
}

fn pull_requests() -> Value {
    json!({"pullRequests": {"type": "Gitea", "secretRef": {"name": "forge"}}})
}

#[test]
fn a_value_stays_one_value() {
    let fields = json!({"text": "a\n  b: ${item.count}", "count": 3, "deep": {"on": [true]}});
    let item = Item::of_fields(fields.as_object().unwrap());
    for (text, expected) in [
        ("${item.text}", json!("a\n  b: ${item.count}")),
        ("${item.count}", json!("3")),
        ("${item.count|int}", json!(3)),
        ("${item.deep.on.0|bool}", json!(true)),
        (
            "${item.zone:-a}-${vars.x}-$${item.count}",
            json!("a-${vars.x}-${item.count}"),
        ),
    ] {
        let mut value = json!(text);
        item.fill(&mut value, &FieldPath::default()).unwrap();
        assert_eq!(value, expected);
    }
    for text in [
        "${item.zone}",
        "${item.count",
        "${item.text|int}",
        "x${item.count|int}",
        "${item.deep}",
    ] {
        assert!(
            item.fill(&mut json!(text), &FieldPath::default()).is_err(),
            "{text}"
        );
    }
}

#[test]
fn a_template_is_checked_before_there_is_an_item() {
    let (folders, files) = (
        json!({"folders": {"include": ["*"]}}),
        json!({"files": {"include": ["*"]}}),
    );
    assert!(parsed(&files, &json!({"apply": {"timeout": "${item.timeout}"}})).is_ok());
    for (items, spec, expected) in [
        (
            &folders,
            json!({"build": {"path": "${item.pth}"}}),
            "spec.template.spec.build.path: the item has no field pth",
        ),
        (
            &files,
            json!({"build": {"pth": "${item.path}"}}),
            "unknown field `pth`",
        ),
        (&files, json!({"paused": "${item.paused}"}), "invalid type"),
        (
            &json!({"list": [{"name": "a"}, {"name": "a"}]}),
            json!({}),
            "spec.list[1]: app-a is listed twice",
        ),
        (
            &pull_requests(),
            json!({"apply": {"namespace": "pr-${item.number}"}}),
            "acts as a named account",
        ),
        (&json!({}), json!({}), "give exactly one of"),
    ] {
        let error = parsed(items, &spec).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_pull_requests_set_is_confined_whatever_its_template_says() {
    let apply = json!({"serviceAccountName": "previews", "serviceAccountNamespace": "ci", "adopt": "Always", "scope": "Any"});
    let generator = parsed(
        &pull_requests(),
        &json!({"apply": apply, "deletionPolicy": "Orphan", "source": {"type": "Git", "git": {"url": "git@example.com:team/Shop"}}}),
    )
    .unwrap();
    let commit = "a".repeat(40);
    let item = Item::of_pull_request(7, ["Fix/${vars.key}", "main", &commit, "ann"]);
    let (manifest, _) = generator.set_for("default", &item).unwrap();
    let spec = &manifest["spec"];
    let fields = ["namespace", "adopt", "scope", "temporaryNamespace"].map(|it| &spec["apply"][it]);
    assert_eq!(
        json!(fields),
        json!(["app-fix-vars-key-7", "Never", "Namespace", true])
    );
    assert_eq!(
        (&spec["source"]["git"]["commit"], &spec["deletionPolicy"]),
        (&json!(commit), &json!("Delete"))
    );
    assert_eq!(item.get("branch"), Some("Fix/_{vars.key}"));
}

proptest::proptest! {
    #[test]
    fn any_branch_gives_a_name(branch in r"\PC{0,80}|[a-zA-Z_/.-]{0,80}", number: u64) {
        let item = Item::of_pull_request(number, [&branch, "", "", ""]);
        assert!(item.get("name").unwrap().parse::<Label>().is_ok());
    }
}
