//! A command, and what the router must know to send it safely.

use redis::{Arg, Cmd};

use super::Script;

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
    pub(super) cmd: Cmd,
    pub(super) terms: Terms,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    pub(super) writes: bool,
    pub(super) script: Option<&'static Script>,
    pub(super) stores: Option<Lifetime>,
    pub(super) impatient: bool,
    /// Where the command's key is, counting its name as 0.
    #[cfg_attr(
        not(feature = "cluster"),
        expect(dead_code, reason = "only a cluster routes by key")
    )]
    pub(super) key_at: Option<usize>,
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

    /// A command that must not run twice. Its first argument is its key.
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

    #[cfg(feature = "cluster")]
    pub(super) fn key(&self) -> &[u8] {
        self.terms
            .key_at
            .and_then(|at| self.args().nth(at))
            .unwrap_or_default()
    }

    /// Sends the script's source in place of its hash, for a server that lacks it.
    pub(super) fn spell_out(&mut self, script: &Script) {
        let mut eval = redis::cmd("EVAL");
        eval.arg(script.source());
        for arg in self.args().skip(2) {
            eval.arg(arg);
        }
        self.cmd = eval;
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
