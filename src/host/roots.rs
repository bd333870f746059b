//! The certificate authorities that pi-perm's own HTTPS connections trust.

use rustls::pki_types::CertificateDer;

/// The system's authorities, which is where a company adds its own, and Mozilla's for a system that
/// has none. `SSL_CERT_FILE` and `SSL_CERT_DIR` name others in place of the system's.
pub fn trusted() -> Vec<CertificateDer<'static>> {
    let mut roots = rustls_native_certs::load_native_certs().certs;
    roots.extend_from_slice(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    roots
}
