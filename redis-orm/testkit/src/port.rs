use std::net::{TcpListener, UdpSocket};

/// A loopback port that stays ours while its server restarts.
///
/// It lies below the range that the system gives to clients. Holding the UDP port of the same
/// number tells other test processes that it is taken.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let claim = |number| {
            let claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self {
                number,
                _claim: claim,
            })
        };
        (0..1000)
            .find_map(|_| claim(fastrand::u16(11_000..26_000)))
            .expect("a free port")
    }
}
