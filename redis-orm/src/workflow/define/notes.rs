//! What the library itself tells a run's jobs.
//!
//! Notes are the first member of the run's inputs, under a name that no input can have. So they reach a job as its
//! inputs do. A bit of the run's id says that they are there, and a run without them costs nothing.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::inputs::{NewRun, Values};
use super::trace::Trace;

const MEMBER: &str = "$";

/// How inputs that have notes begin.
const OPENING: &[u8] = br#"{"$":"#;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    /// The time of the schedule's tick that started the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tick: Option<u64>,
    /// The span in which the run was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<Trace>,
}

impl Notes {
    /// The notes among a job's values. They are empty if it has none, or if they cannot be read.
    pub(crate) fn of(values: &Values) -> Self {
        let json = values.inputs.as_ref().and_then(|inputs| inputs.get(MEMBER));
        json.and_then(|json| serde_json::from_str(json.get()).ok())
            .unwrap_or_default()
    }

    /// Stored inputs, as the caller gave them.
    pub(crate) fn strip(input: Vec<u8>) -> Vec<u8> {
        let stripped = || {
            let mut inputs: IndexMap<String, &RawValue> = serde_json::from_slice(&input).ok()?;
            inputs.shift_remove(MEMBER);
            serde_json::to_vec(&inputs).ok()
        };
        input
            .starts_with(OPENING)
            .then(stripped)
            .flatten()
            .unwrap_or(input)
    }
}

impl NewRun {
    /// Gives notes to a run that has none.
    pub(crate) fn note(&mut self, notes: &Notes) {
        let members = self.input.get(1..).unwrap_or_default();
        let comma: &[u8] = if members == b"}" { b"" } else { b"," };
        let notes = serde_json::to_vec(notes).expect("notes are plain data");
        self.input = [OPENING, &notes, comma, members].concat();
    }

    /// Puts a child in the trace of its parent, whose values these are.
    pub(crate) fn inherit_trace(&mut self, parent: &Values) {
        if let trace @ Some(_) = Notes::of(parent).trace {
            self.input = Notes::strip(std::mem::take(&mut self.input));
            self.note(&Notes { trace, tick: None });
        }
    }

    pub(crate) fn has_notes(&self) -> bool {
        self.input.starts_with(OPENING)
    }
}
