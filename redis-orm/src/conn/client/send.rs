//! Sending one request, once.

use std::pin::pin;
use std::sync::Arc;

use redis::{Pipeline, RedisError, ServerError, Value};

use super::Redis;
use crate::conn::link::{Deadline, Link, Position, unavailable};
use crate::conn::request::{Lifetime, Request, Terms};
use crate::conn::topology::Node;
use crate::{Error, Result};

/// Why an attempt gave no reply.
#[derive(Clone)]
pub(super) enum Failure {
    /// It was not sent.
    Unsent(Error),
    /// The connection ended or went silent after it was sent.
    Lost(Arc<Link>, RedisError),
    /// The server answered with an error.
    Answered(Arc<Link>, ServerError),
    /// It was applied, and too few replicas confirmed it.
    Unreplicated(Error),
}

/// A reply, and the connection that it came on.
pub(super) struct Answer {
    pub(super) value: Value,
    pub(super) link: Arc<Link>,
}

/// Requests that may be sent on `link` now.
pub(super) struct Admission {
    pub(super) link: Arc<Link>,
    pub(super) position: Position,
    /// That of the writes among them.
    pub(super) deadline: Option<Deadline>,
}

impl Redis {
    /// Sends a request once. `asking` follows an `ASK` redirect.
    pub(super) async fn attempt(
        &self,
        node: &Arc<Node>,
        request: &mut Request,
        asking: bool,
    ) -> Result<Answer, Failure> {
        let admission = self.admit(node, std::slice::from_mut(request)).await;
        let Admission {
            link,
            position,
            deadline,
        } = admission.map_err(Failure::Unsent)?;
        let mut connection = link.connection.clone();
        let reply = if asking {
            Box::pin(async {
                let mut pipeline = Pipeline::new();
                pipeline.cmd("ASKING").add_command(request.cmd.clone());
                let replies = pin!(connection.send_packed_commands(&pipeline, 1, 1));
                let replies = link.exchange(position, deadline, replies).await;
                replies.map(|mut replies| replies.pop().unwrap_or_default())
            })
            .await
        } else {
            // This future is large, and would be copied with that of every call around it.
            let mut reply = Box::pin(connection.send_packed_command(&request.cmd));
            link.exchange(position, deadline, reply.as_mut()).await
        };
        let reply = reply.map_err(|error| Failure::Lost(link.clone(), error))?;
        let value = judge(&link, reply)?;
        if self.needs_replicas(request.terms) {
            let replicated = Box::pin(link.wait_for_replicas(request.key())).await;
            replicated.map_err(Failure::Unreplicated)?;
        }
        Ok(Answer { value, link })
    }

    pub(super) fn needs_replicas(&self, terms: Terms) -> bool {
        terms.ordered && self.0.config.replicas > 0
    }

    /// Waits until `requests` may be sent to `node`, and gives the writes among them their deadline.
    pub(super) async fn admit(
        &self,
        node: &Arc<Node>,
        requests: &mut [Request],
    ) -> Result<Admission> {
        let mut terms = Terms::strictest(requests);
        if self.0.config.allow_eviction {
            // The option accepts the early loss of records with a lifetime, and of nothing else.
            terms.stores = terms.stores.min(Some(Lifetime::Unlimited));
        }
        let (bytes, mut has_waited) = (requests.iter().map(Request::bytes).sum(), false);
        let (link, position) = loop {
            let link = node.link(terms.impatient).await?;
            if terms.stores.is_some() || terms.ordered {
                link.check_write(terms).await?;
            }
            if let Some(until) = terms.ordered.then(|| link.holds_writes_until()).flatten() {
                Box::pin(tokio::time::sleep_until(until.into())).await;
            } else if let Some(position) = link.enter(requests.len(), bytes).await? {
                break (link, position);
            } else if std::mem::replace(&mut has_waited, true) {
                return Err(unavailable(
                    &link.address,
                    "the connection ended before the call was sent",
                ));
            }
        };
        let deadline = terms.ordered.then(|| link.deadline()).transpose()?;
        if let Some(deadline) = deadline {
            for request in requests.iter_mut().filter(|request| request.terms.ordered) {
                request.set_deadline(deadline.server_millis);
            }
        }
        Ok(Admission {
            link,
            position,
            deadline,
        })
    }
}

/// Tells an error that the server answered from a good reply.
pub(super) fn judge(link: &Arc<Link>, reply: Value) -> Result<Value, Failure> {
    match reply {
        Value::ServerError(answer) => Err(Failure::Answered(link.clone(), answer)),
        reply => Ok(reply),
    }
}
