//! Keeps Secret values out of messages and diffs.
