//! What follows a failed attempt. A write is sent again only if the server has said that it did not run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{RedisError, ServerError};

use super::Redis;
use super::send::{Answer, Failure};
use crate::conn::link::{Link, indeterminate, unavailable};
use crate::conn::request::Request;
use crate::conn::topology::Node;
use crate::{Error, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Which node a request goes to when it is sent again.
#[derive(Clone, Copy)]
pub(super) enum Routing {
    ByKey,
    Pinned,
}

/// A request that has failed, and where its next attempt goes.
struct Retry<'a> {
    redis: &'a Redis,
    request: Request,
    routing: Routing,
    node: Arc<Node>,
    /// Whether `node` was named by an `ASK` redirect.
    asking: bool,
    pause: Duration,
    has_reread: bool,
}

impl Redis {
    /// Tries again for as long as the request is known not to have run and there is hope, within the time-out.
    pub(super) async fn recover(
        &self,
        node: Arc<Node>,
        request: Request,
        mut failure: Failure,
        routing: Routing,
    ) -> Result<Answer> {
        let started = Instant::now();
        let mut retry = Retry {
            redis: self,
            request,
            routing,
            node,
            asking: false,
            pause: Duration::from_millis(1),
            has_reread: false,
        };
        loop {
            // Each of these ends the call with an `Err`, or gives the error to end it with if time has run out.
            let error = match failure {
                Failure::Unsent(error) => retry.after_unsent(error).await?,
                Failure::Lost(link, error) => retry.after_lost(&link, error)?,
                Failure::Answered(link, answer) => retry.after_answer(&link, answer).await?,
                Failure::Unreplicated(error) => return Err(error),
            };
            if started.elapsed() > self.0.config.timeout {
                return Err(error);
            }
            match self
                .attempt(&retry.node, &mut retry.request, retry.asking)
                .await
            {
                Ok(answer) => return Ok(answer),
                Err(next) => failure = next,
            }
        }
    }
}

impl Retry<'_> {
    /// There is hope only if another node has taken this one's place.
    async fn after_unsent(&mut self, error: Error) -> Result<Error> {
        let (topology, impatient) = (&self.redis.0.topology, self.request.terms.impatient);
        if !impatient && error.is_outage() {
            _ = topology.refresh().await;
        } else {
            topology.refresh_soon();
        }
        // After an `ASK`, the node that is asked next may only name the dead one again.
        if Arc::ptr_eq(&self.route(), &self.node) || self.asking || impatient {
            return Err(error);
        }
        self.rest_and_route().await;
        Ok(error)
    }

    /// A read is sent once more, unless it has already waited out the time-out.
    fn after_lost(&mut self, link: &Link, error: RedisError) -> Result<Error> {
        self.redis.0.topology.refresh_soon();
        if self.request.terms.writes {
            return Err(indeterminate(&link.address, error));
        }
        let gives_up = error.is_timeout() || std::mem::replace(&mut self.has_reread, true);
        let error = unavailable(&link.address, error);
        if gives_up { Err(error) } else { Ok(error) }
    }

    async fn after_answer(&mut self, link: &Link, answer: ServerError) -> Result<Error> {
        let (topology, details) = (&self.redis.0.topology, answer.details().unwrap_or_default());
        let nonsense = || Error::server(answer.clone());
        match (answer.code(), self.request.terms.script) {
            ("NOSCRIPT", Some(script)) => self.request.spell_out(script),
            ("LATE", Some(_)) => {
                let now = details.split(' ').next().and_then(|now| now.parse().ok());
                link.was_late(now.ok_or_else(nonsense)?);
            }
            (code @ ("MOVED" | "ASK"), _) => {
                self.node = topology
                    .redirected(link, details)
                    .await
                    .ok_or_else(nonsense)?;
                self.asking = code == "ASK";
            }
            ("TRYAGAIN", _) => self.rest_and_route().await,
            (
                code @ ("CLUSTERDOWN" | "LOADING" | "BUSY" | "MASTERDOWN" | "NOREPLICAS"
                | "MISCONF" | "READONLY" | "NOAUTH"),
                _,
            ) => {
                match code {
                    // The primary has been demoted, or the login has expired.
                    "READONLY" | "NOAUTH" => link.status.close(),
                    // A node that has been removed from its cluster stays up, and answers this for ever.
                    "CLUSTERDOWN" => topology.refresh_soon(),
                    _ => {}
                }
                if self.request.terms.impatient {
                    return Err(unavailable(&link.address, answer));
                }
                self.rest_and_route().await;
            }
            ("OOM", _) => {
                let server = link.address.clone();
                return Err(Error::Full { server });
            }
            _ => return Err(nonsense()),
        }
        Ok(unavailable(&link.address, answer))
    }

    fn route(&self) -> Arc<Node> {
        match self.routing {
            Routing::ByKey => self.redis.0.topology.route(self.request.key()),
            Routing::Pinned => self.node.clone(),
        }
    }

    async fn rest_and_route(&mut self) {
        tokio::time::sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        (self.node, self.asking) = (self.route(), false);
    }
}
