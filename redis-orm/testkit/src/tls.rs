use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use redis::{ClientTlsConfig, TlsCertificates};
use tempfile::TempDir;

use crate::wait::until;
use crate::{Port, Server};

/// A certificate for `name`, which servers and clients both show, and the authority that signed it.
pub fn certificates(name: &str) -> TlsCertificates {
    let mut authority = CertificateParams::new([]).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let signed = CertificateParams::new([name.to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    TlsCertificates {
        client_tls: Some(ClientTlsConfig {
            client_cert: signed.pem().into(),
            client_key: key.serialize_pem().into(),
        }),
        root_cert: Some(authority.pem().into()),
    }
}

/// A server that speaks TLS on a second port, and asks clients for a certificate.
#[derive(Debug)]
pub struct TlsServer {
    /// The server, which also has a plain port.
    pub server: Server,
    /// The port for TLS, and that of the cluster's bus.
    ports: [Port; 2],
    _files: TempDir,
}

impl TlsServer {
    /// Starts it alone, or as a cluster of one node that announces its IP address.
    pub fn start(certificates: &TlsCertificates, cluster: bool) -> Self {
        let (ports, files) = (
            [Port::reserve(), Port::reserve()],
            tempfile::tempdir().unwrap(),
        );
        let (identity, yes) = (
            certificates.client_tls.clone().unwrap(),
            if cluster { "yes" } else { "no" },
        );
        let mut config = format!(
            "save \"\"\ntls-port {}\ncluster-enabled {yes}\ntls-cluster {yes}\ncluster-port {}\ncluster-announce-ip 127.0.0.1\n",
            ports[0].number, ports[1].number
        );
        for (name, pem) in [
            ("ca-cert", certificates.root_cert.clone().unwrap()),
            ("cert", identity.client_cert),
            ("key", identity.client_key),
        ] {
            fs::write(files.path().join(name), pem).unwrap();
            config += &format!(
                "tls-{name}-file \"{}\"\n",
                files.path().join(name).display()
            );
        }
        let server = Server::with_config(&config, &[]);
        if cluster {
            server.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
            let is_up = || {
                server
                    .run::<String>(&["CLUSTER", "INFO"])
                    .contains("state:ok")
            };
            until(|| "the cluster is up".to_owned(), is_up);
        }
        Self {
            server,
            ports,
            _files: files,
        }
    }

    /// The port for TLS.
    pub fn port(&self) -> u16 {
        self.ports[0].number
    }

    /// Its URL, by `127.0.0.1` or `localhost`.
    pub fn url(&self, host: &str) -> String {
        format!("rediss://{host}:{}/", self.port())
    }
}
