//! One open connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::aio::{MultiplexedConnection, SendError};
use redis::{
    AsyncConnectionConfig, Cmd, ConnectionInfo, ErrorKind, InfoDict, ProtocolVersion, PushInfo,
    PushKind, RedisError, RedisResult,
};

use super::deadline::{Deadline, ServerClock};
use super::info::too_old;
use super::{Config, Lifetime, ServerInfo};
use crate::base::error::Cause;
use crate::base::token;
use crate::{Error, Result};

/// How long a server's eviction policy and clock are believed before they are read again.
const READING_LIFETIME: Duration = Duration::from_secs(60);

/// Commands that may wait to be written. The client crate's 50 makes concurrent callers queue.
const QUEUE: usize = 1024;

/// Hears what servers push to a set of connections.
pub(crate) trait Observer: Send + Sync + 'static {
    /// A command for each new connection.
    fn greeting(&self) -> Option<Cmd> {
        None
    }

    fn pushed(&self, push: PushInfo);

    /// A connection has ended, so pushes may have been lost.
    fn disconnected(&self);
}

/// Whether a connection may still be used. It tells the observer, once, when it may not.
pub(super) struct Fuse {
    blown: AtomicBool,
    /// Whether the connection was opened. One that was not has lost nothing.
    armed: AtomicBool,
    observer: Option<Arc<dyn Observer>>,
}

impl Fuse {
    pub(super) fn new(observer: Option<Arc<dyn Observer>>) -> Arc<Self> {
        Arc::new(Self {
            blown: AtomicBool::new(false),
            armed: AtomicBool::new(false),
            observer,
        })
    }

    pub(super) fn is_blown(&self) -> bool {
        self.blown.load(Ordering::SeqCst)
    }

    pub(super) fn blow(&self) {
        if !self.blown.swap(true, Ordering::SeqCst)
            && self.armed.load(Ordering::SeqCst)
            && let Some(observer) = &self.observer
        {
            observer.disconnected();
        }
    }
}

/// Lives in the client crate's push handler, which it drops when the connection or its runtime ends.
struct BlowOnDrop(Arc<Fuse>);

impl BlowOnDrop {
    fn forward(&self, push: PushInfo) {
        match &self.0.observer {
            _ if push.kind == PushKind::Disconnection => self.0.blow(),
            Some(observer) => observer.pushed(push),
            None => {}
        }
    }
}

impl Drop for BlowOnDrop {
    fn drop(&mut self) {
        self.0.blow();
    }
}

pub(super) struct Link {
    pub(super) address: String,
    /// Names the server's process; or only this connection, if the server does not say.
    pub(super) process: Arc<str>,
    pub(super) connection: MultiplexedConnection,
    pub(super) fuse: Arc<Fuse>,
    reading: Mutex<Reading>,
}

/// What a server said about itself.
struct Reading {
    /// When it was last asked.
    asked: Instant,
    info: ServerInfo,
    /// An error if the user may not call `TIME`, and so may not write.
    clock: Result<ServerClock>,
}

impl Link {
    pub(super) async fn open(
        server: ConnectionInfo,
        config: &Config,
        fuse: Arc<Fuse>,
    ) -> Result<Self> {
        let address = server.addr().to_string();
        let watch = BlowOnDrop(fuse.clone());
        let mut connection = dial(config.log_in(server), config, move |push| {
            watch.forward(push)
        })
        .await?;
        let (reading, run_id) = Reading::take(&address, &mut connection).await?;
        if let Some(greeting) = fuse
            .observer
            .as_ref()
            .and_then(|observer| observer.greeting())
        {
            greeting
                .exec_async(&mut connection)
                .await
                .map_err(|error| unusable(&address, error))?;
        }
        fuse.armed.store(true, Ordering::SeqCst);
        if fuse.is_blown() {
            return Err(unavailable(
                &address,
                "the connection ended as it was set up",
            ));
        }
        Ok(Self {
            address,
            process: run_id.unwrap_or_else(token::random).into(),
            connection,
            fuse,
            reading: Mutex::new(reading),
        })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.fuse.is_blown()
    }

    /// What the server said when it was last asked.
    pub(super) fn known_info(&self) -> ServerInfo {
        self.reading.lock().info.clone()
    }

    /// Asks the server again, for its clock too.
    pub(super) async fn fresh_info(&self) -> Result<ServerInfo> {
        let (reading, _) = Reading::take(&self.address, &mut self.connection.clone())
            .await
            .inspect_err(|_| self.fuse.blow())?;
        let info = reading.info.clone();
        *self.reading.lock() = reading;
        Ok(info)
    }

    /// Refuses a write that the server cannot take safely: one that it may evict, if it `stores`
    /// anything, or one that needs a deadline where the clock cannot be read. A refusal always rests
    /// on a fresh reading.
    pub(super) async fn check_write(&self, stores: Option<Lifetime>, ordered: bool) -> Result<()> {
        {
            let mut reading = self.reading.lock();
            if reading.asked.elapsed() < READING_LIFETIME && reading.check(stores, ordered).is_ok()
            {
                return Ok(());
            }
            // Other callers go on with the old reading meanwhile.
            reading.asked = Instant::now();
        }
        Box::pin(self.fresh_info()).await?;
        self.reading.lock().check(stores, ordered)
    }

    /// The deadline of a write that is sent now.
    pub(super) fn deadline(&self, timeout: Duration) -> Result<Deadline> {
        Ok(self.reading.lock().clock.clone()?.deadline(timeout))
    }

    /// Takes note that the server refused a write as late, and said that its time was `server_millis`.
    pub(super) fn was_late(&self, server_millis: u64) {
        self.reading.lock().clock = Ok(ServerClock::behind_slow_link(server_millis));
    }
}

impl Reading {
    /// Also gives the server's `run_id`.
    async fn take(
        address: &str,
        connection: &mut MultiplexedConnection,
    ) -> Result<(Self, Option<String>)> {
        let mut questions = redis::pipe();
        questions.cmd("INFO").cmd("TIME").ignore_errors();
        let (info, time): (RedisResult<InfoDict>, RedisResult<(u64, u64)>) = questions
            .query_async(connection)
            .await
            .map_err(|error| unusable(address, error))?;
        let info = info.map_err(|error| unusable(address, error))?;
        let clock = time.map(|(seconds, micros)| ServerClock::new(seconds * 1000 + micros / 1000));
        let reading = Self {
            asked: Instant::now(),
            info: ServerInfo::new(address, &info)?,
            clock: clock.map_err(|error| match error.code() {
                Some("NOPERM") => Error::config(format!(
                    "Redis at {address} does not let this user call `TIME`, which writes need; \
                     add `+time` to the user's ACL rule"
                )),
                _ => unavailable(address, error),
            }),
        };
        Ok((reading, info.get("run_id")))
    }

    fn check(&self, stores: Option<Lifetime>, ordered: bool) -> Result<()> {
        if stores.is_some_and(|lifetime| self.info.may_evict(lifetime)) {
            return Err(Error::Evictable {
                server: self.info.address.clone(),
                policy: self.info.eviction_policy.clone(),
            });
        }
        match &self.clock {
            Err(error) if ordered => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

/// Connects and logs in.
pub(super) async fn dial(
    server: ConnectionInfo,
    config: &Config,
    on_push: impl Fn(PushInfo) + Send + Sync + 'static,
) -> Result<MultiplexedConnection> {
    let address = server.addr().to_string();
    let tcp = server.tcp_settings().clone().set_nodelay(true);
    let settings = server
        .redis_settings()
        .clone()
        .set_protocol(ProtocolVersion::RESP3);
    let options = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(config.connect_timeout))
        .set_response_timeout(Some(config.timeout))
        .set_pipeline_buffer_size(QUEUE)
        .set_push_sender(move |push| {
            on_push(push);
            Ok::<(), SendError>(())
        });
    let client = redis::Client::open(server.set_tcp_settings(tcp).set_redis_settings(settings));
    let connect = async {
        client?
            .get_multiplexed_async_connection_with_config(&options)
            .await
    };
    connect.await.map_err(|error| unusable(&address, error))
}

/// Why a connection could not be set up.
pub(super) fn unusable(address: &str, error: RedisError) -> Error {
    // A server without `HELLO` echoes the command, password included, so its words are not passed on.
    if error.kind() == ErrorKind::RESP3NotSupported
        || error
            .detail()
            .is_some_and(|text| text.contains("unknown command"))
    {
        return too_old(address, "missing a command that every connection needs");
    }
    if error.kind() == ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("WRONGPASS" | "NOAUTH"))
    {
        return Error::config(format!(
            "Redis at {address} refused the login: the user name or password is wrong or missing"
        ));
    }
    let lacks_database = error.detail().is_some_and(|text| {
        text.contains("DB index is out of range") || text.contains("not allowed in cluster mode")
    });
    if lacks_database
        || error.code() == Some("NOPERM")
        || error.kind() == ErrorKind::InvalidClientConfig
    {
        return Error::config(format!("Redis at {address} cannot be used: {error}"));
    }
    unavailable(address, error)
}

pub(super) fn unavailable(address: &str, source: impl Into<crate::base::error::BoxError>) -> Error {
    Error::Unavailable {
        server: address.to_owned(),
        source: Cause::new(source),
    }
}
