//! One certificate authority for all the servers that tests start.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use std::sync::{Arc, LazyLock};

static AUTHORITY: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(|| {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
        .distinguished_name
        .push(DnType::CommonName, "test authority");
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
});

/// The certificate that a client must trust to talk to any HTTPS `Server`.
pub fn authority_pem() -> String {
    AUTHORITY.pem()
}

/// A server's certificate and key as PEM, good for `127.0.0.1`, `localhost` and `*.example.test`.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    pub fn issue() -> Self {
        let key = KeyPair::generate().unwrap();
        let names = ["127.0.0.1", "localhost", "*.example.test"].map(String::from);
        let certificate = CertificateParams::new(names)
            .unwrap()
            .signed_by(&key, &AUTHORITY)
            .unwrap();
        Self {
            certificate: certificate.pem(),
            key: key.serialize_pem(),
        }
    }
}

pub(super) fn server_config() -> Arc<ServerConfig> {
    let identity = Identity::issue();
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let builder = ServerConfig::builder_with_provider(cryptography());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    Arc::new(
        builder
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    )
}

pub(super) fn client_config(authority_pem: &str) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(authority_pem.as_bytes()).unwrap())
        .unwrap();
    let builder = ClientConfig::builder_with_provider(cryptography());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    Arc::new(builder.with_root_certificates(roots).with_no_client_auth())
}

#[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
fn cryptography() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
