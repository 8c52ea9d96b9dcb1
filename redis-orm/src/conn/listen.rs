//! Hearing what scripts `PUBLISH`, over one connection for all listeners.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Msg, PushInfo, Value};
use tokio::sync::broadcast;

use super::{Observer, Redis, Request};
use crate::Result;

/// The messages that a slow listener may fall behind by before it gets a gap.
const BACKLOG: usize = 64;

const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(200);

/// How often the connection is checked, since a dead one is as quiet as an idle one.
const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Event {
    Message(Vec<u8>),
    /// Messages may have been lost. The listener is subscribed again: look at the data itself.
    Gap,
}

pub(super) struct Hub {
    redis: Redis,
    channels: Arc<Channels>,
}

#[derive(Default)]
struct Channels {
    by_name: Mutex<HashMap<String, Arc<Channel>>>,
    /// Counts lost connections. A subscription holds for the epoch it was made in.
    epoch: AtomicU64,
}

struct Channel {
    name: String,
    events: broadcast::Sender<Event>,
    /// The epoch of its subscription. The lock keeps `SUBSCRIBE` and `UNSUBSCRIBE` in order.
    subscribed: tokio::sync::Mutex<Option<u64>>,
}

impl Observer for Channels {
    fn pushed(&self, push: PushInfo) {
        if let Some(message) = Msg::from_push_info(push)
            && let Some(channel) = self.by_name.lock().get(message.get_channel_name())
        {
            let _ = channel
                .events
                .send(Event::Message(message.get_payload_bytes().to_vec()));
        }
    }

    fn disconnected(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
        for channel in self.by_name.lock().values() {
            let _ = channel.events.send(Event::Gap);
        }
    }
}

impl Redis {
    /// Subscribes to `channel`. Whatever is published after this returns arrives, or a gap does.
    /// While Redis is down it returns all the same, and the gap comes when Redis is back.
    pub(crate) async fn listen(&self, channel: &str) -> Listener {
        let hub = self.0.hub.get_or_init(|| Hub::start(self)).clone();
        let (channel, events) = {
            let mut by_name = hub.channels.by_name.lock();
            let channel = by_name.entry(channel.to_owned()).or_insert_with(|| {
                let events = broadcast::Sender::new(BACKLOG);
                Arc::new(Channel {
                    name: channel.to_owned(),
                    events,
                    subscribed: None.into(),
                })
            });
            (channel.clone(), channel.events.subscribe())
        };
        let mut listener = Listener {
            events,
            in_gap: false,
            subscription: Subscription { hub, channel },
        };
        listener.in_gap = listener.subscription.renew().await.is_err();
        listener
    }
}

impl Hub {
    fn start(redis: &Redis) -> Arc<Self> {
        let channels = Arc::new(Channels::default());
        let hub = Arc::new(Self {
            redis: redis.observed(channels.clone()),
            channels,
        });
        let weak = Arc::downgrade(&hub);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                let Some(hub) = weak.upgrade() else { break };
                hub.redis.ping().await;
            }
        });
        hub
    }

    async fn tell(&self, command: &str, channel: &Channel) -> Result<Value> {
        self.redis
            .send(Request::keyless(
                redis::cmd(command).arg(&channel.name).take(),
            ))
            .await
    }
}

pub(crate) struct Listener {
    // Dropped before the subscription, which ends if this was the last receiver.
    events: broadcast::Receiver<Event>,
    in_gap: bool,
    subscription: Subscription,
}

impl Listener {
    /// Waits for the next event. It is safe to cancel.
    pub(crate) async fn next(&mut self) -> Event {
        if !self.in_gap {
            match self.events.recv().await {
                Ok(message @ Event::Message(_)) => return message,
                _ => self.in_gap = true,
            }
        }
        while self.subscription.renew().await.is_err() {
            tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
        }
        self.in_gap = false;
        Event::Gap
    }
}

struct Subscription {
    hub: Arc<Hub>,
    channel: Arc<Channel>,
}

impl Subscription {
    async fn renew(&self) -> Result<()> {
        let mut subscribed = self.channel.subscribed.lock().await;
        let epoch = Some(self.hub.channels.epoch.load(Ordering::SeqCst));
        if *subscribed != epoch {
            self.hub.tell("SUBSCRIBE", &self.channel).await?;
            *subscribed = epoch;
        }
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (hub, channel) = (self.hub.clone(), self.channel.clone());
        let unheard = |channel: &Channel| channel.events.receiver_count() == 0;
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        if !unheard(&channel) {
            return;
        }
        runtime.spawn(async move {
            let mut subscribed = channel.subscribed.lock().await;
            let current = |by_name: &HashMap<_, _>| {
                by_name
                    .get(&channel.name)
                    .is_some_and(|filed| Arc::ptr_eq(filed, &channel))
            };
            if !unheard(&channel) || !current(&hub.channels.by_name.lock()) {
                return;
            }
            *subscribed = None;
            let _ = hub.tell("UNSUBSCRIBE", &channel).await;
            let mut by_name = hub.channels.by_name.lock();
            if unheard(&channel) {
                by_name.remove(&channel.name);
            }
        });
    }
}
