//! A diff as a terminal or a page shows it.

use lockstep_status::inspection::{DiffGroup, DiffView};

use super::{
    findings::{FleetDiff, Group},
    lines::{listing, patch},
    markdown,
};

/// `diff` as text, and with a `markdown_limit` also as a comment. It lists no commits.
pub fn view(diff: &FleetDiff, markdown_limit: Option<usize>) -> DiffView {
    let group = |Group { clusters, findings }: &Group| {
        let patches = findings.patches.iter().flat_map(patch);
        let lines = patches.chain(listing(findings, &findings.leavers));
        DiffGroup {
            clusters: clusters.clone(),
            summary: findings.summary(),
            differs: findings.differs(),
            lines: lines.collect(),
            warnings: findings.warnings.clone(),
            errors: findings.errors.clone(),
        }
    };
    DiffView {
        revision: diff.revision.clone(),
        summary: diff.summary(),
        groups: diff.groups.iter().map(group).collect(),
        commits: Vec::new(),
        has_read_secrets: diff.any(|it| it.has_read_secrets),
        markdown: markdown_limit.map(|limit| markdown::comment(diff, limit)),
    }
}
