//! Which servers' certificates are trusted.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::curves;

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds for every target"
)]
static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| curves::added_to(rustls::crypto::ring::default_provider()).into());

/// Trusts the certificates in the PEM `authority`. Without one, it trusts Mozilla's roots and the system's trust
/// store, which may be absent. A certificate must be for the address that is dialled or for `own_host`.
pub fn config(authority: &[u8], own_host: Option<&str>) -> Result<ClientConfig> {
    let mut trusted: Vec<_> = CertificateDer::pem_slice_iter(authority)
        .filter_map(Result::ok)
        .collect();
    if authority.is_empty() {
        trusted = rustls_native_certs::load_native_certs().certs;
        trusted.extend_from_slice(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    ensure!(!roots.is_empty(), "`caBundle` holds no certificate");
    let name = |host: &str| ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
    let verifier = Verifier {
        standard: WebPkiServerVerifier::builder_with_provider(roots.into(), PROVIDER.clone())
            .build()?,
        own_name: own_host
            .map(name)
            .transpose()
            .context("its host is not valid")?,
        trusted,
    };
    Ok(ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    standard: Arc<WebPkiServerVerifier>,
    own_name: Option<ServerName<'static>>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        dialled: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verify = |name| match self.standard.verify_server_cert(
            certificate,
            intermediates,
            name,
            ocsp,
            now,
        ) {
            Err(Error::InvalidCertificate(fault))
                if is_about_standing(&fault) && self.trusted.contains(certificate) =>
            {
                verify_name(certificate, name).map(|()| ServerCertVerified::assertion())
            }
            result => result,
        };
        match (verify(dialled), &self.own_name) {
            (Err(_), Some(own_name)) => verify(own_name),
            (result, _) => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

/// Faults that do not count in a certificate that is itself trusted. webpki finds them only after it has checked the
/// dates. `openssl req -x509` marks its certificates as authorities.
fn is_about_standing(fault: &CertificateError) -> bool {
    match fault {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(why) => {
            why.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
        }
        CertificateError::NotValidForNameContext { presented, .. } => presented.is_empty(),
        _ => false,
    }
}

/// As with curl, a certificate that lists no names is for its common name. `openssl req -x509` lists none unless asked.
fn verify_name(certificate: &CertificateDer, name: &ServerName) -> Result<(), Error> {
    let verified = verify_server_name(&ParsedCertificate::try_from(certificate)?, name);
    if let Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
        presented,
        ..
    })) = &verified
        && presented.is_empty()
        && has_common_name(certificate, &name.to_str())
    {
        return Ok(());
    }
    verified
}

fn has_common_name(certificate: &CertificateDer, name: &str) -> bool {
    /// In DER, this is followed by the kind of string, its length and its text.
    const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];
    let Ok(parsed) = webpki::EndEntityCert::try_from(certificate) else {
        return false;
    };
    let mut places = parsed.subject().windows(COMMON_NAME.len() + 2 + name.len());
    places.any(|place| match place.strip_prefix(&COMMON_NAME) {
        Some([_kind, length, text @ ..]) => {
            usize::from(*length) == name.len() && text.eq_ignore_ascii_case(name.as_bytes())
        }
        _ => false,
    })
}
