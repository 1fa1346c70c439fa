//! The metrics reference, from a scrape in which every series has a sample.

use std::{fs, time::Duration};

use lockstep_metrics::{
    ClusterSample, Fleet, GeneratorSample, Metrics, SetSample, TargetSample, WaveSample,
};
use regex::Regex;

use super::{listed, page, table};
use crate::{page::files_below, root};

const INTRO: &str = "\
# Metrics reference

The daemon serves these at `/metrics`, and on Linux the usual `process_*` series too.
[Monitoring](../monitoring.md#metrics) has the alerts and the Grafana dashboard.";

pub fn reference() -> String {
    let scrape = scrape();
    let family = pattern(r"# HELP (lockstep_\w+) (.*)\n# TYPE \w+ (\w+)\n(.*)");
    let label = pattern(r#"(\w+)=""#);
    let mut rows: Vec<_> = family
        .captures_iter(&scrape)
        .map(|found| {
            let (_, [name, help, r#type, sample]) = found.extract();
            let labels = label.captures_iter(sample).map(|it| it.extract::<1>().1[0]);
            let labels = listed(labels.filter(|label| *label != "le"));
            [listed([name]), r#type.to_owned(), labels, help.to_owned()]
        })
        .collect();
    rows.sort();
    let series = table(["Series", "Type", "Labels", "Value"], rows);
    page("the series in metrics/src", [INTRO.to_owned(), series])
}

fn scrape() -> String {
    let metrics = Metrics::new();
    metrics.stage("", Duration::ZERO);
    metrics.object_operations("", "", 0);
    metrics.api_request("", None);
    metrics.notification("", "");
    drop(metrics.queued(""));
    metrics.scrape(&Fleet {
        sets: vec![SetSample {
            images: vec![("", true)],
            waves: vec![WaveSample::default()],
            ..SetSample::default()
        }],
        targets: vec![TargetSample::default()],
        clusters: vec![ClusterSample::default()],
        generators: vec![GeneratorSample::default()],
        config_problems: 0,
    })
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// A series without a sample is not scraped, and would be left out in silence.
#[test]
fn the_scrape_has_every_series_that_the_code_names() {
    let (scrape, name) = (scrape(), pattern(r#""(lockstep_\w+)""#));
    for file in files_below(&root().join("metrics/src")) {
        for found in name.captures_iter(&fs::read_to_string(file).unwrap()) {
            let help = format!("# HELP {} ", &found[1]);
            assert!(scrape.contains(&help), "give {} a sample", &found[1]);
        }
    }
}
