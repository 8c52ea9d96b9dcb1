//! A graph as it is stored, which is apart from the public type so that either can change alone.
//!
//! The JSON decides the fingerprint. So a member that is added must have a default that gives older
//! graphs their old meaning, and must not be written while it has that default.

use serde::{Deserialize, Serialize};

use crate::workflow::types::{
    GraphJob, GraphLimit, GraphLink, JobAction, JobKind, JobPhase, WorkflowGraph,
};

/// The JSON that `graph` is stored as.
pub(super) fn write(graph: &WorkflowGraph) -> String {
    serde_json::to_string(&StoredGraph::from(graph.clone())).expect("a graph is plain data")
}

/// The graph that `json` holds, unless it is damaged. Members that this release does not know are ignored.
pub(super) fn read(json: &str) -> Option<WorkflowGraph> {
    let stored: StoredGraph = serde_json::from_str(json).ok()?;
    stored.is_sound().then(|| stored.into())
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredGraph {
    name: String,
    #[serde(default = "first_version")]
    version: u32,
    ttl_ms: Option<u64>,
    inputs: Vec<String>,
    link: Option<StoredLink>,
    jobs: Vec<StoredJob>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    more_links: Vec<StoredLink>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_ttl_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct StoredLink {
    label: String,
    input: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredJob {
    name: String,
    phase: StoredPhase,
    kind: StoredKind,
    after: Vec<usize>,
    uses: Vec<usize>,
    uses_inputs: bool,
    items_use: Vec<usize>,
    items_use_inputs: bool,
    queue: String,
    delay_ms: u64,
    retries: u32,
    backoff_ms: u64,
    fixed_backoff: bool,
    timeout_ms: Option<u64>,
    allow_failure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<StoredLimit>,
    #[serde(skip_serializing_if = "StoredAction::is_run")]
    action: StoredAction,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredLimit {
    name: Option<String>,
    concurrent: Option<u32>,
    rate: Option<u32>,
    period_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredPhase {
    #[default]
    Main,
    OnFailure,
    Finally,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredKind {
    #[default]
    Single,
    Conditional,
    FanOut,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredAction {
    #[default]
    Run,
    Wait {
        signal: String,
        times_out: bool,
    },
    Sleep,
    Start {
        workflow: String,
    },
}

impl StoredAction {
    fn is_run(&self) -> bool {
        matches!(self, Self::Run)
    }
}

fn first_version() -> u32 {
    1
}

impl StoredGraph {
    /// Whether it has what no default can stand for, and every position in it names a job.
    fn is_sound(&self) -> bool {
        let is_sound = |job: &StoredJob| {
            let mut positions = job.after.iter().chain(&job.uses).chain(&job.items_use);
            !job.name.is_empty()
                && !job.queue.is_empty()
                && positions.all(|&position| position < self.jobs.len())
        };
        !self.name.is_empty()
            && !self.jobs.is_empty()
            && self
                .output
                .is_none_or(|position| position < self.jobs.len())
            && self.jobs.iter().all(is_sound)
    }
}

/// Converts both ways between a public type and its stored twin. A field or a variant that is added to
/// one of them is a compile error here, until it has a place in the other.
macro_rules! convert {
    ($public:ident <=> $stored:ident $members:tt) => {
        convert!($public => $stored $members);
        convert!($stored => $public $members);
    };
    ($from:ident => $to:ident [$($variant:ident $({ $($field:ident),+ })?),+]) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                match from {
                    $($from::$variant $({ $($field),+ })? => Self::$variant $({ $($field),+ })?,)+
                }
            }
        }
    };
    ($from:ident => $to:ident { $($field:ident $(: $value:expr)?),+ }) => {
        impl From<$from> for $to {
            fn from($from { $($field),+ }: $from) -> Self {
                Self { $($field $(: $value)?),+ }
            }
        }
    };
}

convert!(WorkflowGraph <=> StoredGraph {
    name, version, ttl_ms, inputs, link: link.map(Into::into), jobs: jobs.into_iter().map(Into::into).collect(),
    more_links: more_links.into_iter().map(Into::into).collect(), failed_ttl_ms, output
});
convert!(GraphLink <=> StoredLink { label, input });
convert!(GraphJob <=> StoredJob {
    name, phase: phase.into(), kind: kind.into(), after, uses, uses_inputs, items_use, items_use_inputs,
    queue, delay_ms, retries, backoff_ms, fixed_backoff, timeout_ms, allow_failure, limit: limit.map(Into::into),
    action: action.into()
});
convert!(GraphLimit <=> StoredLimit { name, concurrent, rate, period_ms, function });
convert!(JobAction <=> StoredAction [Run, Wait { signal, times_out }, Sleep, Start { workflow }]);
convert!(JobPhase <=> StoredPhase [Main, OnFailure, Finally]);
convert!(JobKind <=> StoredKind [Single, Conditional, FanOut]);

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release wrote it.
    const FORMAT_1: &str = concat!(
        r#"{"name":"saga","version":2,"ttl_ms":9,"inputs":["fate"],"link":{"label":"Fate","input":"fate"},"#,
        r#""jobs":[{"name":"items","phase":"on_failure","kind":"fan_out","after":[],"uses":[],"#,
        r#""uses_inputs":true,"items_use":[],"items_use_inputs":false,"queue":"slow","delay_ms":1,"#,
        r#""retries":2,"backoff_ms":3,"fixed_backoff":true,"timeout_ms":null,"allow_failure":false}]}"#,
    );

    #[test]
    fn a_graph_is_written_as_format_1_wrote_it() {
        assert_eq!(write(&read(FORMAT_1).unwrap()), FORMAT_1);
    }

    #[test]
    fn a_missing_member_has_its_default_and_an_unknown_one_is_ignored() {
        let graph = read(r#"{"name":"a","novelty":1,"jobs":[{"name":"b","queue":"c"}]}"#).unwrap();
        let job = &graph.jobs[0];
        assert_eq!(
            (graph.version, job.phase, job.kind),
            (1, JobPhase::Main, JobKind::Single)
        );
    }

    #[test]
    fn a_damaged_graph_is_refused() {
        let wired_to_nothing = FORMAT_1.replace(r#""after":[]"#, r#""after":[1]"#);
        let of_an_unknown_kind = FORMAT_1.replace("fan_out", "novelty");
        for json in [
            "{}",
            r#"{"name":"a","jobs":[{}]}"#,
            r#"{"name":"a","jobs":[{"name":"b","queue":"c"}],"output":1}"#,
            &wired_to_nothing,
            &of_an_unknown_kind,
        ] {
            assert_eq!(read(json), None, "{json}");
        }
    }
}
