use std::sync::LazyLock;

use super::*;
use crate::Error;
use crate::workflow::define::{
    Arguments, Declaration, JobOptions, JobResult, Work, blank_graph, blank_job,
};
use crate::workflow::store::{HeldTask, LaneName, ListedLane, TaskResult, Verdict};
use crate::workflow::types::RunId;
use crate::workflow::worker::registry::{Build, Registered, Registry};
use crate::workflow::worker::settings::Settings;

const LEASE: Duration = Duration::from_secs(30);

/// A workflow with a job on each of three queues.
static DECLARATION: LazyLock<Declaration> = LazyLock::new(|| {
    let mut graph = blank_graph("Triage");
    graph.jobs = ["high", "low", "unserved"]
        .map(|queue| {
            blank_job(
                queue,
                [JobOptions {
                    queue: Some(queue),
                    ..JobOptions::NONE
                }],
            )
        })
        .into();
    graph.jobs[1].after = vec![0];
    Declaration::new(graph, Vec::new(), false)
});

struct SkipAll;

impl Build for SkipAll {
    fn build<'a>(&'a self, _: usize, _: &Arguments<'a>) -> JobResult<Work<'a>> {
        Ok(Work::Skip)
    }
}

/// The planner of a worker that serves `high` and then `low`, with a clock that only the test moves.
struct Bench {
    planner: Planner,
    registry: Registry,
    partitions: Vec<Partition>,
    concurrency: usize,
    now: Instant,
    /// The time of the first entries of the lanes that are added next.
    time: u64,
    takes_suspect: bool,
}

/// A dispatch, with each lane as its letter and its queue.
#[derive(Debug, PartialEq)]
struct Planned {
    partition: usize,
    room: usize,
    reports: usize,
    lanes: Vec<String>,
}

fn planned(partition: usize, room: usize, reports: usize, lanes: &[&str]) -> Planned {
    let lanes = lanes.iter().map(|&lane| lane.to_owned()).collect();
    Planned {
        partition,
        room,
        reports,
        lanes,
    }
}

fn lane_name(kind: LaneKind, queue: &str) -> String {
    let fingerprint = &DECLARATION.definition.fingerprint;
    LaneName {
        kind,
        fingerprint,
        queue,
        priority: 0,
    }
    .join()
}

impl Bench {
    fn new(partitions: usize, concurrency: usize) -> Self {
        let workflow = Registered {
            declaration: &DECLARATION,
            state: Box::new(SkipAll),
        };
        let settings = Settings {
            queues: Some(vec!["high".to_owned(), "low".to_owned()]),
            ..Settings::default()
        };
        let now = Instant::now();
        Self {
            planner: Planner::default(),
            registry: Registry::new(vec![Arc::new(workflow)], settings),
            partitions: (0..partitions)
                .map(|number| Partition::new(number as u64, number as u8, now, now))
                .collect(),
            concurrency,
            now,
            time: 1,
            takes_suspect: true,
        }
    }

    fn add(&mut self, partition: usize, kind: LaneKind, queue: &str, wait_ms: u64, backlog: bool) {
        let name = lane_name(kind, queue);
        let lane = self.registry.lane(
            &ListedLane {
                name,
                wait_ms,
                time: self.time,
            },
            self.now,
            backlog,
        );
        self.partitions[partition].announce(lane.unwrap());
    }

    fn backlog(&mut self, partition: usize, queue: &str) {
        self.add(partition, LaneKind::Ready, queue, 0, true);
    }

    fn report(&mut self, partition: usize, count: usize) {
        let lane = lane_name(LaneKind::Ready, "high");
        let task = format!("{}0", RunId::generate(partition as u8));
        for _ in 0..count {
            let result = TaskResult {
                task: HeldTask::parse(&task, &format!("{}{lane}", token::random()).into()).unwrap(),
                verdict: Verdict::Succeeded(Vec::new()),
                lease_size: count,
                ends_lease: false,
            };
            let graph = self.registry.served(&lane).unwrap();
            let report = Report {
                claim: 0,
                partition: partition as u64,
                graph,
                result,
            };
            self.partitions[partition].reports.push_back(report);
        }
    }

    fn calls(&mut self, free: usize) -> Vec<(usize, Call)> {
        let capacity = Capacity {
            concurrency: self.concurrency,
            free,
            takes_suspect: self.takes_suspect,
        };
        self.planner.plan(&mut self.partitions, capacity, self.now)
    }

    fn plan(&mut self, free: usize) -> Vec<Planned> {
        let describe = |(partition, call)| {
            let Call::Dispatch {
                reports,
                lanes,
                room,
                ..
            } = call
            else {
                panic!("the planner plans only dispatches");
            };
            let fingerprint = &DECLARATION.definition.fingerprint;
            let lanes = lanes.iter().map(|(_, lane)| lane.replace(fingerprint, " "));
            Planned {
                partition,
                room,
                reports: reports.len(),
                lanes: lanes.collect(),
            }
        };
        self.calls(free).into_iter().map(describe).collect()
    }
}

#[test]
fn only_a_lane_that_is_served_and_due_is_claimed_from() {
    let mut bench = Bench::new(1, 10);
    bench.backlog(0, "unserved");
    bench.add(0, LaneKind::Leases, "high", 0, true);
    bench.add(0, LaneKind::Delayed, "high", 100, false);
    assert_eq!(bench.plan(10), []);
    bench.now += Duration::from_millis(100);
    assert_eq!(bench.plan(10), [planned(0, 5, 0, &["d high"])]);
}

#[test]
fn a_backlog_is_claimed_in_halves_and_never_past_the_free_places() {
    let mut bench = Bench::new(3, 10);
    (0..3).for_each(|partition| bench.backlog(partition, "high"));
    let expected = [planned(0, 5, 0, &["r high"]), planned(1, 2, 0, &["r high"])];
    assert_eq!(bench.plan(7), expected);
    assert_eq!(bench.plan(0), []);
}

#[test]
fn a_backlog_holds_back_lower_queues_in_every_partition() {
    let mut bench = Bench::new(2, 10);
    bench.backlog(0, "low");
    bench.backlog(1, "low");
    bench.backlog(1, "high");
    assert_eq!(bench.plan(10), [planned(1, 5, 0, &["r high", "r low"])]);
}

#[test]
fn a_dispatch_with_results_asks_for_the_jobs_that_they_may_release() {
    let mut bench = Bench::new(1, 10);
    bench.report(0, 3);
    assert_eq!(bench.plan(4), [planned(0, 3, 3, &["r high", "r low"])]);
}

#[test]
fn the_partition_with_the_first_entry_is_read_as_far_as_the_next_ones() {
    let mut bench = Bench::new(3, 1);
    for (partition, time) in [(0, 30), (1, 10), (2, 20)] {
        bench.time = time;
        bench.backlog(partition, "high");
    }
    let [(1, Call::Dispatch { horizon, .. })] = bench.calls(1)[..] else {
        panic!("it is not one dispatch to the second partition");
    };
    assert_eq!(horizon, Position::new(0, 0, 20));
}

#[test]
fn a_partition_that_does_not_answer_holds_the_others_back_only_briefly() {
    let mut bench = Bench::new(2, 1);
    bench.backlog(0, "high");
    bench.time = 2;
    bench.backlog(1, "high");
    bench.partitions[0].calling_since = Some(bench.now);
    assert_eq!(bench.plan(1), []);
    bench.now += STALL;
    assert_eq!(bench.plan(1), [planned(1, 1, 0, &["r high"])]);
}

#[test]
fn under_a_backlog_a_small_dispatch_waits_briefly_behind_a_call_in_flight() {
    let mut bench = Bench::new(2, 100);
    bench.backlog(1, "high");
    bench.partitions[0].calling_since = Some(bench.now);
    assert_eq!(bench.plan(3), []);
    assert_eq!(bench.planner.held_until, Some(bench.now + LINGER));
    assert_eq!(bench.plan(45), [planned(1, 45, 0, &["r high"])]);
    bench.now += LINGER;
    assert_eq!(bench.plan(3), [planned(1, 3, 0, &["r high"])]);
}

#[test]
fn more_results_than_one_call_can_record_are_left_for_the_next() {
    let mut bench = Bench::new(1, 300);
    bench.report(0, 157);
    assert_eq!(bench.plan(0), [planned(0, 0, 85, &[])]);
    assert_eq!(bench.plan(0), [planned(0, 0, 72, &[])]);
}

#[test]
fn a_failing_partition_keeps_its_results_and_holds_back_no_other() {
    let mut bench = Bench::new(2, 10);
    bench.backlog(0, "high");
    bench.backlog(1, "low");
    bench.report(0, 2);
    let (_, call) = bench.calls(10).remove(0);
    bench.partitions[0].failed(call, &Error::server("it broke"), bench.now, LEASE);
    assert_eq!(bench.plan(10), [planned(1, 5, 0, &["r low"])]);
    bench.now += Duration::from_secs(1);
    assert_eq!(bench.plan(0), [planned(0, 0, 2, &[])]);
}

#[test]
fn one_suspect_at_a_time_is_claimed_beside_other_tasks() {
    let mut bench = Bench::new(2, 10);
    for partition in 0..2 {
        bench.backlog(partition, "high");
        bench.add(partition, LaneKind::Suspects, "high", 0, true);
    }
    let second = planned(1, 5, 0, &["r high"]);
    assert_eq!(
        bench.plan(10),
        [planned(0, 5, 0, &["a high", "r high"]), second]
    );
    bench.takes_suspect = false;
    assert_eq!(bench.plan(5), [planned(0, 5, 0, &["r high"])]);
}
