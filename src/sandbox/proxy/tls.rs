//! TLS to the host, for a client that sends `GET https://...` to its proxy in the clear, as axios and
//! BusyBox's wget do.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::PATIENCE;
use crate::host::roots;

static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots::trusted());
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions();
    let config = config.expect("the default provider has the default versions");
    let config = config.with_root_certificates(store);
    Arc::new(config.with_no_client_auth())
});

/// A connection that one thread can read while another writes. Neither waits for the network while it
/// holds the session.
pub struct Tls<'a> {
    socket: &'a TcpStream,
    session: Mutex<ClientConnection>,
}

impl<'a> Tls<'a> {
    /// Shakes hands, and fails unless the certificate is valid for `host`.
    pub fn start(mut socket: &'a TcpStream, host: &str) -> io::Result<Self> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut session = ClientConnection::new(CONFIG.clone(), name).map_err(io::Error::other)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        while session.is_handshaking() {
            session.complete_io(&mut socket)?;
        }
        socket.set_read_timeout(None)?;
        let session = Mutex::new(session);
        Ok(Self { socket, session })
    }

    fn session(&self) -> MutexGuard<'_, ClientConnection> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for &Tls<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.session().reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // Many servers close with no TLS alert. HTTP's own framing shows a cut reply.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(0),
                read => return read,
            }
            self.socket.peek(&mut [0])?;
            let mut session = self.session();
            session.read_tls(&mut { self.socket })?;
            session.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

impl Write for &Tls<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut session, mut records) = (self.session(), Vec::new());
        let taken = session.writer().write(bytes)?;
        while session.wants_write() {
            session.write_tls(&mut records)?;
        }
        drop(session);
        { self.socket }.write_all(&records).map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
