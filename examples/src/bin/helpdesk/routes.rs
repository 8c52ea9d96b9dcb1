//! Every request that the service answers.

use axum::routing::{delete, get, post, put};
use axum::{Router, middleware};
use metrics_exporter_prometheus::PrometheusHandle;
use redis_orm::prelude::*;
use redis_orm_console::Dashboard;

use crate::operator::{self, Token};
use crate::{agents, comments, customers, digest, export, import, inbox};
use crate::{refunds, report, search, sessions, tenants, tickets};

pub fn all(db: &Db, token: Token, metrics: PrometheusHandle) -> Router {
    let dashboard = Dashboard::new(db.clone()).token(token.as_str()).router();
    Router::new()
        .route("/login", post(sessions::log_in))
        .merge(for_agents())
        .nest("/operator", for_the_operator(token, metrics))
        .nest_service("/dashboard", dashboard)
        .with_state(db.clone())
}

/// None of these names a tenant. Their handlers reach Redis only through the caller's session.
fn for_agents() -> Router<Db> {
    Router::new()
        .route("/customers", get(customers::list).post(customers::create))
        .route("/imports", post(import::start))
        .route("/imports/{run}", get(import::progress))
        .route("/tickets", post(tickets::open))
        .route("/tickets/{id}", get(tickets::show))
        .route("/tickets/{id}/take", post(tickets::take))
        .route("/tickets/{id}/close", post(tickets::close))
        .route(
            "/tickets/{id}/comments",
            get(comments::list).post(comments::add),
        )
        .route("/tickets/{id}/refund", post(refunds::request))
        .route("/refunds/{run}", get(refunds::status))
        .route("/refunds/{run}/answer", post(refunds::answer))
        .route("/inbox", get(inbox::mine))
        .route("/inbox/unassigned", get(inbox::unassigned))
        .route("/inbox/counts", get(inbox::counts))
        .route("/search/tickets", get(search::tickets))
        .route("/search/comments", get(search::comments))
        .route("/report", get(report::show))
        .route("/digest", put(digest::subscribe).get(digest::show))
        .route("/digest/send", post(digest::send_now))
}

fn for_the_operator(token: Token, metrics: PrometheusHandle) -> Router<Db> {
    Router::new()
        .route("/tenants", post(tenants::create))
        .route("/tenants/{name}", delete(tenants::delete))
        .route("/tenants/{name}/agents", post(agents::create))
        .route("/tenants/{name}/export", get(export::download))
        .route("/metrics", get(async move || metrics.render()))
        .layer(middleware::from_fn_with_state(token, operator::guard))
}
