//! Hearing what scripts `PUBLISH`, over one connection for all listeners.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Msg, PushInfo, Value};
use tokio::sync::broadcast;
use tokio::time::Instant;

use super::Redis;
use crate::Result;
use crate::conn::link::Observer;
use crate::conn::request::Request;
use crate::conn::task::Heartbeat;

/// The messages that a slow listener may fall behind by before it gets a gap.
const BACKLOG: usize = 64;

const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(200);

/// Where the pause stops doubling, while the server refuses a subscription.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How often the connection is checked, since a dead one is as quiet as an idle one. Channels that
/// nobody listens to are given up then, so that one listener after another subscribes once.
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
    heartbeat: Heartbeat,
}

#[derive(Default)]
struct Channels {
    by_name: Mutex<HashMap<String, Arc<Channel>>>,
    /// Counts lost connections. A subscription holds for the epoch it was made in.
    epoch: AtomicU64,
}

struct Channel {
    name: String,
    /// By the one message that their listeners want, or under no bytes for those that want all.
    topics: Mutex<HashMap<Vec<u8>, broadcast::Sender<Event>>>,
    /// The epoch of its subscription. The lock keeps `SUBSCRIBE` and `UNSUBSCRIBE` in order.
    subscribed: tokio::sync::Mutex<Option<u64>>,
}

impl Observer for Channels {
    fn pushed(&self, push: PushInfo) {
        if let Some(message) = Msg::from_push_info(push)
            && let Some(channel) = self.by_name.lock().get(message.get_channel_name())
        {
            let (message, topics) = (message.get_payload_bytes(), channel.topics.lock());
            let exact = topics.get(message).filter(|_| !message.is_empty());
            for events in exact.into_iter().chain(topics.get(&[][..])) {
                let _ = events.send(Event::Message(message.to_vec()));
            }
        }
    }

    fn disconnected(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
        for channel in self.by_name.lock().values() {
            for events in channel.topics.lock().values() {
                let _ = events.send(Event::Gap);
            }
        }
    }
}

impl Redis {
    /// Subscribes to `channel`. Whatever is published after this returns arrives, or a gap does.
    /// While Redis is down it returns all the same, and the gap comes when Redis is back.
    pub(crate) async fn listen(&self, channel: &str) -> Listener {
        self.listen_for(channel, "").await
    }

    /// [`listen`](Self::listen), for this message alone unless it is empty.
    pub(crate) async fn listen_for(&self, channel: &str, message: &str) -> Listener {
        let topic = message.as_bytes().to_vec();
        let hub = self.0.hub.get_or_init(|| Hub::new(self)).clone();
        hub.heartbeat.revive(&hub, HEARTBEAT, Hub::beat);
        let (channel, events) = {
            let mut by_name = hub.channels.by_name.lock();
            let channel = by_name.entry(channel.to_owned()).or_insert_with(|| {
                Arc::new(Channel {
                    name: channel.to_owned(),
                    topics: Mutex::default(),
                    subscribed: None.into(),
                })
            });
            let backlog = if topic.is_empty() { BACKLOG } else { 1 };
            let mut topics = channel.topics.lock();
            let events = topics
                .entry(topic.clone())
                .or_insert_with(|| broadcast::Sender::new(backlog));
            (channel.clone(), events.subscribe())
        };
        let mut listener = Listener {
            events,
            in_gap: false,
            retry_at: Instant::now(),
            pause: RESUBSCRIBE_PAUSE,
            subscription: Subscription {
                hub,
                channel,
                topic,
            },
        };
        listener.in_gap = !listener.subscribe().await;
        listener
    }
}

impl Hub {
    fn new(redis: &Redis) -> Arc<Self> {
        let channels = Arc::new(Channels::default());
        Arc::new(Self {
            redis: redis.observed(channels.clone()),
            channels,
            heartbeat: Heartbeat::default(),
        })
    }

    async fn beat(self: Arc<Self>) {
        self.redis.ping().await;
        self.give_up_unheard().await;
    }

    async fn give_up_unheard(&self) {
        let channels: Vec<_> = self.channels.by_name.lock().values().cloned().collect();
        let unheard = |channel: &Channel| channel.topics.lock().is_empty();
        for channel in channels.iter().filter(|channel| unheard(channel)) {
            let mut subscribed = channel.subscribed.lock().await;
            if !unheard(channel) {
                continue;
            }
            *subscribed = None;
            let _ = self.tell("UNSUBSCRIBE", channel).await;
            let mut by_name = self.channels.by_name.lock();
            if unheard(channel) {
                by_name.remove(&channel.name);
            }
        }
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
    // Dropped before the subscription, whose topic goes if this was the last receiver.
    events: broadcast::Receiver<Event>,
    in_gap: bool,
    /// Kept here, since `next` may be cancelled and called again at any rate.
    retry_at: Instant,
    pause: Duration,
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
        loop {
            tokio::time::sleep_until(self.retry_at).await;
            if self.subscribe().await {
                self.in_gap = false;
                return Event::Gap;
            }
        }
    }

    /// Gives whether it is subscribed.
    async fn subscribe(&mut self) -> bool {
        self.retry_at = Instant::now() + RESUBSCRIBE_PAUSE;
        let renewed = self.subscription.renew().await;
        self.pause = match &renewed {
            Ok(()) => Duration::ZERO,
            Err(error) if error.is_outage() => RESUBSCRIBE_PAUSE,
            Err(_) => (self.pause * 2).clamp(RESUBSCRIBE_PAUSE, LONGEST_PAUSE),
        };
        self.retry_at = Instant::now() + self.pause;
        renewed.is_ok()
    }
}

struct Subscription {
    hub: Arc<Hub>,
    channel: Arc<Channel>,
    topic: Vec<u8>,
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
        let mut topics = self.channel.topics.lock();
        if topics
            .get(&self.topic)
            .is_some_and(|events| events.receiver_count() == 0)
        {
            topics.remove(&self.topic);
        }
    }
}
