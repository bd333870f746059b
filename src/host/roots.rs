//! The certificate authorities that pi-perm's own HTTPS connections trust.

use rustls::pki_types::CertificateDer;

/// The system's authorities, which is where a company adds its own, and Mozilla's for a system that
/// has none. `SSL_CERT_FILE` names others in place of the system's.
pub fn trusted() -> Vec<CertificateDer<'static>> {
    let mut roots = of_system();
    roots.extend_from_slice(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    roots
}

#[cfg(target_os = "linux")]
fn of_system() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}

/// Reading the keychain would need Apple's SDK to link.
#[cfg(not(target_os = "linux"))]
fn of_system() -> Vec<CertificateDer<'static>> {
    use rustls::pki_types::pem::PemObject;
    let file = std::env::var_os("SSL_CERT_FILE").unwrap_or("/etc/ssl/cert.pem".into());
    let certificates = CertificateDer::pem_file_iter(file).into_iter().flatten();
    certificates.map_while(Result::ok).collect()
}
