//! A command, and what must be known to send it safely.

mod script;

use redis::{Arg, Cmd};

pub(crate) use self::script::{Script, script};

/// How long something that a request stores must last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lifetime {
    /// It has no TTL, so only an `allkeys-*` policy can evict it.
    Unlimited,
    /// It has a TTL, so a `volatile-*` policy can evict it too.
    Limited,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(in crate::conn) cmd: Cmd,
    pub(in crate::conn) terms: Terms,
}

#[derive(Clone, Copy, Default)]
pub(in crate::conn) struct Terms {
    /// It must not run twice.
    pub(in crate::conn) writes: bool,
    /// It must not run after a later write, so it is sent with a deadline.
    pub(in crate::conn) ordered: bool,
    /// Its last argument is the deadline of an earlier attempt.
    pub(in crate::conn) has_deadline: bool,
    /// The script that it calls, whose source is sent if the server lacks it.
    pub(in crate::conn) script: Option<&'static Script>,
    /// See [`Request::durable`].
    pub(in crate::conn) stores: Option<Lifetime>,
    /// See [`Request::impatient`].
    pub(in crate::conn) impatient: bool,
    /// Where the command's key is, counting its name as 0.
    pub(in crate::conn) key_at: Option<usize>,
}

impl Terms {
    /// The terms on which all of `requests` may be sent together.
    pub(in crate::conn) fn strictest(requests: &[Request]) -> Self {
        let all = || requests.iter().map(|request| request.terms);
        Self {
            ordered: all().any(|terms| terms.ordered),
            stores: all().filter_map(|terms| terms.stores).max(),
            impatient: all().all(|terms| terms.impatient),
            ..Self::default()
        }
    }
}

impl Request {
    /// A command that is safe to repeat. Its first argument is its key.
    pub(crate) fn read(cmd: Cmd) -> Self {
        Self {
            cmd,
            terms: Terms {
                key_at: Some(1),
                ..Terms::default()
            },
        }
    }

    /// A command that must not run twice, and does no harm if it arrives after a later write: only a
    /// script can carry a deadline. Its first argument is its key.
    pub(crate) fn write(cmd: Cmd) -> Self {
        Self {
            cmd,
            terms: Terms {
                key_at: Some(1),
                writes: true,
                ..Terms::default()
            },
        }
    }

    /// A command that is safe to repeat and has no key. All such go to the same node.
    pub(crate) fn keyless(cmd: Cmd) -> Self {
        Self {
            cmd,
            terms: Terms::default(),
        }
    }

    /// It stores data that must not be lost, so a server that may evict it gives `Evictable`.
    pub(crate) fn durable(mut self, lifetime: Lifetime) -> Self {
        self.terms.stores = Some(lifetime);
        self
    }

    /// It gives `Unavailable` at once when the server is known to be down or not ready.
    pub(crate) fn impatient(mut self) -> Self {
        self.terms.impatient = true;
        self
    }

    pub(in crate::conn) fn key(&self) -> &[u8] {
        self.terms
            .key_at
            .and_then(|at| self.args().nth(at))
            .unwrap_or_default()
    }

    /// The size of its arguments.
    pub(in crate::conn) fn bytes(&self) -> usize {
        self.args().map(<[u8]>::len).sum()
    }

    /// Sends the script's source in place of its hash, for a server that lacks it.
    pub(in crate::conn) fn spell_out(&mut self, script: &Script) {
        let mut eval = redis::cmd("EVAL");
        eval.arg(script.source());
        for arg in self.args().skip(2) {
            eval.arg(arg);
        }
        self.cmd = eval;
    }

    /// Makes `deadline` the last argument, in place of an earlier attempt's.
    pub(in crate::conn) fn set_deadline(&mut self, deadline: u64) {
        if std::mem::replace(&mut self.terms.has_deadline, true) {
            let mut cmd = Cmd::new();
            for arg in self.args().take(self.cmd.args_iter().len() - 1) {
                cmd.arg(arg);
            }
            self.cmd = cmd;
        }
        self.cmd.arg(deadline);
    }

    fn args(&self) -> impl Iterator<Item = &[u8]> {
        self.cmd.args_iter().map(|arg| {
            if let Arg::Simple(bytes) = arg {
                bytes
            } else {
                b"0"
            }
        })
    }
}
