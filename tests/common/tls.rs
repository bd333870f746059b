//! A company's own certificate authority, and a TLS server on loopback that it vouches for.

use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone)]
pub struct Authority {
    /// Its certificate, for `SSL_CERT_FILE`.
    pub pem: String,
    server: Arc<ServerConfig>,
}

impl Authority {
    pub fn new() -> Self {
        let mut own = CertificateParams::default();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        let (key, names) = (KeyPair::generate().unwrap(), ["127.0.0.1".to_owned()]);
        let issued = CertificateParams::new(names)
            .unwrap()
            .signed_by(&key, &authority);
        let server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![issued.unwrap().into()], key.into());
        Self {
            pem: authority.pem(),
            server: server.unwrap().into(),
        }
    }

    pub fn serve(&self, client: TcpStream) -> StreamOwned<ServerConnection, TcpStream> {
        StreamOwned::new(ServerConnection::new(self.server.clone()).unwrap(), client)
    }
}
