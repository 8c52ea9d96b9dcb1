use std::net::UdpSocket;

use tokio::net::TcpSocket;

/// A loopback port that stays ours while its server restarts.
///
/// It lies below the range that the system gives to clients. Holding the UDP port of the same
/// number tells other test processes that it is taken.
#[derive(Debug)]
pub struct Port {
    /// Its number.
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    /// Takes a free port.
    pub fn reserve() -> Self {
        let claim = |number| {
            let claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            // A child that is being spawned holds a copy of the probe, which must not listen or
            // the port's user could not.
            let probe = TcpSocket::new_v4().ok()?;
            probe.set_reuseaddr(true).ok()?;
            probe.bind(claim.local_addr().ok()?).ok()?;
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
