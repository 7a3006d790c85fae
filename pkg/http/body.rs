//! An answer's body on its way to where it is kept: unpacked, and held to the limit.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use reqwest::Response;
use reqwest::header::CONTENT_ENCODING;
use url::Url;

use super::error::Failure;

pub enum Receiver<Out: Write> {
    Plain(Limited<Out>),
    Gzip(Box<MultiGzDecoder<Limited<Out>>>),
}

pub struct Limited<Out> {
    out: Out,
    limit: u64,
    written: u64,
}

impl<Out: Write> Receiver<Out> {
    pub fn new(asked: &Url, answer: &Response, out: Out, limit: u64) -> Self {
        let out = Limited {
            out,
            limit,
            written: 0,
        };
        let encoding = answer.headers().get(CONTENT_ENCODING);
        let encoding = encoding.map(|it| it.as_bytes().to_ascii_lowercase());
        let is_gzip = matches!(encoding.as_deref(), Some(b"gzip" | b"x-gzip"));
        // Many servers say so of a file that is stored packed, and whose checksum is that of the packed file.
        let is_archive = asked.path().ends_with(".tar.gz") || asked.path().ends_with(".tgz");
        if is_gzip && !is_archive {
            Self::Gzip(Box::new(MultiGzDecoder::new(out)))
        } else {
            Self::Plain(out)
        }
    }

    pub fn take(&mut self, chunk: &[u8]) -> Result<(), Failure> {
        let written = match self {
            Self::Plain(out) => out.write_all(chunk),
            Self::Gzip(decoder) => decoder.write_all(chunk),
        };
        written.map_err(failure)
    }

    pub fn finish(self) -> Result<(), Failure> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Gzip(mut decoder) => decoder.try_finish().map_err(failure),
        }
    }
}

impl<Out: Write> Write for Limited<Out> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.written += bytes.len() as u64;
        if self.written > self.limit {
            return Err(io::Error::other(Failure::TooLarge(self.limit)));
        }
        match self.out.write_all(bytes) {
            Ok(()) => Ok(bytes.len()),
            Err(error) => Err(io::Error::other(Failure::Write(error))),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// What [`Limited`] did not raise is the decoder's.
fn failure(error: io::Error) -> Failure {
    error.downcast().unwrap_or_else(|error| {
        Failure::Interrupted(format!("its gzip encoding is not valid: {error}"))
    })
}
