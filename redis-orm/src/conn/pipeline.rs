//! Sending many requests in one round trip to each server.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use redis::{Pipeline, Value};

use super::node::Node;
use super::request::Terms;
use super::router::{Failure, Routing, judge};
use super::{Redis, Request};
use crate::Result;

/// Something with the position of its request among all that were given.
type Numbered<T> = (usize, T);

impl Redis {
    /// Sends requests in one round trip to each server, and gives their replies in order.
    ///
    /// They are not atomic, may run in any order, and share one time-out: callers bound their number.
    pub(crate) async fn send_all(
        &self,
        requests: impl IntoIterator<Item = Request>,
    ) -> Vec<Result<Value>> {
        let mut by_node: Vec<(Arc<Node>, Vec<Numbered<Request>>)> = Vec::new();
        for (position, request) in requests.into_iter().enumerate() {
            let node = self.0.topology.route(&request);
            match by_node
                .iter_mut()
                .find(|(known, _)| Arc::ptr_eq(known, &node))
            {
                Some((_, requests)) => requests.push((position, request)),
                None => by_node.push((node, vec![(position, request)])),
            }
        }
        let sent = by_node
            .into_iter()
            .map(|(node, requests)| self.send_to(node, requests));
        let mut replies: Vec<_> = join_all(sent).await.into_iter().flatten().collect();
        replies.sort_by_key(|(position, _)| *position);
        replies.into_iter().map(|(_, reply)| reply).collect()
    }

    async fn send_to(
        &self,
        node: Arc<Node>,
        requests: Vec<Numbered<Request>>,
    ) -> Vec<Numbered<Result<Value>>> {
        let mut replies = Vec::with_capacity(requests.len());
        let (mut retries, mut spelled_out) = (Vec::new(), HashSet::new());
        for (position, request, failure) in self.attempt_all(&node, requests, &mut replies).await {
            // The first call to a script that the server lacks brings its source for the rest.
            let lacked = request.terms.script.filter(|_| failure.is_unknown_script());
            let is_coming = lacked.is_some_and(|script| !spelled_out.insert(script.sha()));
            let node = node.clone();
            retries.push(async move {
                let answer = match is_coming {
                    true => self.ask(request, None).await,
                    false => self.recover(node, request, failure, Routing::ByKey).await,
                };
                (position, answer.map(|answer| answer.value))
            });
        }
        replies.extend(join_all(retries).await);
        replies
    }

    /// Sends the requests once. Adds the good replies to `replies`, and gives back the other requests.
    async fn attempt_all(
        &self,
        node: &Arc<Node>,
        mut requests: Vec<Numbered<Request>>,
        replies: &mut Vec<Numbered<Result<Value>>>,
    ) -> Vec<(usize, Request, Failure)> {
        let ready = async {
            let mut strictest = Terms {
                impatient: true,
                ..Terms::default()
            };
            for (_, request) in &requests {
                strictest.stores = strictest.stores.max(request.terms.stores);
                strictest.impatient &= request.terms.impatient;
                if request.terms.ordered {
                    strictest.ordered = true;
                    self.outwait_orphans(request.key())
                        .await
                        .map_err(Failure::Unsent)?;
                }
            }
            let link = self.link(node, strictest).await?;
            let deadline =
                self.set_deadlines(&link, requests.iter_mut().map(|(_, request)| request))?;
            Ok((link, deadline))
        };
        let ready: Result<_, Failure> = ready.await;

        let mut pipeline = Pipeline::with_capacity(requests.len());
        let mut members = Vec::with_capacity(requests.len());
        for (position, Request { cmd, terms }) in requests {
            pipeline.add_command(cmd);
            members.push((position, terms));
        }
        let outcomes = async {
            let (link, deadline) = ready?;
            let mut connection = link.connection.clone();
            let sent = connection.send_packed_commands(&pipeline, 0, members.len());
            match self.awaiting(node, &link, deadline, sent).await {
                Ok(values) => Ok(values
                    .into_iter()
                    .map(|value| judge(&link, value))
                    .collect()),
                Err(error) => Err(Failure::Lost(link, error)),
            }
        };
        let outcomes: Vec<_> = outcomes
            .await
            .unwrap_or_else(|failure| vec![Err(failure); members.len()]);

        let mut failed = Vec::new();
        for ((outcome, cmd), (position, terms)) in
            outcomes.into_iter().zip(pipeline.cmd_iter()).zip(members)
        {
            match outcome {
                Ok(value) => replies.push((position, Ok(value))),
                Err(failure) => failed.push((
                    position,
                    Request {
                        cmd: cmd.clone(),
                        terms,
                    },
                    failure,
                )),
            }
        }
        failed
    }
}
