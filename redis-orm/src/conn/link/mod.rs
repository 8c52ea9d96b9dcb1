//! One open connection.

mod deadline;
mod dial;
mod exchange;
mod info;
mod observer;
mod reading;
mod replicas;
mod window;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::ConnectionInfo;
use redis::aio::MultiplexedConnection;

use self::deadline::ServerClock;
pub(super) use self::deadline::{Deadline, Unanswered};
#[cfg(feature = "cluster")]
pub(super) use self::dial::tune;
pub(super) use self::dial::{dial, indeterminate, unavailable, unusable};
pub use self::info::{Eviction, ServerInfo};
pub(crate) use self::observer::Observer;
use self::observer::PushHandler;
pub(super) use self::observer::Status;
use self::reading::Reading;
pub(super) use self::replicas::MARK;
use self::replicas::Replicas;
pub(super) use self::window::Position;
use self::window::Window;
use super::config::{Config, Credentials, Login};
use super::request::Terms;
use super::task::SharedAttempt;
use crate::Result;
use crate::base::token;

/// How soon a connection notices credentials that were renewed early, for another connection.
const LOGIN_CHECK: Duration = Duration::from_secs(5);

pub(super) struct Link {
    id: u64,
    /// Where it leads, with the URL's login.
    pub(super) server: ConnectionInfo,
    pub(super) address: String,
    /// Names the server's process, if the server says.
    pub(super) run_id: Option<String>,
    /// The name that the server's certificate was verified for, if that is not the server's host.
    #[cfg(all(feature = "cluster", feature = "tls"))]
    pub(super) tls_name: Option<String>,
    /// It waits for a reply without limit, so use it through [`exchange`](Self::exchange) or [`ask`](Self::ask).
    pub(super) connection: MultiplexedConnection,
    pub(super) status: Arc<Status>,
    config: Arc<Config>,
    reading: Mutex<Reading>,
    /// Shared with the earlier and later connections to the same server.
    unanswered: Arc<Unanswered>,
    window: Window,
    /// How many replies have been seen.
    replies: AtomicU64,
    /// Whether it was closed because no reply came for the time-out.
    silent: AtomicBool,
    probing: SharedAttempt<()>,
    rereading: SharedAttempt<Result<()>>,
    replicas: Replicas,
}

impl Link {
    pub(super) async fn open(
        server: ConnectionInfo,
        config: &Arc<Config>,
        status: Arc<Status>,
        unanswered: Arc<Unanswered>,
    ) -> Result<Arc<Self>> {
        let address = server.addr().to_string();
        let credentials = config
            .credentials()
            .await
            .map_err(|error| unavailable(&address, error.to_string()))?;
        let logged_in = credentials
            .iter()
            .fold(server.clone(), |server, login| login.apply(server));
        let handler = PushHandler(status.clone());
        let dialed = dial(logged_in, config, move |push| handler.handle(push)).await?;

        let mut setting_up = dialed.connection.clone();
        setting_up.set_response_timeout(config.timeout);
        let reading = Reading::new(&address, config, Reading::ask(setting_up.clone()).await)?;
        if let Some(observer) = &status.observer
            && let Some(greeting) = observer.greeting()
        {
            match greeting.exec_async(&mut setting_up).await {
                Err(error) if matches!(error.code(), Some("NOPERM" | "ERR")) => {
                    observer.greeting_refused(&address, &error);
                }
                greeted => greeted.map_err(|error| unusable(&address, config, error))?,
            }
        }
        status.set_opened();
        if status.is_closed() {
            return Err(unavailable(
                &address,
                "the connection ended as it was set up",
            ));
        }
        let link = Arc::new(Self {
            id: token::number(),
            server,
            address,
            run_id: reading.run_id.clone(),
            #[cfg(all(feature = "cluster", feature = "tls"))]
            tls_name: dialed.tls_name,
            connection: dialed.connection,
            status,
            config: config.clone(),
            reading: Mutex::new(reading),
            unanswered,
            window: Window::new(),
            replies: AtomicU64::new(0),
            silent: AtomicBool::new(false),
            probing: SharedAttempt::default(),
            rereading: SharedAttempt::default(),
            replicas: Replicas::default(),
        });
        if let Some((login, used)) = config.login.clone().zip(credentials) {
            tokio::spawn(keep_logged_in(Arc::downgrade(&link), login, used));
        }
        Ok(link)
    }

    pub(super) fn is_open(&self) -> bool {
        !self.status.is_closed()
    }

    pub(super) fn went_silent(&self) -> bool {
        self.silent.load(Relaxed)
    }

    /// Names the server's process; or only this connection, if the server does not say.
    pub(super) fn process(&self) -> String {
        self.run_id.clone().unwrap_or_else(|| self.id.to_string())
    }

    /// What the server said when it was last asked.
    pub(super) fn known_info(&self) -> ServerInfo {
        self.reading.lock().info.clone()
    }

    /// Asks the server again, for its clock too.
    pub(super) async fn fresh_info(&self) -> Result<ServerInfo> {
        let replies = self.ask(Reading::ask(self.connection.clone())).await;
        let reading = Reading::new(&self.address, &self.config, replies);
        let reading = reading.inspect_err(|_| self.status.close())?;
        let info = reading.info.clone();
        *self.reading.lock() = reading;
        Ok(info)
    }

    /// Refuses a write that the server cannot take safely. A refusal always rests on a fresh reading.
    pub(super) async fn check_write(self: &Arc<Self>, terms: Terms) -> Result<()> {
        if self.reading.lock().allows(terms) {
            return Ok(());
        }
        let link = self.clone();
        self.rereading
            .join(|_| false, async move { link.fresh_info().await.map(drop) })
            .await?;
        self.reading.lock().check(terms)
    }

    /// Until when writes must be held, if one that went on another connection may still land.
    pub(super) fn holds_writes_until(&self) -> Option<Instant> {
        self.unanswered.hold(self.id)
    }

    /// The deadline of a write that is sent now.
    pub(super) fn deadline(&self) -> Result<Deadline> {
        Ok(self
            .reading
            .lock()
            .clock
            .clone()?
            .deadline(self.config.timeout))
    }

    /// Takes note that the server refused a write as late, and said that its time was `server_millis`.
    pub(super) fn was_late(&self, server_millis: u64) {
        self.reading.lock().clock = Ok(ServerClock::behind_slow_link(server_millis));
    }
}

/// Logs in again whenever there are new credentials, since some servers close a connection whose
/// token has expired. After a failure the connection goes on as it is, and this tries again.
async fn keep_logged_in(link: Weak<Link>, login: Login, mut used: Credentials) {
    loop {
        tokio::time::sleep(login.until_renewal().min(LOGIN_CHECK)).await;
        let Some(link) = link.upgrade().filter(|link| link.is_open()) else {
            return;
        };
        let fresh = login.current(link.config.timeout).await.ok();
        let Some(fresh) = fresh.filter(|fresh| *fresh != used) else {
            continue;
        };
        let auth = redis::cmd("AUTH")
            .arg(&fresh.user)
            .arg(&fresh.password)
            .take();
        match link
            .ask(auth.exec_async(&mut link.connection.clone()))
            .await
        {
            Ok(()) => used = fresh,
            Err(error) => {
                let error = unusable(&link.address, &link.config, error);
                tracing::warn!(%error, "cannot log in again");
            }
        }
    }
}
