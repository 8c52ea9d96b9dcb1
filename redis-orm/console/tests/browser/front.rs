//! What stands in front of the dashboard.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::HOST;
use axum::middleware::{self, Next};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

/// Serves `app` on a port of its own, and gives its URL.
pub async fn serve(app: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

/// A reverse proxy to `upstream`. Like nginx by default, it sends the upstream's own `Host`, and tells it
/// nothing of the path that it is mounted at.
pub fn reverse_proxy(upstream: String) -> Router {
    let client = Client::builder(TokioExecutor::new()).build_http::<Body>();
    Router::new().fallback(move |mut request: Request| async move {
        let path = request.uri().path_and_query().unwrap();
        *request.uri_mut() = format!("{upstream}{path}").parse().unwrap();
        request.headers_mut().remove(HOST);
        client.request(request).await.unwrap().map(Body::new)
    })
}

/// While the flag is set, `app` takes requests and never answers them.
pub fn hanging(app: Router, hangs: Arc<AtomicBool>) -> Router {
    app.layer(middleware::from_fn(move |request: Request, next: Next| {
        let hangs = hangs.load(Ordering::Relaxed);
        async move {
            if hangs {
                std::future::pending::<()>().await;
            }
            next.run(request).await
        }
    }))
}
