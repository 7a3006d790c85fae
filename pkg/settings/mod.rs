//! Reads settings as Porter really sends them.
