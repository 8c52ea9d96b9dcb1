use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use redis_orm::{Db, DbBuilder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use crate::Server;
use crate::port::Port;

/// A TCP proxy, on a thread of its own, that misbehaves when told to.
#[derive(Debug)]
pub struct Proxy {
    port: Port,
    state: Arc<State>,
    _running: oneshot::Sender<()>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
enum Mode {
    #[default]
    Pass,
    Stall,
    DropReplies,
    LoseNextReply,
    StrandNextRequest(&'static str),
    Refuse,
}

/// What a stall is waiting for.
struct Trigger(Box<dyn Fn() -> bool + Send>);

impl fmt::Debug for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Trigger")
    }
}

#[derive(Debug, Default)]
struct State {
    mode: watch::Sender<Mode>,
    cuts: watch::Sender<()>,
    /// The bytes that clients may still send before the connection that passes the mark is cut.
    allowance: Mutex<Option<usize>>,
    trigger: Mutex<Option<Trigger>>,
    delay: Mutex<Duration>,
    /// The bytes that each connection passes each way in a second, if that is limited.
    rate: Mutex<Option<u32>>,
    /// Text in replies, and what is passed on in its place.
    rewrites: Mutex<Vec<(&'static str, &'static str)>>,
    /// How many requests are stranded, and how often they have been told to go on.
    stranded: watch::Sender<usize>,
    deliveries: watch::Sender<()>,
    round_trips: AtomicUsize,
    bytes_sent: AtomicUsize,
}

impl Proxy {
    /// Starts a proxy in front of `server`.
    pub fn to(server: &Server) -> Self {
        let (port, upstream, state) = (Port::reserve(), server.port(), Arc::<State>::default());
        let listener = std::net::TcpListener::bind(("127.0.0.1", port.number)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (running, dropped) = oneshot::channel();
        let shared = state.clone();
        std::thread::spawn(move || {
            crate::runtime().block_on(async {
                let listener = TcpListener::from_std(listener).unwrap();
                tokio::spawn(async move {
                    while let Ok((client, _)) = listener.accept().await {
                        tokio::spawn(shared.clone().relay(client, upstream));
                    }
                });
                let _ = dropped.await;
            });
        });
        Self {
            port,
            state,
            _running: running,
        }
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}/", self.port())
    }

    /// A builder for a `Db` behind it.
    pub fn builder(&self) -> DbBuilder {
        Db::builder(self.url())
    }

    /// A new `Db` behind it, with the default settings.
    pub async fn connect(&self) -> Db {
        self.builder().connect().await.unwrap()
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        self.state.cuts.send_replace(());
    }

    /// Passes `bytes` more from clients to the server, and closes the connection that sends the last.
    pub fn cut_after(&self, bytes: usize) {
        *self.state.allowance.lock().unwrap() = Some(bytes);
    }

    /// Holds back all bytes, in both directions, until [`heal`](Self::heal).
    pub fn stall(&self) {
        self.state.mode.send_replace(Mode::Stall);
    }

    /// Ends a stall, and stalls again before the first reply that finds `condition` true. So no
    /// client hears of the command that made it true.
    pub fn stall_when(&self, condition: impl Fn() -> bool + Send + 'static) {
        let mut trigger = self.state.trigger.lock().unwrap();
        *trigger = Some(Trigger(Box::new(condition)));
        self.state.mode.send_replace(Mode::Pass);
    }

    /// Whether it is holding back all bytes.
    pub fn is_stalled(&self) -> bool {
        *self.state.mode.borrow() == Mode::Stall
    }

    /// Passes requests and no replies. A connection that lost a reply is closed at [`heal`](Self::heal).
    pub fn drop_replies(&self) {
        self.state.mode.send_replace(Mode::DropReplies);
    }

    /// Closes the connection that the next reply is for, in place of passing it on, and then heals.
    pub fn lose_next_reply(&self) {
        self.state.mode.send_replace(Mode::LoseNextReply);
    }

    /// Keeps the next bytes that a client sends and closes its connection, and then heals. The server's
    /// side stays open, as behind a load balancer that has lost its client.
    pub fn strand_next_request(&self) {
        self.strand_next_request_with("");
    }

    /// The same for the next bytes that hold `text`.
    pub fn strand_next_request_with(&self, text: &'static str) {
        self.state.mode.send_replace(Mode::StrandNextRequest(text));
    }

    /// Passes on what was stranded, and waits until the server has read it.
    pub async fn deliver_stranded(&self) {
        self.state.deliveries.send_replace(());
        let _ = self
            .state
            .stranded
            .subscribe()
            .wait_for(|count| *count == 0)
            .await;
    }

    /// Closes every connection, and each new one at once, until [`heal`](Self::heal).
    pub fn refuse(&self) {
        // First too, or the end of a stall would let through what it held back.
        self.cut();
        self.state.mode.send_replace(Mode::Refuse);
        self.cut();
    }

    /// Passes `to` in place of `from` in short replies, as a hosted server that hides or changes what `INFO` says.
    pub fn rewrite(&self, from: &'static str, to: &'static str) {
        assert_eq!(from.len(), to.len(), "a reply states its length");
        self.state.rewrites.lock().unwrap().push((from, to));
    }

    /// Passes at most `bytes` a second each way on each connection. What a client has sent is still
    /// passed on after it has gone.
    pub fn throttle(&self, bytes: u32) {
        *self.state.rate.lock().unwrap() = Some(bytes);
    }

    /// Ends every fault but the delay and the rewrites.
    pub fn heal(&self) {
        *self.state.rate.lock().unwrap() = None;
        *self.state.allowance.lock().unwrap() = None;
        *self.state.trigger.lock().unwrap() = None;
        self.state.mode.send_replace(Mode::Pass);
    }

    /// Adds `delay` to every round trip, without limiting how much is in flight.
    pub fn delay(&self, delay: Duration) {
        *self.state.delay.lock().unwrap() = delay;
    }

    /// How often, so far, a client has sent something after a reply or on a new connection.
    pub fn round_trips(&self) -> usize {
        self.state.round_trips.load(SeqCst)
    }

    /// The bytes passed from clients to the server so far.
    pub fn bytes_sent(&self) -> usize {
        self.state.bytes_sent.load(SeqCst)
    }
}

impl State {
    async fn relay(self: Arc<Self>, mut client: TcpStream, upstream: u16) -> io::Result<()> {
        let mut cuts = self.cuts.subscribe();
        if *self.mode.borrow() == Mode::Refuse {
            return Ok(());
        }
        let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let mut deliveries = self.deliveries.subscribe();
        let stranded = self.pass(client.split(), server.split(), &mut cuts).await?;
        if let Some(request) = stranded {
            deliveries.mark_unchanged();
            self.stranded.send_modify(|count| *count += 1);
            drop(client);
            let _ = deliveries.changed().await;
            let _ = server
                .write_all(&request)
                .await
                .and(server.shutdown().await);
            let _ = server.read_to_end(&mut Vec::new()).await;
            self.stranded.send_modify(|count| *count -= 1);
        }
        Ok(())
    }

    /// Passes bytes both ways until the connection ends. Gives the request that it stranded, if any.
    async fn pass(
        &self,
        (from_client, mut to_client): (ReadHalf<'_>, WriteHalf<'_>),
        (from_server, to_server): (ReadHalf<'_>, WriteHalf<'_>),
        cuts: &mut watch::Receiver<()>,
    ) -> io::Result<Option<Vec<u8>>> {
        let answered = AtomicBool::new(true);
        let (hold, mut held) = mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
        let deliver = async {
            while let Some((due, reply)) = held.recv().await {
                if due > Instant::now() {
                    tokio::time::sleep_until(due).await;
                }
                answered.store(true, SeqCst);
                // The client may have gone, and left requests that are still to be passed on.
                let _ = to_client.write_all(&reply).await;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            _ = cuts.changed() => Ok(None),
            ended = self.pass_requests(from_client, to_server, &answered) => ended,
            ended = async { tokio::try_join!(self.pass_replies(from_server, hold), deliver) } => ended.map(|_| None),
        }
    }

    async fn pass_requests(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        answered: &AtomicBool,
    ) -> io::Result<Option<Vec<u8>>> {
        while let Some(mut bytes) = self.receive(&mut from).await? {
            let mode = *self.mode.borrow();
            if let Mode::StrandNextRequest(text) = mode
                && String::from_utf8_lossy(&bytes).contains(text)
            {
                self.mode.send_replace(Mode::Pass);
                return Ok(Some(bytes));
            }
            if answered.swap(false, SeqCst) {
                self.round_trips.fetch_add(1, SeqCst);
            }
            let last = {
                let mut allowance = self.allowance.lock().unwrap();
                bytes.truncate(allowance.unwrap_or(usize::MAX));
                *allowance = allowance.map(|left| left - bytes.len());
                allowance.take_if(|left| *left == 0).is_some()
            };
            self.bytes_sent.fetch_add(bytes.len(), SeqCst);
            to.write_all(&bytes).await?;
            if last {
                break;
            }
        }
        Ok(None)
    }

    async fn pass_replies(
        &self,
        mut from: ReadHalf<'_>,
        hold: mpsc::UnboundedSender<(Instant, Vec<u8>)>,
    ) -> io::Result<()> {
        while let Some(mut bytes) = self.receive(&mut from).await? {
            for (from, to) in self.rewrites.lock().unwrap().iter() {
                while let Some(at) = bytes
                    .windows(from.len())
                    .position(|text| text == from.as_bytes())
                {
                    bytes[at..at + to.len()].copy_from_slice(to.as_bytes());
                }
            }
            self.stall_if_triggered();
            self.outlast(Mode::Stall).await;
            let mode = *self.mode.borrow();
            match mode {
                Mode::LoseNextReply => {
                    self.mode.send_replace(Mode::Pass);
                    break;
                }
                Mode::DropReplies => {
                    self.outlast(Mode::DropReplies).await;
                    break;
                }
                _ => drop(hold.send((Instant::now() + *self.delay.lock().unwrap(), bytes))),
            }
        }
        Ok(())
    }

    fn stall_if_triggered(&self) {
        let mut trigger = self.trigger.lock().unwrap();
        if trigger.take_if(|Trigger(holds)| holds()).is_some() {
            self.mode.send_replace(Mode::Stall);
        }
    }

    /// The next bytes, once no stall holds them back; `None` at the end.
    async fn receive(&self, from: &mut ReadHalf<'_>) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(64 * 1024);
        from.read_buf(&mut bytes).await?;
        let rate = *self.rate.lock().unwrap();
        if let Some(rate) = rate {
            tokio::time::sleep(Duration::from_secs(bytes.len() as u64) / rate).await;
        }
        self.outlast(Mode::Stall).await;
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }

    async fn outlast(&self, fault: Mode) {
        let _ = self.mode.subscribe().wait_for(|mode| *mode != fault).await;
    }
}
