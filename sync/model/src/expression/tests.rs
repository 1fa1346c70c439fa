//! What expressions answer, which are refused, and that none runs away.

use serde_json::json;

use super::{Expression, ExpressionResult};

fn answer(source: &str) -> ExpressionResult {
    let object = json!({
        "kind": "Widget",
        "metadata": {"name": "a", "generation": 2, "labels": {"a.io/b": "c"}},
        "spec": {"replicas": 2, "many": (0..1000).collect::<Vec<_>>(), "text": "x".repeat(100_000)},
        "status": {
            "phase": "Up",
            "replicas": 1,
            "nothing": null,
            "conditions": [{"type": "Synced", "status": "False"}, {"type": "Ready", "status": "True"}, {"type": "Old", "observedGeneration": 1}],
            "since": "2020-01-01T10:00:00Z",
        },
    });
    Expression::compile(source).unwrap().evaluate(&object)
}

#[test]
fn the_usual_forms_are_understood() {
    for source in [
        "status.phase == 'Up'",
        "self.status.phase in ['Up', 'Running'] && object.kind == kind",
        "status.replicas + 1 == spec.replicas",
        "status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')",
        "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
        "status.conditions.exists_one(c, c.type == 'Ready')",
        "conditions.Ready.status == 'True' && !has(conditions.Old)",
        "now - timestamp(status.since) > duration('1h30m')",
        "timestamp(status.since) + duration('90m') == timestamp('2020-01-01T12:30:00+01:00')",
        "timestamp(status.since).getHours('+01:00') == 11 && duration('2m').getSeconds() == 120",
        "timestamp(status.since).getHours('Asia/Tokyo') == 19",
        "status.conditions.map(c, c.type)[0].startsWith('Sy')",
        "!has(status.nothing) && !has(data.key)",
        "status.?absent.orValue('none') == 'none' && optional.of(1).hasValue()",
        "metadata.labels['a.io/b'].matches('^[a-c]$') && matches(kind, 'W')",
        "type(status.phase) == string && size(status.phase) == 2",
        "status.absent == 1 || {'a': true}['a']",
        "spec.many.map(n, n * 2).all(n, n < 2000)",
    ] {
        assert_eq!(answer(source), ExpressionResult::Yes, "{source}");
        assert_eq!(
            answer(&format!("!({source})")),
            ExpressionResult::No,
            "{source}"
        );
    }
}

#[test]
fn what_is_not_there_yet_is_no_fault_of_the_rule() {
    assert_eq!(
        answer("status.url != ''"),
        ExpressionResult::Absent("url".into())
    );
    assert!(matches!(
        answer("status.conditions[3].type == ''"),
        ExpressionResult::Absent(_)
    ));
    assert!(matches!(
        answer("status.phase"),
        ExpressionResult::Broken(_)
    ));
    assert!(matches!(
        answer("status.phase > 1"),
        ExpressionResult::Broken(_)
    ));
}

#[test]
fn a_bad_expression_is_refused_with_the_cause() {
    for (source, cause) in [
        (" ", "1 to 2048 bytes"),
        (&"true && ".repeat(300), "1 to 2048 bytes"),
        ("status.phase ==", "not valid CEL at line 1, column 16"),
        ("staus.ready", "staus is not known"),
        ("[1].all(x, y)", "y is not known"),
        ("[1].all(x, true) && x", "x is not known"),
        ("status.phase.beginsWith('a')", "no function beginsWith"),
        ("kind.matches('(')", "not a usable pattern"),
        ("kind.matches('(a{999}){999}')", "not a usable pattern"),
        ("kind.matches(kind)", "pattern in quotes"),
        (&format!("{}1", "1+".repeat(30)), "nested more than"),
        (&format!("self{}", ".a".repeat(1000)), "limit"),
        (&"(".repeat(2000), "not valid CEL"),
    ] {
        let refusal = Expression::compile(source).err().unwrap_or_default();
        assert!(refusal.contains(cause), "{source}: {refusal}");
    }
}

#[test]
fn the_deepest_expression_fits_the_stack_of_a_task() {
    assert_eq!(
        answer(&format!("{}1 == 23", "1+".repeat(22))),
        ExpressionResult::Yes
    );
}

#[test]
fn an_expression_that_would_run_away_is_ended() {
    for source in [
        "spec.many.all(a, spec.many.all(b, spec.many.all(c, true)))",
        "spec.many.exists(a, spec.many.exists(b, spec.many.exists(c, false))) || true",
        "spec.many.all(a, self == self)",
        "spec.many.map(a, spec.text).size() > 0",
        "spec.many.all(a, !spec.text.contains('y'))",
        "spec.text.matches('y')",
        &format!(
            "[spec.text]{}.size() > 0",
            ".map(s, s + s + s + s)".repeat(15)
        ),
    ] {
        let ended = ExpressionResult::Broken("it costs too much".into());
        assert_eq!(answer(source), ended, "{source}");
    }
}
