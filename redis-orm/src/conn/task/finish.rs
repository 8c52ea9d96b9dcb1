//! A future that goes on without its owner.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

/// If it is dropped before its future has ended, a new task awaits the rest.
pub(in crate::conn) struct FinishIfDropped<T: Send + 'static>(
    pub(in crate::conn) Option<BoxFuture<'static, T>>,
);

impl<T: Send> Future for FinishIfDropped<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let future = self
            .0
            .as_mut()
            .expect("it is not polled after it has ended");
        let output = ready!(future.poll_unpin(context));
        self.0 = None;
        Poll::Ready(output)
    }
}

impl<T: Send> Drop for FinishIfDropped<T> {
    fn drop(&mut self) {
        if let Some(future) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(future);
        }
    }
}
