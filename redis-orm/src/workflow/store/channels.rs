//! The messages that scripts publish.

use super::constants::{WAKE_CHECK, WAKE_EMPTY, WAKE_LOOK};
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
    /// A queue was unpaused.
    Look,
    /// The lane with this name has no entry left.
    Empty(String),
}

impl Wake {
    /// Reads a message, and gives it with its partition.
    pub(crate) fn read(message: &[u8]) -> Option<(u8, Self)> {
        let (partition, news) = str::from_utf8(message).ok()?.split_once(' ')?;
        let wake = match news {
            WAKE_CHECK => Self::Check,
            WAKE_LOOK => Self::Look,
            _ if news.starts_with(WAKE_EMPTY) => Self::Empty(news.split_once(' ')?.1.to_owned()),
            _ => {
                let mut words = news.splitn(3, ' ');
                Self::Lane(ListedLane {
                    wait_ms: words.next()?.parse().ok()?,
                    time: words.next()?.parse().ok()?,
                    name: words.next()?.to_owned(),
                })
            }
        };
        Some((partition.parse().ok()?, wake))
    }
}

impl Store {
    /// Listens for the messages that [`Wake::read`] reads.
    pub(crate) async fn listen_for_work(&self) -> Listener {
        let channel = self.keys().channel("wake");
        self.redis().listen(&channel).await
    }

    /// Listens for the end of a run, which is published once the run is watched.
    pub(crate) async fn listen_for_end(&self, id: RunId) -> Listener {
        let channel = self.keys().channel("ended");
        self.redis().listen_for(&channel, &id.to_string()).await
    }
}
