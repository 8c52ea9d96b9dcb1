//! The messages that scripts publish.

use super::constants::WAKE_CHECK;
use super::handle::Store;
use super::lane::ListedLane;
use crate::conn::Listener;
use crate::workflow::types::RunId;

/// What a script tells workers about a partition.
pub(crate) enum Wake {
    /// This lane has got its first entry, or one that is due sooner than its others.
    Lane(ListedLane),
    /// A run was stopped or deleted, so a running job may no longer be wanted.
    Check,
}

impl Wake {
    /// Reads a message, and gives it with its partition.
    pub(crate) fn read(message: &[u8]) -> Option<(usize, Self)> {
        let (partition, news) = str::from_utf8(message).ok()?.split_once(' ')?;
        let wake = match news {
            WAKE_CHECK => Self::Check,
            _ => {
                let (wait, name) = news.split_once(' ')?;
                Self::Lane(ListedLane {
                    name: name.to_owned(),
                    // An earlier release may write a long wait with an exponent.
                    wait_ms: wait.parse::<f64>().ok()? as u64,
                })
            }
        };
        Some((partition.parse().ok()?, wake))
    }
}

impl Store {
    /// Listens for the messages that [`Wake::read`] reads.
    pub(crate) async fn listen_for_work(&self) -> Listener {
        let channel = format!("{}:wake", self.catalogue());
        self.redis().listen(&channel).await
    }

    /// Listens for the end of a run, which is published once the run is watched.
    pub(crate) async fn listen_for_end(&self, id: RunId) -> Listener {
        let channel = format!("{}:ended", self.catalogue());
        self.redis().listen_for(&channel, &id.to_string()).await
    }
}
