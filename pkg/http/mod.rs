//! One client for all downloads.
