//! The series of single targets, sets and clusters, derived from samples at each scrape.

use std::time::{Duration, SystemTime};

use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

/// The state of the fleet at the moment of a scrape.
#[derive(Debug, Default)]
pub struct Fleet<'a> {
    /// Every set, also one that has never built.
    pub sets: Vec<SetSample<'a>>,
    /// Every pair of a set and a cluster that it selects.
    pub targets: Vec<TargetSample<'a>>,
    /// Every cluster, also one that has never answered.
    pub clusters: Vec<ClusterSample<'a>>,
    /// Every generator.
    pub generators: Vec<GeneratorSample<'a>>,
    /// How many faults the configuration has.
    pub config_problems: usize,
}

/// One set on one cluster.
#[derive(Clone, Copy, Debug, Default)]
pub struct TargetSample<'a> {
    /// The set's namespace.
    pub set_namespace: &'a str,
    /// The set's name.
    pub set: &'a str,
    /// The cluster's name.
    pub cluster: &'a str,
    /// The phase, as the status spells it.
    pub phase: &'a str,
    /// When a release was last applied in full.
    pub last_sync: Option<SystemTime>,
    /// For how long the wanted release has not been applied; zero when it is.
    pub behind: Duration,
    /// The number of objects in the inventory.
    pub objects: usize,
    /// Whether deletions wait for approval.
    pub prune_held: bool,
    /// How often an object was found to have drifted.
    pub drifts: u64,
}

/// One set.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a series of its own")]
pub struct SetSample<'a> {
    /// The set's namespace.
    pub namespace: &'a str,
    /// The set's name.
    pub name: &'a str,
    /// Whether every target is ready at the wanted release.
    pub ready: bool,
    /// Whether the set cannot go on without a change, such as to a refused spec.
    pub stalled: bool,
    /// Whether failures have stopped the wanted release from reaching further clusters.
    pub rollout_halted: bool,
    /// Whether it stays on one release, whatever is committed.
    pub pinned: bool,
    /// Whether something keeps undoing its repairs.
    pub drift_fight: bool,
    /// How polling its source goes.
    pub source: SourceSample,
    /// The name of each image that it follows, and whether the latest poll of that succeeded.
    pub images: Vec<(&'a str, bool)>,
    /// Its waves.
    pub waves: Vec<WaveSample<'a>>,
}

/// The releases that have changed a cluster of one wave, and have ended there.
#[derive(Debug, Default)]
pub struct WaveSample<'a> {
    /// The wave's name.
    pub name: &'a str,
    /// How many have passed.
    pub passed: u64,
    /// How many have failed.
    pub failed: u64,
    /// The sum, over those that have passed, of the time from their commit to the wave being ready.
    pub lead_time: Duration,
}

/// The polls of one set's source.
#[derive(Debug, Default)]
pub struct SourceSample {
    /// Whether the latest poll succeeded.
    pub up: bool,
    /// The number of polls that succeeded.
    pub successes: u64,
    /// The number of polls that failed.
    pub failures: u64,
    /// When a poll last succeeded.
    pub last_success: Option<SystemTime>,
}

/// One cluster.
#[derive(Debug, Default)]
pub struct ClusterSample<'a> {
    /// The TargetCluster's namespace.
    pub namespace: &'a str,
    /// The TargetCluster's name.
    pub name: &'a str,
    /// Whether its API server answers.
    pub up: bool,
}

/// One generator.
#[derive(Debug, Default)]
pub struct GeneratorSample<'a> {
    /// The SetGenerator's namespace.
    pub namespace: &'a str,
    /// The SetGenerator's name.
    pub name: &'a str,
    /// Whether it has exactly one set for each item.
    pub ready: bool,
    /// How many sets it has.
    pub sets: usize,
    /// How many of them wait for an approval to be removed.
    pub held: usize,
}

/// A series' name and help text, and how its samples follow from the fleet.
struct Family {
    name: &'static str,
    help: &'static str,
    samples: fn(&Fleet<'_>) -> Vec<Sample>,
}

type Sample = (Vec<LabelPair>, f64);

#[expect(clippy::cast_precision_loss, reason = "the counts stay below 2^53")]
const FAMILIES: &[Family] = &[
    Family {
        name: "lockstep_target_ready",
        help: "1 when the target runs the wanted release and is healthy.",
        samples: |fleet| fleet.per_target(|target| (target.phase == "Ready").into()),
    },
    Family {
        name: "lockstep_target_phase",
        help: "Always 1; the label is the target's phase.",
        samples: |fleet| {
            let sample =
                |target: &TargetSample<'_>| (with(target.labels(), "phase", target.phase), 1.0);
            fleet.targets.iter().map(sample).collect()
        },
    },
    Family {
        name: "lockstep_target_last_sync_timestamp_seconds",
        help: "When a release was last applied in full; 0 if never.",
        samples: |fleet| fleet.per_target(|target| unix_seconds(target.last_sync)),
    },
    Family {
        name: "lockstep_target_behind_seconds",
        help: "For how long the target has lacked the wanted release and taken no other, \
               counted from the daemon's start at most; 0 when it has it.",
        samples: |fleet| fleet.per_target(|target| target.behind.as_secs_f64()),
    },
    Family {
        name: "lockstep_target_objects",
        help: "Objects that the target tracks, less those that wait to be pruned.",
        samples: |fleet| fleet.per_target(|target| target.objects as f64),
    },
    Family {
        name: "lockstep_target_prune_held",
        help: "1 while deletions on the target wait for approval.",
        samples: |fleet| fleet.per_target(|target| target.prune_held.into()),
    },
    Family {
        name: "lockstep_target_drift_total",
        help: "Times that an object of the target was found changed or deleted.",
        samples: |fleet| fleet.per_target(|target| target.drifts as f64),
    },
    Family {
        name: "lockstep_set_ready",
        help: "1 when every target of the set is ready at the wanted release.",
        samples: |fleet| fleet.per_set(|set| set.ready.into()),
    },
    Family {
        name: "lockstep_set_stalled",
        help: "1 when the set cannot go on without a change.",
        samples: |fleet| fleet.per_set(|set| set.stalled.into()),
    },
    Family {
        name: "lockstep_set_rollout_halted",
        help: "1 when failures have stopped the wanted release from reaching further clusters.",
        samples: |fleet| fleet.per_set(|set| set.rollout_halted.into()),
    },
    Family {
        name: "lockstep_set_pinned",
        help: "1 while the set is pinned to a release, and ignores commits.",
        samples: |fleet| fleet.per_set(|set| set.pinned.into()),
    },
    Family {
        name: "lockstep_set_drift_fight",
        help: "1 while something keeps undoing the repairs of one of the set's objects.",
        samples: |fleet| fleet.per_set(|set| set.drift_fight.into()),
    },
    Family {
        name: "lockstep_source_up",
        help: "1 when the latest poll of the set's source succeeded.",
        samples: |fleet| fleet.per_set(|set| set.source.up.into()),
    },
    Family {
        name: "lockstep_source_fetch_total",
        help: "Polls of the set's source, with the result success or failure. Sets that share a \
               source count the same polls.",
        samples: |fleet| {
            let samples = |set: &SetSample<'_>| {
                [
                    ("success", set.source.successes),
                    ("failure", set.source.failures),
                ]
                .map(|(result, count)| (with(set.labels(), "result", result), count as f64))
            };
            fleet.sets.iter().flat_map(samples).collect()
        },
    },
    Family {
        name: "lockstep_source_last_success_timestamp_seconds",
        help: "When a poll of the set's source last succeeded; 0 if never.",
        samples: |fleet| fleet.per_set(|set| unix_seconds(set.source.last_success)),
    },
    Family {
        name: "lockstep_image_up",
        help: "1 unless the latest poll of an image that the set follows failed.",
        samples: |fleet| {
            let images = fleet
                .sets
                .iter()
                .flat_map(|set| set.images.iter().map(move |it| (set, it)));
            images
                .map(|(set, &(name, up))| (with(set.labels(), "image", name), up.into()))
                .collect()
        },
    },
    Family {
        name: "lockstep_wave_releases_total",
        help: "Releases that changed a cluster of the wave, with the result passed or failed. A set \
               without waves has the one wave (rest).",
        samples: |fleet| {
            let samples = |(labels, wave): (Vec<_>, &WaveSample<'_>)| {
                [("passed", wave.passed), ("failed", wave.failed)]
                    .map(|(result, count)| (with(labels.clone(), "result", result), count as f64))
            };
            fleet.waves().flat_map(samples).collect()
        },
    },
    Family {
        name: "lockstep_wave_lead_time_seconds_total",
        help: "The time from the commit, or from the finding of the image, until the wave was ready, \
               summed over the releases that passed it.",
        samples: |fleet| {
            let waves = fleet.waves();
            waves
                .map(|(labels, wave)| (labels, wave.lead_time.as_secs_f64()))
                .collect()
        },
    },
    Family {
        name: "lockstep_cluster_up",
        help: "1 when the cluster's API server answers.",
        samples: |fleet| {
            let sample = |cluster: &ClusterSample<'_>| (cluster.labels(), cluster.up.into());
            fleet.clusters.iter().map(sample).collect()
        },
    },
    Family {
        name: "lockstep_generator_ready",
        help: "1 when the generator has exactly one set for each of its items.",
        samples: |fleet| fleet.each_generator(|it| it.ready.into()),
    },
    Family {
        name: "lockstep_generator_sets",
        help: "The generator's sets.",
        samples: |fleet| fleet.each_generator(|it| it.sets as f64),
    },
    Family {
        name: "lockstep_generator_held_sets",
        help: "The generator's sets whose removal waits for approval.",
        samples: |fleet| fleet.each_generator(|it| it.held as f64),
    },
    Family {
        name: "lockstep_config_problems",
        help: "Faults in the configuration.",
        samples: |fleet| vec![(Vec::new(), fleet.config_problems as f64)],
    },
];

impl Fleet<'_> {
    fn each_generator(&self, value: fn(&GeneratorSample<'_>) -> f64) -> Vec<Sample> {
        let labels = |it: &GeneratorSample<'_>| {
            vec![
                label("generator_namespace", it.namespace),
                label("generator", it.name),
            ]
        };
        self.generators
            .iter()
            .map(|it| (labels(it), value(it)))
            .collect()
    }

    pub(crate) fn families(&self) -> impl Iterator<Item = MetricFamily> {
        FAMILIES.iter().map(|family| family.derive(self))
    }

    fn per_target(&self, value: fn(&TargetSample<'_>) -> f64) -> Vec<Sample> {
        let targets = self.targets.iter();
        targets.map(|t| (t.labels(), value(t))).collect()
    }

    fn per_set(&self, value: fn(&SetSample<'_>) -> f64) -> Vec<Sample> {
        self.sets.iter().map(|s| (s.labels(), value(s))).collect()
    }

    fn waves(&self) -> impl Iterator<Item = (Vec<LabelPair>, &WaveSample<'_>)> {
        self.sets.iter().flat_map(|set| {
            set.waves
                .iter()
                .map(|wave| (with(set.labels(), "wave", wave.name), wave))
        })
    }
}

impl Family {
    fn derive(&self, fleet: &Fleet<'_>) -> MetricFamily {
        // Prometheus's naming convention, so that a name and its type cannot disagree.
        let counts = self.name.ends_with("_total");
        let metric = |(labels, value): Sample| {
            let mut metric = Metric::from_label(labels);
            if counts {
                let mut counter = Counter::default();
                counter.set_value(value);
                metric.set_counter(counter);
            } else {
                let mut gauge = Gauge::default();
                gauge.set_value(value);
                metric.set_gauge(gauge);
            }
            metric
        };
        let mut family = MetricFamily::default();
        family.set_name(self.name.to_owned());
        family.set_help(self.help.to_owned());
        family.set_field_type(if counts {
            MetricType::COUNTER
        } else {
            MetricType::GAUGE
        });
        family.set_metric((self.samples)(fleet).into_iter().map(metric).collect());
        family
    }
}

impl TargetSample<'_> {
    fn labels(&self) -> Vec<LabelPair> {
        vec![
            label("set_namespace", self.set_namespace),
            label("set", self.set),
            label("target_cluster", self.cluster),
        ]
    }
}

impl SetSample<'_> {
    fn labels(&self) -> Vec<LabelPair> {
        vec![
            label("set_namespace", self.namespace),
            label("set", self.name),
        ]
    }
}

impl ClusterSample<'_> {
    fn labels(&self) -> Vec<LabelPair> {
        vec![
            label("cluster_namespace", self.namespace),
            label("target_cluster", self.name),
        ]
    }
}

fn label(name: &str, value: &str) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(value.to_owned());
    pair
}

fn with(mut labels: Vec<LabelPair>, name: &str, value: &str) -> Vec<LabelPair> {
    labels.push(label(name, value));
    labels
}

fn unix_seconds(time: Option<SystemTime>) -> f64 {
    time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok())
        .map_or(0.0, |elapsed| elapsed.as_secs_f64())
}
