//! Sending many requests in one round trip to each server.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use redis::{Pipeline, RedisResult, Value};

use super::Redis;
use super::meter::Meter;
use super::recover::Routing;
use super::send::{Admission, Failure, judge};
use crate::Result;
use crate::conn::request::Request;
use crate::conn::task::FinishIfDropped;
use crate::conn::topology::Node;

/// The most requests in one pipeline. All the pipelines are sent at once, but the replies of each are
/// seen by themselves, which shows that a slow link is still moving.
const PIPELINE: usize = 16;

/// Requests that go to one node together, and their positions among all that were given.
struct Group {
    node: Arc<Node>,
    positions: Vec<usize>,
    requests: Vec<Request>,
}

impl Redis {
    /// Sends requests in one round trip to each server, and gives their replies in order.
    ///
    /// They are not atomic, and may run in any order. Callers bound their number.
    pub(crate) async fn send_all(
        &self,
        requests: impl IntoIterator<Item = Request>,
    ) -> Vec<Result<Value>> {
        let (mut groups, mut replies) = (Vec::<Group>::new(), Vec::new());
        let mut meters = Vec::new();
        for (position, request) in requests.into_iter().enumerate() {
            meters.push(Meter::start(&request));
            let node = self.0.topology.route(request.key());
            let last = groups
                .iter_mut()
                .rfind(|group| Arc::ptr_eq(&group.node, &node));
            match last.filter(|group| group.requests.len() < PIPELINE) {
                Some(group) => {
                    group.positions.push(position);
                    group.requests.push(request);
                }
                None => groups.push(Group {
                    node,
                    positions: vec![position],
                    requests: vec![request],
                }),
            }
            replies.push(Ok(Value::Nil));
        }
        let spelled_out = Mutex::default();
        let sent = groups
            .into_iter()
            .map(|group| self.send_group(group, &spelled_out));
        for (position, reply) in join_all(sent).await.into_iter().flatten() {
            replies[position] = reply;
        }
        meters
            .into_iter()
            .zip(&replies)
            .for_each(|(meter, reply)| meter.end(reply));
        replies
    }

    /// `spelled_out` has each node and script for which a request is already bringing the source.
    async fn send_group(
        &self,
        group: Group,
        spelled_out: &Mutex<HashSet<(String, &'static str)>>,
    ) -> Vec<(usize, Result<Value>)> {
        let Group {
            node,
            positions,
            requests,
        } = group;
        let (mut replies, mut retries) = (Vec::with_capacity(positions.len()), Vec::new());
        for (position, outcome) in positions
            .into_iter()
            .zip(self.attempt_all(&node, requests).await)
        {
            let (request, failure) = match outcome {
                Ok(value) => {
                    replies.push((position, Ok(value)));
                    continue;
                }
                Err(failed) => *failed,
            };
            let is_coming = match (&failure, request.terms.script) {
                (Failure::Answered(link, answer), Some(script)) if answer.code() == "NOSCRIPT" => {
                    !spelled_out
                        .lock()
                        .insert((link.address.clone(), script.sha()))
                }
                _ => false,
            };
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

    /// Sends the requests once, and gives each one's reply, or the request back with its failure.
    async fn attempt_all(
        &self,
        node: &Arc<Node>,
        mut requests: Vec<Request>,
    ) -> Vec<Result<Value, Box<(Request, Failure)>>> {
        let admission = async {
            for request in requests.iter().filter(|request| request.terms.ordered) {
                self.outwait_orphans(request.key()).await?;
            }
            self.admit(node, &mut requests).await
        };
        let admission = admission.await.map_err(Failure::Unsent);
        let to_replicate = requests
            .iter()
            .find(|request| self.needs_replicas(request.terms));
        let to_replicate = to_replicate.map(|request| request.key().to_vec());

        let mut pipeline = Pipeline::with_capacity(requests.len());
        let add = |Request { cmd, terms }| {
            pipeline.add_command(cmd);
            terms
        };
        let terms: Vec<_> = requests.into_iter().map(add).collect();
        let (pipeline, only_reads) = (Arc::new(pipeline), !terms.iter().any(|terms| terms.writes));
        let outcomes = async {
            let admission = admission?;
            let link = admission.link.clone();
            let replies = exchange(admission, pipeline.clone());
            // Replies that nobody awaits would not be seen, and a link that is busy with them would seem
            // silent. A dropped write must not be sent later, so this is only for reads.
            let replies = match only_reads {
                true => FinishIfDropped(Some(replies.boxed())).await,
                false => replies.await,
            };
            let replies = replies.map_err(|error| Failure::Lost(link.clone(), error))?;
            let mut outcomes = Vec::from_iter(replies.into_iter().map(|reply| judge(&link, reply)));
            if let Some(key) = to_replicate.filter(|_| outcomes.iter().any(Result::is_ok))
                && let Err(error) = Box::pin(link.wait_for_replicas(&key)).await
            {
                for applied in outcomes.iter_mut().filter(|outcome| outcome.is_ok()) {
                    *applied = Err(Failure::Unreplicated(error.clone()));
                }
            }
            Ok(outcomes)
        };
        let outcomes = outcomes
            .await
            .unwrap_or_else(|failure| vec![Err(failure); terms.len()]);

        let sent = outcomes.into_iter().zip(pipeline.cmd_iter()).zip(terms);
        sent.map(|((outcome, cmd), terms)| {
            outcome.map_err(|failure| {
                Box::new((
                    Request {
                        cmd: cmd.clone(),
                        terms,
                    },
                    failure,
                ))
            })
        })
        .collect()
    }
}

async fn exchange(admission: Admission, pipeline: Arc<Pipeline>) -> RedisResult<Vec<Value>> {
    let Admission {
        link,
        position,
        deadline,
    } = admission;
    let mut connection = link.connection.clone();
    let replies = connection.send_packed_commands(&pipeline, 0, pipeline.len());
    link.exchange(position, deadline, pin!(replies)).await
}
