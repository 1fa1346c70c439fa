//! A diff as a comment for a pull request, within a size limit.
//!
//! All that a user or a cluster wrote goes into code, which Markdown does not interpret: so it can
//! add no markup, load no image and mention nobody.

use lockstep_api::listed;
use lockstep_status::explain::{clipped, counted, short_revision};
use lockstep_sync::Action;

use super::{
    findings::{FleetDiff, Group},
    lines,
};

/// The least limit that leaves room for the heading and one group.
pub const SMALLEST: u64 = 2_000;
/// A group with less room than this would show next to nothing.
const LEAST_SHARE: usize = 700;
/// Room for the sentence that says what was left out.
const NOTICE: usize = 100;
const LONGEST_LINE: usize = 500;

/// The comment, in at most `limit` bytes.
pub fn comment(diff: &FleetDiff, limit: usize) -> String {
    within(diff, limit, section)
}

/// The same with nothing but numbers and the clusters' names.
pub(crate) fn counts(diff: &FleetDiff, limit: usize) -> String {
    within(diff, limit, |group, _| heading(group))
}

fn within(diff: &FleetDiff, limit: usize, section: fn(&Group, usize) -> String) -> String {
    let (set, revision) = (diff.set.to_string(), short_revision(&diff.revision));
    let mut comment = format!(
        "### Lockstep diff of {} at {}\n\n{}.\n",
        code(&set),
        code(revision),
        diff.summary()
    );
    let mut room = limit.saturating_sub(comment.len() + NOTICE);
    let whole: Vec<_> = diff.groups.iter().map(|it| section(it, limit)).collect();
    let mut needs = 0;
    let fitting = whole.iter().take_while(|section| {
        needs += section.len().min(LEAST_SHARE);
        needs <= room
    });
    // Short sections get their space first, and the long ones share what is left.
    let mut order: Vec<_> = (0..fitting.count()).collect();
    order.sort_by_key(|&index| whole[index].len());
    let mut sections = vec![String::new(); order.len()];
    for (done, &index) in order.iter().enumerate() {
        let share = room / (order.len() - done);
        sections[index] = if whole[index].len() <= share {
            whole[index].clone()
        } else {
            section(&diff.groups[index], share)
        };
        room = room.saturating_sub(sections[index].len());
    }
    let left_out: usize = diff.groups[order.len()..]
        .iter()
        .map(|it| it.clusters.len())
        .sum();
    sections.extend((left_out > 0).then(|| {
        format!(
            "\nThere is no room for {}.\n",
            counted(left_out, "more cluster")
        )
    }));
    comment.extend(sections);
    comment
}

fn heading(Group { clusters, findings }: &Group) -> String {
    format!(
        "\n**{}: {}**\n\n{}\n",
        counted(clusters.len(), "cluster"),
        findings.summary(),
        code(&listed(clusters, ", "))
    )
}

/// One group, in at most `room` bytes. What needs the most attention comes first.
fn section(group: &Group, room: usize) -> String {
    let (heading, findings) = (heading(group), &group.findings);
    let mut outcomes: Vec<_> = findings.outcomes().collect();
    outcomes.sort_by_key(|outcome| !matches!(outcome.action, Action::Pruned | Action::Recreated));
    let errors = findings
        .errors
        .iter()
        .map(|error| format!("! error: {error}"));
    let warnings = findings
        .warnings
        .iter()
        .map(|warning| format!("# warning: {warning}"));
    let patches = findings.patches.iter();
    let patches = patches.flat_map(|it| [String::new()].into_iter().chain(lines::patch(it)));
    let lines = errors
        .chain(lines::listing(findings, outcomes))
        .chain(warnings)
        .chain(patches);
    let block = block(lines, room.saturating_sub(heading.len()));
    heading + &block
}

/// As many of `lines` as fit into `room` bytes, in a block of code that none of them can end.
fn block(mut lines: impl Iterator<Item = String>, room: usize) -> String {
    let (mut body, mut ticks, mut left_out) = (String::new(), 3, 0);
    while let Some(line) = lines.next() {
        let line = abridged(&lines::printable(&line));
        let needed = ticks.max(longest_ticks(&line) + 1);
        if body.len() + line.len() + 2 * needed + NOTICE > room {
            left_out = 1 + lines.count();
            break;
        }
        body.extend([&line, "\n"]);
        ticks = needed;
    }
    let fence = "`".repeat(ticks);
    let block = (!body.is_empty()).then(|| format!("\n{fence}diff\n{body}{fence}\n"));
    let notice = (left_out > 0).then(|| format!("\nCut short by {}.\n", counted(left_out, "line")));
    block.into_iter().chain(notice).collect()
}

/// A short `text` as a span of code.
pub(crate) fn code(text: &str) -> String {
    const LONGEST: usize = 300;
    let plain = |c: char| c == ' ' || (c.is_ascii_graphic() && c != '`');
    format!("`{}`", clipped(&text.replace(|c| !plain(c), "?"), LONGEST))
}

/// Cuts out the middle of a long line, as an error names its subject first and its cause last.
fn abridged(line: &str) -> String {
    if line.len() <= LONGEST_LINE {
        return line.to_owned();
    }
    let head = line.floor_char_boundary(LONGEST_LINE / 2);
    let tail = line.ceil_char_boundary(line.len() - LONGEST_LINE / 2);
    format!("{} … {}", &line[..head], &line[tail..])
}

fn longest_ticks(line: &str) -> usize {
    line.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use lockstep_sync::{ObjectDiff, ObjectKey, ObjectOutcome, SetId, ShortDigest};
    use proptest::prelude::*;

    use super::*;
    use crate::diff::findings::ClusterDiff;

    /// One cluster for each of `diffs`.
    fn diff(diffs: &[String]) -> FleetDiff {
        let mut diff = FleetDiff::new(SetId::new("default", "shop"), "`@all <b>".into());
        for (index, hunks) in diffs.iter().enumerate() {
            let patch = ObjectDiff {
                fields: Vec::new(),
                outcome: ObjectOutcome {
                    key: ObjectKey::new(("", "ConfigMap"), Some("shop"), "@all"),
                    action: Action::Configured,
                    note: None,
                },
                hunks: hunks.clone(),
                digest: ShortDigest::of_bytes(hunks.as_bytes()),
            };
            let findings = ClusterDiff {
                patches: vec![patch],
                ..ClusterDiff::default()
            };
            diff.add(format!("{}-{index}", "eu".repeat(30)), findings);
        }
        diff
    }

    /// What a renderer would interpret: all that is neither in a fenced block nor in a span.
    fn prose(comment: &str) -> String {
        let (mut prose, mut fence) = (String::new(), None);
        for line in comment.split(['\n', '\r']) {
            let ticks = line.trim_start().chars().take_while(|c| *c == '`').count();
            match fence {
                Some(open) if ticks >= open => fence = None,
                Some(_) => {}
                None if ticks >= 3 => fence = Some(ticks),
                None => prose.extend(line.split('`').step_by(2)),
            }
        }
        assert_eq!(fence, None, "a block is left open:\n{comment}");
        prose
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn any_survey_fits_and_keeps_its_text_in_code(
            diffs in prop::collection::vec("( `{0,7}(@all|<b>|é|\r){0,4}\n){0,90}", 1..14),
            limit in 2_000..9_000_usize,
        ) {
            let comment = comment(&diff(&diffs), limit);
            prop_assert!(comment.len() <= limit);
            prop_assert!(!prose(&comment).contains(['@', '<']), "{comment}");
        }
    }

    #[test]
    fn a_large_diff_gives_way_to_a_small_one_and_says_so() {
        let comment = comment(&diff(&["+large\n".repeat(5_000), "+small\n".into()]), 3_000);
        assert!(
            comment.contains("+small\n") && comment.contains("Cut short by 4"),
            "{comment}"
        );
        assert!(
            comment.len() > 2_700,
            "the room is not used: {}",
            comment.len()
        );
    }

    #[test]
    fn a_long_line_keeps_its_tabs_and_both_its_ends() {
        let comment = comment(
            &diff(&[format!("+\tfirst{}last\n", "é".repeat(9_000))]),
            2_000,
        );
        assert!(
            comment.contains("+\tfirsté") && comment.contains("élast\n"),
            "{comment}"
        );
    }

    #[test]
    fn clusters_that_find_no_room_are_counted() {
        let diffs: Vec<_> = (0..500).map(|index| format!("+{index}\n")).collect();
        let comment = comment(&diff(&diffs), 60_000);
        let shown = comment.matches("**1 cluster: 1 configured**").count();
        assert!(comment.contains("500 of 500 clusters would change."));
        assert!(comment.ends_with(&format!("no room for {} more clusters.\n", 500 - shown)));
    }
}
