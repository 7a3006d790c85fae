//! The Dockerfile lines.
