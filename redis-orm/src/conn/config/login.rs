//! The user name and password of the data servers, which may change while the `Db` lives.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use redis::ConnectionInfo;

use crate::base::error::{BoxError, Cause, panic_message};
use crate::conn::task::SharedAttempt;

/// How often the provider is asked when credentials do not say how long they last.
const USUAL_RENEWAL: Duration = Duration::from_secs(60);

/// The provider is not asked again sooner than this, whatever it or the server says.
const SHORTEST_RENEWAL: Duration = Duration::from_millis(200);

/// A user name and a password or token, from the provider of [`DbBuilder::credentials`](crate::DbBuilder::credentials).
#[derive(Clone)]
pub struct Credentials {
    pub(in crate::conn) user: String,
    pub(in crate::conn) password: String,
    lifetime: Option<Duration>,
}

impl Credentials {
    /// Credentials that are asked for again each minute. A server with no ACL users calls its one user `default`.
    pub fn new(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self {
            user: user.into(),
            password: password.into(),
            lifetime: None,
        }
    }

    /// Says how much longer they are good for. New ones are asked for when half of that has passed.
    #[must_use]
    pub fn valid_for(mut self, lifetime: Duration) -> Self {
        self.lifetime = Some(lifetime);
        self
    }

    /// `server` with this login.
    pub(in crate::conn) fn apply(&self, server: ConnectionInfo) -> ConnectionInfo {
        let settings = server.redis_settings().clone();
        server.set_redis_settings(
            settings
                .set_username(&self.user)
                .set_password(&self.password),
        )
    }
}

impl PartialEq for Credentials {
    /// They are equal if the user name and the password are.
    fn eq(&self, other: &Self) -> bool {
        (&self.user, &self.password) == (&other.user, &other.password)
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("user", &self.user)
            .finish_non_exhaustive()
    }
}

type Provider = Box<dyn Fn() -> BoxFuture<'static, Result<Credentials, BoxError>> + Send + Sync>;

/// A provider of credentials, and its last answer. All connections share it.
#[derive(Clone)]
pub(crate) struct Login(Arc<State>);

struct State {
    provider: Provider,
    last: Mutex<Option<Answer>>,
    asking: SharedAttempt<Result<Credentials, Cause>>,
}

struct Answer {
    credentials: Credentials,
    received: Instant,
    /// How long after that the provider is asked again.
    renewal: Duration,
}

impl Login {
    pub(crate) fn fixed(credentials: Credentials) -> Self {
        Self::new(move || std::future::ready(Ok::<_, BoxError>(credentials.clone())))
    }

    pub(crate) fn new<F, E>(provider: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credentials, E>> + Send + 'static,
        E: Into<BoxError>,
    {
        Self(Arc::new(State {
            provider: Box::new(move || provider().map(|answer| answer.map_err(E::into)).boxed()),
            last: Mutex::default(),
            asking: SharedAttempt::default(),
        }))
    }

    /// The credentials to use now. The provider gets `timeout` to answer, if they are due to be renewed.
    pub(in crate::conn) async fn current(&self, timeout: Duration) -> Result<Credentials, Cause> {
        if let Some(last) = self
            .0
            .last
            .lock()
            .as_ref()
            .filter(|last| !last.until_renewal().is_zero())
        {
            return Ok(last.credentials.clone());
        }
        self.0
            .asking
            .join(|_| false, self.0.clone().ask(timeout))
            .await
    }

    /// How long it is until [`current`](Self::current) may give other credentials.
    pub(in crate::conn) fn until_renewal(&self) -> Duration {
        let left = self.0.last.lock().as_ref().map(Answer::until_renewal);
        left.unwrap_or_default().max(SHORTEST_RENEWAL)
    }

    /// Takes note that a server has refused the credentials, which may have been withdrawn early.
    pub(in crate::conn) fn was_refused(&self) {
        if let Some(last) = &mut *self.0.last.lock() {
            last.renewal = SHORTEST_RENEWAL;
        }
    }
}

impl Answer {
    fn until_renewal(&self) -> Duration {
        self.renewal.saturating_sub(self.received.elapsed())
    }
}

impl State {
    /// Asks the provider. If that fails, the last credentials serve for as long as they are good.
    async fn ask(self: Arc<Self>, timeout: Duration) -> Result<Credentials, Cause> {
        let answer = AssertUnwindSafe(async { (self.provider)().await }).catch_unwind();
        let answer = match tokio::time::timeout(timeout, answer).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(panic)) => Err(format!("it panicked: {}", panic_message(&*panic)).into()),
            Err(elapsed) => Err(elapsed.into()),
        };
        let mut last = self.last.lock();
        let error = match answer {
            Ok(credentials) => {
                let renewal = credentials
                    .lifetime
                    .map_or(USUAL_RENEWAL, |lifetime| lifetime / 2);
                let answer = Answer {
                    credentials,
                    received: Instant::now(),
                    renewal: renewal.max(SHORTEST_RENEWAL),
                };
                return Ok(last.insert(answer).credentials.clone());
            }
            Err(error) => Cause::new(format!("the provider of credentials failed: {error}")),
        };
        tracing::warn!(%error);
        let is_good = |last: &&mut Answer| {
            let lifetime = last.credentials.lifetime;
            lifetime.is_none_or(|lifetime| last.received.elapsed() < lifetime)
        };
        let last = last.as_mut().filter(is_good).ok_or(error)?;
        last.renewal = last.received.elapsed()
            + (last.renewal / 10).clamp(SHORTEST_RENEWAL, timeout.max(SHORTEST_RENEWAL));
        Ok(last.credentials.clone())
    }
}
