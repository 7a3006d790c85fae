//! The Dockerfile lines that `porter build` asks for.
