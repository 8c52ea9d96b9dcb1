//! What follows a failed attempt. A write is sent again only if the server has said that it did not run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::unavailable;
use super::node::Node;
use super::request::Terms;
use super::router::{Answer, Connections, Failure, Routing};
use super::{Redis, Request};
use crate::base::error::Cause;
use crate::{Error, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Redis {
    /// Tries again for as long as the request is known not to have run and there is hope, within the time-out.
    pub(super) async fn recover(
        &self,
        mut node: Arc<Node>,
        mut request: Request,
        mut failure: Failure,
        routing: Routing,
    ) -> Result<Answer> {
        let Connections {
            topology, config, ..
        } = &*self.0;
        let Terms {
            writes,
            impatient,
            script,
            ..
        } = request.terms;
        let route = |node: &Arc<Node>, request: &Request| match routing {
            Routing::ByKey => topology.route(request),
            Routing::Pinned => node.clone(),
        };
        let started = Instant::now();
        let mut pause = Duration::from_millis(1);
        let mut rest = move || {
            let sleep = tokio::time::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            sleep
        };
        let (mut asking, mut may_reread) = (false, true);
        loop {
            let error = match failure {
                Failure::Unsent(error) => {
                    let _ = topology.refresh(!impatient && error.is_outage()).await;
                    let next = route(&node, &request);
                    // The node that is asked next may only name the dead one again.
                    if Arc::ptr_eq(&next, &node) || asking || impatient {
                        return Err(error);
                    }
                    rest().await;
                    node = next;
                    error
                }
                Failure::Lost(link, source) => {
                    let error = unavailable(&link.address, source.clone());
                    if source.is_timeout() {
                        node.abandon(&link, error.clone());
                    }
                    link.fuse.blow();
                    let _ = topology.refresh(false).await;
                    if writes {
                        return Err(Error::Indeterminate {
                            server: link.address.clone(),
                            source: Cause::new(source),
                        });
                    }
                    if source.is_timeout() || !std::mem::take(&mut may_reread) {
                        return Err(error);
                    }
                    error
                }
                Failure::Answered(link, answer) => {
                    match (answer.code(), script) {
                        ("NOSCRIPT", Some(script)) => request.spell_out(script),
                        ("LATE", Some(_)) => {
                            let now = answer
                                .details()
                                .and_then(|now| now.split(' ').next()?.parse().ok());
                            link.was_late(now.ok_or_else(|| Error::server(answer.clone()))?);
                        }
                        (code @ ("MOVED" | "ASK"), _) => {
                            let _ = topology.refresh(false).await;
                            let next = answer
                                .details()
                                .and_then(|redirect| topology.redirected(redirect));
                            (node, asking) = (
                                next.ok_or_else(|| Error::server(answer.clone()))?,
                                code == "ASK",
                            );
                        }
                        (
                            code @ ("TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "BUSY" | "MASTERDOWN"
                            | "READONLY" | "NOREPLICAS" | "MISCONF"),
                            _,
                        ) => {
                            if code == "READONLY" {
                                link.fuse.blow();
                            }
                            if impatient && code != "TRYAGAIN" {
                                return Err(unavailable(&link.address, answer));
                            }
                            rest().await;
                            (node, asking) = (route(&node, &request), false);
                        }
                        ("OOM", _) => {
                            return Err(Error::Full {
                                server: link.address.clone(),
                            });
                        }
                        _ => return Err(Error::server(answer)),
                    }
                    unavailable(&link.address, answer)
                }
            };
            if started.elapsed() > config.timeout {
                return Err(error);
            }
            match self.attempt(&node, &mut request, asking).await {
                Ok(reply) => return Ok(reply),
                Err(next) => failure = next,
            }
        }
    }
}
