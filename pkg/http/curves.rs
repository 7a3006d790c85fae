//! What Go and OpenSSL speak and ring does not: the curve P-521, and ECDSA over SHA-512.

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::elliptic_curve::sec1::ToSec1Point;
use rustls::crypto::{
    ActiveKeyExchange, CryptoProvider, GetRandomFailed, SharedSecret, SupportedKxGroup,
};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

/// What is added comes last, so that it is used only where a server needs it. Call this once: it leaks its lists.
pub fn added_to(mut provider: CryptoProvider) -> CryptoProvider {
    use {Curve::*, DigestSize::*};
    // TLS 1.3 takes only the first of these. In TLS 1.2 the scheme leaves the curve open.
    const OVER_SHA512: &[&dyn SignatureVerificationAlgorithm] = &[
        &Ecdsa(P521, Bits512),
        &Ecdsa(P384, Bits512),
        &Ecdsa(P256, Bits512),
    ];
    let shorter: [(_, &dyn SignatureVerificationAlgorithm); 2] = [
        (
            SignatureScheme::ECDSA_NISTP256_SHA256,
            &Ecdsa(P521, Bits256),
        ),
        (
            SignatureScheme::ECDSA_NISTP384_SHA384,
            &Ecdsa(P521, Bits384),
        ),
    ];
    let algorithms = &mut provider.signature_verification_algorithms;
    let mut all = [algorithms.all, OVER_SHA512].concat();
    let mut mapping = algorithms.mapping.to_vec();
    for (scheme, algorithm) in shorter {
        all.push(algorithm);
        if let Some((_, known)) = mapping.iter_mut().find(|(it, _)| *it == scheme) {
            *known = [known, &[algorithm][..]].concat().leak();
        }
    }
    mapping.push((SignatureScheme::ECDSA_NISTP521_SHA512, OVER_SHA512));
    (algorithms.all, algorithms.mapping) = (all.leak(), mapping.leak());
    provider.kx_groups.push(&Secp521r1);
    provider
}

#[derive(Debug)]
enum Curve {
    P256,
    P384,
    P521,
}

#[derive(Debug)]
enum DigestSize {
    Bits256,
    Bits384,
    Bits512,
}

#[derive(Debug)]
struct Ecdsa(Curve, DigestSize);

impl Ecdsa {
    fn verify(&self, key: &[u8], message: &[u8], der: &[u8]) -> Result<(), p521::ecdsa::Error> {
        let digest = match self.1 {
            DigestSize::Bits256 => Sha256::digest(message).to_vec(),
            DigestSize::Bits384 => Sha384::digest(message).to_vec(),
            DigestSize::Bits512 => Sha512::digest(message).to_vec(),
        };
        match self.0 {
            Curve::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&digest, &p256::ecdsa::Signature::from_der(der)?),
            Curve::P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&digest, &p384::ecdsa::Signature::from_der(der)?),
            Curve::P521 => p521::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&digest, &p521::ecdsa::Signature::from_der(der)?),
        }
    }
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        self.verify(public_key, message, signature)
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            Curve::P256 => alg_id::ECDSA_P256,
            Curve::P384 => alg_id::ECDSA_P384,
            Curve::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self.1 {
            DigestSize::Bits256 => alg_id::ECDSA_SHA256,
            DigestSize::Bits384 => alg_id::ECDSA_SHA384,
            DigestSize::Bits512 => alg_id::ECDSA_SHA512,
        }
    }
}

/// A TLS 1.2 server shows a P-521 certificate only to a client that offers this key exchange.
#[derive(Debug)]
struct Secp521r1;

struct KeyExchange {
    secret: p521::SecretKey,
    public: Vec<u8>,
}

impl SupportedKxGroup for Secp521r1 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let mut random = [0; 66];
        getrandom::fill(&mut random).map_err(|_| GetRandomFailed)?;
        // 521 bits are one more than 65 bytes.
        random[0] &= 1;
        let secret = p521::SecretKey::from_slice(&random).map_err(|_| GetRandomFailed)?;
        let public = secret.public_key().to_sec1_point(false).as_bytes().into();
        Ok(Box::new(KeyExchange { secret, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for KeyExchange {
    fn complete(self: Box<Self>, theirs: &[u8]) -> Result<SharedSecret, Error> {
        let theirs = p521::PublicKey::from_sec1_bytes(theirs)
            .map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        let shared =
            p521::ecdh::diffie_hellman(self.secret.to_nonzero_scalar(), theirs.as_affine());
        Ok(shared.raw_secret_bytes().as_slice().into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.public
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
