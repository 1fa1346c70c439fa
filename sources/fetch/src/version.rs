//! Chooses among the versions that a remote offers.

use std::fmt;

use lockstep_version::{InvalidRange, VersionRange, parse};
use semver::Version;

use crate::{Error, Reason, Result};

impl From<InvalidRange> for Error {
    fn from(error: InvalidRange) -> Self {
        Reason::InvalidSource.because(error.to_string())
    }
}

/// How far a source may move within its version range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum UpgradePolicy {
    /// No downgrade and no major jump from the installed version.
    #[default]
    Enforce,
    /// Always the highest version in the range.
    Ignore,
}

/// The highest version in a range, which the upgrade policy refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedVersion {
    /// The tag or chart version that was not taken.
    pub version: String,
    /// The version that it was compared with.
    pub installed: String,
    /// What taking it would have been.
    pub refusal: SkipReason,
}

/// A move that [`UpgradePolicy::Enforce`] refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// To a lower version.
    Downgrade,
    /// To a higher major version.
    MajorJump,
}

impl fmt::Display for SkippedVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            version,
            installed,
            refusal,
        } = self;
        let refusal = match refusal {
            SkipReason::Downgrade => "a downgrade",
            SkipReason::MajorJump => "a major version jump",
        };
        write!(
            f,
            "passed over {version}: {refusal} from the installed {installed} \
             (name the exact version, or set upgradePolicy: Ignore)"
        )
    }
}

/// The tag or chart version that a poll chose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ChosenVersion {
    pub(crate) version: Option<String>,
    pub(crate) passed_over: Option<SkippedVersion>,
}

impl ChosenVersion {
    pub(crate) fn named(version: &str) -> Self {
        Self {
            version: Some(version.into()),
            passed_over: None,
        }
    }
}

/// A range over the tags that start with a prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TagRange {
    /// The versions that may be taken.
    pub range: VersionRange,
    /// What comes before the version in a tag, such as `shop/` in `shop/v1.2.0`.
    pub tag_prefix: String,
}

/// What a list of names holds, which decides the spellings that count as versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    /// Tags of a git repository or an artifact. A version needs all three numbers, so that a
    /// floating tag such as `1.2` or a date is never chosen.
    Tags,
    /// Tags such as `shop/v3`, which count the published revisions of a package. No step among them is major.
    Revisions,
    /// Tags of a chart. As in Helm, a range sees the same versions as among other tags, and `1.4`
    /// or `2024.01.15` is taken only by its name.
    ChartTags,
    /// The versions in an `index.yaml`, where every spelling that Helm accepts counts.
    ChartIndex,
}

impl TagRange {
    /// The name that is taken if it exists, whatever else does.
    pub(crate) fn exact_name(&self, listing: Listing) -> Option<String> {
        let literal = self.range.as_literal()?;
        (listing != Listing::Tags || self.range.is_exact())
            .then(|| format!("{}{literal}", self.tag_prefix))
    }

    /// The version that the range names exactly, or else the highest of `offered` in the range
    /// that is no downgrade or major jump from `installed`.
    pub(crate) fn choose<'a>(
        &self,
        listing: Listing,
        offered: impl IntoIterator<Item = &'a str>,
        installed: Option<&str>,
    ) -> Result<(&'a str, ChosenVersion)> {
        let names: Vec<_> = offered.into_iter().collect();
        let listing = if listing == Listing::Tags && self.counts_revisions(&names, installed) {
            Listing::Revisions
        } else {
            listing
        };
        let refusal = |from: &Version, to: &Version| {
            refusal(from, to)
                .filter(|why| listing != Listing::Revisions || *why == SkipReason::Downgrade)
        };
        if let Some(name) = self.exact_match(listing, &names) {
            return Ok((name, ChosenVersion::named(name)));
        }
        let mut offered: Vec<_> = names
            .iter()
            .filter_map(|&name| Some((self.offered_version(listing, name)?, name)))
            .collect();
        offered.sort();
        let mut in_range = offered
            .iter()
            .rev()
            .filter(|(version, _)| self.range.contains(version));
        let Some((best, best_name)) = in_range.next() else {
            return Err(Reason::RevisionNotFound.because(match offered.last() {
                Some((_, highest)) => {
                    format!("no version is in the range; the highest is {highest}")
                }
                None => "there is no semantic version to choose from".into(),
            }));
        };
        let installed = installed
            .filter(|_| !self.range.is_exact())
            .and_then(|name| Some((self.installed_version(listing, name)?, name)));
        let refused =
            installed.and_then(|(version, name)| Some((refusal(&version, best)?, version, name)));
        let Some((why, installed, installed_name)) = refused else {
            return Ok((best_name, ChosenVersion::named(best_name)));
        };
        let passed_over = SkippedVersion {
            version: (*best_name).into(),
            installed: installed_name.into(),
            refusal: why,
        };
        let stay = || {
            let is_installed =
                |name: &&str| self.installed_version(listing, name).as_ref() == Some(&installed);
            find_name(&names, installed_name).or_else(|| names.iter().copied().find(is_installed))
        };
        let instead = in_range
            .find(|(version, _)| refusal(&installed, version).is_none())
            .map(|&(_, name)| name)
            .or_else(stay);
        match instead {
            Some(name) => Ok((
                name,
                ChosenVersion {
                    passed_over: Some(passed_over),
                    ..ChosenVersion::named(name)
                },
            )),
            None => Err(Reason::UpgradeRefused.because(passed_over.to_string())),
        }
    }

    /// Beside full versions, `shop/v3` is a floating tag.
    fn counts_revisions(&self, names: &[&str], installed: Option<&str>) -> bool {
        let is = |listing, name: &str| self.offered_version(listing, name).is_some();
        !self.tag_prefix.is_empty()
            && (installed.is_some_and(|it| is(Listing::Revisions, it))
                || !names.iter().any(|it| is(Listing::Tags, it)))
    }

    /// By its spelling first. Then `1.2.3` is also `v1.2.3`, but not yet `1.2.3+nightly.7`.
    fn exact_match<'a>(&self, listing: Listing, names: &[&'a str]) -> Option<&'a str> {
        find_name(names, &self.exact_name(listing)?).or_else(|| {
            let literal = self.range.as_literal().filter(|_| self.range.is_exact())?;
            let wanted = parse::lenient(literal)?;
            let is_wanted =
                |name: &&str| self.offered_version(listing, name).as_ref() == Some(&wanted);
            names.iter().copied().filter(is_wanted).max()
        })
    }

    fn offered_version(&self, listing: Listing, name: &str) -> Option<Version> {
        let text = self.version_text(name)?;
        match listing {
            Listing::Tags | Listing::ChartTags => parse::strict(&text),
            Listing::ChartIndex => parse::lenient(&text),
            Listing::Revisions => Some(Version::new(text.strip_prefix('v')?.parse().ok()?, 0, 0)),
        }
    }

    /// A chart may have been installed by a name that no range would choose.
    fn installed_version(&self, listing: Listing, name: &str) -> Option<Version> {
        match listing {
            Listing::Tags | Listing::Revisions => self.offered_version(listing, name),
            Listing::ChartTags | Listing::ChartIndex => parse::lenient(&self.version_text(name)?),
        }
    }

    fn version_text(&self, name: &str) -> Option<String> {
        let text = name.strip_prefix(&self.tag_prefix)?;
        // `shop` is taken to mean `shop/`.
        Some(from_tag(text.strip_prefix('/').unwrap_or(text)))
    }
}

/// An OCI tag cannot hold a `+`, and a version cannot hold a `_`, so one stands for the other.
pub(crate) fn from_tag(tag: &str) -> String {
    tag.replace('_', "+")
}

fn find_name<'a>(names: &[&'a str], wanted: &str) -> Option<&'a str> {
    let wanted = from_tag(wanted);
    names.iter().copied().find(|name| from_tag(name) == wanted)
}

impl From<VersionRange> for TagRange {
    fn from(range: VersionRange) -> Self {
        Self {
            range,
            tag_prefix: String::new(),
        }
    }
}

impl fmt::Display for TagRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version {}", self.range)?;
        if !self.tag_prefix.is_empty() {
            write!(f, " with tag prefix {}", self.tag_prefix)?;
        }
        Ok(())
    }
}

fn refusal(installed: &Version, candidate: &Version) -> Option<SkipReason> {
    if candidate.cmp_precedence(installed).is_lt() {
        Some(SkipReason::Downgrade)
    } else {
        (candidate.major > installed.major).then_some(SkipReason::MajorJump)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TAGS: &str =
        "latest 3 v1.2.0 v1.9.0 v1.10.0 2.0.0_build.1 v2.1.0-rc.1 shop/v5.0.0 shopping/v6.0.0";

    fn choose(
        range: &str,
        prefix: &str,
        installed: Option<&str>,
    ) -> Result<(&'static str, ChosenVersion)> {
        TagRange {
            range: range.parse()?,
            tag_prefix: prefix.into(),
        }
        .choose(Listing::Tags, TAGS.split(' '), installed)
    }

    #[test]
    fn the_highest_version_in_the_range_is_chosen() {
        for (range, prefix, tag) in [
            ("*", "", "2.0.0_build.1"),
            ("2.0.0+build.1", "", "2.0.0_build.1"),
            ("1.x", "", "v1.10.0"),
            (">=1.0.0-0", "", "v2.1.0-rc.1"),
            ("*", "shop/", "shop/v5.0.0"),
            ("*", "shop", "shop/v5.0.0"),
        ] {
            assert_eq!(
                choose(range, prefix, None).unwrap(),
                (tag, ChosenVersion::named(tag)),
                "{range}"
            );
        }
        let error = choose("7.x", "", None).unwrap_err();
        assert_eq!(
            error.to_string(),
            "no version is in the range; the highest is v2.1.0-rc.1"
        );
    }

    #[test]
    fn the_installed_version_bounds_a_range_but_not_an_exact_version() {
        for (range, installed, tag, refused) in [
            (
                "*",
                "v1.2.0",
                "v1.10.0",
                Some(("2.0.0_build.1", SkipReason::MajorJump)),
            ),
            (
                "2.x",
                "v1.2.0",
                "v1.2.0",
                Some(("2.0.0_build.1", SkipReason::MajorJump)),
            ),
            (
                "~1.2",
                "v1.9.0",
                "v1.9.0",
                Some(("v1.2.0", SkipReason::Downgrade)),
            ),
            ("1.x", "v1.2.0", "v1.10.0", None),
            ("1.2.0", "v1.9.0", "v1.2.0", None),
            ("2.0.0", "v1.9.0", "2.0.0_build.1", None),
            ("*", "latest", "2.0.0_build.1", None),
        ] {
            let (chosen, ChosenVersion { passed_over, .. }) =
                choose(range, "", Some(installed)).unwrap();
            let passed_over = passed_over
                .as_ref()
                .map(|it| (it.version.as_str(), it.refusal));
            assert_eq!(
                (chosen, passed_over),
                (tag, refused),
                "{range} from {installed}"
            );
        }
    }

    #[test]
    fn an_exact_match_wins_and_a_floating_tag_is_a_version_only_of_a_chart() {
        use Listing::{ChartIndex, ChartTags, Tags};
        let offered = "1.2.3 1.2.3+nightly.7 1.4 1.4.1 2.0.0+a 3.1";
        for (listing, range, installed, expected) in [
            (Tags, "1.2.3", None, "1.2.3"),
            (Tags, "= v1.2.3", None, "1.2.3"),
            (Tags, "2.0.0", None, "2.0.0+a"),
            (Tags, "1.4", None, "1.4.1"),
            (Tags, "*", None, "2.0.0+a"),
            (ChartTags, "1.4", Some("1.4.1"), "1.4"),
            (ChartTags, "*", None, "2.0.0+a"),
            (ChartTags, "*", Some("1.4"), "1.4.1"),
            (ChartTags, "*", Some("3.1"), "3.1"),
            (ChartIndex, "1.4", Some("1.4.1"), "1.4"),
            (ChartIndex, "1.4.x", None, "1.4.1"),
            (ChartIndex, "*", None, "3.1"),
            (ChartIndex, "*", Some("1.4"), "1.4.1"),
        ] {
            let versions = TagRange::from(range.parse::<VersionRange>().unwrap());
            let (chosen, _) = versions
                .choose(listing, offered.split(' '), installed)
                .unwrap();
            assert_eq!(
                chosen, expected,
                "{range} from {installed:?} in {listing:?}"
            );
        }
    }

    #[test]
    fn a_withdrawn_version_is_no_reason_to_go_back() {
        let error = choose("1.x", "", Some("v1.11.0")).unwrap_err();
        assert_eq!(error.kind(), Reason::UpgradeRefused);
        assert!(
            error
                .to_string()
                .starts_with("passed over v1.10.0: a downgrade from the installed v1.11.0")
        );
    }

    #[test]
    fn the_revisions_of_a_package_are_versions_unless_it_has_full_ones() {
        for (range, tags, installed, expected) in [
            (
                "*",
                "shop/v2 shop/v10 shop/v9 web/v11",
                Some("shop/v2"),
                Some("shop/v10"),
            ),
            ("<=9", "shop/v2 shop/v10 shop/v9", None, Some("shop/v9")),
            ("*", "shop/v2", Some("shop/v3"), None),
            ("*", "shop/v2 shop/v1.4.0", None, Some("shop/v1.4.0")),
            ("*", "shop/v2 shop/v1.4.0", Some("shop/v2"), Some("shop/v2")),
        ] {
            let versions = TagRange {
                range: range.parse().unwrap(),
                tag_prefix: "shop/".into(),
            };
            let chosen = versions.choose(Listing::Tags, tags.split(' '), installed);
            assert_eq!(chosen.ok().map(|it| it.0), expected, "{range} of {tags}");
        }
    }
}
