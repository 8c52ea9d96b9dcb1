//! The stated limits, and the sizes of the batches that keep each script short.

/// The bytes of JSON in a run's inputs, a job's output, one fan-out item or a step's value.
pub(crate) const PAYLOAD: usize = 1 << 20;
/// The items of one fan-out.
pub(crate) const FAN_OUT: usize = 1_000_000;
/// The bytes of all the items of one fan-out.
pub(crate) const FAN_OUT_BYTES: usize = 256 << 20;
/// The runs of one `start_many`.
pub(crate) const START_MANY: usize = 100_000;
/// The bytes of a link's id, a `start_once` key, a step's name or a checkpoint's key.
pub(crate) const NAME: usize = 1024;
/// The runs that one transaction starts, and the bytes of their inputs and graphs.
pub(crate) const TRANSACTION_STARTS: usize = 100;
pub(crate) const TRANSACTION_BYTES: usize = 4 << 20;
/// The bytes of JSON in the inputs of a schedule.
pub(crate) const SCHEDULE_INPUTS: usize = 64 << 10;
/// The links of one run.
pub(crate) const LINKS: usize = 16;
/// How many runs may stand above a child.
pub(crate) const DEEPEST_CHILD: u64 = 32;
/// The bytes of the signals that one `wait` has been sent as JSON, and that no worker has read yet.
pub(crate) const OFFERED: usize = 1 << 20;
/// A debounced run is put off to at most this many waits after its first start.
pub(crate) const LONGEST_DEBOUNCE: u64 = 10;
/// The hours for which counts of jobs are kept, beside the current one.
pub(crate) const THROUGHPUT_HOURS: u64 = 24;
/// The rows of one page.
pub(crate) const PAGE: usize = 500;
/// The bytes of an error's message that are kept.
pub(crate) const MESSAGE: usize = 2048;

/// The jobs that one script call queues or records, unless a single run needs more.
pub(crate) const SCRIPT_JOBS: usize = 256;

/// How many of the first items, each a number of jobs and of bytes, one script call can take. It
/// always takes the first.
pub(crate) fn fitting(items: impl IntoIterator<Item = (usize, usize)>) -> usize {
    let (mut jobs, mut bytes, mut taken) = (0, 0, 0);
    for (more_jobs, more_bytes) in items {
        (jobs, bytes) = (jobs + more_jobs, bytes + more_bytes);
        if taken > 0 && (jobs > SCRIPT_JOBS || bytes > PAYLOAD) {
            break;
        }
        taken += 1;
    }
    taken
}

/// `message`, cut to the length that is kept.
pub(crate) fn clipped(mut message: String) -> String {
    if message.len() > MESSAGE {
        message.truncate(message.floor_char_boundary(MESSAGE));
        message.push('…');
    }
    message
}
